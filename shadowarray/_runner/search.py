"""Whether a value holds anything to hand over. `guards.c` has the same search."""

from __future__ import annotations

import gc
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from enum import IntEnum
from itertools import islice
from types import GeneratorType, MappingProxyType, ModuleType
from typing import Any

from .._core.choice import NATIVE
from . import sides
from .answers import ByClass
from .live import Live
from .stand_ins import ndarray


class Contents(IntEnum):
    """Where the instances of a class may have our arrays."""

    NOTHING = 0
    # Those of a list, a tuple or a dict.
    ITEMS = 1
    # It may yield anything.
    ITERATOR = 2
    LIVE = 3
    ATTRIBUTES = 4
    # What a deque or a view of a dict refers to.
    MEMBERS = 5


CONTAINERS = (OrderedDict, defaultdict, dict, list, deque)
DICT_VIEWS: dict[type, Callable[[Any], Any]] = {
    **{
        type(getattr(cls(), name)()): getattr(cls, name)
        for cls in (dict, OrderedDict)
        for name in ("values", "items")
    },
    MappingProxyType: MappingProxyType,
}
# An object's attributes are looked at, and those of the objects among them. Any more would soon be the whole heap.
OBJECT_LEVELS = 2
# In place of a number of objects around a value: no object is looked into.
NO_OBJECTS = -1
# Converting takes a few frames for each level.
_DEEPEST = 100
# A cheap call in a loop must not cost as much as its list is long. So once the searches of one long container have
# taken about a millisecond in vain, its ends stand for it, and it is searched in full as seldom as keeps that up.
_LONG, _ALLOWANCE, _SAMPLE, _WATCHED = 256, 1 << 21 if NATIVE else 1 << 16, 16, 64
_debts: dict[int, int] = {}
_SCALARS = frozenset({int, float, complex, str, bytes, bool, type(None)})


def contents_of(cls: type) -> Contents:
    if issubclass(cls, Live):
        return Contents.LIVE
    if cls in CONTAINERS or cls is tuple or (issubclass(cls, tuple) and hasattr(cls, "_make")):
        return Contents.MEMBERS if cls is deque else Contents.ITEMS
    if issubclass(cls, (*CONTAINERS, tuple)):
        # A copy would lack what slots or a library's base class keep.
        own = [base for base in cls.__mro__ if base not in (*CONTAINERS, object)]
        is_simple = all(sides.is_users_class(base) and not vars(base).get("__slots__") for base in own)
        return Contents.ITEMS if is_simple and issubclass(cls, list | dict) else Contents.NOTHING
    if cls in DICT_VIEWS:
        return Contents.MEMBERS
    if sides.relays_items(cls):
        return Contents.ITERATOR
    return Contents.ATTRIBUTES if sides.has_users_attributes(cls) else Contents.NOTHING


CONTENTS = ByClass("CONTENTS", contents_of)


class _Search:
    def __init__(self) -> None:
        self.steps = 0
        self.seen: set[int] = set()

    def finds(self, value: Any, depth: int, objects: int, width: int | None) -> bool:
        cls = type(value)
        if cls is ndarray:
            return True
        if callable(value) or issubclass(cls, ModuleType):
            return objects <= 0 and sides.is_ours(value)
        contents = CONTENTS[cls]
        if cls is GeneratorType and not sides.is_inside_caller(value.gi_code.co_filename):
            return False
        if contents is Contents.ITERATOR or contents is Contents.LIVE:
            return objects <= 0
        is_closed = contents is Contents.ATTRIBUTES and objects in (NO_OBJECTS, OBJECT_LEVELS)
        if not contents or is_closed or depth > _DEEPEST or id(value) in self.seen:
            return False
        self.seen.add(key := id(value))
        if width is None and _debts.get(key, 0) > _ALLOWANCE:
            _debts[key] = _debts.get(key, 0) - _SAMPLE
            width = _SAMPLE
        before, items = self.steps, _items(value, contents, width)
        self.steps += len(items)
        inner = depth + 1, objects + (contents is Contents.ATTRIBUTES), width and width // 4
        if not _SCALARS.issuperset(map(type, items)) and any(self.finds(each, *inner) for each in items):
            _debts.pop(key, None)
            return True
        if width is None and self.steps - before > _LONG:
            if len(_debts) > _WATCHED:
                _debts.clear()
            _debts[key] = _debts.get(key, before - self.steps) + self.steps - before
        return False


def _items(value: Any, contents: Contents, width: int | None) -> list[Any]:
    items: Iterable[Any]
    if contents is not Contents.ITEMS:
        items = [each for each in gc.get_referents(value)[:width] if not isinstance(each, type)]
    elif isinstance(value, dict):
        items = islice(dict.values(value), width)
    else:
        items = value if width is None else [*value[:width], *value[-max(width, 1) :]]
    return list(items)


def _carries(value: Any, objects: int = 0) -> bool:
    """Whether a value is or holds something to hand over. In an object's attributes only arrays count."""
    return type(value) not in _SCALARS and _Search().finds(value, 0, objects, None)


carries: Callable[..., bool] = _carries if NATIVE is None else NATIVE.guards.carries
