"""Statistical functions. Sums, means and variances are accurate on every axis and layout."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from .._calls import checks
from .._calls.checks import Axes
from .._calls.dispatch import flat_at_zero
from .._calls.operands import as_array, as_scalar
from .._calls.routes import native
from .._ir import dtypes, reducers
from .._ir.dtypes import KIND, DType, NDArray, Shape
from .._ir.reduction import Reduction
from .._ir.variance import variance
from .._runtime import record, writes
from .._runtime.handle import Array, Default, view
from .._runtime.sharing import Unchanged
from .elementwise import imag, real, sqrt

WIDEST = {"b": dtypes.int64, "i": dtypes.int64, "u": dtypes.uint64}


def reduced_axes(x: Array, axis: Axes, function: str) -> Shape:
    axes = checks.as_axes(axis, len(x._shape), function)
    return axes if len(axes) == 1 else tuple(sorted(axes))


def count_along(x: Array, axes: Shape) -> int:
    return math.prod([x._shape[axis] for axis in axes])


@lru_cache(maxsize=1024)
def reduced_shape(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    return tuple([1 if axis in axes else n for axis, n in enumerate(shape) if keepdims or axis not in axes])


def reduce_with(
    reduction: Reduction,
    x: Array,
    axes: Shape,
    keepdims: bool,
    *,
    parameters: Sequence[NDArray] = (),
    cast_to: DType | None = None,
    positions: DType | None = None,
) -> Array:
    """Record a reduction over checked, sorted axes. See `record.reduce`."""
    shape = reduced_shape(x._shape, axes, bool(keepdims))
    return record.reduce(
        reduction, [x], axes, shape, parameters=parameters, cast_to=cast_to, positions=positions
    )


def check_not_empty(x: Array, axes: Shape, function: str) -> None:
    if count_along(x, axes) == 0:
        raise ValueError(f"{function}: an array of shape {x.shape} has no elements along the axes {axes}.")


def accumulator(x: Array, dtype: DType | None, function: str) -> DType:
    if dtype is not None:
        return checks.as_dtype(dtype, function)
    return WIDEST.get(KIND[x._dtype], x._dtype)


def _floating(x: Array) -> DType:
    return x._dtype if KIND[x._dtype] in "fc" else dtypes.float64


@native("with_options")
def sum(x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """Add up the elements along some axes, by default all.

    The elements are first cast to `dtype`, which by default is 64 bits wide for integers and bool. A float
    result is within 1 ULP of exact, unless the sum cancels very badly.

    Examples
    --------
    >>> float(xp.sum(xp.asarray([1e17, 3.0, -1e17, 4.0])))
    7.0
    """
    x = as_array(x, "sum")
    dtype = accumulator(x, dtype, "sum")
    reduction = reducers.logical(True) if dtype is dtypes.bool_ else reducers.total(dtype)
    return reduce_with(reduction, x, reduced_axes(x, axis, "sum"), keepdims, cast_to=dtype)


@native("with_options")
def prod(x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False) -> Array:
    """Multiply the elements along some axes, by default all. `dtype` is as in `sum`."""
    x = as_array(x, "prod")
    dtype = accumulator(x, dtype, "prod")
    reduction = reducers.logical(False) if dtype is dtypes.bool_ else reducers.product(dtype)
    return reduce_with(reduction, x, reduced_axes(x, axis, "prod"), keepdims, cast_to=dtype)


@native("with_options")
def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The average along some axes, as accurate as `sum`. Integers give float64, and no elements give NaN."""
    x = as_array(x, "mean")
    axes, dtype = reduced_axes(x, axis, "mean"), _floating(x)
    count = np.array(float(count_along(x, axes)))
    return reduce_with(reducers.mean(dtype), x, axes, keepdims, parameters=[count], cast_to=dtype)


def _spread(
    x: Array, axis: Axes, correction: float, ddof: float | None, keepdims: bool, function: str
) -> Array:
    if ddof is not None:
        if correction != 0:
            raise ValueError(f"{function}: ddof is another name for correction. Give only one of them.")
        correction = ddof
    x = as_array(x, function)
    axes, dtype = reduced_axes(x, axis, function), _floating(x)
    if KIND[dtype] == "c":
        with Unchanged():
            total = var(real(x), axis=axes, correction=correction, keepdims=keepdims)
            total += var(imag(x), axis=axes, correction=correction, keepdims=keepdims)
            return flat_at_zero(total, sqrt(total)) if function == "std" else total
    try:
        freedom = count_along(x, axes) - float(correction)
    except (TypeError, ValueError):
        raise TypeError(f"{function}: correction must be a real number, got {correction!r}.") from None
    divisor = np.array(freedom if freedom > 0 else math.nan)
    return reduce_with(
        variance(dtype, function == "std"), x, axes, keepdims, parameters=[divisor], cast_to=dtype
    )


@native("with_options")
def var(
    x: Array,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float | None = None,
) -> Array:
    """The variance along some axes, within 2 ULP however large the mean, from one pass over the data.

    The squared deviations are divided by the count less `correction`. If that is not positive, the result
    is NaN. `ddof` is NumPy's name for `correction`, which xarray uses.
    """
    return _spread(x, axis, correction, ddof, keepdims, "var")


@native("with_options")
def std(
    x: Array,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    ddof: float | None = None,
) -> Array:
    """The standard deviation: the square root of `var`, taken before rounding."""
    return _spread(x, axis, correction, ddof, keepdims, "std")


def _extreme(x: Array, axis: Axes, keepdims: bool, function: str) -> Array:
    x = as_array(x, function)
    axes = reduced_axes(x, axis, function)
    checks.check_kind(x._dtype, "biuf", function)
    check_not_empty(x, axes, function)
    return reduce_with(reducers.extreme(x._dtype, function == "max"), x, axes, keepdims)


@native("with_options")
def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The greatest element along some axes. NaN wins, and +0 is above -0."""
    return _extreme(x, axis, keepdims, "max")


@native("with_options")
def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The least element along some axes. NaN wins, and -0 is below +0."""
    return _extreme(x, axis, keepdims, "min")


def _cumulative(
    x: Array,
    axis: int | None,
    dtype: DType | None,
    initial: int | None,
    reducer: Callable[[DType], Reduction],
    function: str,
) -> Array:
    x = as_array(x, function)
    if x.ndim == 0:
        x = view(x, (1,), (1,), x._offset)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{function}: an array of shape {x.shape} needs an axis.")
    axis = checks.as_axis(axis or 0, x.ndim, function)
    dtype = accumulator(x, dtype, function)
    checks.check_kind(dtype, "iufc", function)
    result = record.scan(reducer(dtype), x, axis)
    if initial is None:
        return result
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    first = record.full(
        Default.cls, x._storage.backend, as_scalar(initial, dtype, function), (*before, 1, *after)
    )
    return writes.concat([first, result], axis, (*before, x.shape[axis] + 1, *after), dtype)


@native("with_options")
def cumulative_sum(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """The running sum along an axis, each as accurate as `sum`. `include_initial` puts a 0 first.

    Examples
    --------
    >>> xp.cumulative_sum(xp.asarray([1, 2, 3]), include_initial=True)
    Array([0, 1, 3, 6], dtype=int64)
    """
    return _cumulative(
        x, axis, dtype, 0 if include_initial else None, reducers.running_total, "cumulative_sum"
    )


@native("with_options")
def cumulative_prod(
    x: Array, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Array:
    """The running product along an axis. `include_initial` puts a 1 first."""
    return _cumulative(
        x, axis, dtype, 1 if include_initial else None, reducers.running_product, "cumulative_prod"
    )
