"""Integer division by a number that is known beforehand, as a multiplication and a shift."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .._array import array
from .._backends.cpu.backend import CPU
from .._backends.settings import settings
from .._calls import checks, operands
from .._ir import dtypes, ops
from .._ir.divisor import magic_and_shift
from .._ir.dtypes import int32
from .._ir.op import Op
from .._ir.toolbox_ops import FIXED_FLOOR_DIVIDE, FIXED_REMAINDER
from .._runtime import record
from .._runtime.sharing import Unchanged

__all__ = ["FixedDivisor"]

_Numerator = TypeVar("_Numerator", int, "array.Array")
_FIXED = {ops.FLOOR_DIVIDE: FIXED_FLOOR_DIVIDE, ops.REMAINDER: FIXED_REMAINDER}
_RANGES = {
    dtype: range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    for dtype in (*dtypes.SIGNED, *dtypes.UNSIGNED)
    if dtype.itemsize <= 4
}


def _record(op: Op, x: array.Array, divisor: int) -> array.Array:
    magic, shift = magic_and_shift(abs(divisor))
    scalars = np.array(magic, dtypes.uint32).view(int32), np.array(shift, int32), np.array(divisor, x._dtype)
    operand_dtypes = x._dtype, int32, int32, x._dtype
    backend = x._storage.backend
    return record.elementwise(type(x), backend, _FIXED[op], (x, *scalars), operand_dtypes, x._shape, x._dtype)


def by_fixed_divisor(op: Op, x: array.Array, divisor: int) -> array.Array | None:
    """`FLOOR_DIVIDE` or `REMAINDER` by a Python int, or None where the general op should do it."""
    small = x._storage.backend is CPU and math.prod(x._shape) < settings.eager_below
    if small or type(divisor) is not int or not divisor or divisor not in _RANGES.get(x._dtype, ()):
        return None
    return _record(op, x, divisor)


@dataclass(frozen=True)
class FixedDivisor:
    """Divides by `divisor`, from 1 to `2**31 - 1`, with a multiplication and a shift.

    Numerators are Python integers or int32 arrays. Quotients round down and remainders are never negative,
    as in Python.

    Attributes
    ----------
    magic, shift
        For `0 <= n < 2**31`, `n // divisor == ((n * magic >> 32) + n) >> shift`.

    Examples
    --------
    >>> seven = xp.FixedDivisor(7)
    >>> seven.divmod(-10)
    (-2, 4)
    >>> seven.div(xp.asarray([-1, 6, 7], dtype=xp.int32))
    Array([-1,  0,  1], dtype=int32)
    """

    divisor: int
    magic: int = field(init=False, repr=False)
    shift: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        divisor = checks.as_integer(self.divisor, "the divisor", "FixedDivisor")
        if not 1 <= divisor < 1 << 31:
            raise ValueError(
                f"FixedDivisor: the divisor must be from 1 to 2**31 - 1, got {divisor}. Use // for others."
            )
        for name, value in zip(("divisor", "magic", "shift"), (divisor, *magic_and_shift(divisor))):
            object.__setattr__(self, name, value)

    def _apply(self, op: Op, n: Any, function: str) -> Any:
        if isinstance(n, int | np.integer):
            n = int(n)
            sign = -(n < 0)
            folded = n ^ sign
            bits = max(32, folded.bit_length() + 1)
            magic = self.magic if bits == 32 else magic_and_shift(self.divisor, bits)[0]
            quotient = (((folded * magic >> bits) + folded) >> self.shift) ^ sign
            return quotient if op is ops.FLOOR_DIVIDE else n - quotient * self.divisor
        x = operands.as_array(n, function)
        if x.dtype is not int32:
            raise TypeError(
                f"{function}: takes a Python integer or an int32 array, got dtype {x.dtype}. "
                "Convert with astype, or use // and %."
            )
        return _record(op, x, self.divisor)

    def div(self, n: _Numerator, /) -> _Numerator:
        """`n // divisor`."""
        quotient: _Numerator = self._apply(ops.FLOOR_DIVIDE, n, "FixedDivisor.div")
        return quotient

    def mod(self, n: _Numerator, /) -> _Numerator:
        """`n % divisor`."""
        remainder: _Numerator = self._apply(ops.REMAINDER, n, "FixedDivisor.mod")
        return remainder

    def divmod(self, n: _Numerator, /) -> tuple[_Numerator, _Numerator]:
        """The quotient and the remainder. A kernel that needs both divides once."""
        function = "FixedDivisor.divmod"
        with Unchanged():
            return self._apply(ops.FLOOR_DIVIDE, n, function), self._apply(ops.REMAINDER, n, function)


FixedDivisor.__module__ = "shadowarray"
