"""Sorting, and searching what is sorted. Every device has NumPy's order: -0 equals 0, and NaN is greatest."""

from __future__ import annotations

from typing import Literal

import numpy as np

from .._calls import checks, dispatch, library, operands
from .._calls.operands import as_array, in_dtype
from .._ir.dtypes import KIND, DType
from .._runtime.handle import Array
from .._runtime.tracking import is_tracked
from .indexing import gather_along, gather_lines, value_range
from .manipulation import reshape


def comparable(x: Array, dtype: DType) -> Array:
    """`x` in a dtype, and then in float32 if that is a half: NumPy cannot order bfloat16's NaN."""
    return in_dtype(in_dtype(x, dtype), operands.working_dtype(dtype))


def _argsort(x: Array, axis: int, descending: bool, stable: bool) -> Array:
    order: Array = library.call(
        "argsort",
        lambda lib, values: lib.argsort(values, axis=axis, descending=descending, stable=stable),
        comparable(x, x._dtype),
    )
    return order


def _along(x: Array, axis: int | None, function: str) -> tuple[Array, int]:
    x = as_array(x, function)
    return (reshape(x, (-1,)), 0) if axis is None else (x, checks.as_axis(axis, x.ndim, function))


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions along an axis that would sort it. If `stable`, equal elements keep their order.

    Examples
    --------
    >>> xp.argsort(xp.asarray([5, 7, 5]), descending=True)
    Array([1, 0, 2], dtype=int64)
    """
    return _argsort(*_along(x, axis, "argsort"), bool(descending), bool(stable))


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """A copy sorted along an axis. It is always stable. Complex numbers go by real, then imaginary part."""
    x, axis = _along(x, axis, "sort")
    if is_tracked(x):
        return gather_lines(x, _argsort(x, axis, bool(descending), True), axis)
    result = library.call(
        "sort", lambda lib, values: lib.sort(values, axis, descending), comparable(x, x._dtype)
    )
    return in_dtype(result, x._dtype)


def _in_order(x: Array, sorter: Array) -> Array:
    _, sorter = operands.as_arrays((x, sorter), "searchsorted")
    checks.check_kind(sorter._dtype, "iu", "searchsorted")
    if sorter._shape != x._shape:
        raise ValueError(f"searchsorted: sorter must have the shape of x1, {x.shape}, got {sorter.shape}.")
    for position in value_range(sorter) if x.size else ():
        if not 0 <= position < x.size:
            raise ValueError(f"searchsorted: sorter has {position}, outside the {x.size} elements of x1.")
    return gather_along(x, sorter, 0)


def searchsorted(
    x1: Array,
    x2: Array | float,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
) -> Array:
    """Where each element of `x2` would go in the ascending vector `x1`: on one `side` of those equal to it.

    `sorter` is the `argsort` of an `x1` that is not sorted.

    Examples
    --------
    >>> xp.searchsorted(xp.asarray([1, 3, 3, 8]), xp.asarray([3, 9]), side="right")
    Array([3, 4], dtype=int64)
    """
    function = "searchsorted"
    backend = operands.common_backend((x1, x2), function)
    x1 = as_array(x1, function, backend)
    wanted = x2 if isinstance(x2, Array) or operands.scalar_type(x2) else as_array(x2, function, backend)
    if side not in ("left", "right"):
        raise ValueError(f"{function}: side must be 'left' or 'right', got {side!r}.")
    if x1.ndim != 1:
        raise ValueError(f"{function}: x1 must have one axis, got shape {x1.shape}.")
    dtype = operands.promoted_dtype((x1, wanted))
    checks.check_kind(dtype, "biuf", function)
    if sorter is not None:
        x1 = _in_order(x1, sorter)
    if KIND[x1._dtype] not in "iu" or KIND[operands.promoted_dtype([wanted])] not in "iu":
        return _search(x1, wanted, dtype, side)
    # Integers are searched in the dtype of x1, since there may be none that holds both.
    limits = np.iinfo(x1._dtype)
    if isinstance(wanted, Array) and dtype is x1._dtype:
        return _search(x1, wanted, dtype, side)
    inside = wanted if isinstance(wanted, Array) else min(max(wanted, limits.min), limits.max)
    found = _search(x1, inside, x1._dtype, side)
    return dispatch.where(wanted < limits.min, 0, dispatch.where(wanted > limits.max, x1.size, found))


def _search(x: Array, wanted: Array | float, dtype: DType, side: str) -> Array:
    if not isinstance(wanted, Array):
        wanted = operands.own_host(
            x._storage.backend, operands.as_scalar(wanted, dtype, "searchsorted").copy()
        )
    found: Array = library.call(
        "searchsorted",
        lambda lib, a, b: lib.searchsorted(a, b, side=side),
        comparable(x, dtype),
        comparable(wanted, dtype),
    )
    return found
