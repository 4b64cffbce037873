"""Arithmetic on complex numbers, as pairs of reals."""

import math

from ..program import rarely
from ..scalar import Complex, Operand, Value, fma, select
from .basic import copysign, format_of, greater, isfinite, isinf, isnan
from .power import safe_scale, sum_of_squares


def choose(condition: Value, a: Complex, b: Complex) -> Complex:
    return Complex(select(condition, a.re, b.re), select(condition, a.im, b.im))


def equal(z: Complex, w: Complex) -> Value:
    return (z.re == w.re) & (z.im == w.im)


def conj(z: Complex) -> Complex:
    return Complex(z.re, -z.im)


def multiply(z: Complex, w: Complex) -> Complex:
    """Without `fma`, so that it commutes and `z * conj(z)` is real."""
    return Complex(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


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


def _smith_quotient(z: Complex, w: Complex) -> Complex:
    """Divides through by the larger part of `w`, so nothing is squared and a real divisor rounds once."""
    turn = abs(w.re) < abs(w.im)
    (a, b), (c, d) = (choose(turn, Complex(v.im, -v.re), v) for v in (z, w))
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


def reciprocal(z: Complex) -> Complex:
    return divide(Complex(z.re.like(1), z.re.like(0)), z)


def sign(z: Complex) -> Complex:
    """As in NumPy, one infinite part gives its own direction, and two give NaN."""
    a, b = scaled(z, safe_scale(abs(z.re), abs(z.im)))
    length = sum_of_squares(abs(a), abs(b)).sqrt()
    re = select(isinf(a) & isfinite(b), copysign(1, a), a / length)
    im = select(isinf(b) & isfinite(a), copysign(1, b), b / length)
    return Complex(select(length == 0, 0, re), select(length == 0, 0, im))
