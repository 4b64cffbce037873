"""Assignment: evaluating a value straight into an array, with NumPy's rules for what others then see."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from .._backends.base import Data
from .._backends.cpu import numpy as numpy_backend
from .._backends.profiling import fallback
from .._ir.dtypes import DType, Shape
from .._ir.kinds import APPLY, LOAD
from .._ir.op import CAST
from . import caps, hazards, record
from .evaluate import data_of, describe, evaluate_nodes, evaluate_storages, run_steps, steps_for
from .handle import H, Handle, allocate, strides_of, view, window
from .lock import LOCK
from .nodes import Node
from .record import Operand, Recording
from .run_now import is_small, may_wait, uses_kernels


def _same_elements(a: Handle, b: Operand) -> bool:
    return (
        isinstance(b, Handle)
        and a._storage is b._storage
        and (a._shape, a._strides, a._offset, a._dtype) == (b._shape, b._strides, b._offset, b._dtype)
    )


def assign(target: Handle, value: Operand, spent: Sequence[Handle] = ()) -> None:
    """`target[...] = value`, for a writable target and a value that broadcasts to it. It casts.

    `spent` are arrays that nobody can look at again, and that have no views. Those still pending are dropped,
    so that the write need not preserve them.
    """
    if 0 in target._shape or _same_elements(target, value):
        return
    storage = target._storage
    with LOCK:
        if storage.node is not None and target._strides is None and _stay_pending(target, value):
            return
        if storage.node is not None:
            evaluate_storages([storage])
        waits = isinstance(value, Handle) and value._storage.node is not None
        small = not waits and is_small(storage.backend, math.prod(target._shape))
        if small or not uses_kernels(storage.backend):
            _copy_on_numpy(target, value)
            return
        root = Node(APPLY, target._dtype, target._shape, (Recording(storage.backend).node(value),), CAST)
        for array in spent:
            if array._storage.node is not None:
                array._storage.replace_node(None)
        hazards.protect_readers(target)
        _evaluate_into(target, root)


def _stay_pending(target: Handle, value: Operand) -> bool:
    backend = target._storage.backend
    recording = Recording(backend)
    root = Node(APPLY, target._dtype, target._shape, (recording.node(value),), CAST)
    if root.weight > caps.MAX_NODES:
        caps.shrink(backend, root)
    if target._storage.node is None:
        return False
    target._storage.replace_node(root)
    if recording.shared or not may_wait():
        evaluate_nodes(backend, [root])
    return True


def _copy_on_numpy(target: Handle, value: Operand) -> None:
    source = data_of(value) if isinstance(value, Handle) else value
    hazards.protect_readers(target)
    destination = window(target)
    # NumPy's own overlap check misses some strided cases.
    if source.dtype is not target._dtype or np.may_share_memory(source, destination):
        source = numpy_backend.cast(source, target._dtype)
    fallback("assign", destination.__setitem__, ..., source)


def _evaluate_into(target: Handle, root: Node) -> None:
    backend = target._storage.backend
    structure, nodes = describe([root])
    *earlier, last = steps_for(backend, structure, 1, strides_of(target))
    run_steps(earlier, nodes)
    for at, unaligned in last.reads:
        if _conflicts(target, nodes[at], unaligned):
            evaluate_nodes(backend, [root])
            _evaluate_into(target, Node(APPLY, root.dtype, root.shape, (root,), CAST))
            return
    root.data = window(target)
    last.launch([node.data for node in last.pick(nodes)])


def _conflicts(target: Handle, load: Node, unaligned: bool) -> bool:
    """Whether writing the target could change an element of a load before the kernel has read it."""
    assert load.kind is LOAD
    storage = target._storage
    if load.storage is not storage and not storage.sharers:
        return False
    backend = storage.backend
    if not unaligned and backend.address(load.data) == backend.address(window(target)):
        return False
    return hazards.reads_from(backend, load, hazards.span_of(target))


@contextmanager
def writing(x: Handle) -> Iterator[Data]:
    """The back end's view of a writable array, for a library to write through inside the block.

    Compute what the library will read before entering, and copy any of it that overlaps.
    """
    with LOCK:
        data = data_of(x)
        if 0 not in x._shape:
            hazards.protect_readers(x)
        yield data


def concat(pieces: Sequence[H], axis: int, shape: Shape, dtype: DType) -> H:
    """Join any number of arrays, casting them to `dtype`. A few stay pending; more are written into place."""
    pieces = [piece for piece in pieces if piece._shape[axis]] or pieces[:1]
    if len(pieces) <= record.MAX_PIECES:
        return record.concat(pieces, axis, shape, dtype)
    result = allocate(type(pieces[0]), pieces[0]._storage.backend, shape, dtype)
    strides = strides_of(result)
    start = 0
    for piece in pieces:
        assign(view(result, piece._shape, strides, start * strides[axis]), piece)
        start += piece._shape[axis]
    return result
