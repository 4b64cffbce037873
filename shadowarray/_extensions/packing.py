"""Converting arrays to and from the storage of a `Precision`."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from .._calls import checks, dispatch
from .._calls.operands import as_array
from .._ir import dtypes, ops
from .._ir.dtypes import DType, Shape, bool_, float32, uint8
from .._ir.layout import c_strides
from .._ir.toolbox_ops import HALF_FROM_BITS
from .._runtime import record, writes
from .._runtime.handle import Array, Default, view
from .._runtime.sharing import Unchanged
from .._standard import statistics
from .._standard.manipulation import reshape
from .descriptor import Precision

_PrecisionLike: TypeAlias = Precision | str | DType | type | int
_Q78, _BIN, _CUSTOM = Precision("Q78"), Precision("BIN"), Precision("CUSTOM")
_Q78_ONE = 256.0


def _storage_of(precision: Precision, function: str) -> DType:
    if precision.storage_dtype is None or precision.code == _CUSTOM.code:
        raise ValueError(
            f"{function}: {precision.name} does not say how values are encoded. Use a precision such as FP16."
        )
    return precision.storage_dtype


def _bit_numbers(like: Array, count: int) -> Array:
    return record.iota(Default.cls, like._storage.backend, (count, 8), (0, 1), uint8)


def _pack_bits(x: Array) -> Array:
    count = _BIN.nbytes(x.size)
    bits = reshape(record.cast(x, bool_), (x.size,))
    if spare := -x.size % 8:
        padding = record.full(Default.cls, x._storage.backend, np.array(False), (spare,))
        bits = writes.concat([bits, padding], 0, (8 * count,), bool_)
    return statistics.sum(reshape(bits, (count, 8)) << _bit_numbers(x, count), axis=1, dtype=uint8)


def _unpack_bits(data: Array, shape: Shape) -> Array:
    bits = (reshape(data, (data.size, 1)) >> _bit_numbers(data, data.size)) & 1
    return view(bits, shape, c_strides(shape), 0)


def _to_q78(x: Array) -> Array:
    checks.check_kind(x.dtype, "biuf", "pack")
    wide = x if x.dtype in (float32, dtypes.float64) else record.cast(x, float32)
    return record.cast(dispatch.unary(ops.ROUND, wide * _Q78_ONE), dtypes.int16)


def pack(x: Array, /, precision: _PrecisionLike) -> Array:
    """Encode values in a precision, as an array of its `storage_dtype`.

    Q78 is int16 with 8 fraction bits: values round to nearest even and saturate, and NaN gives 0. BIN is a
    vector with one bit for each value in C order, low bit first, which is set unless the value is zero. Any
    other precision converts as `astype` does.

    Examples
    --------
    >>> xp.precision.pack(xp.asarray([1.5, -200.0]), "Q78")
    Array([   384, -32768], dtype=int16)
    >>> xp.precision.pack(xp.asarray([1, 0, 1, 0, 0, 0, 0, 0, 1]), "BIN")
    Array([5, 1], dtype=uint8)
    """
    x, precision = as_array(x, "pack"), Precision(precision)
    storage = _storage_of(precision, "pack")
    with Unchanged():
        if precision == _BIN:
            return _pack_bits(x)
        return _to_q78(x) if precision == _Q78 else record.cast(x, storage)


def _decoded(data: Array, precision: Precision, storage: DType, shape: Shape) -> Array:
    if data.dtype is not storage and storage in dtypes.HALVES:
        backend, op = data._storage.backend, HALF_FROM_BITS[storage]
        data = dispatch.apply_as(op, backend, (data,), (dtypes.uint16,), storage, "unpack")
    elif data.dtype is not storage:
        data = record.cast(data, storage)
    if precision == _BIN:
        return _unpack_bits(data, shape)
    return reshape(record.cast(data, float32) * (1 / _Q78_ONE) if precision == _Q78 else data, shape)


def unpack(
    data: Array,
    /,
    precision: _PrecisionLike,
    *,
    shape: int | tuple[int, ...] | None = None,
    dtype: DType | None = None,
) -> Array:
    """Decode what `pack` gives. This fuses into what consumes it, so the decoded values take no memory.

    Parameters
    ----------
    data
        An array whose dtype can store the precision.
    shape
        The result's, whose values must take exactly the bytes of `data`. By default it is that of `data`,
        and for BIN a vector of all the bits.
    dtype
        The result's. By default it is float32 for Q78, bool for BIN, and otherwise the precision's own.

    Examples
    --------
    >>> xp.precision.unpack(xp.asarray([5], dtype=xp.uint8), "BIN", shape=(3,))
    Array([ True, False,  True], dtype=bool)
    """
    data, precision = as_array(data, "unpack"), Precision(precision)
    storage = _storage_of(precision, "unpack")
    if not precision.can_be_stored_in(data.dtype):
        raise TypeError(f"unpack: {precision.name} is stored as {storage}, but the data is {data.dtype}.")
    whole = (8 * data.size,) if precision == _BIN else data.shape
    sizes = whole if shape is None else checks.as_shape(shape, "unpack")
    needed, held = precision.nbytes(math.prod(sizes)), data.size * storage.itemsize
    if needed != held:
        raise ValueError(
            f"unpack: shape {sizes} takes {needed} bytes in {precision.name}, but the data has {held}."
        )
    natural = {_Q78: float32, _BIN: bool_}.get(precision, storage)
    dtype = natural if dtype is None else checks.as_dtype(dtype, "unpack")
    with Unchanged():
        return record.cast(_decoded(data, precision, storage, sizes), dtype)
