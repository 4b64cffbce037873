"""The one decision whether an operation runs at once or waits in the graph."""

from __future__ import annotations

import math

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.settings import settings
from .._ir.dtypes import NDArray
from .handle import Handle, window

# Below this many elements, recording and planning cost more than the passes over memory that they save.
SMALL = 1 << 14
_LIMITS = {"auto": SMALL, "always": 0, "off": math.inf}


def is_small(backend: Backend, size: int) -> bool:
    """Whether work on this many computed elements skips the graph."""
    return backend is CPU and size < _LIMITS[settings.fusion]


def small_values(x: Handle) -> NDArray | None:
    """The values of an array, if it is computed and work on it skips the graph."""
    storage = x._storage
    if storage.node is not None or storage.backend is not CPU:
        return None
    data: NDArray = window(x) if x._window is None else x._window
    return data if data.size < _LIMITS[settings.fusion] else None


def may_wait() -> bool:
    """Whether any operation may stay pending."""
    return settings.fusion != "off"


def uses_kernels(backend: Backend) -> bool:
    """Whether a device runs compiled kernels. If not, NumPy runs one operation at a time."""
    return backend is not CPU or (settings.fusion != "off" and CPU.compiles)
