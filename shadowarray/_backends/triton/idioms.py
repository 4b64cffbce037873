"""The instructions of a body that a GPU does better than by their plain spelling, with the same result."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ..._ir import casts, dtypes
from ..._ir.body import REDUCED_AXES, Body
from ..._ir.program import Instruction, Program, trace

_ARITHMETIC = frozenset(("add", "sub", "mul", "div", "sqrt", "fma"))
_BLIND_TO_A_NANS_SIGN = _ARITHMETIC | {"abs", "eq", "ne", "lt", "le"}
_BFLOAT16_ROUNDINGS: list[Program] = []


def _trace_roundings(half: dtypes.DType) -> None:
    _BFLOAT16_ROUNDINGS[:] = [
        trace(lambda x: casts.round_to_half(x, half).unsigned(), [dtypes.float32]),
        trace(lambda x: casts.round_to_half(x, half, of_halves=True).unsigned(), [dtypes.float32]),
    ]


dtypes.when_bfloat16_loads(_trace_roundings)


class Idiom(NamedTuple):
    """A call of a device function, with a gap for the value of each of some instructions."""

    spelling: str
    args: tuple[int, ...]


def _shared_divisions(body: Body) -> Iterator[tuple[int, Idiom]]:
    for at, (op, _, args, _) in enumerate(body.instructions):
        if op == "div":
            above, below = (body.axes[arg] for arg in args)
            if (above and not below) or (above & REDUCED_AXES and not below & REDUCED_AXES):
                yield at, Idiom("divide_by_shared({}, {}, THREADS)", args)


def _unsigned_conversions(body: Body) -> Iterator[tuple[int, Idiom]]:
    """Conversions of float16 that may drop a NaN's sign, since arithmetic has dropped it or is about to."""
    instructions = body.instructions
    stores = [*body.final_stores, *(store for trip in body.passes for store in trip.stores)]
    shown = {at for store in stores for at in store.values}
    shown |= {arg for op, _, args, _ in instructions if op not in _BLIND_TO_A_NANS_SIGN for arg in args}
    rounded = set()
    for at, (op, _, args, _) in enumerate(instructions):
        if op == "to_float16" and instructions[args[0]].op in _ARITHMETIC:
            rounded.add(at)
            yield at, Idiom("narrow_to_float16({}, False)", args)
        elif op == "from_float16" and (args[0] in rounded or at not in shown):
            yield at, Idiom("widen_float16({}, False)", args)


def _bfloat16_roundings(body: Body) -> Iterator[tuple[int, Idiom]]:
    """`round_to_half` takes six integer instructions, where a card has one."""
    numbers = {instruction: at for at, instruction in enumerate(body.instructions)}
    values = {args[0] for op, _, args, _ in body.instructions if op in ("ne", "bitcast")}
    for value, rounding in product(sorted(values), _BFLOAT16_ROUNDINGS):
        found: list[int] = []
        for op, dtype, args, attr in rounding.instructions:
            operands = tuple(found[arg] for arg in args)
            if op == "bitcast" and body.instructions[value].op == "bitcast":
                # `Value.bitcast` sees through an earlier one.
                operands = body.instructions[value].args
                if body.instructions[operands[0]].dtype == dtype:
                    found.append(operands[0])
                    continue
            found.append(value if op == "input" else numbers.get(Instruction(op, dtype, operands, attr), -1))
        if -1 not in found:
            yield found[-1], Idiom("round_to_bfloat16({})", (value,))


def idioms_of(body: Body) -> dict[int, Idiom]:
    return dict([*_shared_divisions(body), *_unsigned_conversions(body), *_bfloat16_roundings(body)])
