"""Applying an op to what users pass: promote, broadcast, record."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._backends.base import Backend
from .._core import LOCK
from .._ir import dtypes, ops, reducers
from .._ir.dtypes import KIND, DType
from .._ir.op import Op
from .._runtime import record, sharing, writes
from .._runtime.handle import Array, Handle
from .._runtime.tracking import is_tracked
from . import checks, operands
from .division import by_fixed_divisor
from .operands import as_operands, as_scalar, promoted_dtype
from .outputs import write_result


def apply_as(
    op: Op,
    backend: Backend,
    values: Sequence[Any],
    operand_dtypes: Sequence[DType],
    dtype: DType,
    function: str,
) -> Array:
    """Apply an op to what `as_operands` gives, once each is converted to its own one of `operand_dtypes`."""
    shape = checks.broadcast_shape([value._shape for value in values if isinstance(value, Handle)], function)
    converted = [
        value if isinstance(value, Handle) else as_scalar(value, each, function)
        for value, each in zip(values, operand_dtypes)
    ]
    return record.elementwise(operands.class_of(values), backend, op, converted, operand_dtypes, shape, dtype)


def signature(op: Op, dtype: DType, function: str) -> tuple[DType, DType]:
    """The dtypes of an op's operands and result, from the operands' promoted dtype."""
    if dtype not in op.signatures:
        raise checks.wrong_dtype(function, dtype, "".join(KIND[each] for each in op.signatures))
    return op.signatures[dtype]


def apply(op: Op, values: Sequence[Any], function: str) -> Array:
    """Apply an op whose operands promote together."""
    backend, values = as_operands(values, function)
    operand, dtype = signature(op, promoted_dtype(values), function)
    return apply_as(op, backend, values, (operand,) * len(values), dtype, function)


def unary(op: Op, x: Any) -> Array:
    return apply(op, (x,), op.name)


def binary(op: Op, x1: Any, x2: Any) -> Array:
    """`apply` for two operands, with the rules that some ops have of their own."""
    return _SPECIAL.get(op, apply)(op, (x1, x2), op.name)


def _compare(op: Op, values: Sequence[Any], function: str) -> Array:
    """Integers compare exactly, even where no dtype holds both."""
    backend, values = as_operands(values, function)
    dtype = promoted_dtype(values)
    assert op.numpy is not None
    if KIND[dtype] in "iu":
        bits = 8 * dtype.itemsize
        least = -(1 << bits - 1) if KIND[dtype] == "i" else 0
        outside = [isinstance(value, int) and not least <= value < least + (1 << bits) for value in values]
        if any(outside):
            signs = [(1 if value > 0 else -1) if out else 0 for value, out in zip(values, outside)]
            shape = next((value._shape for value in values if isinstance(value, Handle)), ())
            return record.full(operands.class_of(values), backend, np.array(op.numpy(*signs)), shape)
    kinds = [KIND.get(getattr(value, "dtype", dtypes.bool_)) for value in values]
    if dtype is dtypes.float64 and set(kinds) == {"i", "u"}:
        with sharing.Unchanged():
            negative = apply(ops.LESS, (values[kinds.index("i")], 0), function)
            as_unsigned = apply_as(op, backend, values, (dtypes.uint64,) * 2, dtypes.bool_, function)
            return where(negative, bool(op.numpy(*(-1 if kind == "i" else 0 for kind in kinds))), as_unsigned)
    operand, result = signature(op, dtype, function)
    return apply_as(op, backend, values, (operand, operand), result, function)


POWERS = {2: ops.SQUARE, 0.5: ops.POW_HALF, -1: ops.RECIPROCAL}


def _power(op: Op, values: Sequence[Any], function: str) -> Array:
    base, exponent = values
    is_float = isinstance(base, Array) and KIND[base._dtype] == "f"
    if is_float and type(exponent) in (int, float) and exponent in POWERS:
        return unary(POWERS[exponent], base)
    backend, (base, exponent) = as_operands(values, function)
    operand, dtype = signature(op, promoted_dtype((base, exponent)), function)
    is_empty = isinstance(base, Handle) and 0 in base._shape
    if KIND[dtype] == "i" and not is_empty and _has_negatives(exponent):
        raise ValueError(
            f"{function}: integers cannot be raised to negative powers. Convert to a float dtype."
        )
    if type(exponent) in (int, float) and exponent == 2:
        return apply_as(ops.SQUARE, backend, (base,), (operand,), dtype, function)
    return apply_as(op, backend, (base, exponent), (operand, operand), dtype, function)


def _has_negatives(x: Any) -> bool:
    if not isinstance(x, Handle):
        return bool(x < 0)
    if KIND[x._dtype] != "i" or 0 in x._shape or x._storage.backend.symbolic:
        return False
    least = record.reduce(reducers.extreme(x._dtype, False), [x], tuple(range(len(x._shape))), ())
    return bool(operands.to_host(least) < 0)


def _integer_division(op: Op, values: Sequence[Any], function: str) -> Array:
    x, divisor = values
    result = by_fixed_divisor(op, x, divisor) if isinstance(x, Array) and type(divisor) is int else None
    return apply(op, values, function) if result is None else result


def _next_after(op: Op, values: Sequence[Any], function: str) -> Array:
    backend, values = as_operands(values, function)
    dtype, _ = signature(op, promoted_dtype(values), function)
    return apply_as(ops.NEXTAFTER_HALF.get(dtype, op), backend, values, (dtype, dtype), dtype, function)


_COMPARISONS = (ops.EQUAL, ops.NOT_EQUAL, ops.LESS, ops.LESS_EQUAL, ops.GREATER, ops.GREATER_EQUAL)
_SPECIAL: dict[Op, Callable[[Op, Sequence[Any], str], Array]] = {
    **dict.fromkeys(_COMPARISONS, _compare),
    ops.POW: _power,
    ops.FLOOR_DIVIDE: _integer_division,
    ops.REMAINDER: _integer_division,
    ops.NEXTAFTER: _next_after,
}


def where(condition: Any, x1: Any, x2: Any) -> Array:
    backend, values = as_operands((condition, x1, x2), "where")
    dtype = promoted_dtype(values[1:])
    return apply_as(ops.WHERE, backend, values, (dtypes.bool_, dtype, dtype), dtype, "where")


def flat_at_zero(x: Array, y: Array, at_zero: float = 0) -> Array:
    """A power `y` of `x`, with a gradient of 0 instead of NaN where `x` is 0, as PyTorch gives for norms."""
    return where(x == 0, at_zero, y) if is_tracked(x) else y


def in_place(op: Op, x: Array, other: Any) -> Array:
    """`x op= other`."""
    operands.check_writable(x, op.name)
    if x._storage.backend.symbolic:
        return binary(op, x, other)
    with sharing.Unchanged():
        write_result(x, binary(op, x, other), op.name, (other,))
    return x


def write_where(x: Array, mask: Array, value: Any) -> None:
    """Write a value where a mask is true. Both broadcast to a writable array.

    The other elements are written back. So the array must not be shared, and no other thread may write meanwhile.
    """
    dtype = x._dtype
    with LOCK, sharing.Unchanged():
        result = apply_as(
            ops.WHERE, x._storage.backend, (mask, value, x), (dtypes.bool_, dtype, dtype), dtype, "assignment"
        )
        writes.assign(x, result, given_up=True, held=(mask, value))
