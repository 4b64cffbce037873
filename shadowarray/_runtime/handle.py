"""Making arrays and views, for the layers that cannot import the array class."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from .._backends.base import Backend
from .._core import Handle as Handle
from .._core import from_data as from_data
from .._core import view_of
from .._ir.dtypes import DType, Shape
from .._ir.layout import c_strides

if TYPE_CHECKING:
    from .._array.array import Array as Array
else:
    # The layers below `_array` annotate with this name, and test for any of our arrays with it.
    Array = Handle


class Default:
    """The class of an array that has no operand to take its class from. `_array` binds it."""

    cls: type[Array]


H = TypeVar("H", bound=Handle)


def allocate(cls: type[H], backend: Backend, shape: Shape, dtype: DType) -> H:
    return from_data(cls, backend, backend.allocate(shape, dtype), shape, dtype)


def strides_of(x: Handle) -> Shape:
    return c_strides(x._shape) if x._strides is None else x._strides


def view(
    x: H, shape: Shape, strides: Shape, offset: int, *, dtype: DType | None = None, writable: bool = True
) -> H:
    """Another window on the storage of `x`, which the caller has checked to lie inside it.

    `offset` counts from the start of the storage. `dtype` may be the component of a complex one.
    """
    dtype = x._dtype if dtype is None else dtype
    return view_of(type(x), x._storage, shape, strides, offset, dtype, writable and x._writable)
