"""Convolutions, covariances and polynomials."""

from __future__ import annotations

from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from ..._calls import operands
from ..._calls.operands import in_dtype
from ..._ir import dtypes, reducers
from ..._ir.dtypes import KIND
from ..._runtime.evaluate import evaluate_storages
from ..._runtime.handle import Array
from ..._runtime.record import MAX_PIECES
from ..._standard import creation, elementwise, joining, statistics
from ..entry import Entry, Use
from .composites import from_sources
from .padding import pad
from .windows import sliding_window_view

# From this many outputs on, a kernel repays its way through Python.
_LONG_SIGNAL = 1 << 16
# With more weights, their terms would not fit in one graph.
_MOST_WRITTEN_OUT = 32


def _sliding_sums(x: Array, weights: Array) -> Array:
    """As a product's sum, it need only be as accurate as BLAS."""
    taps, count = weights.size, x.size - weights.size + 1
    if taps > _MOST_WRITTEN_OUT or count < taps:
        terms = sliding_window_view(x, taps) * weights
        return statistics.reduce_with(reducers.total(x.dtype, False), terms, (1,), False)
    total = x[:count] * weights[:1]
    for at in range(1, taps):
        total = total + x[at : at + count] * weights[at : at + 1]
    return total


def _correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = operands.as_arrays((a, v), "correlate")
    dtype, taps = dtypes.promote(a.dtype, v.dtype), v.size
    if (
        a.ndim != 1
        or v.ndim != 1
        or taps > a.size
        or mode not in ("full", "same", "valid")
        or KIND[dtype] == "b"
    ):
        return NotImplemented
    working = operands.working_dtype(dtype)
    before, after = {"full": (taps - 1, taps - 1), "same": (taps // 2, (taps - 1) // 2), "valid": (0, 0)}[
        mode
    ]
    x, v = in_dtype(a, working), in_dtype(v, working)
    # The padding's zeros would turn an infinite weight into NaN.
    if before and KIND[dtype] in "fc" and not elementwise.isfinite(v).all():
        return NotImplemented
    v = elementwise.conj(v) if KIND[dtype] == "c" else v
    evaluate_storages([x._storage, v._storage])
    # Only the ends are padded, so that the signal is read where it is.
    head = [_sliding_sums(pad(x[: taps - 1], (before, 0)), v)] if before else []
    tail = [_sliding_sums(pad(x[x.size - taps + 1 :], (0, after)), v)] if after else []
    evaluate_storages([each._storage for each in head + tail])
    return in_dtype(joining.concat([*head, _sliding_sums(x, v), *tail]), dtype)


def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = operands.as_arrays((a, v), "convolve")
    a, v = (v, a) if v.size > a.size else (a, v)
    return _correlate(a, v[::-1].conj(), mode) if v.ndim == 1 else NotImplemented


def _vander(x: Array, N: Any = None, increasing: bool = False) -> Any:
    count = x.size if N is None else N
    if x.ndim != 1 or not 1 < count <= MAX_PIECES:
        return NotImplemented
    x = in_dtype(x, dtypes.promote(x.dtype, dtypes.int64))
    powers = list(accumulate([x] * (count - 1), mul, initial=creation.ones_like(x)))
    return joining.stack(powers if increasing else powers[::-1], axis=1)


def _is_long(a: Any, v: Any, *_: Any, **__: Any) -> bool:
    return bool(max(np.size(a), np.size(v)) >= _LONG_SIGNAL)


ENTRIES: dict[Any, Entry] = {
    np.convolve: Entry(_convolve, Use.LARGE, kinds=None, pays=_is_long),
    np.correlate: Entry(_correlate, Use.LARGE, kinds=None, pays=_is_long),
    np.vander: Entry(_vander, Use.LARGE, kinds="iuf"),
    **from_sources(np, "unwrap", Use.ALWAYS),
    **from_sources(np, "corrcoef cov polyadd polyfit polysub", Use.DEVICE),
}
