"""From a reducer's four Python functions to the programs of a `Reduction`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .._calls.operands import promoted_dtype, scalar_type
from .._core import Node
from .._ir import dtypes
from .._ir.dtypes import KIND, DType, bool_, int64
from .._ir.reduction import Reduction, ScalarReducer, State, trace_reducer
from .._ir.scalar import Element, Value, constant, from_parts, parts, register_dtypes, select
from .tracing import Tracer, replay


class Functions(NamedTuple):
    init: Any
    step: Callable[..., Any]
    merge: Callable[..., Any]
    finish: Callable[..., Any]


class _Call(NamedTuple):
    """One run of a user's function."""

    placeholders: list[Node]
    results: list[Any]
    is_tuple: bool


def _takes_dtype(init: Callable[..., Any]) -> bool:
    try:
        inspect.signature(init).bind()
    except TypeError:
        return True
    except ValueError:  # A built-in such as `float` has no signature.
        pass
    return False


class UserReduction:
    """A reducer traced for one element dtype. It has a `Reduction` for each value that `finish` gives."""

    def __init__(self, functions: Functions, element: DType, device: str) -> None:
        self.functions = functions
        self.tracer = Tracer(device)
        self.stored = element
        self.element = dtypes.float32 if element in dtypes.HALVES else element
        init = functions.init
        self.start = (init(self.element) if _takes_dtype(init) else init()) if callable(init) else init
        self.init = self._returned([], self.start, "init")
        self.state = self._first_dtypes()
        while True:
            self.step, self.merge = self._call("step", 1, self.element), self._call("merge", 2)
            widened = list(map(self._widened, self.state, self._state_of("step"), self._state_of("merge")))
            if widened == self.state:
                break
            self.state = widened
        self.finish = self._call("finish", 1)

    def _returned(self, placeholders: list[Node], returned: Any, role: str) -> _Call:
        is_tuple = isinstance(returned, tuple | list)
        values = [self.tracer.checked(value, role) for value in (returned if is_tuple else (returned,))]
        if not values:
            raise ValueError(f"reduce: {role} must give at least one number, but gave {returned!r}.")
        return _Call(placeholders, values, is_tuple)

    def _as_state(self, values: Sequence[Any]) -> Any:
        """Values in the form that `init` gave them, which may be a named tuple."""
        return getattr(self.start, "_make", tuple)(values) if self.init.is_tuple else values[0]

    def _call(self, role: str, states: int, *elements: DType) -> _Call:
        arrays, nodes = zip(*map(self.tracer.placeholder, [*self.state * states, *elements]))
        n = len(self.state)
        arguments = [self._as_state(arrays[start : start + n]) for start in range(0, n * states, n)]
        returned = getattr(self.functions, role)(*arguments, *arrays[n * states :])
        return self._returned(list(nodes), returned, role)

    def _state_of(self, role: str) -> list[Any]:
        call: _Call = getattr(self, role)
        if (len(call.results), call.is_tuple) != (len(self.state), self.init.is_tuple):
            want, got = (
                f"a tuple of {len(c.results)}" if c.is_tuple else "a number" for c in (self.init, call)
            )
            raise TypeError(f"reduce: {role} must give a state like that of init, {want}, but gave {got}.")
        return call.results

    @staticmethod
    def _widened(dtype: DType, *values: Any) -> DType:
        for value in values:
            kind = scalar_type(value)
            dtype = dtypes.promote_with_scalar(dtype, kind) if kind else dtypes.promote(dtype, value.dtype)
        return dtype

    def _first_dtypes(self) -> list[DType]:
        """A Python float takes the elements' precision. An int is int64, unless a step says otherwise."""
        real = dtypes.COMPONENT.get(self.element, self.element)
        kinds = [scalar_type(value) for value in self.init.results]
        found = [
            self._widened(real if kind in (float, complex) else bool_, value)
            for kind, value in zip(kinds, self.init.results)
        ]
        if int not in kinds:
            return found
        state = [
            value if kind is int else self.tracer.placeholder(dtype)[0]
            for kind, value, dtype in zip(kinds, self.init.results, found)
        ]
        # A plain int may fail where an array would not, as in 1 / 0. A real fault recurs in the real trace.
        with suppress(Exception):
            returned = self.functions.step(self._as_state(state), self.tracer.placeholder(self.element)[0])
            for slot, value in enumerate(self._returned([], returned, "step").results):
                dtype = int64 if scalar_type(value) else value.dtype
                if kinds[slot] is int and (KIND[dtype] in "fc" or dtype == dtypes.uint64):
                    found[slot] = dtypes.CANONICAL[dtype]
        return found

    def _elements(self, state: State) -> list[Element]:
        remaining = iter(state)
        return [from_parts(tuple(next(remaining) for _ in register_dtypes(dtype))) for dtype in self.state]

    def _next_state(self, call: _Call, given: Sequence[Element]) -> State:
        nodes = list(map(self.tracer.node, call.results, self.state))
        return tuple(part for element in replay(nodes, call.placeholders, given) for part in parts(element))

    def _merged(self, a: State, b: State) -> State:
        both = self._next_state(self.merge, self._elements(a) + self._elements(b))
        either = [select(a[-1], select(b[-1], new, left), right) for new, left, right in zip(both, a, b)]
        return *either, a[-1] | b[-1]

    def reduction(self, result: Any) -> Reduction:
        """The reduction that gives one of `finish.results`."""
        dtype = promoted_dtype([result])
        node = self.tracer.node(result, dtype)

        def used(flag: bool) -> Value:
            return constant(flag, bool_)

        # The state ends with whether it has taken a step. A kernel has idle accumulators, and the flag keeps
        # them from the user's merge, where two of them could give inf - inf or 0 / 0.
        reducer = ScalarReducer(
            init=lambda: (*self._next_state(self.init, []), used(False)),
            step=lambda state, x: (*self._next_state(self.step, [*self._elements(state), x]), used(True)),
            merge=self._merged,
            finish=lambda state: replay([node], self.finish.placeholders, self._elements(state))[0],
        )
        return trace_reducer(
            "reduce", reducer, [self.element], self.stored if dtype is self.element else dtype
        )
