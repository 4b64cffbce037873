"""Logarithms, and the inverse hyperbolic functions. All write their argument as `2 ** e * (1 + f)`."""

import math
from fractions import Fraction

from ..dtypes import float32, float64
from ..program import rarely
from ..scalar import TABLE_BITS, Value, fma, lookup, select
from . import coefficients
from .approximation import horner, polynomial, split
from .basic import (
    fast_two_sum,
    flip_sign,
    format_of,
    greater,
    isfinite,
    sign_of,
    two_fma,
    two_product,
    two_sum,
)
from .coefficients import LN2, LN10
from .exponential import exp_pair

# Above this, adding 1 changes no float, and squaring still fits a float32.
HUGE = 2.0**60
# Where the first of the table's steps starts.
_LEAST_IN_TABLE = 47 / 64


def _exponent(shifted: Value, like: Value) -> Value:
    """The signed number in the exponent field of `shifted`, as a float."""
    layout = format_of(like)
    if like.dtype == float32:
        return (shifted >> layout.fraction_bits).to(float32)
    # AVX2 can neither shift nor convert signed 64-bit integers.
    biased = (shifted.unsigned() >> layout.fraction_bits) ^ like.like(2.0**52 + 2048).unsigned()
    return biased.bitcast(like.dtype) - (2.0**52 + 2048)


def _exponent_and_significand(x: Value, least: float) -> tuple[Value, Value]:
    """Of a normal number, with a significand from `least` up to twice that."""
    shifted = x.bits() - x.like(least).bits()
    significand = x.bits() - (shifted & -1 << format_of(x).fraction_bits)
    return _exponent(shifted, x), significand.bitcast(x.dtype)


def _of_unusual(x: Value, least: float) -> tuple[Value, Value]:
    """The same for any number. A logarithm that is not finite is in the exponent."""
    subnormal = x < format_of(x).least_normal
    e, significand = _exponent_and_significand(select(subnormal, x * 2.0**60, x), least)
    e = select(x < math.inf, select(subnormal, e - 60, e), x)
    return select(x > 0, e, select(x == 0, x.like(-math.inf), math.nan)), significand


def _is_unusual(x: Value) -> Value:
    least, infinity = x.like(format_of(x).least_normal).unsigned(), x.like(math.inf).unsigned()
    return x.unsigned() - least >= infinity - least


def _decompose_unusual(x: Value) -> tuple[Value, Value]:
    e, significand = _of_unusual(x, math.sqrt(0.5))
    return e, significand - 1


def decompose(x: Value) -> tuple[Value, Value]:
    """`e` and `f`, with `1 + f` within a factor of sqrt(2) of 1. A logarithm that is not finite is in `e`."""
    e, significand = _exponent_and_significand(x, math.sqrt(0.5))
    e, f = rarely(_is_unusual(x), _decompose_unusual, (x,), (e, significand - 1))
    return e, f


def _from_table(e: Value, significand: Value, longer: bool) -> tuple[Value, Value]:
    """A float64 logarithm as a sum, with about 12 more bits than a float holds, or 18 if `longer`."""
    shifted = significand.unsigned() - e.like(_LEAST_IN_TABLE).unsigned()
    step = shifted >> format_of(e).fraction_bits - TABLE_BITS
    # The constants are so short that these two are exact.
    r = fma(significand, lookup(coefficients.INVERSES, step), -1)
    ln2 = math.floor(LN2 * 2**42) / 2**42
    whole = fma(e, ln2, lookup(coefficients.LOGARITHMS, step))
    head, lost = fast_two_sum(whole, r)
    low = fma(e, float(LN2 - Fraction(ln2)), lookup(coefficients.LOGARITHMS_LOW, step)) + lost
    if not longer:
        total, lost = two_fma(r * -0.5, r, head)
        return total, fma(r * r * r, polynomial(r, coefficients.LOG_STEP[float64]), low + lost)
    third, third_low = split(Fraction(1, 3), r)
    factor, factor_low = two_fma(r, third, r.like(-0.5))
    factor_low = fma(r, horner(r, (third_low, *coefficients.LONG_LOG_STEP[float64])), factor_low)
    square, square_low = two_product(r, r)
    total, lost = two_fma(square, factor, head)
    return fast_two_sum(total, fma(square, factor_low, fma(square_low, factor, low + lost)))


def _sum_unusual(x: Value, longer: bool = False) -> tuple[Value, Value]:
    e, significand = _of_unusual(x, _LEAST_IN_TABLE)
    high, low = _from_table(e, significand, longer)
    return select(isfinite(e), high, e), select(isfinite(e), low, 0)


def _longer_sum_unusual(x: Value) -> tuple[Value, Value]:
    return _sum_unusual(x, longer=True)


def _log_as_sum(x: Value, longer: bool = False) -> tuple[Value, Value]:
    usual = _from_table(*_exponent_and_significand(x, _LEAST_IN_TABLE), longer)
    high, low = rarely(_is_unusual(x), _longer_sum_unusual if longer else _sum_unusual, (x,), usual)
    return high, low


def _in_base(x: Value, log_of_base: Fraction) -> Value:
    (high, low), (factor, factor_low) = _log_as_sum(x), split(1 / log_of_base, x)
    return fma(high, factor, fma(low, factor, high * factor_low))


def _tail(f: Value, wide: bool = False) -> tuple[Value, Value]:
    """Two factors of `log1p(f) - f`, for `f` from `decompose`, or if `wide`, between -1/4 and 1/2."""
    if f.dtype == float32:
        return f * f, polynomial(f, (coefficients.LOG1P if wide else coefficients.LOG)[f.dtype])
    # A division saves a dozen terms. With this ratio, f - ratio = ratio * f / 2.
    half = f * 0.5
    ratio = f / (half + 1)
    square = ratio * ratio
    return ratio, fma(square, polynomial(square, coefficients.LOG_RATIO[f.dtype]), -half)


def log(x: Value) -> Value:
    if x.dtype == float64:
        high, low = _log_as_sum(x)
        return high + low
    e, f = decompose(x)
    return fma(e, float(LN2), fma(*_tail(f), f))


def log_of_parts(e: Value, f: Value, correction: Value, wide: bool = False) -> Value:
    """`log(2 ** e * (1 + f)) + correction`, for a small correction."""
    high, low = split(LN2, f)
    return fma(e, high, f + fma(*_tail(f, wide), fma(e, low, correction)))


def _log_of_significand(f: Value, log_of_base: Fraction, correction: Value | None = None) -> Value:
    high, low = split(1 / log_of_base, f)
    small = f * low if correction is None else fma(f, low, correction)
    first, second = _tail(f)
    return fma(f, high, fma(first * second, float(1 / log_of_base), small))


def log2(x: Value) -> Value:
    if x.dtype == float64:
        return _in_base(x, LN2)
    e, f = decompose(x)
    return e + _log_of_significand(f, LN2)


def log10(x: Value) -> Value:
    if x.dtype == float64:
        return _in_base(x, LN10)
    e, f = decompose(x)
    high, low = split(LN2 / LN10, x)
    return fma(e, high, _log_of_significand(f, LN10, e * low))


def log_pair(x: Value) -> tuple[Value, Value]:
    """`log(x)` as a sum of two floats, with at least ten more bits than one holds."""
    if x.dtype == float64:
        return _log_as_sum(x, longer=True)
    e, f = decompose(x)
    half = f * 0.5
    inverse = 1 / (half + 1)
    ratio = f * inverse
    ratio_low = fma(-ratio, half, f - ratio) * inverse
    square, square_low = two_product(ratio, ratio)
    cube, cube_low = two_product(square, ratio)
    cube_low = fma(square_low, ratio, cube_low)

    twelfth, twelfth_low = split(Fraction(1, 12), x)
    rest = polynomial(square, coefficients.LOG_PAIR[x.dtype])
    factor = fma(square, rest, twelfth)
    factor_low = fma(square, rest, twelfth - factor) + fma(square_low, rest, twelfth_low)
    term, term_low = two_product(cube, factor)

    ln2, ln2_low = split(LN2, x)
    head = fma(e, ln2, ratio)
    head_low = fma(e, ln2_low, fma(e, ln2, -head) + ratio)
    total, total_low = fast_two_sum(head, term)
    slope = polynomial(square, (1, 1 / 4, 1 / 16))
    low = fma(ratio_low, slope, fma(cube, factor_low, fma(cube_low, factor, term_low)))
    return total, low + (head_low + total_low)


def _decompose_successor_unusual(x: Value) -> tuple[Value, Value]:
    return _decompose_unusual(x + 1)


def _decompose_successor(x: Value) -> tuple[Value, Value]:
    """`e` and `f` of `1 + x`. The wide range of `f` is the one in which it is exact."""
    shifted = (x + 1).bits() - x.like(0.75).bits()
    scale = (x.like(1).bits() - (shifted & -1 << format_of(x).fraction_bits)).bitcast(x.dtype)
    usual = _exponent(shifted, x), fma(x, scale, scale - 1)
    e, f = rarely(~((x > -1) & (x < HUGE)), _decompose_successor_unusual, (x,), usual)
    return e, f


def log1p(x: Value) -> Value:
    e, f = _decompose_successor(x)
    result = fma(e, float(LN2), fma(*_tail(f, wide=True), f))
    return (result.unsigned() | sign_of(x)).bitcast(x.dtype)


def log1p_plus(x: Value, correction: Value) -> Value:
    """`log1p(x) + correction`, for a small correction."""
    return log_of_parts(*_decompose_successor(x), correction, wide=True)


def _log1p_of_sum(larger: Value, smaller: Value, root: Value, residual: Value, x: Value) -> Value:
    """`log1p(larger + smaller)`, where one term holds `root`, whose square is short by `residual`.

    For a huge `x`, the result is `log(2 x)` instead.
    """
    total, low = fast_two_sum(larger, smaller)
    twice_root = greater(format_of(x).least_normal, root + root)
    correction = fma(low, twice_root, residual) / fma(total, twice_root, twice_root)
    return log1p_plus(select(x > HUGE, x, total), select(x > HUGE, float(LN2), correction))


def asinh(x: Value) -> Value:
    magnitude = abs(x)
    root = fma(x, x, 1).sqrt()
    excess = root - 1
    residual = fma(-excess, excess, fma(x, x, excess * -2))
    return flip_sign(_log1p_of_sum(magnitude, excess, root, residual, magnitude), sign_of(x))


def acosh(x: Value) -> Value:
    excess = x - 1
    root = (excess * (x + 1)).sqrt()
    residual = fma(excess, excess, fma(-root, root, excess + excess))
    return select(x < 1, math.nan, _log1p_of_sum(root, excess, root, residual, x))


def atanh(x: Value) -> Value:
    magnitude = abs(x)
    gap, gap_low = fast_two_sum(x.like(1), -magnitude)
    twice = magnitude + magnitude
    ratio = twice / gap
    residual = fma(-ratio, gap_low, fma(-ratio, gap, twice))
    # The residual counts 1 / (1 + |x|) times, which a parabola gives closely enough.
    correction = select(gap > 0, residual * polynomial(magnitude, (1, -5 / 6, 1 / 3)), 0)
    return flip_sign(log1p_plus(ratio, correction) * 0.5, sign_of(x))


def logaddexp(a: Value, b: Value) -> Value:
    larger, smaller = select(a < b, b, a), select(a < b, a, b)
    gap, gap_low = two_sum(smaller, -larger)
    # Equal infinities have no difference.
    ratio, ratio_low = exp_pair(select(a == b, 0, gap), select(a == b, 0, gap_low))
    return larger + log1p_plus(ratio, ratio_low * fma(ratio, -0.5, 1))
