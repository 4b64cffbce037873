"""The weighted sum of many arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._calls import checks, dispatch, operands
from .._calls.outputs import check_fits, check_out, written
from .._ir import dtypes, ops
from .._runtime import record
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged


def _listed(values: Any, name: str) -> list[Any]:
    try:
        return list(values)
    except TypeError:
        raise TypeError(f"scaled_sum: {name} must be a sequence, got {type(values).__name__}.") from None


def scaled_sum(
    arrays: Iterable[Array], scales: Iterable[complex | Array] | None = None, *, out: Array | None = None
) -> Array:
    """The sum of `scales[i] * arrays[i]`, from left to right. Up to 16 arrays take one pass over memory.

    Parameters
    ----------
    arrays
        Any number, in any layouts, that broadcast together.
    scales
        A number or an array for each. By default all are 1.
    out
        Where to write the result. It may be one of `arrays`, or overlap them.

    Notes
    -----
    All operands promote together. Halves are scaled and added in float32, and rounded once.

    Examples
    --------
    >>> xp.scaled_sum([xp.asarray([1.0, 2.0]), xp.asarray([10.0, 20.0])], [2, 0.5])
    Array([ 7., 14.], dtype=float64)
    """
    function = "scaled_sum"
    terms = _listed(arrays, "arrays")
    factors = [] if scales is None else _listed(scales, "scales")
    if not terms:
        raise ValueError("scaled_sum: needs at least one array.")
    if scales is not None and len(factors) != len(terms):
        raise ValueError(f"scaled_sum: got {len(terms)} arrays but {len(factors)} scales. Give one for each.")
    if out is not None:
        check_out(out, function)
    backend, values = operands.as_operands([*terms, *factors, 1 if out is None else out], function)
    inputs, factors = values[: len(terms)], values[len(terms) : -1]
    shape = checks.broadcast_shape([x.shape for x in (*inputs, *factors) if isinstance(x, Array)], function)
    dtype = operands.promoted_dtype([*inputs, *factors, 1])
    wide = dtypes.float32 if dtype in dtypes.HALVES else dtype
    inputs = [
        x
        if isinstance(x, Array)
        else operands.own_host(backend, operands.as_scalar(x, wide, function).copy())
        for x in inputs
    ]
    factors = [x if isinstance(x, Array) else operands.as_scalar(x, wide, function) for x in factors]
    if out is not None:
        check_fits(shape, dtype, out, function)

    def term(number: int) -> Array:
        if not factors:
            unscaled: Array = inputs[number]
            return unscaled
        pair = inputs[number], factors[number]
        return dispatch.apply_as(ops.MULTIPLY, backend, pair, (wide, wide), wide, function)

    with Unchanged():
        total = term(0) if factors or len(inputs) > 1 else record.cast(inputs[0], wide)
        for number in range(1, len(inputs)):
            total = dispatch.apply_as(ops.ADD, backend, (total, term(number)), (wide, wide), wide, function)
        if out is not None:
            return written(total, out)
        if wide is not dtype:
            total = record.cast(total, dtype)
        return total
