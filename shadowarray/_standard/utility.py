"""Utility functions."""

from __future__ import annotations

from .._calls import checks, operands
from .._calls.checks import Axes
from .._calls.operands import as_array
from .._calls.outputs import delivered
from .._calls.routes import native
from .._ir import dtypes, reducers
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged
from .joining import joined
from .manipulation import broadcast_view, slice_along, with_size
from .statistics import reduce_with, reduced_axes


def _truth(is_any: bool, x: Array, axis: Axes, keepdims: bool, out: Array | None, function: str) -> Array:
    x = as_array(x, function)
    axes = reduced_axes(x, axis, function)
    return delivered(
        reduce_with(reducers.logical(is_any), x, axes, keepdims, cast_to=dtypes.bool_), out, function
    )


@native("with_options")
def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None) -> Array:
    """Whether no element along some axes, by default all, is zero. `out` is NumPy's, which xarray passes."""
    return _truth(False, x, axis, keepdims, out, "all")


@native("with_options")
def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None) -> Array:
    """Whether some element along some axes, by default all, is not zero. `out` is NumPy's, which xarray passes."""
    return _truth(True, x, axis, keepdims, out, "any")


def diff(
    x: Array, /, n: int = 1, axis: int = -1, *, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """Each element less the one before it along an axis, `n` times over. For bool, whether they differ.

    `prepend` and `append` are joined to `x` first. A single number stands for one slice. As in NumPy,
    `n` and `axis` may be given by position, which scikit-learn does.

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
