"""Float operations that have one right answer, but no primitive."""

import math

from .. import casts
from ..dtypes import DType
from ..program import loop, rarely
from ..scalar import Value, fma, select
from .basic import binade, copysign, format_of, greater, isfinite, isnan


def sign(x: Value) -> Value:
    return select(abs(x) > 0, copysign(1, x), abs(x))


def pow_half(x: Value) -> Value:
    """`x ** 0.5`, which differs from `sqrt` at -0 and -inf."""
    return select(x == -math.inf, math.inf, abs(x.sqrt()))


def _step_toward(x: Value, toward: Value, bits: Value, toward_bits: Value) -> Value:
    """The bits that follow those of `x`, if it differs from `toward`."""
    least = (toward_bits & (1 << 8 * bits.dtype.itemsize - 1)) | 1
    return select(x == 0, least, select((x < toward) ^ (x < 0), bits + 1, bits - 1))


def _unless_unordered_or_equal(x: Value, toward: Value, stepped: Value) -> Value:
    return select(isnan(x) | isnan(toward), math.nan, select(x == toward, toward, stepped))


def nextafter(x: Value, toward: Value) -> Value:
    stepped = _step_toward(x, toward, x.unsigned(), toward.unsigned())
    return _unless_unordered_or_equal(x, toward, stepped.bitcast(x.dtype))


def nextafter_half(dtype: DType, x: Value, toward: Value) -> Value:
    stepped = _step_toward(x, toward, casts.to_memory(x, dtype), casts.to_memory(toward, dtype))
    return _unless_unordered_or_equal(x, toward, casts.from_memory(stepped, dtype))


def _short_fmod(x: Value, y: Value) -> Value:
    """For positive operands whose quotient fits the significand: it is then right, or one too high."""
    rest = fma(-(x / y).trunc(), y, x)
    return select(rest < 0, rest + y, rest)


def _is_unreduced(x: Value, y: Value, significand: Value) -> Value:
    return x >= y


def _reduce_leading_bits(x: Value, y: Value, significand: Value) -> tuple[Value, Value, Value]:
    multiple = significand * (binade(x) * 2.0 ** (1 - format_of(x).fraction_bits))
    return _short_fmod(x, greater(multiple, y)), y, significand


def _long_fmod(x: Value, y: Value) -> Value:
    layout = format_of(x)
    normal = select(y < layout.least_normal, y * 2.0**layout.fraction_bits, y)
    start = select(isfinite(x) & (y > 0), x, math.nan)
    return loop(_is_unreduced, _reduce_leading_bits, (start, y, normal / binade(normal)))[0]


def fmod(a: Value, b: Value) -> Value:
    """The exact remainder of truncating division, with the sign of `a`."""
    x, y = abs(a), abs(b)
    usual = select(x < y, x, _short_fmod(x, y))
    (magnitude,) = rarely(x / y >= 2.0 ** format_of(x).fraction_bits, _long_fmod, (x, y), (usual,))
    return copysign(magnitude, a)


def _opposes(rest: Value, b: Value) -> Value:
    return (rest != 0) & ((rest.bits() ^ b.bits()) < 0)


def remainder(a: Value, b: Value) -> Value:
    rest = fmod(a, b)
    return copysign(select(_opposes(rest, b), rest + b, rest), b)


def _whole_quotient(a: Value, b: Value, rest: Value) -> Value:
    nearly_whole = (a - rest) / b
    nearly_whole = select(_opposes(rest, b), nearly_whole - 1, nearly_whole)
    below = nearly_whole.floor()
    return select(nearly_whole - below > 0.5, below + 1, below)


def floored_quotient(a: Value, b: Value) -> Value:
    """NumPy's `//`, which follows Python at the infinities."""
    return copysign(
        select(b == 0, a / b, _whole_quotient(a, b, fmod(a, b))), (a.bits() ^ b.bits()).bitcast(a.dtype)
    )


def floor_divide(a: Value, b: Value) -> Value:
    """NumPy's roundings for finite operands; with an infinity or a zero divisor, the plain quotient."""
    rest = fmod(a, b)
    whole = _whole_quotient(a, b, rest)
    quotient = abs(a) / abs(b)
    magnitude = select(isfinite(rest) & isfinite(b), whole, quotient)
    return copysign(magnitude, (a.bits() ^ b.bits()).bitcast(a.dtype))
