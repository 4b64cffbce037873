"""The accumulators of the reductions that share one pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._ir.body import Body
from ..._ir.kernel import ELEMENT
from ..._ir.reduction import Reduction
from . import primitives
from .builder import Function, Register, Variable
from .scope import Scope

State = list[Register]


class Accumulators:
    """The states of several reductions or scans, side by side in one list."""

    def __init__(self, f: Function, body: Body, instructions: Sequence[int]) -> None:
        self.f = f
        self.body = body
        self.instructions = instructions
        self.reductions: list[Reduction] = [body.instructions[at].attr for at in instructions]
        self.dtypes = [dtype for reduction in self.reductions for dtype in reduction.state_dtypes]
        # For one lane. Every field gets a whole number of words, so that vectors stay aligned.
        self.nbytes = sum(max(dtype.itemsize, 4) for dtype in self.dtypes)

    def _each(self, *states: State) -> Iterator[tuple[int, Reduction, State]]:
        start = 0
        for at, reduction in zip(self.instructions, self.reductions):
            stop = start + len(reduction.state_dtypes)
            yield at, reduction, [register for state in states for register in state[start:stop]]
            start = stop

    def _widened(self, state: State, lanes: int) -> State:
        return [self.f.splat(register, lanes) for register in state]

    def initial(self, lanes: int) -> State:
        state = [
            value for reduction in self.reductions for value in primitives.inline(self.f, reduction.init, [])
        ]
        return self._widened(state, lanes)

    def variables(self, state: State) -> list[Variable]:
        return [self.f.variable(register) for register in state]

    def _stepped(self, scope: Scope, old: State, lanes: range) -> State:
        new: State = []
        for at, reduction, state in self._each(old):
            elements = [self._some(each, lanes) for each in scope.compute(self.body.instructions[at].args)]
            new += primitives.inline(self.f, reduction.step, state + elements, scope.one)
        return new

    def _some(self, register: Register, lanes: range) -> Register:
        return self.f.shuffle(register, lanes) if register.lanes > len(lanes) else register

    def step(self, scope: Scope, variables: list[Variable]) -> None:
        """Take in the elements at a scope's position. Lanes past the end of ELEMENT keep their state.

        A scope with more lanes than the states takes several steps, so that the tree stays the same.
        """
        f, lanes, states = self.f, scope.lanes, [[variable.get() for variable in variables]]
        if not variables:
            return
        width = states[0][0].lanes
        parts = [range(start, start + width) for start in range(0, lanes.total if lanes else width, width)]
        for part in parts:
            states.append(self._stepped(scope, states[-1], part))
        scope.watch([scope.body.instructions[at].args[0] for at in self.instructions])
        for variable, value in zip(variables, states[-1]):
            variable.set(value)
        for whole in lanes.cases(f) if lanes is not None and lanes.axis == ELEMENT else ():
            if not whole and lanes is not None:
                mask, state = lanes.mask(f), states[0]
                for part, new in zip(parts, states[1:]):
                    in_use = self._some(mask, part)
                    state = [primitives.select(f, in_use, *pair) for pair in zip(new, state)]
                for variable, value in zip(variables, state):
                    variable.set(value)

    def merged(self, a: State, b: State) -> State:
        state = [
            value
            for _, reduction, both in self._each(a, b)
            for value in primitives.inline(self.f, reduction.merge, both)
        ]
        return self._widened(state, a[0].lanes)

    def across_lanes(self, state: State) -> State:
        return primitives.across_lanes(self.f, state, self.merged)

    def _fields(self, pointer: str, lanes: int) -> Iterator[str]:
        offset = 0
        for dtype in self.dtypes:
            yield self.f.at(pointer, offset)
            offset += max(dtype.itemsize, 4) * lanes

    def load(self, pointer: str, lanes: int) -> State:
        fields = zip(self._fields(pointer, lanes), self.dtypes)
        return [primitives.load_register(self.f, field, dtype, lanes) for field, dtype in fields]

    def store(self, pointer: str, state: State) -> None:
        for field, register in zip(self._fields(pointer, state[0].lanes), state):
            primitives.store_register(self.f, field, register)

    def merge_chunks(self, first: str, chunks: str, spacing: str | int, lanes: int) -> State:
        """Merge the states of all chunks, `spacing` bytes apart, pairwise."""
        f = self.f
        gap = f.stack_slot("i64")
        f.do(f"store i64 1, ptr {gap}")
        with f.repeat() as after:
            distance = f.let(f"load i64, ptr {gap}")
            f.leave_unless(f.i64("icmp slt", distance, chunks), after)
            double = f.i64("shl", distance, 1)
            with f.loop(0, f.i64("sub", chunks, distance), double, runs=True) as chunk:
                left = f.at(first, f.i64("mul", chunk, spacing))
                right = f.at(left, f.i64("mul", distance, spacing))
                self.store(left, self.merged(self.load(left, lanes), self.load(right, lanes)))
            f.do(f"store i64 {double}, ptr {gap}")
        return self.load(first, lanes)

    def publish(self, scope: Scope, state: State) -> None:
        """Make a state the value of its instructions."""
        for at, _, registers in self._each(state):
            scope.values[at] = registers
