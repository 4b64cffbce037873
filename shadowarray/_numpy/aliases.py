"""NumPy's functions that frameworks look for in the `shadowarray` namespace."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._calls import checks
from .._runtime.handle import Array
from .call import call
from .policy import STANDARD


def quantile(a: Array, q: Any, axis: checks.Axes = None, **options: Any) -> Any:
    """`numpy.quantile`, which runs on the host."""
    return call(STANDARD, np.quantile, (a, q, axis), options)


def gradient(f: Array, *spacing: Any, **options: Any) -> Any:
    """`numpy.gradient`."""
    return call(STANDARD, np.gradient, (f, *spacing), options)


def cross(a: Array, b: Array, **options: Any) -> Any:
    """`numpy.cross`."""
    return call(STANDARD, np.cross, (a, b), options)
