"""Checking a key that has arrays, lists or bools, and finding what it selects by NumPy's rules."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from .._backends.base import Backend
from .._calls import checks, operands
from .._ir import dtypes
from .._ir.dtypes import KIND, NDArray, Shape
from .._runtime.handle import Array
from .._standard.indexing import check_bounds
from .._standard.manipulation import moveaxis, reshape
from .._standard.searching import nonzero
from .basic import basic_view


class Selection(NamedTuple):
    """A key, split into the `view` that its slices and integers give and the `arrays` that index that.

    The arrays index adjacent axes of the view, from `place` on. `axes` has the number, in the indexed array,
    of the first axis of each.
    """

    view: Array
    place: int
    arrays: list[Array]
    axes: list[int]

    @property
    def before(self) -> Shape:
        return self.view._shape[: self.place]

    @property
    def after(self) -> Shape:
        return self.view._shape[self.place + sum(map(_axes_indexed_by, self.arrays)) :]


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
    selection = Selection(
        moveaxis(view, tuple(view_axes), tuple(range(place, place + len(view_axes)))), place, arrays, axes
    )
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


def checked_indices(selection: Selection) -> tuple[list[Array], Shape]:
    """For each indexed axis, integers that lie within it; and the shape that they broadcast to."""
    indices: list[Array] = []
    unchecked = []
    for array, axis in zip(selection.arrays, selection.axes):
        if array._dtype is dtypes.bool_:
            indices += nonzero(array)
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
