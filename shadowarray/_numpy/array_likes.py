"""Users' objects whose `__array__` method may return one of our arrays, where NumPy insists on its own.

For the length of a call NumPy gets a proxy, which converts that result and passes everything else on.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .._core import Handle
from .nesting import mapped

_NOT_PASSED_ON = {*dir(object), "__array__", "__del__", "__getattr__"} - {"__eq__", "__repr__", "__str__"}


@cache
def is_library(filename: str) -> bool:
    """Whether a file is an installed library's or our own, which expects NumPy's arrays and makes none of ours."""
    path = PurePath(filename)
    is_ours = path.is_relative_to(PurePath(__file__).parents[1])
    if is_ours or {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return is_ours
    # An installed program that imports our namespace wants our arrays.
    scopes = [vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType]
    names = [value for scope in scopes if scope.get("__file__") == filename for value in list(scope.values())]
    return not any(type(each) is ModuleType and each.__name__ == "shadowarray.numpy" for each in names)


class _Proxy:
    __slots__ = ("_target",)
    __class__: Any = property(lambda self: type(self._target))

    def __init__(self, target: Any) -> None:
        self._target = target

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        result = self._target.__array__(*args, **kwargs)
        return np.asarray(result) if isinstance(result, Handle) else result

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


def _passing_on(name: str) -> Callable[..., Any]:
    def method(self: _Proxy, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = mapped(lambda x: self.__class__ if x is type(self) else original(x), (args, kwargs))
        return getattr(self._target, name)(*args, **kwargs)

    return method


@cache
def _proxy_class(methods: tuple[tuple[str, bool], ...]) -> type:
    """Python and NumPy look for special methods on the class. One that is None refuses its protocol."""
    return type("Proxy", (_Proxy,), {name: _passing_on(name) if has else None for name, has in methods})


def for_numpy(value: Any) -> Any:
    cls = type(value)
    method = getattr(cls, "__array__", None)
    if (
        type(method) is not FunctionType
        or isinstance(value, np.ndarray)
        or is_library(method.__code__.co_filename)
    ):
        return value
    special = {
        name: getattr(cls, name) for name in dir(cls) if name[:2] == "__" and name not in _NOT_PASSED_ON
    }
    methods = [
        (name, callable(each))
        for name, each in special.items()
        if callable(each) or name == "__array_ufunc__"
    ]
    return _proxy_class(tuple(methods))(value)


def original(value: Any) -> Any:
    return value._target if issubclass(type(value), _Proxy) else value
