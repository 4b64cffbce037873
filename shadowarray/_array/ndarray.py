"""The array of `shadowarray.numpy`."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from types import GenericAlias, ModuleType
from typing import Any, SupportsIndex

import numpy as np

from .._backends.devices import Device
from .._calls.operands import inspected, to_host
from .._calls.routes import native
from .._core import Handle, shortcut, with_slots
from .._flavour import functions, shortcuts, subscripts, ufuncs
from .._flavour.edge import Flavour
from .._flavour.lending import run
from .._flavour.operators import arithmetic, forward, reflected, unary
from .._flavour.order import permuted
from .._ir.dtypes import DType, Shape
from .._runtime.handle import strides_of
from .ndarray_methods import Methods
from .pickling import reduce_flavoured
from .shuffling import refuse_shuffle
from .subclassing import StandsForNumpys


@with_slots
class ndarray(Methods, metaclass=StandsForNumpys):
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

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self._assign("dtype", dtype)

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        try:
            reshaped = self.reshape(shape, copy=False)
        except ValueError:
            self._assign("shape", shape)
        else:
            self._become(reshaped)

    @property
    def strides(self) -> Shape:
        """The bytes from one element to the next along each axis."""
        return tuple([stride * self._dtype.itemsize for stride in strides_of(self)])

    @strides.setter
    def strides(self, strides: Any) -> None:
        self._assign("strides", strides)

    def _assign(self, attribute: str, value: Any) -> None:
        def changed(array: Any) -> Any:
            other = array.view()
            setattr(other, attribute, value)
            return other

        other = run(f"numpy.ndarray.{attribute}", changed, (self,), {})
        if not isinstance(other, Handle) or other._writable != self._writable:
            raise TypeError(f"ndarray: cannot take the {attribute} {value} in place. Make a view instead.")
        self._become(other)

    @property
    def device(self) -> Device:
        """Where the elements live."""
        return Device(self._storage.backend.name)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._dtype.itemsize

    @property
    def T(self) -> ndarray:
        """A view with the axes reversed."""
        return permuted(self, tuple(reversed(range(len(self._shape)))))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        """The module `shadowarray.numpy`."""
        np.empty(0).__array_namespace__(api_version=api_version)  # type: ignore[arg-type]
        return import_module("shadowarray.numpy")

    @native("ufunc", ufuncs.KEPT)
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if not isinstance(self, Handle) or not isinstance(ufunc, np.ufunc):
            theirs = getattr(ufunc, "_original", ufunc)
            return run(
                "numpy.ndarray", np.ndarray.__array_ufunc__, (self, theirs, method, *inputs), kwargs, True
            )
        return ufuncs.array_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self, func: Callable[..., Any], types: Collection[type], args: Any, kwargs: Any
    ) -> Any:
        if not isinstance(self, Handle):
            return np.ndarray.__array_function__(self, func, types, args, kwargs)
        return functions.array_function(func, types, args, kwargs)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return (
            reduce_flavoured(self) if isinstance(self, Handle) else np.ndarray.__reduce_ex__(self, protocol)
        )

    def __reduce__(self) -> Any:
        return reduce_flavoured(self) if isinstance(self, Handle) else np.ndarray.__reduce__(self)

    def __getitem__(self, key: Any, /) -> Any:
        return subscripts.get_item(self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        subscripts.set_item(self, key, value)

    __getitem__ = shortcuts.lending(__getitem__, np.ndarray.__getitem__, shortcuts.Calls.SMALL)
    __setitem__ = shortcuts.lending(__setitem__, np.ndarray.__setitem__, shortcuts.Calls.SMALL)

    def __delitem__(self, key: Any, /) -> None:
        raise ValueError("cannot delete array elements. Use numpy.delete, which makes a new array.")

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of unsized object")
        if len(self._shape) > 1:
            refuse_shuffle(sys._getframe().f_back)
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        if not self._shape:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(self._shape[0]))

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

    def __contains__(self, value: object, /) -> bool:
        return bool(np.any(self == value))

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

    __neg__, __pos__, __abs__, __invert__ = unary("neg"), unary("pos"), unary("abs"), unary("invert")
    __eq__, __ne__ = forward("eq"), forward("ne")
    __lt__, __le__, __gt__, __ge__ = forward("lt"), forward("le"), forward("gt"), forward("ge")
    __add__, __radd__, __iadd__ = arithmetic("add")
    __sub__, __rsub__, __isub__ = arithmetic("sub")
    __mul__, __rmul__, __imul__ = arithmetic("mul")
    __truediv__, __rtruediv__, __itruediv__ = arithmetic("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = arithmetic("floordiv")
    __mod__, __rmod__, __imod__ = arithmetic("mod")
    __pow__, __rpow__, __ipow__ = arithmetic("pow")
    __and__, __rand__, __iand__ = arithmetic("and")
    __or__, __ror__, __ior__ = arithmetic("or")
    __xor__, __rxor__, __ixor__ = arithmetic("xor")
    __lshift__, __rlshift__, __ilshift__ = arithmetic("lshift")
    __rshift__, __rrshift__, __irshift__ = arithmetic("rshift")
    __matmul__, __rmatmul__, __imatmul__ = arithmetic("matmul")
    __matmul__ = shortcut(__matmul__, "product", np.matmul, True)
    __divmod__, __rdivmod__ = forward("divmod"), reflected("divmod")


Flavour.cls = ndarray
