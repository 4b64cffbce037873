"""The circular functions and their inverses."""

from ..dtypes import DType, float32, float64
from ..scalar import TABLE_BITS, TABLE_SIZE, Value, fma, lookup, select
from . import angles, coefficients
from .approximation import horner, polynomial, split
from .basic import (
    clamp,
    fast_two_sum,
    flip_sign,
    format_of,
    greater,
    lesser,
    sign_of,
    signbit,
    two_fma,
    two_product,
)
from .coefficients import PI

# Lambert's continued fraction for the tangent, cut short: tan(x) = (x + x^3 N(x^2)) / (1 + x^2 D(x^2)).
_TAN_NUMERATOR: dict[DType, tuple[float, ...]] = {
    float32: (-1 / 9, 1 / 945),
    float64: (-7 / 51, 1 / 255, -2 / 69615, 1 / 34459425),
}
_TAN_DENOMINATOR: dict[DType, tuple[float, ...]] = {
    float32: (-4 / 9, 1 / 63),
    float64: (-8 / 17, 7 / 255, -4 / 9945, 1 / 765765),
}


def _sine(r: Value) -> Value:
    """For a float32. The tests try every one near the peak, where rounding could carry it past 1."""
    square = r * r
    # Adding zero to the cube makes the product below -0 for either zero, which keeps the sign of r.
    return fma(fma(r, square, 0), polynomial(square, coefficients.SIN[r.dtype]), r)


def _sine_from_table(step: Value, r: Value, r_low: Value) -> Value:
    """`sin(step * pi / 16 + r + r_low)` in float64, by the addition formula."""
    sine, cosine = lookup(coefficients.SINES, step), lookup(coefficients.COSINES, step)
    head, lost = two_fma(cosine, r, sine)
    low = fma(lookup(coefficients.COSINES_LOW, step), r, lookup(coefficients.SINES_LOW, step))
    square = r * r
    even = sine * horner(square, coefficients.COS_STEP[float64])
    curve = fma(sine - head, horner(square, [-term for term in coefficients.SIN_STEP[float64]]), even)
    return flip_sign(head + fma(square, curve, fma(cosine, r_low, low) + lost), _top_bit(step, TABLE_BITS))


def sin(x: Value) -> Value:
    if x.dtype == float32:
        return _sine(angles.with_same_sine(x))
    return flip_sign(_sine_from_table(*angles.steps(x)), sign_of(x))


def cos(x: Value) -> Value:
    if x.dtype == float32:
        return _sine(angles.with_sine_of_cosine(x))
    step, r, r_low = angles.steps(x)
    return _sine_from_table(step + TABLE_SIZE // 2, r, r_low)


def _top_bit(bits: Value, position: int) -> Value:
    return (bits >> position) << 8 * bits.dtype.itemsize - 1


def sin_cos(x: Value) -> tuple[Value, Value]:
    """Both from one reduction, each within 1 ULP."""
    turns, r, r_low = angles.quarter_turns(x)
    square, square_low = two_product(r, r)
    head, head_low = fast_two_sum(x.like(1), square * -0.5)
    sine = r + fma(r * square, polynomial(square, coefficients.SIN[x.dtype]), r_low * head)
    small = fma(-r, r_low, fma(square_low, -0.5, head_low))
    cosine = head + fma(square * square, polynomial(square, coefficients.COS[x.dtype]), small)
    odd = (turns & 1) != 0
    return (
        flip_sign(select(odd, cosine, sine), _top_bit(turns, 1) ^ sign_of(x)),
        flip_sign(select(odd, sine, cosine), _top_bit(turns + 1, 1)),
    )


def tan(x: Value) -> Value:
    turns, r, r_low = angles.quarter_turns(x)
    square = r * r
    sine_tail = fma(r * square, horner(square, _TAN_NUMERATOR[x.dtype]), r_low)
    cosine_tail = fma(square, horner(square, _TAN_DENOMINATOR[x.dtype]), -r * r_low)
    odd = (turns & 1) != 0
    top, top_tail = select(odd, 1, r), select(odd, cosine_tail, sine_tail)
    bottom, bottom_tail = select(odd, r, 1), select(odd, sine_tail, cosine_tail)
    inverse = 1 / (bottom + bottom_tail)
    rough = (top + top_tail) * inverse
    residual = fma(-rough, bottom, top) + fma(-rough, bottom_tail, top_tail)
    return flip_sign(fma(residual, inverse, rough), _top_bit(turns, 0) ^ sign_of(x))


def _after_quarter_turns(turns: Value, u: Value, square: Value, terms: tuple[float, ...]) -> Value:
    """`turns * pi / 2 + u + u * square * P(square)`."""
    high, low = split(PI / 2, u)
    return fma(turns, high, u + fma(u * square, polynomial(square, terms), turns * low))


def _arcsine_square(x: Value) -> Value:
    """`x * x` up to a half, and beyond it the squared sine of half the angle to the pole."""
    return lesser(x * x, fma(abs(x), -0.5, 0.5))


def asin(x: Value) -> Value:
    square, steep = _arcsine_square(x), abs(x) > 0.5
    u = select(steep, square.sqrt() * -2, abs(x))
    angle = _after_quarter_turns(select(steep, x.like(1), 0), u, square, coefficients.ASIN[x.dtype])
    return flip_sign(angle, sign_of(x))


def acos(x: Value) -> Value:
    square, steep = _arcsine_square(x), abs(x) > 0.5
    one = flip_sign(x.like(1), sign_of(x))
    u = select(steep, square.sqrt() * (one + one), -x)
    return _after_quarter_turns(select(steep, 1 - one, 1), u, square, coefficients.ASIN[x.dtype])


def _atan_from_table(magnitude: Value) -> Value:
    """`atan(c) + atan((x - c) / (1 + x c))` in float64, where `c` is `x` rounded to two bits, or 0, or 16."""
    # Up to here `x - c` is exact, and from here on the result is the same.
    x, last_bit = lesser(2.0**56, magnitude), format_of(magnitude).fraction_bits - 1
    step = clamp(x, 0.1, 16).unsigned() + (1 << last_bit - 1) >> last_bit
    c = lookup(coefficients.SLOPES, step)
    top, (bottom, bottom_low) = x - c, two_fma(x, c, x.like(1))
    inverse = 1 / bottom
    t = top * inverse
    residual, square = fma(-t, bottom_low, fma(-t, bottom, top)), t * t
    head, lost = fast_two_sum(lookup(coefficients.ANGLES, step), t)
    low = fma(residual, fma(-square, inverse, inverse), lookup(coefficients.ANGLES_LOW, step) + lost)
    return head + fma(t * square, horner(square, coefficients.ATAN_STEP[float64]), low)


def atan(x: Value) -> Value:
    if x.dtype == float64:
        return flip_sign(_atan_from_table(abs(x)), sign_of(x))
    steep = abs(x) > 1
    u = select(steep, -1 / abs(x), abs(x))
    angle = _after_quarter_turns(select(steep, x.like(1), 0), u, u * u, coefficients.ATAN[x.dtype])
    return flip_sign(angle, sign_of(x))


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    steep = run < rise
    # The operands' order lets a NaN in either through. Two zeros and two infinities have no quotient.
    slope = select(rise == run, select(rise == 0, 0, x.like(1)), lesser(run, rise) / greater(rise, run))
    u = flip_sign(select(steep, -slope, slope), sign_of(x))
    turns = select(steep, 1, select(signbit(x), x.like(2), 0))
    return flip_sign(_after_quarter_turns(turns, u, slope * slope, coefficients.ATAN[x.dtype]), sign_of(y))
