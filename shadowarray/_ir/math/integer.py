"""Integer operations whose edge cases differ between processors. All give NumPy's results."""

from ..dtypes import float32, float64
from ..program import loop
from ..scalar import Value, select


def floor_divide(a: Value, b: Value) -> Value:
    """Division by zero gives zero, and the least value over -1 wraps."""
    signed = a.dtype.kind == "i"
    traps = (b == 0) | (b == -1) if signed else b == 0
    divisor = select(traps, 1, b)
    if a.dtype.itemsize < 8:
        # No processor divides vectors of integers, and a float this wide never rounds up to a whole quotient.
        wide = float64 if a.dtype.itemsize == 4 else float32
        quotient = (a.to(wide) / divisor.to(wide)).floor().to(a.dtype)
    else:
        quotient = a.quot(divisor)
        if signed:
            rounded_up = (quotient * divisor != a) & ((a ^ divisor) < 0)
            quotient = select(rounded_up, quotient - 1, quotient)
    return select(traps, -a & b if signed else 0, quotient)


def remainder(a: Value, b: Value) -> Value:
    return select(b == 0, 0, a - floor_divide(a, b) * b)


def reciprocal(x: Value) -> Value:
    return select(abs(x) == 1, x, 0)


def sign(x: Value) -> Value:
    positive = (x > 0).to(x.dtype)
    return select(x < 0, -1, positive) if x.dtype.kind == "i" else positive


def _within_width(count: Value) -> Value:
    return count.unsigned() < 8 * count.dtype.itemsize


def left_shift(x: Value, count: Value) -> Value:
    return select(_within_width(count), x << (count & (8 * x.dtype.itemsize - 1)), 0)


def right_shift(x: Value, count: Value) -> Value:
    top = 8 * x.dtype.itemsize - 1
    if x.dtype.kind == "i":
        return x >> select(_within_width(count), count, top)
    return select(_within_width(count), x >> (count & top), 0)


def _has_bits_left(product: Value, base: Value, exponent: Value) -> Value:
    return exponent > 0


def _square_and_multiply(product: Value, base: Value, exponent: Value) -> tuple[Value, Value, Value]:
    halved = (exponent.unsigned() >> 1).bitcast(exponent.dtype)
    return select((exponent & 1) != 0, product * base, product), base * base, halved


def power(base: Value, exponent: Value) -> Value:
    """Wraps on overflow. Callers refuse negative exponents, which give 1 here."""
    return loop(_has_bits_left, _square_and_multiply, (base.like(1), base, exponent))[0]
