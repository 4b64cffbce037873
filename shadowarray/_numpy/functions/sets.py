"""NumPy's set functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._ir.dtypes import KIND
from ..._runtime.handle import Array
from ..._standard import elementwise, searching, sets
from ..entry import Entry, Use
from .composites import from_sources


def _unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    nans = int(searching.count_nonzero(ar != ar)) if equal_nan and KIND[ar.dtype] in "fc" else 0
    if (axis is not None and (ar.ndim, axis) != (1, 0)) or (nans > 1 and KIND[ar.dtype] == "c"):
        return NotImplemented
    index: Any
    if return_index or return_inverse:
        values, index, inverse, counts = sets.unique_all(ar)
    else:
        (values, counts), index, inverse = sets.unique_counts(ar), None, ar
    # To the standard each NaN is a value of its own. They come last.
    end = values.size - max(nans - 1, 0)
    if nans > 1:
        counts[end - 1] = nans
        inverse = elementwise.minimum(inverse, end - 1)
    wanted = (
        values,
        *[index] * bool(return_index),
        *[inverse] * bool(return_inverse),
        *[counts] * bool(return_counts),
    )
    results = tuple([x if x is inverse or nans < 2 else x[:end].copy() for x in wanted])
    return results if len(results) > 1 else results[0]


def _with_fields(name: str) -> Entry:
    fields = type(getattr(np, name)(np.zeros(1)))
    return Entry(lambda x, /: fields(*getattr(sets, name)(x)), Use.DEVICE)


ENTRIES: dict[Any, Entry] = {
    **from_sources(np, "intersect1d setdiff1d setxor1d union1d", Use.DEVICE),
    np.unique: Entry(_unique, Use.DEVICE),
    np.unique_values: Entry(sets.unique_values, Use.DEVICE),
    **{getattr(np, name): _with_fields(name) for name in ("unique_all", "unique_counts", "unique_inverse")},
}
