"""Small exact helpers that the other modules share."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from ..scalar import Operand, Value, fma, select

_Choice = TypeVar("_Choice")


def isnan(x: Value) -> Value:
    return x != x


def isinf(x: Value) -> Value:
    return abs(x) == math.inf


def isfinite(x: Value) -> Value:
    return abs(x) < math.inf


def signbit(x: Value) -> Value:
    return x.bits() < 0


def copysign(magnitude: Operand, sign: Value) -> Value:
    return (abs(sign.like(magnitude)).bits() | (sign.bits() & sign.like(-0.0).bits())).bitcast(sign.dtype)


def minimum(a: Value, b: Value) -> Value:
    """The lesser value. NaN wins, and -0 is below +0."""
    if a.dtype.kind != "f":
        return select(a < b, a, b)
    # The two choices differ only for zeros and NaN, where the union of their bits is -0 or a NaN.
    return (select(a < b, a, b).bits() | select(b < a, b, a).bits()).bitcast(a.dtype)


def maximum(a: Value, b: Value) -> Value:
    """The greater value. NaN wins, and +0 is above -0."""
    return -minimum(-a, -b) if a.dtype.kind == "f" else select(a > b, a, b)


def two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded sum, and what must be added to it to get the exact one."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def fast_two_sum(larger: Value, smaller: Value) -> tuple[Value, Value]:
    """`two_sum` for operands ordered by magnitude."""
    total = larger + smaller
    return total, smaller - (total - larger)


def two_product(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded product, and what must be added to it to get the exact one."""
    product = a * b
    return product, fma(a, b, -product)


def two_fma(a: Value, b: Operand, larger: Value) -> tuple[Value, Value]:
    """`a * b + larger` and what its rounding lost, if `larger` is zero or within a factor of 2 of the sum."""
    total = fma(a, b, larger)
    return total, fma(a, b, larger - total)


def lesser(a: Operand, b: Value) -> Value:
    """`minimum` in one instruction: it gives `b` if either is NaN."""
    return select(b.like(a) < b, a, b)


def greater(a: Operand, b: Value) -> Value:
    """`maximum` in one instruction: it gives `b` if either is NaN."""
    return select(b < a, a, b)


def clamp(x: Value, low: float, high: float) -> Value:
    """The nearest value between two bounds. NaN stays."""
    return lesser(high, greater(low, x))


def sign_of(x: Value) -> Value:
    """The sign bit alone, as an unsigned integer."""
    return x.unsigned() & x.like(-0.0).unsigned()


def flip_sign(x: Value, sign: Value) -> Value:
    """`x`, negated where `sign`, which is zero but for its top bit, has that bit set."""
    return (x.unsigned() ^ sign).bitcast(x.dtype)


class Format(NamedTuple):
    """The layout and range of a float dtype."""

    fraction_bits: int
    bias: int
    least_normal: float
    greatest: float


def format_of(x: Value) -> Format:
    info = np.finfo(x.dtype)
    return Format(info.nmant, info.maxexp - 1, float(info.smallest_normal), float(info.max))


def by_width(x: Value, single: _Choice, double: _Choice) -> _Choice:
    """`single` if `x` has 32 bits, and `double` if it has 64."""
    return single if x.dtype.itemsize == 4 else double


def binade(x: Value) -> Value:
    """The greatest power of two that is at most `|x|`, or zero for a subnormal."""
    return (x.unsigned() & x.like(math.inf).unsigned()).bitcast(x.dtype)
