"""The memory that an array and its views share, and who is waiting to read it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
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
        How often a small part was computed on its own.
    held_bytes
        For an imported view, the size of the array that it keeps alive.
    on_write
        Tells the library that the memory came from of a write.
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
    on_write: Callable[[], object] | None = None

    def set_node(self, node: Node) -> None:
        """Make this wait for a node that no storage owns yet."""
        PENDING.pop(ref(self), None)
        node.owner = ref(self)
        PENDING[ref(self, _forget)] = None
        self.node = node

    def replace_node(self, node: Node) -> bool:
        """Give this another value, which no storage owns yet, if it is still pending."""
        old = self.node
        if old is None or self.data is not None:
            return False
        node.owner = old.owner
        State.changes += 1
        # A signal handler may have computed the old value meanwhile.
        self.node, old.owner = (node, None) if self.node is old else (None, old.owner)
        node.owner = node.owner if self.node is node else None
        return self.node is node

    def drop_node(self) -> None:
        """Forget the value of a result that its maker has given up."""
        if (old := self.node) is not None:
            self.node = old.owner = None
            PENDING.pop(ref(self), None)

    def is_shared(self) -> bool:
        """Whether another library can write this memory. Once it cannot, it never can again unasked."""
        while last := self.sharers and self.sharers[-1:]:
            if last[0]():
                return True
            # A signal handler may have changed the list meanwhile.
            self.sharers[-1:] == last and self.sharers.pop()
        return False


# Every storage that has a node, oldest first. Each key removes itself, so nothing else may hold it.
PENDING: dict[Any, None] = {}


_forget = PENDING.pop


class State:
    """What belongs to the whole graph.

    Attributes
    ----------
    pinned
        The bytes that pending work may have come to keep alive since `caps` last looked.
    changes
        Counts changes to nodes, so that a walk can tell whether a signal handler made one meanwhile.
    postponed
        The storage whose write may not have been carried out. There is at most one.
    """

    pinned = 0
    changes = 0
    postponed: ref[Storage] | None = None


def pending_storages() -> list[Storage]:
    storages = [owner() for owner in PENDING.copy()]
    return [storage for storage in storages if storage is not None and storage.node is not None]


def remember(readers: list[Any], load: object) -> None:
    """Add a weak reference to a list, which sheds its dead ones each time that it has doubled."""
    count = len(readers)
    if count >= 16 and count & (count - 1) == 0:
        alive = [reader for reader in readers if reader()]
        if len(alive) <= count // 2:
            readers[:] = alive
    readers.append(ref(load))


def live_loads(readers: list[ref[Node]] | None) -> list[Node]:
    """The loads that still read the memory. The list sheds the others."""
    if not readers:
        return []
    count = len(readers)
    loads = [load for reader in readers[:count] if (load := reader()) is not None and load.owner is not None]
    readers[:count] = map(ref, loads)
    return loads
