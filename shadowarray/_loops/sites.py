"""What a rewritten loop talks to: when to try machine code, and when to give up on it.

Only this module is loaded before a loop is hot. What it decides by the clock never shows in a value.
"""

from __future__ import annotations

import ast
import os
import sys
import time
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from inspect import CO_OPTIMIZED
from itertools import chain, islice, repeat
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .._array.ndarray import ndarray
from .._core import State
from .._ir.digest import digest_of
from .._uninterrupted import imported

MODES = ("auto", "always", "off")
# It leaves out LLVM, which works on another thread, and other processes. On Windows it is too coarse.
_own_time = time.perf_counter if sys.platform == "win32" else time.thread_time
# The seconds of Python that repay looking for a loop on disk, translating it, and translating where the program
# has other hot loops. A translation costs a small part of that, even if nothing comes of it.
_WORTH_LOOKING, _WORTH_TRANSLATING, _WORTH_ANOTHER = 0.001, 0.06, 0.025
# The same where an earlier run, perhaps with other data, got nothing from translating.
_WORTH_A_RETRY = 0.25
# No more is foreseen than so many times what has been seen. It counts half, since Python makes trips during a compile.
_FORESIGHT = 30
# An inner loop waits this much longer for each loop around it, so that the outermost gets its turn first.
_PATIENCE = 1.0
# Python runs about this long between two looks at the clock.
_STRETCH = 0.0005
# A loop that takes less than this at each of its first entries would not repay the guards.
_SHORTEST, _ENTRIES_TO_JUDGE = 8e-6, 1000
_TIMED_ONE_IN = 16
# Each attempt that loses time doubles the trips until the next. Halfway the loop is translated afresh.
_MOST_STRIKES = 12
_CONTAINERS = (dict, set, frozenset, list, str, deque, defaultdict, Counter)
HAS_SNAPSHOTS = sys.version_info < (3, 13)
_SEQUENCES = frozenset({range, list, tuple, str, bytes, ndarray, np.ndarray})


class Source(NamedTuple):
    """What a code object was made from, since the file may have changed. Its name is the same in every process."""

    text: bytes | str | ast.Module
    name: str
    reference: object


SOURCES: dict[int, Source] = {}
# The sites that have been hot, for `--profile`.
HOT: dict[Site, None] = {}
# The seconds of all outermost loops, which share the cost of loading the translator and LLVM.
_ALL_SPENT = [0.0]


def _mode() -> str:
    mode = os.environ.get("SHADOWARRAY_LOOPS", "").strip().lower() or "auto"
    if mode not in MODES:
        raise ValueError(f"SHADOWARRAY_LOOPS: the mode must be 'auto', 'always' or 'off', got {mode!r}.")
    return mode


MODE = _mode()


_translating = 0.0


def clock() -> float:
    """It stands still while a loop is translated, which would make the loops around that one look hot."""
    return _own_time() - _translating


@contextmanager
def _off_the_clock() -> Iterator[None]:
    global _translating
    start = clock()
    yield
    _translating += clock() - start


def remember(code: CodeType, text: bytes | str | ast.Module) -> None:
    """For the functions in it too."""

    def enter(code: CodeType, name: str) -> None:
        # The callback runs no Python code.
        SOURCES[id(code)] = Source(text, name, weakref.ref(code, partial(SOURCES.pop, id(code))))
        for at, each in enumerate(code.co_consts):
            if type(each) is CodeType:
                enter(each, f"{name}.{at}")

    spelled = ast.dump(text, include_attributes=True) if isinstance(text, ast.Module) else text
    spelled = spelled.encode(errors="surrogatepass") if isinstance(spelled, str) else spelled
    # One cell may be compiled in several pieces, or inside a function.
    piece = code.co_filename, code.co_names, code.co_firstlineno, code.co_linetable, code.co_code
    enter(code, digest_of(repr(piece).encode(), spelled).hex())


def _is_watched() -> bool:
    """Whether a debugger, a profiler or a coverage tool wants to see Python's lines and calls."""
    if sys.gettrace() is not None or sys.getprofile() is not None:
        return True
    monitoring = getattr(sys, "monitoring", None)
    return monitoring is not None and any(map(monitoring.get_tool, range(6)))


def drop_snapshot(frame: FrameType, snapshot: Any) -> None:
    """It would keep the frame's old values alive."""
    if HAS_SNAPSHOTS and frame.f_code.co_flags & CO_OPTIMIZED:
        snapshot.clear()


def _use_of_container(frame: FrameType, uses: Sequence[tuple[int, str, str]]) -> tuple[int, str] | None:
    """The commonest reason to leave a loop to Python, found without the translator."""
    variables = frame.f_locals if uses else {}
    found = [type(variables.get(name, frame.f_globals.get(name))) for _, name, _ in uses]
    drop_snapshot(frame, variables)
    for cls, (line, _, method) in zip(found, uses):
        if cls in _CONTAINERS and (cls is not list or method not in ("append", "__setitem__")):
            return line, f"it uses `{cls.__name__}.{method}`"
    return None


class Site:
    """One loop of the user's. `for x in xs` has become `for x in (site.over(xs) if site.is_on else xs)`.

    Attributes
    ----------
    description
        A literal: its line, its column, how many loops it lies in, whether it may end early, its form, and its
        uses of what may be containers.
    spent, trips, entries
        What Python has run since the last translation.
    pace
        Python's seconds for one trip.
    wait
        The trips that Python runs before the next attempt.
    """

    # Python reads a slot quickest.
    __slots__ = ("__dict__", "is_on", "tick")
    # What the names in a form must mean.
    usual_enumerate, usual_range, usual_reversed, usual_zip = enumerate, range, reversed, zip

    def __init__(self, description: str = "", mode: str = "off") -> None:
        self.is_on = mode != "off"
        self.description, self.path, self.is_eager = description, "", mode == "always"
        self.spent = self.pace = self.latest_pace = self.since = self.in_products = self.own_pace = 0.0
        self.products_before = 0
        self.trips = self.entries = self.wait = self.strikes = self.stretch = 0
        self.needed = _WORTH_LOOKING
        self.loop: Any = None
        self.tick: Callable[[], None] = type(None)

    def __reduce__(self) -> tuple[Any, ...]:
        # Code that is pickled leaves its source behind.
        return Site, ()

    @cached_property
    def facts(self) -> tuple[int, int, int, bool, Any, Any]:
        facts: tuple[int, int, int, bool, Any, Any] = ast.literal_eval(self.description)
        return facts

    def over(self, *sequences: Any) -> Any:
        """What a `for` iterates over. The form says how `zip` and `enumerate` combine the sequences."""
        self.begin()
        if not _SEQUENCES.issuperset(map(type, sequences)):
            self.is_on = False
        elif (
            self.is_on
            and not self._goes_untimed(sequences[0])
            and all(getattr(x, "ndim", 1) for x in sequences)
        ):
            return chain.from_iterable(iter(_Stretches(self, sequences), None))
        return _combined(self.facts[4], sequences)

    def _goes_untimed(self, first: Any) -> bool:
        """Timing every entry of a short loop would make the loops around it look hot.

        One that an earlier run could not compile is not timed until it is due for another try.
        """
        is_doubtful = self.needed == _WORTH_A_RETRY
        is_sampled = self.entries < _TIMED_ONE_IN or self.entries % _TIMED_ONE_IN == 0
        if self.loop is not None or (is_sampled and not is_doubtful):
            return False
        try:
            seconds = len(first) * self.latest_pace
        except (OverflowError, TypeError):
            return False
        if (
            is_short := 0 < seconds < (self.needed - self.spent if is_doubtful else _STRETCH)
            and not self.facts[3]
        ):
            self.spent += seconds
            self.trips += len(first)
        return is_short

    def begin(self) -> None:
        self.entries += 1
        self.products_before = State.in_products
        is_short = self.entries == _ENTRIES_TO_JUDGE and self.spent < _SHORTEST * self.entries
        if (is_short and self.loop is None and not self.is_eager) or _is_watched():
            self.is_on = False

    def begin_while(self) -> None:
        """`tick` comes before each test. Most of its calls run no Python code."""
        self.begin()
        self.stretch = 0
        tick = partial(next, chain.from_iterable(source := iter(self._ticks, None)), None)
        # An interrupt makes the chain drop its source, in which another thread may be.
        vars(tick)["source"], self.tick = source, tick

    def _ticks(self) -> Iterator[None]:
        self.count(self.stretch, clock() - self.since)
        self.attempt(sys._getframe(1), (), 0, 0)
        self.stretch, self.since = self.next_stretch(self.stretch), clock()
        return repeat(None, self.stretch)

    def count(self, trips: int, seconds: float) -> None:
        if trips:
            # Machine code would spend as long in BLAS, whose threads LLVM would hold up meanwhile.
            in_products = min(1e-9 * (State.in_products - self.products_before), seconds)
            self.products_before, self.own_pace = State.in_products, (seconds - in_products) / trips
            _ALL_SPENT[0] += 0 if self.facts[2] else seconds - in_products
            self.spent += seconds
            self.in_products += in_products
            self.trips += trips
            self.wait -= trips
            self.pace, self.latest_pace = self.spent / self.trips, seconds / trips

    def next_stretch(self, last: int) -> int:
        if self.is_eager or (not last and (self.loop is not None or not self.trips)):
            return 1
        most = self.wait if self.wait > 0 else int(_STRETCH / (self.pace or _STRETCH))
        return max(min(4 * (last or self.trips), most), 1)

    def attempt(self, frame: FrameType, sequences: Sequence[Any], position: int, remaining: int) -> int:
        """Run as many whole trips in machine code as can be, and say how many."""
        if self.wait > 0 or not self.is_on:
            return 0
        depth, may_end_early = self.facts[2:4]
        # The first trips also pay for what is loaded and planned by its first use.
        is_known = not may_end_early and self.spent >= _STRETCH and self.trips > 1 and position > 0
        spent = self.spent - self.in_products
        pace = min(spent / self.trips, self.own_pace) if is_known else 0
        foreseen = min(remaining, _FORESIGHT * self.trips) * pace
        stake = float("inf") if self.is_eager else (spent + foreseen / 2) / (1 + _PATIENCE * depth)
        if self.needed == _WORTH_TRANSLATING and _ALL_SPENT[0] > 2 * _WORTH_TRANSLATING:
            self.needed = _WORTH_ANOTHER
        if self.loop is None and stake < self.needed:
            return 0
        if _is_watched():
            self.is_on = False
            return 0
        if self.loop is None:
            with _off_the_clock():
                self._look(frame, stake)
            if self.loop is None or not self.is_on:
                return 0
        loop, start = self.loop, clock()
        trips = loop.run(frame, sequences, position)
        if trips is None and stake >= self.needed and loop.must_wait():
            self.needed = 1.25 * stake
        elif trips is None and stake >= self.needed:
            with _off_the_clock():
                is_added = loop.add_variant(frame, sequences, stake)
            if is_added:
                self.spent, self.in_products, self.trips, self.needed = 0.0, 0.0, 0, _WORTH_ANOTHER
                start = clock()
                trips = loop.run(frame, sequences, position)
            elif loop.refusal is not None:
                self.is_on = False
            else:
                self.needed = 3 * stake
        if trips is None:
            # The first trip often settles the variables' types. After it, look ever more rarely.
            self.wait = 0 if self.is_eager else self.trips // 16
            return 0
        if not self.is_eager:
            self._judge(trips * self.pace > clock() - start)
        return int(trips)

    def _look(self, frame: FrameType, stake: float) -> None:
        """Load the rest of this package only for a loop that is on disk, or worth translating."""
        own = frame.f_code
        self.path, self.needed = own.co_filename, _WORTH_TRANSLATING
        if use := _use_of_container(frame, self.facts[5]):
            self.is_on, HOT[self] = False, None
            self.loop = SimpleNamespace(trips=0, refusal=((self.path, use[0]), use[1]))
            return
        key = f"{SOURCES[id(own)].name} {self.description}" if id(own) in SOURCES else ""
        entries = imported("shadowarray._loops.saved").read(key)
        if entries is not None:
            self.needed = _WORTH_ANOTHER if entries else _WORTH_A_RETRY
        if entries or stake >= self.needed:
            self.loop = imported("shadowarray._loops.running").Loop(self, key, entries or ())
            HOT[self] = None

    def _judge(self, has_gained: bool) -> None:
        if has_gained:
            self.strikes, _ALL_SPENT[0] = max(self.strikes - 2, 0), float("inf")
            return
        # A trip that is too long is found out late, and the loops inside it do as well.
        self.strikes += 4 if self.loop.was_too_long else 1
        self.wait = 1 if self.loop.was_too_long else 1 << self.strikes >> 1
        if self.strikes >= _MOST_STRIKES:
            self.is_on = False
            self.loop.give_up()
        elif self.strikes == _MOST_STRIKES // 2 and self.loop.start_afresh():
            self.strikes = 0


def _combined(form: Any, sequences: Sequence[Any], position: int = 0) -> Any:
    """A form is a sequence's number, `("enumerate", form, start)`, `("zip", form, ...)` or `("reversed", number)`."""
    if type(form) is int:
        return _rest(sequences[form], position) if position else sequences[form]
    if form[0] == "reversed":
        return sequences[form[1]][::-1][position:]
    if form[0] == "enumerate":
        return enumerate(_combined(form[1], sequences, position), form[2] + position)
    return zip(*[_combined(each, sequences, position) for each in form[1:]])


def _rest(sequence: Any, position: int) -> Any:
    if type(sequence) is range:
        return sequence[position:]
    if isinstance(sequence, np.ndarray) or type(sequence) is ndarray:
        return map(sequence.__getitem__, range(position, len(sequence)))
    iterator = iter(sequence)
    iterator.__setstate__(position)
    return iterator


class _Stretches:
    """Each call gives Python its next few items, after machine code has had its chance with those before."""

    __slots__ = ("is_range", "items", "position", "sequences", "since", "site", "stretch")

    def __init__(self, site: Site, sequences: Sequence[Any]) -> None:
        self.site, self.sequences = site, sequences
        self.items: Iterator[Any] | None = iter(_combined(site.facts[4], sequences))
        self.is_range = site.facts[4] == 0 and type(sequences[0]) is range
        self.position = self.stretch = 0
        self.since = 0.0

    def __call__(self) -> Any:
        site, items = self.site, self.items
        if items is None:
            return None
        try:
            remaining = min(map(len, self.sequences)) - self.position
        except OverflowError:
            site.is_on, remaining = False, 1
        site.count(max(self.stretch + min(remaining, 0), 0), clock() - self.since)
        if remaining <= 0:
            return None
        if site.is_on and (trips := site.attempt(sys._getframe(1), self.sequences, self.position, remaining)):
            self.position += trips
            if self.position >= min(map(len, self.sequences)):
                return None
            items = self.items = iter(_combined(site.facts[4], self.sequences, self.position))
            self.stretch = 0
        if not site.is_on:
            self.items = None
            return self.sequences[0][self.position :] if self.is_range else items
        self.stretch = site.next_stretch(self.stretch)
        start, self.position = self.position, self.position + self.stretch
        self.since = clock()
        # A range's own slice saves a step for each item.
        return self.sequences[0][start : self.position] if self.is_range else islice(items, self.stretch)
