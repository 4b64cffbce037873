"""The scalar primitives as LLVM instructions, on any number of lanes. No instruction has a fast-math flag."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..._ir import casts, dtypes
from ..._ir.dtypes import DType, bool_
from ..._ir.program import Instruction, Program, trace
from . import tables
from .builder import (
    Function,
    Register,
    Target,
    literal,
    mangled,
    module_text,
    scalar_type,
    type_of,
    vector_of,
)

# The instruction for floats, signed integers, and unsigned integers or bool.
_BINARY = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "", ""),
    "quot": ("", "sdiv", "udiv"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
}
_COLUMN = {"f": 0, "i": 1, "u": 2, "b": 2}
_INTRINSICS = {
    "sqrt": "sqrt",
    "fma": "fma",
    "abs": "fabs",
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "trunc",
    "rint": "rint",
}
_SOFTWARE_FLOAT16 = {
    "from_float16": trace(casts.float16_bits_to_float32, [dtypes.uint16]),
    "to_float16": trace(casts.float32_to_float16_bits, [dtypes.float32]),
}
# A helper works through arrays of 8-byte cells, this many lanes at a time.
_HELPER_LANES, _MOST_LANES = 8, 32


def convert(f: Function, value: Register, dtype: DType) -> Register:
    source, type = value.dtype, type_of(dtype, value.lanes)
    widens = dtype.itemsize > source.itemsize or source == bool_
    if source.kind == "f" and dtype.kind == "f":
        text = f.let(f"{'fpext' if widens else 'fptrunc'} {value} to {type}")
    elif source.kind == "f":
        converted = f.let(f"{'fptosi' if dtype.kind == 'i' else 'fptoui'} {value} to {type}")
        text = f.let(f"freeze {type} {converted}")
    elif dtype.kind == "f":
        text = f.let(f"{'sitofp' if source.kind == 'i' else 'uitofp'} {value} to {type}")
    elif value.type == type:
        text = value.text
    else:
        text = f.let(f"{('sext' if source.kind == 'i' else 'zext') if widens else 'trunc'} {value} to {type}")
    return Register(text, dtype, value.lanes)


def select(f: Function, condition: Register, yes: Register, no: Register) -> Register:
    lanes = max(condition.lanes, yes.lanes, no.lanes)
    operands = ", ".join(f"{f.splat(each, lanes)}" for each in (condition, yes, no))
    return Register(f.let(f"select {operands}"), yes.dtype, lanes)


def any_lane(f: Function, mask: Register) -> str:
    if mask.lanes == 1:
        return mask.text
    return f.let(f"icmp ne i{mask.lanes} {f.let(f'bitcast {mask} to i{mask.lanes}')}, 0")


def across_lanes(
    f: Function, state: list[Register], merged: Callable[[list[Register], list[Register]], list[Register]]
) -> list[Register]:
    """A reduction's state in one lane, merged by halves."""
    while (half := state[0].lanes // 2) > 0:
        low, high = ([f.shuffle(each, range(start, start + half)) for each in state] for start in (0, half))
        state = merged(low, high)
    return state


def load_register(f: Function, pointer: str, dtype: DType, lanes: int) -> Register:
    """Read what `store_register` wrote."""
    stored = casts.memory_dtype(dtype)
    value = Register(f.let(f"load {type_of(stored, lanes)}, ptr {pointer}, align 1"), stored, lanes)
    return (
        Register(f.let(f"trunc {value} to {type_of(bool_, lanes)}"), bool_, lanes)
        if dtype == bool_
        else value
    )


def store_register(f: Function, pointer: str, value: Register) -> None:
    f.do(
        f"store {convert(f, value, dtypes.uint8) if value.dtype == bool_ else value}, ptr {pointer}, align 1"
    )


def _mulhi(f: Function, a: Register, b: Register) -> str:
    bits = 8 * a.dtype.itemsize
    wide = vector_of(f"i{2 * bits}", a.lanes)
    product = f.let(f"mul {wide} {f.let(f'zext {a} to {wide}')}, {f.let(f'zext {b} to {wide}')}")
    count = bits if a.lanes == 1 else f"splat (i{2 * bits} {bits})"
    return f.let(f"trunc {wide} {f.let(f'lshr {wide} {product}, {count}')} to {a.type}")


def _float16(f: Function, op: str, value: Register, type: str) -> str:
    if not f.target.converts_float16:
        return inline(f, _SOFTWARE_FLOAT16[op], [value])[0].text
    half = vector_of("half", value.lanes)
    if op == "from_float16":
        return f.let(f"fpext {half} {f.let(f'bitcast {value} to {half}')} to {type}")
    return f.let(f"bitcast {half} {f.let(f'fptrunc {value} to {half}')} to {type}")


def _cell(f: Function, cells: str, number: int) -> str:
    return f.at(cells, number * 8 * _MOST_LANES)


def _rarely(f: Function, program: Program, args: Sequence[Register], lanes: int) -> list[Register]:
    count = len(program.inputs)
    results = [f.variable(usual) for usual in args[1 + count :]]
    with f.when(any_lane(f, args[0]), likely=False):
        cells = f.stack_slot(f"[{(count + len(results)) * _MOST_LANES} x i64]", 64)
        padded = max(lanes, _HELPER_LANES)
        for number, value in enumerate(args[1 : 1 + count]):
            wide = (
                f.shuffle(value, [n % lanes for n in range(padded)])
                if 1 < lanes < padded
                else f.splat(value, padded)
            )
            store_register(f, _cell(f, cells, number), wide)
        f.helpers[program] = None
        f.call("void", f"rarely_{program.digest}", f"ptr {cells}", f"i64 {padded}")
        for number, result in enumerate(results, count):
            rare = load_register(f, _cell(f, cells, number), result.like.dtype, lanes)
            result.set(select(f, args[0], rare, result.get()))
    return [result.get() for result in results]


def helper_module(program: Program, target: Target) -> tuple[str, list[Program]]:
    """The function that `rarely` calls, which every kernel shares, and the helpers that it calls itself."""
    f = Function(f"void @rarely_{program.digest}(ptr %cells, i64 %lanes)", target)
    with f.loop(0, "%lanes", _HELPER_LANES, runs=True) as lane:
        cells = [
            f.at(_cell(f, "%cells", number), lane, scalar_type(casts.memory_dtype(dtype)))
            for number, dtype in enumerate(program.inputs + program.output_dtypes)
        ]
        inputs = [load_register(f, cell, dtype, _HELPER_LANES) for cell, dtype in zip(cells, program.inputs)]
        for cell, value in zip(cells[len(inputs) :], inline(f, program, inputs)):
            store_register(f, cell, f.splat(value, _HELPER_LANES))
    return module_text(f), list(f.helpers)


def _loop(f: Function, keep_going: Program, body: Program, args: Sequence[Register]) -> list[Register]:
    state = [f.variable(value) for value in args]
    with f.repeat() as after:
        current = [variable.get() for variable in state]
        (going,) = inline(f, keep_going, current)
        f.leave_unless(any_lane(f, going), after)
        for variable, new, old in zip(state, inline(f, body, current), current):
            variable.set(select(f, going, new, old))
    return [variable.get() for variable in state]


def emit(f: Function, instruction: Instruction, args: Sequence[Any]) -> Any:
    """A primitive's register, or the list of them for one that has several results."""
    op, dtype, _, attr = instruction
    if op == "const":
        return literal(attr, dtype)
    if op == "result":
        return args[0][attr]
    lanes = max(arg.lanes for arg in args)
    args = [f.splat(arg, lanes) for arg in args]
    first, type = args[0], type_of(dtype, lanes)
    if op in _BINARY:
        text = f.let(f"{_BINARY[op][_COLUMN[first.dtype.kind]]} {first}, {args[1].text}")
    elif op in _INTRINSICS:
        text = f.call(type, f"llvm.{_INTRINSICS[op]}.{mangled(dtype, lanes)}", *map(format, args))
    elif op == "select":
        return select(f, *args)
    elif op == "convert":
        return convert(f, first, dtype)
    elif op == "bitcast":
        text = first.text if first.type == type else f.let(f"bitcast {first} to {type}")
    elif op == "neg":
        text = f.let(f"fneg {first}")
    elif op == "lookup":
        return tables.lookup(f, attr, first)
    elif op == "mulhi":
        text = _mulhi(f, *args)
    elif op == "rarely":
        return _rarely(f, attr, args, lanes)
    elif op == "loop":
        return _loop(f, attr[0], attr[1], args)
    else:
        text = _float16(f, op, first, type)
    return Register(text, dtype, lanes)


def inline(
    f: Function, program: Program, inputs: Sequence[Register], one: Register | None = None
) -> list[Register]:
    """With `one`, a float64 1 that LLVM cannot see, every other addition of that dtype becomes an FMA.

    That has the same bits, and on AMD processors runs on units that a compensated sum leaves idle.
    """
    values: list[Any] = []
    additions = itertools.cycle((True, False))
    for at, instruction in enumerate(program.instructions):
        op, dtype, operands, attr = instruction
        args = [values[operand] for operand in operands]
        # The new state stays on the adders, which are quicker, since the next step waits for it.
        is_spare = (
            one is not None and op in ("add", "sub") and dtype == one.dtype and at not in program.outputs
        )
        if op == "input":
            values.append(inputs[attr])
        elif is_spare and next(additions):
            factor = one if op == "add" else emit(f, instruction._replace(op="neg"), [one])
            values.append(emit(f, instruction._replace(op="fma"), [args[1], factor, args[0]]))
        else:
            values.append(emit(f, instruction, args))
    return [values[output] for output in program.outputs]
