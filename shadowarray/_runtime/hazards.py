"""Keeping pending results safe from changes to the memory that they read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from weakref import ref

from .._backends.base import Backend, Data
from .._ir.dtypes import DType, Shape
from .._ir.kinds import APPLY, LOAD, VIEW
from .._ir.layout import broadcast_strides, c_strides, distinct_elements, reach
from .._ir.op import CAST
from .evaluate import evaluate_nodes, evaluate_storages
from .handle import Handle, strides_of, window
from .nodes import Node, graph_under
from .run_now import uses_kernels
from .storage import PENDING, Storage, live_loads, pending_storages

# The loads of memory that was shared when they were recorded, which other storages may show too.
SHARED_READERS: defaultdict[Backend, list[ref[Node]]] = defaultdict(list)

# With more pending arrays than this, copying a small input beats searching them all for its readers.
_MANY_PENDING, _SMALL_BYTES = 64, 1 << 16


def byte_range(backend: Backend, data: Data, shape: Shape, strides: Shape, dtype: DType) -> range:
    low, high = reach(shape, strides)
    address = backend.address(data)
    return range(address + low * dtype.itemsize, address + high * dtype.itemsize)


def overlap(a: range, b: range) -> bool:
    return a.start < b.stop and b.start < a.stop


def copied_bytes(load: Node) -> int:
    return distinct_elements(load.shape, load.attr) * load.dtype.itemsize


def detach(backend: Backend, load: Node) -> None:
    """Point a load at a private copy of what it reads."""
    if 0 in load.shape:
        return
    shape = tuple([size if stride else 1 for size, stride in zip(load.shape, load.attr)])
    source = Node(LOAD, load.dtype, load.shape, attr=load.attr)
    source.data = load.data
    if shape != load.shape:
        source = Node(VIEW, load.dtype, shape, (source,), (c_strides(load.shape), 0))
    copy = Node(APPLY, load.dtype, shape, (source,), CAST)
    if backend.shares_host_memory and (copy.nbytes <= _SMALL_BYTES or not uses_kernels(backend)):
        distinct: Any = (*map(slice, shape), ...)
        copy.become_load(backend.upload(backend.download(load.data)[distinct].copy()))
    else:
        evaluate_nodes(backend, [copy])
    strides = copy.attr if shape == load.shape else broadcast_strides(shape, copy.attr, load.shape)
    data = backend.view(copy.data, load.dtype, load.shape, strides, 0)
    load.data, load.attr, load.owner, load.pinned = data, strides, None, copy.pinned


def _dependents(loads: Sequence[Node]) -> list[Storage]:
    storages = pending_storages()
    tainted = set(map(id, loads))
    for node in graph_under([storage.node for storage in storages if storage.node is not None]):
        if not tainted.isdisjoint(map(id, node.inputs)):
            tainted.add(id(node))
    return [storage for storage in storages if id(storage.node) in tainted]


def release(backend: Backend, loads: Sequence[Node]) -> None:
    """Make pending arrays independent of these loads: compute them, or copy what they read if that is less."""
    if not loads:
        return
    if len(PENDING) <= _MANY_PENDING or sum(map(copied_bytes, loads)) > _SMALL_BYTES:
        dependents = _dependents(loads)
        roots = [dependent.node for dependent in dependents if dependent.node is not None]
        reached = set(map(id, graph_under(roots)))
        loads = [load for load in loads if id(load) in reached]
        if sum(root.nbytes for root in roots) <= 2 * sum(map(copied_bytes, loads)):
            evaluate_storages(dependents)
            return
    for load in loads:
        detach(backend, load)


def readers_of(storage: Storage) -> list[Node]:
    storage.whole = None
    return [load for load in live_loads(storage.readers) if load.storage is storage]


def span_of(x: Handle) -> range:
    """The addresses that a computed array lies within."""
    return byte_range(x._storage.backend, window(x), x._shape, strides_of(x), x._dtype)


def reads_from(backend: Backend, load: Node, span: range) -> bool:
    return overlap(span, byte_range(backend, load.data, load.shape, load.attr, load.dtype))


def protect_readers(x: Handle) -> None:
    """Prepare for a write to a computed array. The caller holds the lock."""
    storage = x._storage
    if storage.sharers and storage.is_shared():
        for backend, readers in list(SHARED_READERS.items()):
            if loads := live_loads(readers):
                span = span_of(x)
                release(backend, [load for load in loads if reads_from(backend, load, span)])
    if storage.readers and (loads := readers_of(storage)):
        if x._strides is not None:
            span = span_of(x)
            loads = [load for load in loads if reads_from(storage.backend, load, span)]
        release(storage.backend, loads)
