"""Turning checked operations into nodes, and deciding whether they wait or run at once.

Callers have checked shapes, dtypes, axes, indices and devices: nothing is checked again here. An operand
is an array, or a scalar as a 0-d NumPy array.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from .._backends.base import Backend
from .._core import LOCK, Node, State, Storage, from_data, from_node, load, window
from .._ir import ops
from .._ir.dtypes import DType, NDArray, Shape
from .._ir.kinds import APPLY, CONCAT, GATHER, IOTA, LOAD, REDUCE, SCALAR, SCAN, TASK, VIEW
from .._ir.layout import c_strides, is_c_contiguous
from .._ir.op import CAST, Op
from .._ir.reduction import Reduction
from . import caps, hazards, sharing, unfused
from .evaluate import data_off_tape, evaluate_for_host, evaluate_nodes, evaluate_storages
from .handle import H, Handle, allocate, strides_of
from .run_now import is_small, may_wait
from .tracking import Hooks

Operand: TypeAlias = Handle | NDArray

# Every piece of a concatenation is evaluated, under a mask, at every position.
MAX_PIECES = 8
# One element computed on its own costs about as much as this many in a whole pass.
_ELEMENTS_PER_SINGLE_READ = 1 << 16
_FREE_SINGLE_READS = State.piecemeal = 8


@lru_cache(maxsize=1024)
def _interned(attr: tuple[Any, ...]) -> tuple[Any, ...]:
    """The native core tells attrs apart by identity."""
    return attr


def _pending_view(x: Handle, base: Node) -> Node:
    if x._strides is None and x._shape == base.shape:
        return base
    strides, offset = strides_of(x), x._offset
    if x._dtype is not base.dtype:
        base = Node(APPLY, x._dtype, base.shape, (base,), ops.IMAG if offset % 2 else ops.REAL)
        strides, offset = tuple([stride // 2 for stride in strides]), offset // 2
    return Node(VIEW, x._dtype, x._shape, (base,), None, strides, offset)


def _is_read_piecemeal(x: Handle, base: Node) -> bool:
    """Count a read of a small part of a pending array, and tell whether computing the whole has become cheaper."""
    if x._strides is None:
        return False
    size, whole = math.prod(x._shape), math.prod(base.shape)
    if size > 1 and not (is_small(x._storage.backend, size) and _FREE_SINGLE_READS * size <= whole):
        return False
    if whole < State.small_alone:
        return True
    x._storage.single_reads += 1
    return x._storage.single_reads > _FREE_SINGLE_READS + whole // _ELEMENTS_PER_SINGLE_READ


def brought_to(backend: Backend, x: H) -> H:
    """An array that work on a back end can read: a copy, if one side is movable and the other stays on the GPU."""
    own = x._storage.backend
    if own is backend or own.is_host == backend.is_host or own.symbolic or backend.symbolic:
        return x
    values = np.array(own.download(data_off_tape(x)), order="C")
    return from_data(type(x), backend, backend.upload(values), x._shape, x._dtype)


class Recording:
    """One operation on its way into the graph. The caller holds the lock."""

    __slots__ = ("backend", "operands", "shared", "waits")

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.operands: list[Operand] = []
        self.shared: list[Node] = []
        self.waits = False

    def node(self, operand: Operand) -> Node:
        if State.tapes:
            self.operands.append(operand)
        if isinstance(operand, np.ndarray):
            node = Node(SCALAR, operand.dtype, ())
            node.data = operand
            return node
        if operand._storage.backend is not self.backend:
            operand = brought_to(self.backend, operand)
        storage = operand._storage
        if (base := storage.node) is not None:
            if base.kind is TASK:
                evaluate_storages([storage])
            elif _is_read_piecemeal(operand, base):
                evaluate_for_host([storage])
            else:
                self.waits = True
                return _pending_view(operand, base)
        is_shared = storage.sharers and storage.is_shared()
        node = load(operand)
        if is_shared:
            block = sharing.open_block()
            if block is None:
                self.shared.append(node)
            else:
                block.defer(self.backend, node)
        return node

    def finish(self, cls: type[H], node: Node, elements: int) -> H:
        """The array of a new node that goes through this many elements."""
        if not self.operands:
            return self._array_of(cls, node, elements)
        # Computing the node erases these.
        kind, detail = node.kind, (node.attr, [each.dtype for each in node.inputs])
        result = self._array_of(cls, node, elements)
        Hooks.note(kind, detail, self.operands, result)
        return result

    def _array_of(self, cls: type[H], node: Node, elements: int) -> H:
        backend = self.backend
        if backend.symbolic:
            return from_node(cls, backend, node)
        if 0 in node.shape:
            return allocate(cls, backend, node.shape, node.dtype)
        if node.weight > caps.MAX_NODES:
            caps.shrink(backend, node)
        result = from_node(cls, backend, node)
        if not self.waits and is_small(backend, elements):
            for each in (*node.inputs, node):
                if each.kind is not LOAD and each.kind is not SCALAR:
                    if unfused.matches_kernel(each):
                        unfused.evaluate([each])
                    else:
                        evaluate_nodes(backend, [each])
        elif not may_wait():
            evaluate_nodes(backend, [node])
        elif self.shared:
            if State.copy_ratio * sum(map(hazards.copied_bytes, self.shared)) < node.nbytes:
                for each in self.shared:
                    hazards.detach(backend, each)
            else:
                evaluate_nodes(backend, [node])
        caps.audit_if_due()
        return result


def converted(node: Node, dtype: DType) -> Node:
    return node if node.dtype is dtype else Node(APPLY, dtype, node.shape, (node,), CAST)


def elementwise(
    cls: type[H],
    backend: Backend,
    op: Op,
    operands: Sequence[Operand],
    operand_dtypes: Sequence[DType],
    shape: Shape,
    dtype: DType,
) -> H:
    """Apply an op to operands that broadcast to `shape`, after casting each array to its `operand_dtypes`."""
    with LOCK:
        recording = Recording(backend)
        inputs = tuple([converted(recording.node(x), each) for x, each in zip(operands, operand_dtypes)])
        return recording.finish(cls, Node(APPLY, dtype, shape, inputs, op), math.prod(shape))


def cast(x: H, dtype: DType) -> H:
    """A C-contiguous copy in any dtype."""
    return elementwise(type(x), x._storage.backend, CAST, (x,), (x._dtype,), x._shape, dtype)


def copy_off_tape(cls: type[H], x: Handle) -> H:
    """A copy that no tape hears of. Unless it is small, it takes no memory until its source is written."""
    storage, size = x._storage, math.prod(x._shape)
    with LOCK:
        if storage.node is None and is_small(storage.backend, size):
            return from_data(cls, storage.backend, window(x).copy(), x._shape, x._dtype)
        recording = Recording(storage.backend)
        return recording._array_of(cls, Node(APPLY, x._dtype, x._shape, (recording.node(x),), CAST), size)


def load_under_copy(storage: Storage) -> Node | None:
    """The load of C-contiguous memory that a storage is waiting to be a plain copy of, if that is all it waits for."""
    node = copy = storage.node
    while node is not None and copy is not None and (node.dtype, node.shape) == (copy.dtype, copy.shape):
        kind, attr, inputs = node.kind, node.attr, node.inputs
        if kind is LOAD:
            return node if is_c_contiguous(node.shape, node.strides) else None
        node = inputs[0] if attr is CAST and inputs else None
    return None


def full(cls: type[H], backend: Backend, value: NDArray, shape: Shape) -> H:
    return elementwise(cls, backend, CAST, (value,), (value.dtype,), shape, value.dtype)


def iota(cls: type[H], backend: Backend, shape: Shape, strides: Shape, dtype: DType) -> H:
    """Each element's indices, weighted by `strides` and summed, in an integer dtype that holds them."""
    with LOCK:
        return Recording(backend).finish(cls, Node(IOTA, dtype, shape, (), None, strides), math.prod(shape))


def concat(pieces: Sequence[H], axis: int, shape: Shape, dtype: DType) -> H:
    """Join from 1 to `MAX_PIECES` arrays, casting them to `dtype`. `writes.concat` takes any number."""
    with LOCK:
        recording = Recording(pieces[0]._storage.backend)
        for storage in () if recording.backend.symbolic else [piece._storage for piece in pieces]:
            if (node := storage.node) is not None and node.joins >= caps.MAX_JOINS:
                evaluate_storages([storage])
        inputs = tuple([converted(recording.node(piece), dtype) for piece in pieces if piece._shape[axis]])
        return recording.finish(type(pieces[0]), Node(CONCAT, dtype, shape, inputs, axis), math.prod(shape))


def gather(x: H, indices: Sequence[Handle], axes: Sequence[int | None], shape: Shape) -> H:
    """Read `x` at computed positions.

    Axis k of `x` is indexed by the position along axis `axes[k]` of the result, which has its size. Where
    that is None, it is indexed by the next of `indices`: integer arrays that broadcast to `shape`, whose
    values the caller has checked to lie in `[-size, size)`.
    """
    with LOCK:
        recording = Recording(x._storage.backend)
        inputs = (recording.node(x), *map(recording.node, indices))
        return recording.finish(
            type(x), Node(GATHER, x._dtype, shape, inputs, _interned(tuple(axes))), math.prod(shape)
        )


def _positions_node(shape: Shape, axes: Shape, dtype: DType) -> Node:
    """Each element's number among those along `axes`."""
    steps = dict(zip(axes, c_strides(tuple([shape[axis] for axis in axes]))))
    return Node(IOTA, dtype, shape, (), None, tuple([steps.get(axis, 0) for axis in range(len(shape))]))


def reduce(
    reduction: Reduction,
    elements: Sequence[H],
    axes: Shape,
    shape: Shape,
    *,
    parameters: Sequence[NDArray] = (),
    cast_to: DType | None = None,
    positions: DType | None = None,
) -> H:
    """Reduce arrays of one shape over sorted `axes`. `shape` is the result's, with or without those axes.

    The first array is cast to `cast_to` on the way. With `positions`, the reducer also gets each element's
    number among the reduced ones, in C order.
    """
    x = elements[0]
    size = math.prod(x._shape)
    with LOCK:
        recording = Recording(x._storage.backend)
        inputs = [recording.node(operand) for operand in elements]
        inputs[0] = converted(inputs[0], cast_to or x._dtype)
        if positions is not None:
            inputs.append(_positions_node(x._shape, axes, positions))
        attr = _interned((reduction, axes, len(inputs)))
        inputs += map(recording.node, parameters)
        node = Node(REDUCE, reduction.dtype, shape, tuple(inputs), attr, strides_of(x))
        return recording.finish(type(x), node, max(size, math.prod(shape)))


def scan(reduction: Reduction, x: H, axis: int) -> H:
    """The inclusive scan along an axis, after a cast to the reduction's dtype."""
    if x._shape[axis] <= 1:
        return cast(x, reduction.dtype)
    with LOCK:
        recording = Recording(x._storage.backend)
        inputs = (converted(recording.node(x), reduction.dtype),)
        node = Node(SCAN, reduction.dtype, x._shape, inputs, _interned((reduction, axis)))
        return recording.finish(type(x), node, math.prod(x._shape))
