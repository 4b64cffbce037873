"""The guards that rewritten code calls: from the native core if it is built, and otherwise these.

Whatever is called must find the user's frame right behind it, for `stacklevel`, `df.query("@x")` and tracebacks. A
Python function cannot arrange that, so without the native guards `f(x)` becomes `deferred(f, x)()`.
"""

from __future__ import annotations

import atexit
import operator
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._core.choice import NATIVE
from . import compilers, handover, sides
from .handover import carries, for_good, ndarray

IS_NATIVE = NATIVE is not None

_MOST_ANSWERS = 2048
_is_inside_file = lru_cache(_MOST_ANSWERS)(sides.is_inside_file)
_is_inside_caller = lru_cache(_MOST_ANSWERS)(sides.is_inside_caller)
_has_inside: Any = lru_cache(_MOST_ANSWERS)(sides.has_inside)
_CONTAINERS = frozenset({list, dict, ndarray})


class _Answers(dict[type, bool]):
    """An answer for each class, which rewritten code looks up without calling Python. It can be a constant."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, name: str, answer: Callable[[type], bool]) -> None:
        self.name, self.answer = name, answer

    def __missing__(self, cls: type) -> bool:
        if len(self) > _MOST_ANSWERS:
            self.clear()
        return self.setdefault(cls, self.answer(cls))

    def __reduce__(self) -> str:
        return self.name


# Whether no instance has anything to hand over, as the native `is_clear` says of a value.
CLEAR = _Answers(
    "CLEAR",
    lambda cls: cls is not ndarray and not issubclass(cls, list | tuple | dict | ModuleType | Callable),
)
KEEPS = _Answers("KEEPS", lambda cls: sides.has_inside(cls, "__getitem__"))


def prepare(function: Any, /, *args: Any, **kwargs: Any) -> Callable[[], Any]:
    """A call of outside code, with its arguments handed over."""
    if compilers.is_compiler(function):
        args = tuple(map(compilers.unguarded, args))
    return handover.prepare(function, args, kwargs)


def deferred(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call that is ready to be made with no arguments."""
    inner = function.__func__ if type(function) is MethodType else function
    if type(inner) is FunctionType and _is_inside_file(inner.__code__.co_filename):
        return partial(function, *args, **kwargs)
    if not callable(function):
        return function
    if type(getattr(function, "__self__", None)) not in _CONTAINERS:
        for value in (*args, *kwargs.values()):
            if not CLEAR[type(value)] and carries(value) and not sides.runs_inside(function):
                return prepare(function, *args, **kwargs)
    return partial(function, *args, **kwargs)


class _Crossing:
    """Stands for an outside receiver, for one subscript or assignment."""

    __slots__ = ("target",)

    def __init__(self, target: object) -> None:
        object.__setattr__(self, "target", target)

    def __getitem__(self, key: Any) -> Any:
        return prepare(operator.getitem, self.target, key)() if carries(key) else self.target[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if carries(key) or carries(value):
            prepare(operator.setitem, self.target, key, value)()
        else:
            self.target[key] = value

    def __delitem__(self, key: Any) -> None:
        prepare(operator.delitem, self.target, key)()

    def __setattr__(self, name: str, value: Any) -> None:
        if carries(value):
            prepare(setattr, self.target, name, value)()
        else:
            setattr(self.target, name, value)

    target: Any


def receiver(target: Any, name: str) -> Any:
    """The object itself if its method `name` runs inside, and otherwise one that hands arguments over."""
    return target if _has_inside(type(target), name) else _Crossing(target)


def subscripted(target: Any) -> Any:
    """`receiver`, for a subscript."""
    return target if KEEPS[type(target)] else _Crossing(target)


def returned(value: Any) -> Any:
    """What a user's function returns or yields, handed over if outside code called it."""
    if CLEAR[type(value)]:
        return value
    caller = sys._getframe(1).f_back
    stays = (caller is not None and _is_inside_caller(caller.f_code.co_filename)) or not carries(value)
    return value if stays else for_good(value)


def one_class(cls: object) -> object:
    """What a user's module knows as `np.ndarray`, for either class of array."""
    return ndarray if cls is np.ndarray else cls


def decorator(function: Any) -> Any:
    """Decorators get no arrays, but a compiler must get its function without guards."""
    return (lambda target: prepare(function, target)()) if compilers.is_compiler(function) else function


GUARDS: dict[str, Any] = {"type": type, "CLEAR": CLEAR, "KEEPS": KEEPS} | {
    guard.__name__: guard
    for guard in (deferred, receiver, subscripted, returned, for_good, one_class, decorator)
}
if NATIVE is not None:
    _native = NATIVE.guards
    _native.connect(
        vars(sides)
        | vars(operator)
        | vars(handover)
        | {"array": ndarray, "prepare": prepare, "setattr": setattr}
    )
    for _name in ("is_clear", "callee", "receiver", "subscripted", "returned"):
        GUARDS[_name] = globals()[_name] = getattr(_native, _name)
        # A function that is pickled with its code must find its guards here, where they get connected.
        GUARDS[_name].__module__ = __name__
    atexit.register(_native.forget)
# The answers hold the user's classes, and through them files that are only flushed once they are dropped.
for _forget in (_has_inside.cache_clear, CLEAR.clear, KEEPS.clear):
    atexit.register(_forget)
