"""A reducer traced for one dtype, and the order in which a reduction combines its elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from . import casts
from .dtypes import DType, Shape
from .program import Program, trace
from .scalar import Element, Value, from_parts, parts, register_dtypes

State: TypeAlias = tuple[Value, ...]

# An accumulator takes at most this many steps before it is merged pairwise with the others.
MAX_STEPS = 512


class ScalarReducer(NamedTuple):
    """The four functions of a reducer, over traced values."""

    init: Callable[[], State]
    step: Callable[..., State]  # (state, *elements)
    merge: Callable[[State, State], State]
    finish: Callable[..., Element]  # (state, *parameters)


@dataclass(frozen=True)
class Reduction:
    """A reducer's four functions as programs. States and complex elements are flattened into arguments.

    `merge` is associative and commutative up to rounding, with `init` as its identity. When `order_free`,
    every order gives the same bits. `numpy(x, axes, *parameters)` serves `SHADOWARRAY_FUSION=off`; for a
    scan it gets the one axis. Without it the programs are interpreted. `ascending` is a quicker one
    with the same results, for kernels that step through the elements in C order.
    """

    name: str = field(compare=False, repr=False)
    init: Program
    step: Program
    merge: Program
    finish: Program
    order_free: bool
    dtype: DType = field(repr=False)
    numpy: Callable[..., Any] | None = field(compare=False, repr=False)
    ascending: Reduction | None = field(default=None, compare=False, repr=False)

    @property
    def state_dtypes(self) -> tuple[DType, ...]:
        return self.init.output_dtypes

    @cached_property
    def _hash(self) -> int:
        return hash(self.step.digest)

    def __hash__(self) -> int:
        return self._hash


def _regroup(values: Sequence[Value], dtypes: Sequence[DType]) -> list[Element]:
    remaining = iter(values)
    return [from_parts(tuple(next(remaining) for _ in register_dtypes(dtype))) for dtype in dtypes]


def _registers(dtypes: Sequence[DType]) -> tuple[DType, ...]:
    return tuple(register for dtype in dtypes for register in register_dtypes(dtype))


def trace_reducer(
    name: str,
    reducer: ScalarReducer,
    elements: Sequence[DType],
    dtype: DType,
    *,
    parameters: Sequence[DType] = (),
    order_free: bool = False,
    numpy: Callable[..., Any] | None = None,
) -> Reduction:
    """Trace a reducer for elements of the given array dtypes. What `finish` gives is cast to `dtype`."""
    init = trace(reducer.init, ())
    state = init.output_dtypes
    n = len(state)
    step = trace(lambda *v: reducer.step(v[:n], *_regroup(v[n:], elements)), state + _registers(elements))
    merge = trace(lambda *v: reducer.merge(v[:n], v[n:]), state + state)
    finish = trace(
        lambda *v: parts(casts.cast(reducer.finish(v[:n], *_regroup(v[n:], parameters)), dtype)),
        state + _registers(parameters),
    )
    if not step.output_dtypes == merge.output_dtypes == state:
        raise TypeError(f"{name}: step and merge must return a state with the dtypes of init's, {state}")
    return Reduction(name, init, step, merge, finish, order_free, dtype, numpy)


class Walk(Enum):
    """How a kernel goes through the elements of each output."""

    NONE = "no reduced axes"
    UNROLLED = "so few elements that their steps are written out, in any kind of kernel"
    SHORT = "few elements: lanes hold different outputs"
    INNER = "elements are neighbours in memory: lanes share an output"
    OUTER = "outputs are neighbours in memory: lanes hold different outputs"
    SCAN = "every prefix along one axis is an output"

    __hash__ = object.__hash__  # Enum's own is written in Python, and every evaluation hashes these.


MAX_UNROLLED = 4
MAX_SHORT = 15
# Reduced axes join the inner run until it is this long, so that its last, partial vector matters little.
MIN_INNER_RUN = 128


class Order(NamedTuple):
    """What fixes a reduction's combining tree on a device.

    The reduced axes, outermost first, are flattened into `outer` runs of `inner` elements.
    """

    walk: Walk
    axes: tuple[int, ...]
    outer: int
    inner: int


def order_of(shape: Shape, strides: Shape, axes: Shape) -> Order:
    """The order for an operand of this layout. Nothing else may influence it, least of all fusion."""
    long_axes = [axis for axis, size in enumerate(shape) if size != 1]
    by_stride = sorted(long_axes, key=lambda axis: -(abs(strides[axis]) or math.inf))
    reduced = tuple(axis for axis in by_stride if axis in axes)
    count = math.prod(shape[axis] for axis in reduced)
    if count <= MAX_SHORT:
        return Order(Walk.UNROLLED if count <= MAX_UNROLLED else Walk.SHORT, reduced, 1, count)
    if by_stride[-1] not in axes:
        return Order(Walk.OUTER, reduced, 1, count)
    inner = 1
    for axis in reversed(reduced):
        if inner < MIN_INNER_RUN:
            inner *= shape[axis]
    return Order(Walk.INNER, reduced, count // inner, inner)
