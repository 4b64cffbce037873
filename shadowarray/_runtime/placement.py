"""Where work on movable arrays runs: the numbers of the rule that `placement.c` follows, and its use for routines.

Work on `LARGE` elements or more runs on the GPU, and takes its operands there. Smaller work runs on the host if its
operands are there. Otherwise it is a launch, or a fetch of the few bytes that it reads, and each adds its cost to the
array's debt. The array moves when its debt reaches the cost of moving it. One that the host has taken returns by the
same rule, when the large work done on the host has cost as much as sending it. `parts.c` follows a walk through an
array, to fetch ahead of it and to count it sooner. No clock is read, so a program repeats itself.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .._backends.base import Backend, Data
from .._backends.movable import Movable
from .._core import LOCK, Handle, State, Storage, place_routine

_Result = TypeVar("_Result")

# From here on, a pass on the host takes longer than a launch and a wait.
LARGE = 1 << 16
# In nanoseconds, and in bytes a nanosecond, as measured on an H100 and its host. Moves are of pageable memory.
State.launch_cost, State.wait_cost, State.bus_speed, State.host_speed = 5_000, 30_000, 10, 60
# So many terms of a matrix product are as much work as an element of a kernel.
State.large_product = 256
# A write through positions takes Python and several of PyTorch's calls, and this much longer than the host's.
State.routine_cost = 150_000
# Work that could go to the GPU stays on the host for as long as small work has lately lost on moves, up to this.
State.most_wasted = 1_000_000
# A read through a mask is a routine and a wait, so the host makes it of arrays up to this many times `LARGE`.
_SELECTION_FACTOR = 8
# The most bytes of dead results that the core keeps on a GPU. A quarter of this is the largest block.
State.kept_on_gpu = 256 << 20
# An element of a sort, an FFT or a factorisation takes the host at least this many nanoseconds.
ROUTINE_COST = 10


def follow_fusion(mode: str) -> None:
    State.large = {"auto": LARGE, "always": 0, "off": sys.maxsize}[mode]
    State.large_selection = min(_SELECTION_FACTOR * State.large, sys.maxsize)


def is_away(storage: Storage) -> bool:
    """Whether only a GPU has a storage's bytes, or is likely to once they are computed."""
    if storage.node is None or type(backend := storage.backend) is not Movable:
        return storage.is_away
    return backend.gpu is not None and math.prod(storage.shape) >= State.large


def is_far(x: Handle) -> bool:
    """Whether an array is large, and would have to be fetched for the host to read it."""
    return is_away(x._storage) and math.prod(x._shape) >= State.large


def must_move(x: Handle, is_written: bool) -> bool:
    """Whether the rule has yet to give the host an array, for reading or for writing."""
    storage = x._storage
    if type(storage.backend) is not Movable or math.prod(storage.shape) < State.large:
        return storage.is_away
    return storage.is_away or storage.node is not None or (is_written and storage.has_gpu_copy)


def is_remote(x: Handle) -> bool:
    """Whether NumPy could have an array only through a copy that is worth avoiding."""
    return not x._storage.backend.is_host or is_far(x)


def is_for_gpu(backend: Backend, work: int, cost: float) -> bool:
    """Whether some work is large, and has a GPU to go to."""
    return type(backend) is Movable and work >= State.large and backend.start(cost)


def suits_gpu(x: Handle) -> bool:
    """Whether a routine on this array may run on a GPU, although the host could run it."""
    size, storage = math.prod(x._shape), x._storage
    return not storage.is_shared() and is_for_gpu(storage.backend, size, ROUTINE_COST * size)


def work_of_product(x1: Handle, x2: Handle) -> tuple[int, float]:
    """A matrix product's work in elements, and its cost on the host."""
    first, second = math.prod(x1._shape), math.prod(x2._shape)
    size = first if first > second else second
    terms = max(first * (x2._shape[-1] if len(x2._shape) > 1 else 1), 16 * size)
    work = terms // State.large_product
    return size if work < State.large and (is_far(x1) or is_far(x2)) else work, terms / 32


def on_gpu(
    backend: Backend, arrays: Sequence[Handle], work: int, cost: float, target: Handle | None = None
) -> list[Data] | None:
    """The GPU's views of some arrays if a routine is to run there, and otherwise None. `target` is one of them."""
    if type(backend) is not Movable or (work < State.large and target is None):
        return None
    try:
        views: list[Data] | None = place_routine(backend, arrays, target, work, cost)
    except MemoryError:
        return None
    return views


def with_flag(name: str, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Make a call with `State.for_host` or `State.only_looks` set."""
    with LOCK:
        before = getattr(State, name)
        try:
            setattr(State, name, True)
            return function(*arguments)
        finally:
            setattr(State, name, before)


def fetch_loads(nodes: Iterable[Any]) -> None:
    """Before a kernel that Python starts on the host."""
    for node in nodes if State.mirrors else ():
        if node is not None and node.is_away:
            node.data  # noqa: B018
