"""Pickles that every later release can read.

A pickle is one call, `shadowarray._unpickle(format, ...)`. Never rename that or change what a format
means: add a format. Format 1 goes on with the dtype's name, the shape, the device's name, and a buffer of
the elements in C order and little-endian. An array of `shadowarray.numpy` is that module's `asarray` of such a call,
inside its `transpose` for Fortran order.
"""

from __future__ import annotations

import math
import sys
import warnings
from pickle import PickleBuffer, UnpicklingError
from typing import Any

import numpy as np

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import backend_for, movable_for
from .._backends.movable import Movable
from .._calls import operands
from .._ir import dtypes
from .._ir.dtypes import NDArray, Shape
from .._numpy.order import is_c, is_fortran
from .._runtime.handle import Array
from .._runtime.tracking import refuse_tracked

_FORMAT = 1
# Before the name of a device, for a movable array.
_MOVABLE = "movable "


def _swapped_if_big_endian(values: NDArray) -> NDArray:
    return values if sys.byteorder == "little" else values.byteswap()


def reduce_array(x: Array, protocol: int) -> tuple[Any, ...]:
    # A snapshot, since an out-of-band buffer may be sent after the array has been written to.
    refuse_tracked([x], "pickling")
    data = _swapped_if_big_endian(operands.inspected(x)).tobytes()
    payload = PickleBuffer(data) if protocol >= 5 else data
    backend = x._storage.backend
    device = _MOVABLE * (type(backend) is Movable) + backend.name
    return _unpickle, (_FORMAT, x.dtype.name, x.shape, device, payload)


def reduce_ndarray(x: Any) -> tuple[Any, ...]:
    namespace = x.__array_namespace__()
    if is_fortran(x) and not is_c(x):
        return namespace.transpose, (x.T,)
    return namespace.asarray, (operands.as_standard(x),)


def _backend_or_cpu(device: str) -> Backend:
    find, device = movable_for if device.startswith(_MOVABLE) else backend_for, device.removeprefix(_MOVABLE)
    try:
        return find(device, "unpickling")
    except (RuntimeError, ValueError) as error:
        warnings.warn(
            f"An array was pickled on {device!r}, which is not available here, so it is loaded on the CPU. "
            f"({error})",
            UserWarning,
            stacklevel=4,
        )
        return CPU


def _from_format_1(dtype_name: str, shape: Shape, device: str, payload: Any) -> Array:
    dtype = dtypes.named(dtype_name)
    raw = np.frombuffer(payload, np.uint8)
    if dtype is None or min(shape, default=0) < 0 or raw.size != math.prod(shape) * dtype.itemsize:
        raise UnpicklingError(
            f"unpickling: {raw.size} bytes are not an array of shape {shape} and dtype {dtype_name!r}. "
            "The pickle is damaged."
        )
    # A copy, since the buffer may be read-only, misaligned or used again.
    values = CPU.allocate(shape, dtype)
    values.reshape(-1).view(np.uint8)[...] = raw
    return operands.own_host(_backend_or_cpu(device), _swapped_if_big_endian(values))


def _unpickle(format: int, *fields: Any) -> Array:
    if format != _FORMAT:
        raise UnpicklingError(
            f"unpickling: this array is in format {format!r}, from a later release. Upgrade shadowarray."
        )
    return _from_format_1(*fields)


_unpickle.__module__ = "shadowarray"
