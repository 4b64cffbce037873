"""Triton source text: modules, their functions, and the spelling of each scalar primitive."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from ..._ir import dtypes
from ..._ir.dtypes import DType
from ..._ir.interpret import constant_array
from ..._ir.program import Program, trace
from ..._ir.scalar import TABLE_BITS, Value, constant, select

# The hand-written functions that generated code calls, by their file in `triton_kernels`.
DEVICE_FUNCTIONS = {
    "complexes": ("load_complex", "store_complex"),
    "division": ("divide_by_shared",),
    "floats": ("negate", "round_to_even", "truncate"),
    "halves": ("narrow_to_float16", "round_to_bfloat16", "widen_float16"),
    "indexing": ("mirror_groups", "reverse_groups", "unflatten"),
    "lanes": ("any_lane", "spread"),
    "short_rows": ("load_four", "load_two", "store_steps"),
    "skews": ("between", "load_skewed", "skewed_steps", "store_skewed", "turn_back", "vector_between"),
    "tails": ("below", "blocks_served", "serves_block"),
    "trees": ("leave_tree", "pairs", "sides", "unweave", "weave"),
}

_SPELLINGS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "sqrt": "tl.sqrt({})",
    "fma": "tl.fma({}, {}, {})",
    "neg": "negate({})",
    "abs": "tl.abs({})",
    "minimum": "tl.minimum({}, {}, tl.PropagateNan.ALL)",
    "maximum": "tl.maximum({}, {}, tl.PropagateNan.ALL)",
    "floor": "tl.floor({})",
    "ceil": "tl.ceil({})",
    "trunc": "truncate({})",
    "rint": "round_to_even({})",
    "quot": "{} // {}",
    "mulhi": "tl.umulhi({}, {})",
    "and": "{} & {}",
    "or": "{} | {}",
    "xor": "{} ^ {}",
    "shl": "{} << {}",
    "shr": "{} >> {}",
    "eq": "{} == {}",
    "ne": "{} != {}",
    "lt": "{} < {}",
    "le": "{} <= {}",
    "select": "tl.where({}, {}, {})",
    "convert": "{}.to({type})",
    "bitcast": "{}.to({type}, bitcast=True)",
    "from_float16": "widen_float16({}, True)",
    "to_float16": "narrow_to_float16({}, True)",
}
# In float32 the plain spellings are approximations.
_FLOAT32_SPELLINGS = {**_SPELLINGS, "div": "tl.div_rn({}, {})", "sqrt": "tl.sqrt_rn({})"}
_TYPES = dtypes.table(lambda dtype: "tl.int1" if dtype == dtypes.bool_ else f"tl.{dtype.name}")


def triton_type(dtype: DType) -> str:
    return _TYPES[dtype]


def listed(*groups: str | Sequence[str]) -> str:
    """Names and groups of names, with commas between."""
    return ", ".join(name for group in groups for name in ([group] if isinstance(group, str) else group))


def _literal(bits: int, dtype: DType) -> str:
    number = constant_array(bits, dtype).item()
    if dtype.kind == "f" and (not math.isfinite(number) or (number == 0 and bits)):
        # These have no literal, and Triton 3.6 takes -0.0 for 0.
        carrier = triton_type(dtypes.UNSIGNED_OF_SIZE[dtype.itemsize])
        return f"tl.full([], {bits:#x}, {carrier}).to({triton_type(dtype)}, bitcast=True)"
    return f"tl.full([], {number!r}, {triton_type(dtype)})"


@cache
def _as_selects(table: tuple[float, ...]) -> Program:
    """Triton has no way to say that a kernel holds a table, so each bit of the index halves it."""

    def chosen(index: Value) -> Value:
        entries, bits = [constant(entry, dtypes.float64) for entry in table], index.to(dtypes.uint32)
        for bit in range(TABLE_BITS):
            is_set = (bits & 1 << bit) != 0
            entries = [select(is_set, odd, even) for even, odd in zip(entries[::2], entries[1::2])]
        return entries[0]

    return trace(chosen, [dtypes.uint64])


def _as_load(table: tuple[float, ...], function: Function) -> Sequence[str]:
    """PTX has one. The table fills a cache line, so a warp reads it in one go, where selects take 30 instructions."""
    size = len(table)
    entries = ", ".join(map(hex, struct.unpack(f"{size}Q", struct.pack(f"{size}d", *table))))
    code = (
        f"{{ .global .align {8 * size} .b64 table[{size}] = {{{entries}}}; .reg .b64 at; "
        "mov.u64 at, table; mad.wide.u32 at, $1, 8, at; ld.global.nc.f64 $0, [at]; }"
    )
    index = f"x.to(tl.uint32) & {size - 1}"
    function.line(f'return tl.inline_asm_elementwise("{code}", "=d,r", [{index}], tl.float64, True, 1)')
    return ["x"]


def with_imports(definitions: str) -> str:
    """Generated functions as the text of a whole module."""
    called = set(re.findall(r"(?<![.\w])(\w+)\(", definitions))
    lines = ["import triton", "import triton.language as tl"]
    for file, functions in DEVICE_FUNCTIONS.items():
        if used := [function for function in functions if function in called]:
            lines.append(f"from shadowarray.triton_kernels.{file} import {listed(used)}")
    return "\n".join(lines) + "\n\n\n" + definitions


class Module:
    """The functions written so far, each after those it calls."""

    def __init__(self, takes_ptx: bool) -> None:
        self.takes_ptx = takes_ptx
        self.definitions: list[str] = []
        self._helpers: dict[Hashable, str] = {}

    def helper(self, purpose: str, subject: Hashable, write: Callable[[Function], Sequence[str]]) -> str:
        """The name of a function that is written once per module. `write` returns its parameters."""
        key = purpose, subject
        if key not in self._helpers:
            function = Function(self, f"{purpose}_{len(self._helpers)}")
            self._helpers[key] = function.name
            function.define(write(function))
        return self._helpers[key]

    def function_of(self, purpose: str, program: Program) -> str:
        def write(function: Function) -> Sequence[str]:
            parameters = function.names(len(program.inputs), "x")
            function.line(f"return {listed(function.inline(program, parameters))}")
            return parameters

        return self.helper(purpose, program, write)


class Function:
    """A function being written. Values are known by the names of their variables."""

    def __init__(self, module: Module, name: str) -> None:
        self.module = module
        self.name = name
        self._constants: dict[tuple[int, DType], str] = {}
        self._lines: list[str] = []
        self._indent = "    "
        self._variables = 0

    def define(self, parameters: Sequence[str]) -> None:
        """Add the finished function to its module."""
        constants = [f"    {name} = {_literal(*key)}" for key, name in self._constants.items()]
        lines = ["@triton.jit", f"def {self.name}({listed(parameters)}):", *constants, *self._lines]
        self.module.definitions.append("\n".join(lines) + "\n")

    def line(self, text: str) -> None:
        self._lines.append(self._indent + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header + ":")
        self._indent += "    "
        yield
        self._indent = self._indent[:-4]

    def names(self, count: int, prefix: str = "v") -> list[str]:
        self._variables += count
        return [f"{prefix}{number}" for number in range(self._variables - count, self._variables)]

    def let(self, expression: str, prefix: str = "v") -> str:
        return self.unpack(1, expression, prefix)[0]

    def unpack(self, count: int, expression: str, prefix: str = "v") -> list[str]:
        names = self.names(count, prefix)
        self.line(f"{listed(names)} = {expression}")
        return names

    def constant(self, bits: int, dtype: DType) -> str:
        return self._constants.setdefault((bits, dtype), f"c{len(self._constants)}")

    def call(self, purpose: str, program: Program, *args: Sequence[str]) -> list[str]:
        return self.unpack(
            len(program.outputs), f"{self.module.function_of(purpose, program)}({listed(*args)})"
        )

    def update_where(self, condition: str, variables: Sequence[str], values: Sequence[str]) -> None:
        for variable, value in zip(variables, values):
            self.line(f"{variable} = tl.where({condition}, {value}, {variable})")

    def inline(self, program: Program, inputs: Sequence[str]) -> list[str]:
        values: list[Any] = []
        for op, dtype, args, attr in program.instructions:
            operands = [values[arg] for arg in args]
            values.append(inputs[attr] if op == "input" else self.primitive(op, dtype, operands, attr))
        return [values[output] for output in program.outputs]

    def primitive(self, op: str, dtype: DType, args: Sequence[Any], attr: Any) -> Any:
        """Write one instruction. Gives a name, or a list of them for an instruction with several results."""
        match op:
            case "const":
                return self.constant(attr, dtype)
            case "result":
                return args[0][attr]
            case "lookup" if self.module.takes_ptx:
                return self.let(f"{self.module.helper('lookup', attr, partial(_as_load, attr))}({args[0]})")
            case "lookup":
                return self.call("lookup", _as_selects(attr), args)[0]
            case "rarely":
                split = 1 + len(attr.inputs)
                return self._rarely(args[0], attr, args[1:split], args[split:])
            case "loop":
                return self._loop(attr[0], attr[1], args)
        spellings = _FLOAT32_SPELLINGS if dtype == dtypes.float32 else _SPELLINGS
        return self.let(spellings[op].format(*args, type=_TYPES[dtype]))

    def _in_one_shape(self, condition: str, others: Sequence[str], updated: Sequence[str]) -> list[str]:
        """The condition and `updated` over all the operands' lanes, since no branch may change a shape."""
        for other in dict.fromkeys([*others, *updated]):
            condition = f"spread({condition}, {other})"
        condition = self.let(condition)
        return [condition, *(self.let(f"spread({value}, {condition})") for value in updated)]

    def _rarely(
        self, condition: str, program: Program, args: Sequence[str], usual: Sequence[str]
    ) -> list[str]:
        condition, *results = self._in_one_shape(condition, args, usual)
        with self.block(f"if any_lane({condition})"):
            self.update_where(condition, results, self.call("rare_case", program, args))
        return results

    def _loop(self, keep_going: Program, body: Program, start: Sequence[str]) -> list[str]:
        going, *state = self._in_one_shape(self.call("loop_test", keep_going, start)[0], (), start)
        with self.block(f"while any_lane({going})"):
            self.update_where(going, state, self.call("loop_body", body, state))
            self.line(f"{going} = {going} & {self.call('loop_test', keep_going, state)[0]}")
        return state
