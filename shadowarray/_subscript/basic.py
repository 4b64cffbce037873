"""`x[key]` for integers, slices, `...` and None, which give views."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._calls import checks
from .._ir.dtypes import KIND
from .._runtime import record, writes
from .._runtime.handle import Array, Handle, strides_of, view

_KNOWN_KEYS = (Handle, int, slice, np.ndarray, np.generic)


def _is_array_key(key: object) -> bool:
    if isinstance(key, Handle):
        # Our scalars are 0-d arrays, and an integer one must give a view as NumPy's scalars do.
        return bool(key._shape) or KIND[key._dtype] not in "iu"
    return isinstance(key, np.ndarray | list | tuple | range | bool | np.bool_) or is_foreign_array(key)


def is_foreign_array(key: object) -> bool:
    return not isinstance(key, _KNOWN_KEYS) and hasattr(key, "__array__")


def basic_view(x: Array, keys: tuple[Any, ...]) -> Array | None:
    """The view that a key selects, or None if the key has arrays, lists or bools."""
    shape, strides = x._shape, strides_of(x)
    indexed, ellipses = len(keys), 0
    for key in keys:
        if type(key) is not int and type(key) is not slice:
            if key is None or key is ...:
                indexed -= 1
                ellipses += key is ...
            elif _is_array_key(key):
                return None
    if ellipses > 1:
        raise IndexError("indexing: a key can have only one ellipsis (...).")
    if indexed > len(shape):
        raise IndexError(f"indexing: got {indexed} indices for an array of shape {shape}.")
    new_shape: list[int] = []
    new_strides: list[int] = []
    offset, axis = x._offset, 0
    for key in keys:
        if type(key) is slice:
            try:
                start, stop, step = key.indices(shape[axis])
            except (TypeError, ValueError) as error:
                raise type(error)(f"indexing: bad slice {key}: {error}.") from None
            size = len(range(start, stop, step))
            new_shape.append(size)
            new_strides.append(strides[axis] * step if size > 1 else strides[axis])
            offset += start * strides[axis] if size else 0
            axis += 1
        elif key is None:
            new_shape.append(1)
            new_strides.append(0)
        elif key is ...:
            end = axis + len(shape) - indexed
            new_shape += shape[axis:end]
            new_strides += strides[axis:end]
            axis = end
        else:
            offset += _position(key, shape[axis], axis) * strides[axis]
            axis += 1
    result = view(x, (*new_shape, *shape[axis:]), (*new_strides, *strides[axis:]), offset)
    if len(result._shape) > checks.MAX_AXES:
        raise IndexError(f"indexing: an array has at most {checks.MAX_AXES} axes, got {len(result._shape)}.")
    return result


def _position(key: Any, size: int, axis: int) -> int:
    try:
        index = operator.index(key)
    except TypeError:
        raise IndexError(
            f"indexing: {key!r} is no index. Use integers, slices, ..., None, or integer or bool arrays."
        ) from None
    if not -size <= index < size:
        raise IndexError(f"indexing: index {index} is out of bounds for axis {axis} with size {size}.")
    return index % size


def assign_to_view(target: Array, source: record.Operand) -> None:
    if isinstance(source, Handle) and source._shape != target._shape:
        spare = len(source._shape) - len(target._shape)
        # As in NumPy, the value may have more axes than the target, if those have size 1.
        if spare > 0 and set(source._shape[:spare]) == {1}:
            source = view(source, source._shape[spare:], strides_of(source)[spare:], source._offset)
        checks.check_broadcasts_to(source._shape, target._shape, "assignment")
    writes.assign(target, source, held=(source,))
