"""The derivatives of reductions and scans, by the name of their reducer."""

from __future__ import annotations

import math
from typing import Any

from .._calls.operands import in_dtype
from .._ir.dtypes import Shape
from .._runtime import record
from .._runtime.handle import Array
from .._standard import statistics, utility
from .._standard.creation import position_dtype
from .._standard.joining import joined
from .._standard.manipulation import broadcast_view, flip, permute_dims, reshape, slice_along, with_size
from .step import Operation, Rule
from .views import zeros_beside
from .vocabulary import conj, like, where


def _axes(step: Operation) -> Shape:
    axes: Shape = step.attr[1]
    return axes


def _count(step: Operation) -> int:
    return math.prod([step.shapes[0][axis] for axis in _axes(step)])


def _kept(step: Operation, y: Array, *_: Any) -> Array:
    """An array of the result's shape, with the reduced axes."""
    return reshape(y, statistics.reduced_shape(step.shapes[0], _axes(step), True))


def _sum(step: Operation, g: Array) -> Array:
    return broadcast_view(_kept(step, g), step.shapes[0])


def _mean(step: Operation, g: Array) -> Array:
    return _sum(step, g / _count(step))


def _extreme(step: Operation, g: Array, x: Array, y: Array) -> Array:
    """Ties share the gradient equally."""
    wins = x == _kept(step, y)
    ties = statistics.sum(wins, axis=_axes(step), dtype=position_dtype(_count(step)), keepdims=True)
    return _kept(step, g) / in_dtype(ties, g._dtype) * wins


def _deviations(step: Operation, x: Array) -> Array:
    return x - statistics.mean(x, axis=_axes(step), keepdims=True)


def _var(step: Operation, g: Array, x: Array, b: float) -> Array:
    return _kept(step, g * (2 / b)) * _deviations(step, x)


def _std(step: Operation, g: Array, x: Array, b: float, y: Array) -> Array:
    return _kept(step, where(y == 0, 0, g / (y * b))) * _deviations(step, x)


def _products_before(x: Array, axis: int) -> Array:
    running = statistics.cumulative_prod(x, axis=axis, include_initial=True)
    return slice_along(running, axis, 0, x._shape[axis])


def products_of_others(x: Array) -> Array:
    """Along the last axis. Dividing the whole product instead would fail at a zero, and at an underflow."""
    last = x.ndim - 1
    return _products_before(x, last) * flip(_products_before(flip(x, axis=last), last), axis=last)


def _prod(step: Operation, g: Array, x: Array) -> Array:
    axes = _axes(step)
    order = (*[axis for axis in range(x.ndim) if axis not in axes], *axes)
    turned = permute_dims(x, order)
    others = reshape(products_of_others(reshape(turned, (-1, _count(step)))), turned._shape)
    return _kept(step, g) * conj(permute_dims(others, tuple(map(order.index, range(x.ndim)))))


def _cumulative_sum(step: Operation, g: Array) -> Array:
    axis = step.attr[1]
    return flip(statistics.cumulative_sum(flip(g, axis=axis), axis=axis), axis=axis)


def _cumulative_prod(step: Operation, g: Array, x: Array, y: Array) -> Array:
    axis, x, y = step.attr[1], conj(x), conj(y)
    if utility.all(y != 0):
        return _cumulative_sum(step, g * y) / x
    # Without dividing: `g[i] + x[i + 1] * g[i + 1] + x[i + 1] * x[i + 2] * g[i + 2] + ...`, by doubling.
    size = x._shape[axis]

    def later(values: Array, distance: int) -> Array:
        end = zeros_beside(values, with_size(x._shape, axis, distance))
        return joined([slice_along(values, axis, distance, size), end], axis, "grad")

    factors, distance = later(x, 1), 1
    while distance < size:
        g, factors, distance = (
            g + factors * later(g, distance),
            factors * later(factors, distance),
            2 * distance,
        )
    ones = broadcast_view(like(y, 1), with_size(x._shape, axis, 1))
    return g * joined([ones, slice_along(y, axis, 0, size - 1)], axis, "grad")


def _before_live(step: Operation, live: Array, *_: Any) -> Array:
    return _cumulative_sum(step, record.cast(live, position_dtype(live.size))) != 0


RULES = {
    "sum": Rule(_sum, spread=_kept),
    "mean": Rule(_mean, spread=_kept),
    "prod": Rule(_prod, spread=_kept),
    "max": Rule(_extreme, spread=_kept),
    "min": Rule(_extreme, spread=_kept),
    "var": Rule(_var, spread=_kept),
    "std": Rule(_std, spread=_kept),
    "cumulative_sum": Rule(_cumulative_sum, spread=_before_live),
    "cumulative_prod": Rule(_cumulative_prod, spread=_before_live),
}
