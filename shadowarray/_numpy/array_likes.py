"""Users' objects that speak NumPy's protocols, in a module whose `np` is `shadowarray.numpy`.

Their `__array__` may return our array, where NumPy insists on its own, and they compare the function that is being
called with ours. So for the length of a call NumPy gets a proxy, which translates both and passes everything else on.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, lru_cache, reduce
from pathlib import PurePath
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .._core import Handle
from .nesting import mapped
from .numpy_source import namespace

_OVERRIDES = ("__array_function__", "__array_ufunc__")
_NOT_PASSED_ON = {*dir(object), "__del__", "__getattr__"} - {"__eq__", "__repr__", "__str__"}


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
    return not any(isinstance(each, ModuleType) and each.__name__ == "shadowarray.numpy" for each in names)


class _Proxy:
    __slots__ = ("_target",)
    __class__: Any = property(lambda self: type(self._target))

    def __init__(self, target: Any) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


def our_function(theirs: Any) -> Any:
    """What `shadowarray.numpy` has for one of NumPy's functions or ufuncs."""
    name, module = getattr(theirs, "__name__", ""), getattr(theirs, "__module__", None) or "numpy"
    if not module.startswith("numpy") or getattr(sys.modules.get(module), name, None) is not theirs:
        return theirs
    return getattr(reduce(getattr, module.split(".")[1:], namespace()), name)


def _is_for_us(method: Any) -> bool:
    """Whether the module of a method has imported anything from `shadowarray.numpy`."""
    values = list(getattr(method, "__globals__", {}).values())
    names = [
        str(getattr(each, "__name__" if isinstance(each, ModuleType) else "__module__", ""))
        for each in values
    ]
    return any(name.startswith("shadowarray.numpy") for name in names)


def _passing_on(name: str) -> Callable[..., Any]:
    def method(self: _Proxy, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = mapped(lambda x: self.__class__ if x is type(self) else original(x), (args, kwargs))
        if name in _OVERRIDES and _is_for_us(getattr(self.__class__, name)):
            args = (our_function(args[0]), *args[1:])
        result = getattr(self._target, name)(*args, **kwargs)
        return np.asarray(result) if name == "__array__" and isinstance(result, Handle) else result

    return method


@lru_cache(maxsize=1024)
def _class_with(cls: type, methods: tuple[tuple[str, bool], ...]) -> type:
    """NumPy asks one object of each class, and subclasses first, so the proxies' classes mirror the user's."""
    bases = [_proxy_class(base) for base in cls.__bases__ if any(hasattr(base, name) for name in _OVERRIDES)]
    scope = {name: _passing_on(name) if has else None for name, has in methods}
    return type(cls.__name__, tuple(bases) or (_Proxy,), scope)


def _proxy_class(cls: type) -> type:
    """Python and NumPy look for special methods on the class. One that is None refuses its protocol."""
    names = [name for name in dir(cls) if name[:2] == "__" and name not in _NOT_PASSED_ON]
    special = [(name, callable(getattr(cls, name, None))) for name in names]
    return _class_with(cls, tuple([(name, has) for name, has in special if has or name == "__array_ufunc__"]))


def for_numpy(value: Any) -> Any:
    cls = type(value)
    if cls is np.ndarray or isinstance(value, np.ndarray | type):
        return value
    methods: list[Any] = [getattr(cls, name, None) for name in ("__array__", *_OVERRIDES)]
    if all(type(each) is not FunctionType or is_library(each.__code__.co_filename) for each in methods):
        return value
    return _proxy_class(cls)(value)


def original(value: Any) -> Any:
    return value._target if issubclass(type(value), _Proxy) else value
