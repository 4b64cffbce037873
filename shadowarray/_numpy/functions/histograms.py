"""`np.histogram` with equal bins: a kernel finds each element's bin, and the counts are NumPy's to the bit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import Handle
from ..._runtime.placement import is_far, is_remote
from ..entry import Entry, Trait, Use
from ..numpy_source import namespace

# NumPy adds up weights in blocks of this many.
_BLOCK = 1 << 16
# With more bins, a guess in float32 could be off by more than one.
_MOST_BINS = 1 << 16
_FLOATS = (np.float32, np.float64)


def _edge_formula(edges: Any) -> Callable[[Any], Any] | None:
    """From a bin's number to its left edge, in the steps that made `edges`. That is quicker than looking it up."""
    count = len(edges) - 1
    for dtype in _FLOATS:
        first = dtype(edges[0])
        step = (dtype(edges[-1]) - first) / count

        def edge(number: Any, dtype: Any = dtype, first: Any = first, step: Any = step) -> Any:
            return (number.astype(dtype) * step + first).astype(edges.dtype)

        if np.array_equal(edge(np.arange(count)), edges[:-1]):
            return edge
    return None


def _bins_of(values: Any, edges: Any, edge: Callable[[Any], Any]) -> Any:
    """A value outside the edges gets the bin after the last."""
    xp, count, first, last = namespace(), len(edges) - 1, edges[0], edges[-1]
    values = values.astype(edges.dtype, copy=False)
    number = xp.minimum(xp.floor((values - first) * (count / (last - first))), count - 1)
    number = number - (values < edge(number))
    number = number + ((values >= edge(number + 1)) & (number < count - 1))
    return xp.where((values >= first) & (values <= last), number, count).astype(np.int32).astype(np.intp)


def _between_edges(a: Any, bins: Any, weights: Any) -> Any:
    xp = namespace()
    edges = xp.array(bins)
    if edges.size < 2 or edges.dtype.kind not in "iuf" or not (edges[1:] >= edges[:-1]).all():
        return NotImplemented
    places = xp.searchsorted(edges, a.ravel(), "right")
    places = xp.where(a.ravel() == edges[-1], edges.size - 1, places)
    counts = xp.bincount(places, None if weights is None else weights.ravel(), edges.size + 1)[1 : edges.size]
    return counts.astype(np.intp if weights is None else weights.dtype), edges


def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    given = [a] if weights is None else [a, weights]
    if not all(isinstance(x, Handle) and x._dtype in _FLOATS for x in given):
        return NotImplemented
    if a.shape != given[-1].shape or (a.size < _BLOCK and not is_remote(a)):
        return NotImplemented
    if type(bins) is not int or bins > _MOST_BINS:
        # On the CPU, NumPy's sort of each block is quicker than a search.
        is_served = np.ndim(bins) == 1 and not density and is_remote(a)
        return _between_edges(a, bins, weights) if is_served else NotImplemented
    xp = namespace()
    with np.errstate(all="ignore"):
        edges = np.histogram_bin_edges(
            np.array([a.min(), a.max()] if range is None else [], a.dtype), bins, range
        )
        edge = _edge_formula(edges) if 0 < bins / (edges[-1] - edges[0]) < np.inf else None
    if edge is None:
        return NotImplemented
    counts = xp.zeros(bins, np.intp if weights is None else weights.dtype, device=a.device)
    flat = [x.ravel() for x in given]
    # On a GPU each block would cost a wait.
    block = a.size if is_far(a) else _BLOCK
    for start in np.arange(0, a.size, block).tolist():
        values, *block_weights = (x[start : start + block] for x in flat)
        found = xp.bincount(_bins_of(values, edges, edge), *block_weights, minlength=bins)
        counts += found[:bins].astype(counts.dtype)
    if density:
        counts = counts / np.diff(edges).astype(float) / np.array(counts).sum()
    return counts, xp.asarray(edges, device=a.device, copy=True)


ENTRIES: dict[Any, Entry] = {np.histogram: Entry(_histogram, Use.LARGE, None, Trait.COMPOSITE)}
