"""The manipulation functions that build a new array from pieces or repeats. They all fuse."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls import checks, library, operands
from .._calls.operands import as_array
from .._calls.routes import native
from .._ir import dtypes
from .._ir.dtypes import Shape
from .._ir.layout import c_strides
from .._runtime import record, writes
from .._runtime.evaluate import data_of
from .._runtime.handle import Array, strides_of, view
from .._runtime.run_now import is_small
from .._runtime.sharing import Unchanged
from .._runtime.tracking import is_tracked
from . import statistics
from .indexing import gather_along, value_range
from .manipulation import reshape, slice_along, with_size


def _as_pieces(arrays: Sequence[Array], function: str) -> list[Array]:
    if not isinstance(arrays, Sequence) and not getattr(arrays, "ndim", 0):
        raise TypeError(f"{function}: expected a list or tuple of arrays, got {type(arrays).__name__}.")
    if len(arrays) == 0:
        raise ValueError(f"{function}: give at least one array.")
    return operands.as_arrays(list(arrays), function)


def joined(pieces: Sequence[Array], axis: int, function: str) -> Array:
    """`concat` of arrays on one device, along a checked axis of the first."""
    first = pieces[0]._shape
    others = with_size(first, axis)
    for piece in pieces:
        if len(piece._shape) != len(first) or with_size(piece._shape, axis) != others:
            raise ValueError(f"{function}: shapes {first} and {piece._shape} may differ only in axis {axis}.")
    shape = with_size(first, axis, sum([piece._shape[axis] for piece in pieces]))
    dtype = operands.promoted_dtype(pieces)
    checks.check_storable(shape, dtype, function)
    small = is_small(pieces[0]._storage.backend, math.prod(shape)) and not is_tracked(*pieces)
    if small and all(piece._dtype is dtype and piece._storage.node is None for piece in pieces):
        return library.on_numpy(pieces[0], function, np.concatenate, list(map(data_of, pieces)), axis)
    return writes.concat(pieces, axis, shape, dtype)


@native("moving", (np.concatenate, 1, True))
def concat(arrays: tuple[Array, ...] | list[Array], /, *, axis: int | None = 0) -> Array:
    """Join arrays along an axis that they have. With `axis=None` they are flattened first.

    Examples
    --------
    >>> xp.concat([xp.arange(2), xp.arange(3)])
    Array([0, 1, 0, 1, 2], dtype=int64)
    """
    pieces = _as_pieces(arrays, "concat")
    if axis is None:
        with Unchanged():
            return joined([reshape(piece, (-1,)) for piece in pieces], 0, "concat")
    return joined(pieces, checks.as_axis(axis, pieces[0].ndim, "concat"), "concat")


@native("moving", (np.stack, 1, True))
def stack(arrays: tuple[Array, ...] | list[Array], /, *, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    pieces = _as_pieces(arrays, "stack")
    first = pieces[0]
    for piece in pieces:
        if piece._shape != first._shape:
            raise ValueError(f"stack: the arrays must have one shape, got {first.shape} and {piece.shape}.")
    axis = checks.as_axis(axis, first.ndim + 1, "stack")
    shape = (*first._shape[:axis], 1, *first._shape[axis:])
    strides = [(*each[:axis], 0, *each[axis:]) for each in map(strides_of, pieces)]
    return joined([view(x, shape, each, x._offset) for x, each in zip(pieces, strides)], axis, "stack")


def stack_nested(values: Sequence[Any], function: str) -> Array:
    """The array of nested lists of arrays and numbers, made by operations that a gradient can follow."""
    rows = [stack_nested(each, function) if isinstance(each, list | tuple) else each for each in values]
    return stack(_as_pieces(rows, function))


def roll(x: Array, /, shift: int | tuple[int, ...], *, axis: checks.Axes = None) -> Array:
    """Move the elements along some axes, bringing those that leave one end in at the other.

    With `axis=None` they move in C order through the whole array.

    Examples
    --------
    >>> xp.roll(xp.arange(5), 2)
    Array([3, 4, 0, 1, 2], dtype=int64)
    """
    x = as_array(x, "roll")
    with Unchanged():
        if axis is None:
            return reshape(roll(reshape(x, (-1,)), shift, axis=0), x._shape)
        shifts = checks.as_integers(shift, "shift", "roll")
        axes = [checks.as_axis(each, x.ndim, "roll") for each in checks.as_integers(axis, "axis", "roll")]
        if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
            raise ValueError(
                f"roll: shift {shift} and axis {axis} must be equally long, or one a single number."
            )
        totals = [0] * x.ndim
        for number in range(len(axes) if len(shifts) == 1 else len(shifts)):
            totals[axes[number % len(axes)]] += shifts[number % len(shifts)]
        rolled = x
        for along, (size, total) in enumerate(zip(x._shape, totals)):
            if size and (cut := -total % size):
                halves = [slice_along(rolled, along, cut, size), slice_along(rolled, along, 0, cut)]
                rolled = joined(halves, along, "roll")
        return record.cast(x, x._dtype) if rolled is x else rolled


def _copied_as(x: Array, sizes: Sequence[int], strides: Sequence[int], shape: Shape, function: str) -> Array:
    """The copy of a view of `x` that repeats elements, in its final shape."""
    checks.check_storable(shape, x._dtype, function)
    # Without the axes of size 1, those that are left cannot outnumber the limit.
    kept = [(0, 0)] if 0 in shape else [pair for pair in zip(sizes, strides) if pair[0] != 1]
    repeating = view(x, tuple([size for size, _ in kept]), tuple([step for _, step in kept]), x._offset)
    return view(record.cast(repeating, x._dtype), shape, c_strides(shape), 0)


def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    """Repeat the whole array along each axis. The shorter of the shape and `repetitions` gains leading ones.

    Examples
    --------
    >>> xp.tile(xp.arange(2), (3,))
    Array([0, 1, 0, 1, 0, 1], dtype=int64)
    """
    x = as_array(x, "tile")
    counts = checks.as_integers(repetitions, "each repetition", "tile")
    if any(count < 0 for count in counts):
        raise ValueError(f"tile: repetitions cannot be negative, got {counts}.")
    gap = len(counts) - x.ndim
    pairs = list(zip((1,) * -gap + counts, (1,) * gap + x._shape))
    strides = [each for stride in (0,) * gap + strides_of(x) for each in (0, stride)]
    return _copied_as(
        x, [size for pair in pairs for size in pair], strides, tuple(map(math.prod, pairs)), "tile"
    )


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Repeat each element along an axis, or of the flattened array, by one count or by its own.

    An array of counts is evaluated at the call.

    Examples
    --------
    >>> xp.repeat(xp.arange(3), xp.asarray([2, 0, 1]))
    Array([0, 0, 2], dtype=int64)
    """
    x = as_array(x, "repeat")
    with Unchanged():
        if axis is None or x.ndim == 0:
            x = reshape(x, (-1,))
        axis = checks.as_axis(0 if axis is None else axis, x.ndim, "repeat")
        if operands.scalar_type(repeats):
            return _repeat_evenly(x, checks.as_integer(repeats, "repeats", "repeat"), axis)
        _, counts = operands.as_arrays((x, repeats), "repeat")
        checks.check_kind(counts._dtype, "biu", "repeat")
        checks.check_broadcasts_to(counts._shape, (x._shape[axis],), "repeat")
        least, most = value_range(counts) if counts.size else (0, 0)
        if least == most or least < 0:
            return _repeat_evenly(x, least, axis)
        # In floats, since the true total may wrap around.
        total = int(statistics.sum(counts, dtype=dtypes.float64))
        checks.check_storable(with_size(x._shape, axis, total), x._dtype, "repeat")
        checks.check_storable((total,), dtypes.int64, "repeat")
        sources = library.call(
            "repeat",
            lambda lib, each: lib.repeat(lib.arange(each.shape[0], device=each.device), each),
            record.cast(counts, dtypes.int64),
            waits=True,
        )
        return gather_along(x, sources, axis)


def _repeat_evenly(x: Array, count: int, axis: int) -> Array:
    if count < 0:
        raise ValueError(f"repeat: repeats cannot be negative, got {count}.")
    size, strides = x._shape[axis], strides_of(x)
    return _copied_as(
        x,
        with_size(x._shape, axis, size, count),
        with_size(strides, axis, strides[axis], 0),
        with_size(x._shape, axis, size * count),
        "repeat",
    )
