"""Reading at positions that arrays give. The positions are checked at the call, and the read fuses."""

from __future__ import annotations

import numpy as np

from .._calls import checks, operands
from .._calls.routes import native
from .._ir import dtypes, reducers
from .._ir.dtypes import KIND
from .._runtime import record
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import Array
from .._runtime.run_now import is_small_and_computed
from .._runtime.sharing import Unchanged
from .manipulation import broadcast_view, reshape, with_size

# Copying this many integers from a GPU should cost about as much as launching a kernel.
_MOST_DOWNLOADED = 1 << 13


def value_range(x: Array) -> tuple[int, int]:
    """The least and the greatest of some integers. This evaluates them."""
    evaluate_storages([x._storage])
    # Each download from a GPU waits for it, so there is only one.
    is_remote = x._storage.is_away or not x._storage.backend.shares_host_memory
    if is_small_and_computed(x) or (is_remote and x.size <= _MOST_DOWNLOADED):
        values = operands.to_host(x)
        return int(values.min()), int(values.max())
    with Unchanged():
        ends = [
            record.reduce(reducers.extreme(x._dtype, top), [x], tuple(range(x.ndim)), ())
            for top in (False, True)
        ]
        evaluate_storages([end._storage for end in ends])
    if is_remote:
        least, greatest = operands.to_host(
            record.concat([reshape(end, (1,)) for end in ends], 0, (2,), x._dtype)
        )
        return int(least), int(greatest)
    return int(ends[0]), int(ends[1])


def check_bounds(indices: Array, axis: int, size: int, function: str) -> None:
    for index in value_range(indices) if indices.size else ():
        if not -size <= index < size:
            raise IndexError(f"{function}: index {index} is out of bounds for axis {axis} with size {size}.")


def gather_along(x: Array, indices: Array, axis: int) -> Array:
    """`take` for indices that have been checked."""
    shape = with_size(x._shape, axis, *indices._shape)
    after = x.ndim - axis - 1
    axes = [*range(axis), None, *range(len(shape) - after, len(shape))]
    return record.gather(x, [reshape(indices, indices._shape + (1,) * after)], axes, shape)


def gather_lines(x: Array, indices: Array, axis: int) -> Array:
    """`take_along_axis` for indices that have been checked, and that broadcast to the other axes of `x`."""
    axes = [None if each == axis else each for each in range(x.ndim)]
    return record.gather(x, [indices], axes, with_size(x._shape, axis, indices._shape[axis]))


@native("moving", (np.ndarray.take, 2, False))
def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """The slices at some positions along an axis. A negative position counts from the end.

    As in NumPy, `axis=None` reads the flattened array, and `indices` may have any shape.

    Examples
    --------
    >>> xp.take(xp.asarray([10, 20, 30]), xp.asarray([2, 0, -1]))
    Array([30, 10, 30], dtype=int64)
    """
    is_list = isinstance(indices, list | tuple)
    x, indices = operands.as_arrays((x, indices), "take")
    with Unchanged():
        if KIND[indices._dtype] == "b" or (is_list and not indices.size):
            indices = record.cast(indices, dtypes.int64)
        checks.check_kind(indices._dtype, "iu", "take")
        if axis is None or x.ndim == 0:
            x = reshape(x, (-1,))
        axis = checks.as_axis(0 if axis is None else axis, x.ndim, "take")
        checks.check_storable(with_size(x._shape, axis, *indices._shape), x._dtype, "take")
        check_bounds(indices, axis, x._shape[axis], "take")
        return gather_along(x, indices, axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """From each line along an axis, the elements that the same line of `indices` names, as `argsort` gives.

    The other axes broadcast.
    """
    function = "take_along_axis"
    x, indices = operands.as_arrays((x, indices), function)
    if axis is None:
        x, axis = reshape(x, (-1,)), 0
    axis = checks.as_axis(axis, x.ndim, function)
    if KIND[indices._dtype] not in "iu":
        raise IndexError(f"{function}: indices must be integers, got dtype {indices.dtype}.")
    if indices.ndim != x.ndim:
        raise ValueError(f"{function}: shapes {x.shape} and {indices.shape} must have equally many axes.")
    try:
        shape = checks.broadcast_shape([with_size(x._shape, axis, 1), indices._shape], function)
    except ValueError:
        raise IndexError(
            f"{function}: shapes {x.shape} and {indices.shape} must broadcast, apart from axis {axis}."
        ) from None
    checks.check_storable(shape, x._dtype, function)
    check_bounds(indices, axis, x._shape[axis], function)
    return gather_lines(broadcast_view(x, with_size(shape, axis, x._shape[axis])), indices, axis)
