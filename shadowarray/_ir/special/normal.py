"""The error function, the normal distribution, and their inverses."""

import math

from ..math import exponential
from ..math.approximation import polynomial
from ..math.basic import by_width, flip_sign, lesser, sign_of, two_product, two_sum
from ..math.logarithm import decompose, log, log_of_parts
from ..program import rarely
from ..scalar import Value, fma, select
from . import coefficients as coefficients

# The inverses leave their usual polynomial where -log(1 - x^2) exceeds this: one uniform draw in 800.
_INVERSE_TAIL = 6


def erf(x: Value) -> Value:
    magnitude = lesser(by_width(x, 4, 6), abs(x))
    centre = fma(magnitude, polynomial(x * x, coefficients.ERF[x.dtype]), magnitude)
    tail = 1 - exponential.exp(polynomial(magnitude - 1, coefficients.ERF_TAIL[x.dtype]))
    return flip_sign(select(magnitude < 1, centre, tail), sign_of(x))


def _over_gaussian(magnitude: Value, centre: int, terms: tuple[float, ...]) -> Value:
    """`P((x - centre) / (x + centre)) / (x + centre)`, free of the rounding errors in the fractions."""
    shifted, shifted_low = two_sum(magnitude, magnitude.like(centre))
    inverse = 1 / shifted
    inverse_low = inverse * fma(-inverse, shifted_low, fma(-inverse, shifted, 1))
    value = polynomial(fma(inverse_low, -2 * centre, fma(inverse, -2 * centre, 1)), terms)
    return fma(value, inverse, value * inverse_low)


def _times_gaussian(factor: Value, magnitude: Value, rate: float) -> Value:
    """`factor * exp(-rate * magnitude ** 2)`, with the square taken exactly."""
    capped = lesser(math.sqrt(by_width(factor, 120, 760) / rate), magnitude)
    reduced = exponential.reduce(*two_product(capped, capped * -rate))
    return reduced.scale().times(fma(factor, reduced.head + reduced.tail(), factor))


def erfc(x: Value) -> Value:
    magnitude = lesser(by_width(x, 11, 28), abs(x))
    tail = _times_gaussian(_over_gaussian(magnitude, 3, coefficients.ERFC[x.dtype]), magnitude, 1)
    return select(x < 0, 2 - tail, select(x == 0, 1, tail))


def _normal_tail(x: Value) -> tuple[Value, Value]:
    """`ndtr(-|x|)`, and that over `exp(-x^2 / 2)`."""
    # Past the cap, the ratio's logarithm is lost beside x^2 / 2.
    ratio = _over_gaussian(lesser(2.0**30, abs(x)), 4, coefficients.NDTR[x.dtype])
    ratio = select(x == 0, 0.5, ratio)
    return _times_gaussian(ratio, abs(x), 0.5), ratio


def ndtr(x: Value) -> Value:
    tail, _ = _normal_tail(x)
    return select(x < 0, tail, 1 - tail)


def log_ndtr(x: Value) -> Value:
    """Both sides share one logarithm: of the ratio on the left, and of `1 - tail` on the right."""
    tail, ratio = _normal_tail(x)
    rest = 1 - tail
    # What that subtraction lost counts 1 / (1 - tail) times, which a parabola gives closely enough.
    lost = ((1 - rest) - tail) * polynomial(tail, (1, 1, 2))
    logarithm = log_of_parts(*decompose(select(x < 0, ratio, rest)), select(x < 0, 0, lost))
    return select(x < 0, fma(x * -0.5, x, logarithm), -abs(logarithm))


def _inverse_tail(w: Value, scaled: Value) -> Value:
    root = scaled.sqrt()
    magnitude = fma(root, polynomial(1 / w.sqrt().sqrt() - 7 / 16, coefficients.ERFINV_TAIL[w.dtype]), root)
    return select(w == math.inf, w, magnitude)


def _inverse(x: Value, gap: Value, square_of_scale: int) -> Value:
    """`scale * erfinv(x / scale)`, given `gap = 1 - (x / scale) ** 2`."""
    w = -log(gap)
    usual = fma(abs(x), polynomial(w, coefficients.ERFINV[x.dtype]), abs(x))
    (magnitude,) = rarely(w > _INVERSE_TAIL, _inverse_tail, (w, w * square_of_scale), (usual,))
    return flip_sign(magnitude, sign_of(x))


def erfinv(x: Value) -> Value:
    # Adding zero drops the sign of -0, as SciPy does.
    return _inverse(x + 0, fma(-x, x, 1), 1)


def ndtri(p: Value) -> Value:
    return _inverse(fma(p, math.sqrt(8), -math.sqrt(2)), fma(p * -4, p, p * 4), 2)
