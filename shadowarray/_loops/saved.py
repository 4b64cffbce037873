"""Translations on disk, so that a later run needs neither the translator nor LLVM.

The key is the source of the loop's module. All else that a translation depends on is among its guards, which run at
each entry as they did in the process that made it. The modules, classes and functions in those are saved by name.
"""

from __future__ import annotations

import io
import os
import pickle
import sys
import types
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, reduce
from typing import Any

import numpy as np

from .._backends.cpu import cache as disk
from .._ir.digest import digest_of

_CAN_DIE = 1 << 9


@cache
def _translator() -> str:
    """For the sake of edited checkouts."""
    folder, texts = os.path.dirname(__file__), []
    for name in sorted(os.listdir(folder)):
        if name.endswith(".py"):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                texts.append(file.readall())
    return digest_of(*texts).hex()


def _key(loop: str) -> str:
    return f"{_translator()} {__debug__} {loop}"


def _found(module: str, path: str) -> Any:
    """Nothing is imported for it, and only our own modules may make a name by its first use."""

    def part(owner: Any, name: str) -> Any:
        return getattr(owner, name) if module.startswith("shadowarray.") else vars(owner)[name]

    with suppress(AttributeError, KeyError, TypeError):
        return reduce(part, path.split(".") if path else (), sys.modules[module])
    return None


def _name_of(value: Any) -> tuple[Any, ...]:
    """Where it is, by its own account, so a name that has been rebound gives another. Then what sort of thing it is."""
    if isinstance(value, types.ModuleType):
        places = [(value.__name__, "")]
    else:
        places = [(str(value.__module__), value.__qualname__), ("random", value.__name__)]
        places += [("types", name) for name, each in vars(types).items() if each is value]
    bases = value.__mro__ if isinstance(value, type) else ()
    layout = [
        (
            each.__flags__ & _CAN_DIE,
            bool(each.__dictoffset__),
            "__get__" in vars(each),
            "__set__" in vars(each),
        )
        for each in bases
    ]
    return *next(place for place in places if _found(*place) is value), type(value).__name__, layout


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, np.dtype):
            if np.dtype(value.char) is not value:
                raise pickle.PicklingError
            return value.char
        # Python's own slots cannot be rebound.
        is_slot = isinstance(value, types.WrapperDescriptorType | types.MethodDescriptorType)
        return (
            _name_of(value)
            if isinstance(value, types.ModuleType) or (callable(value) and not is_slot)
            else None
        )


class _Reader(pickle.Unpickler):
    def persistent_load(self, name: Any) -> Any:
        if type(name) is str:
            return np.dtype(name)
        if _name_of(value := _found(*name[:2])) != name:
            raise pickle.UnpicklingError
        return value


def read(loop: str) -> list[bytes] | None:
    """An empty list says that an earlier run tried in vain."""
    return disk.read(_key(loop))


def loaded(entries: Sequence[bytes]) -> list[Any]:
    """Those whose names mean in this process what they meant in theirs."""
    translations = []
    for entry in entries:
        with suppress(Exception):
            translations.append(_Reader(io.BytesIO(entry)).load())
    return translations


def write(loop: str, translations: Sequence[Any]) -> None:
    """One that has something without a name, such as a class that a function made, is left out."""
    entries = []
    for translation in translations:
        with suppress(Exception):
            _Writer(file := io.BytesIO()).dump(translation)
            entries.append(file.getvalue())
    if entries or not translations:
        disk.write(_key(loop), entries)
