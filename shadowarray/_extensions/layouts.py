"""Image layouts and padded rows."""

from __future__ import annotations

import math

from .._backends.cpu import pool
from .._backends.devices import Device, backend_for
from .._calls import checks
from .._calls.operands import as_array
from .._ir import dtypes
from .._ir.dtypes import DType
from .._ir.layout import c_strides
from .._runtime.handle import Array, Default, from_data, view
from .._standard.manipulation import flip, permute_dims

_LAYOUTS = ("NCW", "NWC", "CWN", "NCHW", "NHWC", "CHWN", "NCDHW", "NDHWC", "CDHWN")


def mirror(x: Array, /) -> Array:
    """A view with the last axis reversed, of an array with at least two axes.

    Examples
    --------
    >>> xp.mirror(xp.asarray([[1, 2, 3]]))
    Array([[3, 2, 1]], dtype=int64)
    """
    x = as_array(x, "mirror")
    if x.ndim < 2:
        raise ValueError(f"mirror: x needs at least 2 axes, got shape {x.shape}. Reverse a vector with flip.")
    return flip(x, axis=-1)


def _layout(name: str, x: Array) -> str:
    if not isinstance(name, str):
        raise TypeError(f"convert_layout: a layout is a string such as 'NCHW', got {name!r}.")
    layout = name.strip().upper()
    if layout not in _LAYOUTS:
        raise ValueError(f"convert_layout: no layout {name!r}. Use one of {', '.join(_LAYOUTS)}.")
    if len(layout) != x.ndim:
        raise ValueError(f"convert_layout: {layout} has {len(layout)} axes, but x has shape {x.shape}.")
    return layout


def convert_layout(x: Array, /, source: str, target: str) -> Array:
    """A view of `x`, whose axes are in the order `source`, with them in the order `target`.

    The layouts are NCW, NWC and CWN; NCHW, NHWC and CHWN; and NCDHW, NDHWC and CDHWN, in any letter case.

    Examples
    --------
    >>> xp.convert_layout(xp.zeros((8, 3, 32, 64)), "NCHW", "nhwc").shape
    (8, 32, 64, 3)
    """
    x = as_array(x, "convert_layout")
    source, target = _layout(source, x), _layout(target, x)
    return permute_dims(x, tuple([source.index(letter) for letter in target]))


def empty_padded(
    shape: int | tuple[int, ...], *, dtype: DType | None = None, device: Device | str | None = None
) -> Array:
    """An uninitialised array whose rows start on 64-byte boundaries. Rows under 128 bytes are not padded.

    Examples
    --------
    >>> np.asarray(xp.empty_padded((4, 50), dtype=xp.float32)).strides
    (256, 4)
    """
    function = "empty_padded"
    sizes, backend = checks.as_shape(shape, function), backend_for(device, function)
    dtype = dtypes.float64 if dtype is None else checks.as_dtype(dtype, function)
    padded = sizes
    if math.prod(sizes[:-1]) > 1 and sizes[-1] * dtype.itemsize >= 2 * pool.ALIGNMENT:
        padded = (*sizes[:-1], sizes[-1] + -sizes[-1] % (pool.ALIGNMENT // dtype.itemsize))
    checks.check_storable(padded, dtype, function)
    # PyTorch aligns memory of every size.
    data = pool.allocate(padded, dtype, aligned=True) if backend.is_host else backend.allocate(padded, dtype)
    return view(from_data(Default.cls, backend, data, padded, dtype), sizes, c_strides(padded), 0)
