"""The `out=` argument."""

from .._array.array import Array
from .._ir.dtypes import DType, Shape
from .._runtime import writes
from . import checks, dispatch, operands


def check_out(out: Array, function: str) -> None:
    if not isinstance(out, Array):
        raise TypeError(
            f"{function}: out must be a shadowarray array, got {type(out).__name__}. Wrap it with asarray."
        )
    operands.check_writable(out, function)


def check_fits(shape: Shape, dtype: DType, out: Array, function: str) -> None:
    checks.check_broadcasts_to(shape, out.shape, function)
    dispatch.check_same_kind(dtype, out.dtype, function)


def written(result: Array, out: Array) -> Array:
    """`out`, holding a fresh result that the caller gives up."""
    writes.assign(out, result, (result,))
    return out
