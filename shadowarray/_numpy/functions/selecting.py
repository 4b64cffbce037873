"""Picking, dropping and inserting elements, and packing bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._calls import checks, operands
from ..._calls.operands import in_dtype
from ..._ir import dtypes
from ..._ir.dtypes import KIND
from ..._runtime.handle import Array
from ..._runtime.record import MAX_PIECES
from ..._standard import creation, indexing, joining, ranges, searching, sorting, statistics, utility
from ..._standard.manipulation import broadcast_to, moveaxis, reshape, with_size
from ..entry import Entry, Use
from ..layouts import always_c, c_from_c, c_unless_fortran
from . import spellings
from .composites import from_sources
from .padding import pad


def _compress(condition: Any, a: Any, axis: Any = None) -> Any:
    condition, a = operands.as_arrays((condition, a), "compress")
    a, axis = (reshape(a, (-1,)), 0) if axis is None else (a, checks.as_axis(axis, a.ndim, "compress"))
    if condition.ndim != 1 or condition.size > a.shape[axis]:
        return NotImplemented
    if a.ndim == 1:
        return a[: condition.size][in_dtype(condition, dtypes.bool_)]
    return indexing.gather_along(a, searching.nonzero(condition)[0], axis)


def _extract(condition: Any, arr: Any) -> Any:
    condition, arr = operands.as_arrays((condition, arr), "extract")
    return _compress(reshape(condition, (-1,)), arr)


def _choose(a: Array, choices: Any) -> Any:
    if type(choices) not in (list, tuple) or not 1 < len(choices) <= 2 * MAX_PIECES:
        return NotImplemented
    _, (_, *values) = operands.as_operands((a, *choices), "choose")
    dtype, (least, greatest) = operands.promoted_dtype(values), indexing.value_range(a)
    if least < 0 or greatest >= len(values) or not all(operands.fits(each, dtype) for each in values):
        return NotImplemented
    result = in_dtype(operands.as_array(values[0], "choose", a._storage.backend), dtype)
    for number, each in enumerate(values[1:], 1):
        result = searching.where(a == number, each, result)
    return result


def _delete(arr: Array, obj: Any, axis: Any = None) -> Any:
    a, axis = (reshape(arr, (-1,)), 0) if axis is None else (arr, checks.as_axis(axis, arr.ndim, "delete"))
    if not isinstance(obj, slice) and (
        np.ndim(obj) > 1 or KIND[operands.as_arrays((a, obj), "delete")[1].dtype] != "i"
    ):
        return NotImplemented
    kept = creation.ones(a.shape[axis], dtype=dtypes.bool_, device=a.device)
    kept[obj] = False
    return _compress(kept, a, axis)


def _insert(arr: Array, obj: Any, values: Any, axis: Any = None) -> Any:
    a, axis = (reshape(arr, (-1,)), 0) if axis is None else (arr, checks.as_axis(axis, arr.ndim, "insert"))
    _, places, new = operands.as_arrays((a, obj, values), "insert")
    if (
        KIND[places.dtype] != "i"
        or places.ndim > 1
        or new.ndim > a.ndim
        or not np.can_cast(new.dtype, a.dtype)
    ):
        return NotImplemented
    size, (least, greatest) = a.shape[axis], indexing.value_range(places)
    if least < -size or greatest > size:
        return NotImplemented
    new, places = new[(None,) * (a.ndim - new.ndim)], in_dtype(places, dtypes.int64)
    # At a single place, the values decide how many slices are new. For a number, they lie along its first axis.
    new = new if places.ndim else moveaxis(new, 0, axis)
    places = broadcast_to(places, (new.shape[axis],)) if places.size == 1 else places
    places = searching.where(places < 0, places + size, places)
    places = places + sorting.argsort(sorting.argsort(places))
    result = creation.empty(with_size(a.shape, axis, size + places.size), dtype=a.dtype, device=a.device)
    is_old = creation.ones(size + places.size, dtype=dtypes.bool_, device=a.device)
    is_old[places], before = False, (slice(None),) * axis
    result[(*before, places)], result[(*before, is_old)] = new, a
    return result


def _block(arrays: Any) -> Any:
    """A row of blocks, or rows of them."""
    if type(arrays) is not list or not arrays:
        return NotImplemented
    rows = arrays if all(type(row) is list and row for row in arrays) else [arrays]
    if not all(isinstance(x, Array) and x.ndim == 2 for row in rows for x in row):
        return NotImplemented
    return joining.concat([joining.concat(row, axis=1) for row in rows], axis=0)


def _weights(x: Array, bitorder: str) -> Array:
    shifts = ranges.arange(8, dtype=dtypes.uint8, device=x.device)
    return 1 << (shifts if bitorder == "little" else 7 - shifts)


def _packbits(a: Array, /, axis: Any = None, bitorder: str = "big") -> Any:
    if bitorder not in ("big", "little") or not a.ndim:
        return NotImplemented
    bits = moveaxis(reshape(a, (-1,)) if axis is None else a, axis or 0, -1) != 0
    bits = pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, -bits.shape[-1] % 8)])
    groups = reshape(bits, (*bits.shape[:-1], -1, 8)) * _weights(a, bitorder)
    return moveaxis(statistics.sum(groups, axis=-1, dtype=dtypes.uint8), -1, axis or 0)


def _unpackbits(a: Array, /, axis: Any = None, count: Any = None, bitorder: str = "big") -> Any:
    if a.dtype is not dtypes.uint8 or bitorder not in ("big", "little") or not a.ndim or count is not None:
        return NotImplemented
    groups = moveaxis(reshape(a, (-1,)) if axis is None else a, axis or 0, -1)
    bits = in_dtype(groups[..., None] & _weights(a, bitorder) != 0, dtypes.uint8)
    return moveaxis(reshape(bits, (*groups.shape[:-1], -1)), -1, axis or 0)


ENTRIES: dict[Any, Entry] = {
    np.choose: Entry(_choose, Use.LARGE, c_from_c, kinds="i"),
    np.compress: Entry(_compress, Use.LARGE, always_c, kinds=None),
    np.block: Entry(_block, Use.LARGE, c_from_c, kinds=None),
    np.delete: Entry(_delete, Use.DEVICE, c_unless_fortran),
    np.ediff1d: Entry(lambda ary: utility.diff(reshape(ary, (-1,))), Use.LARGE, kinds="iufc"),
    np.insert: Entry(_insert, Use.DEVICE, c_unless_fortran),
    np.diagflat: Entry(lambda v, k=0: spellings.diag(reshape(v, (-1,)), k), Use.DEVICE),
    np.extract: Entry(_extract, Use.LARGE, always_c, kinds=None),
    np.packbits: Entry(_packbits, Use.DEVICE, c_from_c, kinds="biu"),
    np.unpackbits: Entry(_unpackbits, Use.DEVICE, c_from_c),
    **from_sources(np, "iscomplex isreal", Use.DEVICE),
    **from_sources(np, "real_if_close resize trim_zeros", Use.DEVICE),
    **from_sources(np, "isfortran ix_", Use.VIEW),
}
