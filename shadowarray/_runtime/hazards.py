"""Keeping pending results safe from changes to the memory that they read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from weakref import ref

from .._backends.base import Backend, Data
from .._core import Node, State, Storage, graph_under, pending_count, pending_storages, unfetched
from .._core.weak_lists import live_loads
from .._ir.dtypes import DType, Shape
from .._ir.kinds import APPLY, LOAD, TASK, VIEW
from .._ir.layout import broadcast_strides, c_strides, distinct_elements, reach
from .._ir.op import CAST
from .evaluate import evaluate_nodes, evaluate_values
from .handle import Handle, strides_of
from .run_now import uses_kernels

# The loads of memory that was shared when they were recorded, which other storages may show too.
SHARED_READERS: defaultdict[Backend, list[ref[Node]]] = defaultdict(list)

_SMALL_BYTES = 1 << 16
# Searching one pending array for readers takes as long as copying this much. A few are always searched.
_BYTES_PER_SEARCH, State.few_pending = 4096, 64
# More readers than this are all released by one write, so that the next need not go through them again.
State.many_readers = 32
# Readers' input is copied if their results are more than this many times its size. A copy both reads and writes.
State.copy_ratio = 2


def byte_range(backend: Backend, data: Data, shape: Shape, strides: Shape, dtype: DType) -> range:
    low, high = reach(shape, strides)
    address = backend.address(data)
    return range(address + low * dtype.itemsize, address + high * dtype.itemsize)


def overlap(a: range, b: range) -> bool:
    return a.start < b.stop and b.start < a.stop


def copied_bytes(load: Node) -> int:
    return distinct_elements(load.shape, load.strides) * load.dtype.itemsize


def detach(backend: Backend, load: Node) -> None:
    """Point a load at a private copy of what it reads."""
    if 0 in load.shape:
        return
    shape = tuple([size if stride else 1 for size, stride in zip(load.shape, load.strides)])
    source, is_away = Node(LOAD, load.dtype, load.shape, strides=load.strides), load.is_away
    source.data = load if is_away else load.data
    if shape != load.shape:
        source = Node(VIEW, load.dtype, shape, (source,), strides=c_strides(load.shape))
    copy = Node(APPLY, load.dtype, shape, (source,), CAST)
    if (
        backend.shares_host_memory
        and not is_away
        and (copy.nbytes <= _SMALL_BYTES or not uses_kernels(backend))
    ):
        distinct: Any = (*map(slice, shape), ...)
        copy.become_load(backend.upload(backend.download(load.data)[distinct].copy()))
    else:
        evaluate_nodes(backend, [copy])
    strides = copy.strides if shape == load.shape else broadcast_strides(shape, copy.strides, load.shape)
    data = copy if copy.is_away else backend.view(copy.data, load.dtype, load.shape, strides, 0)
    load.read_copy(data, strides, copy.pinned)


def dependents_of(loads: Sequence[Node], sparing: Storage | None = None) -> tuple[list[Storage], list[Node]]:
    """The pending storages that read some loads, and the value that each is waiting for."""
    pairs = [
        (storage, node) for storage in pending_storages() if storage is not sparing and (node := storage.node)
    ]
    tainted = set(map(id, loads))
    for node in graph_under([node for _, node in pairs]):
        if not tainted.isdisjoint(map(id, node.inputs)):
            tainted.add(id(node))
    pairs = [(storage, node) for storage, node in pairs if id(node) in tainted]
    return [storage for storage, _ in pairs], [
        node.inputs[0] if node.kind is TASK else node for _, node in pairs
    ]


def release(backend: Backend, loads: Sequence[Node], sparing: Storage | None = None) -> None:
    """Make pending arrays independent of these loads: compute them, or copy what they read if that is less.

    `sparing` is the storage that the write itself sees to. Then nothing is copied, since a signal
    handler may carry out a postponed write between any two lines, and only a computed value is safe from that.
    """
    if not loads or not (pending := pending_count()):
        return
    copy_is_quicker = (
        pending > State.few_pending and sum(map(copied_bytes, loads)) < _BYTES_PER_SEARCH * pending
    )
    if sparing or not copy_is_quicker:
        dependents, roots = dependents_of(loads, sparing)
        reached = set(map(id, graph_under(roots)))
        loads = [load for load in loads if id(load) in reached]
        if sparing or sum(root.nbytes for root in roots) <= State.copy_ratio * sum(map(copied_bytes, loads)):
            evaluate_values(dependents, roots)
            return
    for load in loads:
        detach(backend, load)


def span_of(x: Handle) -> range:
    """The addresses that a computed array lies within."""
    return byte_range(x._storage.backend, unfetched(x), x._shape, strides_of(x), x._dtype)


def reads_from(backend: Backend, load: Node, span: range) -> bool:
    return overlap(span, byte_range(backend, load.unfetched, load.shape, load.strides, load.dtype))


def _endangered(backend: Backend, loads: list[Node], x: Handle) -> list[Node]:
    if len(loads) > State.many_readers:
        return loads
    span = span_of(x)
    return [load for load in loads if reads_from(backend, load, span)]


def protect_readers(x: Handle, sparing: Storage | None = None) -> None:
    """Prepare for a write to an array that has its memory, on the host if it is movable. The caller holds the lock."""
    release_readers(x, sparing)
    if State.mirrors:
        x._storage.move_to_host()


def release_readers(x: Handle, sparing: Storage | None = None) -> None:
    """The same, but the array stays where it is."""
    storage = x._storage
    if State.shared_reads and storage.sharers and storage.is_shared():
        for backend, readers in list(SHARED_READERS.items()):
            if loads := live_loads(readers):
                release(backend, _endangered(backend, loads, x), sparing)
        State.shared_reads = any(SHARED_READERS.values())
    if storage.readers and (loads := storage.loads()):
        loads = loads if x._strides is None else _endangered(storage.backend, loads, x)
        release(storage.backend, loads, sparing)
    if storage.on_write is not None:
        storage.on_write()
