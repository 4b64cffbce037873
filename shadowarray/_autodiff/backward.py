"""The backward walk. Its operations are ordinary ones, so they fuse, and an open tape follows them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._calls.operands import in_dtype, working_dtype
from .._core import State
from .._ir import ops
from .._ir.dtypes import COMPONENT, HALVES, DType, Shape, float32
from .._ir.kinds import APPLY
from .._runtime import record, writes
from .._runtime.handle import Array
from .._standard import elementwise, searching, statistics, utility
from .._standard.manipulation import broadcast_view, reshape
from . import tape, vocabulary
from .cotangents import Cotangent
from .step import RESULT, WRITE, Operation, Source
from .values import Geometry, Values, Variable, seen_as

Seed = tuple[Variable, Geometry, Array]
# A mask goes on past a write to at least this fraction of an array. Beyond many smaller ones it would cost a pass each.
_LEAST_MASKED_WRITE = 8


def gradients(
    steps: list[Operation], seeds: Iterable[Seed], wanted: Sequence[Variable], given: dict[Variable, Array]
) -> list[Array | None]:
    """The gradients of some variables, or None where nothing depends on one. It empties `steps` as it goes."""
    walk = _Walk(Values(given, tape.track if State.tapes else None))
    for variable, geometry, g in seeds:
        walk.cotangent(variable).add(
            in_dtype(g, working_dtype(geometry[3] if geometry else variable.dtype)), geometry
        )
    while steps:
        walk.take(steps.pop())
    found = [walk.cotangents.get(variable) for variable in wanted]
    return [None if each is None else in_dtype(each.value(), each.variable.dtype) for each in found]


def _broadcast_axes(shape: Shape, operand: Shape) -> Shape:
    extra = len(shape) - len(operand)
    return tuple([k for k, size in enumerate(shape) if size != 1 and (k < extra or operand[k - extra] == 1)])


def _fitted(g: Array, shape: Shape, dtype: DType) -> Array:
    """An operand's gradient, from that of what it was broadcast and cast to."""
    if g._dtype is not dtype and g._dtype in COMPONENT and dtype not in COMPONENT:
        g = record.elementwise(
            type(g), g._storage.backend, ops.REAL, (g,), (g._dtype,), g._shape, COMPONENT[g._dtype]
        )
    if g._shape != shape:
        if axes := _broadcast_axes(g._shape, shape):
            g = statistics.sum(g, axis=axes, keepdims=True)
        g = broadcast_view(reshape(g, g._shape[max(g.ndim - len(shape), 0) :]), shape)
    return g if g._dtype is dtype else in_dtype(g, working_dtype(dtype))


def _fitted_mask(live: Array, shape: Shape) -> Array:
    if axes := _broadcast_axes(live._shape, shape):
        live = utility.any(live, axis=axes, keepdims=True)
    return live if live.ndim <= len(shape) else reshape(live, live._shape[live.ndim - len(shape) :])


class _Walk:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.cotangents: dict[Variable, Cotangent] = {}

    def cotangent(self, variable: Variable) -> Cotangent:
        found = self.cotangents.get(variable)
        if found is None:
            found = self.cotangents[variable] = Cotangent(variable)
        return found

    def take(self, step: Operation) -> None:
        results = step.results
        if len(results) > 1:
            several = [self.cotangents.pop(each, None) for each in results]
            if any(several):
                self._apply(step, [each and each.value() for each in several], None)
        elif (reached := self.cotangents.pop(results[0], None)) is None:
            pass
        elif step.kind is APPLY:
            self._apply_op(step, reached.value(), reached.live() if reached.reach else None)
        elif step.kind is WRITE:
            self._undo_write(step, reached)
        else:
            self._apply(step, reached.value(), reached.live())
        for each in results:
            self.values.arrays.pop(each, None)

    def _operands(self, step: Operation, source: Source) -> list[Any]:
        found = []
        for position, read in source.reads:
            x = self.values.of(read)
            if type(x) is np.ndarray:
                x = x.item()
            elif position != RESULT:
                dtype = step.dtypes[position]
                if x._dtype is not dtype:
                    x = record.cast(x, dtype)
            if isinstance(x, Array) and x._dtype in HALVES:
                x = record.cast(x, float32)
            found.append(x)
        return found

    def _give(self, source: Source, g: Array, live: Array | None) -> None:
        variable, geometry = source.variable, source.geometry
        shape, dtype = (variable.shape, variable.dtype) if geometry is None else (geometry[0], geometry[3])
        if g._shape != shape or g._dtype is not dtype:
            g = _fitted(g, shape, dtype)
        elif dtype in HALVES:
            g = record.cast(g, float32)
        target = self.cotangent(variable)
        target.add(g, geometry, None if live is None or target.reach is None else _fitted_mask(live, shape))

    def _apply_op(self, step: Operation, g: Array, live: Array | None) -> None:
        for source in step.sources:
            if not source.reads:
                self._give(source, source.function(vocabulary, g), live)
                continue
            operands, mask = self._operands(step, source), live
            if step.attr is ops.WHERE:
                found, chosen = source.function(vocabulary, g, *operands), operands[0]
                if type(chosen) is not bool:
                    chosen = chosen if source.position == 1 else ~chosen
                    mask = chosen if live is None else chosen & live
                elif chosen != (source.position == 1):
                    continue
            else:
                is_complex = step.dtypes[0] in COMPONENT
                found = source.function(vocabulary, vocabulary.conj(g) if is_complex else g, *operands)
                if found is None:
                    continue
                found = elementwise.conj(found) if is_complex else found
                found = found if live is None else searching.where(live, found, 0)
            self._give(source, found if found._shape == g._shape else broadcast_view(found, g._shape), mask)

    def _apply(self, step: Operation, g: Any, live: Array | None) -> None:
        step.shared, spread = None, step.rule.spread
        for source in step.sources:
            step.position, operands = source.position, self._operands(step, source)
            found, mask = source.function(step, g, *operands), None
            if live is not None and spread is not None:
                mask = spread(step, broadcast_view(live, g._shape), *operands)
                found = searching.where(mask, found, 0) if operands and not step.rule.takes_rest else found
            self._give(source, found, mask)
        step.shared = None

    def _undo_write(self, step: Operation, reached: Cotangent) -> None:
        """The value gets the gradient of what was written, and the earlier version gets the rest."""
        (shape, strides, offset, dtype), earlier = step.attr
        g, live = reached.own_value(), reached.live()
        part = seen_as(g, (shape, strides, offset, working_dtype(dtype)))
        is_plain = dtype is reached.variable.dtype
        live = (
            None if live is None or not is_plain else record.cast(broadcast_view(live, g._shape), live._dtype)
        )
        for source in step.sources:
            mask = (
                None
                if live is None
                else record.cast(seen_as(live, (shape, strides, offset, live._dtype)), live._dtype)
            )
            self._give(source, record.cast(part, part._dtype), mask)
        if earlier is not None:
            writes.assign(part, np.zeros((), part._dtype))
            is_large = _LEAST_MASKED_WRITE * math.prod(shape) >= g.size
            self.cotangent(earlier).add(g, None, live if is_large else None, is_own=True)
