"""The exponential and the hyperbolic functions. All write `x = n log 2 + r`, with `|r| <= log(2) / 2`."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..dtypes import float32, float64
from ..scalar import TABLE_BITS, TABLE_SIZE, Value, fma, lookup, select
from . import coefficients
from .approximation import horner, polynomial, rounder, split
from .basic import by_width, clamp, fast_two_sum, flip_sign, format_of, lesser, sign_of, two_fma, two_product
from .coefficients import LN2


class Scale(NamedTuple):
    """A power of two, with twice the range of a float, as two factors."""

    first: Value
    second: Value

    def times(self, x: Value) -> Value:
        """The product, which rounds only if it is subnormal."""
        return x * self.first * self.second


class Reduced(NamedTuple):
    """`x = n log 2 + head + low`, where `head` is exact. `biased` has `n` and an offset in its low bits."""

    biased: Value
    head: Value
    low: Value

    def scale(self) -> Scale:
        """`2 ** n`, for the usual offset."""
        return _scale(self.biased)

    def tail(self) -> Value:
        """`expm1(head + low) - head`."""
        r = self.head + self.low
        return fma(r * r, polynomial(r, coefficients.EXPM1[r.dtype]), self.low)


def _nearest_multiple(x: Value, inverse: float, offset: int) -> tuple[Value, Value]:
    biased = fma(x, inverse, rounder(x, offset))
    return biased.unsigned(), biased - rounder(x, offset)


def _power_of_two(exponent_field: Value, like: Value) -> Value:
    return (exponent_field << format_of(like).fraction_bits).bitcast(like.dtype)


def _scale(biased: Value) -> Scale:
    dtype = by_width(biased, float32, float64)
    shift = np.finfo(dtype).nmant
    first = (biased >> 1) << shift
    return Scale(first.bitcast(dtype), ((biased << shift) - first).bitcast(dtype))


def reduce(x: Value, x_low: Value | None = None, offset: int | None = None) -> Reduced:
    """Reduce `x + x_low`, for `|x|` up to `widest_argument`. The usual offset is the one `scale` needs."""
    biased, n = _nearest_multiple(x, float(1 / LN2), 2 * format_of(x).bias if offset is None else offset)
    high, low = split(LN2, x)
    return Reduced(biased, fma(n, -high, x), n * -low if x_low is None else fma(n, -low, x_low))


def widest_argument(x: Value) -> float:
    """The greatest magnitude whose exponential a `Scale` can hold."""
    return by_width(x, 174.0, 1416.0)


def _clamped(x: Value) -> Value:
    return clamp(x, -widest_argument(x), widest_argument(x))


def _nearest_step(x: Value, inverse: float) -> tuple[Value, Value]:
    """`_nearest_multiple` in sixteenths, for a float64."""
    shift = rounder(x, 2 * format_of(x).bias * TABLE_SIZE) / TABLE_SIZE
    biased = fma(x, inverse, shift)
    return biased.unsigned(), biased - shift


def _from_table(step: Value, head: Value, a: Value, b: float, small: Value | None) -> tuple[Value, Scale]:
    """`2 ** (step / 16) * exp(head + a * b + small)`. Only the last addition rounds by a noticeable part of a ULP."""
    power, low = lookup(coefficients.POWERS_OF_TWO, step), lookup(coefficients.POWERS_OF_TWO_RATIO, step)
    low = fma(a, b, low if small is None else low + small)
    r = head + low
    high, lost = two_fma(power, head, power)
    tail = fma(r * r, horner(r, coefficients.EXP_STEP[float64]), low)
    return high + fma(power, tail, lost), _scale(step >> TABLE_BITS)


def exp_parts(x: Value, x_low: Value | None = None) -> tuple[Value, Scale]:
    """`exp(x)` as a number near 1 and its scale. A float64 may come with a small `x_low` to add."""
    x = _clamped(x)
    high, low = split(LN2, x)
    if x.dtype == float64:
        step, n = _nearest_step(x, float(1 / LN2))
        return _from_table(step, fma(n, -high, x), n, -low, x_low)
    biased, n = _nearest_multiple(x, float(1 / LN2), 2 * format_of(x).bias)
    r = fma(n, -low, fma(n, -high, x))
    return polynomial(r, (1, 1, *coefficients.EXP[x.dtype])), _scale(biased)


def exp(x: Value) -> Value:
    near_one, scale = exp_parts(x)
    return scale.times(near_one)


def exp2(x: Value) -> Value:
    widest = by_width(x, 250.0, 2040.0)
    x = clamp(x, -widest, widest)
    high, low = split(LN2, x)
    if x.dtype == float64:
        step, n = _nearest_step(x, 1.0)
        head, head_low = two_product(x - n, x.like(high))
        near_one, scale = _from_table(step, head, x - n, low, head_low)
        return scale.times(near_one)
    biased, n = _nearest_multiple(x, 1.0, 2 * format_of(x).bias)
    r = fma(x - n, high, (x - n) * low)
    return _scale(biased).times(polynomial(r, (1, 1, *coefficients.EXP[x.dtype])))


def exp_pair(x: Value, x_low: Value) -> tuple[Value, Value]:
    """`exp(x + x_low)` within 0.8 ULP, and what its rounding lost. Where `x` is huge, `x_low` is ignored."""
    reduced = reduce(_clamped(x), select(abs(x) < widest_argument(x), x_low, 0))
    high, low = fast_two_sum(x.like(1), reduced.head)
    high, low = fast_two_sum(high, low + reduced.tail())
    return reduced.scale().times(high), reduced.scale().times(low)


def exp_of_sum(x: Value, x_low: Value) -> Value:
    """The first result of `exp_pair`, and in float64 a better one."""
    if x.dtype == float32:
        return exp_pair(x, x_low)[0]
    near_one, scale = exp_parts(x, select(abs(x) < widest_argument(x), x_low, 0))
    return scale.times(near_one)


def expm1(x: Value) -> Value:
    # Half the result comes first, as the last power of two does not fit a float.
    reduced = reduce(clamp(x, -40, by_width(x, 89, 710)), offset=format_of(x).bias - 1)
    scale = _power_of_two(reduced.biased, x)
    half = fma(scale, reduced.tail(), fma(scale, reduced.head, scale - 0.5))
    return select(abs(x) < 2.0**-60, x, half + half)


def hyperbolic_parts(magnitude: Value) -> tuple[Value, Value, Scale]:
    """The sinh and cosh of a number that is not negative, both over a common scale."""
    layout = format_of(magnitude)
    reduced = reduce(lesser(widest_argument(magnitude), magnitude))
    r = reduced.head + reduced.low
    square, terms = r * r, coefficients.EXPM1[r.dtype]
    even = square * horner(square, terms[::2])
    odd = fma(square * r, horner(square, terms[1::2]), reduced.low)
    # The falling exponential weighs 4 ** -n / 2 beside the rising one's 1 / 2.
    falling = select(magnitude < 40, _power_of_two(5 * layout.bias - 1 - (reduced.biased << 1), r), 0)
    total, difference = 0.5 + falling, 0.5 - falling
    sinh = fma(total, reduced.head, difference) + fma(total, odd, difference * even)
    cosh = 0.5 + fma(difference, reduced.head, fma(difference, odd, fma(total, even, falling)))
    return sinh, cosh, reduced.scale()


def sinh(x: Value) -> Value:
    scaled, _, scale = hyperbolic_parts(abs(x))
    return flip_sign(scale.times(scaled), sign_of(x))


def cosh(x: Value) -> Value:
    _, scaled, scale = hyperbolic_parts(abs(x))
    return scale.times(scaled)


def tanh(x: Value) -> Value:
    """By the addition formula, from `tanh(r)` and `tanh(n log(2) / 2) = (2^n - 1) / (2^n + 1)`."""
    magnitude = lesser(by_width(x, 10, 20), abs(x))
    biased, n = _nearest_multiple(magnitude, float(2 / LN2), format_of(x).bias)
    r = fma(n, -float(LN2 / 2), magnitude)
    square = r * r
    cube, terms = r * square, polynomial(square, coefficients.TANH[x.dtype])
    # log(2) happens to round well enough in float32 alone.
    left_out = float(LN2 - Fraction(float(LN2))) / 2
    t = fma(cube, terms, r) if x.dtype == float32 else r + fma(cube, terms, n * -left_out)
    power = _power_of_two(biased, x)
    below, above = power - 1, power + 1
    # The plain quotient errs by 2.5 ULP, so divide only to find the distance from a rough guess.
    guess = lesser(1, magnitude)
    excess = fma(t, fma(-guess, below, above), fma(-guess, above, below))
    return flip_sign(guess + excess / fma(t, below, above), sign_of(x))
