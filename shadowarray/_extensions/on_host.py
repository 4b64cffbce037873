"""Functions that frameworks look for in a namespace, and that NumPy runs."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._calls import checks
from .._calls.fallback import call_numpy
from .._runtime.handle import Array


def quantile(a: Array, q: Any, axis: checks.Axes = None, **options: Any) -> Any:
    """`numpy.quantile`, which runs on the host."""
    return call_numpy("quantile", np.quantile, (a, q, axis), options)


def gradient(f: Array, *spacing: Any, **options: Any) -> Any:
    """`numpy.gradient`, which runs on the host."""
    return call_numpy("gradient", np.gradient, (f, *spacing), options)


def cross(a: Array, b: Array, **options: Any) -> Any:
    """`numpy.cross`, which runs on the host. `linalg.cross` is the one that fuses."""
    return call_numpy("cross", np.cross, (a, b), options)
