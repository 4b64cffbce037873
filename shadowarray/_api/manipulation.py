"""Manipulation functions. Those that give views neither copy nor evaluate."""

from __future__ import annotations

import math

from .._graph import record
from .._graph.handle import strides_of, view
from .._ir import layout
from . import checks
from .array import Array
from .operands import as_array

__all__ = ["flip", "permute_dims", "reshape"]


def flip(x: Array, /, *, axis: checks.Axes = None) -> Array:
    """A view with the elements reversed along some axes, by default all."""
    x = as_array(x, "flip")
    strides, offset = list(strides_of(x)), x._offset
    for each in checks.as_axes(axis, x.ndim, "flip"):
        if x.shape[each] > 1:
            offset += (x.shape[each] - 1) * strides[each]
            strides[each] *= -1
    return view(x, x.shape, tuple(strides), offset)


def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    """A view whose axis `i` is axis `axes[i]` of `x`."""
    x = as_array(x, "permute_dims")
    order = checks.as_axes(axes, x.ndim, "permute_dims")
    if len(order) != x.ndim:
        raise ValueError(f"permute_dims: axes must name each axis of shape {x.shape} once, got {axes}.")
    strides = strides_of(x)
    return view(x, tuple([x.shape[i] for i in order]), tuple([strides[i] for i in order]), x._offset)


def reshape(x: Array, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Array:
    """The same elements, in C order, in another shape. One size may be -1, to be worked out.

    The result is a view if the layout allows. `copy=True` always copies, and `copy=False` raises
    `ValueError` rather than copy.
    """
    x = as_array(x, "reshape")
    sizes = checks.as_integers(shape, "each size in a shape", "reshape")
    if sizes.count(-1) == 1 and (known := -math.prod(sizes)) > 0:
        sizes = tuple([x.size // known if size == -1 else size for size in sizes])
    if math.prod(sizes) != x.size or any(size < 0 for size in sizes):
        raise ValueError(f"reshape: cannot give the {x.size} elements of shape {x.shape} the shape {shape}.")
    checks.check_size(sizes, x.dtype, "reshape")
    strides = None if copy else layout.reshaped_strides(x.shape, strides_of(x), sizes)
    if strides is not None:
        return view(x, sizes, strides, x._offset)
    if copy is False:
        raise ValueError(f"reshape: this view of shape {x.shape} takes a copy to become {sizes}. Allow one.")
    return view(record.cast(x, x.dtype), sizes, layout.c_strides(sizes), 0)
