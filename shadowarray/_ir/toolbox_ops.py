"""The ops behind `FixedDivisor` and `precision.unpack`."""

from functools import partial

import numpy as np

from . import casts, dtypes
from .divisor import divide
from .dtypes import DType, int32, uint32
from .op import Cost, Op
from .scalar import Value, select


def _floor_quotient(x: Value, magic: Value, shift: Value, divisor: Value) -> Value:
    """`x // divisor`, from the int32 constants of the divisor's magnitude."""
    if x.dtype == uint32:
        # Adding the numerator could carry out of 32 bits, so take the first step of the shift beforehand.
        high, first = x.mulhi(magic.unsigned()), select(shift == 0, shift, 1)
        return (high + ((x - high) >> first.unsigned())) >> (shift - first).unsigned()
    if x.dtype.kind == "u":
        return divide(x.to(int32), magic, shift).to(x.dtype)
    opposite = divisor.to(int32) >> 31
    inverted = x.to(int32) ^ opposite
    numerator = inverted - opposite
    # Below zero, n // d == ~(~n // d). The least value negates to itself, and then counts as 2**31.
    negative = (numerator & inverted) >> 31
    return (divide(numerator ^ negative, magic, shift) ^ negative).to(x.dtype)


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
