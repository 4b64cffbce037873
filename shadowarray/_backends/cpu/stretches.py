"""Between the seams of a concatenation no guard changes, so a vector loop tests each once and reads one piece."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._ir import dtypes
from ..._ir.body import Load, Seam
from . import memory, primitives
from .builder import Register
from .memory import Lanes, Place
from .scope import Scope


class _Source(NamedTuple):
    """Where a value's vectors are, from a stretch's start on. `moves` is -1, or 0 to read one vector for ever."""

    base: str
    moves: str
    part: int
    width: int


def seams_along(scope: Scope, axis: int, needed: Sequence[int]) -> list[Seam]:
    """The guards that a loop over an axis can settle for a stretch at a time."""
    body, known = scope.body, {axis, *scope.positions}
    return [
        seam
        for seam in body.seams
        if seam.axis == axis and seam.inside in needed and body.axes[seam.inside] <= known
    ]


class Stretch:
    """The positions from `start` on, `length` in all, at which each guard with a seam keeps its value."""

    def __init__(self, scope: Scope, lanes: Lanes, start: str, stop: str, needed: Sequence[int]) -> None:
        self.f, self.body, self.lanes, self.start = scope.f, scope.body, lanes, start
        self.length = self.f.i64("sub", stop, start)
        self.first = scope.at(lanes.axis, start)
        # The scalars that hold for the whole stretch.
        self.steady = dict(scope.values)
        self.sources: dict[int, _Source] = {}
        for seam in seams_along(scope, lanes.axis, needed):
            self._end_at(seam)
        for at in needed if self.body.seams else ():
            if self.body.axes[at] <= self.first.positions.keys():
                self._settle(at)

    def _end_at(self, seam: Seam) -> None:
        f = self.f
        *numbers, self.steady[seam.inside] = self.first.compute([seam.place, seam.limit, seam.inside])
        index, limit = (primitives.convert(f, each, dtypes.int64).text for each in numbers)
        if seam.stride < 0:
            index = f.i64("sub", f.i64("sub", limit, 1), index)
        # Without a sign, an edge that has been passed is the farthest.
        for edge in (0, limit):
            distance = f.i64("sub", f.i64("sub", edge, 1), index)
            last = f.call("i64", "llvm.umin.i64", f"i64 {distance}", f"i64 {f.i64('sub', self.length, 1)}")
            self.length = f.i64("add", last, 1)

    def _settle(self, at: int) -> None:
        op, _, args, attr = self.body.instructions[at]
        known = [self.steady.get(arg) for arg in args]
        stride = attr.access.strides[self.lanes.axis] if op == "load" else None
        if all(known) and (op in ("and", "select") or stride == 0):
            (self.steady[at],) = self.first.compute([at])
        elif all(known) and stride == 1:
            self.sources[at] = self._of_load(attr, [self.steady[arg] for arg in args])
        elif (
            op == "select" and known[0] and all(arg in self.sources or arg in self.steady for arg in args[1:])
        ):
            like = next(self.sources[arg] for arg in args[1:] if arg in self.sources)
            yes, no = (self.sources.get(arg) or self._repeating(self.steady[arg], like) for arg in args[1:])
            if (yes.part, yes.width) == (no.part, no.width):
                self.sources[at] = self._chosen(known[0], yes, no)

    def _of_load(self, load: Load, args: Sequence[Register]) -> _Source:
        place = self.first.place(load.access, args[0] if load.has_extra else None)
        source = _Source(place.first(self.f), "-1", load.part, place.width)
        if not load.has_guard:
            return source
        return self._chosen(args[-1], source, self._repeating(memory.filler(place.dtype), source))

    def _repeating(self, value: Register, like: _Source) -> _Source:
        vector = self.f.splat(value, self.lanes.total * like.width)
        slot = self.f.stack_slot(vector.type, 64)
        primitives.store_register(self.f, slot, vector)
        return like._replace(base=slot, moves="0")

    def _chosen(self, condition: Register, yes: _Source, no: _Source) -> _Source:
        return yes._replace(
            base=self.f.let(f"select {condition}, ptr {yes.base}, ptr {no.base}"),
            moves=self.f.let(f"select {condition}, i64 {yes.moves}, i64 {no.moves}"),
        )

    def enter(self, scope: Scope, wanted: Sequence[int], given: Sequence[int]) -> None:
        """Give the scope of a whole vector the steady values, and those of the guarded loads that it needs."""
        f, body = self.f, self.body
        scope.values.update(self.steady)
        guarded = {at for at, source in self.sources.items() if source.moves != "-1"}
        rest = body.needed(wanted, {*scope.values, *given, *guarded})
        for at in sorted(
            guarded & {*wanted, *(arg for each in rest for arg in body.instructions[each].args)}
        ):
            base, moves, part, width = self.sources[at]
            offset = f.i64("and", f.i64("sub", scope.positions[self.lanes.axis], self.start), moves)
            place = Place(base, offset, 1, None, body.instructions[at].dtype, width)
            scope.values[at] = memory.load(f, place, part, self.lanes, None, body.kernel.index_dtype)
