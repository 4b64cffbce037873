"""A pool of aligned host buffers. Fresh pages cost as much as the kernel that fills them.

The pool holds its blocks, free or on loan, up to a budget. So a block can come back with no finaliser to count it,
which would swallow an interrupt. It remembers the sizes of those that it let go: the budget grows when one of them is
wanted again, and shrinks when a new size is.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import sys
from collections import deque
from functools import cache
from weakref import ref

import numpy as np

from ..._ir.dtypes import DType, NDArray, Shape

if sys.platform != "win32":
    import resource

ALIGNMENT = 64
# The C allocator reuses blocks up to this size without a system call.
_POOLED_FROM = 1 << 17
_LEAST_BUDGET, _CAP_BYTES = 64 << 20, 1 << 30
# The budget is at most a multiple of what was lately in use, or of the least budget, and a share of any limit.
_TIMES_IN_USE, _LIMIT_OVER_BUDGET = 4, 8
# A free block goes once this many budgets have been lent without it. Its pages then cost little beside that work.
_STALE_AFTER = 16
_CAP_CLAIMS, _CAP_FREE_BLOCKS, _REMEMBERED = 1024, 32, 64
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
    """The record of a loan, which joins `_ended` when that dies. It has no block once the pool has let go of it."""

    # An interrupt may leave these as they are here.
    block: _Block | None = None
    capacity = lent_before = 0
    __hash__ = object.__hash__


class _Usage:
    budget = _LEAST_BUDGET
    lent = 0
    # The bytes on loan when each of the latest blocks was made.
    in_use: deque[int] = deque(maxlen=_REMEMBERED)  # noqa: RUF012


# Both are oldest first. Loans die on any thread at any time, so they are changed by single operations.
_claims: dict[_Claim, None] = {}
_ended: list[_Claim] = []


def _withdraw(claim: _Claim) -> bool:
    try:
        _ended.remove(claim)
    except ValueError:
        return False
    _claims.pop(claim, None)
    return True


def _take_ended(capacity: int) -> _Claim | None:
    """The latest claim of a size, with a block if any has one."""
    for needs_block in (True, False):
        for claim in _ended[::-1]:
            if claim.capacity == capacity and (claim.block or not needs_block) and _withdraw(claim):
                return claim
    return None


@cache
def _container_limit() -> float:
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            return int(file.read())
    return math.inf


def _memory_limit() -> float:
    if sys.platform == "win32":
        return math.inf
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min([_container_limit(), *[limit for limit in limits if limit > 0]])


def _adjust_budget(capacity: int, has_returned: bool) -> None:
    _Usage.in_use.append(capacity + sum([claim.capacity for claim in list(_claims) if claim()]))
    wanted = max(_Usage.budget + (capacity if has_returned else -capacity), _LEAST_BUDGET)
    lately = max(_LEAST_BUDGET, *_Usage.in_use)
    _Usage.budget = int(min(wanted, _TIMES_IN_USE * lately, _CAP_BYTES, _memory_limit() / _LIMIT_OVER_BUDGET))


def _make_room(capacity: int) -> None:
    """Let go of the blocks that were lent longest ago, until one more fits in the budget."""
    room = _Usage.budget - (capacity if capacity <= _Usage.budget else 0)
    for claim in list(_claims)[::-1]:
        room -= claim.capacity if claim.block else 0
        if room < 0:
            claim.block = None
    for claim in [claim for claim in _ended[:] if claim.block][:-_CAP_FREE_BLOCKS]:
        claim.block = None
    for claim in [claim for claim in _ended[:] if not claim.block][:-_REMEMBERED]:
        _withdraw(claim)
    for claim in list(_claims)[:-_CAP_CLAIMS]:
        claim.block = None
        _claims.pop(claim, None)


def _drop_stale() -> None:
    for claim in _ended[:1]:
        if _Usage.lent - claim.lent_before > _STALE_AFTER * _Usage.budget:
            _withdraw(claim)


def _new_block(capacity: int, has_returned: bool) -> _Block:
    _adjust_budget(capacity, has_returned)
    _make_room(capacity)
    try:
        return _Block(capacity)
    except MemoryError:
        release()
        return _Block(capacity)


def _record(loan: _Loan, block: _Block) -> None:
    claim = _Claim(loan, _ended.append)
    _claims[claim] = None
    claim.capacity, claim.lent_before = block.capacity, _Usage.lent
    claim.block = block if block.capacity <= _Usage.budget else None
    _Usage.lent += block.capacity
    _drop_stale()


def allocate(shape: Shape, dtype: DType, *, aligned: bool = False, zeroed: bool = False) -> NDArray:
    """An array that is aligned if it is large or `aligned`, and uninitialised unless `zeroed`."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes <= _POOLED_FROM and not aligned:
        return np.zeros(shape, dtype) if zeroed else np.empty(shape, dtype)
    if nbytes >= 1 << 62:
        raise MemoryError(f"Unable to allocate {nbytes:.3g} bytes for an array of shape {shape}")
    # Sixteen sizes to a doubling let similar requests share blocks. The spare pages are never touched.
    capacity = nbytes + -nbytes % max(1 << nbytes.bit_length() >> 5, ALIGNMENT)
    earlier = _take_ended(capacity)
    used = None if earlier is None else earlier.block
    block = used or _new_block(capacity, earlier is not None)
    loan = _Loan(block)
    _record(loan, block)
    memory = np.asarray(loan)
    if zeroed and used:
        memory[:nbytes] = 0
    return np.ndarray(shape, dtype, memory)


def free_bytes() -> int:
    return sum([claim.capacity for claim in _ended[:] if claim.block])


def release() -> None:
    for claim in _ended[:]:
        _withdraw(claim)
    _Usage.budget = _LEAST_BUDGET
    _Usage.in_use.clear()
