"""The layout of a result. An order lists the axes from the slowest in memory to the fastest, and None is C order."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._core import Handle
from .._ir.dtypes import NDArray, Shape
from .._ir.layout import is_c_contiguous
from .._runtime import record
from .._runtime.handle import H, strides_of, view

Order = Shape | None
# NumPy itself decides, on tiny stand-ins with these shapes and strides.
Outlines = tuple[tuple[Shape, Shape], ...]


def operands_order(values: Sequence[Any]) -> Order:
    """The order that NumPy gives an elementwise result of some arrays and scalars."""
    for x in values:
        if isinstance(x, Handle) and x._strides is not None and len(x._shape) > 1:
            return _agreed(tuple([_outline(each) for each in values if isinstance(each, Handle)]))
    return None


def joined_order(pieces: Sequence[Handle], axis: int) -> Order:
    """The order that NumPy gives a concatenation."""
    if all(x._strides is None for x in pieces):
        return None
    return _joined(tuple(map(_outline, pieces)), axis)


def _outline(x: Handle) -> tuple[Shape, Shape]:
    """A shape of at most two elements along each axis, and small strides that compare as those of `x` do."""
    steps = [abs(stride) for stride in strides_of(x)]
    ranks = sorted({0, *steps})
    return tuple([min(size, 2) for size in x._shape]), tuple(map(ranks.index, steps))


def _stand_ins(outlines: Outlines) -> list[NDArray]:
    return [np.ndarray(shape, bool, bytes(sum(strides) + 1), 0, strides) for shape, strides in outlines]


@lru_cache(maxsize=1024)
def _agreed(outlines: Outlines) -> Order:
    walk = np.nditer([*_stand_ins(outlines), None], ["zerosize_ok"], op_dtypes=[bool] * (len(outlines) + 1))
    return _order_of(walk.operands[-1])


@lru_cache(maxsize=1024)
def _joined(outlines: Outlines, axis: int) -> Order:
    return _order_of(np.concatenate(_stand_ins(outlines), axis))


def _order_of(array: NDArray) -> Order:
    return None if array.flags.c_contiguous else order_of_strides(array.strides)


def order_of_strides(strides: Sequence[int]) -> Order:
    order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    return None if order == sorted(order) else tuple(order)


def is_fortran(x: Handle) -> bool:
    return is_c_contiguous(x._shape[::-1], strides_of(x)[::-1])


def is_c(x: Handle) -> bool:
    return x._strides is None or is_c_contiguous(x._shape, x._strides)


def named_order(name: Any, x: Handle | None, ndim: int) -> Order:
    """What `order=` asks of a copy of `x`, or of a new array with so many axes."""
    letter = name.upper() if isinstance(name, str) else name
    if letter not in (("C", "F") if x is None else ("C", "F", "A", "K")):
        raise ValueError(f"order: {name!r} is none of 'C', 'F', 'A' and 'K'.")
    if x is not None and letter in "AK":
        if is_c(x):
            return None
        if not is_fortran(x):
            return order_of_strides(strides_of(x)) if letter == "K" and ndim == len(x._shape) else None
        letter = "F" if letter == "A" or ndim == len(x._shape) else "C"
    return tuple(reversed(range(ndim))) if letter == "F" and ndim > 1 else None


def permuted(x: H, order: Shape) -> H:
    """A view whose C order is this order of `x`, which first gains leading axes as in broadcasting."""
    missing = len(order) - len(x._shape)
    shape, strides = (1,) * missing + x._shape, (0,) * missing + strides_of(x)
    return view(x, tuple([shape[k] for k in order]), tuple([strides[k] for k in order]), x._offset)


def restored(x: H, order: Order) -> H:
    """The inverse of `permuted`."""
    return x if order is None else permuted(x, tuple(sorted(range(len(order)), key=order.__getitem__)))


def laid_out(x: H, order: Order) -> H:
    """A fresh result, densely in an order. If that takes a copy, it fuses with what computes the result."""
    turned = x if order is None else permuted(x, order)
    return x if is_c(turned) else restored(record.cast(turned, x._dtype), order)
