"""Searching what is sorted, and NumPy's further orders. A search of a short table fuses, as a chain of gathers."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..._calls import operands
from ..._calls.operands import in_dtype
from ..._ir import dtypes
from ..._ir.dtypes import KIND
from ..._runtime import record
from ..._runtime.handle import Array
from ..._runtime.run_now import runs_numpy
from ..._standard import creation, elementwise, indexing, manipulation, sets, sorting, statistics, utility
from ..._standard.searching import where
from ..entry import Entry, Trait, Use
from ..layouts import always_c, of_copy
from .composites import from_sources

# A longer table falls out of the cache, and each of its steps would add to a graph that has a cap.
_LONGEST_TABLE = 1 << 16


def _at(table: Array, positions: Array) -> Array:
    table = record.brought_to(positions._storage.backend, table)
    return record.gather(table, [positions], [None], positions.shape)


def _count_before(table: Array, x: Array, side: str) -> Array:
    """How many of an ascending table come before each element, as int32. NaN comes after all numbers."""
    is_float = KIND[x.dtype] == "f"

    def precedes(entry: Array) -> Array:
        return entry < x if side == "left" else entry <= x

    # Halving a window, whose length is the same for all elements, needs no test of bounds.
    start, length = creation.zeros(x.shape, dtype=dtypes.int32, device=x.device), table.size
    while length > 1:
        half = length // 2
        start, length = where(precedes(_at(table[half:], start)), start + half, start), length - half
    count = where(precedes(_at(table, start)), start + 1, start)
    if not is_float:
        return count
    numbers = table.size if side == "right" else (table == table).sum(dtype=dtypes.int32)
    return where(x != x, numbers, count)


def _is_short(table: Any, x: Any, *_: Any, **__: Any) -> bool:
    return 0 < np.size(table) <= min(_LONGEST_TABLE, np.size(x) // 8)


def _searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    a, v = operands.as_arrays((a, v), "searchsorted")
    kinds = KIND[a.dtype], KIND[v.dtype]
    if "c" in kinds or not (a.dtype is v.dtype or "f" in kinds):
        return NotImplemented
    if sorter is not None or a.ndim != 1 or side not in ("left", "right") or not _is_short(a, v):
        return sorting.searchsorted(a, v, side=side, sorter=sorter)
    dtype = dtypes.promote(a.dtype, v.dtype)
    # In a table that is out of order, only NumPy's own steps find NumPy's place.
    if runs_numpy(a._storage.backend) and utility.any(
        (a[1:] < a[:-1]) | ((a[:-1] != a[:-1]) & (a[1:] == a[1:]))
    ):
        return NotImplemented
    return record.cast(_count_before(in_dtype(a, dtype), in_dtype(v, dtype), side), dtypes.int64)


def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, bins = operands.as_arrays((x, bins), "digitize")
    if bins.ndim != 1 or not bins.size or KIND[bins.dtype] == "c":
        return NotImplemented
    side = "left" if right else "right"
    if utility.all(bins[1:] >= bins[:-1]):
        return _searchsorted(bins, x, side)
    found = _searchsorted(bins[::-1], x, side) if utility.all(bins[1:] <= bins[:-1]) else NotImplemented
    return found if found is NotImplemented else bins.size - found


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    """NumPy's formula and its special cases, so the bits are its own."""
    given = operands.as_arrays((x, xp, fp), "interp")
    if any(KIND[each.dtype] == "c" for each in given) or np.ndim(left) or np.ndim(right):
        return NotImplemented
    x, xp, fp = (in_dtype(each, dtypes.float64) for each in given)
    if xp.ndim != 1 or xp.shape != fp.shape or xp.size < 2 or not utility.all(xp[1:] >= xp[:-1]):
        return NotImplemented
    slopes = (fp[1:] - fp[:-1]) / (xp[1:] - xp[:-1])
    is_tame = bool(utility.all(elementwise.isfinite(slopes)) & utility.all(elementwise.isfinite(xp)))
    inner = xp[1:-1] if xp.size > 2 else xp[1:]
    count = (
        _count_before(inner, x, "right")
        if _is_short(inner, x)
        else sorting.searchsorted(inner, x, side="right")
    )
    at = elementwise.minimum(count, xp.size - 2)
    slope, start, value = _at(slopes, at), _at(xp, at), _at(fp, at)
    result = slope * (x - start) + value
    if not is_tame:
        end, next_value = _at(xp[1:], at), _at(fp[1:], at)
        result = where(result == result, result, slope * (x - end) + next_value)
        result = where((result != result) & (value == next_value) & (x == x), value, result)
    result = where(x == xp[-1], fp[-1], where(x == start, value, result))
    result = where(x > xp[-1], fp[-1] if right is None else right, result)
    return where(x < xp[0], fp[0] if left is None else left, result)


def _isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Array:
    x, members = operands.as_arrays((element, test_elements), "isin")
    if x.dtype is not members.dtype or KIND[x.dtype] not in "iuf" or not _is_short(members, x):
        return sets.isin(x, members, invert=bool(invert))
    members = manipulation.reshape(members, (-1,))
    least, greatest = indexing.value_range(members) if KIND[x.dtype] != "f" else (0, np.inf)
    if greatest - least < _LONGEST_TABLE:
        table = creation.zeros(int(greatest - least + 1), dtype=dtypes.bool_, device=x.device)
        inside, unsigned = elementwise.clip(x, least, greatest), dtypes.UNSIGNED_OF_SIZE[x.itemsize]
        places = [in_dtype(in_dtype(each - least, unsigned), dtypes.int32) for each in (members, inside)]
        table[places[0]] = True
        found = _at(table, places[1]) & (inside == x)
    else:
        table = sorting.sort(members)
        found = _at(table, elementwise.minimum(_count_before(table, x, "left"), table.size - 1)) == x
    return ~found if invert else found


def _has_short_members(element: Any, test_elements: Any, *_: Any, **__: Any) -> bool:
    x, members = operands.as_arrays((element, test_elements), "isin")
    if x.dtype is not members.dtype or KIND[x.dtype] not in "iuf" or not _is_short(members, x):
        return False
    least, greatest = indexing.value_range(members) if KIND[x.dtype] != "f" else (0, 0)
    # NumPy makes a table for integers that span up to 6 times the sizes, and that beats a search.
    return not _LONGEST_TABLE <= greatest - least <= 6 * x.size


def _lexsort(keys: Any, axis: int = -1) -> Any:
    keys = operands.as_arrays(list(keys), "lexsort")
    if not keys[0].ndim or len({key.shape for key in keys}) > 1:
        return NotImplemented
    order = sorting.argsort(keys[0], axis=axis)
    for key in keys[1:]:
        step = sorting.argsort(indexing.gather_lines(key, order, axis % key.ndim), axis=axis)
        order = indexing.gather_lines(order, step, axis % key.ndim)
    return order


def _partitioned(function: Any, a: Array, kth: Any, axis: Any = -1) -> Any:
    """A sorted array is partitioned at every place."""
    places, size = np.asarray(kth), a.size if axis is None or not a.ndim else a.shape[axis]
    is_usual = (
        a.ndim
        and places.dtype.kind in "iu"
        and places.ndim < 2
        and ((-size <= places) & (places < size)).all()
    )
    return function(a, axis=axis) if is_usual else NotImplemented


def _quantile(scale: int, a: Array, q: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """NumPy's default method, with its roundings."""
    shares = np.true_divide(np.asarray(q), scale)
    if shares.ndim > 1 or shares.dtype != np.float64 or not ((shares >= 0) & (shares <= 1)).all():
        return NotImplemented
    axes = statistics.reduced_axes(a, axis, "quantile")
    shape = statistics.reduced_shape(a.shape, axes, keepdims)
    ordered = sorting.sort(
        manipulation.reshape(manipulation.moveaxis(a, axes, tuple(range(len(axes)))), (-1, *shape)), axis=0
    )
    place = (len(ordered) - 1) * shares
    below = np.floor(place).astype(np.int64)
    low, high = (
        indexing.take(ordered, each, axis=0) for each in (below, np.minimum(below + 1, len(ordered) - 1))
    )
    weight: Any = (place - below).reshape(shares.shape + (1,) * len(shape))
    # A Python number takes the dtype of floats.
    weight = (
        float(weight.item()) if type(q) in (int, float) else operands.as_arrays((a, weight), "quantile")[1]
    )
    result = where(weight >= 0.5, high - (high - low) * (1 - weight), low + (high - low) * weight)
    return where(ordered[-1] != ordered[-1], ordered[-1], result)


def _ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    indices, sizes = operands.as_arrays(list(multi_index), "ravel_multi_index"), np.ravel(dims).tolist()
    if (
        len(indices) != len(sizes)
        or any(KIND[x.dtype] != "i" for x in indices)
        or np.prod(sizes, dtype=float) > 2**62
    ):
        return NotImplemented
    flat: Any = 0
    for index, size in zip(indices, sizes):
        least, greatest = indexing.value_range(index)
        if least < 0 or greatest >= size:
            return NotImplemented
        flat = flat * size + in_dtype(index, dtypes.int64)
    return flat


def _unravel_index(indices: Array, shape: Any) -> Any:
    sizes, (least, greatest) = np.ravel(shape).tolist(), indexing.value_range(indices)
    if not sizes or min(sizes) < 1 or least < 0 or not greatest < np.prod(sizes, dtype=float) < 2**62:
        return NotImplemented
    rest, found = in_dtype(indices, dtypes.int64), []
    for size in reversed(sizes):
        found.append(rest % size)
        rest = rest // size
    return tuple(found[::-1])


ENTRIES: dict[Any, Entry] = {
    np.searchsorted: Entry(_searchsorted, Use.LARGE, always_c, kinds=None, pays=_is_short),
    np.digitize: Entry(
        _digitize, Use.LARGE, always_c, kinds=None, pays=lambda x, bins, *_, **__: _is_short(bins, x)
    ),
    np.interp: Entry(_interp, Use.LARGE, always_c, kinds=None, pays=lambda x, xp, *_, **__: _is_short(xp, x)),
    np.isin: Entry(_isin, Use.LARGE, always_c, Trait.NO_SCALARS, kinds=None, pays=_has_short_members),
    np.lexsort: Entry(_lexsort, Use.DEVICE, kinds=None),
    np.partition: Entry(
        lambda a, kth, axis=-1: _partitioned(sorting.sort, a, kth, axis), Use.DEVICE, of_copy
    ),
    np.argpartition: Entry(lambda a, kth, axis=-1: _partitioned(sorting.argsort, a, kth, axis), Use.DEVICE),
    np.ravel_multi_index: Entry(_ravel_multi_index, Use.LARGE, always_c, kinds=None),
    np.unravel_index: Entry(_unravel_index, Use.LARGE, always_c, kinds="i"),
    np.percentile: Entry(partial(_quantile, 100), Use.DEVICE, kinds="iuf"),
    np.quantile: Entry(partial(_quantile, 1), Use.DEVICE, kinds="iuf"),
    **from_sources(np, "sort_complex", Use.DEVICE),
    **from_sources(np, "histogram2d histogramdd", Use.LARGE),
}
