"""Writing at positions that may repeat. No float is added atomically, so results repeat."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..._calls import dispatch, library, operands
from ..._calls.operands import in_dtype
from ..._ir import dtypes
from ..._ir.dtypes import KIND
from ..._runtime.handle import Array
from ..._standard import (
    creation,
    elementwise,
    indexing,
    joining,
    ranges,
    searching,
    sorting,
    statistics,
    utility,
)
from ..._standard.manipulation import broadcast_to, moveaxis, reshape
from .. import casts
from ..entry import Entry, Use


def _sums(values: Array, places: Array, count: int) -> Array:
    """The sum of the values at each of some places."""
    if KIND[values.dtype] == "c":
        real, imaginary = (_sums(part, places, count) for part in (values.real, values.imag))
        return real + imaginary * 1j
    if KIND[values.dtype] == "f":
        rows = in_dtype(values, dtypes.float64)[:, None]
        sums: Array = library.call(
            "at", lambda lib, a, b: lib.row_sums(a, b, count), rows, places, rule="scatter_add"
        )
        return sums[:, 0]
    # Integers wrap, so differences of running sums are exact.
    order = sorting.argsort(places)
    running = statistics.cumulative_sum(indexing.gather_along(values, order, 0), include_initial=True)
    ends = sorting.searchsorted(
        indexing.gather_along(places, order, 0), ranges.arange(count + 1, device=places.device)
    )
    return utility.diff(indexing.gather_along(running, ends, 0))


def combine_at(ufunc: np.ufunc, flat: Array, places: Array, values: Array) -> Array:
    """The one scatter: a vector, with values combined into it at places that have been checked."""
    if ufunc is np.add or ufunc is np.subtract:
        sums = _sums(values, places, flat.size)
        return in_dtype(flat + sums if ufunc is np.add else flat - sums, flat.dtype)
    # Where a place repeats the last write wins, so the winners go last. NaN sorts last either way.
    order = sorting.argsort(
        values if ufunc is np.maximum else -values if KIND[values.dtype] == "f" else ~values
    )
    places, values = indexing.gather_along(places, order, 0), indexing.gather_along(values, order, 0)
    result: Array = flat.copy()
    result[places] = getattr(elementwise, ufunc.__name__)(indexing.gather_along(flat, places, 0), values)
    return result


def _places(a: Array) -> Array:
    return reshape(ranges.arange(a.size, device=a.device), a.shape)


def _at(ufunc: np.ufunc, a: Array, indices: Any, b: Any) -> Any:
    _, (_, value) = operands.as_operands((a, b), "at")
    if operands.promoted_dtype((a, value)) is not a.dtype or (KIND[a.dtype] == "c" and ufunc is not np.add):
        return NotImplemented
    places = _places(a)[indices]
    values = broadcast_to(
        value if isinstance(value, Array) else creation.full_like(a, value)[(0,) * a.ndim], places.shape
    )
    flat = combine_at(
        ufunc, reshape(a, (-1,)), reshape(places, (-1,)), reshape(in_dtype(values, a.dtype), (-1,))
    )
    a[...] = reshape(flat, a.shape)
    return None


def _reduceat(ufunc: np.ufunc, array: Array, indices: Any, axis: int = 0) -> Any:
    array, starts = operands.as_arrays((array, indices), "reduceat")
    if not array.ndim or starts.ndim != 1 or KIND[starts.dtype] != "i" or not starts.size:
        return NotImplemented
    x, (first, last) = moveaxis(array, axis, 0), indexing.value_range(starts)
    if first < 0 or last >= x.shape[0] or not utility.all(starts[1:] > starts[:-1]):
        return NotImplemented
    x = in_dtype(x, statistics.accumulator(x, None, "reduceat")) if ufunc is np.add else x
    heads = indexing.gather_along(x, starts, 0)
    rows = sorting.searchsorted(starts, ranges.arange(first, x.shape[0], device=x.device), side="right") - 1
    places = reshape(indexing.gather_along(_places(heads), rows, 0), (-1,))
    flat = reshape(creation.zeros_like(heads) if ufunc is np.add else heads, (-1,))
    return moveaxis(reshape(combine_at(ufunc, flat, places, reshape(x[first:], (-1,))), heads.shape), 0, axis)


def _cycled(values: Any, a: Array, count: int) -> Any:
    """So many values for an array, from a few that are used over and over."""
    source = reshape(operands.as_arrays((a, values), "put")[1], (-1,))
    if not source.size or not casts.is_plain(source.dtype, a.dtype):
        return NotImplemented
    return (
        source[:count] if source.size >= count else joining.tile(source, (-(-count // source.size),))[:count]
    )


def _put(a: Array, ind: Any, v: Any) -> Any:
    places = reshape(operands.as_arrays((a, ind), "put")[1], (-1,))
    if KIND[places.dtype] != "i" or (values := _cycled(v, a, places.size)) is NotImplemented:
        return NotImplemented
    flat = reshape(a, (-1,))
    flat[places] = values
    if flat._storage is not a._storage:
        a[...] = reshape(flat, a.shape)
    return None


def _mask_for(a: Array, mask: Any) -> Array | None:
    chosen = operands.as_arrays((a, mask), "mask")[1]
    return in_dtype(reshape(chosen, a.shape), dtypes.bool_) if chosen.size == a.size else None


def _place(arr: Array, mask: Any, vals: Any) -> Any:
    chosen = _mask_for(arr, mask)
    return NotImplemented if chosen is None else _put(arr, searching.nonzero(reshape(chosen, (-1,)))[0], vals)


def _putmask(a: Array, /, mask: Any, values: Any) -> Any:
    chosen, size = _mask_for(a, mask), 1 if np.size(values) == 1 else a.size
    # NumPy casts an array only if that is safe, and checks a number's range.
    is_safe = np.can_cast(values.dtype, a.dtype) if hasattr(values, "dtype") else KIND[a.dtype] in "fc"
    if chosen is None or not is_safe or a._storage.is_shared() or not a._writable:
        return NotImplemented
    if (source := _cycled(values, a, size)) is NotImplemented:
        return source
    dispatch.write_where(a, chosen, reshape(source, () if size == 1 else a.shape))
    return None


def _fill_diagonal(a: Array, val: Any) -> Any:
    if a.ndim != 2:
        return NotImplemented
    return _put(a, ranges.arange(min(a.shape), device=a.device) * (a.shape[1] + 1), val)


def _of_method(function: Any, ufunc: np.ufunc) -> Entry:
    return Entry(partial(function, ufunc), Use.DEVICE, kinds="iufc" if ufunc is np.add else "iuf")


ENTRIES: dict[Any, Entry] = {
    **{ufunc.at: _of_method(_at, ufunc) for ufunc in (np.add, np.subtract, np.maximum, np.minimum)},
    **{ufunc.reduceat: _of_method(_reduceat, ufunc) for ufunc in (np.add, np.maximum, np.minimum)},
    np.fill_diagonal: Entry(_fill_diagonal, Use.DEVICE),
    np.place: Entry(_place, Use.DEVICE),
    np.put: Entry(_put, Use.DEVICE),
    np.putmask: Entry(_putmask, Use.LARGE),
}
