"""Complex transcendental functions. They are written for float64 parts: see `on_demand.in_double`."""

import math
from fractions import Fraction

from ..program import loop, rarely
from ..scalar import Complex, Value, fma, select
from . import exponential, logarithm
from .approximation import split
from .basic import copysign, flip_sign, greater, isinf, isnan, lesser, sign_of, two_product, two_sum
from .coefficients import LN2, LN10
from .complex_arithmetic import choose, has_infinity, is_finite, multiply, reciprocal, scaled
from .exponential import Scale
from .logarithm import HUGE
from .power import safe_scale, sum_of_squares
from .trigonometric import atan2, sin_cos

# Whole exponents up to this are multiplied out, so that `1j ** 2` is exactly -1.
_GREATEST_MULTIPLIED_POWER = 100


def _times_i(z: Complex) -> Complex:
    return Complex(-z.im, z.re)


def _over_i(z: Complex) -> Complex:
    return Complex(z.im, -z.re)


def sqrt(z: Complex) -> Complex:
    a, b = abs(z.re), abs(z.im)
    scale = safe_scale(a, b)
    length = sum_of_squares(a * scale, b * scale).sqrt()
    unscale = select(scale == 1, 1, select(scale < 1, 2.0**350, a.like(2.0**-350)))
    larger = select(has_infinity(z), math.inf, (fma(a, scale, length) * 0.5).sqrt() * unscale)
    smaller = select(isinf(b) | (larger == 0), b, b / (larger + larger))
    left = z.re < 0
    return Complex(select(left, smaller, larger), copysign(select(left, larger, smaller), z.im))


def _grown(factor: Value, near_one: Value, scale: Scale, exponent: Value) -> Value:
    """`factor * near_one * scale`, where the last two are an exponential that alone may overflow."""
    beyond = exponent > exponential.widest_argument(exponent)
    return factor * scale.first * near_one * select(beyond, math.inf, scale.second)


def _exp(z: Complex, sine: Value, cosine: Value) -> Complex:
    near_one, scale = exponential.exp_parts(z.re)
    re, im = (_grown(factor, near_one, scale, z.re) for factor in (cosine, sine))
    no_angle = isnan(sine)
    vanishes = no_angle & (z.re == -math.inf)
    re = select(no_angle & (z.re == math.inf), math.inf, select(vanishes, 0, re))
    return Complex(re, select(z.im == 0, z.im, select(vanishes, select(z.im < 0, -0.0, re), im)))


def exp(z: Complex) -> Complex:
    return _exp(z, *sin_cos(z.im))


def expm1(z: Complex) -> Complex:
    sine, cosine = sin_cos(z.im)
    plain = _exp(z, sine, cosine)
    versine = select(cosine > 0.5, sine * sine / (1 + cosine), 1 - cosine)
    near_zero = fma(exponential.expm1(z.re), cosine, 0 - versine)
    return Complex(select(abs(z.re) < 1, near_zero, plain.re - 1), plain.im)


def _hyperbolic(z: Complex, odd: bool) -> Complex:
    """`sinh(z)` if `odd`, else `cosh(z)`."""
    magnitude = abs(z.re)
    sinh, cosh, scale = exponential.hyperbolic_parts(magnitude)
    sinh = flip_sign(sinh, sign_of(z.re))
    sine, cosine = sin_cos(z.im)
    of_re, of_im = (sinh, cosh) if odd else (cosh, sinh)
    re, im = _grown(cosine, of_re, scale, magnitude), _grown(sine, of_im, scale, magnitude)
    # A zero factor wins over an infinite or NaN one, and an infinite real part over a missing angle.
    re = select((of_re == 0) & isnan(sine), of_re, select(isinf(z.re) & isnan(sine), of_re * math.inf, re))
    zero = flip_sign(select(isnan(of_im), 0, copysign(0, of_im)), sign_of(z.im))
    return Complex(re, select((z.im == 0) | ((of_im == 0) & isnan(sine)), zero, im))


def sinh(z: Complex) -> Complex:
    return _hyperbolic(z, odd=True)


def cosh(z: Complex) -> Complex:
    return _hyperbolic(z, odd=False)


def tanh(z: Complex) -> Complex:
    """`(1 - E^2 + 4i E sin b cos b) / ((1 - E)^2 + 4 E cos(b)^2)`, with `E = exp(-2 |a|)` at most 1."""
    exponent = abs(z.re) * -2
    gap = -exponential.expm1(exponent)
    sine, cosine = sin_cos(z.im)
    weight = exponential.exp(exponent) * 4 * cosine
    norm = fma(weight, cosine, gap * gap)
    re = select(isinf(z.re), 1, select(z.re == 0, 0, fma(-gap, gap, gap + gap) / norm))
    im = select(isinf(z.re) | (z.im == 0), copysign(0, z.im), sine * weight / norm)
    return Complex(copysign(re, z.re), im)


def sin(z: Complex) -> Complex:
    return _over_i(sinh(_times_i(z)))


def cos(z: Complex) -> Complex:
    return cosh(_times_i(z))


def tan(z: Complex) -> Complex:
    return _over_i(tanh(_times_i(z)))


def _log(z: Complex, re_low: Value | None = None) -> Complex:
    """The logarithm of `z + re_low`. The squared modulus is kept in two floats, as it may be close to 1."""
    scale = safe_scale(abs(z.re), abs(z.im))
    a, b = scaled(z, scale)
    (a_square, a_low), (b_square, b_low) = two_product(a, a), two_product(b, b)
    norm, low = two_sum(a_square, b_square)
    low = low + (a_low + b_low)
    if re_low is not None:
        low = fma(re_low * scale, fma(re_low, scale, a + a), low)
    excess = select(norm > 0, low / norm, 0)
    e, f = logarithm.decompose(norm)
    e = e + select(scale == 1, 0, select(scale < 1, 1400, e.like(-1400)))
    re = logarithm.log_of_parts(e, f, fma(excess * -0.5, excess, excess)) * 0.5
    return Complex(select(has_infinity(z), math.inf, re), atan2(z.im, z.re))


def log(z: Complex) -> Complex:
    return _log(z)


def log1p(z: Complex) -> Complex:
    re, re_low = two_sum(z.re, z.re.like(1))
    return _log(Complex(re, z.im), re_low)


def _log_in_base(z: Complex, log_of_base: Fraction) -> Complex:
    high, low = split(1 / log_of_base, z.re)
    return Complex(*(fma(part, high, part * low) for part in log(z)))


def log2(z: Complex) -> Complex:
    return _log_in_base(z, LN2)


def log10(z: Complex) -> Complex:
    return _log_in_base(z, LN10)


def _arcsine_parts(z: Complex) -> tuple[Value, Value]:
    """The side that makes the real part of `asin(z)` an angle with `z.re`, and the imaginary part's size.

    By Kahan's products of `sqrt(1 - z)` and `sqrt(1 + z)`, which never cancel.
    """
    a, b = abs(z.re), abs(z.im)
    # Far out, dividing by 4 avoids overflow and only subtracts log(4).
    far = (a > HUGE) | (b > HUGE)
    shrink = select(far, 0.25, a.like(1))
    minus, plus = (sqrt(Complex(fma(signed, shrink, 1), b * shrink)) for signed in (-a, a))
    side = select(far, b, fma(minus.re, plus.re, minus.im * plus.im))
    height = logarithm.asinh(fma(minus.re, plus.im, minus.im * plus.re))
    height = select(far, height + float(2 * LN2), height)
    return select(a == 0, 1, side), select(has_infinity(z), math.inf, height)


def asin(z: Complex) -> Complex:
    side, height = _arcsine_parts(z)
    return Complex(atan2(z.re, side), copysign(height, z.im))


def acos(z: Complex) -> Complex:
    side, height = _arcsine_parts(z)
    return Complex(atan2(side, z.re), copysign(height, -z.im))


def asinh(z: Complex) -> Complex:
    return _times_i(asin(_over_i(z)))


def acosh(z: Complex) -> Complex:
    angle, height = acos(z)
    return Complex(abs(height), copysign(angle, z.im))


def atanh(z: Complex) -> Complex:
    a, b = abs(z.re), abs(z.im)
    gap = 1 - a
    # Beside the pole b * b underflows, so take the fourth root of the quotient first.
    at_pole = (a == 1) & (b < 2.0**-200)
    quotient = select(at_pole, math.sqrt(2), a * 4) / select(at_pole, b.sqrt(), fma(gap, gap, b * b))
    re = logarithm.log1p(quotient) * select(at_pole, 1, a.like(0.25))
    im = atan2(b + b, fma(-b, b, gap * (1 + a))) * 0.5

    # Far out the real part is that of 1 / z.
    far, larger = (a > HUGE) | (b > HUGE), greater(a, b)
    slope = lesser(b, a) / larger
    re = select(far, select(a < b, slope, 1) / fma(slope, slope, 1) / larger, re)
    re = select(has_infinity(z) | (a == 0), 0, re)
    im = select(isinf(b) | (far & ~isnan(a + b)), math.pi / 2, im)
    return Complex(copysign(re, z.re), copysign(im, z.im))


def atan(z: Complex) -> Complex:
    return _over_i(atanh(_times_i(z)))


def _has_factors_left(count: Value, *_: Value) -> Value:
    return count > 0


def _times(z: Complex, w: Complex) -> Complex:
    """NumPy's whole powers round each product, unlike its `multiply`."""
    return Complex(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


def _square_and_multiply(count: Value, a: Value, b: Value, c: Value, d: Value) -> tuple[Value, ...]:
    product, base, halved = Complex(a, b), Complex(c, d), (count * 0.5).floor()
    return halved, *choose(halved + halved == count, product, _times(product, base)), *_times(base, base)


def _general_power(a: Value, b: Value, c: Value, d: Value) -> Complex:
    logarithm = log(Complex(a, b))
    # A real exponent must not meet an infinite logarithm with its zero.
    result = exp(choose(d == 0, scaled(logarithm, c), multiply(Complex(c, d), logarithm)))
    of_zero = select(c > 0, 0, a.like(math.nan))
    return choose((a == 0) & (b == 0), Complex(of_zero, of_zero), result)


def power(z: Complex, w: Complex) -> Complex:
    whole = (w.im == 0) & (w.re.trunc() == w.re) & (abs(w.re) <= _GREATEST_MULTIPLIED_POWER)
    start = select(whole, abs(w.re), 0), w.re.like(1), w.re.like(0), *choose(w.re < 0, reciprocal(z), z)
    product = Complex(*loop(_has_factors_left, _square_and_multiply, start)[1:3])
    return Complex(*rarely(~(whole & is_finite(product)), _general_power, (*z, *w), product))
