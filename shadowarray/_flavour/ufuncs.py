"""The flavour's ufunc objects."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._calls.checks import MAX_AXES
from .._core import Handle
from .._numpy import others
from .._numpy.ufuncs import FOLDS, counterpart, offered
from . import functions, shortcuts
from .adoption import our_dtype
from .borrowing import namespace
from .edge import is_traced
from .elementwise import applied, is_data
from .lending import run
from .loops import LOOPS
from .shortcuts import Calls, lending


class _AlsoNumpys(type):
    def __instancecheck__(cls, value: object) -> bool:
        return value.__class__ is cls or isinstance(value, np.ufunc)


class ufunc(metaclass=_AlsoNumpys):
    """One of NumPy's ufuncs, which fuses on our arrays. Its attributes are those of NumPy's."""

    __module__ = "shadowarray.numpy"

    def __init__(self, original: np.ufunc) -> None:
        self._original = original
        self._loop = LOOPS.get(original) or (None if original.signature else counterpart(original))
        self.__name__ = self.__qualname__ = original.__name__
        self.__doc__ = original.__doc__
        self.__wrapped__ = original
        self._methods: dict[str, Callable[..., Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = NotImplemented
        if self._loop is not None:
            result = self._fused(self._loop, args, kwargs)
        elif self._original.signature:
            result = functions.attempt(self._original, args, kwargs)
        return self._on_numpy("__call__", args, kwargs) if result is NotImplemented else result

    def _fused(self, loop: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        count = self._original.nin
        inputs = args[:count]
        if (
            len(args) < count
            or not any(isinstance(x, Handle) for x in inputs)
            or not all(map(is_data, inputs))
        ):
            return NotImplemented
        if len(args) == count and not kwargs:
            return applied(self._original, loop, inputs)
        outs = args[count:] or kwargs.get("out")
        out = outs[0] if type(outs) is tuple and len(outs) == 1 else outs
        if is_traced([out]):
            raise TypeError(f"{self.__name__}: a traced function cannot write.")
        where, dtype = kwargs.get("where", True), kwargs.get("dtype")
        if (
            not kwargs.keys() <= {"where", "dtype", *["out"] * (len(args) == count)}
            or not (isinstance(out, Handle) or (out is None and where is True))
            or not is_data(where)
            or self._original.nout > 1
        ):
            return NotImplemented
        if dtype is not None:
            is_named = isinstance(dtype, str | np.dtype) or dtype in _SCALAR_TYPES
            if not is_named or (dtype := our_dtype(np.dtype(dtype))) is None:
                return NotImplemented
        return applied(self._original, loop, inputs, out, where, dtype)

    def _on_numpy(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Another library's array, such as xarray's, is first offered ours as they are."""
        is_plain = method == "__call__" and len(args) == self._original.nin and "out" not in kwargs
        if is_plain and any(isinstance(x, Handle) for x in args):
            rivals = [x for x in args if not isinstance(x, Handle) and others.overrides_ufuncs(x)]
            result = offered(rivals, self._original, method, args, kwargs)
            if result is not NotImplemented:
                return result
        return (self._methods.get(method) or self._wrapped(method))(*args, **kwargs)

    def _wrapped(self, method: str) -> Callable[..., Any]:
        name = f"numpy.{self.__name__}" + ("" if method == "__call__" else f".{method}")
        theirs = getattr(self._original, method)
        ours = partial(_run, name, theirs)
        # Each of NumPy's own ufuncs has one object, which lives for good, as the native core needs.
        is_kept = self._original in _OWN
        return self._methods.setdefault(method, lending(ours, theirs, Calls.ALL) if is_kept else ours)

    def _folded(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function, result = FOLDS.get((self._original, method)), NotImplemented
        if function is not None and 1 <= len(args) <= 2 and not (len(args) == 2 and "axis" in kwargs):
            options = {"axis": args[1] if len(args) == 2 else 0, **kwargs}
            if type(options.get("out")) is tuple and len(options["out"]) == 1:
                options["out"] = options["out"][0]
            is_ours = isinstance(args[0], Handle) and bool(args[0]._shape)
            if is_ours and options.keys() == {"axis"} and type(options["axis"]) is int:
                return getattr(namespace(), function.__name__)(args[0], options["axis"])
            if is_ours and (method == "reduce" or type(options["axis"]) is int):
                result = functions.attempt(function, args[:1], options)
        return self._on_numpy(method, args, kwargs) if result is NotImplemented else result

    def reduce(self, *args: Any, **kwargs: Any) -> Any:
        """Apply the ufunc between the elements along some axes."""
        return self._folded("reduce", args, kwargs)

    def accumulate(self, *args: Any, **kwargs: Any) -> Any:
        """The reduction of every prefix along an axis."""
        return self._folded("accumulate", args, kwargs)

    def outer(self, *args: Any, **kwargs: Any) -> Any:
        """Apply the ufunc to every pair of an element of one array and an element of another."""
        if self._loop is not None and len(args) == self._original.nin == 2:
            a, b = args
            if isinstance(a, Handle) and isinstance(b, Handle) and len(a._shape + b._shape) <= MAX_AXES:
                spread = args[0][(..., *[None] * len(b._shape))]
                return flavoured(self._original)(spread, b, **kwargs)
        return self._on_numpy("outer", args, kwargs)

    def reduceat(self, *args: Any, **kwargs: Any) -> Any:
        """Reduce over slices of an axis."""
        return self._on_numpy("reduceat", args, kwargs)

    def at(self, *args: Any, **kwargs: Any) -> Any:
        """Apply the ufunc in place at some positions, once for each time that a position is given."""
        return self._on_numpy("at", args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __dir__(self) -> list[str]:
        return dir(self._original)

    def __eq__(self, other: object) -> bool:
        return self._original is getattr(other, "_original", other)

    def __hash__(self) -> int:
        return hash(self._original)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> tuple[Any, ...]:
        return flavoured, (self._original,)


def _run(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return run(name, function, args, kwargs)


_SCALAR_TYPES = (bool, int, float, complex, *np.sctypeDict.values())
_OWN = {each for each in vars(np).values() if isinstance(each, np.ufunc)}
# Each of NumPy's own ufuncs that has been asked for, for the native core to find.
KEPT: dict[np.ufunc, ufunc] = {}


def _kept(original: np.ufunc) -> ufunc:
    if original not in KEPT:
        ours = ufunc(original)
        KEPT.setdefault(original, shortcuts.of_ufunc(ours, original, ours._loop is not None))
    return KEPT[original]


def flavoured(original: np.ufunc) -> ufunc:
    """The flavour's object for any ufunc. There is one for each of NumPy's own."""
    return _kept(original) if original in _OWN else ufunc(original)


def array_ufunc(original: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy's `__array_ufunc__` protocol."""
    if method == "__call__" and not kwargs:
        return flavoured(original)(*inputs)
    return getattr(flavoured(original), method)(*inputs, **kwargs)
