"""The `linalg` functions that are made of our own operations, and so fuse with their neighbours."""

from __future__ import annotations

import math
import numbers
from typing import Any, Literal

from .._calls import checks, operands
from .._calls.dispatch import flat_at_zero
from .._calls.operands import in_dtype, working_dtype
from .._ir import dtypes
from .._ir.dtypes import KIND, DType, Shape
from .._runtime.handle import Array, strides_of, view
from .._runtime.sharing import Unchanged
from . import elementwise, joining, manipulation, statistics
from .linalg_factors import as_matrices, floating_dtype, singular_values, widened
from .linear_algebra import lined_up


def _cross(x1: Array, x2: Array, axis: int, dtype: DType) -> Array:
    a, b = (
        [manipulation.slice_along(x, x.ndim + axis, at, at + 1) for at in range(3)]
        for x in (in_dtype(x1, working_dtype(dtype)), in_dtype(x2, working_dtype(dtype)))
    )
    return in_dtype(
        joining.concat([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=axis), dtype
    )


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of 3 elements, which lie along an axis while the others broadcast.

    Examples
    --------
    >>> xp.linalg.cross(xp.asarray([1, 0, 0]), xp.asarray([0, 1, 0]))
    Array([0, 0, 1], dtype=int64)
    """
    x1, x2 = operands.as_arrays((x1, x2), "cross")
    dtype = dtypes.promote(x1._dtype, x2._dtype)
    checks.check_kind(dtype, "iufc", "cross")
    first, second, from_end = lined_up(x1, x2, axis, "cross")
    if first._shape[from_end] != 3:
        raise ValueError(f"cross: axis {axis} must have 3 elements, got shapes {x1.shape} and {x2.shape}.")
    if first is not x1:
        # The vectors are last now, and go back to where `axis` says.
        ndim = max(x1.ndim, x2.ndim)
        first, second = (
            manipulation.moveaxis(x[(None,) * (ndim - x.ndim)], -1, axis) for x in (first, second)
        )
        from_end = axis - ndim
    with Unchanged():
        return _cross(first, second, from_end, dtype)


def _diagonal(x: Array, offset: int, function: str) -> Array:
    x, offset = as_matrices(x, function, ValueError), checks.as_integer(offset, "offset", function)
    (*stack, rows, columns), (*outer_strides, down, right) = x._shape, strides_of(x)
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(rows - row, columns - column), 0)
    start = x._offset + (row * down + column * right if length else 0)
    return view(x, (*stack, length), (*outer_strides, down + right), start)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A view of one diagonal of each matrix, counted upwards from the main one. It can be written through."""
    return _diagonal(x, offset, "diagonal")


def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """The sum of one diagonal of each matrix. `offset` is as in `diagonal`, and `dtype` as in `sum`."""
    dtype = None if dtype is None else checks.as_dtype(dtype, "trace")
    return statistics.sum(_diagonal(x, offset, "trace"), axis=-1, dtype=dtype)


def outer(x1: Array, x2: Array, /) -> Array:
    """The matrix whose element `[i, j]` is `x1[i] * x2[j]`."""
    x1, x2 = operands.as_arrays((x1, x2), "outer")
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(
            f"outer: each operand needs exactly one axis, got shapes {x1.shape} and {x2.shape}. "
            "Flatten them with reshape."
        )
    return x1[:, None] * x2


def _norm_dtype(x: Array) -> DType:
    return dtypes.COMPONENT.get(x._dtype, floating_dtype(x._dtype))


def _largest(magnitudes: Array, axes: Shape, keepdims: bool) -> Array:
    """The greatest of some magnitudes, or 0 if there are none."""
    reduce = statistics.max if statistics.count_along(magnitudes, axes) else statistics.sum
    return reduce(magnitudes, axis=axes, keepdims=keepdims)


def _smallest(magnitudes: Array, axes: Shape, keepdims: bool, function: str) -> Array:
    statistics.check_not_empty(magnitudes, axes, function)
    return statistics.min(magnitudes, axis=axes, keepdims=keepdims)


def _vector_norm(x: Array, axes: Shape, keepdims: bool, order: float) -> Array:
    """The norm, in the result's dtype or a wider one."""
    if order == math.inf:
        return _largest(elementwise.abs(widened(x)), axes, keepdims)
    if order == -math.inf:
        return _smallest(elementwise.abs(widened(x)), axes, keepdims, "vector_norm")
    if order == 0:
        return statistics.sum(x != 0, axis=axes, keepdims=keepdims)
    if order == 1:
        return statistics.sum(elementwise.abs(widened(x)), axis=axes, keepdims=keepdims)
    # Sums accumulate in float64 anyway, and there the squares of a narrower float are exact.
    wide = in_dtype(x, dtypes.complex128 if KIND[x._dtype] == "c" else dtypes.float64)
    if order != 2:
        powers = elementwise.abs(wide) ** order
        powers = powers if order > 1 else flat_at_zero(wide, powers, 0 if order > 0 else math.inf)
        total = statistics.sum(powers, axis=axes, keepdims=keepdims)
        return flat_at_zero(total, total ** (1 / order)) if order > 0 else total ** (1 / order)
    squares = elementwise.square(elementwise.real(wide))
    if KIND[x._dtype] == "c":
        squares = squares + elementwise.square(elementwise.imag(wide))
    total = statistics.sum(squares, axis=axes, keepdims=keepdims)
    return flat_at_zero(total, elementwise.sqrt(total))


def vector_norm(
    x: Array, /, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, ord: int | float = 2
) -> Array:
    """`sum(abs(x) ** ord) ** (1 / ord)` along some axes, by default all, in one pass.

    `ord=inf` gives the greatest magnitude, `-inf` the least, and 0 the count of nonzero elements. Powers are
    taken in float64, so the 2-norm of a narrower dtype overflows only if the result does.

    Examples
    --------
    >>> float(xp.linalg.vector_norm(xp.asarray([3.0, -4.0])))
    5.0
    """
    x = operands.as_array(x, "vector_norm")
    axes = statistics.reduced_axes(x, axis, "vector_norm")
    if not isinstance(ord, numbers.Real):
        raise ValueError(f"vector_norm: ord must be a real number, got {ord!r}.")
    with Unchanged():
        return in_dtype(_vector_norm(x, axes, keepdims, float(ord)), _norm_dtype(x))


def _matrix_norm(x: Array, order: Any) -> Array:
    """The norm, in the result's dtype or a wider one."""
    if order in ("fro", None):
        return _vector_norm(x, (x.ndim - 2, x.ndim - 1), False, 2)
    if order in (2, -2, "nuc"):
        values = singular_values(widened(x), "matrix_norm")
        values = flat_at_zero(values, values)
    elif order in (1, -1, math.inf, -math.inf):
        values = statistics.sum(elementwise.abs(widened(x)), axis=-2 if abs(order) == 1 else -1)
    else:
        raise ValueError(
            f"matrix_norm: ord must be 'fro', 'nuc', 1, 2, inf or minus one of these, got {order!r}."
        )
    if order == "nuc":
        return statistics.sum(values, axis=-1)
    last = (values.ndim - 1,)
    return _largest(values, last, False) if order > 0 else _smallest(values, last, False, "matrix_norm")


def matrix_norm(
    x: Array, /, *, keepdims: bool = False, ord: int | float | Literal["fro", "nuc"] | None = "fro"
) -> Array:
    """A norm of each matrix. With `keepdims`, its two axes stay, with size 1.

    | `ord` | norm |
    | --- | --- |
    | "fro" | the 2-norm of all the elements |
    | 1, -1 | the greatest or least sum of magnitudes in a column |
    | inf, -inf | the same for a row |
    | 2, -2, "nuc" | the greatest singular value, the least, or their sum; only these do not fuse |
    """
    x = as_matrices(x, "matrix_norm", ValueError)
    with Unchanged():
        norms = in_dtype(_matrix_norm(x, ord), _norm_dtype(x))
    return norms[..., None, None] if keepdims else norms
