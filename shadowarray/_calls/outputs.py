"""The `out=` argument."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends.cpu.numpy import silently
from .._ir.dtypes import KIND, DType, Shape
from .._runtime import writes
from .._runtime.handle import Array
from . import checks, operands


def check_out(out: Array, function: str) -> None:
    if not isinstance(out, Array):
        raise TypeError(
            f"{function}: out must be a shadowarray array, got {type(out).__name__}. Wrap it with asarray."
        )
    operands.check_writable(out, function)


def check_fits(shape: Shape, dtype: DType, out: Array, function: str) -> None:
    checks.check_broadcasts_to(shape, out.shape, function)
    check_same_kind(dtype, out.dtype, function)


def written(result: Array, out: Array) -> Array:
    """`out`, holding a fresh result that the caller gives up."""
    writes.assign(out, result, given_up=True)
    return out


_KIND_RANK = {"b": 0, "u": 1, "i": 2, "f": 3, "c": 4}


def check_same_kind(source: DType, target: DType, function: str) -> None:
    """NumPy's rule for what may be written to `out`: narrowing is allowed, but not to a lower kind."""
    if _KIND_RANK[KIND[source]] > _KIND_RANK[KIND[target]]:
        raise TypeError(
            f"{function}: cannot write a result of dtype {source} into an array of dtype {target}. "
            "Make a new array instead, or convert with astype."
        )


def write_result(x: Array, result: Array, function: str, held: Sequence[Any] = ()) -> None:
    """Write a fresh result, which the caller gives up, into a writable array of its shape.

    Record it and call this inside one `sharing.Unchanged` block, and no temporary is made.
    """
    if result._shape != x._shape:
        raise ValueError(f"{function}: a result of shape {result._shape} does not fit in shape {x._shape}.")
    if result._dtype is not x._dtype:
        check_same_kind(result._dtype, x._dtype, function)
    writes.assign(x, result, given_up=True, held=held)


def delivered(result: Array, out: Any, function: str) -> Array:
    """NumPy's `out=` for a fresh result that the caller gives up: it has the result's shape, and any dtype."""
    if out is None:
        return result
    if not isinstance(out, Array | np.ndarray):
        raise TypeError(f"{function}: out must be an array, got {type(out).__name__}.")
    if out.shape != result._shape:
        raise ValueError(
            f"{function}: a result of shape {result._shape} does not fit in out, of shape {out.shape}."
        )
    if isinstance(out, np.ndarray):
        silently(np.copyto, out, operands.to_host(result), "unsafe")
        return out  # type: ignore[return-value]
    operands.check_writable(out, function)
    operands.common_backend((result, out), function)
    return written(result, out)
