"""NumPy's spellings of what the standard has under another name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ..._backends.devices import Device
from ..._calls import checks, dispatch, operands
from ..._calls.composite import fused
from ..._calls.operands import as_array, in_dtype
from ..._calls.outputs import delivered
from ..._ir import dtypes
from ..._ir.dtypes import DType
from ..._runtime.handle import Array, strides_of, view
from ..._standard import creation, ranges, statistics
from ..._standard.manipulation import permute_dims, reshape
from ..fallback import run
from ..policy import STANDARD
from .padding import pad
from .reductions import accumulated_dtype


def transpose(a: Array, axes: tuple[int, ...] | None = None) -> Array:
    """`permute_dims`, which by default reverses the axes."""
    x = as_array(a, "transpose")
    return x.T if axes is None else permute_dims(x, axes)


@fused
def diag(v: Array, k: int = 0) -> Array:
    """The matrix with a vector on its diagonal `k`, or a read-only view of that diagonal of a matrix."""
    x, k = as_array(v, "diag"), checks.as_integer(k, "k", "diag")
    if x.ndim == 2:
        corner = x[max(-k, 0) :, max(k, 0) :]
        return view(x, (min(corner.shape),), (sum(strides_of(x)),), corner._offset, writable=False)
    if x.ndim != 1:
        raise ValueError(f"diag: takes a vector or a matrix, got shape {x.shape}.")
    on_diagonal = creation.eye(x.size + abs(k), k=k, dtype=dtypes.bool_, device=x.device)
    return dispatch.where(on_diagonal, pad(x, (max(k, 0), max(-k, 0))), False)


@fused
def _running(
    scan: Callable[..., Array], a: Array, axis: int | None, dtype: DType | None, out: Any, function: str
) -> Array:
    x = as_array(a, function)
    dtype = accumulated_dtype(x, dtype, out, function)
    return delivered(scan(reshape(x, (-1,)) if axis is None else x, axis=axis, dtype=dtype), out, function)


def cumsum(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Array:
    """`cumulative_sum`, which by default runs through the flattened array."""
    return _running(statistics.cumulative_sum, a, axis, dtype, out, "cumsum")


def cumprod(a: Array, axis: int | None = None, dtype: DType | None = None, out: Any = None) -> Array:
    """`cumulative_prod`, which by default runs through the flattened array."""
    return _running(statistics.cumulative_prod, a, axis, dtype, out, "cumprod")


def logspace(
    start: complex,
    stop: complex,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DType | None = None,
    axis: int = 0,
    *,
    device: Device | str | None = None,
) -> Array:
    """`base ** linspace(start, stop, num)`. If any of the three is an array, the samples run along `axis`.

    Examples
    --------
    >>> xp.logspace(0, 3, 4, base=2)
    Array([1., 2., 4., 8.], dtype=float64)
    """
    if device is None:
        device = operands.common_backend((start, stop, base), "logspace").name
    if any(np.ndim(each) for each in (start, stop, base)):
        like = creation.empty((), device=device)
        return cast(
            Array,
            run(
                "logspace",
                np.logspace,
                (start, stop, num, endpoint, base, dtype, axis),
                {},
                STANDARD,
                like=like,
            ),
        )
    checks.as_axis(axis, 1, "logspace")
    exponents = ranges.linspace(start, stop, num, endpoint=endpoint, device=device)
    powers: Array = base**exponents
    return powers if dtype is None else in_dtype(powers, checks.as_dtype(dtype, "logspace"))
