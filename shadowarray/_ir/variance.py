"""The reducer behind `var` and `std`.

An accumulator sums the deviations from its own first element, and their squares. The final subtraction
then cancels at most as many digits as the count has, whatever the mean. Those digits are there to spare:
narrow floats are summed in float64, and float64 in pairs of float64.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from . import dtypes
from .dtypes import DType, NDArray, Shape, float64
from .math.basic import isfinite, two_product, two_sum
from .reduction import Reduction, ScalarReducer, State, trace_reducer
from .scalar import Value, constant, fma, select

Pair = tuple[Value, Value]


def add_pairs(a: Pair, b: Pair) -> Pair:
    high, error = two_sum(a[0], b[0])
    return high, (a[1] + b[1]) + error


def multiply_pairs(a: Pair, b: Pair) -> Pair:
    high, error = two_product(a[0], b[0])
    return high, fma(a[0], b[1], fma(a[1], b[0], error))


def scale_pair(a: Pair, factor: Value) -> Pair:
    high, error = two_product(a[0], factor)
    return high, fma(a[1], factor, error)


def _divide(a: Pair, divisor: Value) -> Pair:
    high = a[0] / divisor
    return high, (fma(-high, divisor, a[0]) + a[1]) / divisor


def _narrow_step(state: State, x: Value) -> State:
    count, origin, first, second = state
    x = x.to(float64)
    origin = select(count == 0, x, origin)
    deviation = x - origin
    return count + 1, origin, first + deviation, fma(deviation, deviation, second)


def _narrow_merge(a: State, b: State) -> State:
    """Move both to the joint mean, so that cancellation never exceeds that of one accumulator's steps."""
    count = a[0] + b[0]
    start = select(a[0] == 0, b[1], a[1])
    origin = start + select(count == 0, 0, fma(b[0], b[1] - start, a[2] + b[2]) / count)
    moved = []
    for n, old_origin, first, second in (a, b):
        shift = old_origin - origin
        new_first = fma(n, shift, first)
        moved.append((new_first, fma(shift, first + new_first, second)))
    return count, origin, moved[0][0] + moved[1][0], moved[0][1] + moved[1][1]


def _narrow_variance(state: State, divisor: Value) -> Value:
    count, _, first, second = state
    spread = fma(-first, first / count, second)
    return select(spread < 0, 0, spread) / divisor


def _wide_step(state: State, x: Value) -> State:
    count, origin, first, first_low, second, second_low = state
    origin = select(count == 0, x, origin)
    deviation = two_sum(x, -origin)
    high, low = deviation
    # A two-sum whose second term is the exact square.
    total = fma(high, high, second)
    added = total - second
    error = (second - (total - added)) + fma(high, high, -added)
    return (
        # An infinite or NaN element makes the count NaN, which tells it from an overflow.
        count + fma(x, 0, 1),
        origin,
        *add_pairs((first, first_low), deviation),
        total,
        second_low + fma(high + high, low, error),
    )


def _wide_merge(a: State, b: State) -> State:
    origin = select(a[0] == 0, b[1], a[1])
    shift = two_sum(select(b[0] == 0, origin, b[1]), -origin)
    first = add_pairs((b[2], b[3]), scale_pair(shift, b[0]))
    second = add_pairs((b[4], b[5]), multiply_pairs(shift, add_pairs((b[2], b[3]), first)))
    return a[0] + b[0], origin, *add_pairs((a[2], a[3]), first), *add_pairs((a[4], a[5]), second)


def _wide_variance(state: State, divisor: Value) -> Value:
    count, first = state[0], two_sum(state[2], state[3])
    excess = multiply_pairs(first, _divide(first, count))
    spread = two_sum(*add_pairs((state[4], state[5]), (-excess[0], -excess[1])))
    high, low = _divide(spread, divisor)
    variance = select(spread[0] < 0, 0 / divisor, high + low)
    return select(isfinite(variance), variance, (count + divisor) * math.inf)


@cache
def variance(dtype: DType, root: bool) -> Reduction:
    """`var`, or `std` if `root`. Its parameter is the count less the correction, as float64."""
    width, step, merge, finish = (
        (6, _wide_step, _wide_merge, _wide_variance)
        if dtype == float64
        else (4, _narrow_step, _narrow_merge, _narrow_variance)
    )
    reducer = ScalarReducer(
        lambda: (constant(0, float64),) * width,
        step,
        merge,
        (lambda state, divisor: finish(state, divisor).sqrt()) if root else finish,
    )

    def numpy(x: NDArray, axes: Shape, divisor: NDArray) -> Any:
        x = x.astype(float64) if dtype in dtypes.HALVES else x
        count = math.prod(x.shape[axis] for axis in axes)
        deviations = x - np.add.reduce(x, axis=axes, keepdims=True) / count
        result = np.add.reduce(deviations * deviations, axis=axes) / divisor
        return np.sqrt(result) if root else result

    return trace_reducer("std" if root else "var", reducer, [dtype], dtype, parameters=[float64], numpy=numpy)
