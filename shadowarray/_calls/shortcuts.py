"""Moving a few computed elements on the CPU, which NumPy does in less time than it takes to record."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from .._array.array import Array
from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.profiling import ACTIVE, report
from .._backends.settings import settings
from .._ir.dtypes import CANONICAL
from .._runtime.handle import from_data


def is_eager(backend: Backend, size: int) -> bool:
    """Whether work on this many computed elements goes straight to NumPy."""
    return backend is CPU and size < settings.eager_below


def is_small(x: Array) -> bool:
    """Whether an array is computed, and work on it goes straight to NumPy."""
    return x._storage.node is None and is_eager(x._storage.backend, math.prod(x._shape))


def on_numpy(name: str, function: Callable[..., Any], *arguments: Any) -> Array:
    """The array of a NumPy call that gives a fresh result."""
    start = perf_counter()
    result = np.asarray(function(*arguments), order="C")
    if ACTIVE.get():
        report("fallback", name, perf_counter() - start)
    return from_data(Array, CPU, result, result.shape, CANONICAL[result.dtype])
