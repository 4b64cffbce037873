"""What outside code gets in place of our arrays and functions: NumPy's own."""

from __future__ import annotations

import gc
import operator
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import starmap
from threading import get_ident
from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any
from weakref import ref

import numpy as np

from .._backends.devices import movable_for
from .._calls import operands
from .._core import State
from .._core.choice import NATIVE
from .._ir.dtypes import NDArray
from .._namespace.classes import Indexer
from .._namespace.mirror import numpys_module
from .._namespace.ufuncs import ufunc
from .._numpy.ownership import our_dtype, shared
from .._numpy.policy import Uncounted
from .._runtime import sharing, writes
from .._runtime.run_now import is_small
from . import addresses, parameters, sides
from .copies import Copy
from .live import Live, live_for, make_live
from .search import CONTENTS, DICT_VIEWS, NO_OBJECTS, Contents, carries
from .stand_ins import STAND_INS, Table, ndarray, numpys_view, original_of, other_references, restored

_ON_ITEMS = (operator.getitem, operator.setitem, operator.delitem, setattr)
_FEW = 8
# Copying a container of this many arrays costs as much as a few dozen reads through a live one.
_LONG = 64
# Weak references to the calls whose copies outside code is working on, by their `id`.
OPEN_CALLS = Table("OPEN_CALLS")


def numpys_own(function: Any) -> Any:
    """NumPy's function, ufunc, class or module for one of ours, since libraries know them by identity or by type."""
    if isinstance(function, ModuleType):
        return numpys_module(function.__name__.removeprefix("shadowarray."))
    if type(function) is Indexer or function.__class__ is ufunc:
        return function._original
    module, name = str(getattr(function, "__module__", "")), str(getattr(function, "__qualname__", ""))
    is_mirrored = (
        module.startswith("shadowarray.numpy") and getattr(sys.modules.get(module), name, None) is function
    )
    return getattr(numpys_module(module.removeprefix("shadowarray.")), name) if is_mirrored else function


class HandedItems(map):  # type: ignore[type-arg]
    """An iterator of the user's, whose items are handed over as they come. It passes for a generator if that is one."""

    __slots__ = ()

    @property
    def original(self) -> Any:
        return map.__reduce__(self)[1][1]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.original)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.original, name)
        return (lambda *args: handed(found(*args))) if name in ("send", "throw") else found

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.original, name, value)

    def __length_hint__(self) -> Any:
        return operator.length_hint(self.original)

    def __reduce__(self) -> Any:
        return self.original.__reduce__()


def _tuple_like(original: tuple[Any, ...], parts: list[Any]) -> Any:
    return original if all(map(operator.is_, parts, original)) else getattr(original, "_make", tuple)(parts)


def _mapping_of(view: Any) -> Any:
    return gc.get_referents(view)[0]


def _is_globals(value: Any) -> bool:
    """A module's code must go on finding our arrays and our NumPy there."""
    return type(value) is dict and "__builtins__" in value


def _for_good(value: Any, others: int, in_locals: Counter[int] | None) -> Any:
    """`others` is how many references the value has elsewhere, of which those `in_locals` are about to go."""
    cls = type(value)
    if cls is ndarray or issubclass(cls, Uncounted):
        view = numpys_view(value)
        return np.asarray(value) if view is None else view
    if not carries(value, NO_OBJECTS) or _is_globals(value):
        return value
    contents = CONTENTS[cls]
    if contents is Contents.LIVE:
        return value
    if contents is Contents.ITERATOR:
        return HandedItems(handed, value)
    if not contents or contents is Contents.ATTRIBUTES:
        return numpys_own(value)
    if cls in DICT_VIEWS:
        mapping = live_for(_mapping_of(value))
        return cls(mapping) if DICT_VIEWS[cls] is cls else getattr(mapping, DICT_VIEWS[cls].__name__)()
    is_private = others <= (in_locals[id(value)] if in_locals else 0)
    if not is_private and not isinstance(value, tuple):
        return live_for(value)
    counts = iter(other_references(dict.values(value) if isinstance(value, dict) else value))

    def convert(item: Any) -> Any:
        return _for_good(item, next(counts) if is_private else sys.maxsize, in_locals)

    if isinstance(value, tuple):
        return _tuple_like(value, list(map(convert, value)))
    copy = Copy(value)
    copy.fill(lambda items: list(map(convert, items)))
    return copy.copy


def for_good(value: Any, others: int = sys.maxsize) -> Any:
    """A value as outside code should have it when there is no end of a call at which to carry changes back.

    A container that has no `others`, or references elsewhere, crosses as a copy. Any other crosses live.
    """
    in_locals = None
    if type(value) is not ndarray and others < sys.maxsize:
        frame = sys._getframe(1)
        frame = frame.f_back if frame.f_code.co_filename.startswith(sides.PACKAGE) and frame.f_back else frame
        if sides.is_returning(frame):
            names = set(frame.f_code.co_varnames) - set(frame.f_code.co_cellvars)
            in_locals = Counter([id(each) for name, each in frame.f_locals.items() if name in names])
            if sys.version_info < (3, 13):
                # There `f_locals` is a dict, which now has a reference of its own for each variable.
                others, in_locals = others + in_locals[id(value)], in_locals + in_locals
            elif sys.version_info >= (3, 14) and id(value) in in_locals:
                # There a variable may be passed on without a reference of its own, which the caller took off.
                others += 1
    return _for_good(value, others, in_locals)


def _handed(value: Any) -> Any:
    """`for_good`, for `map` to call."""
    probe = object()
    return _for_good(value, sys.getrefcount(value) - sys.getrefcount(probe) - 1, None)


handed: Callable[[Any], Any] = _handed if NATIVE is None else NATIVE.guards.handed
Live.hand_over = staticmethod(handed)


def _replace_attributes(owner: Any, replace: Callable[[Any], Any]) -> None:
    """No other thread can run between the test of an attribute in a dict and its assignment."""
    attributes = object.__getattribute__(owner, "__dict__") if type(owner).__dictoffset__ else {}
    for name, value in list(attributes.items()):
        with suppress(KeyError):
            if (other := replace(value)) is not value and attributes[name] is value:
                attributes[name] = other
    for cls in type(owner).__mro__:
        for slot in list(vars(cls).values()) if vars(cls).get("__slots__") else ():
            with suppress(AttributeError):
                if type(slot) is MemberDescriptorType:
                    value = slot.__get__(owner)
                    if (other := replace(value)) is not value and slot.__get__(owner) is value:
                        slot.__set__(owner, other)


class _Call:
    """The conversions of one call. What appears twice is converted once."""

    def __init__(self) -> None:
        self.seen: dict[int, tuple[Any, Any]] = {}
        # Each container comes before those in it.
        self.copies: list[Copy] = []
        # The stand-ins that are in `STAND_INS` for the length of the call.
        self.entered: list[Any] = []
        self.owners: list[Any] = []
        # Arrays that the host cannot reach, with their copies and the bytes that those began with.
        self.downloads: list[tuple[ndarray, NDArray, bytes]] = []
        self.live_classes: dict[type, Any] = {}
        self.thread = get_ident()

    def convert(self, value: Any) -> Any:
        if id(value) in self.seen:
            return self.seen[id(value)][1]
        if type(value) is ndarray or issubclass(type(value), Uncounted):
            other = numpys_view(value)
            other = self._downloaded(value) if other is None else other
        elif carries(value):
            other = self._converted(value)
        else:
            return value
        return self.seen.setdefault(id(value), (value, other))[1]

    def convert_all(self, values: list[Any]) -> list[Any]:
        """A long list of distinct arrays is common, and is converted with no call of Python's for each."""
        if len(values) > _FEW and set(map(type, values)) == {ndarray}:
            keys = list(map(id, values))
            if len(set(keys)) == len(keys) and self.seen.keys().isdisjoint(keys):
                views = list(map(numpys_view, values))
                if type(None) not in map(type, views):
                    self.seen.update(zip(keys, zip(values, views)))
                    return views
        return list(map(self.convert, values))

    def _enter(self, stand_in: Any, original: Any) -> Any:
        if stand_in is not original:
            self.entered.append(stand_in)
            STAND_INS[id(stand_in)] = SimpleNamespace(original=original)
        return stand_in

    def _downloaded(self, x: ndarray) -> Any:
        copy = np.asarray(x)
        self.downloads.append((x, copy, copy.tobytes()))
        return self._enter(copy, x)

    def _converted(self, value: Any) -> Any:
        cls = type(value)
        contents = CONTENTS[cls]
        if callable(value) or not contents:
            return self._enter(numpys_own(value), value)
        if contents is Contents.LIVE:
            return self.convert(original_of(value))
        if contents is Contents.ITERATOR:
            return self._enter(HandedItems(handed, value), value)
        if contents is Contents.ATTRIBUTES:
            return self._show_attributes(value, 1)
        if cls in DICT_VIEWS:
            return DICT_VIEWS[cls](self.convert(_mapping_of(value)))
        if isinstance(value, tuple):
            return self._enter(_tuple_like(value, list(map(self.convert, value))), value)
        if _is_globals(value):
            return value
        copy = Copy(value)
        self.seen[id(value)] = value, copy.copy
        self.copies.append(copy)
        copy.fill(self.convert_all)
        STAND_INS[id(copy.copy)] = copy
        return copy.copy

    def _show_attributes(self, owner: Any, objects: int) -> Any:
        """An object cannot cross as a copy, since its methods change it. So until the call ends it has the views."""

        def shown(value: Any) -> Any:
            if type(value) is ndarray:
                return self.convert(value) if value._storage.backend.shares_host_memory else value
            if not carries(value, objects) or _is_globals(value) or type(value) in DICT_VIEWS:
                return value
            if CONTENTS[type(value)] is Contents.ATTRIBUTES:
                return self._show_attributes(value, objects + 1)
            if isinstance(value, tuple):
                return self._enter(_tuple_like(value, list(map(shown, value))), value)
            return live_for(value)

        if id(owner) not in self.seen and not State.tapes:
            self.seen[id(owner)] = owner, owner
            self.owners.append(owner)
            _replace_attributes(owner, shown)
        return owner

    def live(self, value: Any) -> Any:
        """A container that is read in part, so that the cost of a call does not grow with it."""
        if not carries(value, NO_OBJECTS) or not movable_for(None, "call").shares_host_memory:
            return self.convert(value)
        return self.seen.setdefault(id(value), (value, live_for(value)))[1]

    def for_callback(self, value: Any) -> Any:
        """Extra arguments that a library only passes on to the user's function: their containers stay as they are."""
        if type(value) is tuple:
            return self._enter(_tuple_like(value, list(map(self.for_callback, value))), value)
        return self.convert(value) if type(value) is ndarray else value

    def go_live(self) -> None:
        """The user's code is about to run, and may use the originals."""
        for copy in self.copies:
            # A list seems empty while it is being sorted.
            if copy.before is not None and len(copy.copy):
                copy.carry_back(restored)
                make_live(copy.copy, copy.original, self.live_classes)

    def finish(self, result: Any) -> Any:
        """It is called from C, which has a reference to the result."""
        probe = object()
        is_private = sys.getrefcount(result) <= sys.getrefcount(probe) + 1
        box = [result]
        del result
        self.close(lambda: box.append(restored(box.pop(), is_private)))
        return box[0]

    def close(self, restore_result: Callable[[], None] = lambda: None) -> None:
        OPEN_CALLS.pop(id(self), None)
        copies = [copy for copy in self.copies if copy.before is not None]
        self.copies = []
        for each in copies:
            each.carry_back(restored)
        while self.owners:
            _replace_attributes(self.owners.pop(), original_of)
        restore_result()
        while self.entered:
            STAND_INS.pop(id(self.entered.pop()), None)
        self.seen.clear()
        for each in copies:
            # A copy that is dropped lets go of those in it, which come later.
            box, each.copy = [each.copy], None
            STAND_INS.pop(id(box[0]), None)
            if other_references(box)[0]:
                make_live(box[0], each.original, self.live_classes)
            box.clear()
        while self.downloads:
            x, copy, before = self.downloads.pop()
            if copy.tobytes() != before:
                writes.assign(x, operands.from_host(x._storage.backend, copy, "write back"))

    def __del__(self) -> None:
        """After an error there is no other place to close, since no frame of ours stands around the call."""
        if self.seen:
            self.close()

    def around(self, call: Callable[[], Any]) -> Callable[[], Any]:
        """The call and then `finish`, both made from C. The arguments are dropped in between."""
        if self.copies:
            OPEN_CALLS[id(self)] = ref(self)
        results: Iterator[Any] = map(operator.call, map(list.pop, [[call]]))
        return partial(next, map(self.finish, results))


def go_live() -> None:
    """What a user's function starts with if it may touch a container of which outside code has a copy."""
    for key, watch in list(OPEN_CALLS.items()):
        if (call := watch()) is not None and call.thread == get_ident():
            del OPEN_CALLS[key]
            call.go_live()


def _as_lookup_table(table: Any, key: Any) -> ndarray | None:
    """Ours on the memory of a NumPy array that many positions of ours index, so that the gather fuses."""
    if type(table) is not np.ndarray or type(key) is not ndarray or key.dtype.kind not in "iu":
        return None
    backend = key._storage.backend
    if is_small(backend, key.size) or not backend.shares_host_memory or our_dtype(table.dtype) is None:
        return None
    ours = shared(ndarray, table, backend)
    return ours if type(ours) is ndarray else None


def needs_care(function: Any) -> bool:
    """Whether `prepare` may do more for a call than give it views of the arrays among its arguments."""
    return sides.may_relay(function) or addresses.may_keep_address(function)


def prepare(function: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
    """A call of outside code, with its arguments handed over. It puts no frame between the two sides."""
    if sides.relays_inside(function, [*args, *kwargs.values()]):
        return partial(function, *args, **kwargs)
    if any(function is each for each in _ON_ITEMS) and args:
        if isinstance(args[0], type):
            return partial(function, *args)
        if function is operator.getitem and (table := _as_lookup_table(*args)) is not None:
            return partial(function, table, args[1])
        function, args = partial(function, args[0]), args[1:]
    call, passed_on = _Call(), parameters.passed_to_callback(function, args, kwargs)
    may_keep_address = addresses.may_keep_address(function)

    def convert(place: int | str, value: Any) -> Any:
        if place in passed_on:
            return call.for_callback(value)
        is_long = type(value) in (list, dict) and len(value) > _LONG and not may_keep_address
        if is_long and place in parameters.read_in_part(function) and not _is_globals(value):
            return call.live(value)
        return call.convert(value)

    theirs = partial(
        function,
        *starmap(convert, enumerate(args)),
        **{name: convert(name, each) for name, each in kwargs.items()},
    )
    if may_keep_address:
        for value, _ in call.seen.values():
            if type(value) is ndarray:
                sharing.share_for_good(value._storage)
    return call.around(theirs)
