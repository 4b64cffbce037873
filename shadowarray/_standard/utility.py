"""Utility functions."""

from __future__ import annotations

from .._calls import checks, operands
from .._calls.checks import Axes
from .._calls.operands import as_array
from .._ir import dtypes, reducers
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged
from .joining import joined
from .manipulation import broadcast_view, slice_along, with_size
from .statistics import reduce_with, reduced_axes


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether no element along some axes, by default all, is zero."""
    x = as_array(x, "all")
    return reduce_with(
        reducers.logical(False), x, reduced_axes(x, axis, "all"), keepdims, cast_to=dtypes.bool_
    )


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element along some axes, by default all, is not zero."""
    x = as_array(x, "any")
    return reduce_with(
        reducers.logical(True), x, reduced_axes(x, axis, "any"), keepdims, cast_to=dtypes.bool_
    )


def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """Each element less the one before it along an axis, `n` times over. For bool, whether they differ.

    `prepend` and `append` are joined to `x` first. A single number stands for one slice.

    Examples
    --------
    >>> xp.diff(xp.asarray([1, 4, 9, 16]), n=2)
    Array([2, 2], dtype=int64)
    """
    x = as_array(x, "diff")
    order = checks.as_integer(n, "n", "diff")
    if order < 0:
        raise ValueError(f"diff: n cannot be negative, got {order}.")
    axis = checks.as_axis(axis, x.ndim, "diff")
    with Unchanged():
        if prepend is not None or append is not None:
            pieces = operands.as_arrays([each for each in (prepend, x, append) if each is not None], "diff")
            one_slice = with_size(x._shape, axis, 1)
            x = joined(
                [each if each.ndim else broadcast_view(each, one_slice) for each in pieces], axis, "diff"
            )
        for size in range(x._shape[axis], 0, -1)[:order]:
            later, earlier = slice_along(x, axis, 1, size), slice_along(x, axis, 0, size - 1)
            x = later != earlier if x._dtype is dtypes.bool_ else later - earlier
        return x
