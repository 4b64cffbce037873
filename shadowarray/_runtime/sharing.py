"""Memory that another library can write: importing it, exporting it, and when reading it may wait."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import ContextVar, Token
from typing import Any
from weakref import getweakrefcount, ref

import numpy as np

from .._backends.base import Backend, Data
from .._ir import dtypes
from .._ir.dtypes import DType, NDArray, Shape
from .._ir.layout import may_overlap_itself, reach
from . import hazards
from .evaluate import data_of
from .handle import H, Handle, from_data, view
from .lock import LOCK
from .nodes import Node
from .storage import live_loads, remember


class _Import:
    """The bytes of a NumPy array, and our only reference to it: NumPy ends `.base` chains at this object."""

    def __init__(self, source: NDArray, start: int, nbytes: int) -> None:
        self.source = source
        data = source.ctypes.data + start, not source.flags.writeable
        self.__array_interface__ = {"version": 3, "data": data, "shape": (nbytes,), "typestr": "|u1"}

    def reference_counts(self) -> list[int] | None:
        """The count of each array from the source to its owner, or None if that cannot show who has them."""
        counts = []
        array: Any = self.source
        while type(array) is np.ndarray and not getweakrefcount(array):
            counts.append(sys.getrefcount(array))
            if array.base is None:
                return counts if array.flags.owndata else None
            array = array.base
        return None

    def is_shared(self) -> bool:
        counts = self.reference_counts()
        return counts is None or any(count != _PRIVATE_COUNT for count in counts)


# What the interpreter itself adds to a count differs between versions, so it is measured.
def _private_count() -> int:
    probe = _Import(np.empty(2)[1:], 0, 0)
    counts = probe.reference_counts() or [-1]
    return counts[0] if len(set(counts)) == 1 else -1


_PRIVATE_COUNT = _private_count()


def always_shared() -> bool:
    return True


def adopt_memory(
    cls: type[H],
    backend: Backend,
    base: Data,
    dtype: DType,
    shape: Shape,
    strides: Shape,
    offset: int,
    *,
    writable: bool,
    is_shared: Callable[[], object] = always_shared,
) -> H:
    """An array on another library's memory. `base` is C-contiguous and covers every element."""
    whole = from_data(cls, backend, base, base.shape, base.dtype)
    whole._storage.sharers = [is_shared]
    writable = writable and not may_overlap_itself(shape, strides)
    return view(whole, shape, strides, offset, dtype=dtype, writable=writable)


def can_share(array: NDArray) -> bool:
    """Whether kernels can read a NumPy array where it is."""
    size = array.dtype.itemsize
    whole_steps = all(stride % size == 0 or n == 1 for stride, n in zip(array.strides, array.shape))
    return array.dtype.isnative and array.flags.aligned and whole_steps


def import_host(cls: type[H], backend: Backend, array: NDArray) -> H:
    """A view of a NumPy array that passes `can_share`, on a device that shares host memory."""
    dtype = dtypes.CANONICAL[array.dtype]
    if array.size == 0:
        return from_data(cls, backend, backend.allocate(array.shape, dtype), array.shape, dtype)
    strides = tuple([stride // dtype.itemsize for stride in array.strides])
    low, high = reach(array.shape, strides)
    memory = _Import(array, low * dtype.itemsize, (high - low) * dtype.itemsize)
    base = backend.upload(np.asarray(memory).view(dtype))
    writable = array.flags.writeable
    x = adopt_memory(
        cls, backend, base, dtype, array.shape, strides, -low, writable=writable, is_shared=memory.is_shared
    )
    if isinstance(array.base, np.ndarray):
        x._storage.held_bytes = max(array.base.nbytes, (high - low) * dtype.itemsize)
    return x


class Lease:
    """Keeps an exported view alive. The storage is shared for as long as this lives."""

    __array_interface__: dict[str, Any]

    def __init__(self, data: Data) -> None:
        self.data = data


def lease(x: Handle) -> Lease:
    """Compute an array and whatever is waiting to read its storage, and mark the storage as shared."""
    with LOCK:
        granted = Lease(data_of(x))
        storage = x._storage
        # The whole storage, since the other side can reach it all through strides.
        hazards.release(storage.backend, hazards.readers_of(storage))
        storage.sharers = [*(sharer for sharer in storage.sharers or () if sharer()), ref(granted)]
        return granted


def export_host(x: Handle) -> NDArray:
    """A NumPy view of an array on a device that shares host memory."""
    granted = lease(x)
    host = x._storage.backend.download(granted.data)
    granted.__array_interface__ = {
        "version": 3,
        "data": (host.ctypes.data, not x._writable),
        "shape": host.shape,
        "strides": host.strides,
        "typestr": f"<u{host.itemsize}" if x._dtype is dtypes.bfloat16 else host.dtype.str,
    }
    exported = np.asarray(granted)
    return exported.view(x._dtype) if x._dtype is dtypes.bfloat16 else exported


class Unchanged:
    """A block in which no other library writes shared memory, so that reading it may wait until the end.

    A function made of several operations runs inside one, so that they fuse on shared memory too.
    """

    __slots__ = ("_readers", "_token", "is_open")

    def __init__(self) -> None:
        self._readers: dict[Backend, list[ref[Node]]] = {}
        self._token: Token[Unchanged | None] | None = None
        self.is_open = False

    def __enter__(self) -> None:
        if self.is_open:
            raise RuntimeError("assume_unchanged: this block is open already. Call assume_unchanged() again.")
        if open_block() is None:
            self.is_open = True
            self._token = _BLOCK.set(self)

    def __exit__(self, *_: object) -> None:
        if self._token is None:
            return
        _BLOCK.reset(self._token)
        self._token = None
        with LOCK:
            self.is_open = False
            while self._readers:
                backend, readers = self._readers.popitem()
                hazards.release(backend, [load for load in live_loads(readers) if load.owner is not None])

    def defer(self, backend: Backend, load: Node) -> None:
        remember(self._readers.setdefault(backend, []), load)
        remember(hazards.SHARED_READERS[backend], load)


_BLOCK: ContextVar[Unchanged | None] = ContextVar("shadowarray_unchanged", default=None)


def open_block() -> Unchanged | None:
    # A task or thread that copied the context may outlive the block.
    block = _BLOCK.get()
    return block if block is not None and block.is_open else None
