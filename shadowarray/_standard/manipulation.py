"""The manipulation functions that give views, which neither copy nor evaluate."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .._calls import checks
from .._calls.operands import as_array, as_arrays
from .._calls.routes import native
from .._ir import layout
from .._ir.dtypes import Shape
from .._runtime import record
from .._runtime.handle import Array, strides_of, view


def with_size(shape: Shape, axis: int, *sizes: int) -> Shape:
    """A shape, or strides, with any number of entries in the place of one."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def slice_along(x: Array, axis: int, start: int, stop: int) -> Array:
    """The view of a range that lies within an axis."""
    strides = strides_of(x)
    offset = x._offset + (start * strides[axis] if stop > start else 0)
    return view(x, with_size(x._shape, axis, stop - start), strides, offset)


def broadcast_view(x: Array, shape: Shape) -> Array:
    """`broadcast_to` for a checked shape."""
    if shape == x._shape:
        return view(x, shape, strides_of(x), x._offset)
    strides = layout.broadcast_strides(x._shape, strides_of(x), shape)
    return view(x, shape, strides, x._offset, writable=False)


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Views of the arrays in their common shape. Each one whose shape changes is read-only."""
    operands = as_arrays(arrays, "broadcast_arrays")
    shape = checks.broadcast_shape([x._shape for x in operands], "broadcast_arrays")
    for x in operands:
        checks.check_size(shape, x._dtype, "broadcast_arrays")
    return tuple([broadcast_view(x, shape) for x in operands])


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that arrays of these shapes broadcast to.

    Examples
    --------
    >>> xp.broadcast_shapes((3, 1), (4,))
    (3, 4)
    """
    checked = [checks.as_shape(shape, "broadcast_shapes") for shape in shapes]
    return checks.broadcast_shape(checked, "broadcast_shapes")


def broadcast_to(x: Array, /, shape: tuple[int, ...]) -> Array:
    """A view that repeats `x` along new first axes and those of size 1. With a new shape it is read-only."""
    x = as_array(x, "broadcast_to")
    sizes = checks.as_shape(shape, "broadcast_to")
    checks.check_broadcasts_to(x._shape, sizes, "broadcast_to")
    checks.check_size(sizes, x._dtype, "broadcast_to")
    return broadcast_view(x, sizes)


def expand_dims(x: Array, /, axis: int | tuple[int, ...]) -> Array:
    """A view with new axes of size 1, at these positions of the result."""
    x = as_array(x, "expand_dims")
    given = checks.as_integers(axis, "axis", "expand_dims")
    shape, strides = list(x._shape), list(strides_of(x))
    for each in sorted(checks.as_axes(given, x.ndim + len(given), "expand_dims")):
        shape.insert(each, 1)
        strides.insert(each, 0)
    checks.check_size(tuple(shape), x._dtype, "expand_dims")
    return view(x, tuple(shape), tuple(strides), x._offset)


def flip(x: Array, /, *, axis: checks.Axes = None) -> Array:
    """A view with the elements reversed along some axes, by default all."""
    x = as_array(x, "flip")
    strides, offset = list(strides_of(x)), x._offset
    for each in checks.as_axes(axis, x.ndim, "flip"):
        if x.shape[each] > 1:
            offset += (x.shape[each] - 1) * strides[each]
            strides[each] *= -1
    return view(x, x.shape, tuple(strides), offset)


def moveaxis(x: Array, source: int | tuple[int, ...], destination: int | tuple[int, ...], /) -> Array:
    """A view with some axes moved to new positions. The others keep their order."""
    x = as_array(x, "moveaxis")
    moved, places = (
        checks.as_axes(checks.as_integers(axes, "axis", "moveaxis"), x.ndim, "moveaxis")
        for axes in (source, destination)
    )
    if len(moved) != len(places):
        raise ValueError(f"moveaxis: source {source} and destination {destination} must be equally long.")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved)):
        order.insert(place, axis)
    return _axes_of(x, order)


def _axes_of(x: Array, axes: Sequence[int]) -> Array:
    shape, strides = x._shape, strides_of(x)
    return view(x, tuple([shape[i] for i in axes]), tuple([strides[i] for i in axes]), x._offset)


def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    """A view whose axis `i` is axis `axes[i]` of `x`."""
    x = as_array(x, "permute_dims")
    order = checks.as_axes(axes, x.ndim, "permute_dims")
    if len(order) != x.ndim:
        raise ValueError(f"permute_dims: axes must name each axis of shape {x.shape} once, got {axes}.")
    return _axes_of(x, order)


@native("reshape", 1)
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


def squeeze(x: Array, /, axis: int | tuple[int, ...]) -> Array:
    """A view without some axes of size 1. As in NumPy, `axis=None` drops them all."""
    x = as_array(x, "squeeze")
    ones = [number for number, size in enumerate(x._shape) if size == 1]
    dropped = ones if axis is None else checks.as_axes(axis, x.ndim, "squeeze")
    if any(each not in ones for each in dropped):
        raise ValueError(f"squeeze: only axes of size 1 can be dropped, got axis {axis} of shape {x.shape}.")
    return _axes_of(x, [each for each in range(x.ndim) if each not in dropped])


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis, without that axis. They are views, unless they are single elements."""
    x = as_array(x, "unstack")
    return tuple(moveaxis(x, checks.as_axis(axis, x.ndim, "unstack"), 0))
