"""The array of `shadowarray.numpy`."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from importlib import import_module
from types import GenericAlias, ModuleType
from typing import Any, SupportsIndex

import numpy as np

from .._calls.operands import inspected, to_host
from .._calls.routes import native
from .._core import Handle
from .._namespace import ufuncs
from .._numpy import shortcuts, subscripts, templates  # noqa: F401  The last connects itself.
from .._numpy.fallback import run
from .._numpy.policy import NUMPYS, Uncounted
from .methods import Methods, array_class
from .ndarray_methods import NdarrayMethods
from .pickling import reduce_ndarray
from .shuffling import check_assignment
from .subclassing import StandsForNumpys


def _assignable(name: str) -> Any:
    """An attribute that NumPy lets a program set, which makes the array another view of its memory."""

    def changed(array: Any, value: Any) -> Any:
        other = array.view()
        setattr(other, name, value)
        return other

    def assign(x: Any, value: Any) -> None:
        try:
            other = x.reshape(value, copy=False) if name == "shape" else None
        except ValueError:
            other = None
        if other is None:
            other = run(f"numpy.ndarray.{name}", changed, (x, value), {})
        if not isinstance(other, Handle) or other._writable != x._writable:
            raise TypeError(f"ndarray: cannot take the {name} {value} in place. Make a view instead.")
        x._become(other)

    return getattr(Methods, name).setter(assign)


@array_class(NUMPYS)
class ndarray(NdarrayMethods, metaclass=StandsForNumpys):
    """NumPy's array, whose values may still be pending.

    `isinstance(x, ndarray)` holds for NumPy's own arrays too, and a subclass of this is a subclass of NumPy's.
    """

    __slots__ = ()
    __module__ = "shadowarray.numpy"
    __hash__ = None  # type: ignore[assignment]
    __array_priority__ = 0.0

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return run("numpy.ndarray", np.ndarray.__new__, (cls, *args), kwargs)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __class_getitem__(cls, parameters: Any) -> GenericAlias:
        return GenericAlias(cls, parameters)

    dtype, shape, strides = map(_assignable, ("dtype", "shape", "strides"))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        """The module `shadowarray.numpy`."""
        np.empty(0).__array_namespace__(api_version=api_version)  # type: ignore[arg-type]
        return import_module("shadowarray.numpy")

    @native("ufunc", ufuncs.KEPT)
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if not isinstance(self, Handle) or not isinstance(ufunc, np.ufunc):
            theirs = getattr(ufunc, "_original", ufunc)
            return run(
                "numpy.ndarray",
                np.ndarray.__array_ufunc__,
                (self, theirs, method, *inputs),
                kwargs,
                keep_results=True,
            )
        return ufuncs.array_ufunc(ufunc, method, inputs, kwargs)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return reduce_ndarray(self) if isinstance(self, Handle) else np.ndarray.__reduce_ex__(self, protocol)

    def __reduce__(self) -> Any:
        return reduce_ndarray(self) if isinstance(self, Handle) else np.ndarray.__reduce__(self)

    def __getitem__(self, key: Any, /) -> Any:
        return subscripts.get_item(self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        if issubclass(kind := type(value), Uncounted) and kind._written(self, key, value):
            return
        check_assignment(self, value, sys._getframe().f_back)
        subscripts.set_item(self, key, value)

    __getitem__ = shortcuts.on_numpy(__getitem__, np.ndarray.__getitem__, shortcuts.Calls.SMALL)
    __setitem__ = shortcuts.on_numpy(__setitem__, np.ndarray.__setitem__, shortcuts.Calls.SMALL)

    def __delitem__(self, key: Any, /) -> None:
        raise ValueError("cannot delete array elements. Use numpy.delete, which makes a new array.")

    def _for_conversion(self, read: Callable[[Handle], Any] = to_host) -> Any:
        """The values, or a stand-in if there are too many for any conversion to succeed."""
        if math.prod(self._shape) > 1:
            return np.broadcast_to(np.zeros((), self._dtype), self._shape)
        return read(self)

    def __bool__(self, /) -> bool:
        return bool(self._for_conversion(inspected))

    def __int__(self, /) -> int:
        return int(self._for_conversion(inspected))

    def __float__(self, /) -> float:
        return float(self._for_conversion())

    def __complex__(self, /) -> complex:
        return complex(self._for_conversion())

    def __index__(self, /) -> int:
        return operator.index(self._for_conversion())

    def _printable(self) -> Any:
        if not isinstance(self, Handle):
            return self
        return np.array("<traced>") if self._storage.backend.symbolic else inspected(self)

    def __repr__(self) -> str:
        return np.ndarray.__repr__(ndarray._printable(self))

    def __str__(self) -> str:
        return np.ndarray.__str__(ndarray._printable(self))

    def __format__(self, spec: str) -> str:
        return np.ndarray.__format__(ndarray._printable(self), spec)
