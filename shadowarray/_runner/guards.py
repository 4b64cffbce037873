"""The guards that rewritten code calls: from the native core if it is built, and otherwise these.

Whatever is called must find the user's frame right behind it, for `stacklevel`, `df.query("@x")` and tracebacks. A
Python function cannot arrange that, so without the native guards `f(x)` becomes `deferred(f, x)()`.
"""

from __future__ import annotations

import atexit
import operator
import sys
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._core.choice import NATIVE
from .._numpy.array_likes import our_function
from . import handover, search, sides, stand_ins
from .addresses import address_taken
from .answers import ByClass
from .formulas import CREDITS, attribute_of, can_fuse, computed, item_of, operand, operation, ours, taken
from .handover import OPEN_CALLS, for_good, go_live, prepare
from .live import Live, plain_class
from .search import CONTENTS, NO_OBJECTS, carries
from .stand_ins import STAND_INS, ndarray, original_of

IS_NATIVE = NATIVE is not None

_MOST_ANSWERS = 2048
_is_users_file = lru_cache(_MOST_ANSWERS)(sides.is_users_file)
_is_inside_caller = lru_cache(_MOST_ANSWERS)(sides.is_inside_caller)
_numpys_own = lru_cache(_MOST_ANSWERS)(handover.numpys_own)
_CONTAINERS = frozenset({list, dict, ndarray})


def _is_clear(cls: type) -> bool:
    return cls is not ndarray and not CONTENTS[cls] and not issubclass(cls, ModuleType | Callable)


# Whether no instance has anything to hand over.
CLEAR = ByClass("CLEAR", _is_clear)
KEEPS = ByClass("KEEPS", lambda cls: sides.has_inside(cls, "__getitem__"))
# What `has_inside` has said, by the method's name.
_INSIDE = ByClass("_INSIDE", lambda cls: {})


def deferred(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A call that is ready to be made with no arguments."""
    inner = function.__func__ if type(function) is MethodType else function
    if type(inner) is FunctionType and _is_users_file(inner.__code__.co_filename):
        return partial(function, *args, **kwargs)
    if not callable(function):
        return function
    if type(getattr(function, "__self__", None)) not in _CONTAINERS:
        for value in (*args, *kwargs.values()):
            if not CLEAR[type(value)]:
                if sides.runs_inside(function):
                    break
                if carries(value):
                    return prepare(function, *args, **kwargs)
    return partial(function, *args, **kwargs)


class _Crossing:
    """Stands for an outside receiver, for one subscript or assignment."""

    __slots__ = ("target",)

    def __init__(self, target: object) -> None:
        object.__setattr__(self, "target", target)

    def __getitem__(self, key: Any) -> Any:
        return prepare(operator.getitem, self.target, key)() if carries(key, NO_OBJECTS) else self.target[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if carries(key, NO_OBJECTS) or carries(value, NO_OBJECTS):
            prepare(operator.setitem, self.target, key, value)()
        else:
            self.target[key] = value

    def __delitem__(self, key: Any) -> None:
        prepare(operator.delitem, self.target, key)()

    def __setattr__(self, name: str, value: Any) -> None:
        if carries(value, NO_OBJECTS):
            prepare(setattr, self.target, name, value)()
        else:
            setattr(self.target, name, value)

    target: Any


def receiver(target: Any, name: str) -> Any:
    """The object itself if its method `name` runs inside, and otherwise one that hands arguments over."""
    known = _INSIDE[type(target)]
    if name not in known:
        known[name] = sides.has_inside(type(target), name)
    return target if known[name] else _Crossing(target)


def subscripted(target: Any) -> Any:
    """`receiver`, for a subscript."""
    return target if KEEPS[type(target)] else _Crossing(target)


def returned(value: Any) -> Any:
    """What a user's function returns or yields, handed over if outside code called it."""
    if CLEAR[type(value)]:
        return value
    caller, probe = sys._getframe(1).f_back, object()
    if caller is not None and _is_inside_caller(caller.f_code.co_filename):
        return value
    others = sys.getrefcount(value) - sys.getrefcount(probe)
    return for_good(value, others)


def one_class(cls: Any) -> Any:
    """The class that a user's module knows, for that of NumPy's arrays or of a live container."""
    if cls is np.ndarray:
        return ndarray
    return plain_class(cls) if isinstance(cls, type) and issubclass(cls, Live) else cls


def type_of(value: object) -> Any:
    """`type`, in a user's module."""
    return one_class(type(value))


def numpys_name(name: Any) -> Any:
    """NumPy's module, for the `__module__` of a class or function of ours."""
    is_mirror = type(name) is str and name.startswith("shadowarray.numpy")
    return name.removeprefix("shadowarray.") if is_mirror else name


def ours_if_same(value: Any, ours: Any) -> Any:
    """For `value is np.mean`, which holds for NumPy's own too: a library or a pickle gives that back."""
    return ours if value is _numpys_own(ours) else value


def _call_outside(function: Any, /, *args: Any) -> Any:
    return deferred(function, *args)()


def as_argument(function: Any) -> Any:
    """A function for `map`, `sorted` and the like to call with the user's values."""
    if function is type:
        return type_of
    if NATIVE is not None:
        return NATIVE.guards.callee_of_builtin(function)
    return function if sides.runs_inside(function) else partial(_call_outside, function)


def array_method(method: Any) -> Any:
    """What a user assigns to `__array__`. NumPy insists that it give NumPy's own array."""
    if type(method) is not FunctionType:
        return method
    return wraps(method)(lambda *args, **kwargs: for_good(method(*args, **kwargs)))


GUARDS: dict[str, Any] = {table.name: table for table in (CLEAR, KEEPS, STAND_INS, OPEN_CALLS, CREDITS)} | {
    guard.__name__: guard
    for guard in (
        *(address_taken, array_method, as_argument, deferred, for_good, go_live, numpys_name, one_class),
        *(original_of, our_function, ours_if_same, receiver, returned, subscripted, type, type_of),
        *(attribute_of, can_fuse, computed, item_of, operand, operation, ours, taken),
    )
}
if NATIVE is not None:
    _native = NATIVE.guards
    _native.connect(
        vars(sides)
        | vars(operator)
        | vars(search)
        | vars(stand_ins)
        | vars(handover)
        | {"array": ndarray, "numpys_array": np.ndarray, "one_class": one_class, "setattr": setattr}
    )
    for _name in ("callee", "receiver", "subscripted", "returned", "taken", "type_of"):
        GUARDS[_name] = globals()[_name] = getattr(_native, _name)
    atexit.register(_native.forget)
# A function that is pickled with its code must find its guards here, where the native ones get connected.
for _guard in GUARDS.values():
    if isinstance(_guard, FunctionType | BuiltinFunctionType):
        _guard.__module__ = __name__
