"""Single operations on NumPy, for small arrays and for `SHADOWARRAY_FUSION=off`.

Every result is a fresh C-contiguous array.
"""

from __future__ import annotations

import contextvars
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..._ir import casts, dtypes
from ..._ir.dtypes import KIND, DType, NDArray, Shape
from ..._ir.interpret import interpret
from ..._ir.op import CAST, Op
from ..._ir.program import Program, trace
from ..._ir.reduction import Reduction
from ..._ir.scalar import Value, from_parts, parts, register_dtypes

# Running in a copy of this context silences NumPy at a tenth of the cost of `np.errstate`.
SILENT = contextvars.Context()
SILENT.run(np.seterr, all="ignore")


def silently(function: Callable[..., Any], *args: Any) -> Any:
    return SILENT.copy().run(function, *args)


def _registers(array: NDArray) -> list[NDArray]:
    if array.dtype in dtypes.COMPONENT:
        return [array.real, array.imag]
    return [array.astype(dtypes.float32) if array.dtype in dtypes.HALVES else array]


def _from_registers(registers: Sequence[NDArray], shape: Shape, dtype: DType) -> NDArray:
    result = np.empty(shape, dtype)
    if len(registers) == 2:
        result.real, result.imag = registers
    else:
        silently(np.copyto, result, registers[0], "unsafe")
    return result


@lru_cache(maxsize=1024)
def _program_of(op: Op, operands: tuple[DType, ...], dtype: DType) -> Program:
    def function(*values: Value) -> tuple[Value, ...]:
        remaining = iter(values)
        elements = [from_parts(tuple(next(remaining) for _ in register_dtypes(each))) for each in operands]
        return parts(op.apply(elements, operands[-1], dtype))

    return trace(function, [register for each in operands for register in register_dtypes(each)])


def _interpreted(op: Op, operands: Sequence[NDArray], shape: Shape, dtype: DType) -> NDArray:
    program = _program_of(op, tuple(operand.dtype for operand in operands), dtype)
    registers = interpret(program, [register for operand in operands for register in _registers(operand)])
    return _from_registers(registers, shape, dtype)


def has_plain_cast(source: DType, dtype: DType) -> bool:
    """Whether NumPy's own loop casts by our rules, and without a warning."""
    if source in dtypes.HALVES or dtype in dtypes.HALVES:
        return False
    lowers = (KIND[source] == "f" and KIND[dtype] in "iu") or (KIND[source] == "c" and KIND[dtype] != "c")
    return not lowers


def cast(array: NDArray, dtype: DType) -> NDArray:
    """`astype` by our rules, which differ from NumPy's for floats to integers and for rounding to bfloat16."""
    source = array.dtype
    if source != dtype:
        if (KIND[source] in "fc" and KIND[dtype] in "iu") or any(map(dtypes.is_bfloat16, (source, dtype))):
            return _interpreted(CAST, [array], array.shape, dtype)
        if KIND[source] == "c" and KIND[dtype] == "f":
            array = array.real
    result: NDArray = SILENT.copy().run(array.astype, dtype, "C")
    return result


def rounded_scalar(number: complex, dtype: DType) -> NDArray:
    """A Python number as a 0-d array, rounded once. An integer out of range raises `OverflowError`."""
    if dtype is dtypes.float64 or KIND[dtype] in "biu":
        return np.array(number, dtype)
    if type(number) is int and abs(number) > 1 << 53 and dtype is not dtypes.complex128:
        number = casts.odd_float(number)
    if dtypes.is_bfloat16(dtype):
        return _rounded_to_bfloat16(float(number.real).hex())
    return SILENT.copy().run(np.array, number, dtype)


@lru_cache(maxsize=256)
def _rounded_to_bfloat16(hexadecimal: str) -> NDArray:
    return cast(np.array(float.fromhex(hexadecimal)), dtypes.bfloat16)


def apply(op: Op, operands: Sequence[NDArray], shape: Shape, dtype: DType) -> NDArray:
    if op is CAST:
        return cast(operands[0] if operands[0].shape == shape else np.broadcast_to(operands[0], shape), dtype)
    if op.numpy is None or KIND[operands[-1].dtype] in op.numpy_wrong:
        return _interpreted(op, operands, shape, dtype)
    return _as_result(SILENT.copy().run(op.numpy, *operands), dtype)


def _as_result(values: Any, dtype: DType) -> NDArray:
    array = np.asarray(values, order="C")
    return array if array.dtype == dtype else cast(array, dtype)


def iota(shape: Shape, strides: Shape, dtype: DType) -> NDArray:
    result = np.zeros(shape, dtype)
    for axis, (size, stride) in enumerate(zip(shape, strides)):
        if stride:
            result += (np.arange(size, dtype=dtype) * stride).reshape(
                (size,) + (1,) * (len(shape) - axis - 1)
            )
    return result


def concat(pieces: Sequence[NDArray], axis: int, shape: Shape, dtype: DType) -> NDArray:
    return np.concatenate(pieces, axis, out=np.empty(shape, dtype))


def gather(source: NDArray, indices: Sequence[NDArray], axes: Sequence[int | None], shape: Shape) -> NDArray:
    """See `record.gather`."""
    given = iter(indices)
    key = [
        next(given) if axis is None else np.arange(size).reshape((size,) + (1,) * (len(shape) - axis - 1))
        for axis, size in zip(axes, source.shape)
    ]
    taken = np.asarray(source[tuple(key)], order="C")
    return taken if taken.shape == shape else np.broadcast_to(taken, shape).copy()


def _single_steps(reduction: Reduction, elements: Sequence[NDArray]) -> list[NDArray]:
    """The state that each element gives on its own."""
    registers = [register for element in elements for register in _registers(element)]
    states = interpret(reduction.step, interpret(reduction.init, []) + registers)
    return [np.broadcast_to(state, elements[0].shape) for state in states]


def reduce(
    reduction: Reduction,
    elements: Sequence[NDArray],
    parameters: Sequence[NDArray],
    axes: Shape,
    shape: Shape,
) -> NDArray:
    if reduction.numpy is not None:
        return _as_result(silently(reduction.numpy, elements[0], axes, *parameters), reduction.dtype).reshape(
            shape
        )
    count = math.prod(elements[0].shape[axis] for axis in axes)
    rows = [np.moveaxis(each, axes, range(len(axes))).reshape(count, *shape) for each in elements]
    states = (
        _single_steps(reduction, rows) if count else [each[None] for each in interpret(reduction.init, [])]
    )
    while count > 1:
        half = count // 2
        merged = interpret(reduction.merge, [s[:half] for s in states] + [s[half : 2 * half] for s in states])
        states = [
            np.concatenate([np.broadcast_to(new, (half, *shape)), old[2 * half :]])
            for new, old in zip(merged, states)
        ]
        count -= half
    given = [register for parameter in parameters for register in _registers(parameter)]
    finished = interpret(reduction.finish, [state[0, ...] for state in states] + given)
    return _from_registers(finished, shape, reduction.dtype)


def scan(reduction: Reduction, array: NDArray, axis: int) -> NDArray:
    assert reduction.numpy is not None, "only the built-in reducers are scanned"
    return _as_result(silently(reduction.numpy, array, axis), reduction.dtype)
