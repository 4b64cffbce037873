"""The function under construction: its ways out, its variables, and the values that have several kinds.

Machine code never raises, and never stops inside a trip of the outermost loop. It logs what each store overwrites.
When a check fails it undoes the trip, and Python runs that one itself.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._backends.cpu.builder import Function, Target
from .abi import FIRST_EXIT, TOO_LONG, Control, TooSoon
from .values import Either, Items, Kind, Lazy, Number, Tuple, Unsupported, Value, merged

# The code is written without asking LLVM about the processor, since its text is its key on disk.
ANY_TARGET = Target("", "", "")
_FOLDED = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
# Sorts of memory that never overlap, so that LLVM keeps what it has read of one across a store to another.
IN_LOG, IN_NUMBERS, IN_OBJECTS = (f", !tbaa !{20 + at}" for at in range(3))
SORTS = '!9 = !{!"loop"}\n' + "".join(
    f'!{10 + at} = !{{!"{at}", !9}}\n!{20 + at} = !{{!{10 + at}, !{10 + at}, i64 0}}\n' for at in range(3)
)
_MOST_CASES = 64
_MOST_LINES = 40_000
# In place of a kind: the variable still has the value that it had at entry.
KEPT = None
Flow = dict[Hashable, tuple[Any, ...]]


def literal_of(text: str | int) -> int | None:
    return int(text) if len(text := str(text)) < 10 and text.lstrip("-").isdecimal() else None


class Dead(Exception):
    """No way leads on from here."""


class Code(Function):
    """`flow` has the kinds that each variable may have at this point. A missing variable is `KEPT`."""

    def __init__(self, checks: str, affordable: float) -> None:
        super().__init__(
            "i64 @loop(ptr noalias %control, ptr noalias %inputs, ptr noalias %outputs, ptr noalias %constants)",
            ANY_TARGET,
        )
        self.checks, self.affordable = checks, affordable
        self.flow: Flow = {}
        self.line = ("", 0)
        # The statements that are always left to Python: where each is, and why.
        self.refusals: list[tuple[tuple[str, int], str]] = []
        self.exits: dict[tuple[tuple[str, int], str], int] = {}
        self.tags: dict[Kind, int] = {}
        self.constants: dict[tuple[Any, ...], str] = {}
        self.logs_objects = self.makes_arrays = False
        # The owners of the arrays that are written, and whatever has been put in a variable.
        self.written: set[str] = set()
        self.kept: set[str] = set()
        self.changes_more = False
        self.changes = 0
        self.fuel, self.log, self.object_log, self.arena = (
            self.cell("i64", self.field(each))
            for each in (Control.FUEL, Control.LOG, Control.OBJECT_LOG, Control.ARENA)
        )
        self.serial = self.cell("i64", 0)
        # The arena has two halves, which take turns.
        self.half_start = self.cell("i64", self.field(Control.ARENA))
        with self.at_entry():
            self.half_bytes = self.i64(
                "lshr", self.i64("sub", *map(self.field, (Control.ARENA_END, Control.ARENA))), 1
            )
            self.logs_each_trip = self.i64("icmp eq", self.field(Control.LOGS_ONCE), 0)

    def i64(self, op: str, a: str | int, b: str | int) -> str:
        """Arithmetic on small literals is done here, so that a stride or a length may be known."""
        if op in _FOLDED and None not in (both := (literal_of(a), literal_of(b))):
            return str(_FOLDED[op](*both))
        is_identity = op in _FOLDED and str(b) == ("1" if op == "mul" else "0")
        return str(a) if is_identity else super().i64(op, a, b)

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """For instructions without branches that run once."""
        lines, self._lines = self._lines, self._entry
        try:
            yield
        finally:
            self._lines = lines

    def field(self, field: Control) -> str:
        with self.at_entry():
            return self.get(self.at("%control", 8 * field))

    def constant(self, *recipe: Any) -> str:
        """A pointer that differs from one process to the next: a function that gives it, and the arguments."""
        if recipe not in self.constants:
            recipe[0](*recipe[1:])  # It may refuse.
            with self.at_entry():
                self.constants[recipe] = self.get(self.at("%constants", 8 * len(self.constants)), "ptr")
        return self.constants[recipe]

    def call_at(self, returns: str, function: str, *args: str) -> str:
        call = f"call {returns} {function}({', '.join(args)})"
        if returns != "void":
            return self.let(call)
        self.do(call)
        return ""

    def cell(self, type: str, initial: str | int | None = None) -> str:
        slot = self.stack_slot(type, 8)
        if initial is not None:
            with self.at_entry():
                self.put(slot, initial, type)
        return slot

    def get(self, pointer: str, type: str = "i64", sort: str = "") -> str:
        return self.let(f"load {type}, ptr {pointer}, align 1{sort}")

    def put(self, pointer: str, text: str | int, type: str = "i64", sort: str = "") -> None:
        self.do(f"store {type} {text}, ptr {pointer}, align 1{sort}")

    def pointer(self, address: str) -> str:
        return self.let(f"inttoptr i64 {address} to ptr")

    def choose(self, condition: str, yes: str | int, no: str | int, type: str = "i64") -> str:
        return str(yes) if yes == no else self.let(f"select i1 {condition}, {type} {yes}, {type} {no}")

    def both(self, a: str, b: str) -> str:
        return self.let(f"and i1 {a}, {b}")

    def negated(self, condition: str) -> str:
        return self.let(f"xor i1 {condition}, true")

    def most(self, a: str | int, b: str | int) -> str:
        return self.call("i64", "llvm.smax.i64", f"i64 {a}", f"i64 {b}")

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    @property
    def length(self) -> int:
        return len(self._lines)

    def exit_label(self, reason: str) -> str:
        return f"exit{self.exits.setdefault((self.line, reason), FIRST_EXIT + len(self.exits))}"

    def fail_if(self, condition: str, reason: str) -> None:
        rest = self.label()
        self.branch(condition, self.exit_label(reason), rest, likely=False)
        self.begin(rest)

    def require(self, condition: str, reason: str) -> None:
        self.fail_if(self.negated(condition), reason)

    def attempt(self, emit: Callable[[], object]) -> bool:
        """Emit something, or in its place an exit. True if the code after it can be reached."""
        start, line = self.length, self.line
        if start > _MOST_LINES:
            raise RecursionError
        if start > self.affordable:
            raise TooSoon
        try:
            emit()
        except Unsupported as refusal:
            del self._lines[start:]
            self.refusals.append((self.line, str(refusal)))
            self.jump(self.exit_label(str(refusal)))
        except Dead:
            pass
        else:
            return True
        finally:
            self.line = line
        return False

    def spend(self, work: str | int) -> None:
        left = self.i64("sub", self.get(self.fuel), work)
        self.put(self.fuel, left)
        self.fail_if(self.i64("icmp slt", left, 0), TOO_LONG)

    def take(self, cursor: str, end: Control | None, nbytes: str | int) -> str:
        """The address of some bytes of a log or of the arena. The cursor stays, for the caller to move."""
        start = self.get(cursor)
        last = self.i64("add", self.get(self.half_start), self.half_bytes) if end is None else self.field(end)
        self.fail_if(self.i64("icmp ugt", self.i64("add", start, nbytes), last), TOO_LONG)
        return start

    def tag(self, kind: Kind) -> int:
        return self.tags.setdefault(kind, 1 + len(self.tags))

    def cases(self, function: Callable[..., Any], *values: Any) -> Any:
        """`function` of values that have one kind each, emitted once for every combination."""
        at = next((at for at, each in enumerate(values) if isinstance(each, Either)), None)
        if at is None:
            return function(*values)
        count = 1
        for each in values:
            count *= len(each.options) if isinstance(each, Either) else 1
        if count > _MOST_CASES:
            raise Unsupported("its operands can have too many types")
        either, join, flow = values[at], Join(self), self.flow
        labels = [self.label() for _ in either.options]
        arms = " ".join(f"i8 {self.tag(each.kind)}, label %{to}" for each, to in zip(either.options, labels))
        self.do(f"switch i8 {either.tag}, label %{labels[-1]} [{arms}]")
        for option, label in zip(either.options, labels):
            self.begin(label)
            self.flow = dict(flow)
            given = (*values[:at], option, *values[at + 1 :])
            self.attempt(lambda: join.arrive(self.cases(function, *given)))  # noqa: B023
        return join.finish()

    def branches(self, condition: str, *arms: Callable[[], Any]) -> Any:
        """One of two ways, of which each may give a value."""
        join, flow, labels = Join(self), self.flow, (self.label(), self.label())
        # Where both ways are short, LLVM then does without the branch.
        self.do(f"br i1 {condition}, label %{labels[0]}, label %{labels[1]}, !unpredictable !{{}}")
        for label, arm in zip(labels, arms):
            self.begin(label)
            self.flow = dict(flow)
            self.attempt(lambda: join.arrive(arm()))  # noqa: B023
        return join.finish()

    def settled(self, value: Any) -> Any:
        """A value that can be kept: a `Value` or an `Either`."""
        if isinstance(value, Lazy):
            return value.stored(value)
        if not isinstance(value, Items):
            return value
        if value.is_list:
            raise Unsupported("it makes a list")

        def packed(*parts: Value) -> Value:
            return Value(Tuple(tuple(each.kind for each in parts)), sum((each.texts for each in parts), ()))

        return self.cases(packed, *map(self.settled, value.values))


class Slot:
    """Room for a value of any kind. Its tag says which it holds, or is 0."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.tag = code.cell("i8", 0)
        self.cells: dict[Kind, list[str]] = {}

    def cells_of(self, kind: Kind) -> list[str]:
        if kind not in self.cells:
            self.cells[kind] = [
                self.code.cell(each, "null" if each == "ptr" else None) for each in kind.types
            ]
        return self.cells[kind]

    def set(self, value: Value | Either) -> tuple[Kind, ...]:
        code = self.code
        options = value.options if isinstance(value, Either) else [value]
        code.put(self.tag, value.tag if isinstance(value, Either) else code.tag(value.kind), "i8")
        if len(code.tags) > 100:
            raise RecursionError
        for option in options:
            code.kept.update(() if isinstance(option.kind, Number) else option.texts)
            for cell, text, type in zip(self.cells_of(option.kind), option.texts, option.kind.types):
                code.put(cell, text, type)
        return tuple(option.kind for option in options)

    def get(self, kinds: Sequence[Kind], may_be_empty: bool = False) -> Value | Either:
        code = self.code
        options = [Value(kind, tuple(map(code.get, self.cells_of(kind), kind.types))) for kind in kinds]
        if may_be_empty:
            code.fail_if(code.let(f"icmp eq i8 {code.get(self.tag, 'i8')}, 0"), "a variable has no value")
        return Either(code.get(self.tag, "i8"), options) if len(options) > 1 else options[0]


def joined(a: Flow | None, b: Flow) -> Flow:
    if a is None:
        return dict(b)
    return {key: merged(a.get(key, (KEPT,)), b.get(key, (KEPT,))) for key in merged(a, b)}


class Join:
    """A point where several ways meet, each perhaps with a value."""

    def __init__(self, code: Code) -> None:
        self.code, self.label = code, code.label()
        self.flow: Flow | None = None
        self.slot: Slot | None = None
        self.kinds: tuple[Kind, ...] = ()

    def arrive(self, value: Any = None) -> None:
        if value is not None:
            self.slot = self.slot or Slot(self.code)
            self.kinds = merged(self.kinds, self.slot.set(self.code.settled(value)))
        self.flow = joined(self.flow, self.code.flow)
        self.code.jump(self.label)

    def finish(self) -> Any:
        if self.flow is None:
            raise Dead
        self.code.begin(self.label)
        self.code.flow = self.flow
        return self.slot and self.slot.get(self.kinds)
