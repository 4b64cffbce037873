"""Integer division by a number that is known beforehand, as a multiplication and a shift."""

from __future__ import annotations

import math

import numpy as np

from .._ir import dtypes, ops
from .._ir.divisor import magic_and_shift
from .._ir.op import Op
from .._ir.toolbox_ops import FIXED_FLOOR_DIVIDE, FIXED_REMAINDER
from .._runtime import record
from .._runtime.handle import Array
from .._runtime.run_now import is_small

FIXED = {ops.FLOOR_DIVIDE: FIXED_FLOOR_DIVIDE, ops.REMAINDER: FIXED_REMAINDER}
_RANGES = {
    dtype: range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1) for dtype in (*dtypes.SIGNED, *dtypes.UNSIGNED)
}


def record_division(op: Op, x: Array, divisor: int) -> Array:
    wide = dtypes.int64 if x._dtype.itemsize == 8 else dtypes.int32
    unsigned = dtypes.UNSIGNED_OF_SIZE[wide.itemsize]
    magic, shift = magic_and_shift(abs(divisor), 8 * wide.itemsize)
    scalars = np.array(magic, unsigned).view(wide), np.array(shift, wide), np.array(divisor, x._dtype)
    operand_dtypes = x._dtype, wide, wide, x._dtype
    backend = x._storage.backend
    return record.elementwise(type(x), backend, FIXED[op], (x, *scalars), operand_dtypes, x._shape, x._dtype)


def by_fixed_divisor(op: Op, x: Array, divisor: int) -> Array | None:
    """`FLOOR_DIVIDE` or `REMAINDER` by a Python int, or None where the general op should do it."""
    if (
        is_small(x._storage.backend, math.prod(x._shape))
        or not divisor
        or divisor not in _RANGES.get(x._dtype, ())
    ):
        return None
    return record_division(op, x, divisor)
