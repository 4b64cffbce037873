"""NumPy's arrays as ours, in the layout that they have and without a copy where the device allows."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import numpy as np

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import backend_for
from .._calls import operands
from .._core import Handle, State, from_data, is_reachable, unfetched, view_of
from .._ir import dtypes
from .._ir.dtypes import COMPONENT, DType, NDArray
from .._ir.layout import may_overlap_itself
from .._runtime import sharing
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import strides_of, view
from .order import order_of_strides, restored

_GEOMETRY = attrgetter("shape", "strides", "dtype")
_NUMBERS = (bool, int, float, complex)


def our_dtype(dtype: DType) -> DType | None:
    """Ours for a dtype that nobody could tell from it: not `longlong`, byte-swapped or with metadata."""
    found = dtypes.OF_SCALAR_TYPE.get(dtype.type)
    return found if found is dtype or (dtype.isnative and dtype.metadata is None) else None


def owned(cls: Any, backend: Backend, fresh: NDArray, dtype: DType) -> Handle:
    """An array of values that nobody else refers to, or that are on their way to another device."""
    order = None if fresh.flags.c_contiguous else order_of_strides(fresh.strides)
    dense = fresh if order is None else fresh.transpose(order)
    dense = np.asarray(dense, dtype, order="C")
    x: Handle = from_data(cls, backend, backend.upload(dense), dense.shape, dtype)
    return restored(x, order)


def taken_over(cls: Any, box: list[Any], backend: Backend) -> Any:
    """Ours for the NumPy array that is alone in a list, or that array itself if ours could not behave as it does.

    It comes in a list so that its count of references shows whether anybody else has it.
    """
    is_private = not is_reachable(box)
    array = box.pop()
    dtype, flags = our_dtype(array.dtype), array.flags
    if dtype is None:
        return array
    if is_private and flags.owndata and flags.writeable and (flags.forc or not backend.is_host):
        return owned(cls, backend, array, dtype)
    if not backend.shares_host_memory:
        # A copy would miss the writes of whoever else has the memory.
        if type(array.base) is bytes:
            return _read_only_copy(cls, backend, array)
        chain = sharing.owned_chain(array)
        if chain is None:
            return array
        del array, flags
        if is_reachable(chain):
            return chain[0]
        is_writable = sharing.is_writable(chain[0])
        return (
            owned(cls, backend, chain[0], dtype) if is_writable else _read_only_copy(cls, backend, chain[0])
        )
    # Where somebody else has the memory, `base` and `owndata` must say so.
    chain = sharing.owned_chain(array)
    del flags
    if chain is not None and is_private:
        del array
        is_private = not is_reachable(chain)
        array = chain[0]
    result = shared(cls, array, backend)
    if isinstance(result, Handle) and (chain is None or not is_private):
        result._base = array if array.base is None else array.base
    return result


def shared(cls: Any, array: NDArray, backend: Backend) -> Any:
    """Ours on the memory of a NumPy array. It counts as private once nothing else refers to that memory."""
    if not sharing.can_share(array) or array.flags.writebackifcopy:
        return array
    strides = tuple([stride // array.itemsize for stride in array.strides])
    if not array.flags.forc and may_overlap_itself(array.shape, strides) and sharing.is_writable(array):
        return array
    return sharing.import_host(cls, backend, array)


def same_view(cls: Any, x: Handle, shown: NDArray, result: NDArray) -> Any:
    """Our view for a result on what NumPy was shown of `x`. None if it has other memory, or only NumPy can."""
    source = shown.base if isinstance(shown.base, np.ndarray) else shown
    if result.base is not source and result.base is not shown and not np.may_share_memory(result, shown):
        return None
    dtype, backend = our_dtype(result.dtype), x._storage.backend
    if dtype is None:
        return None
    size = dtype.itemsize
    in_bytes = [stride * x._dtype.itemsize for stride in strides_of(x)]
    is_alike = all(a == b or n == 1 for a, b, n in zip(in_bytes, shown.strides, x._shape))
    start, is_read_only = result.__array_interface__["data"]
    moved = start - shown.__array_interface__["data"][0]
    is_whole = not any(each % size for each in (moved, *result.strides))
    strides = tuple([stride // size for stride in result.strides])
    is_usual = is_read_only or not may_overlap_itself(result.shape, strides)
    if is_alike and is_whole and is_usual and dtype in (x._dtype, COMPONENT.get(x._dtype, x._dtype)):
        offset = (x._offset * x._dtype.itemsize + moved) // size if result.size else 0
        if _is_inside(x, result, start - moved):
            return view_of(cls, x._storage, result.shape, strides, offset, dtype, not is_read_only)
    return None if backend.shares_host_memory else _read_only_copy(cls, backend, result)


def reinterpreted(x: Handle, wanted: Any) -> Any:
    """`x.view(wanted)` with no look at the values, which may be on a GPU. None leaves it to NumPy."""
    storage, old = x._storage, x._dtype.itemsize
    if (
        storage.version is not None
        or storage.backend.symbolic
        or 0 in x._shape
        or dtypes.is_bfloat16(x._dtype)
    ):
        return None
    if isinstance(wanted, type) and issubclass(wanted, Handle | np.ndarray):
        return None
    # NumPy checks the call on an array that has the layout and no memory, so no variable may hold that.
    in_bytes = [stride * old for stride in strides_of(x)]
    shape, strides, given = _GEOMETRY(
        np.lib.stride_tricks.as_strided(np.empty(1, x._dtype), x._shape, in_bytes).view(wanted)
    )
    if (dtype := our_dtype(given)) is None:
        return None
    evaluate_storages([storage])
    size, start = dtype.itemsize, x._offset * old
    if any(each % size for each in (start, storage.backend.address(unfetched(x)), *strides)):
        return None
    return view(x, shape, tuple([stride // size for stride in strides]), start // size, dtype=dtype)


def _is_inside(x: Handle, result: NDArray, address: int) -> bool:
    """Whether a result stays within the storage of `x`, whose first element is at an address."""
    low, high = np.lib.array_utils.byte_bounds(result)
    start, storage = address - x._offset * x._dtype.itemsize, x._storage
    return not result.size or start <= low <= high <= start + storage.dtype.itemsize * int(
        np.prod(storage.shape)
    )


def _read_only_copy(cls: Any, backend: Backend, result: NDArray) -> Any:
    """A write to it would not reach the array that it should be a view of. A broadcast stays one."""
    distinct: Any = (*[slice(None if stride else 1) for stride in result.strides], ...)
    copy = owned(cls, backend, result[distinct], dtypes.CANONICAL[result.dtype])
    strides = tuple([ours if theirs else 0 for ours, theirs in zip(strides_of(copy), result.strides)])
    return view_of(cls, copy._storage, result.shape, strides, 0, copy._dtype, False)


def is_data(value: Any) -> bool:
    """Whether the engine reads a value as NumPy does: an array, a number, or nested lists of those."""
    kind = type(value)
    if kind in _NUMBERS or kind in dtypes.OF_SCALAR_TYPE or isinstance(value, Handle):
        return True
    if kind is np.ndarray or kind is np.memmap:  # NumPy's results from a memory map are plain too.
        return our_dtype(value.dtype) is not None
    return kind in (list, tuple) and operands.is_numeric(value, "numpy")


def as_ours(value: Any) -> Any:
    """An array for reading what passes `is_data`. A single number takes no trip to a GPU."""
    array = np.asarray(value)
    return operands.from_host(
        State.home or (backend_for(None, "numpy") if array.ndim else CPU), array, "numpy"
    )
