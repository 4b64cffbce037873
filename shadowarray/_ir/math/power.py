"""Powers and `hypot`."""

import math

from ..dtypes import float64
from ..program import rarely
from ..scalar import Value, fma, select
from .basic import by_width, flip_sign, format_of, greater, isinf, lesser, sign_of, two_product
from .exponential import exp_of_sum
from .logarithm import log_pair


def _general_power(x: Value, y: Value) -> Value:
    log, log_low = log_pair(abs(x))
    product, product_low = two_product(y, log)
    magnitude = select(log == 0, 1, exp_of_sum(product, fma(y, log_low, product_low)))
    whole, half = y.trunc() == y, y * 0.5
    signed = select(whole & (half.trunc() != half), flip_sign(magnitude, sign_of(x)), magnitude)
    return select((x < 0) & (x > -math.inf) & ~whole, math.nan, signed)


def _short_power(x: Value, y: Value) -> Value:
    """For a whole `y` from -8 to 8, by products in two floats, unless their low parts may be out of range."""
    count = abs(y)
    # The count is 2 (2 a + b) + c, where a is 0, 1 or 2.
    quarter = (count * 0.25).floor()
    square, square_low = two_product(x, x)
    high, low = select(quarter == 2, square, select(quarter == 1, x, 1)), select(quarter == 2, square_low, 0)
    count = fma(quarter, -4, count)
    for has_bit in (count >= 2, (count == 1) | (count == 3)):
        square, square_low = two_product(high, high)
        square_low = fma(high + high, low, square_low)
        factor = select(has_bit, x, 1)
        high, low = two_product(square, factor)
        low = fma(square_low, factor, low)
    inverse = 1 / high
    result = select(y < 0, fma(fma(-inverse, low, fma(-inverse, high, 1)), inverse, inverse), high + low)
    limit = by_width(x, 2.0**90, 2.0**900)
    in_range = (abs(high) > 1 / limit) & (abs(high) < limit)
    return rarely(~in_range, _general_power, (x, y), (result,))[0]


def power(x: Value, y: Value) -> Value:
    """Three routes, of which a constant exponent takes one: 0 to 4, other small integers, and the rest."""
    whole = y.trunc() == y
    plain = whole & (y >= 0) & (y <= 4)
    # Plain products get the special cases right, and up to the fourth power stay within a float32's 2 ULP.
    square, square_low = two_product(x, x)
    factor = select(y == 4, square, select((y == 1) | (y == 3), x, 1))
    product = select(y >= 2, square, 1) * factor
    if x.dtype == float64:
        restored = fma(square, factor, square_low * (y - 2) * factor)
        product = select(abs(product) < select(y > 2, math.inf, y.like(0)), restored, product)
    short = whole & (abs(y) <= 8)
    (result,) = rarely(short & ~plain, _short_power, (x, y), (product,))
    return rarely(~short, _general_power, (x, y), (result,))[0]


def sum_of_squares(a: Value, b: Value) -> Value:
    """Of two magnitudes, in either order with the same rounding."""
    larger, smaller = greater(a, b), lesser(b, a)
    return fma(larger, larger, smaller * smaller)


def safe_scale(a: Value, b: Value) -> Value:
    """A power of two that brings two magnitudes to where the larger one's square keeps all its bits."""
    limit, step = by_width(a, (2.0**30, 2.0**-90), (2.0**400, 2.0**-700))
    larger = greater(a, b)
    return select(larger > limit, step, select(larger < 1 / limit, 1 / step, a.like(1)))


def _scaled_hypot(a: Value, b: Value) -> Value:
    scale = safe_scale(a, b)
    return select(isinf(a) | isinf(b), math.inf, sum_of_squares(a * scale, b * scale).sqrt() / scale)


def hypot(x: Value, y: Value) -> Value:
    total = sum_of_squares(abs(x), abs(y))
    in_range = (total > format_of(x).least_normal * 2.0**10) & (total < math.inf)
    return rarely(~in_range, _scaled_hypot, (abs(x), abs(y)), (total.sqrt(),))[0]
