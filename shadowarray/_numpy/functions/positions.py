"""Counting and writing at the positions that an array gives."""

from __future__ import annotations

from typing import cast

from ..._calls import checks, library, operands
from ..._calls.operands import as_array, in_dtype
from ..._ir import dtypes
from ..._ir.dtypes import KIND
from ..._runtime.handle import Array
from ..._standard import ranges
from ..._standard.indexing import check_bounds, value_range
from ..._standard.manipulation import reshape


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
            Array,
            library.call("bincount", lambda lib, each: lib.bincount(each, minlength=length), x, waits=True),
        )
    _, weights = operands.as_arrays((x, weights), "bincount")
    checks.check_kind(weights.dtype, "biuf", "bincount")
    if weights.shape != x.shape:
        raise ValueError(f"bincount: weights must have the shape of x, {x.shape}, got {weights.shape}.")
    # A GPU's `bincount` adds weights with atomics, in an order that does not repeat.
    count, rows = max(greatest + 1 if x.size else 0, length), in_dtype(weights, dtypes.float64)[:, None]
    return cast(Array, library.call("bincount", lambda lib, a, b: lib.row_sums(a, b, count)[:, 0], rows, x))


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
