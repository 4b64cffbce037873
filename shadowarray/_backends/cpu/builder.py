"""Writing LLVM IR as text, which is several times quicker than through `llvmlite.ir`."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..._ir.dtypes import DType
from ..._ir.program import Program


class Target(NamedTuple):
    """A processor to generate code for."""

    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    @property
    def converts_float16(self) -> bool:
        return self.has("f16c") or self.is_arm


def scalar_type(dtype: DType) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def vector_of(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def type_of(dtype: DType, lanes: int) -> str:
    return vector_of(scalar_type(dtype), lanes)


def mangled(dtype: DType, lanes: int) -> str:
    """A type as the names of intrinsics spell it."""
    return f"{f'v{lanes}' * (lanes > 1)}{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"


class Register(NamedTuple):
    """An SSA value or a constant. One lane is a scalar. It formats with its type, as an argument."""

    text: str
    dtype: DType
    lanes: int = 1

    @property
    def type(self) -> str:
        return type_of(self.dtype, self.lanes)

    def __format__(self, _: str) -> str:
        return f"{self.type} {self.text}"


def literal(bits: int, dtype: DType) -> Register:
    if dtype.kind != "f":
        return Register(str(bits), dtype)
    if dtype.itemsize == 4:  # Spelled as the double of the same value.
        (bits,) = struct.unpack("<Q", struct.pack("<d", *struct.unpack("<f", struct.pack("<I", bits))))
    return Register(f"0x{bits:016X}", dtype)


def lane_numbers(numbers: range | list[int], element: str = "i32") -> str:
    return f"<{len(numbers)} x {element}> <{', '.join(f'{element} {n}' for n in numbers)}>"


class Function:
    """One function under construction. Variables live on the stack until LLVM's SROA pass promotes them."""

    def __init__(self, header: str, target: Target) -> None:
        self.target = target
        self.header = header
        self.result = "void"
        self.declarations: dict[str, None] = {}
        # The functions behind `rarely`, which are compiled on their own.
        self.helpers: dict[Program, None] = {}
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._count = 0

    def _fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        self._count += 1
        self._lines.append(f"  %v{self._count} = {instruction}")
        return f"%v{self._count}"

    def call(self, returns: str, name: str, *args: str) -> str:
        """Call an intrinsic or external function with typed arguments."""
        types = [arg[: arg.index(">") + 1] if arg.startswith("<") else arg.split()[0] for arg in args]
        self.declarations[f"declare {returns} @{name}({', '.join(types)})"] = None
        call = f"call {returns} @{name}({', '.join(args)})"
        if returns != "void":
            return self.let(call)
        self.do(call)
        return ""

    def stack_slot(self, type: str, alignment: int = 16) -> str:
        name = self._fresh("%s")
        self._entry.append(f"  {name} = alloca {type}, align {alignment}")
        return name

    def variable(self, initial: Register) -> Variable:
        variable = Variable(self, self.stack_slot(initial.type), initial)
        variable.set(initial)
        return variable

    def at(self, pointer: str, offset: str | int, element: str = "i8") -> str:
        return pointer if offset == 0 else self.let(f"getelementptr {element}, ptr {pointer}, i64 {offset}")

    def i64(self, op: str, a: str | int, b: str | int) -> str:
        return self.let(f"{op} i64 {a}, {b}")

    def least(self, a: str | int, b: str | int) -> str:
        return self.call("i64", "llvm.smin.i64", f"i64 {a}", f"i64 {b}")

    def splat(self, value: Register, lanes: int) -> Register:
        if value.lanes == lanes:
            return value
        if not value.text.startswith("%"):
            return Register(f"splat ({value})", value.dtype, lanes)
        type = type_of(value.dtype, lanes)
        first = self.let(f"insertelement {type} poison, {value}, i32 0")
        text = self.let(f"shufflevector {type} {first}, {type} poison, <{lanes} x i32> zeroinitializer")
        return Register(text, value.dtype, lanes)

    def shuffle(self, value: Register, picks: range | list[int], other: Register | None = None) -> Register:
        if len(picks) == 1:
            return Register(self.let(f"extractelement {value}, i32 {picks[0]}"), value.dtype)
        second = f"{value.type} poison" if other is None else f"{other}"
        return Register(
            self.let(f"shufflevector {value}, {second}, {lane_numbers(picks)}"), value.dtype, len(picks)
        )

    def label(self) -> str:
        return self._fresh("b")

    def begin(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def enter(self, label: str) -> None:
        """Fall through to a new block."""
        self.do(f"br label %{label}")
        self.begin(label)

    def branch(self, condition: str, yes: str, no: str, likely: bool | None = None) -> None:
        weights = {None: "", True: ", !prof !0", False: ", !prof !1"}[likely]
        self.do(f"br i1 {condition}, label %{yes}, label %{no}{weights}")

    @contextmanager
    def when(self, condition: str, likely: bool | None = None) -> Iterator[None]:
        inside, after = self.label(), self.label()
        self.branch(condition, inside, after, likely)
        self.begin(inside)
        yield
        self.enter(after)

    def either(self, condition: str, likely: bool | None = None) -> Iterator[bool]:
        """Iterate over this to write both arms of a branch."""
        yes, no, after = self.label(), self.label(), self.label()
        self.branch(condition, yes, no, likely)
        self.begin(yes)
        yield True
        self.do(f"br label %{after}")
        self.begin(no)
        yield False
        self.enter(after)

    @contextmanager
    def repeat(self) -> Iterator[str]:
        """A loop without a condition. It gives the label that `leave_unless` takes."""
        top, after = self.label(), self.label()
        self.enter(top)
        yield after
        self.do(f"br label %{top}")
        self.begin(after)

    def leave_unless(self, condition: str, after: str) -> None:
        rest = self.label()
        self.branch(condition, rest, after)
        self.begin(rest)

    @contextmanager
    def loop(
        self, start: str | int, stop: str | int, step: str | int = 1, *, runs: bool = False
    ) -> Iterator[str]:
        """`for i in range(start, stop, step)`, in 64 bits. With `runs`, the range is known not to be empty."""
        counter = self.stack_slot("i64")
        self.do(f"store i64 {start}, ptr {counter}")
        top, after = self.label(), self.label()
        self.branch("true" if runs else self.i64("icmp slt", start, stop), top, after)
        self.begin(top)
        position = self.let(f"load i64, ptr {counter}")
        yield position
        following = self.i64("add nsw", position, step)
        self.do(f"store i64 {following}, ptr {counter}")
        self.branch(self.i64("icmp slt", following, stop), top, after)
        self.begin(after)

    def text(self) -> str:
        lines = [f"define {self.header} #0 {{", *self._entry, *self._lines, f"  ret {self.result}", "}"]
        return "\n".join(lines)


class Variable(NamedTuple):
    function: Function
    slot: str
    like: Register

    def get(self) -> Register:
        return self.like._replace(text=self.function.let(f"load {self.like.type}, ptr {self.slot}"))

    def set(self, value: Register) -> None:
        self.function.do(f"store {self.function.splat(value, self.like.lanes)}, ptr {self.slot}")


def module_text(*functions: Function, preamble: str = "") -> str:
    width = 8 * functions[0].target.vector_bytes
    return "\n".join(
        [
            preamble,
            *(function.text() for function in functions),
            *dict.fromkeys(line for function in functions for line in function.declarations),
            f'attributes #0 = {{ nounwind "min-legal-vector-width"="{width}" }}',
            '!0 = !{!"branch_weights", i32 2000, i32 1}',
            '!1 = !{!"branch_weights", i32 1, i32 2000}',
            "!2 = !{i32 1}",
        ]
    )
