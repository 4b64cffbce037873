"""The everyday methods and attributes of `numpy.ndarray`. Most are NumPy's function of their name, from the table."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection
from typing import Any, SupportsIndex

import numpy as np

from .._calls.checks import MAX_AXES
from .._calls.fallback import call_numpy
from .._calls.operands import inspected, to_host
from .._calls.routes import native
from .._ir import dtypes, layout
from .._ir.dtypes import Shape
from .._numpy import table, ufuncs
from .._numpy.creating import in_order
from .._runtime.handle import Array, Handle, strides_of, view
from .._standard import elementwise
from .attributes import Flags, Flat
from .pickling import reduce_array


def _function(function: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
    return table.call(function, (x, *args), kwargs, x)


def _ndarray_method(name: str, *args: Any, **kwargs: Any) -> Any:
    return call_numpy(f"numpy.ndarray.{name}", getattr(np.ndarray, name), args, kwargs)


def _one_or_many(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


class NumpyMethods(Handle):
    """Arguments are those of NumPy's methods. A new array is in C order unless `order` is "F"."""

    __slots__ = ()

    @native("ufunc", ufuncs.SHORTCUTS)
    def __array_ufunc__(self: Any, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return ufuncs.array_ufunc(self, ufunc, method, inputs, kwargs)

    def __array_function__(
        self: Any, func: Callable[..., Any], types: Collection[type], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        return table.array_function(self, func, types, args, kwargs)

    def __reduce_ex__(self: Any, protocol: SupportsIndex) -> tuple[Any, ...]:
        return reduce_array(self, operator.index(protocol))

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.copy()

    def __format__(self, spec: str) -> str:
        if spec and self._shape:
            raise TypeError(f"format: only a 0-d array takes the format {spec!r}, got shape {self._shape}.")
        return str(self) if self._shape else format(inspected(self).item(), spec)

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else _function(np.round, self, ndigits)

    def __contains__(self: Any, value: object) -> bool:
        return bool(np.any(self == value))

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all elements, whether or not they have been computed."""
        return math.prod(self._shape) * self.itemsize

    @property
    def strides(self) -> Shape:
        """The bytes from one element to the next along each axis."""
        return tuple([stride * self.itemsize for stride in strides_of(self)])

    @property
    def flags(self) -> Flags:
        """`c_contiguous`, `f_contiguous` and `writeable`. The last can be cleared, for good."""
        return Flags(self)

    @property
    def flat(self) -> Flat:
        """The elements in C order, to iterate over, index or assign to."""
        return Flat(self)

    @property
    def base(self: Any) -> Array | None:
        """The whole memory that this is a view of, or None if this is all of it, in C order."""
        if self._strides is None:
            return None
        shape, dtype = self._storage.shape, dtypes.CANONICAL[self._storage.dtype]
        result: Array = view(self, shape, layout.c_strides(shape), 0, dtype=dtype)
        return result

    @property
    def real(self: Any) -> Any:
        """A view of the real parts."""
        return _function(np.real, self)

    @real.setter
    def real(self: Any, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self: Any) -> Any:
        """A view of the imaginary parts, or read-only zeros for a real array."""
        return _function(np.imag, self)

    @imag.setter
    def imag(self: Any, value: Any) -> None:
        self.imag[...] = value

    @native("item")
    def item(self: Any, *index: Any) -> Any:
        """One element as a Python number: the only one, or that at a flat or full index."""
        if not index:
            if self.size != 1:
                raise ValueError(f"item: an array of shape {self.shape} needs an index.")
            return to_host(self).item()
        key = _one_or_many(index)
        if not isinstance(key, tuple):
            if not -self.size <= key < self.size:
                raise IndexError(f"item: index {key} is out of bounds for size {self.size}.")
            key = np.unravel_index(operator.index(key) % self.size, self.shape)
        return self[key].item()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return to_host(self).tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        """The elements' bytes."""
        return to_host(self).tobytes(order)

    @native("with_options")
    def copy(self, order: str = "C") -> Any:
        """A copy, which stays pending."""
        return self.astype(self._dtype, order)

    @native("with_options")
    def astype(
        self: Any,
        dtype: Any,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        """The elements in another dtype. One that we lack, such as `str`, gives a NumPy array."""
        wanted = dtypes.CANONICAL.get(dtypes.parse(dtype))
        if wanted is None or (casting != "unsafe" and not np.can_cast(self._dtype, wanted, casting)):
            return _ndarray_method("astype", self, dtype, order, casting)
        return in_order(self, wanted, order, copy)

    def view(self, dtype: Any = None) -> Any:
        """The same memory, as another dtype if one is given. On a GPU that gives a read-only copy."""
        if dtype is None:
            return view(self, self._shape, strides_of(self), self._offset)
        return _ndarray_method("view", self, dtype)

    def fill(self: Any, value: Any) -> None:
        """Set every element to one value."""
        if np.ndim(value):
            raise ValueError(f"fill: takes one value, got shape {np.shape(value)}. Use x[...] = values.")
        self[...] = value

    def sort(self: Any, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        """Sort in place along an axis."""
        self[...] = _function(np.sort, self, operator.index(axis), *args, **kwargs)

    def partition(self, *args: Any, **kwargs: Any) -> None:
        """Partition in place."""
        _ndarray_method("partition", self, *args, **kwargs)

    @native("reshape", MAX_AXES)
    def reshape(self: Any, *shape: Any, **kwargs: Any) -> Any:
        """Another shape, given as a tuple or as several sizes: a view if the layout allows."""
        return _function(np.reshape, self, _one_or_many(shape), **kwargs)

    def transpose(self: Any, *axes: Any) -> Any:
        """A view with the axes in the order given, by default reversed."""
        return _function(np.transpose, self, _one_or_many(axes) if axes else None)

    def flatten(self: Any, order: Any = "C") -> Any:
        """A 1-d copy."""
        return _function(np.ravel, self, order).copy()

    def clip(self: Any, min: Any = None, max: Any = None, *args: Any, **kwargs: Any) -> Any:
        """The elements brought within bounds."""
        return _function(np.clip, self, min, max, *args, **kwargs)

    def conj(self: Any) -> Any:
        """The complex conjugates. A real array is returned as it is."""
        return elementwise.conj(self) if self._dtype in dtypes.COMPLEXES else self

    conjugate = conj

    def compress(self: Any, condition: Any, *args: Any, **kwargs: Any) -> Any:
        """The slices along an axis where a condition holds."""
        return table.call(np.compress, (condition, self, *args), kwargs, self)

    @native("with_options")
    def all(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.all` of this array."""
        return table.call(np.all, (self, *args), kwargs, self)

    @native("with_options")
    def any(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.any` of this array."""
        return table.call(np.any, (self, *args), kwargs, self)

    @native("with_options")
    def argmax(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.argmax` of this array."""
        return table.call(np.argmax, (self, *args), kwargs, self)

    @native("with_options")
    def argmin(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.argmin` of this array."""
        return table.call(np.argmin, (self, *args), kwargs, self)

    def argpartition(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.argpartition` of this array."""
        return table.call(np.argpartition, (self, *args), kwargs, self)

    def argsort(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.argsort` of this array."""
        return table.call(np.argsort, (self, *args), kwargs, self)

    @native("with_options")
    def cumprod(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.cumprod` of this array."""
        return table.call(np.cumprod, (self, *args), kwargs, self)

    @native("with_options")
    def cumsum(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.cumsum` of this array."""
        return table.call(np.cumsum, (self, *args), kwargs, self)

    def diagonal(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.diagonal` of this array."""
        return table.call(np.diagonal, (self, *args), kwargs, self)

    @native("dot", np.matmul)
    def dot(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.dot` of this array."""
        return table.call(np.dot, (self, *args), kwargs, self)

    @native("with_options")
    def max(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.max` of this array."""
        return table.call(np.max, (self, *args), kwargs, self)

    @native("with_options")
    def mean(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.mean` of this array."""
        return table.call(np.mean, (self, *args), kwargs, self)

    @native("with_options")
    def min(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.min` of this array."""
        return table.call(np.min, (self, *args), kwargs, self)

    def nonzero(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.nonzero` of this array."""
        return table.call(np.nonzero, (self, *args), kwargs, self)

    @native("with_options")
    def prod(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.prod` of this array."""
        return table.call(np.prod, (self, *args), kwargs, self)

    def put(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.put` of this array."""
        return table.call(np.put, (self, *args), kwargs, self)

    @native("reshape", 0)
    def ravel(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.ravel` of this array."""
        return table.call(np.ravel, (self, *args), kwargs, self)

    def repeat(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.repeat` of this array."""
        return table.call(np.repeat, (self, *args), kwargs, self)

    def round(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.round` of this array."""
        return table.call(np.round, (self, *args), kwargs, self)

    def searchsorted(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.searchsorted` of this array."""
        return table.call(np.searchsorted, (self, *args), kwargs, self)

    def squeeze(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.squeeze` of this array."""
        return table.call(np.squeeze, (self, *args), kwargs, self)

    @native("with_options")
    def std(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.std` of this array."""
        return table.call(np.std, (self, *args), kwargs, self)

    @native("with_options")
    def sum(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.sum` of this array."""
        return table.call(np.sum, (self, *args), kwargs, self)

    def swapaxes(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.swapaxes` of this array."""
        return table.call(np.swapaxes, (self, *args), kwargs, self)

    def take(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.take` of this array."""
        return table.call(np.take, (self, *args), kwargs, self)

    def trace(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.trace` of this array."""
        return table.call(np.trace, (self, *args), kwargs, self)

    @native("with_options")
    def var(self: Any, *args: Any, **kwargs: Any) -> Any:
        """`numpy.var` of this array."""
        return table.call(np.var, (self, *args), kwargs, self)
