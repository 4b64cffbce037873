"""Reductions of small arrays, which combine their elements in the order of the CPU's kernels and so have their bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

from .._backends.cpu import primitives
from .._backends.cpu.abi import REDUCTION_LANES
from .._backends.cpu.builder import Register, Variable
from .._backends.cpu.states import Accumulators
from .._ir.dtypes import DType, float64, int64
from .._ir.reduction import MAX_SHORT, MAX_STEPS, MIN_INNER_RUN, Reduction
from . import arrays, numbers, views
from .abi import MOST_TERMS
from .arrays import Cursor
from .code import Code
from .values import Lazy, Unsupported, Value, number

_CHUNK = MAX_STEPS * REDUCTION_LANES
# A run's chunks are on average at least half full.
_MOST_CHUNKS = 2 * MOST_TERMS // _CHUNK + 2
_UNUSUAL = "it adds up floats along unusual axes"


class _Fold:
    """`counts` gives `finish` the number of elements, and `numbered` gives each step its position."""

    def __init__(self, code: Code, reduction: Reduction, x: Lazy, counts: bool, numbered: bool) -> None:
        self.code, self.reduction, self.x, self.counts, self.numbered = code, reduction, x, counts, numbered
        body: Any = SimpleNamespace(instructions=[SimpleNamespace(attr=reduction)])
        self.states = Accumulators(code, body, [0])

    def step(self, variables: Sequence[Variable], at: Cursor, position: str = "0") -> None:
        # A total shows the faults of its terms.
        given = [each.get() for each in variables] + self.x.element(at, not self.reduction.order_free)
        given += [Register(position, int64)] * self.numbered
        for variable, new in zip(variables, primitives.inline(self.code, self.reduction.step, given)):
            variable.set(new)

    def in_turn(self, axes: Sequence[int], positions: Sequence[str], lanes: int) -> list[Register]:
        """`positions` are those along the other axes. With several lanes, the last axis is one of those."""
        code, place, position = self.code, list(positions), "0"
        variables = self.states.variables(self.states.initial(lanes))
        with ExitStack() as loops:
            for axis in axes:
                place.insert(axis, loops.enter_context(code.loop(0, self.x.shape[axis])))
                position = code.i64("add", code.i64("mul", position, self.x.shape[axis]), place[axis])
            self.step(variables, Cursor(code, place[:-1], place[-1], lanes), position)
        return [each.get() for each in variables]

    def in_lanes(self, runs: str, length: str, cursor: Callable[[str, str, int], Cursor]) -> list[Register]:
        """In each chunk a lane takes every eighth element of each run. `cursor` takes a run, an element and lanes."""
        code, states, width = self.code, self.states, REDUCTION_LANES
        vectors = code.i64("udiv", code.i64("add", length, width - 1), width)
        runs_at_once = code.most(code.i64("udiv", MAX_STEPS, vectors), 1)
        scratch, count = code.stack_slot(f"[{_MOST_CHUNKS * states.nbytes} x i8]"), code.cell("i64")
        code.put(count, 0)
        with code.loop(0, runs, runs_at_once) as first, code.loop(0, length, _CHUNK) as start:
            lanes, stop = (
                states.variables(states.initial(width)),
                code.least(code.i64("add", start, _CHUNK), length),
            )
            whole = code.i64("and", stop, -width)
            with code.loop(first, code.least(code.i64("add", first, runs_at_once), runs)) as run:
                with code.loop(start, whole, width) as element:
                    self.step(lanes, cursor(run, element, width))
                with code.loop(whole, stop) as element:
                    lane, old = code.i64("sub", element, whole), [each.get() for each in lanes]
                    one = states.variables(
                        [Register(code.let(f"extractelement {v}, i64 {lane}"), v.dtype) for v in old]
                    )
                    self.step(one, cursor(run, element, 1))
                    for variable, v, new in zip(lanes, old, one):
                        variable.set(v._replace(text=code.let(f"insertelement {v}, {new.get()}, i64 {lane}")))
            place = code.at(scratch, code.i64("mul", code.get(count), states.nbytes))
            states.store(place, states.across_lanes([each.get() for each in lanes]))
            code.put(count, code.i64("add", code.get(count), 1))
        return states.merge_chunks(scratch, code.get(count), states.nbytes, 1)

    def along_memory(self, axes: Sequence[int], positions: Sequence[str], count: str) -> list[Register]:
        """One result, where the last axis is reduced."""
        code, x = self.code, self.x
        if self.reduction.order_free:
            return self.in_turn(axes, positions, 1)
        state = self.states.variables(self.states.initial(1))
        for is_short in code.either(code.i64("icmp sle", count, MAX_SHORT)):
            if is_short:
                found = self.in_turn(axes, positions, 1)
            elif len(axes) == 1:
                found = self.in_lanes("1", count, lambda _, at, lanes: Cursor(code, positions, at, lanes))
            else:
                length = "1"
                for each in reversed(x.shape):
                    is_short_run = code.i64("icmp slt", length, MIN_INNER_RUN)
                    length = code.choose(is_short_run, code.i64("mul", length, each), length)

                def cursor(run: str, at: str, lanes: int, length: str = length) -> Cursor:
                    flat = code.i64("add", code.i64("mul", run, length), at)
                    return Cursor(code, ["0"] * (len(axes) - 1), flat, lanes)

                found = self.in_lanes(code.i64("udiv", count, length), length, cursor)
            for variable, register in zip(state, found):
                variable.set(register)
        return [each.get() for each in state]

    def finished(self, state: list[Register], count: str) -> list[Register]:
        given = state + [primitives.convert(self.code, Register(count, int64), float64)] * self.counts
        result = primitives.inline(self.code, self.reduction.finish, given)
        if not self.reduction.order_free:
            numbers.check_warnings(self.code, result)
        return result


def reduce(
    code: Code,
    reduction: Reduction,
    value: Any,
    dtype: DType,
    axes: Sequence[int],
    keeps_axes: bool,
    *,
    counts: bool = False,
    numbered: bool = False,
) -> Value:
    """Along some axes, which are in order, of an operand that is first cast to a dtype."""
    x = arrays.lazy(code, value)
    ndim, start = len(x.shape), code.length
    kept = [axis for axis in range(ndim) if axis not in axes]
    size, count = (
        views.require_small(code, x.shape, MOST_TERMS),
        views.size_of(code, [x.shape[at] for at in axes]),
    )
    if ndim > 1 or counts or reduction.name not in ("sum", "any", "all"):
        code.fail_if(code.i64("icmp eq", size, 0), "it reduces an empty array")
    if kept or not reduction.order_free:
        arrays.require_c_order(code, x.leaves)
    if not kept and ndim > 1 and not reduction.order_free:
        # A run may go on from one row to the next, so the copy is read as one long row.
        dense = arrays.copy(code, x)
        x = arrays.lazy(code, dense._replace(kind=views.on_memory(code, "0", x.dtype, x.shape).kind))
    fold = _Fold(code, reduction, arrays.cast(code, x, dtype), counts, numbered)
    if kept and not reduction.order_free and (kept[-1] == ndim - 1 or len(axes) > 1):
        is_outer = code.i64("icmp sgt", x.shape[-1], 1) if kept[-1] == ndim - 1 else "false"
        code.require(code.i64("icmp sle", count, code.choose(is_outer, MAX_STEPS, MAX_SHORT)), _UNUSUAL)

    def element(at: Cursor) -> list[Register]:
        positions = [*at.outer, at.column]
        is_in_turn = kept[-1] == ndim - 1 or len(axes) > 1
        state = (
            fold.in_turn(axes, positions, at.lanes)
            if is_in_turn
            else fold.along_memory(axes, positions, count)
        )
        return fold.finished(state, count)

    if not kept:
        if keeps_axes:
            raise Unsupported("it keeps the axes of a total")
        result = number(reduction.dtype.type, fold.finished(fold.along_memory(axes, (), count), count))
    else:
        shape = [x.shape[at] if at in kept else "1" for at in range(ndim) if keeps_axes or at in kept]
        ones = tuple(x.ones[at] or at not in kept for at in range(ndim) if keeps_axes or at in kept)
        result = views.allocate(code, reduction.dtype, shape, ones)
        target = views.on_memory(code, result.texts[0], reduction.dtype, [x.shape[at] for at in kept])
        arrays.fill(code, target, element, arrays.lanes_for(x.leaves) if kept[-1] == ndim - 1 else 1)
    code.spend(code.i64("mul", size, 1 + (code.length - start) // 64))
    return result
