"""NumPy's views, and its functions that join, repeat or pick elements."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._calls import checks, operands
from ..._ir.dtypes import KIND
from ..._ir.layout import is_c_contiguous
from ..._runtime.handle import Array, strides_of, view
from ..._runtime.record import MAX_PIECES
from ..._standard import creation, elementwise, indexing, joining, linear_algebra, manipulation
from ..entry import Entry, Trait, Use
from ..layouts import along_axis, always_c, c_from_c, c_unless_fortran, of_pieces, of_tile, of_triangle
from ..order import laid_out, named_order
from . import padding, positions, spellings, windows


def _reshape(a: Array, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    if order != "C":
        return NotImplemented
    # To NumPy, any negative size stands for the one to work out.
    sizes = [max(size, -1) for size in checks.as_integers(shape, "each size in a shape", "reshape")]
    return manipulation.reshape(a, tuple(sizes), copy=copy)


def _ravel(a: Array, order: str = "C") -> Any:
    is_dense = is_c_contiguous(a._shape, strides_of(a))
    if order != "C" and not (order == "K" and is_dense):
        return NotImplemented
    return manipulation.reshape(a, (-1,), copy=not is_dense)


def _squeeze(a: Array, axis: Any = None) -> Any:
    return manipulation.squeeze(a, axis) if a.ndim else NotImplemented


def _unstack(x: Array, /, *, axis: Any = 0) -> Any:
    return NotImplemented if isinstance(axis, list | tuple) else manipulation.unstack(x, axis=axis)


def _read_only(x: Array) -> Array:
    return view(x, x.shape, strides_of(x), x._offset, writable=False)


def _imag(val: Array) -> Array:
    if KIND[val.dtype] == "c":
        return elementwise.imag(val)
    return _read_only(laid_out(creation.zeros_like(val), named_order("A", val, val.ndim)))


def _repeat(a: Array, repeats: Any, axis: Any = None) -> Any:
    # NumPy truncates a count that is a float.
    is_whole = type(repeats) is int or (not operands.scalar_type(repeats) and _holds_integers(a, repeats))
    return joining.repeat(a, repeats, axis=axis) if is_whole and a.size else NotImplemented


def _holds_integers(a: Array, values: Any) -> bool:
    return KIND[operands.as_arrays((a, values), "indices")[1].dtype] in "biu"


def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    a = operands.as_arrays((a, indices), "take")[0]  # The table may be NumPy's.
    return indexing.take(a, indices, axis=axis) if _holds_integers(a, indices) and a.size else NotImplemented


def _roll(a: Array, shift: Any, axis: Any = None) -> Any:
    return (
        joining.roll(a, shift, axis=axis)
        if np.asarray(shift).dtype.kind in "iu" and np.ndim(shift) < 2
        else NotImplemented
    )


def _pad(array: Array, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    if mode != "constant":
        return padding.pad(array, pad_width, mode)
    fits = all(operands.fits(each, array.dtype) for each in np.ravel(np.asarray(constant_values)).tolist())
    return padding.pad(array, pad_width, constant_values=constant_values) if fits else NotImplemented


def _windows(
    x: Array, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    return NotImplemented if writeable else windows.sliding_window_view(x, window_shape, axis)


def rearranged(function: Callable[..., Any], x: Array, /, *args: Any, **kwargs: Any) -> Any:
    """Apply a function that only makes views, to elements of no bytes, and make the same views of `x`."""
    if not x.size:
        return NotImplemented
    layout = np.lib.stride_tricks.as_strided(np.empty(1, np.dtype([])), x.shape, strides_of(x))

    def same_view(found: Any) -> Array:
        moved = found.ctypes.data - layout.ctypes.data if found.size else 0
        return view(x, found.shape, found.strides, x._offset + moved, writable=found.flags.writeable)

    result = function(layout, *args, **kwargs)
    return list(map(same_view, result)) if isinstance(result, list) else same_view(result)


def _concatenate(arrays: Any, /, axis: Any = 0, *, dtype: None = None, casting: str = "same_kind") -> Any:
    if type(arrays) not in (list, tuple) or dtype is not None or casting != "same_kind":
        return NotImplemented
    if any(operands.scalar_type(each) for each in arrays):
        return NotImplemented  # Its dtype yields to the arrays'.
    return joining.concat(arrays, axis=axis)


def _view(
    function: Callable[..., Any], traits: Trait = Trait.TEMPLATE | Trait.NO_SCALARS, **more: Any
) -> Entry:
    return Entry(function, Use.VIEW, None, traits, **more)


_VIEW_MAKERS = (
    np.array_split, np.diagonal, np.dsplit, np.fliplr, np.flipud, np.hsplit, np.rollaxis, np.rot90, np.split,
    np.swapaxes, np.vsplit,
)  # fmt: skip
# A stand-in's complex parts are copies, where an array's are views, so they have no template.
_PART = Trait.NO_SCALARS | Trait.UNUSUAL_VIEW
ENTRIES: dict[Any, Entry] = {
    **{function: _view(partial(rearranged, function)) for function in _VIEW_MAKERS},
    np.broadcast_arrays: _view(
        lambda *arrays, subok=False: tuple(manipulation.broadcast_arrays(*arrays)),
        _PART | Trait.TEMPLATE,
        kinds=None,
    ),
    np.broadcast_to: _view(
        lambda array, shape, subok=False: _read_only(manipulation.broadcast_to(array, shape))
    ),
    np.expand_dims: _view(lambda a, axis: manipulation.expand_dims(a, axis)),
    np.flip: _view(
        lambda m, axis=None: manipulation.flip(m, axis=axis), Trait.TEMPLATE, native=("flip", None)
    ),
    np.imag: _view(_imag, _PART),
    np.lib.stride_tricks.sliding_window_view: _view(_windows, Trait.TEMPLATE),
    np.matrix_transpose: _view(linear_algebra.matrix_transpose),
    np.moveaxis: _view(lambda a, source, destination: manipulation.moveaxis(a, source, destination)),
    np.ravel: _view(_ravel, _PART | Trait.TEMPLATE, native=("reshape", 0)),
    np.real: _view(lambda val: elementwise.real(val) if KIND[val.dtype] == "c" else val, _PART),
    np.reshape: _view(_reshape, _PART | Trait.TEMPLATE, native=("reshape", 1)),
    np.squeeze: _view(_squeeze),
    np.transpose: _view(spellings.transpose),
    np.unstack: _view(_unstack, Trait.TEMPLATE),
    np.concatenate: Entry(
        _concatenate,
        Use.LARGE,
        of_pieces,
        Trait.TEMPLATE | Trait.ANY_LENGTH | Trait.JOINS,
        kinds=None,
        # The engine would launch a kernel for each of many pieces.
        pays=lambda arrays, *_, **__: len(arrays) <= MAX_PIECES,
    ),
    np.diag: Entry(spellings.diag, Use.DEVICE),
    np.pad: Entry(_pad, Use.LARGE, c_unless_fortran, Trait.TEMPLATE),
    np.put_along_axis: Entry(positions.put_along_axis, Use.DEVICE),
    np.repeat: Entry(_repeat, Use.LARGE, always_c, Trait.TEMPLATE),
    np.roll: Entry(_roll, Use.LARGE, partial(along_axis, copied="biufc"), Trait.TEMPLATE),
    np.take: Entry(_take, Use.LARGE, always_c, kinds=None),
    np.take_along_axis: Entry(
        lambda arr, indices, axis=-1: indexing.take_along_axis(arr, indices, axis=axis),
        Use.LARGE,
        c_from_c,
        kinds=None,
    ),
    np.tile: Entry(lambda A, reps: joining.tile(A, reps), Use.LARGE, of_tile, Trait.TEMPLATE),
    np.tril: Entry(lambda m, k=0: creation.tril(m, k=k), Use.LARGE, of_triangle, Trait.TEMPLATE),
    np.triu: Entry(lambda m, k=0: creation.triu(m, k=k), Use.LARGE, of_triangle, Trait.TEMPLATE),
}
