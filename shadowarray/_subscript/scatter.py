"""Assignment through integer arrays on the devices that PyTorch runs."""

from __future__ import annotations

import math
from typing import Any

from .._backends import profiling
from .._calls import library
from .._core import LOCK
from .._ir import dtypes
from .._ir.dtypes import Shape
from .._runtime import record, writes
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import Array, strides_of
from .._standard.manipulation import flip
from .selection import Selection


def _as_bits(lib: Any, tensor: Any) -> Any:
    """A view in a dtype that PyTorch can index."""
    size = tensor.element_size()
    return tensor if size > 8 else tensor.view(getattr(lib, f"int{8 * size}"))


def _last_occurrences(lib: Any, indices: list[Any], sizes: Shape) -> Any:
    """For each entry of some flat lists of positions, the last entry that has the same position."""
    flat = 0
    for index, size in zip(indices, sizes):
        flat = flat * size + index % size
    order = lib.argsort(flat, stable=True)
    return order[lib.searchsorted(lib.take(flat, order), flat, side="right") - 1]


def scatter(selection: Selection, indices: list[Array], shape: Shape, value: Array) -> None:
    """Write at checked `indices`, which broadcast to `shape`. `value` has every axis of the selection."""
    view, place, before, after = selection.view, selection.place, selection.before, selection.after
    end = place + len(indices)
    backend: Any = view._storage.backend
    # PyTorch has no negative strides, so those axes are reversed on both sides.
    backwards = [axis for axis, stride in enumerate(strides_of(view)) if stride < 0]
    shift = len(shape) - len(indices)
    value = flip(
        value, axis=tuple([axis + shift * (axis >= end) for axis in backwards if not place <= axis < end])
    )
    # Copies, which cannot overlap the target.
    copies = [record.cast(value, view._dtype), *(record.cast(each, dtypes.int64) for each in indices)]
    evaluate_storages([each._storage for each in copies])
    source, *positions = map(library.native, copies)
    lib = library.namespace_of(backend)
    positions = [~each if axis in backwards else each for axis, each in enumerate(positions, place)]
    source = _as_bits(lib, source)
    may_repeat = any(array._dtype is not dtypes.bool_ for array in selection.arrays)
    if may_repeat and math.prod(value._shape[place : place + len(shape)]) > 1:
        # Writes to one element race, so all get the last value. Dropping the others would wait for their count.
        positions = [each.expand(shape).reshape(-1) for each in positions]
        last = _last_occurrences(lib, positions, view._shape[place:end])
        source = source.expand(before + shape + after).reshape(*before, -1, *after).index_select(place, last)
    with LOCK:
        data = writes.writable_data(flip(view, axis=tuple(backwards)))
        backend.claim(data)
        write, key = (
            _as_bits(lib, backend.to_torch(data)).__setitem__,
            (slice(None),) * place + tuple(positions),
        )
        profiling.on_device("library", "assignment", backend.synchronize, write, key, source)
