"""Scalar expressions as straight-line programs, and the two control-flow primitives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from .digest import digest_of
from .dtypes import DType, bool_
from .scalar import Value

_Item = TypeVar("_Item")


class Instruction(NamedTuple):
    """A primitive whose arguments are the positions of earlier instructions."""

    op: str
    dtype: DType
    args: tuple[int, ...]
    attr: Any


class Program:
    """Instructions in an order that can be run, each distinct one once. Equal by content."""

    def __init__(self, outputs: Sequence[Value], inputs: Sequence[DType] = ()) -> None:
        numbered: dict[Instruction, int] = {}
        position: dict[int, int] = {}
        for value in inputs_first(outputs, lambda value: value.args):
            args = tuple([position[id(arg)] for arg in value.args])
            instruction = Instruction(value.op, value.dtype, args, value.attr)
            position[id(value)] = numbered.setdefault(instruction, len(numbered))
        self.inputs = tuple(inputs)
        self.instructions = tuple(numbered)
        self.outputs = tuple(position[id(value)] for value in outputs)
        self._digest = ""

    @property
    def output_dtypes(self) -> tuple[DType, ...]:
        return tuple(self.instructions[output].dtype for output in self.outputs)

    @property
    def digest(self) -> str:
        """A name for the content, the same in every process."""
        if not self._digest:
            listing = [(op, dtype.char, args, attr) for op, dtype, args, attr in self.instructions]
            text = repr(([dtype.char for dtype in self.inputs], listing, self.outputs))
            self._digest = digest_of(text.encode()).hex()[:24]
        return self._digest

    def __call__(self, *args: Value) -> tuple[Value, ...]:
        """Inline the program."""
        values: list[Value] = []
        for op, dtype, operands, attr in self.instructions:
            inlined = (
                args[attr] if op == "input" else Value(op, dtype, tuple(values[i] for i in operands), attr)
            )
            values.append(inlined)
        return tuple(values[output] for output in self.outputs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Program({self.digest})"


def inputs_first(roots: Iterable[_Item], inputs_of: Callable[[_Item], Sequence[_Item]]) -> list[_Item]:
    """Everything that `roots` reach, each item after its inputs. Depth-first, without recursion."""
    ordered: list[_Item] = []
    seen: set[int] = set()
    for root in roots:
        if id(root) in seen:
            continue
        seen.add(id(root))
        stack = [(root, iter(inputs_of(root)))]
        while stack:
            for item in stack[-1][1]:
                if id(item) not in seen:
                    seen.add(id(item))
                    stack.append((item, iter(inputs_of(item))))
                    break
            else:
                ordered.append(stack.pop()[0])
    return ordered


def trace(function: Callable[..., Value | Sequence[Value]], inputs: Sequence[DType]) -> Program:
    """The program of a function of values. It must not use values from outside."""
    results = function(*(Value("input", dtype, attr=number) for number, dtype in enumerate(inputs)))
    return Program([results] if isinstance(results, Value) else list(results), inputs)


_trace_once = cache(trace)


def results_of(call: Value, dtypes: Sequence[DType]) -> tuple[Value, ...]:
    """The values of an instruction that yields several. Its own dtype means nothing."""
    return tuple(Value("result", dtype, (call,), number) for number, dtype in enumerate(dtypes))


def rarely(
    condition: Value,
    function: Callable[..., Value | Sequence[Value]],
    args: Sequence[Value],
    otherwise: Sequence[Value],
) -> tuple[Value, ...]:
    """`function(*args)` where `condition` holds, and `otherwise` elsewhere.

    The function is compiled once per kernel, and skipped when no lane needs it. When it does run, it runs
    on every lane, so it must end on any input. Pass a module-level function: its trace is cached.

    The instruction has the arguments `(condition, *args, *otherwise)` and the traced function as `attr`.
    """
    program = _trace_once(function, tuple(arg.dtype for arg in args))
    if program.output_dtypes != tuple(value.dtype for value in otherwise):
        raise TypeError(f"{function.__name__} returns {program.output_dtypes}, unlike the usual values")
    return results_of(Value("rarely", bool_, (condition, *args, *otherwise), program), program.output_dtypes)


def loop(
    keep_going: Callable[..., Value], body: Callable[..., Sequence[Value]], state: Sequence[Value]
) -> tuple[Value, ...]:
    """`while keep_going(*state): state = body(*state)`, in each lane. It must end on any input.

    Pass module-level functions. The instruction has the state as arguments and both traces as `attr`.
    """
    dtypes = tuple(value.dtype for value in state)
    programs = _trace_once(keep_going, dtypes), _trace_once(body, dtypes)
    if programs[1].output_dtypes != dtypes:
        raise TypeError(f"{body.__name__} changes the dtypes of the loop's state")
    return results_of(Value("loop", bool_, tuple(state), programs), dtypes)
