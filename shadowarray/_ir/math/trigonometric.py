"""The circular functions and their inverses."""

from ..dtypes import DType, float32, float64
from ..scalar import Value, fma, select
from . import angles, coefficients
from .approximation import horner, polynomial, split
from .basic import clamp, fast_two_sum, flip_sign, greater, lesser, sign_of, signbit, two_product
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
    square = r * r
    # Adding zero to the cube makes the product below -0 for either zero, which keeps the sign of r.
    sine = fma(fma(r, square, 0), polynomial(square, coefficients.SIN[r.dtype]), r)
    # Rounding may carry a float64 past 1. The tests try every float32 near the peak.
    return sine if r.dtype == float32 else clamp(sine, -1, 1)


def sin(x: Value) -> Value:
    return _sine(angles.with_same_sine(x))


def cos(x: Value) -> Value:
    if x.dtype == float32:
        return _sine(angles.with_sine_of_cosine(x))
    # As a shifted sine, a cosine near 1 is off by a rounding that float64 code such as `1 - cos(x)` notices.
    turns, r = angles.rounded_quarter_turns(x)
    square = r * r
    sine = fma(r * square, polynomial(square, coefficients.SIN[x.dtype]), r)
    cosine = fma(square, fma(square, polynomial(square, coefficients.COS[x.dtype]), -0.5), 1)
    return flip_sign(select((turns & 1) != 0, sine, cosine), _top_bit(turns + 1, 1))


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


def atan(x: Value) -> Value:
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
