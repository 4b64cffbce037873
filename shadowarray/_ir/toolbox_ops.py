"""The ops behind `FixedDivisor` and `precision.unpack`."""

from functools import partial

import numpy as np

from . import casts, dtypes
from .divisor import divide
from .dtypes import DType
from .op import Cost, Op
from .scalar import Value, select


def _divide_narrow(numerator: Value, magic: Value, shift: Value) -> Value:
    """`divide` for a numerator that fills half of its dtype, from the constants for 32 bits. It needs no `mulhi`."""
    n, bits = numerator.unsigned(), 4 * numerator.dtype.itemsize
    narrow = (((magic.unsigned() - 1) >> (32 - bits)) + 1).to(n.dtype)
    return ((((n * narrow) >> bits) + n) >> shift.to(n.dtype)).bitcast(numerator.dtype)


def _floor_quotient(x: Value, magic: Value, shift: Value, divisor: Value) -> Value:
    """`x // divisor`, from the constants of the divisor's magnitude, which are int32 or int64."""
    wide = dtypes.int16 if x.dtype.itemsize == 1 else magic.dtype
    quotient = divide if x.dtype.itemsize == wide.itemsize else _divide_narrow
    if x.dtype.kind == "u" and x.dtype.itemsize == wide.itemsize:
        # Adding the numerator could carry out of the top bit, so take the first step of the shift beforehand.
        high, first = x.mulhi(magic.unsigned()), select(shift == 0, shift, 1)
        return (high + ((x - high) >> first.unsigned())) >> (shift - first).unsigned()
    if x.dtype.kind == "u":
        return quotient(x.to(wide), magic, shift).to(x.dtype)
    top = 8 * wide.itemsize - 1
    opposite = divisor.to(wide) >> top
    inverted = x.to(wide) ^ opposite
    numerator = inverted - opposite
    # Below zero, n // d == ~(~n // d). The least value negates to itself, and then counts as 2**top.
    negative = (numerator & inverted) >> top
    return (quotient(numerator ^ negative, magic, shift) ^ negative).to(x.dtype)


FIXED_FLOOR_DIVIDE = Op(
    "fixed_floor_divide",
    4,
    {"iu": _floor_quotient},
    lambda x, magic, shift, divisor: np.floor_divide(x, divisor),
    numpy_exact="iu",
    cost=Cost.MEDIUM,
)
FIXED_REMAINDER = Op(
    "fixed_remainder",
    4,
    {"iu": lambda x, magic, shift, divisor: x - _floor_quotient(x, magic, shift, divisor) * divisor},
    lambda x, magic, shift, divisor: np.remainder(x, divisor),
    numpy_exact="iu",
    cost=Cost.MEDIUM,
)

# Each reads a uint16 as the bits of a half.
HALF_FROM_BITS: dict[DType, Op] = dtypes.table(
    lambda dtype: Op(f"{dtype}_from_bits", 1, {"u": partial(casts.from_memory, dtype=dtype)}, rounds=False),
    dtypes.HALVES,
)
