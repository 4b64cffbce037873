"""The order in which NumPy lays out the result of each kind of function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from .._core import Handle
from .._ir.dtypes import KIND
from .order import Order, is_c, is_fortran, joined_order, named_order, operands_order

# From the arrays that a call reads and its arguments by name: the result's order, or `NotImplemented` if it is unknown.
Layout = Callable[[Sequence[Handle], Mapping[str, Any]], Any]


def c_from_c(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Any:
    """NumPy runs the call unless each operand is in C order."""
    return None if all(operands_order([x]) is None for x in arrays) else NotImplemented


def always_c(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Order:
    return None


def of_operands(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Order:
    return operands_order(arrays)


def _after_copying(kinds: str, arrays: Sequence[Handle]) -> Order:
    """The order if NumPy first copies an operand of these kinds, which makes a broadcast axis the fastest."""
    if len(arrays) == 1 and KIND[arrays[0]._dtype] in kinds:
        return named_order("K", arrays[0], len(arrays[0]._shape))
    return operands_order(arrays)


def of_kept_axes(arrays: Sequence[Handle], given: Mapping[str, Any], copied: str = "") -> Order:
    """A reduction leaves the other axes in their order."""
    order, axis = _after_copying(copied, arrays), given.get("axis")
    if order is None or axis is None:
        return None
    if given.get("keepdims"):
        return order
    reduced = {each % len(order) for each in (axis if isinstance(axis, tuple) else (axis,))}
    kept = [each for each in order if each not in reduced]
    return tuple([sorted(kept).index(each) for each in kept]) if len(kept) > 1 else None


def of_pieces(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Order:
    axis = given.get("axis", 0)
    return None if axis is None else joined_order(arrays, axis)


def along_axis(arrays: Sequence[Handle], given: Mapping[str, Any], copied: str = "") -> Order:
    """A scan keeps the order, unless it flattens."""
    return None if given.get("axis") is None else _after_copying(copied, arrays)


def of_copy(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Order:
    """As a copy of the first operand, unless `axis=None` flattens it."""
    return None if given.get("axis", 0) is None else _after_copying("biufc", arrays[:1])


def c_unless_fortran(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Order:
    x = arrays[0]
    return named_order("F", x, len(x._shape)) if is_fortran(x) and not is_c(x) else None


def of_stacks(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Any:
    """Each matrix is in C order, and the axes of a stack keep theirs."""
    outer = [x[..., 0, 0] if x.size else x for x in cast("Sequence[Any]", arrays) if x.ndim > 3]
    return c_from_c(outer, given)


def of_triangle(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Any:
    """NumPy's mask is a matrix in C order, and that wins."""
    return None if len(arrays[0]._shape) <= 2 else c_from_c(arrays, given)


def of_tile(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Any:
    """With nothing to repeat it is a plain copy, which NumPy lays out."""
    is_copy = _after_copying("biufc", arrays) is not None and np.all(np.equal(given["reps"], 1))
    return NotImplemented if is_copy else c_from_c(arrays, given)
