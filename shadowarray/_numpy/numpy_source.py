"""Running a function that NumPy has written in Python on the names of `shadowarray.numpy`.

Its steps then fuse, and its checks, dtypes and layouts are those of the installed release. A name that is not
replaced is harmless: NumPy takes our arrays for its own.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


@cache
def namespace() -> Any:
    return import_module("shadowarray.numpy")


class _Module:
    """One of NumPy's modules, private ones too, with our object for each that is public."""

    def __init__(self, original: ModuleType) -> None:
        self.__original = original

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, _replaced(getattr(self.__original, name)))


def _replaced(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return _Module(value) if value.__name__.partition(".")[0] == "numpy" else value
    name = getattr(value, "__name__", "")
    if isinstance(value, FunctionType) and name.startswith("_") and value.__module__.startswith("numpy.lib."):
        return from_source(value)  # A private helper would make NumPy's arrays of ours.
    return getattr(namespace(), name) if vars(np).get(name, vars) is value else value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _names_in(each)


@cache
def _rebound(function: Any) -> Callable[..., Any]:
    original = getattr(function, "__wrapped__", function)
    if not isinstance(original, FunctionType):
        return lambda *args, **kwargs: NotImplemented
    scope = dict(original.__globals__)
    scope |= {name: _replaced(scope[name]) for name in _names_in(original.__code__) if name in scope}
    copy = FunctionType(original.__code__, scope, None, original.__defaults__, original.__closure__)
    copy.__kwdefaults__ = original.__kwdefaults__
    return copy


def from_source(function: Any) -> Callable[..., Any]:
    """The function on our arrays. It gives `NotImplemented` in a release that has it in C."""
    return lambda *args, **kwargs: _rebound(function)(*args, **kwargs)
