"""The memory that an array and its views share, and who is waiting to read it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING
from weakref import ref

from .._backends.base import Backend, Data

if TYPE_CHECKING:
    from .nodes import Node


class Storage:
    """The memory behind an array and its views: C-contiguous `data`, or the `node` that will fill it.

    Attributes
    ----------
    whole
        A load of all of private `data`, kept for the next operation. A write or an export drops it.
    readers
        The loads of this memory that pending work may still hold.
    sharers
        For each other library that has had this memory, a test of whether it still may.
    single_reads
        How often one element was computed on its own.
    held_bytes
        For an imported view, the size of the array that it keeps alive.
    """

    # One is made for every result, so `handle.from_data` sets the first two, and the rest are class defaults.
    backend: Backend
    data: Data
    node: Node | None = None
    whole: Node | None = None
    readers: list[ref[Node]] | None = None
    sharers: list[Callable[[], object]] | None = None
    single_reads = 0
    held_bytes = 0

    def replace_node(self, node: Node | None) -> None:
        """Give a pending storage another value, which no storage owns yet, or none at all."""
        old = self.node
        assert old is not None and old.owner is not None
        if node is None:
            del PENDING[old.owner]
        else:
            node.owner = old.owner
        self.node, old.owner = node, None

    def is_shared(self) -> bool:
        """Whether another library can write this memory. Once it cannot, it never can again unasked."""
        while self.sharers:
            if self.sharers[-1]():
                return True
            self.sharers.pop()
        return False


# Every storage that has a node, oldest first. Each key is its node's `owner`, and removes itself.
PENDING: dict[ref[Storage], None] = {}


class _Pinned:
    """The bytes that pending work may have come to keep alive since `caps` last looked."""

    since_audit = 0


PINNED = _Pinned()


def pending_storages() -> list[Storage]:
    storages = [owner() for owner in PENDING.copy()]
    return [storage for storage in storages if storage is not None]


def remember(readers: list[ref[Node]], load: Node) -> None:
    """Add a weak reference to a list, which sheds its dead ones each time that it has doubled."""
    count = len(readers)
    if count >= 16 and count & (count - 1) == 0:
        alive = [reader for reader in readers if reader() is not None]
        if len(alive) <= count // 2:
            readers[:] = alive
    readers.append(ref(load))


def live_loads(readers: list[ref[Node]] | None) -> list[Node]:
    if not readers:
        return []
    loads = [load for reader in readers if (load := reader()) is not None]
    readers[:] = map(ref, loads)
    return loads
