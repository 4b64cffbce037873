"""Arithmetic on complex numbers, as pairs of reals."""

import math

from ..program import rarely
from ..scalar import Complex, Operand, Value, fma, select
from .basic import copysign, format_of, greater, isfinite, isinf, isnan, lesser
from .power import safe_scale, sum_of_squares


def choose(condition: Value, a: Complex, b: Complex) -> Complex:
    return Complex(select(condition, a.re, b.re), select(condition, a.im, b.im))


def equal(z: Complex, w: Complex) -> Value:
    return (z.re == w.re) & (z.im == w.im)


def conj(z: Complex) -> Complex:
    return Complex(z.re, -z.im)


def multiply(z: Complex, w: Complex) -> Complex:
    """With the roundings of NumPy's vector loop, on a processor that has FMA."""
    return Complex(fma(z.re, w.re, -(z.im * w.im)), fma(z.re, w.im, z.im * w.re))


def larger_part(z: Complex) -> Value:
    return greater(abs(z.re), abs(z.im))


def has_nan(z: Complex) -> Value:
    return isnan(z.re) | isnan(z.im)


def has_infinity(z: Complex) -> Value:
    return isinf(z.re) | isinf(z.im)


def is_finite(z: Complex) -> Value:
    return isfinite(z.re) & isfinite(z.im)


def scaled(z: Complex, factor: Operand) -> Complex:
    return Complex(z.re * factor, z.im * factor)


def _with_larger_real_part(z: Complex, w: Complex) -> tuple[Complex, Complex]:
    """Both operands of a quotient, divided by i if that makes the real part of `w` its larger one."""
    turn = abs(w.re) < abs(w.im)
    return choose(turn, Complex(z.im, -z.re), z), choose(turn, Complex(w.im, -w.re), w)


def _smith_quotient(z: Complex, w: Complex) -> Complex:
    """Divides through by the larger part of `w`, so nothing is squared and a real divisor rounds once."""
    (a, b), (c, d) = _with_larger_real_part(z, w)
    slope = d / c
    norm = fma(d, slope, c)
    return Complex(fma(b, slope, a) / norm, fma(-a, slope, b) / norm)


def _rescaling(z: Complex) -> Value:
    """The factor that keeps sums of the parts from overflowing or losing bits."""
    layout, size = format_of(z.re), larger_part(z)
    tiny = (size < layout.least_normal * 2.0**10) & (size != 0)
    return select(size > layout.greatest / 4, 0.25, select(tiny, 2.0**70, size.like(1)))


def _extreme_quotient(a: Value, b: Value, c: Value, d: Value) -> Complex:
    z, w = Complex(a, b), Complex(c, d)
    z_scale, w_scale = _rescaling(z), _rescaling(w)
    quotient = scaled(_smith_quotient(scaled(z, z_scale), scaled(w, w_scale)), w_scale / z_scale)
    return choose((c == 0) & (d == 0), scaled(z, math.inf), quotient)


def divide(z: Complex, w: Complex) -> Complex:
    layout, top, bottom = format_of(z.re), larger_part(z), larger_part(w)
    least = layout.least_normal * 2.0**10
    extreme = (greater(top, bottom) > layout.greatest / 4) | (bottom < least) | ((top < least) & (top != 0))
    return Complex(*rarely(extreme, _extreme_quotient, (*z, *w), _smith_quotient(z, w)))


def divide_as_numpy(z: Complex, w: Complex) -> Complex:
    """Smith's method with a reciprocal, which rounds more often than `divide` and may overflow sooner."""
    (a, b), (c, d) = _with_larger_real_part(z, w)
    slope = d / c
    quotient = scaled(Complex(a + b * slope, b - a * slope), 1 / (c + d * slope))
    return choose((c == 0) & (d == 0), scaled(z, math.inf), quotient)


def abs_as_numpy(z: Complex) -> Value:
    """The larger part times `sqrt(1 + slope ** 2)`, as in NumPy's vector loop."""
    a, b = abs(z.re), abs(z.im)
    # The operands' order lets a NaN in either through.
    larger, smaller = greater(a, b), lesser(b, a)
    slope = select(larger == 0, smaller, smaller / larger)
    return select(has_infinity(z), math.inf, fma(slope, slope, 1).sqrt() * larger)


def reciprocal(z: Complex) -> Complex:
    return divide(Complex(z.re.like(1), z.re.like(0)), z)


def sign(z: Complex) -> Complex:
    """As in NumPy, one infinite part gives its own direction, and two give NaN."""
    a, b = scaled(z, safe_scale(abs(z.re), abs(z.im)))
    length = sum_of_squares(abs(a), abs(b)).sqrt()
    re = select(isinf(a) & isfinite(b), copysign(1, a), a / length)
    im = select(isinf(b) & isfinite(a), copysign(1, b), b / length)
    return Complex(select(length == 0, 0, re), select(length == 0, 0, im))
