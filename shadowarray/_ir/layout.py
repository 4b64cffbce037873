"""Arithmetic on shapes and strides. Strides and offsets count elements."""

import math
from functools import lru_cache

from .dtypes import Shape


def dense_strides(shape: Shape) -> Shape:
    strides = []
    step = 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


# Not for the compiler, whose sizes are traced.
c_strides = lru_cache(maxsize=4096)(dense_strides)


def is_c_contiguous(shape: Shape, strides: Shape) -> bool:
    expected = c_strides(shape)
    return (
        strides == expected
        or all(n == 1 or s == e for n, s, e in zip(shape, strides, expected))
        or 0 in shape
    )


def reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    """The least offset in a non-empty view, and one past the greatest."""
    low = high = 0
    for size, stride in zip(shape, strides):
        if stride < 0:
            low += stride * (size - 1)
        else:
            high += stride * (size - 1)
    return low, high + 1


def distinct_elements(shape: Shape, strides: Shape) -> int:
    """The size of a view, not counting the repeats of a broadcast."""
    return math.prod([size for size, stride in zip(shape, strides) if stride or not size])


def may_overlap_itself(shape: Shape, strides: Shape) -> bool:
    """Whether two positions could be one element. Never true of a slice or permutation of a dense array."""
    covered = 0
    for stride, size in sorted((abs(stride), size) for size, stride in zip(shape, strides) if size > 1):
        if stride <= covered:
            return 0 not in shape
        covered += stride * (size - 1)
    return False


def broadcast_strides(shape: Shape, strides: Shape, target: Shape) -> Shape:
    kept = [0 if size == 1 else stride for size, stride in zip(shape, strides)]
    return (0,) * (len(target) - len(shape)) + tuple(kept)


def reshaped_strides(shape: Shape, strides: Shape, target: Shape) -> Shape | None:
    """Strides that show the same elements in another shape, or None if that takes a copy."""
    if is_c_contiguous(shape, strides):
        return c_strides(target)
    runs: list[tuple[int, int]] = []  # Evenly spaced stretches of elements, innermost last.
    for size, stride in zip(shape, strides):
        if size != 1:
            joins = runs and runs[-1][1] == size * stride
            runs.append((runs.pop()[0] * size if joins else size, stride))
    result = []
    left, step = runs.pop()
    for size in reversed(target):
        if left == 1 and runs:
            left, step = runs.pop()
        if left % size:
            return None
        result.append(step)
        left, step = left // size, step * size
    return tuple(reversed(result))
