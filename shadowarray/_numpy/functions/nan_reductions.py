"""Reductions that skip NaNs. Each masks them and calls the plain reduction, so it fuses as that does."""

from __future__ import annotations

import math
from typing import Any

from ..._calls import checks
from ..._calls.checks import Axes
from ..._calls.composite import fused
from ..._calls.dispatch import flat_at_zero
from ..._calls.dispatch import where as choose
from ..._calls.operands import as_array, in_dtype
from ..._calls.outputs import delivered
from ..._ir import dtypes
from ..._ir.dtypes import KIND, DType
from ..._runtime.handle import Array
from ..._standard import elementwise, searching, statistics, utility
from . import reductions
from .spellings import cumprod, cumsum


def _checked(a: Array, axis: Axes, function: str) -> Array:
    x = as_array(a, function)
    checks.as_axes(axis, x.ndim, function)
    return x


def _filled(x: Array, value: float) -> Array:
    return choose(elementwise.isnan(x), value, x) if KIND[x.dtype] in "fc" else x


def _present(x: Array, where: Any, function: str) -> Array:
    mask = reductions.mask_of(x, where, function)
    return x == x if mask is None else (x == x) & mask


@fused
def nansum(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """`sum`, with each NaN counted as 0.

    Examples
    --------
    >>> float(xp.nansum(xp.asarray([1.0, xp.nan, 2.0])))
    3.0
    """
    x = _filled(_checked(a, axis, "nansum"), 0)
    return reductions.sum(x, axis, dtype, out, keepdims, initial, where)


@fused
def nanprod(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """`prod`, with each NaN counted as 1."""
    x = _filled(_checked(a, axis, "nanprod"), 1)
    return reductions.prod(x, axis, dtype, out, keepdims, initial, where)


@fused
def nancumsum(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Array:
    """`cumsum`, with each NaN counted as 0."""
    return cumsum(_filled(_checked(a, axis, "nancumsum"), 0), axis, dtype, out)


@fused
def nancumprod(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Array:
    """`cumprod`, with each NaN counted as 1."""
    return cumprod(_filled(_checked(a, axis, "nancumprod"), 1), axis, dtype, out)


@fused
def nanmean(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Array:
    """The mean of the elements that are not NaN, or NaN if there are none. `dtype` is the result's."""
    x, dtype = reductions.averaged(_checked(a, axis, "nanmean"), dtype, "nanmean")
    mean = reductions.mean_of(x, _present(x, where, "nanmean"), axis, keepdims)
    return delivered(in_dtype(mean, dtype), out, "nanmean")


@fused
def _spread(
    function: str,
    a: Array,
    axis: Axes,
    dtype: DType | None,
    out: Any,
    ddof: float,
    keepdims: bool,
    where: Any,
    mean: Any,
) -> Array:
    x, result_dtype = reductions.averaged(_checked(a, axis, function), dtype, function)
    variance = reductions.variance_of(x, _present(x, where, function), axis, ddof, keepdims, mean)
    if dtype is None:
        result_dtype = dtypes.COMPONENT.get(result_dtype, result_dtype)
    spread = flat_at_zero(variance, elementwise.sqrt(variance)) if function == "nanstd" else variance
    return delivered(in_dtype(spread, result_dtype), out, function)


def nanvar(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float = 0,
) -> Array:
    """The variance of the elements that are not NaN, from two passes in double precision.

    The squared deviations are divided by their count less `ddof`, whose other name is `correction`. If that
    is not positive, the result is NaN.
    """
    ddof = reductions.one_correction(ddof, correction, "nanvar")
    return _spread("nanvar", a, axis, dtype, out, ddof, keepdims, where, mean)


def nanstd(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float = 0,
) -> Array:
    """The square root of `nanvar`."""
    ddof = reductions.one_correction(ddof, correction, "nanstd")
    return _spread("nanstd", a, axis, dtype, out, ddof, keepdims, where, mean)


def _ordered(a: Array, axis: Axes, function: str, may_be_empty: bool = False) -> Array:
    x = _checked(a, axis, function)
    checks.check_kind(x.dtype, "biuf", function)
    if not may_be_empty:
        statistics.check_not_empty(x, statistics.reduced_axes(x, axis, function), function)
    return x


@fused
def _extreme(which: str, a: Array, axis: Axes, out: Any, keepdims: bool, initial: Any, where: Any) -> Array:
    function = f"nan{which}"
    x = _ordered(a, axis, function, may_be_empty=initial is not None)
    loser = -math.inf if which == "max" else math.inf
    has_start = initial is not None and initial == initial
    start = initial if initial is None or has_start else loser
    found = reductions.extreme(which, _filled(x, loser), axis, None, keepdims, start, where)
    if KIND[x.dtype] == "f" and not has_start:
        found = choose(
            utility.any(_present(x, where, function), axis=axis, keepdims=keepdims), found, math.nan
        )
    return delivered(found, out, function)


def nanmax(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """The greatest element that is not NaN, or NaN if there is none."""
    return _extreme("max", a, axis, out, keepdims, initial, where)


def nanmin(
    a: Array,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """The least element that is not NaN, or NaN if there is none."""
    return _extreme("min", a, axis, out, keepdims, initial, where)


def _ranked(a: Array, axis: int | None, loser: float, function: str) -> Array:
    x = _ordered(a, axis, function)
    if KIND[x.dtype] == "f" and not utility.all(utility.any(x == x, axis=axis)):
        raise ValueError(f"{function}: a slice along axis {axis} holds only NaNs, so it has no position.")
    return _filled(x, loser)


@fused
def nanargmax(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """`argmax`, with each NaN counted as -inf. It evaluates `a`, to refuse a slice of nothing but NaNs."""
    return delivered(
        searching.argmax(_ranked(a, axis, -math.inf, "nanargmax"), axis=axis, keepdims=keepdims),
        out,
        "nanargmax",
    )


@fused
def nanargmin(a: Array, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Array:
    """`argmin`, with each NaN counted as inf. It evaluates `a`, to refuse a slice of nothing but NaNs."""
    return delivered(
        searching.argmin(_ranked(a, axis, math.inf, "nanargmin"), axis=axis, keepdims=keepdims),
        out,
        "nanargmin",
    )
