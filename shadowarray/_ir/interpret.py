"""Runs scalar programs on NumPy arrays, for operations that NumPy has no routine for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import dtypes
from .dtypes import DType, NDArray, float16, float32, float64, int64, uint16, uint32, uint64
from .program import Instruction, Program


def _two_sum(a: NDArray, b: NDArray) -> tuple[NDArray, NDArray]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _sum_rounded_to_odd(a: NDArray, b: NDArray) -> NDArray:
    total, error = _two_sum(a, b)
    inexact = np.isfinite(total) & (error != 0)
    toward_zero = total.view(int64) - (inexact & (np.signbit(error) != np.signbit(total)))
    return np.asarray(toward_zero | inexact).view(float64)


def _halves(a: NDArray) -> tuple[NDArray, NDArray]:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _fma(a: NDArray, b: NDArray, c: NDArray) -> NDArray:
    """Correctly rounded, except that a subnormal float64 result may round twice."""
    if a.dtype == float32:
        return _sum_rounded_to_odd(a.astype(float64) * b, c.astype(float64)).astype(float32)
    # Work near 1, where splitting neither overflows nor underflows.
    (x, x_exponent), (y, y_exponent) = np.frexp(a), np.frexp(b)
    exponent = x_exponent + y_exponent
    z, z_exponent = np.frexp(c)
    gap = z_exponent - exponent
    z = np.ldexp(z, np.clip(gap, -300, 300))
    (x_high, x_low), (y_high, y_low), product = _halves(x), _halves(y), x * y
    error = ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low
    high, low = _two_sum(z, product)
    exact = np.ldexp(high + _sum_rounded_to_odd(low, error), exponent)
    finite = np.isfinite(a) & np.isfinite(b)
    only_c = finite & (product != 0) & (c != 0) & ((gap > 300) | ~np.isfinite(c))
    return np.where(only_c, c, np.where(finite & (product != 0), exact, a * b + c))


def _mulhi(a: NDArray, b: NDArray) -> NDArray:
    if a.dtype == uint32:
        return np.asarray((a.astype(uint64) * b) >> 32).astype(uint32)
    a_low, a_high, b_low, b_high = a & 0xFFFFFFFF, a >> 32, b & 0xFFFFFFFF, b >> 32
    middle = a_high * b_low + ((a_low * b_low) >> 32)
    return np.asarray(a_high * b_high + (middle >> 32) + ((a_low * b_high + (middle & 0xFFFFFFFF)) >> 32))


_PRIMITIVES: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "sqrt": np.sqrt,
    "fma": _fma,
    "neg": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "quot": lambda a, b: (a - np.fmod(a, b)) // b,
    "mulhi": _mulhi,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "select": np.where,
    "from_float16": lambda bits: bits.view(float16).astype(float32),
    "to_float16": lambda value: value.astype(float16).view(uint16),
}


def constant_array(bits: int, dtype: DType) -> NDArray:
    """The value of a `const` instruction."""
    return np.array(bits, dtypes.UNSIGNED_OF_SIZE[dtype.itemsize]).view(dtype)


def _execute(instruction: Instruction, args: list[Any], inputs: Sequence[NDArray]) -> Any:
    op, dtype, _, attr = instruction
    match op:
        case "input":
            return inputs[attr]
        case "const":
            return constant_array(attr, dtype)
        case "convert":
            return args[0].astype(dtype)
        case "bitcast":
            return args[0].view(dtype)
        case "lookup":
            return np.asarray(np.array(attr)[args[0] % len(attr)])
        case "result":
            return args[0][attr]
        case "rarely":
            split = 1 + len(attr.inputs)
            if not args[0].any():
                return args[split:]
            return [np.where(args[0], *pair) for pair in zip(_run(attr, args[1:split]), args[split:])]
        case "loop":
            while (going := _run(attr[0], args)[0]).any():
                args = [np.where(going, *pair) for pair in zip(_run(attr[1], args), args)]
            return args
    return np.asarray(_PRIMITIVES[op](*args))


def _run(program: Program, inputs: Sequence[NDArray]) -> list[NDArray]:
    last_use = {arg: at for at, instruction in enumerate(program.instructions) for arg in instruction.args}
    values: dict[int, Any] = {}
    for at, instruction in enumerate(program.instructions):
        values[at] = _execute(instruction, [values[arg] for arg in instruction.args], inputs)
        for arg in set(instruction.args):
            if last_use[arg] == at and arg not in program.outputs:
                del values[arg]
    return [values[output] for output in program.outputs]


def interpret(program: Program, inputs: Sequence[NDArray]) -> list[NDArray]:
    """The program's outputs, for inputs that broadcast together. An output may be or view an input."""
    with np.errstate(all="ignore"):
        return _run(program, inputs)
