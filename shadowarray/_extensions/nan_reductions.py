"""Reductions that skip NaNs. Each masks them and calls the plain reduction, so it fuses as that does."""

from __future__ import annotations

import math
from collections.abc import Callable

from .._array.array import Array
from .._calls import checks
from .._calls.checks import Axes
from .._calls.composite import fused
from .._calls.dispatch import where
from .._calls.operands import as_array
from .._ir import dtypes
from .._ir.dtypes import KIND, DType
from .._standard import elementwise, searching, statistics, utility
from .._standard.linear_algebra import in_dtype
from .spellings import cumprod, cumsum

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _checked(a: Array, axis: Axes, function: str) -> Array:
    x = as_array(a, function)
    checks.as_axes(axis, x.ndim, function)
    return x


def _filled(x: Array, value: float) -> Array:
    return where(elementwise.isnan(x), value, x) if KIND[x.dtype] in "fc" else x


def _count(present: Array, axis: Axes, keepdims: bool) -> Array:
    return statistics.sum(present, axis=axis, keepdims=keepdims)


def _averaged(a: Array, axis: Axes, dtype: DType | None, function: str) -> tuple[Array, DType]:
    """The elements in double precision, and the dtype of their mean."""
    x = _checked(a, axis, function)
    if dtype is None:
        dtype = x.dtype if KIND[x.dtype] in "fc" else dtypes.float64
    dtype = checks.as_dtype(dtype, function)
    checks.check_kind(dtype, "c" if KIND[x.dtype] == "c" else "fc", function)
    return in_dtype(x, dtypes.promote(x.dtype, dtypes.float64)), dtype


def _mean(x: Array, present: Array, axis: Axes, keepdims: bool) -> Array:
    return statistics.sum(where(present, x, 0), axis=axis, keepdims=keepdims) / _count(
        present, axis, keepdims
    )


@fused
def nansum(a: Array, axis: Axes = None, dtype: DType | None = None, *, keepdims: bool = False) -> Array:
    """`sum`, with each NaN counted as 0.

    Examples
    --------
    >>> float(xp.nansum(xp.asarray([1.0, xp.nan, 2.0])))
    3.0
    """
    return statistics.sum(_filled(_checked(a, axis, "nansum"), 0), axis=axis, dtype=dtype, keepdims=keepdims)


@fused
def nanprod(a: Array, axis: Axes = None, dtype: DType | None = None, *, keepdims: bool = False) -> Array:
    """`prod`, with each NaN counted as 1."""
    x = _filled(_checked(a, axis, "nanprod"), 1)
    return statistics.prod(x, axis=axis, dtype=dtype, keepdims=keepdims)


@fused
def nancumsum(a: Array, axis: int | None = None, dtype: DType | None = None) -> Array:
    """`cumsum`, with each NaN counted as 0."""
    return cumsum(_filled(_checked(a, axis, "nancumsum"), 0), axis, dtype)


@fused
def nancumprod(a: Array, axis: int | None = None, dtype: DType | None = None) -> Array:
    """`cumprod`, with each NaN counted as 1."""
    return cumprod(_filled(_checked(a, axis, "nancumprod"), 1), axis, dtype)


@fused
def nanmean(a: Array, axis: Axes = None, dtype: DType | None = None, *, keepdims: bool = False) -> Array:
    """The mean of the elements that are not NaN, or NaN if there are none. `dtype` is the result's."""
    x, dtype = _averaged(a, axis, dtype, "nanmean")
    return in_dtype(_mean(x, x == x, axis, keepdims), dtype)


def _squared_deviations(x: Array, present: Array, axis: Axes, keepdims: bool) -> Array:
    """The sum of squares about the exact mean: that about the rounded one, less what the rounding adds."""
    deviations = where(present, x - _mean(x, present, axis, True), 0)
    first, second = (
        statistics.sum(each, axis=axis, keepdims=keepdims) for each in (deviations, deviations**2)
    )
    corrected = second - first * (first / _count(present, axis, keepdims))
    return where(elementwise.isfinite(second), elementwise.maximum(corrected, 0), second)


@fused
def _spread(
    a: Array, axis: Axes, dtype: DType | None, ddof: float, correction: float, keepdims: bool, function: str
) -> Array:
    if ddof and correction:
        raise ValueError(f"{function}: ddof and correction mean the same, so give only one.")
    x, result_dtype = _averaged(a, axis, dtype, function)
    present = x == x
    squares = _squared_deviations(elementwise.real(x), present, axis, keepdims)
    if KIND[x.dtype] == "c":
        squares = squares + _squared_deviations(elementwise.imag(x), present, axis, keepdims)
    freedom = _count(present, axis, keepdims) - float(ddof or correction)
    variance = squares / where(freedom > 0, freedom, math.nan)
    if dtype is None:
        result_dtype = dtypes.COMPONENT.get(result_dtype, result_dtype)
    return in_dtype(elementwise.sqrt(variance) if function == "nanstd" else variance, result_dtype)


def nanvar(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    *,
    ddof: float = 0,
    correction: float = 0,
    keepdims: bool = False,
) -> Array:
    """The variance of the elements that are not NaN, from two passes in double precision.

    The squared deviations are divided by their count less `ddof`, whose other name is `correction`. If that
    is not positive, the result is NaN.
    """
    return _spread(a, axis, dtype, ddof, correction, keepdims, "nanvar")


def nanstd(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    *,
    ddof: float = 0,
    correction: float = 0,
    keepdims: bool = False,
) -> Array:
    """The square root of `nanvar`."""
    return _spread(a, axis, dtype, ddof, correction, keepdims, "nanstd")


def _ordered(a: Array, axis: Axes, function: str) -> Array:
    x = as_array(a, function)
    checks.check_kind(x.dtype, "biuf", function)
    statistics.check_not_empty(x, statistics.reduced_axes(x, axis, function), function)
    return x


@fused
def _extreme(x: Array, axis: Axes, keepdims: bool, reduce: Callable[..., Array], loser: float) -> Array:
    found = reduce(_filled(x, loser), axis=axis, keepdims=keepdims)
    if KIND[x.dtype] != "f":
        return found
    return where(utility.any(x == x, axis=axis, keepdims=keepdims), found, math.nan)


def nanmax(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest element that is not NaN, or NaN if there is none."""
    return _extreme(_ordered(a, axis, "nanmax"), axis, keepdims, statistics.max, -math.inf)


def nanmin(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The least element that is not NaN, or NaN if there is none."""
    return _extreme(_ordered(a, axis, "nanmin"), axis, keepdims, statistics.min, math.inf)


def _ranked(a: Array, axis: int | None, loser: float, function: str) -> Array:
    x = _ordered(a, axis, function)
    if KIND[x.dtype] == "f" and not utility.all(utility.any(x == x, axis=axis)):
        raise ValueError(f"{function}: a slice along axis {axis} holds only NaNs, so it has no position.")
    return _filled(x, loser)


@fused
def nanargmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """`argmax`, with each NaN counted as -inf. It evaluates `a`, to refuse a slice of nothing but NaNs."""
    return searching.argmax(_ranked(a, axis, -math.inf, "nanargmax"), axis=axis, keepdims=keepdims)


@fused
def nanargmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """`argmin`, with each NaN counted as inf. It evaluates `a`, to refuse a slice of nothing but NaNs."""
    return searching.argmin(_ranked(a, axis, math.inf, "nanargmin"), axis=axis, keepdims=keepdims)
