"""Small functions of NumPy's that frameworks look for in a namespace, with NumPy's arguments."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from .._array.array import Array
from .._backends.devices import Device
from .._calls import checks, dispatch, library, operands
from .._calls.composite import fused
from .._calls.fallback import call_numpy
from .._calls.operands import as_array
from .._ir import dtypes
from .._ir.dtypes import KIND, DType
from .._runtime.handle import strides_of, view
from .._standard import creation, ranges, statistics
from .._standard.indexing import check_bounds, value_range
from .._standard.linear_algebra import in_dtype
from .._standard.manipulation import permute_dims, reshape
from .padding import pad

__all__ = [
    "bincount",
    "cross",
    "cumprod",
    "cumsum",
    "diag",
    "gradient",
    "lib",
    "logspace",
    "put_along_axis",
    "quantile",
    "transpose",
]


def transpose(a: Array, axes: tuple[int, ...] | None = None) -> Array:
    """`permute_dims`, which by default reverses the axes."""
    x = as_array(a, "transpose")
    return x.T if axes is None else permute_dims(x, axes)


@fused
def diag(v: Array, k: int = 0) -> Array:
    """The matrix with a vector on its diagonal `k`, or a read-only view of that diagonal of a matrix."""
    x, k = as_array(v, "diag"), checks.as_integer(k, "k", "diag")
    if x.ndim == 2:
        corner = x[max(-k, 0) :, max(k, 0) :]
        return view(x, (min(corner.shape),), (sum(strides_of(x)),), corner._offset, writable=False)
    if x.ndim != 1:
        raise ValueError(f"diag: takes a vector or a matrix, got shape {x.shape}.")
    on_diagonal = creation.eye(x.size + abs(k), k=k, dtype=dtypes.bool_, device=x.device)
    return dispatch.where(on_diagonal, pad(x, (max(k, 0), max(-k, 0))), False)


def _flat_unless(axis: int | None, a: Array, function: str) -> Array:
    x = as_array(a, function)
    return reshape(x, (-1,)) if axis is None else x


@fused
def cumsum(a: Array, axis: int | None = None, dtype: DType | None = None) -> Array:
    """`cumulative_sum`, which by default runs through the flattened array."""
    return statistics.cumulative_sum(_flat_unless(axis, a, "cumsum"), axis=axis, dtype=dtype)


@fused
def cumprod(a: Array, axis: int | None = None, dtype: DType | None = None) -> Array:
    """`cumulative_prod`, which by default runs through the flattened array."""
    return statistics.cumulative_prod(_flat_unless(axis, a, "cumprod"), axis=axis, dtype=dtype)


def logspace(
    start: complex,
    stop: complex,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DType | None = None,
    *,
    device: Device | str | None = None,
) -> Array:
    """`base ** linspace(start, stop, num)`.

    Examples
    --------
    >>> xp.logspace(0, 3, 4, base=2)
    Array([1., 2., 4., 8.], dtype=float64)
    """
    if np.ndim(base):
        raise TypeError(f"logspace: base must be a number, got {base!r}.")
    if device is None:
        device = operands.common_backend((start, stop, base), "logspace").name
    exponents = ranges.linspace(start, stop, num, endpoint=endpoint, device=device)
    powers: Array = base**exponents
    return powers if dtype is None else in_dtype(powers, checks.as_dtype(dtype, "logspace"))


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """How often each of 0, 1, 2 and so on occurs in a 1-d array, or the float64 sum of its `weights`.

    Examples
    --------
    >>> xp.bincount(xp.asarray([1, 3, 1]))
    Array([0, 2, 0, 1], dtype=int64)
    """
    is_list = isinstance(x, list | tuple)
    x = as_array(x, "bincount", operands.common_backend((x, weights), "bincount"))
    x = in_dtype(x, dtypes.int64) if is_list and not x.size else x
    length = checks.as_integer(minlength, "minlength", "bincount")
    checks.check_kind(x.dtype, "biu", "bincount")
    if x.ndim != 1:
        raise ValueError(f"bincount: x must have one axis, got shape {x.shape}. Flatten it with reshape.")
    least, greatest = value_range(x) if x.size else (0, 0)
    if min(least, length) < 0:
        raise ValueError(f"bincount: elements and minlength cannot be negative, got {min(least, length)}.")
    checks.check_storable((max(greatest + 1, length),), dtypes.int64, "bincount")
    x = in_dtype(x, dtypes.int64)
    if weights is None:
        return cast(
            Array, library.call("bincount", lambda lib, each: lib.bincount(each, minlength=length), x)
        )
    _, weights = operands.as_arrays((x, weights), "bincount")
    checks.check_kind(weights.dtype, "biuf", "bincount")
    if weights.shape != x.shape:
        raise ValueError(f"bincount: weights must have the shape of x, {x.shape}, got {weights.shape}.")
    # On the host, because PyTorch adds the weights with atomics, in an order that does not repeat.
    return cast(
        Array, call_numpy("bincount", np.bincount, (x, in_dtype(weights, dtypes.float64), length), {})
    )


def put_along_axis(arr: Array, indices: Array, values: Array | complex, axis: int | None) -> None:
    """Write in place to the elements that `take_along_axis` would read. `axis=None` counts in C order."""
    function = "put_along_axis"
    if not isinstance(arr, Array):
        raise TypeError(f"{function}: arr must be a shadowarray array, got {type(arr).__name__}.")
    operands.check_writable(arr, function)
    _, indices = operands.as_arrays((arr, indices), function)
    if KIND[indices.dtype] not in "iu":
        raise IndexError(f"{function}: indices must be integers, got dtype {indices.dtype}.")
    if axis is None:
        flat = reshape(arr, (-1,))
        put_along_axis(flat, indices, values, 0)
        if flat._storage is not arr._storage:
            arr[...] = reshape(flat, arr.shape)
        return
    axis = checks.as_axis(axis, arr.ndim, function)
    if indices.ndim != arr.ndim:
        raise ValueError(f"{function}: shapes {arr.shape} and {indices.shape} must have equally many axes.")
    check_bounds(indices, axis, arr.shape[axis], function)
    key = [
        reshape(ranges.arange(size, device=arr.device), (size,) + (1,) * (arr.ndim - each - 1))
        for each, size in enumerate(arr.shape)
    ]
    key[axis] = indices
    arr[tuple(key)] = values


def sliding_window_view(
    x: Array,
    window_shape: int | tuple[int, ...],
    axis: checks.Axes = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """A read-only view of every window, with the windows' own axes last. It neither copies nor evaluates.

    Examples
    --------
    >>> xp.sum(xp.lib.stride_tricks.sliding_window_view(xp.arange(5), 3), axis=-1)
    Array([3, 6, 9], dtype=int64)
    """
    function = "sliding_window_view"
    x = as_array(x, function)
    if writeable:
        raise ValueError(f"{function}: windows overlap, so they cannot be writeable. Write to x itself.")
    widths = checks.as_shape(window_shape, function)
    given = range(x.ndim) if axis is None else checks.as_integers(axis, "axis", function)
    axes = [checks.as_axis(each, x.ndim, function) for each in given]
    if len(widths) != len(axes):
        raise ValueError(f"{function}: window_shape {widths} needs one size for each of the axes {axes}.")
    counts, strides = list(x.shape), strides_of(x)
    for each, width in zip(axes, widths):
        if width > counts[each]:
            raise ValueError(f"{function}: a window of shape {widths} does not fit in shape {x.shape}.")
        counts[each] -= width - 1
    shape = (*counts, *widths)
    checks.check_size(shape, x.dtype, function)
    return view(x, shape, (*strides, *[strides[each] for each in axes]), x._offset, writable=False)


lib = SimpleNamespace(stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view))


def quantile(a: Array, q: Any, axis: checks.Axes = None, **options: Any) -> Any:
    """`numpy.quantile`, which runs on the host."""
    return call_numpy("quantile", np.quantile, (a, q, axis), options)


def gradient(f: Array, *spacing: Any, **options: Any) -> Any:
    """`numpy.gradient`, which runs on the host."""
    return call_numpy("gradient", np.gradient, (f, *spacing), options)


def cross(a: Array, b: Array, **options: Any) -> Any:
    """`numpy.cross`, which runs on the host. `linalg.cross` is the one that fuses."""
    return call_numpy("cross", np.cross, (a, b), options)
