"""NumPy's arithmetic that is no ufunc, its products, and its sorting and searching."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._calls import dispatch, operands
from .._calls.operands import in_dtype
from .._extensions import (
    contraction,
    positions,
)
from .._ir.dtypes import KIND
from .._runtime.handle import Array
from .._standard import (
    elementwise,
    linear_algebra,
    manipulation,
    searching,
    sorting,
    utility,
)
from .route import Route

_NO_BOUND = object()


def _round(a: Array, decimals: int = 0) -> Any:
    return elementwise.round(a) if decimals == 0 else NotImplemented


def _clip(a: Any, a_min: Any = _NO_BOUND, a_max: Any = _NO_BOUND, *, min: Any = None, max: Any = None) -> Any:
    """Unlike the standard's, NumPy's result has the dtype that all three promote to."""
    if a_min is a_max is _NO_BOUND:
        a_min, a_max = min, max
    elif a_min is _NO_BOUND or a_max is _NO_BOUND or min is not None or max is not None:
        return NotImplemented
    _, (x, *bounds) = operands.as_operands([a, *(b for b in (a_min, a_max) if b is not None)], "clip")
    dtype = operands.promoted_dtype([x, *bounds])
    if not isinstance(x, Array) or KIND[x.dtype] == "b" or KIND[dtype] == "c":
        return NotImplemented
    return elementwise.clip(in_dtype(x, dtype), a_min, a_max)


def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return searching.nonzero(condition)
    if len(choices) != 2:
        return NotImplemented
    _, (_, *values) = operands.as_operands((condition, *choices), "where")
    dtype = operands.promoted_dtype(values)
    return (
        dispatch.where(condition, *values)
        if all(operands.fits(each, dtype) for each in values)
        else NotImplemented
    )


def _diff(a: Array, n: int = 1, axis: int = -1, prepend: Any = _NO_BOUND, append: Any = _NO_BOUND) -> Any:
    if n == 0:
        return NotImplemented
    before, after = (None if each is _NO_BOUND else each for each in (prepend, append))
    return utility.diff(a, n=n, axis=axis, prepend=before, append=after)


def _dot(a: Any, b: Any) -> Any:
    a, b = operands.as_arrays((a, b), "dot")
    return linear_algebra.matmul(a, b) if a.ndim in (1, 2) and b.ndim in (1, 2) else NotImplemented


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    # To NumPy, a negative count is none.
    return linear_algebra.tensordot(a, b, axes=max(axes, 0) if isinstance(axes, int) else axes)


def _outer(a: Any, b: Any) -> Array:
    a, b = operands.as_arrays((a, b), "outer")
    return elementwise.multiply(manipulation.reshape(a, (a.size, 1)), manipulation.reshape(b, (b.size,)))


def _einsum(
    *options: Any,
    out: Any = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = True,
) -> Any:
    arrays = options[1:] if isinstance(options[0], str) else options[: len(options) // 2 * 2 : 2]
    if not all(operands.is_numeric(each, "einsum") for each in arrays):
        return NotImplemented
    return contraction.einsum(*options, out=out, dtype=dtype, order=order, casting=casting, optimize=optimize)


def _sorted(
    function: Callable[..., Array],
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
) -> Any:
    is_stable = bool(stable or kind)
    # An unstable sort leaves ties in an order that only NumPy can repeat.
    shows_ties = function is sorting.argsort and not is_stable and a._storage.backend is CPU
    if shows_ties or not a.ndim or not (kind is None or (kind == "stable" and stable is None)):
        return NotImplemented
    return function(a, axis=axis, stable=is_stable)


def _searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    a, v = operands.as_arrays((a, v), "searchsorted")
    kinds = KIND[a.dtype], KIND[v.dtype]
    if "c" in kinds or not (a.dtype is v.dtype or "f" in kinds):
        return NotImplemented
    return sorting.searchsorted(a, v, side=side)


ROUTES: dict[Any, Route] = {
    np.argsort: Route(partial(_sorted, sorting.argsort), "biuf"),
    np.around: Route(_round, "iufc"),
    np.bincount: Route(positions.bincount, None),
    np.clip: Route(_clip, None),
    np.diff: Route(_diff),
    np.dot: Route(_dot, None),
    np.einsum: Route(_einsum, None),
    np.nonzero: Route(lambda a: searching.nonzero(a)),
    np.outer: Route(_outer, None),
    np.round: Route(_round, "iufc"),
    np.searchsorted: Route(_searchsorted, None),
    np.sort: Route(partial(_sorted, sorting.sort), "biuf"),
    np.tensordot: Route(_tensordot, None),
    np.where: Route(_where, None),
}
