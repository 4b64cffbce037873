"""`FixedDivisor`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .._calls import checks, operands
from .._calls.division import record_division
from .._ir import ops
from .._ir.divisor import magic_and_shift
from .._ir.dtypes import int32
from .._ir.op import Op
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged

_Numerator = TypeVar("_Numerator", int, Array)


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
        return record_division(op, x, self.divisor)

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
