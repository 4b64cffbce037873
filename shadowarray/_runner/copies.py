"""The copy in which a container crosses, and carrying back what outside code has changed in it."""

from __future__ import annotations

import operator
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from .live import builtin_base, fill, items_of


def empty_like(original: Any) -> Any:
    cls = type(original)
    if cls is deque:
        return deque(maxlen=original.maxlen)
    copy = (defaultdict if isinstance(original, defaultdict) else builtin_base(cls)).__new__(cls)
    if isinstance(original, defaultdict):
        copy.default_factory = original.default_factory
    if cls.__dictoffset__:
        object.__setattr__(copy, "__dict__", vars(original))
    return copy


class Copy:
    """Only what has changed is carried back, since another thread may have changed the original too."""

    __slots__ = ("before", "copy", "original")

    def __init__(self, original: Any) -> None:
        self.original, self.copy = original, empty_like(original)
        self.before: Any = None

    def fill(self, convert: Callable[[list[Any]], list[Any]]) -> None:
        items = items_of(self.original)
        if type(items) is dict:
            self.before = dict(zip(items, convert([*items.values()])))
        else:
            self.before = convert(items)
        fill(self.copy, self.before)

    def carry_back(self, restore: Callable[[Any], Any]) -> None:
        before, after = self.before, items_of(self.copy)
        self.before = None
        if type(after) is dict:
            _edit_dict(self.original, before, after, restore)
        elif len(before) != len(after) or not all(map(operator.is_, before, after)):
            _edit_sequence(self.original, before, after, restore)


def _edit_dict(
    original: Any, before: dict[Any, Any], after: dict[Any, Any], restore: Callable[[Any], Any]
) -> None:
    base = builtin_base(type(original))
    for key in before.keys() - after.keys():
        base.pop(original, key, None)
    # A key that is out of its old order has been moved to the end.
    order, has_moved = iter(before), False
    for key, item in after.items():
        has_moved = has_moved or key not in order
        if has_moved and key in before and key in original:
            base.__setitem__(original, key, base.pop(original, key))
        if key not in before or before[key] is not item:
            base.__setitem__(original, key, restore(item))


def _alike(first: Any, second: Any) -> int:
    """How many items two sequences have in common at their start."""
    return [*map(operator.is_, first, second), False].index(False)


def _edit_sequence(original: Any, before: list[Any], after: list[Any], restore: Callable[[Any], Any]) -> None:
    base = builtin_base(type(original))
    start = _alike(before, after)
    end = _alike(before[start:][::-1], after[start:][::-1])
    new, stop = list(map(restore, after[start : len(after) - end])), len(before) - end
    if start == len(before):
        base.extend(original, new)
    elif len(before) == len(after):
        for at, item in enumerate(new, start):
            if after[at] is not before[at] and at < len(original):
                base.__setitem__(original, at, item)
    elif base is list:
        base.__setitem__(original, slice(start, stop), new)
    else:
        for _ in range(start, min(stop, len(original))):
            del original[start]
        for at, item in enumerate(new, start):
            original.insert(at, item)
