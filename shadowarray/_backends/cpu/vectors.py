"""A loop over one axis, a vector at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy

from ..._ir import dtypes
from .builder import Register
from .memory import Lanes
from .scope import Scope
from .stretches import Stretch, seams_along

# A loop body up to this long is written twice, for whole vectors and for the last, partial one. A longer one
# is written once, with a branch at each access, since it is slow to compile and does not notice them.
_LONGEST_DUPLICATED_BODY = 40
# It does notice a guard, which in the copy for whole vectors costs nothing.
_LONGER_FOR_EACH_SEAM = 32


def vectors(
    scope: Scope,
    axis: int,
    start: str,
    stop: str,
    count: int,
    wanted: Sequence[int],
    *,
    given: Sequence[int] = (),
    once: bool = False,
    head: str | None = None,
) -> Iterator[Scope]:
    """Iterate over this to write the body of a vector loop, which may be written twice unless `once`.

    The body computes `wanted`, and supplies the `given` values itself. If `head` is not 0, the first
    vector has only that many lanes in use.
    """
    f, body = scope.f, scope.body
    scope.hoist(wanted)
    if count == 1:
        with f.loop(start, stop, runs=True) as position:
            yield scope.at(axis, position)
        return
    needed = body.needed(wanted, {*scope.values, *given})
    seams = len(seams_along(scope, axis, needed))
    once = once or len(needed) > _LONGEST_DUPLICATED_BODY + _LONGER_FOR_EACH_SEAM * seams
    outer = copy(scope)
    outer.widened = {
        arg: f.splat(scope.values[arg], count)
        for arg in {arg for at in needed for arg in body.instructions[at].args}
        if isinstance(scope.values.get(arg), Register)
    }
    next_position = f.variable(Register(start, dtypes.int64))
    next_short = f.variable(Register(head or "0", dtypes.int64))
    with f.repeat() as after:
        position, short = next_position.get().text, next_short.get().text
        has_head = f.i64("icmp ne", short, 0) if head else "false"
        most = f.let(f"select i1 {has_head}, i64 {short}, i64 {count}")
        if not once:
            stretch = Stretch(scope, Lanes(axis, count), position, stop, needed)
            length = f.let(f"select i1 {has_head}, i64 0, i64 {f.i64('and', stretch.length, -count)}")
            end = f.i64("add", position, length)
            with f.loop(position, end, count) as whole:
                inner = outer.at(axis, whole, stretch.lanes)
                stretch.enter(inner, wanted, given)
                yield inner
            position = end
            f.leave_unless(f.i64("icmp slt", position, stop), after)
        active = f.least(f.i64("sub", stop, position), most)
        # A vector across a seam may be whole.
        is_full = f.i64("icmp eq", active, count) if once or seams else None
        yield outer.at(axis, position, Lanes(axis, count, active, is_full))
        if head is None and is_full is None:
            f.leave_unless("false", after)
        following = f.i64("add", position, most)
        next_position.set(Register(following, dtypes.int64))
        next_short.set(Register("0", dtypes.int64))
        f.leave_unless(f.i64("icmp slt", following, stop), after)
