"""`x[key]` for keys with integer or bool arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from .._backends.base import Backend, Data
from .._backends.cpu import numpy as numpy_backend
from .._backends.movable import Movable
from .._backends.profiling import fallback
from .._calls import checks, dispatch, library, operands
from .._core import LOCK, State
from .._ir import dtypes
from .._ir.dtypes import DType, NDArray, Shape
from .._runtime import hazards, record, writes
from .._runtime.evaluate import data_of, evaluate_storages
from .._runtime.handle import Array, Handle, strides_of
from .._runtime.placement import ROUTINE_COST, is_away, is_far, on_gpu
from .._runtime.run_now import is_small_and_computed
from .._standard.manipulation import flip, reshape, with_size
from . import selection
from .basic import assign_to_view

_GREATEST_INDEX = (1 << 63) - 1
_REFUSALS = (IndexError, ValueError, TypeError, OverflowError)


def _takes_as_is(x: Array, keys: tuple[Any, ...]) -> bool:
    """Whether an array's data can be indexed by a key, which is then read as it is meant."""
    backend = x._storage.backend
    return (
        backend.takes_numpy_keys
        and not is_far(x)
        and not any(
            not key._storage.backend.is_host or is_far(key)
            if isinstance(key, Handle)
            else operands.is_masked(type(key))
            for key in keys
        )
    )


def _numpy_key(key: Any) -> Any:
    """One part of a key, for NumPy to index with."""
    if isinstance(key, Handle):
        key = data_of(key)
        if key.dtype is dtypes.bool_:
            return key
    elif isinstance(key, list | tuple | range):
        key = selection.parse_list(key)
    elif not isinstance(key, np.ndarray):
        return key
    if key.dtype.kind == "u" and key.itemsize == 8:
        # NumPy would wrap the greatest values round to valid negative ones.
        key = np.minimum(key, _GREATEST_INDEX)
    # NumPy visits positions in memory order, which decides the winner among repeated ones.
    return np.asarray(key, order="C")


def _is_mask(key: Any) -> bool:
    return isinstance(key, Handle | np.ndarray) and key.dtype == dtypes.bool_  # type: ignore[union-attr]


def get_item(x: Array, keys: tuple[Any, ...]) -> Array:
    """A copy of what a key selects. A read through integers is checked now, and then fuses."""
    is_lone_mask = len(keys) == 1 and _is_mask(keys[0])
    if (is_lone_mask or is_small_and_computed(x)) and _takes_as_is(x, keys):
        try:
            return library.on_numpy(x, "indexing", data_of(x).__getitem__, tuple(map(_numpy_key, keys)))
        except _REFUSALS:
            # Our own checks say better what is wrong.
            selection.checked_indices(selection.select(x, keys))
            raise
    chosen = selection.select(x, keys)
    return gathered(chosen) if chosen.arrays else record.cast(chosen.view, x._dtype)


def gathered(chosen: selection.Selection) -> Array:
    indices, shape = selection.checked_indices(chosen)
    whole, trailing = chosen.before + shape + chosen.after, len(chosen.after)
    axes = [*range(chosen.place), *[None] * len(indices), *range(len(whole) - trailing, len(whole))]
    aligned = [reshape(each, each._shape + (1,) * trailing) for each in indices]
    return record.gather(chosen.view, aligned, axes, whole)


def set_item(x: Array, keys: tuple[Any, ...], value: record.Operand) -> None:
    """Write a value from `operands.assignable`. Where a position repeats, the last value wins."""
    is_direct = _takes_as_is(x, keys) and not (
        is_away(x._storage) and math.prod(x._storage.shape) >= State.large
    )
    if is_direct and is_small_and_computed(x):
        _write_on_numpy(x, keys, value)
        return
    chosen = _checked_selection(x, keys, value)
    if not chosen.arrays:
        assign_to_view(chosen.view, value)
    elif _written_as_where(chosen, value):
        pass
    elif is_direct:
        _write_on_numpy(x, keys, value)
    else:
        indices, index_shape = _checked_positions(chosen, value)
        whole = chosen.before + index_shape + chosen.after
        if 0 not in whole:
            source = operands.as_array(value, "assignment", x._storage.backend)
            _scatter(chosen, indices, index_shape, reshape(source, _aligned(source._shape, len(whole))))


def _shape_of(value: record.Operand) -> Shape:
    return value._shape if isinstance(value, Handle) else value.shape


def _checked_selection(x: Array, keys: tuple[Any, ...], value: record.Operand) -> selection.Selection:
    chosen, shape = selection.select(x, keys), _shape_of(value)
    if len(keys) == 1 and _is_mask(keys[0]) and keys[0].ndim == x.ndim and len(shape) > 1:
        raise TypeError(
            f"assignment: through a mask of every axis, the value takes at most one, got shape {shape}."
        )
    return chosen


def _checked_positions(chosen: selection.Selection, value: record.Operand) -> tuple[list[Array], Shape]:
    indices, shape = selection.checked_indices(chosen)
    whole = chosen.before + shape + chosen.after
    checks.check_broadcasts_to(_without_spare_axes(_shape_of(value), len(whole)), whole, "assignment")
    return indices, shape


def _without_spare_axes(shape: Shape, ndim: int) -> Shape:
    """As in NumPy, a value may have more axes than what is selected, if those have size 1."""
    spare = max(len(shape) - ndim, 0)
    return shape[spare:] if math.prod(shape[:spare]) == 1 else shape


def _aligned(shape: Shape, ndim: int) -> Shape:
    return (1,) * (ndim - len(shape)) + _without_spare_axes(shape, ndim)


def _written_as_where(chosen: selection.Selection, value: record.Operand) -> bool:
    """Write through a lone mask a value that is the same at all its positions. Nothing need be evaluated."""
    view, place, mask = chosen.view, chosen.place, chosen.arrays[0]
    if (
        len(chosen.arrays) > 1
        or mask._dtype is not dtypes.bool_
        or not mask.size
        or view._storage.is_shared()
    ):
        return False
    if isinstance(value, Array):
        one = (*chosen.before, 1, *chosen.after)
        shape = _aligned(value._shape, len(one))
        if len(shape) != len(one) or any(size not in (1, limit) for size, limit in zip(shape, one)):
            return False
        value = reshape(value, with_size(shape, place, *(1,) * mask.ndim))
    dispatch.write_where(view, reshape(mask, mask._shape + (1,) * len(chosen.after)), value)
    return True


def _apart(x: Array, dtype: DType, target: Array) -> Array:
    """An array's values in a dtype, densely in memory that cannot overlap a target."""
    storage, other = x._storage, target._storage
    is_apart = storage is not other and storage.backend is other.backend and not storage.sharers
    return x if is_apart and x._dtype is dtype and x._strides is None else record.cast(x, dtype)


def _scatter(chosen: selection.Selection, indices: list[Array], shape: Shape, value: Array) -> None:
    """Write at checked `indices`, which broadcast to `shape`. `value` has every axis of the selection."""
    view, place, backend = chosen.view, chosen.place, chosen.view._storage.backend
    end = place + len(indices)
    # A routine can write only where strides ascend, so the other axes are reversed on both sides.
    backwards = [axis for axis, stride in enumerate(strides_of(view)) if stride < 0]
    if backwards:
        shift = len(shape) - len(indices)
        others = [axis + shift * (axis >= end) for axis in backwards if not place <= axis < end]
        value, view = flip(value, axis=tuple(others)), flip(view, axis=tuple(backwards))
    repeats = any(array._dtype is not dtypes.bool_ for array in chosen.arrays)
    copies = [_apart(value, view._dtype, view), *[_apart(each, dtypes.int64, view) for each in indices]]
    evaluate_storages([each._storage for each in copies])

    def write(device: Backend, data: Data, given: Iterable[Any]) -> None:
        source, *positions = given
        positions = [~each if axis in backwards else each for axis, each in enumerate(positions, place)]
        device.claim(data)
        target = device.to_library(data)
        name = "assignment" if repeats else "masked write"
        device.run_routine(name, lambda lib: lib.scatter(target, place, positions, source, repeats))

    with LOCK:
        if type(backend) is Movable and is_away(view._storage):
            evaluate_storages([view._storage])
            hazards.release_readers(view)
            size = max([math.prod(each._shape) for each in copies])
            if views := on_gpu(backend, [view, *copies], size, ROUTINE_COST * size, view):
                gpu = backend.gpu
                with suppress(MemoryError):
                    gpu.on_first_stream(write, gpu, views[0], map(gpu.to_library, views[1:]))
                    return
        given = library.operands_of(copies, backend)
        write(backend, writes.writable_data(view), given)


def _write_on_numpy(x: Array, keys: tuple[Any, ...], value: record.Operand) -> None:
    source: NDArray = data_of(value) if isinstance(value, Handle) else value
    try:
        parts = list(map(_numpy_key, keys))
        with LOCK:
            data = writes.writable_data(x)
            if (
                source.dtype is not x._dtype
                or not source.flags.c_contiguous
                or np.may_share_memory(source, data)
            ):
                source = numpy_backend.cast(source, x._dtype)
            for number, part in enumerate(parts):
                if type(part) is np.ndarray and np.may_share_memory(part, data):
                    parts[number] = part.copy()
            fallback("assignment", data.__setitem__, tuple(parts), source)
    except _REFUSALS:
        # Nothing has been written, and our own checks say better what is wrong.
        _checked_positions(_checked_selection(x, keys, value), value)
        raise
