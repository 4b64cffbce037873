"""Assignment: evaluating a value straight into an array, with NumPy's rules for what others then see."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._backends.base import Data
from .._backends.cpu import numpy as numpy_backend
from .._backends.profiling import fallback
from .._core import (
    LOCK,
    Node,
    State,
    Storage,
    connect,
    graph_under,
    unfetched,
    view_of,
    window,
    write_by_plan,
)
from .._ir.dtypes import DType, Shape
from .._ir.kinds import APPLY, LOAD, TASK
from .._ir.op import CAST
from . import caps, hazards, placement, record, sharing
from .evaluate import (
    ReadyKernel,
    data_of,
    data_off_tape,
    describe,
    evaluate_nodes,
    evaluate_storages,
    finish_postponed,
    run_steps,
    steps_for,
    warn_of_faults,
)
from .handle import H, Handle, allocate, strides_of, view
from .record import Operand, Recording
from .run_now import is_small, may_wait, uses_kernels
from .tracking import Hooks, is_tracked


def _same_elements(a: Handle, b: Operand) -> bool:
    return (
        isinstance(b, Handle)
        and a._storage is b._storage
        and (a._shape, a._strides, a._offset, a._dtype) == (b._shape, b._strides, b._offset, b._dtype)
    )


def assign(target: Handle, value: Operand, *, given_up: bool = False, held: Sequence[object] = ()) -> None:
    """`target[...] = value`, for a writable target and a value that broadcasts to it. It casts.

    Parameters
    ----------
    given_up
        The value is the caller's own fresh result, so the write need not preserve it.
    held
        The operands of the user's statement. One that is pending and reads the target would have to be computed
        first, but it is usually a temporary. So the write is postponed: by the next use of the target, it has died.
    """
    if 0 in target._shape or _same_elements(target, value):
        return
    if State.tapes and is_tracked(target, value):
        Hooks.write(target, value, partial(_assign, target, value, given_up, held))
    else:
        _assign(target, value, given_up, held)


def _assign(target: Handle, value: Operand, given_up: bool, held: Sequence[object]) -> None:
    storage = target._storage
    with LOCK:
        finish_postponed()
        if storage.node is not None and target._strides is None and _stay_pending(target, value):
            return
        if storage.node is not None:
            evaluate_storages([storage])
        waits = isinstance(value, Handle) and value._storage.node is not None
        small = not waits and is_small(storage.backend, math.prod(target._shape))
        small = small and not (storage.has_gpu_copy and math.prod(storage.shape) >= State.large)
        if small or not uses_kernels(storage.backend):
            _copy_on_numpy(target, value)
            return
        recording = Recording(storage.backend)
        root = Node(APPLY, target._dtype, target._shape, (recording.node(value),), CAST)
        if given_up and isinstance(value, Handle):
            value._storage.drop_node()
        if (
            storage.readers
            and not recording.shared
            and any(_reads(x, storage) for x in held)
            and not storage.is_shared()
        ):
            _postpone(target, root)
        elif isinstance(value, Handle) and _can_follow(value, target):
            _write_and_follow(target, root, value._storage)
        else:
            _write(target, root)


def _written_by_core(target: Handle, root: Node, task: Node | None = None) -> bool:
    """Prepare for a write, and have the native core make it. On a GPU that cannot tell what shared memory overlaps."""
    storage = target._storage
    hazards.release_readers(target, sparing=None if task is None else storage)
    return (storage.backend.is_host or not storage.sharers) and write_by_plan(target, root, task)


def _write(target: Handle, root: Node) -> None:
    if _written_by_core(target, root):
        return
    if uses_kernels(target._storage.backend):
        step, start = _last_launch(target, root)
        step.counted(start)
        warn_of_faults(target._storage.backend, [root], overwritten=True)
    else:
        evaluate_nodes(target._storage.backend, [root])
        target._storage.move_to_host()
        fallback("assign", window(target).__setitem__, ..., root.data)


def _can_follow(value: Handle, target: Handle) -> bool:
    """Whether a pending value that reads a shared target could read itself back from there, within a block."""
    node = value._storage.node
    return (
        node is not None
        and value._strides is None
        and (node.shape, value._shape, value._dtype) == (target._shape, target._shape, target._dtype)
        and sharing.open_block() is not None
        and target._storage.is_shared()
        and _reads(value, target._storage)
    )


def _write_and_follow(target: Handle, root: Node, value: Storage) -> None:
    """The other library must see the write at once. So the value, usually a temporary, becomes a copy of the target."""
    old = value.node
    hazards.protect_readers(target, sparing=value)
    step, start = _last_launch(target, root)
    copy = Node(APPLY, root.dtype, root.shape, (Recording(value.backend).node(target),), CAST)
    both: Any = start, value.switch_to(copy)
    step.counted(lambda: list(map(operator.call, both if value.node is old else both[:1])))


def _reads(x: object, storage: Storage) -> bool:
    node = x._storage.node if isinstance(x, Handle) else None
    return node is not None and any(
        each.kind is LOAD and each.storage is storage for each in graph_under([node])
    )


def _postpone(target: Handle, root: Node) -> None:
    State.postponed = storage = target._storage
    storage.set_node(
        Node(TASK, target._dtype, target._shape, (root,), _carry_out, strides_of(target), target._offset)
    )


def _carry_out(storage: Storage, task: Node) -> None:
    target = view_of(Handle, storage, task.shape, task.strides, task.offset, task.dtype)
    if _written_by_core(target, task.inputs[0], task):
        return
    step, start = _last_launch(target, task.inputs[0])
    # The write must happen exactly once, so nothing may come between the test, the kernel and the mark.
    both: Any = start, storage.switch_to(None)
    step.counted(lambda: storage.node is task and list(map(operator.call, both)))
    if storage.node is None:
        storage.drop_node()
    warn_of_faults(storage.backend, task.inputs, overwritten=True)


def _stay_pending(target: Handle, value: Operand) -> bool:
    storage = target._storage
    recording = Recording(storage.backend)
    root = Node(APPLY, target._dtype, target._shape, (recording.node(value),), CAST)
    if root.weight > caps.MAX_NODES:
        caps.shrink(storage.backend, root)
    if recording.shared or not may_wait():
        # Before it is anybody's value, so that an interrupt cannot leave it reading shared memory.
        evaluate_nodes(storage.backend, [root])
        return storage.replace_node(Node(APPLY, root.dtype, root.shape, (root,), CAST))
    return storage.replace_node(root)


def _copy_on_numpy(target: Handle, value: Operand) -> None:
    source = value._storage.backend.download(data_off_tape(value)) if isinstance(value, Handle) else value
    hazards.protect_readers(target)
    destination = window(target)
    # NumPy's own overlap check misses some strided cases.
    if source.dtype is not target._dtype or np.may_share_memory(source, destination):
        source = numpy_backend.cast(source, target._dtype)
    fallback("assign", destination.__setitem__, ..., source)


def _last_launch(target: Handle, root: Node) -> tuple[ReadyKernel, Callable[[], object]]:
    """Run all but the kernel that writes a value into the target, and get that one ready."""
    backend = target._storage.backend
    while True:
        copy = Node(APPLY, root.dtype, root.shape, (root,), CAST) if root.kind is LOAD else root
        structure, nodes, data = describe([copy])
        if structure[0][0] is LOAD:
            continue  # A signal handler has computed it.
        *earlier, last = steps_for(backend, structure, 1, strides_of(target))
        placement.fetch_loads(nodes)
        run_steps(earlier, nodes, data)
        if not any(_conflicts(target, nodes[at], unaligned) for at, unaligned in last.reads):
            target._storage.move_to_host()
            data[0] = window(target)
            return last, last.runner(last.pick(data))
        evaluate_nodes(backend, [root])


def _conflicts(target: Handle, load: Node, unaligned: bool) -> bool:
    """Whether writing the target could change an element of a load before the kernel has read it."""
    assert load.kind is LOAD
    storage = target._storage
    if load.storage is not storage and not storage.sharers:
        return False
    backend = storage.backend
    if not unaligned and (
        load.unfetched is unfetched(target)
        or backend.address(load.unfetched) == backend.address(unfetched(target))
    ):
        return False
    return hazards.reads_from(backend, load, hazards.span_of(target))


def writable_data(x: Handle) -> Data:
    """The back end's view of a writable array, for a library to write through while the caller holds the lock.

    Compute what the library will read beforehand, and copy any of it that overlaps.
    """
    finish_postponed()
    data = data_of(x)
    if 0 not in x._shape:
        hazards.protect_readers(x)
    return data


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


connect(write=_write, carry_out=_carry_out)
