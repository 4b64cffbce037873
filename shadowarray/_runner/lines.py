"""`--profile`: the array work by the user's source line, and why fusion stopped there."""

from __future__ import annotations

import atexit
import dis
import linecache
import os
import sys
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from time import perf_counter
from types import CodeType, FrameType

from .._backends import profiling
from .._core import State
from .sides import PACKAGE, REWRITTEN

_MOST_LINES = 20
_MOST_REASONS = 3
_WRITES = "it writes into an array"
_PRODUCT = "a matrix product needs its operands in memory"
_SMALL = "its arrays are small, or shared with outside code"
# Why a kernel ran, by a file or function of ours that was on the stack. The first that fits is given.
_REASONS = {
    "stand_ins.py": "outside code needs the values",
    "handover.py": "outside code needs the values",
    "caps.py": "the pending work reached its cap",
    "hazards.py": "pending work reads an array that is about to change",
    "evaluation.py": "`evaluate` asked for it",
    "_printable": "it is printed",
    "_for_conversion": "Python needs the value",
    "__array__": "NumPy's own array was asked for",
    "matmul": _PRODUCT,
    "writes.py": _WRITES,
    "fallback.py": "NumPy's function needs its operands in memory",
    "library.py": "a library routine needs its operands in memory",
    "_array_of": _SMALL,
    "_scalar": "a scalar result cannot wait",
}
_TRANSFERS = {
    profiling.ELEMENT_READ: "single elements read, each waiting for the GPU: {}",
    profiling.DOWNLOAD: "copies to the host, each waiting for the GPU: {} ({:.1f} MB)",
    profiling.UPLOAD: "copies to the GPU: {} ({:.1f} MB)",
}


@dataclass
class _Line:
    seconds: float = 0.0
    calls: Counter[str] = field(default_factory=Counter)
    transfers: Counter[str] = field(default_factory=Counter)
    nbytes: Counter[str] = field(default_factory=Counter)
    on_gpu: int = 0
    reasons: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


@cache
def _reason_from_source(code: CodeType, offset: int) -> str:
    """The native core leaves no frames, so the user's own instruction must tell."""
    step = [each for each in dis.get_instructions(code) if each.offset <= offset][-1]
    operator = step.argrepr if step.opname == "BINARY_OP" else ""
    if step.opname in ("STORE_SUBSCR", "STORE_SLICE") or operator.endswith("="):
        return _WRITES
    if operator not in ("", "[]"):
        return _PRODUCT if operator == "@" else _SMALL
    line, last, start, end = step.positions or (None,) * 4
    text = linecache.getline(code.co_filename, line or 0).encode()[start:end].decode(errors="replace")
    return f"`{text}` needs the values" if line == last and 0 < len(text) <= 40 else "the values are needed"


def _reason(ours: list[CodeType], user: FrameType | None) -> str:
    names = {name for code in ours for name in (code.co_name, os.path.basename(code.co_filename))}
    found = next((reason for name, reason in _REASONS.items() if name in names), None)
    return found or (_reason_from_source(user.f_code, user.f_lasti) if user else "the values are needed")


class _LineTally(profiling.Tally):
    def __init__(self) -> None:
        super().__init__()
        self.lines: defaultdict[tuple[str, int], _Line] = defaultdict(_Line)
        self.start = perf_counter()
        self.process = os.getpid()
        self._latest = threading.local()

    def add(self, kind: str, label: str, seconds: float) -> None:
        if kind == "compile":
            # It happens once, often on a helper thread, and says nothing about a line.
            super().add(kind, "", seconds)
            return
        frame: FrameType | None = sys._getframe(2)
        ours = []
        while frame is not None and frame.f_code.co_filename not in REWRITTEN:
            if frame.f_code.co_filename.startswith(PACKAGE):
                ours.append(frame.f_code)
            frame = frame.f_back
        line = self.lines[(frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)]
        line.seconds += seconds
        line.calls[kind] += 1
        if kind == "kernel":
            line.reasons[_reason(ours, frame)] += seconds
            line.on_gpu += label.endswith(profiling.ON_GPU)
        elif kind == "transfer":
            line.transfers[label] += 1
            self._latest.line = line
        else:
            runner = "NumPy" if kind == "fallback" else "a GPU library"
            line.reasons[f"{runner} ran {label.removeprefix('numpy.')}"] += seconds

    def add_bytes(self, label: str, nbytes: int) -> None:
        self._latest.line.nbytes[label] += nbytes

    def table(self) -> str:
        lines = sorted(self.lines.items(), key=lambda item: -item[1].seconds)
        calls = sum((line.calls for _, line in lines), Counter[str]())
        compiles, compiling = self.rows.get(("compile", ""), (0, 0.0))
        rows = [
            f"shadowarray: {perf_counter() - self.start:.3f} s in all, "
            f"{sum(line.seconds for _, line in lines):.3f} s of array work, {compiling:.3f} s of compiling",
            f"kernels: {calls['kernel']}, compiles: {compiles}, fallbacks: {calls['fallback']}"
            + (f", transfers: {calls['transfer']}" if calls["transfer"] else ""),
        ]
        has_gpu = any(line.on_gpu for _, line in lines)
        if lines:
            rows.append(f"{'ms':>10} {'kernels':>8} {'fallbacks':>9}  line, and why fusion stopped there")
        for (file, number), line in lines[:_MOST_LINES]:
            where = (
                f"{_short(file)}:{number}  {linecache.getline(file, number).strip()}"
                if file
                else "(no line of yours)"
            )
            rows.append(
                f"{1e3 * line.seconds:10.1f} {line.calls['kernel']:8} {line.calls['fallback']:9}  {where}"
            )
            reasons = sorted(line.reasons, key=line.reasons.__getitem__, reverse=True)
            copies = [
                _TRANSFERS[label].format(count, line.nbytes[label] / 1e6)
                for label, count in line.transfers.most_common()
            ]
            if has_gpu and line.calls["kernel"]:
                copies[:0] = [
                    f"kernels on the GPU: {line.on_gpu}, on the host: {line.calls['kernel'] - line.on_gpu}"
                ]
            rows += [" " * 33 + "; ".join(notes) for notes in (reasons[:_MOST_REASONS], copies) if notes]
        if rest := lines[_MOST_LINES:]:
            rows.append(
                f"{1e3 * sum(line.seconds for _, line in rest):10.1f} {'':18}  {len(rest)} more lines"
            )
        return "\n".join(rows)

    def show(self) -> None:
        if os.getpid() == self.process:
            if sys.stdout is not None and not sys.stdout.closed:
                sys.stdout.flush()
            print(f"\n{self.table()}", file=sys.__stderr__)


def _short(file: str) -> str:
    return file.removeprefix(sys.path[0] + os.sep)


def profile_until_exit() -> None:
    """Count the work of all threads, and print the table when the process ends."""
    tally = _LineTally()

    def join(frame: FrameType, event: str, argument: object) -> None:
        # Only at this call has the thread entered the context that it will run in.
        if event == "call":
            sys.setprofile(None)
            profiling.ACTIVE.set((tally,))

    State.has_profiled = True
    profiling.ACTIVE.set((tally,))
    # A new thread starts with an empty context, and this is the one hook that runs in it first.
    threading.setprofile(join)
    atexit.register(tally.show)
