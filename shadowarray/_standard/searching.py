"""Searching functions."""

from __future__ import annotations

from typing import Any, overload

from .._calls import checks, dispatch, library
from .._calls.checks import Axes
from .._calls.operands import as_array, in_dtype
from .._calls.routes import native
from .._ir import dtypes, reducers
from .._runtime import record
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged
from .creation import position_dtype
from .statistics import check_not_empty, count_along, reduce_with, reduced_axes

_LEFT_OUT: Any = ...


def _position_of_extreme(x: Array, axis: int | None, keepdims: bool, function: str) -> Array:
    x = as_array(x, function)
    axes = tuple(range(x.ndim)) if axis is None else (checks.as_axis(axis, x.ndim, function),)
    checks.check_kind(x._dtype, "biuf", function)
    check_not_empty(x, axes, function)
    position = position_dtype(count_along(x, axes))
    reduction = reducers.position_of_extreme(x._dtype, function == "argmax", position)
    return reduce_with(reduction, x, axes, keepdims, positions=position)


@native("with_options")
def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first greatest element along an axis, or in the flattened array. NaN wins."""
    return _position_of_extreme(x, axis, keepdims, "argmax")


@native("with_options")
def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first least element along an axis, or in the flattened array. NaN wins."""
    return _position_of_extreme(x, axis, keepdims, "argmin")


@native("with_options")
def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many elements along some axes, by default all, are not zero."""
    x = as_array(x, "count_nonzero")
    axes = reduced_axes(x, axis, "count_nonzero")
    with Unchanged():
        return reduce_with(
            reducers.total(dtypes.int64), record.cast(in_dtype(x, dtypes.bool_), dtypes.int64), axes, keepdims
        )


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the positions of the elements that are not zero, in C order. This evaluates `x`.

    Examples
    --------
    >>> xp.nonzero(xp.asarray([0, 3, 0, 5]))
    (Array([1, 3], dtype=int64),)
    """
    x = as_array(x, "nonzero")
    if x.ndim == 0:
        raise ValueError("nonzero: a 0-d array has no positions. Give it an axis with x[None].")
    found: tuple[Array, ...] = library.call(
        "nonzero", lambda lib, mask: lib.nonzero(mask), in_dtype(x, dtypes.bool_), waits=True
    )
    return found


@overload
def where(condition: Array, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Array, x1: Array | complex, x2: Array | complex, /) -> Array: ...
@native("elementwise")
def where(condition: Array, x1: Any = _LEFT_OUT, x2: Any = _LEFT_OUT, /) -> Array | tuple[Array, ...]:
    """The element of `x1` where `condition` is true, and that of `x2` elsewhere. All three broadcast.

    With a condition alone it is `nonzero`, as in NumPy. scikit-learn calls it so.
    """
    if x2 is not _LEFT_OUT:
        return dispatch.where(condition, x1, x2)
    if x1 is not _LEFT_OUT:
        raise TypeError("where: give both x1 and x2, or neither.")
    return nonzero(condition)
