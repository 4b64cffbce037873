"""The functions that the derivatives in the op tables are written in."""

from __future__ import annotations

import math
from typing import Any

from .._calls import dispatch, operands
from .._extensions.special import digamma, expit
from .._ir.dtypes import COMPONENT, float64
from .._ir.numpy_ops import FLOORED_QUOTIENT
from .._runtime import record
from .._runtime.handle import Array
from .._standard import elementwise, searching
from .._standard.elementwise import cos, cosh, exp, hypot, log, log1p, round, sign, sin, sinh, sqrt

__all__ = [
    "cos",
    "cosh",
    "digamma",
    "exp",
    "expit",
    "hypot",
    "log",
    "log1p",
    "round",
    "sign",
    "sin",
    "sinh",
    "sqrt",
]

# The Bernoulli numbers from B2 to B14, which leave an error below 1e-16 from `_TRIGAMMA_SHIFT` on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_TRIGAMMA_SHIFT = 12


def is_complex(x: Array) -> bool:
    return x._dtype in COMPONENT


def conj(x: Array) -> Array:
    return elementwise.conj(x) if x._dtype in COMPONENT else x


def like(x: Array, value: Any) -> Array:
    """An array as it is, or a number as a 0-d array with the dtype and device of `x`."""
    if isinstance(value, Array):
        return value
    return record.full(type(x), x._storage.backend, operands.as_scalar(value, x._dtype, "grad"), ())


def where(condition: Any, x1: Any, x2: Any) -> Array:
    """The standard's, but the condition may come from comparing Python numbers."""
    if type(condition) is not bool:
        return searching.where(condition, x1, x2)
    return like(x1 if isinstance(x1, Array) else x2, x1 if condition else x2)


def unless_below(g: Array, a: Any, b: Any) -> Array:
    """The share of `a` in the gradient of the greater of two, which is half at a tie."""
    return where(a < b, 0, where(a == b, g * 0.5, g))


def over_squares(g: Array, a: Any, b: Any) -> Array:
    """`g / (a**2 + b**2)` without overflow, and 0 at the origin."""
    radius = hypot(a, b)
    return where(radius == 0, 0, g / radius / radius)


def floored_quotient(a: Any, b: Any) -> Array:
    return dispatch.binary(FLOORED_QUOTIENT, a, b)


def root_of_square_less_one(x: Array) -> Array:
    """On the branch of `acosh`. Subtracting keeps the sign of a zero imaginary part, where adding would not."""
    return sqrt(x - -1) * sqrt(x - 1) if is_complex(x) else sqrt(x * x - 1)


def by_base(g: Array, base: Array, exponent: Any) -> Array:
    return where(exponent == 0, 0, g * (exponent * base ** (exponent - 1)))


def by_exponent(g: Array, base: Any, exponent: Array, power: Array) -> Array:
    is_flat = (base == 0) & (elementwise.real(exponent) >= 0)
    if is_complex(exponent):
        is_flat &= elementwise.imag(exponent) == 0
    return g * where(is_flat, 0, power * log(like(power, base)))


def by_direction(g: Array, x: Array, direction: Array) -> Array | None:
    """The derivative of `sign`, which only a complex number can change smoothly."""
    if not is_complex(x):
        return None
    return where(x == 0, 0, (g - conj(g * direction * direction)) / (2 * abs(x)))


def density_over_ndtr(x: Array, log_ndtr: Array) -> Array:
    """Far to the left the two logarithms cancel, and the asymptotic series takes over."""
    t = 1 / (x * x)
    series = -x * (1 + t * (1 + t * (-2 + t * (10 - 74 * t))))
    quotient = exp(x * x * -0.5 - log_ndtr) * (1 / math.sqrt(math.tau))
    return where(x < (-60 if x._dtype is float64 else -10), series, quotient)


def trigamma(x: Array) -> Array:
    """The derivative of `digamma`. It is made of other operations, and so has derivatives of its own."""
    is_reflected = x < 0
    z = where(is_reflected, 1 - x, x)
    t = 1 / (z + _TRIGAMMA_SHIFT)
    square, series = t * t, like(x, _BERNOULLI[-1])
    for number in _BERNOULLI[-2::-1]:
        series = series * square + number
    total = t + square * (0.5 + t * series)
    for step in reversed(range(_TRIGAMMA_SHIFT)):
        total = total + ((z + step) ** -1) ** 2
    return where(is_reflected, (math.pi / sin(math.pi * (x - round(x)))) ** 2 - total, total)
