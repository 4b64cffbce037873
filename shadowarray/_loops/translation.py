"""From a loop in a running frame to the text of a function that makes its trips."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from types import CodeType
from typing import Any

from .._backends.cpu.builder import module_text
from .._ir.program import Program
from . import undoing
from .abi import DONE, ENDS, PAUSED, Control, Output, Place, Refused, Translation
from .code import Code, Dead
from .expressions import Lessons, Scope
from .inputs import GLOBALS, LOCALS, SEQUENCES, Inputs
from .sites import SOURCES
from .statements import Hopeless, Series, Statements, parsed
from .values import Unsupported

_MOST_PASSES = 16
# In seconds of Python. It is about half of what translating and compiling a line take.
_WORTH_A_LINE = 2e-5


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
            code.leave_unless(
                code.i64("icmp ult", code.get(code.arena), code.field(Control.ARENA_HALF)), "paused"
            )

    def emit(self, node: ast.For | ast.While, form: Any) -> None:
        code = self.code
        counter, status = code.cell("i64", code.field(Control.POSITION)), code.cell("i64", DONE)
        self.loop(
            node, None if form is None else self.outer_series(form), counter, lambda: self.commit(counter)
        )
        code.jump("end")
        code.begin("paused")
        code.put(status, PAUSED)
        code.jump("end")
        for number in code.exits.values():
            code.begin(f"exit{number}")
            code.put(status, number)
            code.jump("undo")
        code.begin("undo")
        undoing.undo(code)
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
                module_text(code, preamble=undoing.HELPERS), checks, inputs.reader(), list(code.constants),
                one.outputs, one.words, one.pointers, {number: key for key, number in code.exits.items()},
                None, code.targets, code.makes_arrays,
            ), list(code.helpers)  # fmt: skip
    raise Refused(place, "it is too long, or its variables have too many types")


def _check_cells(own: CodeType, captured: set[str], assigned: dict[Hashable, Any], place: Place) -> None:
    for name in captured.intersection(own.co_cellvars + own.co_freevars):
        if (LOCALS, name) in assigned:
            raise Refused(place, f"it assigns to `{name}`, which a function that it calls may share")
