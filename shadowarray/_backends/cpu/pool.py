"""A capped pool of aligned host buffers. Fresh pages cost as much as the kernel that fills them."""

from __future__ import annotations

import itertools
import math
from weakref import ref

import numpy as np

from ..._ir.dtypes import DType, NDArray, Shape

ALIGNMENT = 64
# The C allocator reuses blocks up to this size without a system call.
_POOLED_FROM = 1 << 17
# On the blocks that the pool knows, free or on loan. So a block can come back with no finaliser to count it, which
# would swallow an interrupt.
_CAP_BYTES = 1 << 30
_CAP_BLOCKS, _CAP_FREE_BLOCKS = 1024, 32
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
        self._memory = np.zeros(capacity + boundary + stagger, np.uint8)
        start = self._memory.ctypes.data
        address = start + -start % boundary + stagger
        self.interface = {"version": 3, "data": (address, False), "shape": (capacity,), "typestr": "|u1"}


class _Loan:
    """The base of every view of a block: when the last of them dies, the block is free again."""

    __slots__ = ("__array_interface__", "__weakref__", "_block")

    def __init__(self, block: _Block) -> None:
        self._block = block
        self.__array_interface__ = block.interface


class _Claim(ref[_Loan]):
    """The pool's hold on a block that it has lent. It joins `_free` when the loan dies, unless dropped before."""

    __slots__ = ("block",)
    block: _Block


# Both are oldest first. Loans die on any thread at any time, so they are changed by single operations.
_claims: dict[_Block, _Claim] = {}
_free: list[_Claim] = []


def _take_free(capacity: int) -> _Block | None:
    for claim in _free[::-1]:
        if claim.block.capacity == capacity and _withdraw(claim):
            return claim.block
    return None


def _withdraw(claim: _Claim) -> bool:
    try:
        _free.remove(claim)
    except ValueError:
        return False
    _claims.pop(claim.block, None)
    return True


def _make_room(capacity: int) -> None:
    """Forget free blocks, and then the oldest loans, until one more block fits under the caps."""
    blocks = list(_claims)
    excess, count = (
        capacity + sum([block.capacity for block in blocks]) - _CAP_BYTES,
        len(blocks) - _CAP_BLOCKS,
    )
    for claim in _free[:]:
        if (excess > 0 or count >= 0 or len(_free) > _CAP_FREE_BLOCKS) and _withdraw(claim):
            excess, count = excess - claim.block.capacity, count - 1
    for block in blocks:
        if excess <= 0 and count < 0:
            break
        if _claims.pop(block, None) is not None:
            excess, count = excess - block.capacity, count - 1


def _new_block(capacity: int) -> _Block:
    if capacity <= _CAP_BYTES:
        _make_room(capacity)
    try:
        return _Block(capacity)
    except MemoryError:
        release()
        return _Block(capacity)


def allocate(shape: Shape, dtype: DType, *, aligned: bool = False, zeroed: bool = False) -> NDArray:
    """An array that is aligned if it is large or `aligned`, and uninitialised unless `zeroed`."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes <= _POOLED_FROM and not aligned:
        return np.zeros(shape, dtype) if zeroed else np.empty(shape, dtype)
    if nbytes >= 1 << 62:
        raise MemoryError(f"Unable to allocate {nbytes:.3g} bytes for an array of shape {shape}")
    # Sixteen sizes to a doubling let similar requests share blocks. The spare pages are never touched.
    capacity = nbytes + -nbytes % max(1 << nbytes.bit_length() >> 5, ALIGNMENT)
    used = _take_free(capacity)
    block = used or _new_block(capacity)
    loan = _Loan(block)
    if capacity <= _CAP_BYTES:
        (claim := _Claim(loan, _free.append)).block = block
        _claims[block] = claim
    memory = np.asarray(loan)
    if zeroed and used:
        memory[:nbytes] = 0
    return np.ndarray(shape, dtype, memory)


def free_bytes() -> int:
    return sum([claim.block.capacity for claim in _free[:]])


def release() -> None:
    for claim in _free[:]:
        _withdraw(claim)
