"""What outside code gets in place of our arrays and functions: NumPy's own."""

from __future__ import annotations

import operator
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from itertools import islice
from types import CellType, ModuleType
from typing import Any

import numpy as np

from .._array.ndarray import ndarray as ndarray
from .._calls import operands
from .._ir.dtypes import NDArray
from .._numpy import shortcuts
from .._numpy.ownership import our_dtype, shared
from .._runtime import sharing, writes
from .._runtime.run_now import is_small
from . import sides

# A container is judged by this many items and its last, and each level down by a quarter as many. A full search
# would make a cheap call on a long list cost as much as the list is long.
_WIDTH = 64
_SCALARS = frozenset({int, float, str, bool, type(None)})
_ON_ITEMS = (operator.getitem, operator.setitem, operator.delitem, setattr)
_DICTS = (dict, OrderedDict, defaultdict)


def carries(value: Any, width: int = _WIDTH) -> bool:
    """Whether a value is, or is seen to hold, something to hand over. The core has the same rule."""
    cls = type(value)
    if cls is ndarray:
        return True
    items: Iterable[Any]
    if cls is list or cls is tuple or (issubclass(cls, tuple) and hasattr(cls, "_make")):
        items = value if len(value) <= width else [*value[:width], value[-1]]
    elif any(cls is each for each in _DICTS):
        items = list(islice(value.values(), width))
    else:
        return (callable(value) or cls is ModuleType) and sides.may_stand_in(value)
    return width > 0 and any(type(each) not in _SCALARS and carries(each, width // 4) for each in items)


def _exported(x: ndarray) -> CellType:
    return CellType(sharing.export_host(x) if x._storage.backend.shares_host_memory else None)


# A cell with NumPy's view of an array, or with None if the host cannot reach it. The native core answers by lending
# the array to `CellType`, which keeps it.
lend = shortcuts.on_numpy(_exported, CellType, shortcuts.Calls.ALL)


def _numpys_own(function: Any) -> Any:
    """NumPy's function, ufunc, class or module for one of ours, since libraries know them by identity or by type."""
    if isinstance(function, ModuleType):
        return import_module(function.__name__.removeprefix("shadowarray."))
    module, name = str(getattr(function, "__module__", "")), str(getattr(function, "__name__", ""))
    is_mirrored = (
        module.startswith("shadowarray.numpy") and getattr(sys.modules.get(module), name, None) is function
    )
    return getattr(import_module(module.removeprefix("shadowarray.")), name) if is_mirrored else function


class _Handover:
    """The conversions of one call. An array that appears twice becomes one array of NumPy's.

    A list or dict is changed in place, since outside code may keep it or write to it.
    """

    def __init__(self) -> None:
        self.seen: dict[int, tuple[Any, Any]] = {}
        # Arrays that the host cannot reach, with their copies and the bytes that those began with.
        self.copies: list[tuple[ndarray, NDArray, bytes]] = []
        self.changed: list[Any] = []

    def convert(self, value: Any) -> Any:
        if not carries(value):
            return value
        if id(value) not in self.seen:
            self.seen[id(value)] = value, value
            self.seen[id(value)] = value, self._converted(value)
        return self.seen[id(value)][1]

    def _converted(self, value: Any) -> Any:
        if type(value) is ndarray:
            if (view := lend(value).cell_contents) is not None:
                return view
            copy = np.asarray(value)
            self.copies.append((value, copy, copy.tobytes()))
            return copy
        if isinstance(value, tuple):
            parts = list(map(self.convert, value))
            return value if all(map(operator.is_, parts, value)) else getattr(value, "_make", tuple)(parts)
        if isinstance(value, dict) and "__builtins__" in value:
            # These are a module's globals, whose code must go on finding ours.
            return value
        if isinstance(value, list | dict):
            # The user's own `isinstance` would reject our arrays, if it found NumPy's class there afterwards.
            _replace_items(value, lambda item: item if item is ndarray else self.convert(item))
            self.changed.append(value)
            return value
        return _numpys_own(value)

    def call_and_write_back(self, call: Callable[[], Any]) -> Any:
        """Make a call on copies, and then put the arrays back, with what was written to those."""
        try:
            return call()
        finally:
            originals = {id(copy): x for x, copy, _ in self.copies}
            for container in self.changed:
                _replace_items(container, lambda item: originals.get(id(item), item))
            for x, copy, before in self.copies:
                if copy.tobytes() != before:
                    writes.assign(x, operands.from_host(x._storage.backend, copy, "write back"))


def _replace_items(container: Any, replace: Callable[[Any], Any]) -> None:
    for key, item in list(container.items() if isinstance(container, dict) else enumerate(container)):
        if (replaced := replace(item)) is not item:
            container[key] = replaced


def for_good(value: Any) -> Any:
    """A value as outside code should have it, with nothing to write back."""
    if type(value) is ndarray:
        view = lend(value).cell_contents
        return np.asarray(value) if view is None else view
    return _Handover().convert(value)


def _as_lookup_table(table: Any, key: Any) -> ndarray | None:
    """Ours on the memory of a NumPy array that many positions of ours index, so that the gather fuses."""
    if type(table) is not np.ndarray or type(key) is not ndarray or key.dtype.kind not in "iu":
        return None
    backend = key._storage.backend
    if is_small(backend, key.size) or not backend.shares_host_memory or our_dtype(table.dtype) is None:
        return None
    ours = shared(ndarray, table, backend)
    return ours if type(ours) is ndarray else None


def prepare(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
    """A call of outside code. On the host it is a `partial`, which puts no frame between the two sides."""
    if sides.relays_inside(function, [*args, *kwargs.values()]):
        return partial(function, *args, **kwargs)
    if any(function is each for each in _ON_ITEMS):
        if isinstance(args[0], type):
            return partial(function, *args)
        if function is operator.getitem and (table := _as_lookup_table(*args)) is not None:
            return partial(function, table, args[1])
        function, args = partial(function, args[0]), args[1:]
    handover = _Handover()
    call = partial(
        function,
        *map(handover.convert, args),
        **{name: handover.convert(each) for name, each in kwargs.items()},
    )
    return partial(handover.call_and_write_back, call) if handover.copies else call
