"""From a loop in a running frame to the text of a function that makes its trips."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from types import CodeType
from typing import Any

from .._backends.cpu.builder import module_text
from .._ir.program import Program
from . import arrays, undoing
from .abi import DONE, ENDS, PAUSED, Control, Output, Place, Refused, Translation
from .code import SORTS, Code, Dead, literal_of
from .expressions import Lessons, Scope
from .inputs import GLOBALS, LOCALS, SEQUENCES, Inputs
from .sites import SOURCES
from .statements import Hopeless, Series, Statements, parsed
from .values import Strided, Tuple, Unsupported

_MOST_PASSES = 16
# The arena changes halves when this much of one is used, so that it stays in the cache.
_ARENA_IN_USE = 1 << 14
# In seconds of Python. Translating a line takes about a third of that, and LLVM a few times as long.
_WORTH_A_LINE = 1.5e-5


class _Pass(Statements):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.outputs: list[Output] = []
        self.pointers: list[int] = []
        self.words = 0

    def outer_series(self, form: Any) -> Series:
        inputs = self.inputs
        if type(form) is not int:
            if form[0] == "zip":
                return self.zipped(list(map(self.outer_series, form[1:])))
            if form[0] == "reversed":
                return self.backwards(self.outer_series(form[1]))
            return self.enumerated(self.outer_series(form[1]), str(int(form[2])))
        found = inputs.add(SEQUENCES, tuple.__getitem__, form)
        if type(inputs.samples[found]) is not range:
            return self.series_of(self.found(found))
        parts = [self.found(inputs.add(found, getattr, name)) for name in ("start", "stop", "step")]
        return self.range_of(*map(self.index_of, parts))

    def commit(self, counter: str) -> None:
        """Publish the variables, forget the logs, and return if it is time to."""
        code = self.code
        keys: list[Any] = [key for key in code.flow if key[0] in (LOCALS, GLOBALS)]  # type: ignore[index]
        for key in keys:
            slot, entered = self.slot(key), self.entered.get(key)
            output = Output(key[0], key[1], self.words, {}, None if entered is None else self.input_for(key))
            code.put(code.at("%outputs", 8 * self.words), code.get(slot.tag, "i8"), "i8")
            self.words += 1
            for kind in filter(None, code.flow[key]):
                output.kinds[code.tag(kind)] = kind, self.words
                for cell, type in zip(slot.cells_of(kind), kind.types):
                    text = code.get(cell, type)
                    if type == "i1":
                        text, type = code.let(f"zext i1 {text} to i8"), "i8"
                    code.put(code.at("%outputs", 8 * self.words), text, type)
                    self.pointers += [self.words] * (type == "ptr")
                    self.words += 1
            self.outputs.append(output)
        code.put(code.at("%control", 8 * Control.POSITION), code.get(counter))
        undoing.commit(code)
        code.leave_unless(code.i64("icmp sge", code.get(code.fuel), code.field(Control.RESERVE)), "paused")
        if code.makes_arrays:
            self.change_halves(keys)

    def change_halves(self, keys: Sequence[Any]) -> None:
        """If a variable still shows the arena's other half, Python takes the arrays over before this one is full."""
        code, half = self.code, self.code.half_bytes
        used = code.i64("sub", code.get(code.arena), start := code.get(code.half_start))
        with code.when(
            code.i64("icmp ugt", used, code.least(_ARENA_IN_USE, code.i64("lshr", half, 4))), likely=False
        ):
            first = code.field(Control.ARENA)
            other, is_free = (
                code.choose(code.i64("icmp eq", start, first), code.i64("add", first, half), first),
                "true",
            )
            for slot in map(self.slot, keys):
                for kind in [each for each in slot.cells if isinstance(each, Strided | Tuple)]:
                    is_current = code.let(f"icmp eq i8 {code.get(slot.tag, 'i8')}, {code.tag(kind)}")
                    for cell in [cell for cell, type in zip(slot.cells[kind], kind.types) if type == "i64"]:
                        is_there = code.i64("icmp ule", code.i64("sub", code.get(cell), other), half)
                        is_free = code.both(
                            is_free, code.negated(code.choose(is_current, is_there, "false", "i1"))
                        )
            has_room = code.i64("icmp ult", used, code.i64("lshr", half, 3))
            code.leave_unless(code.let(f"or i1 {is_free}, {has_room}"), "paused")
            with code.when(is_free):
                code.put(code.arena, other)
                code.put(code.half_start, other)

    def targets(self) -> list[int]:
        """An owner that is no literal has come from a variable."""
        code, inputs = self.code, self.inputs
        owners = code.written | (code.kept if None in map(literal_of, code.written) else set())
        return [
            number
            for number, each in enumerate(inputs.found, inputs.roots)
            if str(number) in owners and isinstance(each.kind, Strided) and each.kind.is_writable
        ]

    def emit(self, node: ast.For | ast.While, form: Any) -> None:
        code = self.code
        first = code.field(Control.POSITION)
        counter, status = code.cell("i64", first), code.cell("i64", DONE)
        code.branch(code.logs_each_trip, "start", "log_once")
        code.begin("start")
        self.loop(
            node, None if form is None else self.outer_series(form), counter, lambda: self.commit(counter)
        )
        code.jump("end")
        code.begin("log_once")
        for each in self.targets():
            arrays.save(code, self.inputs.value(code, each))
        code.jump("start")
        code.begin("paused")
        code.put(status, PAUSED)
        code.jump("end")
        for number in code.exits.values():
            code.begin(f"exit{number}")
            code.put(status, number)
            code.jump("undo")
        code.begin("undo")
        undoing.undo(code)
        with code.when(code.negated(code.logs_each_trip)):
            code.put(code.at("%control", 8 * Control.POSITION), first)
        code.enter("end")
        # Another thread may run before Python has made references of its own.
        for word in self.pointers:
            code.call("void", "Py_IncRef", f"ptr {code.get(code.at('%outputs', 8 * word), 'ptr')}")
        code.put(code.at("%control", 8 * Control.FUEL), code.get(code.fuel))
        code.result = f"i64 {code.get(status)}"


def translate(
    own: CodeType, line: int, column: int, form: Any, roots: Sequence[Any], checks: str, stake: float
) -> tuple[Translation, list[Program]]:
    """It makes passes until the variables' kinds settle. It raises `Refused` if no trip could be finished.

    It raises `TooSoon` if the text grows beyond what `stake`, in seconds of Python, repays.
    """
    place = own.co_filename, line
    if id(own) not in SOURCES:
        raise Refused(place, "its function was made from another one's code")
    node: Any = next(
        each
        for each in parsed(SOURCES[id(own)].text)
        if isinstance(each, ast.For | ast.While) and (each.lineno, each.col_offset) == (line, column)
    )
    inputs, lessons = Inputs(roots), Lessons()
    for _ in range(_MOST_PASSES):
        code, lessons.are_new = Code(checks, stake / _WORTH_A_LINE), False
        code.line, one = place, _Pass(code, inputs, lessons, Scope(own, node))
        try:
            one.emit(node, form)
        except Unsupported as refusal:
            raise Refused(place, str(refusal)) from None
        except (Hopeless, Dead):
            raise Refused(*(code.refusals[-1] if code.refusals else (place, ENDS))) from None
        except RecursionError:
            break
        if not lessons.are_new:
            _check_cells(own, one.captured, one.assigned, place)
            return Translation(
                module_text(code, preamble=undoing.HELPERS + SORTS), checks, inputs.reader(), list(code.constants),
                one.outputs, one.words, one.pointers, {number: key for key, number in code.exits.items()},
                one.targets(), code.changes_more, code.makes_arrays,
            ), list(code.helpers)  # fmt: skip
    raise Refused(place, "it is too long, or its variables have too many types")


def _check_cells(own: CodeType, captured: set[str], assigned: dict[Hashable, Any], place: Place) -> None:
    for name in captured.intersection(own.co_cellvars + own.co_freevars):
        if (LOCALS, name) in assigned:
            raise Refused(place, f"it assigns to `{name}`, which a function that it calls may share")
