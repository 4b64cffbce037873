"""Backward passes kept by the structure of the forward one, so that a run which repeats walks no tape.

The backward pass of a journal is traced once, on stand-ins, and the core copies its graph for each run like it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._core import NATIVE, State, copy_graph
from .._ir.kinds import REDUCE
from .._ir.layout import c_strides
from .._numpy.policy import REFUSALS
from .._numpy.templates import Trace
from .._runtime import record
from .._runtime.handle import Array, Default, view
from .._runtime.tracking import is_tracked
from .._standard.manipulation import broadcast_view
from .backward import gradients
from .journal import Journal
from .tape import Tape, keep, note
from .values import RECOMPUTED, Variable, Version, geometry_of, recorded
from .views import zeros_beside

_MOST_STRUCTURES, _MOST_PASSES = 256, 16
# In runs on the tape. A journal that leads to no kept pass has cost about this many, and one that does saves one.
_COST_OF_MISS, _MOST_CREDIT = 4, 32
# So a function that never repeats itself is tried again after this many runs for each one lost.
_PATIENCE = 16


class Record:
    """How well journals have served a function. Its first run has none, since it may be the only one."""

    __slots__ = ("credit",)

    def __init__(self) -> None:
        self.credit: float | None = None

    def start(self, tape: Tape, inputs: Sequence[Array]) -> None:
        """Give a journal to a tape that has just been told to watch these, if one is likely to pay."""
        if self.credit is None:
            self.credit = _MOST_CREDIT // 2
        elif self.credit < 0:
            self.credit += 1 / _PATIENCE
        elif NATIVE is not None and State.may_wait and inputs:
            backend = inputs[0]._storage.backend
            if all(x._storage.backend is backend and 0 not in x._shape for x in inputs):
                self.credit -= _COST_OF_MISS
                tape.journal = Journal(tape.number, inputs)

    def finish(self, tape: Tape, versions: Sequence[Version], results: Sequence[Any]) -> Repeat | None:
        """End a tape's journal. `versions` are the inputs'. Without a repeat, the tape is left complete."""
        journal = tape.journal
        if journal is None:
            return None
        ends = [
            (journal.numbers.get(x._storage), x._shape, x._strides, x._offset, x._dtype)
            if isinstance(x, Array)
            and (version := x._storage.version)
            and tape.number in version.tapes
            and x.size
            else None
            for x in results
        ]
        key = (
            journal.backend,
            tuple(journal.lines),
            tuple([bool(each.tapes) for each in versions]),
            tuple(ends),
        )
        found = _place_for(key)
        if not found:
            found.append(_Structure(journal, *key[1:]))
        elif found[0].needs is not None:
            self.credit = min((self.credit or 0) + _COST_OF_MISS + 1, _MOST_CREDIT)
        if found[0].needs is None:
            tape.catch_up()
            return None
        return Repeat(found[0], tape, journal, versions)


_RECORDS: WeakKeyDictionary[Any, Record] = WeakKeyDictionary()


def record_of(f: Callable[..., Any]) -> Record:
    """By its code, since a loop may make a closure anew each time."""
    code = getattr(f, "__code__", type(f))
    return _RECORDS.get(code) or _RECORDS.setdefault(code, Record())


@lru_cache(maxsize=_MOST_STRUCTURES)
def _place_for(key: Any) -> list[_Structure]:
    return []


def _at(wholes: Sequence[Array], place: tuple[Any, ...]) -> Any:
    if len(place) == 2:
        return np.frombuffer(place[1], place[0]).reshape(()).copy()
    number, shape, strides, offset, dtype = place
    return view(wholes[number], shape, c_strides(shape) if strides is None else strides, offset, dtype=dtype)


def _leaves_of(lines: Sequence[Any]) -> list[int]:
    reduced: set[int] = set()
    for at, (shape, _, *operation) in enumerate(lines):
        read = [place for place in operation[3:] if len(place) > 2]
        if read and (
            operation[0] is REDUCE or all(place[0] in reduced and place[1] == shape for place in read)
        ):
            reduced.add(at)
    return [
        at for at, line in enumerate(lines) if len(line) == 2 or line[2] not in RECOMPUTED or at in reduced
    ]


class _Structure:
    """A journal without its arrays.

    Attributes
    ----------
    leaves
        The numbers of the values that are not computed again: inputs, constants, scans, reductions, and what is
        made of reductions alone.
    needs
        Those that the backward pass reads, or None if it cannot be traced.
    """

    def __init__(self, journal: Journal, lines: Any, wanted: Sequence[bool], ends: Sequence[Any]) -> None:
        self.lines, self.wanted, self.ends, self.device = lines, wanted, ends, journal.backend.name
        # These also keep the identities in the lines true.
        self.attrs = [detail[0] for _, detail, _, _ in journal.held]
        self.leaves = _leaves_of(lines)
        self.pass_for = lru_cache(maxsize=_MOST_PASSES)(self._traced)
        usual = self.pass_for(tuple([end and (end[1], None, end[4]) for end in ends]))
        self.needs = usual and [at for number, at in enumerate(self.leaves) if number in usual.used]

    def again(self, leaves: Sequence[Array]) -> list[Array | None]:
        """Record the run from its leaves, each of which fills a storage of its own."""
        remaining, attrs, backend = iter(leaves), iter(self.attrs), leaves[0]._storage.backend
        wholes: list[Array] = []
        for at, (shape, dtype, *operation) in enumerate(self.lines):
            if not operation:
                wholes.append(next(remaining))
                continue
            kind, _, dtypes, *places = operation
            attr, operands = next(attrs), [_at(wholes, each) for each in places]
            if at not in self.leaves:
                wholes.append(recorded(backend, kind, attr, dtypes, operands, shape, dtype))
            else:
                wholes.append(next(remaining))
                note(kind, (attr, dtypes), operands, wholes[-1])
                keep(wholes[-1]._storage.version, record.copy_off_tape(Default.cls, wholes[-1]))
        return [end and _at(wholes, end) for end in self.ends]

    def walked(self, leaves: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
        """The gradients of the wanted inputs, by way of a tape."""
        tape = Tape()

        def run() -> tuple[list[Any], list[Variable]]:
            variables = [tape.watch(x, x).variable for x, is_wanted in zip(leaves, self.wanted) if is_wanted]
            reached = [
                (x, g) for x, g in zip(self.again(leaves), cotangents) if x is not None and g is not None
            ]
            seeds = [(x._storage.version.variable, x, g) for x, g in reached]
            return [(variable, geometry_of(x, variable), g) for variable, x, g in seeds], variables

        return gradients(tape.steps, *tape.follow(run), {})

    def _traced(self, layouts: tuple[Any, ...]) -> Any:
        """The graph for cotangents of some shapes, strides and dtypes."""
        trace = Trace(Default.cls, self.device)
        leaves = [trace.stand_in(self.lines[at][0], None, self.lines[at][1]) for at in self.leaves]
        try:
            return trace.graph(self.walked(leaves, [each and trace.stand_in(*each) for each in layouts]))
        except REFUSALS:
            return None


class Repeat:
    """What the backward pass of one run needs, in place of a tape.

    Attributes
    ----------
    versions
        The leaves that are needed, by their numbers. As on a tape, one may have given its array up for safe keeping.
    kept
        Those that are not inputs.
    """

    __slots__ = ("kept", "structure", "versions")

    def __init__(
        self, structure: _Structure, tape: Tape, journal: Journal, inputs: Sequence[Version]
    ) -> None:
        self.structure, self.versions = structure, dict(enumerate(inputs))
        self.kept: list[Version] = []
        for at in structure.needs:
            if at >= len(inputs):
                x, is_result = journal.wholes[at], len(structure.lines[at]) > 2
                x = record.copy_off_tape(Default.cls, x) if is_result else x
                self.versions[at] = Version(Variable(x._shape, x._dtype), (tape.number,) * is_result, x)
                self.kept.append(self.versions[at])
        for x in journal.wholes if self.kept else ():
            if (node := x._storage.node) is not None:
                # The planner would take uses that die with the result for a reason to store it.
                node.uses = 0

    def _arrays(self, given: dict[Variable, Array]) -> list[Any]:
        versions = map(self.versions.get, self.structure.leaves)
        return [each and given.get(each.variable, each.array) for each in versions]

    def leaves(self, given: dict[Variable, Array]) -> list[Array]:
        """Copies for a tape to follow, with zeros for those that no gradient depends on."""
        arrays, structure = self._arrays(given), self.structure
        for number, at in enumerate(structure.leaves):
            if arrays[number] is None:
                shape, dtype = structure.lines[at][:2]
                arrays[number] = broadcast_view(zeros_beside(arrays[0], (), dtype), shape)
        return [record.copy_off_tape(Default.cls, x) for x in arrays]

    def gradients(
        self, cotangents: Sequence[Array | None], given: dict[Variable, Array]
    ) -> list[Array | None]:
        """Those of the wanted inputs, or None where nothing depends on one."""
        cotangents = [end and g for end, g in zip(self.structure.ends, cotangents)]
        present = [g for g in cotangents if g is not None]
        if not is_tracked(*present):
            graph = self.structure.pass_for(
                tuple([None if g is None else (g._shape, g._strides, g._dtype) for g in cotangents])
            )
            found = graph and copy_graph(graph.steps, graph.results, self._arrays(given) + present)
            if found is not None:
                return found
        return self.structure.walked(self.leaves(given), cotangents)
