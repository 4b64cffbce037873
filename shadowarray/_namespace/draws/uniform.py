"""Uniform draws. Each takes a fixed part of the stream, so all can be made at once."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._backends import profiling
from ..._backends.base import Backend
from ..._calls import dispatch
from ..._core import window
from ..._core.choice import NATIVE
from ..._ir import pcg64
from ..._ir.dtypes import DType, Shape, float32, float64, uint64
from ..._ir.op import Op
from ..._numpy.policy import NUMPYS, as_class
from ..._runtime import record
from ..._runtime.evaluate import evaluate_storages
from ..._runtime.handle import Default, allocate
from ..._runtime.placement import is_for_gpu
from ..._standard.manipulation import reshape

# A kernel finds the state at the start of each row of this many words, and from there each word with one product.
_ROW = 1 << 10
# The high and the low word of a number: arrays, or Python's integers.
_Wide = tuple[Any, Any]


def _reserve(bits: Any, size: int, dtype: DType) -> tuple[int, int] | None:
    """Move a PCG64 past some draws, and give its state before them and its increment."""
    with bits.lock:
        whole = bits.state
        state, increment = whole["state"]["state"], whole["state"]["inc"]
        if dtype is float32 and whole["has_uint32"]:
            return None
        last = whole["state"]["state"] = pcg64.advanced(state, increment, _words_for(size, dtype))
        if dtype is float32:
            # NumPy keeps the high half of the last word, even when it has used it.
            high, low = pcg64.words(last)
            turned = (high ^ low) * (1 + (1 << 64)) >> (high >> 58)
            whole["has_uint32"], whole["uinteger"] = size % 2, turned >> 32 & 0xFFFFFFFF
        bits.state = whole
    return state, increment


def _words_for(size: int, dtype: DType) -> int:
    return -(-size * dtype.itemsize // 8)


def _stream(backend: Backend, state: int, increment: int, count: int) -> Any:
    """At least so many of the next words, as a pending matrix."""

    def apply(op: Op, *values: Any) -> Any:
        return dispatch.apply_as(op, backend, values, (uint64,) * len(values), uint64, op.name)

    def multiply_add(a: _Wide, b: _Wide, c: _Wide) -> _Wide:
        return apply(pcg64.CARRY, a[1], b[1], c[1]) + a[0] * b[1] + a[1] * b[0] + c[0], a[1] * b[1] + c[1]

    def sums_of_powers(steps: Any) -> _Wide:
        return apply(pcg64.SUM_OF_POWERS[0], steps), apply(pcg64.SUM_OF_POWERS[1], steps)

    rows, columns = -(-count // _ROW), min(count, _ROW)
    to_rows = sums_of_powers(record.iota(Default.cls, backend, (rows, 1), (_ROW, 0), uint64))
    within = sums_of_powers(record.iota(Default.cls, backend, (columns,), (1,), uint64) + 1)
    growth = pcg64.MULTIPLIER - 1
    starts = multiply_add(to_rows, pcg64.words(state * growth + increment), pcg64.words(state))
    differences = multiply_add(starts, pcg64.words(growth), pcg64.words(increment))
    evaluate_storages([x._storage for x in (*within, *starts, *differences)])
    return apply(pcg64.OUTPUT, *multiply_add(within, differences, starts))


def _pending(backend: Backend, state: int, increment: int, shape: Shape, dtype: DType) -> Any:
    size = math.prod(shape)
    words = _stream(backend, state, increment, _words_for(size, dtype))
    if dtype is float32:
        halves = words[..., None] >> record.iota(Default.cls, backend, (2,), (32,), uint64)
        whole, unit = halves >> 8 & 0xFFFFFF, 2.0**-24
    else:
        whole, unit = words >> 11, 2.0**-53
    return record.cast(reshape(reshape(whole, (-1,))[:size], shape), dtype) * unit


def uniform(name: str, bits: Any, backend: Backend, shape: Shape, dtype: DType, scale: Any = None) -> Any:
    """Draws below 1, or `low + span * draws` for a `scale` of these two. It is None if they are left to NumPy."""
    size, (low, span) = math.prod(shape), scale or (0.0, 1.0)
    on_host = backend.is_host and not (type(bits) is np.random.PCG64 and is_for_gpu(backend, size, size))
    is_native = on_host and NATIVE is not None and size * dtype.itemsize % 8 == 0
    core: Any = NATIVE
    if type(bits) is np.random.MT19937 and is_native and dtype is float64:
        result = allocate(NUMPYS.cls, backend, shape, dtype)
        with bits.lock:
            profiling.fallback(name, core.fill_from_mt19937, window(result), low, span, bits.capsule)
        return result
    if type(bits) is not np.random.PCG64 or (on_host and not is_native):
        return None
    # Memory comes first: when there is none, NumPy's state stays as it is.
    result = allocate(NUMPYS.cls, backend, shape, dtype) if is_native else None
    if (start := _reserve(bits, size, dtype)) is None:
        return None
    if result is None:
        draws = _pending(backend, *start, shape, dtype)
        return as_class(NUMPYS.cls, draws * span + low if scale else draws)
    words = *pcg64.words(start[0]), *pcg64.words(start[1])
    profiling.fallback(name, core.fill_from_pcg64, window(result), low, span, *words)
    return result
