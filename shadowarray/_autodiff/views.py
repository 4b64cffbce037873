"""The transpose of a view: putting the gradient of some elements of a variable in their places."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from .._ir.dtypes import DType, Shape
from .._ir.layout import c_strides
from .._runtime import record, writes
from .._runtime.handle import Array, strides_of, view
from .._standard import statistics
from .._standard.manipulation import reshape, with_size

# The shape, strides, offset and dtype of distinct elements, with strides that are positive and descend.
Part: TypeAlias = tuple[Shape, Shape, int, DType]


def parts_of(g: Array, strides: Shape, offset: int, dtype: DType) -> Iterator[tuple[Part, Array]]:
    """The gradient of a view with these strides, as that of parts which do not overlap themselves."""
    repeated = tuple([axis for axis, stride in enumerate(strides) if not stride and g._shape[axis] > 1])
    if repeated:
        g = statistics.sum(g, axis=repeated, keepdims=True)
    start, axes = g._offset, []
    for size, stride, own in zip(g._shape, strides, strides_of(g)):
        if size > 1 and stride < 0:
            offset, start, stride, own = offset + (size - 1) * stride, start + (size - 1) * own, -stride, -own
        if size > 1:
            axes.append((stride, size, own))
    axes.sort(key=lambda axis: -axis[0])
    return _without_overlaps(g, axes, offset, start, dtype)


def _without_overlaps(
    g: Array, axes: list[tuple[int, int, int]], offset: int, start: int, dtype: DType
) -> Iterator[tuple[Part, Array]]:
    covered = 0
    for at in reversed(range(len(axes))):
        stride, size, _ = axes[at]
        if stride <= covered:
            # Sliding windows: the shorter of the two axes is taken one position at a time.
            at += axes[at + 1][1] < size
            stride, size, own = axes[at]
            for position in range(size):
                rest = axes[:at] + axes[at + 1 :]
                yield from _without_overlaps(
                    g, rest, offset + position * stride, start + position * own, dtype
                )
            return
        covered += stride * (size - 1)
    strides, shape, own_strides = zip(*axes) if axes else ((), (), ())
    yield (shape, strides, offset, dtype), view(g, shape, own_strides, start)


class Box(NamedTuple):
    """A range along each axis of a variable, once that has been reshaped to `frame`."""

    frame: Shape
    starts: Shape
    sizes: Shape


@lru_cache(maxsize=1024)
def box_of(part: Part, shape: Shape, dtype: DType) -> Box | None:
    """None for what is no box in any shape, such as a diagonal or the real parts."""
    sizes, strides, offset, part_dtype = part
    total = math.prod(shape)
    if part_dtype is not dtype:
        return None
    if math.prod(sizes) == total:
        return Box(shape, (0,) * len(shape), shape)
    pairs = list(pairwise((total, *strides, 1)))
    own = () if any(a % b for a, b in pairs) else [a // b for a, b in pairs]
    for frame in (shape, tuple([size for size in own if size > 1])):
        along = dict(zip(strides, sizes))
        extents = [along.pop(step, 1) if size > 1 else 1 for size, step in zip(frame, c_strides(frame))]
        starts = [offset // step % size for size, step in zip(frame, c_strides(frame))]
        if frame and not along and all(a + n <= size for a, n, size in zip(starts, extents, frame)):
            return Box(frame, tuple(starts), tuple(extents))
    return None


def zeros_beside(g: Array, shape: Shape, dtype: DType | None = None) -> Array:
    return record.full(type(g), g._storage.backend, np.zeros((), dtype or g._dtype), shape)


def _joined(pieces: Sequence[tuple[int, Array]], axis: int, size: int) -> Array:
    """Arrays at ascending places along an axis, with zeros in the gaps."""
    first, filled, end = pieces[0][1], [], 0
    for start, piece in [*pieces, (size, None)]:
        if start > end:
            filled.append(zeros_beside(first, with_size(first._shape, axis, start - end)))
        if piece is not None:
            filled.append(piece)
            end = start + piece._shape[axis]
    return writes.concat(filled, axis, with_size(first._shape, axis, size), first._dtype)


def padded(boxes: Sequence[tuple[Box, Array]], shape: Shape) -> Iterator[Array]:
    """Arrays of a variable's shape that add up to some boxes. They fuse, and boxes that lie in a row share one."""
    rows: dict[tuple[int, Box], list[tuple[int, Array]]] = {}
    for box, g in sorted(boxes, key=lambda each: each[0].starts):
        frame, starts, sizes = box
        axis = next(axis for axis, size in enumerate(sizes) if size != frame[axis])
        row = rows.setdefault((axis, Box(frame, with_size(starts, axis, 0), with_size(sizes, axis, 0))), [])
        if row and row[-1][0] + row[-1][1]._shape[axis] > starts[axis]:
            yield _padded_row([(starts[axis], reshape(g, sizes))], axis, box, shape)
        else:
            row.append((starts[axis], reshape(g, sizes)))
    for (axis, box), row in rows.items():
        yield _padded_row(row, axis, box, shape)


def _padded_row(pieces: Sequence[tuple[int, Array]], axis: int, box: Box, shape: Shape) -> Array:
    g = _joined(pieces, axis, box.frame[axis])
    for later in range(axis + 1, len(box.frame)):
        if box.sizes[later] != box.frame[later]:
            g = _joined([(box.starts[later], g)], later, box.frame[later])
    return reshape(g, shape)
