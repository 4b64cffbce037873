"""Letting NumPy's scalars and arrays stand beside those of `shadowarray.numpy`, whose reductions give such scalars."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._numpy.policy import NUMPYS


def _preferring_ours(find: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(find)
    def array_namespace(*arrays: Any, **options: Any) -> Any:
        if any(type(each) is NUMPYS.cls for each in arrays):
            arrays = tuple([x for x in arrays if not (type(x) is np.ndarray or isinstance(x, np.generic))])
        return find(*arrays, **options)

    return array_namespace


def register(package: str) -> None:
    module: Any = sys.modules[package]
    module.array_namespace = module.get_namespace = _preferring_ours(module.array_namespace)
