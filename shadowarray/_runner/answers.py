"""What has been found out about a class, kept for no longer than the class is needed."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from .stand_ins import Table

_CAN_DIE = 1 << 9


class ByClass(Table):
    """An answer for each class, which rewritten code looks up without calling Python.

    A class may hold any amount of data. So only the one that its module has under its name is held strongly.
    """

    __module__ = Table.__module__

    def __init__(self, name: str, answer: Callable[[type], Any]) -> None:
        super().__init__(name)
        self.answer = answer
        self.local: WeakKeyDictionary[type, Any] = WeakKeyDictionary()
        self.latest: dict[tuple[str, str], type] = {}
        # The user's classes hold files, which are only flushed once they are dropped.
        atexit.register(self.clear)
        atexit.register(self.latest.clear)

    def __missing__(self, cls: type) -> Any:
        if cls in self.local:
            return self.local[cls]
        name = str(cls.__module__), cls.__qualname__
        is_named = getattr(sys.modules.get(name[0]), "__dict__", {}).get(name[1]) is cls
        if cls.__flags__ & _CAN_DIE and not is_named:
            return self.local.setdefault(cls, self.answer(cls))
        if (earlier := self.latest.get(name)) is not None and earlier in self:
            self.local[earlier] = self.pop(earlier)
        self.latest[name] = cls
        return self.setdefault(cls, self.answer(cls))
