"""`--profile`: the run's time by the user's source line, and why fusion stopped there."""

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
from types import CodeType, FrameType

from .._backends import profiling
from .._core import State
from .._loops.sites import HOT
from .sides import PACKAGE
from .timeline import COMPILING, IMPORTS, KERNELS, NUMPY, PYTHON, Place, Timeline, users_stack

_MOST_LINES = 20
_MOST_REASONS = 3
# Counting takes a few microseconds, and keeps the native core from its quickest paths, so brief work is counted
# only so often.
_BRIEF_MICROSECONDS, _MOST_BRIEF = 50, 2000
_KINDS = {"kernel": KERNELS, "fallback": NUMPY, "library": "GPU libraries", "transfer": "transfers"}
_WRITES = "it writes into an array"
_PRODUCT = "a matrix product needs its operands in memory"
_SMALL = "its arrays are small, or shared with outside code"
# Why a kernel ran, by a file or function of ours that was on the stack. The first that fits is given.
_REASONS = {
    "stand_ins.py": "outside code needs the values",
    "handover.py": "outside code needs the values",
    "formulas.py": "a formula on a library's arrays runs at once",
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
    calls: Counter[str] = field(default_factory=Counter)
    transfers: Counter[str] = field(default_factory=Counter)
    nbytes: Counter[str] = field(default_factory=Counter)
    on_gpu: int = 0
    reasons: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


@cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@cache
def _reason_from_source(code: CodeType, offset: int) -> str:
    """The native core leaves no frames, so the user's own instruction must tell."""
    step = [each for each in _instructions(code) if each.offset <= offset][-1]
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
        self.lines: defaultdict[Place, _Line] = defaultdict(_Line)
        self.timeline = Timeline()
        self.brief = 0
        self.process = os.getpid()
        self._latest = threading.local()

    def add(self, kind: str, label: str, seconds: float) -> None:
        if kind == "compile":
            # It happens once, often on a helper thread, and says nothing about a line.
            super().add(kind, "", seconds)
            return
        if seconds * 1e6 < State.brief_microseconds:
            self.brief += 1
            if self.brief > _MOST_BRIEF:
                # A `profile` block of the program's own still counts everything.
                State.has_profiled = State.has_profiled and "shadowarray._controls.profiles" in sys.modules
                if kind != "transfer":
                    return
        frame, place, called = users_stack(sys._getframe(2))
        ours = [each.f_code for each in called if each.f_code.co_filename.startswith(PACKAGE)]
        line = self.lines[place]
        self.timeline.report(place, _KINDS[kind], seconds)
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
        timeline = self.timeline
        totals = {place: sum(parts.values()) for place, parts in timeline.seconds.items()}
        lines = [(place, self.lines[place]) for place in sorted(totals, key=totals.__getitem__, reverse=True)]
        calls = sum((line.calls for _, line in lines), Counter[str]())
        compiles, _ = self.rows.get(("compile", ""), (0, 0.0))
        kinds = dict.fromkeys([KERNELS, NUMPY, COMPILING, IMPORTS, PYTHON], 0.0)
        for parts in timeline.seconds.values():
            kinds |= {kind: kinds.get(kind, 0) + seconds for kind, seconds in parts.items()}
        rows = [
            f"shadowarray: {1e3 * (timeline.end - timeline.start):.1f} ms in all. {_shares(kinds)}",
            f"kernels: {calls['kernel']}, compiles: {compiles}, fallbacks: {calls['fallback']}"
            + (f", transfers: {calls['transfer']}" if calls["transfer"] else ""),
        ]
        if self.brief > _MOST_BRIEF:
            rows.append(
                f"Work of under {State.brief_microseconds} microseconds was counted {_MOST_BRIEF} times, "
                "and from then on as Python's."
            )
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
                f"{1e3 * totals[file, number]:10.1f} {line.calls['kernel']:8} {line.calls['fallback']:9}  {where}"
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
            notes = (
                "; ".join(reasons[:_MOST_REASONS]),
                "; ".join(copies),
                _shares(timeline.seconds[file, number]),
            )
            rows += [" " * 33 + note for note in notes if note]
        if rest := lines[_MOST_LINES:]:
            rows.append(
                f"{1e3 * sum(totals[place] for place, _ in rest):10.1f} {'':18}  {len(rest)} more lines"
            )
        rows += _loop_rows()
        rows += [
            f"{package} spent {1e3 * seconds:.0f} ms in NumPy's arithmetic. Try --include {package}"
            for package, seconds in timeline.worth_including()
        ]
        return "\n".join(rows)

    def show(self) -> None:
        if os.getpid() == self.process:
            self.timeline.stop()
            if sys.stdout is not None and not sys.stdout.closed:
                sys.stdout.flush()
            print(f"\n{self.table()}", file=sys.__stderr__)


def _shares(seconds: dict[str, float]) -> str:
    ranked = sorted(seconds.items(), key=lambda item: -item[1])
    return ", ".join(f"{kind} {1e3 * each:.1f}" for kind, each in ranked if each >= 5e-5)


def _loop_rows() -> list[str]:
    """What became of each hot loop. One that an outer loop's machine code took over first is left out."""
    rows = []
    for site in sorted(HOT, key=lambda site: (site.path, site.facts[0])):
        loop, notes = site.loop, []
        if loop.trips:
            notes.append(f"compiled: {loop.trips} trips in {1e3 * loop.seconds:.1f} ms")
        if loop.refusal is not None:
            (file, line), reason = loop.refusal
            notes.append(f"left to Python by {_short(file)}:{line}, where {reason}")
        elif loop.exits:
            ((file, line), reason), count = loop.exits.most_common(1)[0]
            notes.append(f"{count} trips left to Python by {_short(file)}:{line}, where {reason}")
        if notes:
            text = linecache.getline(site.path, site.facts[0]).strip()
            rows += [f"  {_short(site.path)}:{site.facts[0]}  {text}", " " * 6 + "; ".join(notes)]
    return ["hot loops:", *rows] if rows else []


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

    State.has_profiled, State.brief_microseconds = True, _BRIEF_MICROSECONDS
    profiling.ACTIVE.set((tally,))
    # A new thread starts with an empty context, and this is the one hook that runs in it first.
    threading.setprofile(join)
    atexit.register(tally.show)
