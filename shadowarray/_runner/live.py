"""A container that outside code keeps: it reads and writes the user's own, and hands over each item that is read."""

from __future__ import annotations

import copy
import ctypes
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, ItemsView, ValuesView
from functools import cache, partial
from types import BuiltinMethodType
from typing import Any, ClassVar
from weakref import ref

from . import sides
from .stand_ins import STAND_INS, restored

_OPERATORS = (
    "__add__ __contains__ __delitem__ __eq__ __ge__ __getitem__ __gt__ __iadd__ __imul__ __ior__ __iter__ __le__ "
    "__len__ __lt__ __mul__ __ne__ __or__ __repr__ __reversed__ __rmul__ __ror__ __setattr__ __setitem__ __str__"
)


class _Entry:
    """In `STAND_INS`. Only the live container holds the original, which may refer back to it."""

    def __init__(self, find: Callable[[], Any]) -> None:
        self.find = find

    @property
    def original(self) -> Any:
        return self.find()


class Live:
    """The first base of a subclass of the container's class. C code that reads it directly sees its first items."""

    __slots__ = ()
    # `handover.handed`, which itself makes these.
    hand_over: ClassVar[Callable[[Any], Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """`type(items)(...)` is a common way to make another of the same kind."""
        return plain_class(cls)(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        if name in ("__reduce_ex__", "__deepcopy__", "__copy__"):
            return object.__getattribute__(self, name)
        original = _original(self)
        found = getattr(original, name)
        if type(found) is not BuiltinMethodType or _is_for_user():
            return found
        if name in ("values", "items"):
            return partial(ValuesView if name == "values" else ItemsView, self)
        return partial(_forwarded, self, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy(self).__reduce_ex__(max(protocol, 2))

    def __copy__(self) -> Any:
        return next(map(Live.hand_over, map(copy.copy, [_original(self)])))

    def __radd__(self, other: Any) -> Any:
        return other + copy.copy(self)


def plain_class(cls: type) -> type:
    return cls.__bases__[1]


def _original(live: Any) -> Any:
    originals = getattr(type(live), "originals", None)
    return object.__getattribute__(live, "original") if originals is None else originals[id(live)]


def _is_for_user() -> bool:
    caller = sys._getframe(1).f_back
    return caller is not None and sides.is_users_file(caller.f_code.co_filename)


def _forwarded(live: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    original = _original(live)
    # In a list, so that its count of references shows whether anybody else has it.
    result = [getattr(original, name)(*map(restored, args), **kwargs)]
    if name.startswith("__i") and result[0] is original:
        return live
    return next(map(Live.hand_over, map(list.pop, [result])))


def _operator(name: str) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any) -> Any:
        if _is_for_user() and name in ("__getitem__", "__iter__"):
            return getattr(_original(self), name)(*args)
        return _forwarded(self, name, *args)

    return method


_METHODS = {name: _operator(name) for name in _OPERATORS.split()}


def _subclass(cls: type, slots: tuple[str, ...] = (), **attributes: Any) -> Any:
    methods = {name: method for name, method in _METHODS.items() if hasattr(cls, name)}
    return type(cls)(
        cls.__name__, (Live, cls), {"__slots__": slots, "__hash__": None, **methods, **attributes}
    )


def _with_slots(cls: type) -> Any:
    return _subclass(cls, ("original",) if cls.__weakrefoffset__ else ("original", "__weakref__"))


_builtin_with_slots: Any = cache(_with_slots)
# By the `id` of the original, since outside code knows a container that it has met by identity.
_made: dict[int, ref[Any]] = {}


def builtin_base(cls: type) -> Any:
    return next(base for base in (OrderedDict, dict, list, deque) if issubclass(cls, base))


def items_of(container: Any) -> Any:
    """A plain list or dict with the items that a container has now."""
    base = builtin_base(type(container))
    return dict(list(base.items(container))) if issubclass(base, dict) else list(base.__iter__(container))


def fill(container: Any, items: Any) -> None:
    """Give an empty container some items, past any methods of its subclass."""
    base = builtin_base(type(container))
    if base is OrderedDict:
        for key, item in items.items():
            base.__setitem__(container, key, item)
    else:
        (base.update if base is dict else base.extend)(container, items)


def live_for(original: Any) -> Any:
    known = _made.get(id(original))
    if known is not None and (live := known()) is not None:
        return live
    cls = type(original)
    subclass = _with_slots(cls) if sides.is_users_class(cls) else _builtin_with_slots(cls)
    live = builtin_base(cls).__new__(subclass)
    fill(live, original if cls is list or cls is dict else items_of(original))
    subclass.original.__set__(live, original)
    watch = ref(live, partial(STAND_INS.pop, id(live)))
    STAND_INS[id(live)] = _Entry(lambda: _original(watch()))
    _made[id(original)] = ref(live, partial(_made.pop, id(original)))
    return live


def _forget(live: Any, forget: Callable[..., Any] = STAND_INS.pop) -> None:
    forget(id(live), None)
    type(live).originals.pop(id(live), None)


def make_live(container: Any, original: Any, classes: dict[type, Any]) -> None:
    """Turn a copy, which outside code already holds, into a live container. `classes` serves one call's copies."""
    cls = type(container)
    if cls not in classes:
        # The copy has no room for its original, so its class has it, where the collector can see it.
        classes[cls] = _subclass(cls, originals={}, __del__=_forget)
    subclass, key = classes[cls], id(container)
    subclass.originals[key] = original
    watch: Any = ref(subclass)
    STAND_INS[key] = _Entry(lambda: watch().originals[key])
    if sides.is_users_class(cls):
        object.__setattr__(container, "__class__", subclass)
        return
    # Python refuses that assignment for its own classes, though the layouts are the same.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(subclass))
    field = key + object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p)
    ctypes.c_void_p.from_address(field).value = id(subclass)
