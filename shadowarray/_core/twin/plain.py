"""What is left of the native core's other services when all work stays in Python."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from weakref import getweakrefcount

from ..._ir.dtypes import DType, NDArray, Shape
from .nodes import Node

_Class = TypeVar("_Class", bound=type)
_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_reachable(chain: list[NDArray]) -> bool:
    """Whether anything but this list refers to some arrays, of which each is the base of the one before.

    No variable ever names them, and a probe is counted in the same call. So a debugger or another interpreter can
    only add to their counts, which errs on the safe side.
    """
    *counts, alone = map(sys.getrefcount, itertools.chain(chain, [object()]))
    return counts != [alone] + [alone + 1] * (len(counts) - 1) or any(map(getweakrefcount, chain))


def connect(**hooks: object) -> None:
    """Name what the native core calls when it meets a new case."""


def shortcut(function: _Function, kind: str, detail: object = None, is_ndarray: bool = False) -> _Function:
    """A function whose usual calls the native core answers. `shortcuts.c` lists the kinds."""
    return function


def with_slots(cls: _Class) -> _Class:
    """Let the native core answer the operators, subscripts and attributes of an array class."""
    return cls


def launch(backend: object, roots: Sequence[Node]) -> bool:
    """Compute distinct nodes by a cached plan. False leaves them to the caller."""
    return False


def copy_graph(steps: object, results: object, arrays: Sequence[Any]) -> list[Any] | None:
    """The results of a traced graph, on some arrays. None leaves them to the caller."""
    return None


def write_by_plan(target: object, root: Node, task: Node | None) -> bool:
    """Write a value into a GPU's array, on the rule's side if it is movable. False leaves it to the caller."""
    return False


def place_routine(backend: object, arrays: Sequence[Any], target: object, work: int, cost: float) -> Any:
    """The GPU's view of each array, or None for the host. Without the native core, nothing moves."""


def from_gpu(cls: Any, backend: object, data: Any, shape: Shape, dtype: DType) -> Any:
    """A movable array of the result of a routine that `place_routine` has sent to the GPU."""
    raise RuntimeError("Only the native core puts a movable array on a GPU.")


def fetch_everything() -> None:
    """Give the host all the bytes that only a GPU has."""


def forget_gpus() -> None:
    """In a forked child, let go of the GPUs' copies."""


def private_view(cls: Any, backend: object, array: Any) -> Any:
    """An array on the memory of one of NumPy's, which passes for private. None leaves it to the caller."""


def forget_plans() -> None:
    """Empty the native core's cache of plans."""


def release_memory() -> None:
    """Free the buffers that the native core keeps for reuse."""
