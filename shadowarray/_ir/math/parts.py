"""Functions that take a number apart: a float into its fraction and exponent, an integer into its bits and factors."""

from __future__ import annotations

import numpy as np

from ..program import loop
from ..scalar import Value, fma, select
from .basic import by_width, clamp, copysign, format_of, isfinite


def _power_of_two(exponent: Value, like: Value) -> Value:
    """For a whole float within the normal exponents."""
    layout = format_of(like)
    return ((exponent.to(like.bits().dtype) + layout.bias) << layout.fraction_bits).bitcast(like.dtype)


def _normalised(x: Value) -> tuple[Value, Value]:
    """A number that is not subnormal, and the power of two that it was multiplied by. That is a multiple of 3."""
    is_tiny, steps = abs(x) < 2.0 ** -by_width(x, 60, 600), by_width(x, 90, 900)
    return select(is_tiny, x * 2.0**steps, x), select(is_tiny, x.like(steps), 0)


def exponent(x: Value) -> Value:
    """That of `frexp`, as a float."""
    layout, (moved, steps) = format_of(x), _normalised(x)
    field = (abs(moved).bits() >> layout.fraction_bits) - (layout.bias - 1)
    return select(isfinite(x) & (x != 0), field.to(x.dtype) - steps, 0)


def fraction(x: Value) -> Value:
    layout, (moved, _) = format_of(x), _normalised(x)
    bits = (moved.bits() & (1 << layout.fraction_bits) - 1) | (layout.bias - 1) << layout.fraction_bits
    return select(isfinite(x) & (x != 0), copysign(bits.bitcast(x.dtype), x), x)


def scaled(x: Value, power: Value) -> Value:
    """`ldexp` for a whole float. Only the second product can round."""
    layout = format_of(x)
    wanted = clamp(exponent(x) + power, -layout.bias - layout.fraction_bits - 3, layout.bias + 3)
    last = (wanted * 0.5).floor()
    return fraction(x) * _power_of_two(wanted - last, x) * _power_of_two(last, x)


def cbrt(x: Value) -> Value:
    """Newton's method for the inverse root needs no division. A last step on the root has an exact residual."""
    layout, (moved, steps) = format_of(x), _normalised(x)
    size = abs(moved)
    # A third of the bits, taken from 4/3 of those of 1, is within 6% of the inverse root.
    one = float(layout.bias << layout.fraction_bits)
    guess = 4 / 3 * one - 0.067 * 2.0**layout.fraction_bits - size.bits().to(x.dtype) * (1 / 3)
    inverse = guess.to(size.bits().dtype).bitcast(x.dtype)
    for _ in range(by_width(x, 3, 4)):
        inverse = fma(inverse * (1 / 3), fma(size * inverse * -inverse, inverse, 1), inverse)
    root = size * inverse * inverse
    square = root * root
    residual = fma(square, root, -size) + fma(root, root, -square) * root
    root = fma(residual, inverse * inverse * (-1 / 3), root)
    root = select(steps == 0, root, root * 2.0 ** -by_width(x, 30, 300))
    return select(isfinite(x) & (x != 0), copysign(root, x), x)


def _magnitude(x: Value) -> Value:
    return select(x < 0, -x, x).unsigned() if x.dtype.kind == "i" else x


def bit_count(x: Value) -> Value:
    """Of the magnitude. Neighbouring counts are added in fields that double in width."""
    count, width, everything = _magnitude(x), 1, int(np.iinfo(_magnitude(x).dtype).max)
    while width < 8 * x.dtype.itemsize:
        mask = everything // ((1 << width) + 1)
        count, width = (count & mask) + ((count >> width) & mask), 2 * width
    return count.to(x.dtype)


def _has_remainder(a: Value, b: Value) -> Value:
    return b != 0


def _euclid(a: Value, b: Value) -> tuple[Value, Value]:
    return b, a - a.quot(select(b == 0, 1, b)) * b


def gcd(a: Value, b: Value) -> Value:
    return loop(_has_remainder, _euclid, (_magnitude(a), _magnitude(b)))[0].to(a.dtype)


def lcm(a: Value, b: Value) -> Value:
    divisor = gcd(a, b).to(_magnitude(a).dtype)
    return (_magnitude(a).quot(select(divisor == 0, 1, divisor)) * _magnitude(b)).to(a.dtype)
