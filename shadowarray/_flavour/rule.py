"""An entry of the flavour's table: the engine's route for a function of NumPy's, and how its result differs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from .._core import Handle
from .._ir.dtypes import KIND
from .._numpy.route import Route
from .order import Order, joined_order, named_order, operands_order


class Use(Enum):
    """When a call is worth the engine's while."""

    # It only makes views or looks at shapes, so no error state matters.
    VIEW = auto()
    # At every size, since the engine's rounding is its own.
    ALWAYS = auto()
    # The bits are NumPy's, so NumPy takes small computed arrays, on which it is quicker.
    LARGE = auto()
    # Nothing fuses, and on the CPU the engine would only call NumPy.
    DEVICE = auto()
    # It makes an array of no other, so it needs no operand of ours.
    NEW = auto()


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


def of_roll(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Any:
    return along_axis(arrays, given, "biufc") if c_from_c(arrays, given) is None else NotImplemented


def of_tile(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Any:
    """With nothing to repeat it is a plain copy, which NumPy lays out."""
    is_copy = _after_copying("biufc", arrays) is not None and np.all(np.equal(given["reps"], 1))
    return NotImplemented if is_copy else c_from_c(arrays, given)


class Rule(NamedTuple):
    """How the flavour serves a function.

    Attributes
    ----------
    layout
        None if the route's result is laid out as NumPy's already.
    scalars
        Whether a 0-d result becomes NumPy's scalar.
    """

    route: Route
    use: Use
    layout: Layout | None = c_from_c
    scalars: bool = True


class Composite(NamedTuple):
    """A function that works on the flavour's own arrays. It may return `NotImplemented`."""

    function: Callable[..., Any]
    use: Use
