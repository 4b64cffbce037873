"""Creation functions. A large result is pending, so it takes no memory if it only feeds other work."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import Device, backend_for
from .._calls import checks, dispatch, operands
from .._calls.operands import as_array, as_scalar
from .._calls.routes import native
from .._ir import dtypes
from .._ir.dtypes import DType, Shape
from .._runtime import record
from .._runtime.handle import Array, Default, allocate, from_data
from .._runtime.run_now import is_small
from .._runtime.sharing import Unchanged
from .conversion import converted
from .manipulation import broadcast_view, reshape, with_size


def position_dtype(count: int) -> DType:
    """The narrowest dtype that kernels count this far in."""
    return dtypes.int32 if count < 1 << 31 else dtypes.int64


def _settled(
    shape: Any, dtype: DType | None, device: Device | str | None, function: str
) -> tuple[Backend, Shape, DType]:
    sizes = checks.as_shape(shape, function)
    dtype = dtypes.float64 if dtype is None else checks.as_dtype(dtype, function)
    checks.check_storable(sizes, dtype, function)
    return backend_for(device, function), sizes, dtype


def _like(
    x: Array, dtype: DType | None, device: Device | str | None, function: str
) -> tuple[Backend, Shape, DType]:
    x = as_array(x, function)
    dtype = x._dtype if dtype is None else checks.as_dtype(dtype, function)
    checks.check_storable(x._shape, dtype, function)
    return x._storage.backend if device is None else backend_for(device, function), x._shape, dtype


def _filled(backend: Backend, shape: Shape, dtype: DType, value: Any, function: str) -> Array:
    if not operands.scalar_type(value) and not isinstance(value, np.generic):
        source = as_array(value, function, backend)
        checks.check_broadcasts_to(source._shape, shape, function)
        return record.cast(broadcast_view(converted(source, None, backend, None, function), shape), dtype)
    scalar = as_scalar(value, dtype, function)
    if not is_small(backend, math.prod(shape)):
        return record.full(Default.cls, backend, scalar, shape)
    data = np.empty(shape, dtype)
    data[...] = scalar
    return from_data(Default.cls, backend, data, shape, dtype)


@native("new_array", None)
def empty(
    shape: int | tuple[int, ...], *, dtype: DType | None = None, device: Device | str | None = None
) -> Array:
    """An array whose elements are whatever its memory held. The default dtype is float64."""
    return allocate(Default.cls, *_settled(shape, dtype, device, "empty"))


@native("new_like", None)
def empty_like(x: Array, /, *, dtype: DType | None = None, device: Device | str | None = None) -> Array:
    """`empty` with the shape of `x`, and by default its dtype and device."""
    return allocate(Default.cls, *_like(x, dtype, device, "empty_like"))


@native("new_array", 0)
def zeros(
    shape: int | tuple[int, ...], *, dtype: DType | None = None, device: Device | str | None = None
) -> Array:
    """An array of zeros. The default dtype is float64."""
    return _filled(*_settled(shape, dtype, device, "zeros"), 0, "zeros")


@native("new_like", 0)
def zeros_like(x: Array, /, *, dtype: DType | None = None, device: Device | str | None = None) -> Array:
    """`zeros` with the shape of `x`, and by default its dtype and device. It does not evaluate `x`."""
    return _filled(*_like(x, dtype, device, "zeros_like"), 0, "zeros_like")


@native("new_array", 1)
def ones(
    shape: int | tuple[int, ...], *, dtype: DType | None = None, device: Device | str | None = None
) -> Array:
    """An array of ones. The default dtype is float64."""
    return _filled(*_settled(shape, dtype, device, "ones"), 1, "ones")


@native("new_like", 1)
def ones_like(x: Array, /, *, dtype: DType | None = None, device: Device | str | None = None) -> Array:
    """`ones` with the shape of `x`, and by default its dtype and device. It does not evaluate `x`."""
    return _filled(*_like(x, dtype, device, "ones_like"), 1, "ones_like")


@native("new_array", ...)
def full(
    shape: int | tuple[int, ...],
    fill_value: complex,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
) -> Array:
    """An array of one value, whose type gives the default dtype. As in NumPy, an array is broadcast.

    Examples
    --------
    >>> xp.full(3, 7)
    Array([7, 7, 7], dtype=int64)
    """
    if device is None and isinstance(fill_value, Array):
        device = fill_value.device
    if dtype is None:
        dtype = as_array(fill_value, "full", CPU)._dtype
    return _filled(*_settled(shape, dtype, device, "full"), fill_value, "full")


@native("new_like", ...)
def full_like(
    x: Array, /, fill_value: complex, *, dtype: DType | None = None, device: Device | str | None = None
) -> Array:
    """`full` with the shape of `x`, and by default its dtype and device. It does not evaluate `x`."""
    return _filled(*_like(x, dtype, device, "full_like"), fill_value, "full_like")


def _diagonal_numbers(backend: Backend, shape: Shape) -> Array:
    """Each element's column less its row."""
    strides = (0,) * (len(shape) - 2) + (-1, 1)
    return record.iota(Default.cls, backend, shape, strides, position_dtype(max(shape[-2:])))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: Device | str | None = None,
) -> Array:
    """A matrix with ones on diagonal `k`, counted upwards from the main one, and zeros elsewhere."""
    backend, shape, dtype = _settled((n_rows, n_rows if n_cols is None else n_cols), dtype, device, "eye")
    diagonal = checks.as_integer(k, "k", "eye")
    return record.cast(_diagonal_numbers(backend, shape) == diagonal, dtype)


def _triangle(x: Array, k: int, function: str) -> Array:
    x = as_array(x, function)
    diagonal = checks.as_integer(k, "k", function)
    if x.ndim == 0:
        raise TypeError(f"{function}: x must be a matrix or a stack of them, got a 0-d array.")
    numbers = _diagonal_numbers(x._storage.backend, x._shape * 2 if x.ndim == 1 else x._shape)
    return dispatch.where(numbers <= diagonal if function == "tril" else numbers >= diagonal, x, False)


def tril(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above diagonal `k`, counted upwards from the main one."""
    return _triangle(x, k, "tril")


def triu(x: Array, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below diagonal `k`, counted upwards from the main one."""
    return _triangle(x, k, "triu")


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """For each vector, a grid that repeats it along the axes of the others.

    With "ij" vector `i` runs along axis `i`. With "xy" the first two swap their axes.

    Examples
    --------
    >>> [grid.shape for grid in xp.meshgrid(xp.arange(2), xp.arange(3))]
    [(3, 2), (3, 2)]
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', got {indexing!r}.")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    with Unchanged():
        vectors = operands.as_arrays(arrays, "meshgrid")
        shape = tuple([vectors[axis].size for axis in axes])
        for vector in vectors:
            checks.check_storable(shape, vector._dtype, "meshgrid")
        lines = [
            reshape(vector, with_size((1,) * len(shape), axis, vector.size))
            for vector, axis in zip(vectors, axes)
        ]
        return tuple([record.cast(broadcast_view(line, shape), line._dtype) for line in lines])
