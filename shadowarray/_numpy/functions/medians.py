"""Medians, from a sort."""

from __future__ import annotations

import math
from typing import Any

from ..._calls import checks
from ..._calls.checks import Axes
from ..._calls.composite import fused
from ..._calls.dispatch import where
from ..._calls.operands import as_array, in_dtype, working_dtype
from ..._calls.outputs import delivered
from ..._ir import dtypes
from ..._ir.dtypes import KIND
from ..._runtime.handle import Array
from ..._runtime.tracking import is_tracked
from ..._standard import creation, sorting, statistics
from ..._standard.indexing import take_along_axis
from ..._standard.manipulation import permute_dims, reshape


def _among_ties(rows: Array, chosen: Array) -> Array:
    """An element of each row, as a maximum, whose gradient all the elements that equal it share."""
    tied = statistics.max(where(rows == chosen[:, None], rows, -math.inf), axis=-1)
    return where(abs(chosen) < math.inf, tied, chosen)


def _middle(rows: Array, skips_nan: bool) -> Array:
    """The median of each row."""
    ordered = sorting.sort(rows, stable=False)
    if skips_nan:
        counts = statistics.sum(ordered == ordered, axis=-1, keepdims=True)
        low, high = (take_along_axis(ordered, at)[:, 0] for at in ((counts - 1) // 2, counts // 2))
    else:
        size = ordered.shape[-1]
        low, high = ordered[:, (size - 1) // 2], ordered[:, size // 2]
    if is_tracked(rows):
        low, high = _among_ties(rows, low), _among_ties(rows, high)
    # Equal values are left alone, since their sum could overflow.
    middle = where(low == high, low, (low + high) / 2)
    return middle if skips_nan else where(ordered[:, -1] == ordered[:, -1], middle, math.nan)


@fused
def _median(a: Array, axis: Axes, keepdims: bool, function: str) -> Array:
    x = as_array(a, function)
    checks.check_kind(x.dtype, "biuf", function)
    axes = statistics.reduced_axes(x, axis, function)
    kept = tuple([each for each in range(x.ndim) if each not in axes])
    shape = tuple([n if each in kept else 1 for each, n in enumerate(x.shape) if keepdims or each in kept])
    dtype = x.dtype if KIND[x.dtype] == "f" else dtypes.float64
    if x.size == 0:
        return creation.full(shape, math.nan, dtype=dtype, device=x.device)
    rows = reshape(permute_dims(in_dtype(x, working_dtype(dtype)), kept + axes), (math.prod(shape), -1))
    middle = _middle(rows, function == "nanmedian")
    return reshape(in_dtype(middle, dtype), shape)


def median(
    a: Array, axis: Axes = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    """The middle element along some axes, or the mean of the middle two. Any NaN gives NaN.

    Examples
    --------
    >>> float(xp.median(xp.asarray([7, 1, 2, 4])))
    3.0
    """
    return delivered(_median(a, axis, keepdims, "median"), out, "median")


def nanmedian(
    a: Array, axis: Axes = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    """The `median` of the elements that are not NaN, or NaN if there are none."""
    return delivered(_median(a, axis, keepdims, "nanmedian"), out, "nanmedian")
