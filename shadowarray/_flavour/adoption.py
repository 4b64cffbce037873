"""NumPy's arrays as ours, in the layout that they have and without a copy where the device allows."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._core import Handle, from_data, is_reachable
from .._ir import dtypes
from .._ir.dtypes import DType, NDArray
from .._ir.layout import may_overlap_itself
from .._runtime import sharing
from .edge import Flavour
from .order import order_of_strides, restored


def our_dtype(dtype: DType) -> DType | None:
    """Ours for a dtype that nobody could tell from it: not `longlong`, byte-swapped or with metadata."""
    found = dtypes.OF_SCALAR_TYPE.get(dtype.type)
    return found if found is dtype or (dtype.isnative and dtype.metadata is None) else None


def owned(backend: Backend, fresh: NDArray, dtype: DType) -> Handle:
    """An array of values that nobody else refers to, or that are on their way to another device."""
    order = None if fresh.flags.c_contiguous else order_of_strides(fresh.strides)
    dense = fresh if order is None else fresh.transpose(order)
    dense = np.asarray(dense, dtype, order="C")
    x: Handle = from_data(Flavour.cls, backend, backend.upload(dense), dense.shape, dtype)
    return restored(x, order)


def adopted(box: list[Any], backend: Backend) -> Any:
    """Ours for the NumPy array that is alone in a list, or that array itself if ours could not behave as it does.

    It comes in a list so that its count of references shows whether anybody else has it.
    """
    is_private = not is_reachable(box)
    array = box.pop()
    dtype, flags = our_dtype(array.dtype), array.flags
    if dtype is None:
        return array
    if is_private and flags.owndata and flags.writeable and (flags.forc or backend is not CPU):
        return owned(backend, array, dtype)
    if not backend.shares_host_memory:
        # A copy would miss the writes of whoever else has the memory.
        chain = sharing.owned_chain(array)
        if chain is None:
            return array
        del array, flags
        return chain[0] if is_reachable(chain) else owned(backend, chain[0], dtype)
    return shared(array, backend)


def shared(array: NDArray, backend: Backend) -> Any:
    """Ours on the memory of a NumPy array. It counts as private once nothing else refers to that memory."""
    if not sharing.can_share(array) or array.flags.writebackifcopy:
        return array
    strides = tuple([stride // array.itemsize for stride in array.strides])
    if not array.flags.forc and may_overlap_itself(array.shape, strides) and _is_writable(array):
        return array
    return sharing.import_host(Flavour.cls, backend, array)


def _is_writable(array: NDArray) -> bool:
    # Asking the flags of a result of `broadcast_arrays` would warn.
    return not array.__array_interface__["data"][1]
