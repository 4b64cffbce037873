"""Cheaper reducers that a GPU's programs use in place of some, within the same error bounds."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ..._ir import dtypes, paired_variance, reducers
from ..._ir.dtypes import float32, float64
from ..._ir.program import Program, trace
from ..._ir.reduction import Reduction, ScalarReducer, State, trace_reducer
from ..._ir.scalar import Value, constant, parts, register_dtypes
from ..._ir.variance import variance


class StandIn(NamedTuple):
    """`restore` turns a state of `reduction`, whose `finish` is never used, into one of the reducer it replaces."""

    reduction: Reduction
    restore: Program


def _traced(replaced: Reduction, reducer: ScalarReducer, restore: Callable[..., State]) -> StandIn:
    dtype = replaced.dtype
    reduction = trace_reducer(replaced.name, reducer, [dtype], dtype, order_free=replaced.order_free)
    return StandIn(reduction, trace(restore, reduction.state_dtypes))


def _plain_running_sum(replaced: Reduction) -> StandIn:
    """Without a residual. `MOST_SCAN_STEPS` keeps the roundings in float64 below half a ULP of float32."""
    reducer = ScalarReducer(
        init=lambda: (constant(-0.0, float64),) * len(register_dtypes(replaced.dtype)),
        step=lambda state, x: tuple(total + part.to(float64) for total, part in zip(state, parts(x))),
        merge=lambda a, b: tuple(x + y for x, y in zip(a, b)),
        finish=lambda state: state[0],
    )
    return _traced(
        replaced, reducer, lambda *sums: tuple(x for total in sums for x in (total, total.like(0)))
    )


def _extreme(replaced: Reduction, greatest: bool) -> StandIn:
    """With primitives that only this back end has. They order zeros and pass on NaN in one instruction."""

    def merge(a: State, b: State) -> State:
        return (Value("maximum" if greatest else "minimum", float32, (a[0], b[0])),)

    reducer = ScalarReducer(
        init=lambda: (constant(-math.inf if greatest else math.inf, float32),),
        step=lambda state, x: merge(state, (x,)),
        merge=merge,
        finish=lambda state: state[0],
    )
    return _traced(replaced, reducer, lambda found: (-found if greatest else found,))


@lru_cache(maxsize=256)
def stand_in_for(reduction: Reduction, has_slow_float64: bool) -> StandIn | None:
    dtype = reduction.dtype
    if register_dtypes(dtype)[0] != float32:
        return None
    if reduction == reducers.running_total(dtype):
        return _plain_running_sum(reduction)
    if dtype in dtypes.COMPONENT:
        return None
    for greatest in (False, True):
        if reduction == reducers.extreme(dtype, greatest):
            return _extreme(reduction, greatest)
    if has_slow_float64 and reduction in (variance(dtype, False), variance(dtype, True)):
        return _traced(reduction, paired_variance.REDUCER, paired_variance.widened)
    return None
