"""Pending values, and the storage that arrays share."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any
from weakref import ref

from .._backends.base import Backend, Data
from .._ir.dtypes import DType, Shape
from .._ir.layout import c_strides
from .._ir.program import inputs_first

# Guards every node and storage. It is held while kernels run, since each of those uses all the cores.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)

LOAD, SCALAR, IOTA, APPLY, VIEW, CONCAT, GATHER, REDUCE, SCAN = (
    "load", "scalar", "iota", "apply", "view", "concat", "gather", "reduce", "scan"
)  # fmt: skip


class Node:
    """An immutable array value. Computing it turns it into a load of the result.

    | kind | inputs | attr |
    | --- | --- | --- |
    | load | | the strides of `data` |
    | scalar | | None; `data` is a 0-d NumPy array |
    | iota | | strides: an element is the sum of its indices times these |
    | apply | operands, which broadcast | the `Op` |
    | view | a base | `(strides, offset)` over the base in C order |
    | concat | pieces | the axis |
    | gather | a source, then index arrays | for each source axis, the axis that indexes it, or None for an array |
    | reduce | elements of one shape, then scalars | `(Reduction, axes, Order, number of elements)` |
    | scan | an array | `(Reduction, axis)` |

    Attributes
    ----------
    owner
        The storage whose value this is, or that a load reads. Once that has died, no array shows it.
    pinned
        The bytes that a load keeps alive.
    weight
        At least the number of nodes in the graph under this one.
    uses, runs
        How many nodes were built on this one, and how often it was computed without being stored.
    """

    __slots__ = (
        "__weakref__", "attr", "data", "dtype", "inputs", "kind", "owner", "pinned", "runs", "shape", "uses", "weight"
    )  # fmt: skip
    data: Data
    pinned: int

    def __init__(
        self, kind: str, dtype: DType, shape: Shape, inputs: tuple[Node, ...] = (), attr: Any = None
    ):
        self.kind = kind
        self.dtype = dtype
        self.shape = shape
        self.inputs = inputs
        self.attr = attr
        self.owner: ref[Storage] | None = None
        self.uses = self.runs = 0
        weight = 1
        for node in inputs:
            weight += node.weight
            node.uses += 1
        self.weight: int = weight

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def storage(self) -> Storage | None:
        return None if self.owner is None else self.owner()

    def become_load(self, data: Data) -> None:
        """Take the computed value, and hand it to the arrays that show it."""
        owner = self.owner
        storage = None if owner is None else owner()
        strides, nbytes = c_strides(self.shape), math.prod(self.shape) * self.dtype.itemsize
        readers, plain_owner = [ref(self)], None if storage is None else ref(storage)
        # No call from here on, so that an interrupt cannot leave the change half made.
        self.kind, self.inputs, self.attr, self.data = LOAD, (), strides, data
        self.weight, self.pinned, self.owner = 1, nbytes, plain_owner
        PINNED.since_audit += nbytes
        if storage is not None and owner is not None:
            storage.data, storage.node, storage.readers = data, None, readers
            storage.whole = self
            del PENDING[owner], owner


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


_INPUTS = attrgetter("inputs")


def graph_under(roots: Iterable[Node]) -> list[Node]:
    """The nodes that `roots` reach, each after its inputs."""
    return inputs_first(roots, _INPUTS)
