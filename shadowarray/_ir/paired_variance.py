"""The variance of narrow floats in pairs of float32, for devices whose float64 is slow.

As in `variance.py`, an accumulator sums deviations from an origin, and their squares. A pair has 48 bits, of which
`MAX_STEPS` steps cost 9 in roundings and 9 in cancellation. Squares would leave float32's range, so a state holds
everything times a power of two that brings its largest element near 1. Whatever then underflows cannot matter:
elements that differ at all differ by a ULP of that largest one.

The count is a float32, so a state takes at most 2^24 elements.
"""

from __future__ import annotations

from .dtypes import float32, float64
from .math.basic import fast_two_sum, lesser, two_sum
from .reduction import ScalarReducer, State
from .scalar import Value, constant, fma, select
from .variance import Pair, add_pairs, multiply_pairs, scale_pair

_ONE, _EXPONENT = 0x3F800000, 0x7F800000


def _sum(a: Pair, b: Pair) -> Pair:
    """With a small low part, which would otherwise grow with each step and round more coarsely."""
    return fast_two_sum(*add_pairs(a, b))


def _rescaled(state: State, scale: Value) -> tuple[Value, Value, Pair, Pair]:
    """The count, the origin and the two sums, for a scale that is no greater than the state's."""
    old_scale, count, origin, first, first_low, second, second_low = state
    bits = scale.bits() - old_scale.bits() + _ONE
    ratio = select(bits < 0, 0, bits).bitcast(float32)
    square = ratio * ratio
    return count, origin * ratio, (first * ratio, first_low * ratio), (second * square, second_low * square)


def _step(state: State, x: Value) -> State:
    # An infinity or a NaN gets the scale 0, and so makes the sums NaN.
    scale = lesser((_EXPONENT - (x.bits() & _EXPONENT)).bitcast(float32), state[0])
    count, origin, first, second = _rescaled(state, scale)
    x = x * scale
    origin = select(count == 0, x, origin)
    high, low = deviation = two_sum(x, -origin)
    square = high * high
    square_low = fma(high + high, low, fma(high, high, -square))
    return scale, count + 1, origin, *_sum(first, deviation), *_sum(second, (square, square_low))


def _merge(a: State, b: State) -> State:
    """Move both to the joint mean. No element is nearer to that than its float32 is, so little cancels."""
    scale = lesser(a[0], b[0])
    sides = (count_a, origin_a, first_a, _), (count_b, origin_b, first_b, _) = [
        _rescaled(state, scale) for state in (a, b)
    ]
    count, start = count_a + count_b, select(count_a == 0, origin_b, origin_a)
    origin = start + fma(count_b, origin_b - start, first_a[0] + first_b[0]) / select(count == 0, 1, count)
    firsts, seconds = [], []
    for n, old_origin, first, second in sides:
        shift = two_sum(old_origin, -origin)
        firsts.append(add_pairs(first, scale_pair(shift, n)))
        seconds.append(add_pairs(second, multiply_pairs(shift, add_pairs(first, firsts[-1]))))
    return scale, count, origin, *two_sum(*add_pairs(*firsts)), *_sum(*seconds)


def widened(*state: Value) -> State:
    """The state in float64 that `variance.py` keeps for narrow floats."""
    scale, count, origin, first, first_low, second, second_low = (each.to(float64) for each in state)
    # The reciprocal of a power of two.
    unit = ((2046 << 52) - scale.bits()).bitcast(float64)
    return count, origin * unit, (first + first_low) * unit, (second + second_low) * unit * unit


REDUCER = ScalarReducer(
    lambda: (constant(2.0**127, float32), *[constant(0, float32)] * 6), _step, _merge, lambda state: state[5]
)
