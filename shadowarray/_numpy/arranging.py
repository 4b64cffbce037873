"""NumPy's views, and its functions that join, repeat or pick elements."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._calls import checks, operands
from .._extensions import (
    padding,
    positions,
    spellings,
    windows,
)
from .._ir.dtypes import KIND
from .._ir.layout import is_c_contiguous
from .._runtime.handle import Array, strides_of, view
from .._standard import (
    creation,
    elementwise,
    indexing,
    joining,
    linear_algebra,
    manipulation,
)
from .route import Route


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


def _at_least(ndim: int, x: Array, /) -> Array:
    return x if x.ndim >= ndim else manipulation.expand_dims(x, tuple(range(ndim - x.ndim)))


def _stacked(ndim: int, tup: Any) -> Array:
    """`hstack` for one axis, and `vstack` for two."""
    pieces = [_at_least(ndim, x) for x in operands.as_arrays(list(tup), "stack")]
    return joining.concat(pieces, axis=int(ndim == 1 and pieces[0].ndim > 1))


def _imag(val: Array) -> Array:
    return elementwise.imag(val) if KIND[val.dtype] == "c" else _read_only(creation.zeros_like(val))


def _repeat(a: Array, repeats: Any, axis: Any = None) -> Any:
    # NumPy truncates a count that is a float.
    is_whole = type(repeats) is int or (not operands.scalar_type(repeats) and _holds_integers(a, repeats))
    return joining.repeat(a, repeats, axis=axis) if is_whole and a.size else NotImplemented


def _holds_integers(a: Array, values: Any) -> bool:
    return KIND[operands.as_arrays((a, values), "indices")[1].dtype] in "biu"


def _take(a: Array, indices: Any, axis: Any = None) -> Any:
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


def _rearranged(function: Callable[..., Any], x: Array, /, *args: Any, **kwargs: Any) -> Any:
    """Apply a function that only makes views, to elements of no bytes, and make the same views of `x`."""
    if not x.size:
        return NotImplemented
    layout = np.lib.stride_tricks.as_strided(np.empty(1, np.dtype([])), x.shape, strides_of(x))

    def same_view(found: Any) -> Array:
        moved = found.ctypes.data - layout.ctypes.data if found.size else 0
        return view(x, found.shape, found.strides, x._offset + moved, writable=found.flags.writeable)

    result = function(layout, *args, **kwargs)
    return list(map(same_view, result)) if isinstance(result, list) else same_view(result)


_VIEW_MAKERS = (
    np.array_split, np.diagonal, np.dsplit, np.fliplr, np.flipud, np.hsplit, np.rollaxis, np.rot90, np.split,
    np.swapaxes, np.vsplit,
)  # fmt: skip
ROUTES: dict[Any, Route] = {
    **{function: Route(partial(_rearranged, function)) for function in _VIEW_MAKERS},
    np.atleast_1d: Route(partial(_at_least, 1)),
    np.atleast_2d: Route(partial(_at_least, 2)),
    np.broadcast_arrays: Route(manipulation.broadcast_arrays, None),
    np.broadcast_to: Route(
        lambda array, shape, subok=False: _read_only(manipulation.broadcast_to(array, shape))
    ),
    np.concatenate: Route(lambda arrays, /, axis=0: joining.concat(arrays, axis=axis), None),
    np.diag: Route(spellings.diag),
    np.expand_dims: Route(lambda a, axis: manipulation.expand_dims(a, axis)),
    np.flip: Route(lambda m, axis=None: manipulation.flip(m, axis=axis)),
    np.hstack: Route(partial(_stacked, 1), None),
    np.imag: Route(_imag),
    np.lib.stride_tricks.sliding_window_view: Route(_windows),
    np.matrix_transpose: Route(linear_algebra.matrix_transpose),
    np.moveaxis: Route(lambda a, source, destination: manipulation.moveaxis(a, source, destination)),
    np.pad: Route(_pad),
    np.put_along_axis: Route(positions.put_along_axis),
    np.ravel: Route(_ravel),
    np.real: Route(lambda val: elementwise.real(val)),
    np.repeat: Route(_repeat),
    np.reshape: Route(_reshape),
    np.roll: Route(_roll),
    np.squeeze: Route(_squeeze),
    np.stack: Route(lambda arrays, axis=0: joining.stack(arrays, axis=axis), None),
    np.take: Route(_take),
    np.take_along_axis: Route(
        lambda arr, indices, axis=-1: indexing.take_along_axis(arr, indices, axis=axis), None
    ),
    np.tile: Route(lambda A, reps: joining.tile(A, reps)),
    np.transpose: Route(spellings.transpose),
    np.tril: Route(lambda m, k=0: creation.tril(m, k=k)),
    np.triu: Route(lambda m, k=0: creation.triu(m, k=k)),
    np.unstack: Route(_unstack),
    np.vstack: Route(partial(_stacked, 2), None),
}
