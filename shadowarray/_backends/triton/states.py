"""What reductions and scans share: a block of outputs by lanes, the loop over elements, and reducer states.

Lane `l` of LANES takes the elements `l`, `l + LANES` and so on, in order, and the lanes then merge as a
binary tree of neighbours. Nothing else orders a reduction, so unrolling and layouts cannot change its bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._ir import dtypes
from ..._ir.reduction import Reduction
from .form import ELEMENTS, OUTPUTS
from .stand_ins import StandIn, stand_in_for
from .translate import EntryWriter, Scope, Translation
from .writer import Function, Module, listed

# For some `reduce` or `scan` instructions, a name for each value of their state.
States = dict[int, list[str]]


def _merge_in_order(module: Module, reduction: Reduction) -> str:
    """A combine function for `tl.reduce`, whose result does not depend on which operand comes first."""

    def write(function: Function) -> Sequence[str]:
        a, b = (function.names(len(reduction.state_dtypes), prefix) for prefix in "ab")
        function.line("swapped = side_b < side_a")
        first = [function.let(f"tl.where(swapped, {y}, {x})") for x, y in zip(a, b)]
        second = [function.let(f"tl.where(swapped, {x}, {y})") for x, y in zip(a, b)]
        function.line(f"return {listed('side_a', function.call('merge', reduction.merge, first, second))}")
        return ["side_a", *a, "side_b", *b]

    return module.helper("merge_in_order", reduction.merge, write)


def _branches(reduction: Reduction) -> bool:
    """Whether merging takes control flow, which the combine function of `tl.reduce` may not have."""
    return any(instruction.op in ("rarely", "loop") for instruction in reduction.merge.instructions)


def _merge_lanes(module: Module, reduction: Reduction, axis: int) -> str:
    def write(function: Function) -> Sequence[str]:
        state = function.names(len(reduction.state_dtypes), "state")
        with function.block("for level in tl.static_range(LEVELS)"):
            if _branches(reduction):
                even, odd = zip(*(function.unpack(2, f"unweave({value}, {axis})") for value in state))
                for name, value in zip(state, function.call("merge", reduction.merge, even, odd)):
                    function.line(f"{name} = spread({value}, {even[0]})")
            else:
                paired = [function.let(f"pairs({value}, {axis})") for value in state]
                operands = listed(f"sides({paired[0]}, {axis})", paired)
                combine = _merge_in_order(module, reduction)
                function.line(f"side, {listed(state)} = tl.reduce(({operands}), {axis + 1}, {combine})")
        function.line(f"return {listed([f'leave_tree({value}, {axis})' for value in state])}")
        return [*state, "LEVELS: tl.constexpr"]

    return module.helper("merge_lanes", (reduction.merge, axis), write)


class StateWriter(EntryWriter):
    """A kernel whose programs each take OUTPUTS outputs and, if `splits`, a span of their elements.

    One that does not step through elements only merges what an earlier phase left.
    """

    def __init__(self, translation: Translation, name: str, *, splits: bool, steps: bool = True) -> None:
        super().__init__(translation, name)
        self._steps, self._is_skewed = steps, steps and bool(self.form.skewed)
        # Lanes lie along the last axis when elements are dense, because Triton vectorises only that one.
        self.axis = int(self.form.dense == ELEMENTS)
        outputs, lanes = self.constexpr("OUTPUTS"), self.constexpr("LANES")
        self.shape = f"[{outputs}, {lanes}]" if self.axis else f"[{lanes}, {outputs}]"
        along = ("[:, None]", "[None, :]")
        if splits:
            self.line(f"split, block = {self.divide(self.program_number(), 'blocks')}")
        else:
            self.line(f"split, block = {self.constant(0, self.form.counter)}, {self.program_number()}")
        self.line(f"lane = tl.arange(0, {lanes}){along[self.axis]}")
        self.line(f"output = block * {outputs} + tl.arange(0, {outputs}){along[1 - self.axis]}")
        self.locate(self.scope, OUTPUTS, "output")
        if self._is_skewed:
            span, count = self.integer("span"), self.integer("count")
            self.line(f"skew = {self.row_offset(self.form.skewed[0])} & ({self.constexpr('VECTOR')} - 1)")
            self.line(f"start, stop = split * {span}, tl.minimum((split + 1) * {span}, {count})")

    def _stand_in(self, at: int) -> StandIn | None:
        return (
            stand_in_for(self.body.instructions[at].attr, self.form.has_slow_float64) if self._steps else None
        )

    def reduction(self, at: int) -> Reduction:
        """The reducer whose states this kernel holds for an instruction."""
        stand_in = self._stand_in(at)
        return stand_in.reduction if stand_in else self.body.instructions[at].attr

    def restored(self, states: States) -> States:
        """As the body's own reducers hold them."""
        return {
            at: self.call("restore", stand_in.restore, state) if (stand_in := self._stand_in(at)) else state
            for at, state in states.items()
        }

    def initial(self, reductions: Sequence[int]) -> States:
        return {
            at: [
                self.let(f"tl.broadcast_to({value}, {self.shape})", "state")
                for value in self.inline(self.reduction(at).init, ())
            ]
            for at in reductions
        }

    def chunk(self, number: str, whole: str) -> Scope:
        """A scope for the elements of one step. The constexpr `whole` says that they all exist."""
        scope = Scope(self.scope)
        first = number if self.form.counter == dtypes.int32 else f"tl.cast({number}, tl.int64)"
        if not self._is_skewed:
            self.locate(scope, ELEMENTS, f"{first} * LANES + lane", whole)
            return scope
        index = self.place_flat(scope, ELEMENTS, f"{first} * LANES + lane - skew")
        scope.masks[frozenset([ELEMENTS])] = self.let(f"between({index}, start, stop, {whole})", "inside")
        vectors = f"vector_between({index}, start, stop, VECTOR, {whole}) & {self.mask(scope, [OUTPUTS])}"
        scope.vectors = self.let(vectors, "vectors"), whole
        return scope

    def chunks_in_registers(self) -> list[Scope]:
        whole = range(self._is_skewed, self.form.whole_chunks)
        return self._bundled([self.chunk(str(step), str(step in whole)) for step in range(self.form.chunks)])

    def _bundled(self, scopes: list[Scope]) -> list[Scope]:
        for step, scope in enumerate(scopes if self.form.bundled else ()):
            first = step - step % self.form.bundle
            scope.bundle = scopes[first : first + self.form.bundle]
        return scopes

    def loops(self, wanted: Sequence[int]) -> Iterator[list[Scope]]:
        """The loops over this program's elements: inside each, a trip's steps with their loads for `wanted`."""
        unroll = self.form.unroll
        if self._is_skewed:
            head, body, tail, end = self.unpack(4, f"skewed_steps(start, stop, LANES, {unroll}, VECTOR)")
            yield from self._loop_over(wanted, f"{head}, {body}", "trip", 1, "False")
            yield from self._loop_over(wanted, f"{body}, {tail}, {unroll}", "trip", unroll, "True")
            yield from self._loop_over(wanted, f"{tail}, {end}", "trip", 1, "False")
            return
        ragged = self.constexpr("RAGGED")
        sizes = listed(self.integer("span"), self.integer("count"), f"{unroll} * LANES", ragged)
        with self.block(f"for whole in tl.static_range({ragged}, -1, -1)"):
            bounds = listed(self.unpack(2, f"blocks_served(split, {sizes}, whole)"))
            yield from self._loop_over(wanted, bounds, f"trip * {unroll}", unroll, "whole")

    def _loop_over(
        self, wanted: Sequence[int], bounds: str, first: str, steps: int, whole: str
    ) -> Iterator[list[Scope]]:
        with self.block(f"for trip in tl.range({bounds})"):
            scopes = self._bundled([self.chunk(f"({first} + {step})", whole) for step in range(steps)])
            self.start_loads(scopes, wanted)
            yield scopes

    def step(self, scope: Scope, states: States) -> None:
        for at, state in states.items():
            elements = self.compute(scope, self.body.instructions[at].args)
            stepped = self.call("step", self.reduction(at).step, state, elements)
            self.update_where(self.mask(scope, [ELEMENTS]), state, stepped)

    def merge_lanes(self, states: States) -> States:
        """One state for each output."""
        merged = {}
        for at, state in states.items():
            reduction = self.reduction(at)
            if self._is_skewed and not reduction.order_free:
                state = [self.let(f"turn_back({value}, skew)") for value in state]
            if reduction.order_free and not _branches(reduction):
                combine = self.module.function_of("merge", reduction.merge)
                operands = state[0] if len(state) == 1 else f"({listed(state)})"
                call = f"tl.reduce({operands}, {self.axis}, {combine}, keep_dims=True)"
            else:
                tree = _merge_lanes(self.module, reduction, self.axis)
                call = f"{tree}({listed(state, self.constexpr('LEVELS'))})"
            merged[at] = self.unpack(len(state), call)
        return merged

    def store_partials(self, states: States, reader: StateWriter) -> States:
        """Leave each output's state for the next phase. Gives the pointers to where they are."""
        partials = {at: [*map(self.translation.partial, reader.reduction(at).state_dtypes)] for at in states}
        for at, state in states.items():
            for pointer, value, dtype in zip(partials[at], state, reader.reduction(at).state_dtypes):
                stored = f"{value}.to(tl.uint8)" if dtype == dtypes.bool_ else value
                place = f"{pointer} + (split * outputs + output)"
                self.line(f"tl.store({place}, {stored}, {self.mask(self.scope, [OUTPUTS])})")
        return partials

    def merge_partials(self, partials: States, stop: str) -> States:
        """The states that the splits before `stop` left, merged."""
        states = self.initial(list(partials))
        with self.block(f"for start in tl.range({self.constant(0, self.form.counter)}, {stop}, LANES)"):
            self.line(f"present = (start + lane < {stop}) & {self.mask(self.scope, [OUTPUTS])}")
            self.line("place = (start + lane) * outputs + output")
            for at, state in states.items():
                reduction = self.reduction(at)
                loaded = [
                    self.let(
                        f"tl.load({pointer} + place, present)" + (" != 0" if dtype == dtypes.bool_ else "")
                    )
                    for pointer, dtype in zip(partials[at], reduction.state_dtypes)
                ]
                self.update_where("present", state, self.call("merge", reduction.merge, state, loaded))
        return self.merge_lanes(states)
