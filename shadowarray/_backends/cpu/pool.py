"""A capped pool of aligned host buffers. Fresh pages cost as much as the kernel that fills them."""

from __future__ import annotations

import itertools
import math
import sys
from typing import Any

import numpy as np

from ..._ir.dtypes import DType, NDArray, Shape

ALIGNMENT = 64
# The C allocator reuses blocks up to this size without a system call.
_POOLED_FROM = 1 << 17
_CAP_BYTES = 1 << 30
_CAP_BLOCKS = 32
# NumPy asks for huge pages from this size on, and only whole aligned ones are granted.
_HUGE_FROM, _HUGE_PAGE = 4 << 20, 2 << 20
_STAGGERS = itertools.cycle(range(0, 16 * 4352, 4352))


class _Block:
    """Memory that is either free or on loan."""

    def __init__(self, capacity: int) -> None:
        boundary = _HUGE_PAGE if capacity >= _HUGE_FROM else ALIGNMENT
        self.capacity = capacity
        # Arrays that all started on a huge page would compete for the same cache sets.
        stagger = next(_STAGGERS) if boundary == _HUGE_PAGE else 0
        self._memory = np.empty(capacity + boundary + stagger, np.uint8)
        start = self._memory.ctypes.data
        address = start + -start % boundary + stagger
        self.interface = {"version": 3, "data": (address, False), "shape": (capacity,), "typestr": "|u1"}


# Oldest first. Finalizers run on any thread at any time, so it is changed by single list operations.
_free: list[_Block] = []


class _Loan:
    """The base of every view of a block: when the last of them dies, the block is free again."""

    __slots__ = ("__array_interface__", "_block")

    def __init__(self, block: _Block) -> None:
        self._block = block
        self.__array_interface__ = block.interface

    def __del__(self, exiting: Any = sys.is_finalizing) -> None:
        if not exiting() and self._block.capacity <= _CAP_BYTES:
            _free.append(self._block)
            while len(_free) > _CAP_BLOCKS or free_bytes() > _CAP_BYTES:
                del _free[:1]


def _take(capacity: int) -> _Block:
    for block in _free[::-1]:
        if block.capacity == capacity:
            try:
                _free.remove(block)
            except ValueError:
                continue
            return block
    try:
        return _Block(capacity)
    except MemoryError:
        release()
        return _Block(capacity)


def allocate(shape: Shape, dtype: DType, *, aligned: bool = False) -> NDArray:
    """An uninitialised array, which is aligned if it is large or `aligned`."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes <= _POOLED_FROM and not aligned:
        return np.empty(shape, dtype)
    if nbytes >= 1 << 62:
        raise MemoryError(f"Unable to allocate {nbytes:.3g} bytes for an array of shape {shape}")
    # Sixteen sizes to a doubling let similar requests share blocks. The spare pages are never touched.
    grain = max(1 << nbytes.bit_length() >> 5, ALIGNMENT)
    return np.ndarray(shape, dtype, np.asarray(_Loan(_take(nbytes + -nbytes % grain))))


def free_bytes() -> int:
    return sum([block.capacity for block in _free[:]])


def release() -> None:
    _free.clear()
