"""The standard's reductions with NumPy's further arguments, at the same accuracy."""

from __future__ import annotations

import math
from typing import Any

from ..._calls import checks, operands
from ..._calls.checks import Axes
from ..._calls.composite import fused
from ..._calls.dispatch import where as choose
from ..._calls.operands import as_array, in_dtype
from ..._calls.outputs import delivered
from ..._ir import dtypes
from ..._ir.dtypes import KIND, DType
from ..._runtime.handle import Array
from ..._standard import creation, elementwise, statistics, utility
from ..._standard.joining import joined
from ..._standard.manipulation import broadcast_view
from .padding import pad


def mask_of(x: Array, where: Any, function: str) -> Array | None:
    """`where=` in the shape of `x`, or None if it leaves nothing out."""
    if where is True:
        return None
    _, mask = operands.as_arrays((x, where), function)
    checks.check_kind(mask._dtype, "b", function)
    checks.check_broadcasts_to(mask._shape, x._shape, function)
    return broadcast_view(mask, x._shape)


def _filled(x: Array, where: Any, filler: Any, function: str) -> Array:
    mask = mask_of(x, where, function)
    return x if mask is None else choose(mask, x, filler)


def accumulated_dtype(x: Array, dtype: DType | None, out: Any, function: str) -> DType | None:
    """As in NumPy, an `out` of a wider dtype widens the elements."""
    if dtype is not None or out is None:
        return dtype
    return dtypes.promote(x._dtype, checks.as_dtype(getattr(out, "dtype", x._dtype), function))


def _start(x: Array, initial: Any, dtype: DType, shape: tuple[int, ...] = ()) -> Array:
    return creation.full(shape, initial, dtype=dtype, device=x.device)


def _beside_elements(x: Array, start: Array, axes: tuple[int, ...]) -> Array:
    """`x` with one more slice, which holds `start` once for each result: adding it later would round twice."""
    first, *others = axes
    once = broadcast_view(start, tuple([1 if axis in axes else size for axis, size in enumerate(x._shape)]))
    widths = [(0, size - 1 if axis in others else 0) for axis, size in enumerate(x._shape)]
    return joined([pad(once, widths), in_dtype(x, start._dtype)], first, "sum")


@fused
def sum(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    x, dtype = _filled(a, where, False, "sum"), accumulated_dtype(a, dtype, out, "sum")
    if initial is None:
        return delivered(statistics.sum(x, axis=axis, dtype=dtype, keepdims=keepdims), out, "sum")
    start = _start(x, initial, statistics.accumulator(x, dtype, "sum"))
    axes = statistics.reduced_axes(x, axis, "sum")
    if KIND[start._dtype] in "fc" and axes and x.size:
        total = statistics.sum(_beside_elements(x, start, axes), axis=axes, keepdims=keepdims)
    else:
        total = statistics.sum(x, axis=axes, dtype=dtype, keepdims=keepdims) + start
    return delivered(total, out, "sum")


@fused
def prod(
    a: Array,
    axis: Axes = None,
    dtype: DType | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    x, dtype = _filled(a, where, True, "prod"), accumulated_dtype(a, dtype, out, "prod")
    product = statistics.prod(x, axis=axis, dtype=dtype, keepdims=keepdims)
    return delivered(
        product if initial is None else product * _start(x, initial, product._dtype), out, "prod"
    )


@fused
def extreme(
    function: str,
    a: Array,
    axis: Axes = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    """`max` or `min`."""
    reduce, better = (
        (statistics.max, elementwise.maximum) if function == "max" else (statistics.min, elementwise.minimum)
    )
    if initial is None:
        if where is not True:
            raise ValueError(f"{function}: where could leave no element, so give initial too.")
        return delivered(reduce(a, axis=axis, keepdims=keepdims), out, function)
    start, axes = _start(a, initial, a._dtype), statistics.reduced_axes(a, axis, function)
    if statistics.count_along(a, axes):
        found = better(reduce(_filled(a, where, start, function), axis=axes, keepdims=keepdims), start)
    else:
        found = _start(a, start, a._dtype, statistics.reduced_shape(a._shape, axes, bool(keepdims)))
    return delivered(found, out, function)


@fused
def any(a: Array, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Array:
    return delivered(utility.any(_filled(a, where, False, "any"), axis=axis, keepdims=keepdims), out, "any")


@fused
def all(a: Array, axis: Axes = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Array:
    return delivered(utility.all(_filled(a, where, True, "all"), axis=axis, keepdims=keepdims), out, "all")


def averaged(a: Array, dtype: DType | None, function: str) -> tuple[Array, DType]:
    """The elements in double precision, and the dtype of their mean."""
    x = as_array(a, function)
    if dtype is None:
        dtype = x.dtype if KIND[x.dtype] in "fc" else dtypes.float64
    dtype = checks.as_dtype(dtype, function)
    checks.check_kind(dtype, "c" if KIND[x.dtype] == "c" else "fc", function)
    return in_dtype(x, dtypes.promote(x.dtype, dtypes.float64)), dtype


def _count(present: Array, axis: Axes, keepdims: bool) -> Array:
    return statistics.sum(present, axis=axis, keepdims=keepdims)


def mean_of(x: Array, present: Array, axis: Axes, keepdims: bool) -> Array:
    """The mean of the elements that are present."""
    return statistics.sum(choose(present, x, 0), axis=axis, keepdims=keepdims) / _count(
        present, axis, keepdims
    )


def _squared_deviations(x: Array, present: Array, axis: Axes, keepdims: bool) -> Array:
    """The sum of squares about the exact mean: that about the rounded one, less what the rounding adds."""
    deviations = choose(present, x - mean_of(x, present, axis, True), 0)
    first, second = (
        statistics.sum(each, axis=axis, keepdims=keepdims) for each in (deviations, deviations**2)
    )
    corrected = second - first * (first / _count(present, axis, keepdims))
    return choose(elementwise.isfinite(second), elementwise.maximum(corrected, 0), second)


def variance_of(
    x: Array, present: Array, axis: Axes, ddof: float, keepdims: bool, mean: Any, no_freedom: float = math.nan
) -> Array:
    """The variance of the elements that are present, about their own mean unless one is given.

    With no degrees of freedom left, the squared deviations are divided by `no_freedom`.
    """
    x = x if mean is None else choose(present, x - mean, 0)
    parts = [elementwise.real(x), elementwise.imag(x)] if KIND[x.dtype] == "c" else [x]
    squares, *others = (
        _squared_deviations(part, present, axis, keepdims)
        if mean is None
        else statistics.sum(part**2, axis=axis, keepdims=keepdims)
        for part in parts
    )
    freedom = _count(present, axis, keepdims) - float(ddof)
    return (squares + others[0] if others else squares) / choose(freedom > 0, freedom, no_freedom)


def one_correction(ddof: float, correction: float, function: str) -> float:
    if ddof and correction:
        raise ValueError(f"{function}: ddof and correction mean the same, so give only one.")
    return ddof or correction
