"""The ufunc objects of `shadowarray.numpy`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._backends.devices import MOVABLE
from .._core import Handle
from .._numpy import shortcuts, ufuncs
from .._numpy.fallback import run_with
from .._numpy.policy import NUMPYS, Uncounted
from .._numpy.warning import at_users_line


class _AlsoNumpys(type):
    def __instancecheck__(cls, value: object) -> bool:
        return value.__class__ is cls or isinstance(value, np.ufunc)


class ufunc(metaclass=_AlsoNumpys):
    """One of NumPy's ufuncs, which fuses on our arrays. Its attributes are those of NumPy's."""

    __module__ = "shadowarray.numpy"

    def __init__(self, original: np.ufunc) -> None:
        self._original = original
        self.__name__ = self.__qualname__ = original.__name__
        self.__doc__ = original.__doc__
        self.__wrapped__ = original
        self._methods: dict[str, Callable[..., Any]] = {}

    def _apply(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for kind in map(type, args) if MOVABLE and method == "__call__" and not kwargs else ():
            if issubclass(kind, Uncounted) and (found := kind._called(self._original, args)) is not None:
                return found
        result = ufuncs.attempt(NUMPYS, self._original, method, args, kwargs)
        # Only these calls have the form that `__array_ufunc__` promises to another library.
        is_plain = method == "__call__" and len(args) == self._original.nin and "out" not in kwargs
        if result is NotImplemented and is_plain and any(isinstance(x, Handle) for x in args):
            result = ufuncs.offered(self._original, method, args, kwargs)
        if result is NotImplemented:
            return (self._methods.get(method) or self._on_numpy(method))(*args, **kwargs)
        return result

    def _on_numpy(self, method: str) -> Callable[..., Any]:
        theirs = getattr(self._original, method)
        ours = partial(run_with, ufuncs.full_name(self._original, method), theirs)
        # Each of NumPy's own ufuncs has one object, which lives for good, as the native core needs.
        is_kept = self._original in _OWN
        return self._methods.setdefault(
            method, shortcuts.on_numpy(ours, theirs, shortcuts.Calls.ALL) if is_kept else ours
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._apply("__call__", args, kwargs)

    def reduce(self, *args: Any, **kwargs: Any) -> Any:
        """Apply the ufunc between the elements along some axes."""
        return self._apply("reduce", args, kwargs)

    def accumulate(self, *args: Any, **kwargs: Any) -> Any:
        """The reduction of every prefix along an axis."""
        return self._apply("accumulate", args, kwargs)

    def outer(self, *args: Any, **kwargs: Any) -> Any:
        """Apply the ufunc to every pair of an element of one array and an element of another."""
        if pair := ufuncs.outer_operands(self._original, args):
            # The native core answers this, and warns as its caller's frame asks.
            return at_users_line(partial(ufunc_for(self._original), *pair, **kwargs))
        return self._apply("outer", args, kwargs)

    def reduceat(self, *args: Any, **kwargs: Any) -> Any:
        """Reduce over slices of an axis."""
        return self._apply("reduceat", args, kwargs)

    def at(self, *args: Any, **kwargs: Any) -> Any:
        """Apply the ufunc in place at some positions, once for each time that a position is given."""
        return self._apply("at", args, kwargs)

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

    def __deepcopy__(self, memo: object) -> ufunc:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return ufunc_for, (self._original,)


_OWN = {each for each in vars(np).values() if isinstance(each, np.ufunc)}
# Each of NumPy's own ufuncs that has been asked for, for the native core to find.
KEPT: dict[np.ufunc, ufunc] = {}


def _kept(original: np.ufunc) -> ufunc:
    if original not in KEPT:
        ours = ufunc(original)
        KEPT.setdefault(original, shortcuts.of_ufunc(ours, original))
    return KEPT[original]


def ufunc_for(original: np.ufunc) -> ufunc:
    """Our object for any ufunc. There is one for each of NumPy's own."""
    return _kept(original) if original in _OWN else ufunc(original)


def array_ufunc(original: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy's `__array_ufunc__` protocol."""
    if method == "__call__" and original in _OWN and original not in KEPT:
        # The native core answers it, and warns as its caller's frame asks.
        return at_users_line(partial(ufunc_for(original), *inputs, **kwargs))
    if method == "__call__" and not kwargs:
        return ufunc_for(original)(*inputs)
    return getattr(ufunc_for(original), method)(*inputs, **kwargs)
