"""Checking a key that has arrays, lists or bools, and finding what it selects by NumPy's rules."""

from __future__ import annotations

import operator
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from .._backends.base import Backend
from .._backends.movable import Movable
from .._calls import checks, operands
from .._core import State
from .._ir import dtypes
from .._ir.dtypes import KIND, NDArray, Shape
from .._runtime.evaluate import data_off_tape
from .._runtime.handle import Array
from .._standard.indexing import check_bounds
from .._standard.manipulation import moveaxis, reshape
from .._standard.searching import nonzero
from .basic import basic_view

_RECENT_MASKS: deque[tuple[Any, tuple[Array, ...]]] = deque(maxlen=8)


class Selection(NamedTuple):
    """A key, split into the `view` that its slices and integers give and the `arrays` that index that.

    The arrays index adjacent axes of the view, from `place` on. `axes` has the number, in the indexed array,
    of the first axis of each. `before` and `after` are the sizes of the view's other axes.
    """

    view: Array
    place: int
    arrays: list[Array]
    axes: list[int]
    before: Shape
    after: Shape


def parse_list(key: Any) -> NDArray:
    try:
        parsed = operands.parse_nested(key, None, "indexing")
    except (TypeError, OverflowError):
        raise IndexError(
            "indexing: a list in a key must hold only integers of 64 bits, or only bools."
        ) from None
    return parsed if parsed.size else parsed.astype(dtypes.int64)


def _normalised(key: Any, x: Array) -> Any:
    """An array on the device of `x` for what is like one, an int for a single integer, or else the key."""
    backend: Backend = x._storage.backend
    if isinstance(key, list | tuple | range):
        key = parse_list(key)
    elif isinstance(key, bool | np.bool_):
        key = np.array(key)
    elif not isinstance(key, Array | np.ndarray):
        return key
    kind = KIND.get(key.dtype, key.dtype.kind)
    if kind not in "biu":
        raise IndexError(f"indexing: an array in a key must hold integers or bools, got dtype {key.dtype}.")
    if kind != "b" and key.ndim == 0:
        return operator.index(key)
    operands.common_backend((x, key), "indexing")
    return operands.as_array(key, "indexing", backend)


def _axes_indexed_by(key: Any) -> int:
    if isinstance(key, Array) and key._dtype is dtypes.bool_:
        return key.ndim
    return 0 if key is None or key is ... else 1


def select(x: Array, given: tuple[Any, ...]) -> Selection:
    """Check all of a key but the values in its arrays."""
    keys = [_normalised(key, x) for key in given]
    skipped = max(x.ndim - sum(map(_axes_indexed_by, keys)), 0)
    basic: list[Any] = []
    arrays, axes = [], []
    view_axes: list[int] = []
    advanced = []  # The place in the key and in the view of each array and, as NumPy has it, each integer.
    axis = view_axis = 0
    for number, key in enumerate(keys):
        consumed = made = skipped if key is ... else _axes_indexed_by(key)
        if isinstance(key, Array):
            # A single bool masks a new axis of size 1.
            basic += [slice(None)] * consumed or [None]
            made = consumed or 1
            arrays.append(key if consumed else reshape(key, (1,)))
            axes.append(axis)
            view_axes += range(view_axis, view_axis + made)
        else:
            basic.append(key)
            made = 1 if key is None else made if key is ... or type(key) is slice else 0
        if not (key is None or key is ... or type(key) is slice):
            advanced.append((number, view_axis))
        axis, view_axis = axis + consumed, view_axis + made
    view = basic_view(x, tuple(basic))
    assert view is not None
    adjacent = advanced[-1][0] - advanced[0][0] < len(advanced)
    place = advanced[0][1] if adjacent else 0
    end = place + len(view_axes)
    if view_axes != list(range(place, end)):
        view = moveaxis(view, tuple(view_axes), tuple(range(place, end)))
    selection = Selection(view, place, arrays, axes, view._shape[:place], view._shape[end:])
    _check_masks(selection)
    return selection


def _check_masks(selection: Selection) -> None:
    at = selection.place
    for array, axis in zip(selection.arrays, selection.axes):
        sizes = selection.view._shape[at : at + _axes_indexed_by(array)]
        if array._dtype is dtypes.bool_ and any(a not in (0, b) for a, b in zip(array._shape, sizes)):
            raise IndexError(
                f"indexing: a mask of shape {array.shape} does not match the sizes {sizes} at axis {axis}."
            )
        at += len(sizes)


def _positions_in(mask: Array) -> tuple[Array, ...]:
    """`nonzero`, for reading only. A simulation uses the same small masks at each step, so a GPU keeps theirs."""
    backend = mask._storage.backend
    if type(backend) is not Movable or mask.size >= State.large or mask._storage.is_away:
        return nonzero(mask)
    key = type(mask), backend, mask._shape, data_off_tape(mask).tobytes()
    for known, positions in list(_RECENT_MASKS):
        if known == key:
            return positions
    _RECENT_MASKS.appendleft((key, positions := nonzero(mask)))
    return positions


def checked_indices(selection: Selection) -> tuple[list[Array], Shape]:
    """For each indexed axis, integers that lie within it; and the shape that they broadcast to."""
    indices: list[Array] = []
    unchecked = []
    for array, axis in zip(selection.arrays, selection.axes):
        if array._dtype is dtypes.bool_:
            indices += _positions_in(array)
        else:
            unchecked.append((array, axis, selection.view._shape[selection.place + len(indices)]))
            indices.append(array)
    try:
        shape = checks.broadcast_shape([each._shape for each in indices], "indexing")
    except ValueError as error:
        raise IndexError(str(error)) from None
    whole = selection.before + shape + selection.after
    if len(whole) > checks.MAX_AXES:
        raise IndexError(f"indexing: an array has at most {checks.MAX_AXES} axes, got {len(whole)}.")
    checks.check_storable(whole, selection.view._dtype, "indexing")
    for array, axis, size in () if 0 in shape else unchecked:
        check_bounds(array, axis, size, "indexing")
    return indices, shape
