"""The description of a kernel that the planner hands to a back end.

Every kernel loops over the same four axes, any of which may have size 1:

    for ROW, COLUMN:          independent of one another
        for RUN, ELEMENT:     reduced or scanned; both have size 1 in a map

The planner has flattened the arrays' axes into these. Where an index is not linear in them, the kernel
computes it, with fixed divisors. COLUMN is the axis along which the outputs are densest. RUN is above 1
only for `Walk.INNER`.

A `Kernel` holds structure alone. Sizes, strides and divisors are in its `Launch`, and buffers and scalar
values come with each call, so one compiled kernel serves them all.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from .dtypes import DType
from .reduction import Walk

ROW, COLUMN, RUN, ELEMENT = range(4)


class Param(NamedTuple):
    """A run-time integer: `launch.params[number]`."""

    number: int


# Strides and coefficients that are part of a kernel's structure. All others are a `Param`.
LITERALS = (0, 1, -1)


class Access(NamedTuple):
    """Element `offset + sum(strides[axis] * position[axis])` from the pointer in argument `buffer`.

    Offsets count elements of `dtype`, and may be negative.
    """

    buffer: int
    dtype: DType
    strides: tuple[int | Param, ...]
    offset: int | Param


class Step(NamedTuple):
    """One operation on array elements, whose arguments are the positions of earlier steps.

    | kind | args | attr | value |
    | --- | --- | --- | --- |
    | load | [extra offset], [guard] | `(Access, has extra, has guard)` | the element; any where unguarded |
    | scalar | | argument number | a scalar argument |
    | apply | operands | `Op` | the op's result |
    | index | terms | `(strides, coefficients, offset)` | linear in the position and the terms |
    | divide | numerator | `(magic, shift)` | a quotient by a fixed divisor |
    | wrap | integer | size | a checked array index, counted from the end if negative |
    | guard | index, [guard] | limit | `0 <= index < limit`, and the other guard |
    | unrolled | elements of each step, parameters | `(Reduction, count, width)` | a short reduction |
    | reduce | elements, parameters | `(Reduction, width)` | the reduction over RUN and ELEMENT |
    | scan | element | `(Reduction, 1)` | the reduction of the elements up to this one |
    """

    kind: str
    dtype: DType
    args: tuple[int, ...]
    attr: Any


class Kernel(NamedTuple):
    """A loop nest. It is hashable, and its `repr` is the same in every process.

    Attributes
    ----------
    arguments
        The dtype of each argument: `buffers` pointers, read or written, and after them the scalars.
    stores
        Each is an `Access`, the step whose value goes there, and the step of an extra offset or None. No two
        positions store to one element. A store may alias a load of the same position, and no other.
    index_dtype
        int32 when every position, offset and parameter fits in it, and int64 otherwise.
    transposes
        Some input is dense along ROW and not along COLUMN, so the two should be tiled. For `Walk.INNER`:
        the inputs are dense along COLUMN and not along ELEMENT, and there is one pass, which stores nothing.
    """

    walk: Walk
    arguments: tuple[DType, ...]
    buffers: int
    params: int
    steps: tuple[Step, ...]
    stores: tuple[tuple[Access, int, int | None], ...]
    index_dtype: DType
    transposes: bool


class Launch(NamedTuple):
    """A kernel with the sizes of its four axes, none of them 0, and its run-time integers."""

    kernel: Kernel
    sizes: tuple[int, int, int, int]
    params: tuple[int, ...]
