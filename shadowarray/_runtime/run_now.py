"""The one decision whether an operation runs at once or waits in the graph."""

from __future__ import annotations

import math
import sys

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import movable_for
from .._backends.settings import settings
from .._core import State
from .._core.choice import NAME
from .handle import Handle
from .placement import follow_fusion

# Below this many elements, recording and planning cost more than the passes over memory that they save.
SMALL = 1 << 14 if NAME == "python" else 1 << 11
# An operation that cannot wait saves no pass, so up to here it is not worth a compile.
_SMALL_ALONE = 1 << 14
# Recording a call in Python takes as long as NumPy's pass over this many elements.
_WORTH_RECORDING = 1 << 16
# In nanoseconds: work that would take longer step by step repays waiting for its kernels.
LONGEST_STEPS = 40_000_000


def _follow_settings() -> None:
    limits = {"auto": (SMALL, _SMALL_ALONE, _WORTH_RECORDING), "always": (0, 0, 0), "off": (sys.maxsize,) * 3}
    State.small, State.small_alone, State.worth_recording = limits[settings.fusion]
    State.most_threads = 0 if settings.host_threads and not settings.chosen_threads else settings.num_threads
    State.may_wait = settings.fusion != "off"
    State.creates_on_cpu = settings.device == CPU.name
    State.longest_steps = LONGEST_STEPS if settings.fusion == settings.compiling == "auto" else 0
    follow_fusion(settings.fusion)
    try:
        State.home = movable_for(None, "", opens=False)
    except (ValueError, RuntimeError):
        State.home = None  # The first new array finds the device, or gets the error.


settings.on_change = _follow_settings
_follow_settings()


def runs_numpy(backend: Backend) -> bool:
    """Whether NumPy's own routines are at home on a device, and so may be the quickest way there."""
    return backend.is_host


def is_small(backend: Backend, size: int) -> bool:
    """Whether work on this many computed elements skips the graph."""
    return backend.is_host and size < State.small


def numpy_is_quicker(backend: Backend, size: float) -> bool:
    """Whether NumPy makes this many elements sooner than Python records how to."""
    return backend.is_host and size < State.worth_recording


def is_small_and_computed(x: Handle) -> bool:
    """Whether NumPy may simply work on an array's values."""
    storage = x._storage
    return storage.node is None and storage.version is None and is_small(storage.backend, math.prod(x._shape))


def may_wait() -> bool:
    """Whether any operation may stay pending."""
    return State.may_wait


def uses_kernels(backend: Backend) -> bool:
    """Whether a device runs compiled kernels. If not, NumPy runs one operation at a time."""
    return not backend.is_host or (State.may_wait and CPU.compiles)
