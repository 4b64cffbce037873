"""The loop nest of each kind of kernel. See `abi` for tasks and chunks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._ir import dtypes
from ..._ir.body import REDUCED_AXES, Body
from ..._ir.kernel import COLUMN, ELEMENT, LITERALS, ROW, RUN, Kernel
from ..._ir.program import Program
from ..._ir.reduction import MAX_STEPS, Walk
from . import primitives
from .abi import KERNEL_PARAMETERS, REDUCTION_LANES, Field, Needs
from .builder import Function, Register, Target, Variable, module_text
from .scope import Scope
from .states import Accumulators
from .vectors import vectors

# A row kernel keeps a value for its later passes if it takes this many instructions to compute.
_WORTH_KEEPING = 12
# From this many instructions on, one vector at a time leaves a core waiting for its results.
_LONG_CHAIN = 40
# In simple instructions: the loop itself, and a division, a root or an access that takes its lanes one by one.
_LOOP_WORK, _SLOW_WORK = 4, 7


class Generated(NamedTuple):
    text: str
    helpers: list[Program]
    needs: Needs


def generate(kernel: Kernel, target: Target) -> Generated:
    nest = _Nest(Body(kernel), Function(f"void @kernel({KERNEL_PARAMETERS})", target))
    inner = nest.turned if kernel.transposes else nest.inner
    walks = {Walk.INNER: inner, Walk.SHORT: nest.short, Walk.OUTER: nest.outer, Walk.SCAN: nest.scan}
    lanes = walks[kernel.walk]() if nest.body.passes else nest.map()
    needs = Needs(
        lanes, len(nest.body.passes), _work(nest.body), nest.state_bytes, len(nest.kept), nest.splits_scan
    )
    return Generated(module_text(nest.f), list(nest.f.helpers), needs)


def _work(body: Body) -> int:
    axis = ELEMENT if body.kernel.walk is Walk.INNER and not body.kernel.transposes else COLUMN
    accesses = [attr.access for op, _, _, attr in body.instructions if op == "load"]
    accesses += [access for access, _, _ in body.kernel.stores]
    slow = sum(access.strides[axis] not in LITERALS for access in accesses)
    slow += sum(each.op in ("div", "sqrt") for each in body.instructions)
    return _LOOP_WORK + len(body.instructions) + _SLOW_WORK * slow


def _values_to_keep(body: Body) -> dict[int, int]:
    """The costly values that a later pass needs again, and the pass that first computes each."""
    first_pass: dict[int, int] = {}
    kept: dict[int, int] = {}
    for number, trip in enumerate(body.passes):
        stack, seen = body.inputs_of(trip), set(kept)
        while stack:
            at = stack.pop()
            if at in seen or not body.axes[at] & REDUCED_AXES:
                continue
            seen.add(at)
            op, dtype, args, _ = body.instructions[at]
            if first_pass.setdefault(at, number) < number and dtype != dtypes.bool_:
                work = [each for each in body.needed([at], kept) if body.axes[each] & REDUCED_AXES]
                # The lanes of a short row kernel are gathered one by one.
                if len(work) >= _WORTH_KEEPING or (op == "load" and body.kernel.walk is Walk.SHORT):
                    kept[at] = first_pass[at]
                    continue
            stack.extend(args)
    return kept


class _Nest:
    """Each method that is named after a walk writes the whole kernel, and returns its number of lanes."""

    def __init__(self, body: Body, f: Function) -> None:
        self.body = body
        self.f = f
        self.top = Scope(f, body)
        self.final = [at for store in body.final_stores for at in store.inputs]
        self.wanted = self.final + [at for trip in body.passes for at in body.inputs_of(trip)]
        self.scans = [at for at, instruction in enumerate(body.instructions) if instruction.op == "scan"]
        self.accumulators = [Accumulators(f, body, trip.reductions or self.scans) for trip in body.passes]
        self.state_bytes = max((each.nbytes for each in self.accumulators), default=0)
        self.splits_scan = bool(self.scans) and self.scans_one_sum()
        self.kept = _values_to_keep(body)
        self.elements = self.top.field(Field.ELEMENTS)
        self.runs, self.chunks = self.top.field(Field.RUNS), self.top.field(Field.CHUNKS)
        self.chunk_runs, self.chunk_elements = map(self.top.field, (Field.CHUNK_RUNS, Field.CHUNK_ELEMENTS))

    def scans_one_sum(self) -> bool:
        """Or anything exact, of one vector. A product of some factors may overflow where no prefix does."""
        strides = self.body.passes[0].stores[0].access.strides
        (reduction,) = self.accumulators[0].reductions
        may_regroup = reduction.order_free or reduction.name == "cumulative_sum"
        return may_regroup and strides[ROW] == strides[COLUMN] == 0

    def chunk_start(self, chunk: str) -> tuple[str, str]:
        """The first RUN and ELEMENT of a chunk of an inner reduction."""
        f, length = self.f, self.chunk_elements
        per_run = f.i64("udiv", f.i64("add", self.elements, f.i64("sub", length, 1)), length)
        run = f.i64("mul", f.i64("udiv", chunk, per_run), self.chunk_runs)
        return run, f.i64("mul", f.i64("urem", chunk, per_run), length)

    def chunk_end(self, run: str, element: str) -> tuple[str, str]:
        f = self.f
        last_run = f.least(f.i64("add", run, self.chunk_runs), self.runs)
        return last_run, f.least(f.i64("add", element, self.chunk_elements), self.elements)

    def rows(self) -> Iterator[Scope]:
        self.top.hoist(self.wanted)
        with self.f.loop("%row0", "%row1", runs=True) as row:
            scope = self.top.at(ROW, row)
            scope.hoist(self.wanted)
            yield scope

    def free_lanes(self, axis: int) -> int:
        """The lanes for a loop in which their number cannot change a result."""
        body = self.body
        varying = [each for each, axes in zip(body.instructions, body.axes) if axis in axes]
        strides = [attr.access.strides[axis] for op, _, _, attr in varying if op == "load"]
        strides += [access.strides[axis] for access, _, _ in body.kernel.stores]
        indexed = any(
            op == "load" and attr.has_extra and axis in body.axes[args[0]] for op, _, args, attr in varying
        )
        if indexed or any(stride not in LITERALS for stride in strides):
            return 8
        sizes = [each.dtype.itemsize for each in varying] + [
            access.dtype.itemsize for access, _, _ in body.kernel.stores
        ]
        # Two registers at a time hide the latency of a long chain.
        return max(min(2 * self.f.target.vector_bytes // max(sizes), 32), 4)

    def map(self) -> int:
        lanes = self.free_lanes(COLUMN)
        for row in self.rows():
            head = row.lanes_to_alignment(self.body.final_stores[0], COLUMN, "%column0", lanes)
            for scope in vectors(row, COLUMN, "%column0", "%column1", lanes, self.wanted, head=head):
                scope.store(self.body.final_stores, in_order=True)
        return lanes

    def visit(self, scope: Scope, number: int, variables: list[Variable], cell: str, lanes: int) -> None:
        """One pass's work at one position. `cell` is where the kept values of that position are."""
        f, trip = self.f, self.body.passes[number]
        slots = {at: f.at(cell, 8 * lanes * slot) for slot, at in enumerate(self.kept)}
        for at, first_pass in self.kept.items():
            if first_pass < number:
                scope.values[at] = primitives.load_register(
                    f, slots[at], self.body.instructions[at].dtype, lanes
                )
        self.accumulators[number].step(scope, variables)
        for at, first_pass in self.kept.items():
            if first_pass == number:
                primitives.store_register(f, slots[at], f.splat(scope.compute([at])[0], lanes))
        scope.store(trip.stores, in_order=self.body.kernel.walk is Walk.INNER)

    def inner(self) -> int:
        """Lanes run along ELEMENT, and are merged at the end of each chunk."""
        f, body = self.f, self.body
        in_any_order = all(r.order_free for each in self.accumulators for r in each.reductions)
        widest = max(min(self.free_lanes(ELEMENT), 32 if in_any_order else 16), 8)
        state_lanes = widest if in_any_order else REDUCTION_LANES
        lanes = widest if len(body.instructions) >= _LONG_CHAIN else state_lanes
        runs, starts = self.runs, self.chunk_start("%chunk0")
        padded_run = f.i64("and", f.i64("add", self.elements, lanes - 1), -lanes)
        states = f.at("%scratch", f.i64("mul", f.i64("mul", runs, padded_run), 8 * len(self.kept)))
        for row in self.rows():
            with f.loop("%column0", "%column1", runs=True) as column:
                output = row.at(COLUMN, column)
                done = f.label()
                for number, (trip, accumulators) in enumerate(zip(body.passes, self.accumulators)):
                    wanted = body.inputs_of(trip)
                    kept = [at for at, first_pass in self.kept.items() if first_pass < number]
                    output.hoist(self.wanted)
                    next_run, next_element = (f.variable(Register(start, dtypes.int64)) for start in starts)
                    with f.loop("%chunk0", "%chunk1") as chunk:
                        run0, element0 = next_run.get().text, next_element.get().text
                        run1, element1 = self.chunk_end(run0, element0)
                        variables = accumulators.variables(accumulators.initial(state_lanes))
                        with f.loop(run0, run1, runs=True) as run:
                            for scope in vectors(
                                output.at(RUN, run), ELEMENT, element0, element1, lanes, wanted, given=kept
                            ):
                                cell = f.i64("add", f.i64("mul", run, padded_run), scope.positions[ELEMENT])
                                cell = f.at("%scratch", f.i64("mul", cell, 8 * len(self.kept)))
                                self.visit(scope, number, variables, cell, lanes)
                                if number == 1 or len(body.passes) == 1:
                                    scope.prefetch(next_column=number == 1)
                        if variables:
                            state = accumulators.across_lanes([variable.get() for variable in variables])
                            accumulators.store(f.at(states, f.i64("mul", chunk, self.state_bytes)), state)
                        wraps = f.i64("icmp eq", element1, self.elements)
                        for variable, wrapped, onward in (
                            (next_run, run1, run0),
                            (next_element, 0, element1),
                        ):
                            variable.set(
                                Register(
                                    f.let(f"select i1 {wraps}, i64 {wrapped}, i64 {onward}"), dtypes.int64
                                )
                            )
                    if number == 0:
                        f.leave_unless("%finish", done)
                    if trip.reductions:
                        accumulators.publish(
                            output, accumulators.merge_chunks(states, self.chunks, self.state_bytes, 1)
                        )
                output.store(body.final_stores)
                f.enter(done)
        return lanes

    def short(self) -> int:
        """Lanes run along COLUMN, and each makes every pass over its own few elements."""
        f, body, lanes = self.f, self.body, REDUCTION_LANES
        for row in self.rows():
            for output in vectors(row, COLUMN, "%column0", "%column1", lanes, self.wanted):
                for number, accumulators in enumerate(self.accumulators):
                    output.hoist(self.wanted)
                    variables = accumulators.variables(accumulators.initial(lanes))
                    with f.loop(0, self.elements, runs=True) as element:
                        cell = f.at("%scratch", f.i64("mul", element, 8 * lanes * len(self.kept)))
                        self.visit(output.at(ELEMENT, element), number, variables, cell, lanes)
                    accumulators.publish(output, [variable.get() for variable in variables])
                output.store(body.final_stores)
        return lanes

    def column_state(self, first: str, column: str) -> str:
        return self.f.at(first, self.f.i64("mul", self.f.i64("sub", column, "%column0"), self.state_bytes))

    def sweep(self, row: Scope, first: str, start: str, stop: str, lanes: int, step: int = 1) -> None:
        """Step each column's state, which is in scratch memory, through a range of ELEMENT.

        It takes a few steps for all columns before the next few, so that memory is read nearly in order.
        """
        f, (trip,), (accumulators,) = self.f, self.body.passes, self.accumulators
        block = f.i64("mul", self.top.field(Field.BLOCK), step)
        wanted = self.body.inputs_of(trip)
        with f.loop(start, stop, block, runs=True) as element0:
            element1 = f.least(f.i64("add", element0, block), stop)
            for column in vectors(row, COLUMN, "%column0", "%column1", lanes, wanted):
                column.hoist(wanted)
                state = self.column_state(first, column.positions[COLUMN])
                variables = accumulators.variables(accumulators.load(state, lanes))
                with f.loop(element0, element1, step, runs=True) as element:
                    scope = column.at(ELEMENT, element)
                    accumulators.step(scope, variables)
                    if self.scans:
                        accumulators.publish(scope, [variable.get() for variable in variables])
                    scope.store(trip.stores)
                accumulators.store(state, [variable.get() for variable in variables])

    def reset(self, first: str, lanes: int) -> None:
        with self.f.loop("%column0", "%column1", lanes, runs=True) as column:
            self.accumulators[0].store(self.column_state(first, column), self.accumulators[0].initial(lanes))

    def finish_columns(self, row: Scope, spacing: str) -> None:
        """Merge the chunks of each column, whose states are `spacing` bytes apart, and store the results."""
        (accumulators,), lanes = self.accumulators, REDUCTION_LANES
        with self.f.when("%finish"):
            for output in vectors(row, COLUMN, "%column0", "%column1", lanes, self.final, once=True):
                first = self.column_state("%scratch", output.positions[COLUMN])
                accumulators.publish(output, accumulators.merge_chunks(first, self.chunks, spacing, lanes))
                output.store(self.body.final_stores)

    def outer(self) -> int:
        """Lanes run along COLUMN, and each chunk has a state for every column of the tile."""
        f, lanes = self.f, REDUCTION_LANES
        spacing = f.i64("mul", self.top.field(Field.TILE_COLUMNS), self.state_bytes)
        for row in self.rows():
            with f.loop("%chunk0", "%chunk1") as chunk:
                first = f.at("%scratch", f.i64("mul", chunk, spacing))
                self.reset(first, lanes)
                start = f.i64("mul", chunk, MAX_STEPS)
                self.sweep(row, first, start, f.least(f.i64("add", start, MAX_STEPS), self.elements), lanes)
            self.finish_columns(row, spacing)
        return lanes

    def turned(self) -> int:
        """The tree of `inner` in the loops of `outer`: a column has a state for each lane that it would have had."""
        f, (accumulators,), lanes = self.f, self.accumulators, REDUCTION_LANES
        spacing = f.i64("mul", self.top.field(Field.TILE_COLUMNS), self.state_bytes)
        chunk_spacing = f.i64("mul", spacing, lanes)
        for row in self.rows():
            with f.loop("%chunk0", "%chunk1") as chunk:
                first = f.at("%scratch", f.i64("mul", chunk, chunk_spacing))
                run0, element0 = self.chunk_start(chunk)
                run1, element1 = self.chunk_end(run0, element0)
                with f.loop(0, lanes, runs=True) as lane:
                    states, start = f.at(first, f.i64("mul", lane, spacing)), f.i64("add", element0, lane)
                    self.reset(states, lanes)
                    with f.when(f.i64("icmp slt", start, element1)), f.loop(run0, run1, runs=True) as run:
                        self.sweep(row.at(RUN, run), states, start, element1, lanes, step=lanes)
                with f.loop(1, lanes.bit_length(), runs=True) as level:
                    half = f.i64("lshr", lanes, level)
                    with f.loop(0, half, runs=True) as lane, f.loop("%column0", "%column1", lanes) as column:
                        low = self.column_state(f.at(first, f.i64("mul", lane, spacing)), column)
                        high = accumulators.load(f.at(low, f.i64("mul", half, spacing)), lanes)
                        accumulators.store(low, accumulators.merged(accumulators.load(low, lanes), high))
            self.finish_columns(row, chunk_spacing)
        return lanes

    def scan_range(self, row: Scope, first: str, start: str, stop: str, lanes: int) -> None:
        """Each column is one sequence of steps. A merge now and then lets the reducer tidy its state."""
        f, (accumulators,) = self.f, self.accumulators
        with f.loop(start, stop, MAX_STEPS, runs=True) as element:
            self.sweep(row, first, element, f.least(f.i64("add", element, MAX_STEPS), stop), lanes)
            with f.loop("%column0", "%column1", lanes, runs=True) as column:
                state = self.column_state(first, column)
                tidy = accumulators.merged(accumulators.initial(lanes), accumulators.load(state, lanes))
                accumulators.store(state, tidy)

    def scan_chunks(self, row: Scope) -> None:
        """A vector's scan. The first round of several leaves each chunk's total in scratch memory."""
        f, (accumulators,) = self.f, self.accumulators

        def total_of(chunk: str) -> str:
            return f.at("%scratch", f.i64("mul", chunk, self.state_bytes))

        def range_of(chunk: str) -> tuple[str, str]:
            start = f.i64("mul", chunk, self.chunk_elements)
            return start, f.least(f.i64("add", start, self.chunk_elements), self.elements)

        for is_last_round in f.either("%finish"):
            if not is_last_round:
                with f.loop("%chunk0", "%chunk1") as chunk:
                    totals = accumulators.variables(accumulators.initial(REDUCTION_LANES))
                    output = row.at(COLUMN, "%column0")
                    wanted = [arg for at in self.scans for arg in self.body.instructions[at].args]
                    for scope in vectors(output, ELEMENT, *range_of(chunk), REDUCTION_LANES, wanted):
                        accumulators.step(scope, totals)
                    accumulators.store(total_of(chunk), accumulators.across_lanes([x.get() for x in totals]))
                continue
            before, state = (f.stack_slot(f"[{self.state_bytes} x i8]") for _ in range(2))
            accumulators.store(before, accumulators.initial(1))
            with f.loop(0, "%chunk1") as chunk:
                with f.when(f.i64("icmp sgt", chunk, 0)):
                    total = accumulators.load(total_of(f.i64("sub", chunk, 1)), 1)
                    accumulators.store(before, accumulators.merged(accumulators.load(before, 1), total))
                with f.when(f.i64("icmp sge", chunk, "%chunk0")):
                    accumulators.store(state, accumulators.load(before, 1))
                    self.scan_range(row, state, *range_of(chunk), 1)

    def scan(self) -> int:
        f = self.f
        lanes = REDUCTION_LANES if self.body.passes[0].stores[0].access.strides[COLUMN] == 1 else 1
        for row in self.rows():
            if self.splits_scan:
                self.scan_chunks(row)
            else:
                self.reset("%scratch", lanes)
                self.scan_range(row, "%scratch", "0", self.elements, lanes)
            if self.final:
                with f.when(f.let(f"and i1 %finish, {f.i64('icmp eq', '%chunk0', 0)}")):
                    for output in vectors(row, COLUMN, "%column0", "%column1", lanes, self.final):
                        output.store(self.body.final_stores)
        return lanes
