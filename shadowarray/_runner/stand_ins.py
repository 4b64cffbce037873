"""What outside code has been given in place of the user's objects, and the way back to those."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any
from weakref import ref

import numpy as np

from .._array.ndarray import ndarray as ndarray
from .._core.choice import NATIVE
from .._ir.dtypes import NDArray
from .._runtime import sharing


class Table(dict[Any, Any]):
    """A dict that can be a constant of rewritten code. `guards` has it under its name."""

    __slots__ = ("itself", "name")
    __hash__ = object.__hash__  # type: ignore[assignment]
    __module__ = "shadowarray._runner.guards"

    def __init__(self, name: str) -> None:
        self.name = name
        # The compiler would take the truth of a bare constant for granted.
        self.itself: Any = self

    def __reduce__(self) -> str:
        return self.name


# By the `id` of each stand-in, something with its `original`. While this is empty, `is` needs no second look.
STAND_INS = Table("STAND_INS")
# By the `id` of an array of ours, which its view keeps alive.
_LATEST_VIEWS: dict[int, ref[NDArray]] = {}
_OPEN = frozenset({tuple, list, dict})
_DEEPEST = 4


class _ViewEntry:
    def __init__(self, x: ndarray, view: NDArray) -> None:
        self.original = x
        self.view = ref(view, partial(STAND_INS.pop, id(view)))


def exported(x: ndarray) -> NDArray | None:
    """NumPy's view of an array, or None if the host cannot reach it."""
    if not x._storage.backend.shares_host_memory:
        return None
    view = sharing.export_host(x)
    # While outside code has a view, it gets that again, so that one array stays one.
    earlier = watch() if (watch := _LATEST_VIEWS.get(id(x))) else None
    if earlier is not None and earlier.__array_interface__ == view.__array_interface__:
        return earlier
    _LATEST_VIEWS[id(x)] = ref(view, partial(_LATEST_VIEWS.pop, id(x)))
    STAND_INS[id(view)] = _ViewEntry(x, view)
    return view


numpys_view: Callable[[ndarray], NDArray | None] = exported if NATIVE is None else NATIVE.guards.numpys_view


def original_of(value: Any) -> Any:
    """The user's object that a value stands for, or else the value."""
    if (entry := STAND_INS.get(id(value))) is None:
        return value
    x = entry.original
    # Either side may have given its array another shape or dtype since.
    has_parted = type(value) is np.ndarray and (value.shape != x.shape or value.dtype != x.dtype)
    return value if has_parted else x


def other_references(items: Iterable[Any]) -> list[int]:
    """For each item of a container, how many references it has besides the container's."""
    *counts, alone = map(sys.getrefcount, chain(items, [object()]))
    return [count - alone for count in counts]


def restored(value: Any, is_private: bool = False, depth: int = _DEEPEST) -> Any:
    """A value from outside with the user's objects back in it. A list or dict is changed only if it is private."""
    cls = type(value)
    if id(value) in STAND_INS or cls not in _OPEN or not depth or not (is_private or cls is tuple):
        return original_of(value)
    items = value.values() if cls is dict else value
    if _OPEN.isdisjoint(map(type, items)) and STAND_INS.keys().isdisjoint(map(id, items)):
        return value
    others = other_references(items)
    parts = [restored(item, is_private and not count, depth - 1) for item, count in zip(items, others)]
    if cls is tuple:
        return value if all(map(operator.is_, parts, value)) else tuple(parts)
    if cls is dict:
        value.update(zip(list(value), parts))
    else:
        value[:] = parts
    return value
