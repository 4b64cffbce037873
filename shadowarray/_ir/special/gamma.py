"""The logarithm of the gamma function, and its derivative."""

import math
from fractions import Fraction

from ..dtypes import float64
from ..math.approximation import polynomial
from ..math.logarithm import decompose, log, log_of_parts
from ..math.trigonometric import sin, tan
from ..program import rarely
from ..scalar import Value, fma, select
from . import coefficients as coefficients

# From here on, the asymptotic forms hold.
_LARGE = 8


def _gammaln_unreflected(x: Value) -> Value:
    """For `x >= -1/2`. Below a half it is `gammaln(x + 1) - log|x|`."""
    large, small = x >= _LARGE, x < 0.5
    above_one = select(small, x, x - 1)
    t = select(large, 1, above_one - 1) / select(large, x, above_one + 3)
    logarithm = log_of_parts(*decompose(abs(x)), select(large, x.like(-1), 0))
    zeros = fma(above_one, above_one, -above_one)
    centre = fma(zeros, polynomial(t, coefficients.GAMMALN[x.dtype]), select(small, -logarithm, 0))
    constant = float(coefficients.LOG_ROOT_TWO_PI - Fraction(1, 2))
    rest = fma(t, polynomial(t * t, coefficients.GAMMALN_TAIL[x.dtype]), constant)
    return select(large, fma(x - 0.5, logarithm, rest), centre)


def _gammaln_reflected(x: Value) -> Value:
    """The two terms cancel near the zeros, which float64 has the digits for when the result is narrower."""
    wide = x.to(float64)
    sine = sin((wide - wide.rint()) * math.pi)
    result = -log(abs(wide * sine) * (1 / math.pi)) - _gammaln_unreflected(abs(wide))
    return select(x == -math.inf, x, select(sine == 0, math.inf, result).to(x.dtype))


def gammaln(x: Value) -> Value:
    return rarely(x < -0.5, _gammaln_reflected, (x,), (_gammaln_unreflected(x),))[0]


def _digamma_unreflected(x: Value) -> Value:
    """For an `x` that is not negative."""
    large = x >= _LARGE
    t = select(large, 1, x - 2) / select(large, x, x + 4)
    root = float(x.dtype.type(float(coefficients.DIGAMMA_ROOT)))
    root_low = float(coefficients.DIGAMMA_ROOT - Fraction(root))
    slope = polynomial(t, coefficients.DIGAMMA[x.dtype])
    centre = fma(x - root, slope, slope * -root_low) / x
    rest = t * fma(t, polynomial(t * t, coefficients.DIGAMMA_TAIL[x.dtype]), -0.5)
    return select(large, log_of_parts(*decompose(x), rest), centre)


def _digamma_reflected(x: Value) -> Value:
    wide = x.to(float64)
    fraction = wide - wide.rint()
    result = _digamma_unreflected(1 + abs(wide)) - math.pi / tan(fraction * math.pi)
    return select(fraction == 0, math.nan, result).to(x.dtype)


def digamma(x: Value) -> Value:
    return rarely(x < 0, _digamma_reflected, (x,), (_digamma_unreflected(x),))[0]
