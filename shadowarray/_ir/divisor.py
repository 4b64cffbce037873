"""Division by a number that is fixed for a whole kernel, as a multiplication and a shift."""

from .scalar import Value


def magic_and_shift(divisor: int, bits: int = 32) -> tuple[int, int]:
    """Constants for `divide`, for a divisor in [1, 2**(bits - 1)).

    The true multiplier, `2**(bits + shift) // divisor + 1`, takes one bit more than a register has. `magic`
    is the multiplier less that leading bit, which `divide` makes up for by adding the numerator.
    """
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << bits) // divisor + 1, shift


def divide(numerator: Value, magic: Value, shift: Value) -> Value:
    """The quotient of a 32- or 64-bit numerator in [0, 2**(bits - 1)], in the numerator's dtype."""
    unsigned = numerator.unsigned()
    return ((unsigned.mulhi(magic.unsigned()) + unsigned) >> shift.unsigned()).bitcast(numerator.dtype)
