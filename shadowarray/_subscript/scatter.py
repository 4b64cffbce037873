"""Assignment through integer arrays, as one of a back end's routines."""

from __future__ import annotations

from .._calls import library
from .._core import LOCK
from .._ir import dtypes
from .._ir.dtypes import Shape
from .._runtime import record, writes
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import Array, strides_of
from .._standard.manipulation import flip
from .selection import Selection


def scatter(selection: Selection, indices: list[Array], shape: Shape, value: Array) -> None:
    """Write at checked `indices`, which broadcast to `shape`. `value` has every axis of the selection."""
    view, place, backend = selection.view, selection.place, selection.view._storage.backend
    end = place + len(indices)
    # A routine can write only where strides ascend, so the other axes are reversed on both sides.
    backwards = [axis for axis, stride in enumerate(strides_of(view)) if stride < 0]
    shift = len(shape) - len(indices)
    value = flip(
        value, axis=tuple([axis + shift * (axis >= end) for axis in backwards if not place <= axis < end])
    )
    # Copies, which cannot overlap the target.
    copies = [record.cast(value, view._dtype), *(record.cast(each, dtypes.int64) for each in indices)]
    evaluate_storages([each._storage for each in copies])
    source, *positions = library.operands_of(copies)
    positions = [~each if axis in backwards else each for axis, each in enumerate(positions, place)]
    repeats = any(array._dtype is not dtypes.bool_ for array in selection.arrays)
    with LOCK:
        data = writes.writable_data(flip(view, axis=tuple(backwards)))
        backend.claim(data)
        target = backend.to_library(data)
        backend.run_routine("assignment", lambda lib: lib.scatter(target, place, positions, source, repeats))
