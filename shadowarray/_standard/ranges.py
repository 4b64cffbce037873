"""Evenly spaced values. They are computed by NumPy's own steps, so they have NumPy's bits."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._backends.base import Backend
from .._backends.cpu import numpy as numpy_backend
from .._backends.devices import Device, backend_for
from .._calls import checks, dispatch, operands
from .._calls.operands import as_scalar
from .._calls.routes import native
from .._ir import dtypes, ops
from .._ir.dtypes import KIND, DType, NDArray
from .._runtime import record
from .._runtime.handle import Array, Default
from .._runtime.run_now import is_small
from .creation import position_dtype


def positions(backend: Backend, count: int, dtype: DType) -> Array:
    """0, 1, 2 and so on, each cast to a dtype."""
    if is_small(backend, count):
        return operands.own_host(backend, np.arange(count).astype(dtype, copy=False))
    return record.cast(record.iota(Default.cls, backend, (count,), (1,), position_dtype(count)), dtype)


def _as_number(value: Any, name: str, function: str) -> Any:
    """A Python scalar as it is, and anything else of one number as a 0-d NumPy array."""
    if operands.scalar_type(value):
        return value
    if not isinstance(value, Array | np.ndarray | np.generic) or value.ndim:
        raise TypeError(f"{function}: {name} must be a number, got {value!r}.")
    found = operands.to_host(value) if isinstance(value, Array) else value
    return np.array(found, checks.as_dtype(value.dtype, function))


def _replaced(x: Array, position: int, value: NDArray) -> Array:
    numbers = positions(x._storage.backend, x.size, position_dtype(x.size))
    return dispatch.where(numbers == position, value, x)


def _count(start: float, stop: float, step: float) -> int:
    if step == 0:
        raise ZeroDivisionError("arange: step cannot be 0.")
    if all(isinstance(each, int) for each in (start, stop, step)):
        return max(int(-((start - stop) // step)), 0)
    steps = (stop - start) / step
    if not math.isfinite(steps):
        raise ValueError(f"arange: cannot count the steps of {step} from {start} to {stop}.")
    # The quotient is 0 for an infinite step, or when it underflows.
    return max(math.ceil(steps), int(stop != start and (stop > start) == (step > 0)))


@native("new_range")
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
) -> Array:
    """The values from `start`, or from 0 if that is all that is given, up to but without `stop`.

    The default dtype is int64 if all three numbers are integers, and otherwise float64. As in NumPy, the
    spacing is the difference between the first two values once they are rounded to the dtype.

    Examples
    --------
    >>> xp.arange(10, 0, -3)
    Array([10,  7,  4,  1], dtype=int64)
    """
    given = (0, start, step) if stop is None else (start, stop, step)
    numbers = [_as_number(each, name, "arange") for each, name in zip(given, ("start", "stop", "step"))]
    start, stop, step = numbers = [each.item() if isinstance(each, np.ndarray) else each for each in numbers]
    natural = operands.promoted_dtype([0, *numbers])
    checks.check_kind(natural, "if", "arange")
    dtype = natural if dtype is None else checks.as_dtype(dtype, "arange")
    checks.check_kind(dtype, "iufc", "arange")
    backend, count = backend_for(device, "arange"), _count(start, stop, step)
    checks.check_storable((count,), dtype, "arange")
    if start == 0 and step == 1 and natural is dtype is dtypes.int64:
        return positions(backend, count, dtype)
    heads = [as_scalar(each, dtype, "arange") for each in (start, start + step)[:count]]
    if count <= 2:
        return operands.own_host(backend, np.array(heads, dtype))
    working = operands.working_dtype(dtype)
    first, second = [head.astype(working) for head in heads]
    spacing = numpy_backend.silently(np.subtract, second, first)
    values = positions(backend, count, working)
    values = values if spacing == 1 else values * spacing
    values = values if first == 0 else values + first
    if KIND[dtype] in "fc":
        # Rounding, overflow or the sign of a zero can keep the formula from giving the first two back.
        formula = numpy_backend.silently(lambda: np.arange(2, dtype=working) * spacing)
        formula = formula if first == 0 else numpy_backend.silently(np.add, formula, first)
        for position, head in enumerate((first, second)):
            if formula[position].tobytes() != head.tobytes():
                values = _replaced(values, position, head)
    return operands.in_dtype(values, dtype)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`, which is the last one unless `endpoint` is false.

    Examples
    --------
    >>> xp.linspace(0, 1, 4, endpoint=False)
    Array([0.  , 0.25, 0.5 , 0.75], dtype=float64)
    """
    ends = [_as_number(start, "start", "linspace"), _as_number(stop, "stop", "linspace")]
    count = checks.as_integer(num, "num", "linspace")
    if count < 0:
        raise ValueError(f"linspace: num cannot be negative, got {count}.")
    working = operands.promoted_dtype([*ends, 0.0])
    dtype = working if dtype is None else checks.as_dtype(dtype, "linspace")
    checks.check_storable((count,), dtype, "linspace")
    first, last = [as_scalar(each, working, "linspace") for each in ends]
    gaps = max(count - 1 if endpoint else count, 1)
    span = numpy_backend.silently(np.subtract, last, first)
    spacing = numpy_backend.silently(np.divide, span, as_scalar(gaps, working, "linspace"))
    values = positions(backend_for(device, "linspace"), count, working)
    values = (values / gaps * span if spacing == 0 else values * spacing) + first
    if endpoint and count > 1:
        values = _replaced(values, count - 1, last)
    if KIND[dtype] in "iu":
        values = dispatch.unary(ops.FLOOR, values)
    return operands.in_dtype(values, dtype)
