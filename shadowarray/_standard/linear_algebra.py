"""The linear algebra functions of the main namespace."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._calls import checks, operands
from .._calls.operands import in_dtype, working_dtype
from .._calls.routes import native
from .._ir import dtypes
from .._ir.dtypes import KIND, Shape
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged
from . import elementwise, manipulation, statistics
from .products import product


def lined_up(x1: Array, x2: Array, axis: int, function: str) -> tuple[Array, Array, int]:
    """Two stacks of equally long vectors as views that broadcast, and the vectors' axis from the end."""
    axis1, axis2 = checks.as_axis(axis, x1.ndim, function), checks.as_axis(axis, x2.ndim, function)
    if x1._shape[axis1] != x2._shape[axis2]:
        raise ValueError(
            f"{function}: shapes {x1.shape} and {x2.shape} must have one size along axis {axis}."
        )
    from_end = axis1 - x1.ndim
    if from_end != axis2 - x2.ndim:
        x1, x2, from_end = manipulation.moveaxis(x1, axis1, -1), manipulation.moveaxis(x2, axis2, -1), -1
    checks.broadcast_shape((x1._shape, x2._shape), function)
    return x1, x2, from_end


@native("product", np.matmul)
def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product `x1 @ x2` over the last two axes, while the others broadcast.

    A 1-D operand is a row on the left and a column on the right, and gives the result no axis. Float32 is
    never lowered to TF32, and half precision is computed in float32 and rounded once.

    Examples
    --------
    >>> xp.matmul(xp.asarray([[1, 2], [3, 4]]), xp.asarray([10, 1]))
    Array([12, 34], dtype=int64)
    """
    x1, x2 = operands.as_arrays((x1, x2), "matmul")
    left, right = x1._shape, x2._shape
    if not left or not right:
        raise ValueError(
            f"matmul: each operand needs an axis, got shapes {left} and {right}. To scale an array, use *."
        )
    inner = right[-2:][0]
    if left[-1] != inner:
        raise ValueError(
            f"matmul: shapes {left} and {right} do not line up: the rows of x1 have {left[-1]} elements, "
            f"but the columns of x2 have {inner}."
        )
    stack = checks.broadcast_shape((left[:-2], right[:-2]), "matmul")
    return product(x1, x2, (*stack, *left[-2:-1], *right[1:][-1:]), "matmul")


def matrix_transpose(x: Array, /) -> Array:
    """Swap the last two axes, without copying or evaluating.

    Examples
    --------
    >>> xp.matrix_transpose(xp.ones((5, 2, 3))).shape
    (5, 3, 2)
    """
    x = operands.as_array(x, "matrix_transpose")
    if x.ndim < 2:
        raise ValueError(
            f"matrix_transpose: x needs at least 2 axes, got shape {x.shape}. "
            "To make a column from a vector, use x[:, None]."
        )
    return manipulation.moveaxis(x, -2, -1)


def _contracted_axes(x1: Array, x2: Array, axes: Any) -> tuple[Shape, Shape]:
    if isinstance(axes, tuple | list):
        if len(axes) != 2 or any(each is None for each in axes):
            raise ValueError(f"tensordot: axes must be a number or a pair of sequences, got {axes}.")
        return checks.as_axes(axes[0], x1.ndim, "tensordot"), checks.as_axes(axes[1], x2.ndim, "tensordot")
    count = checks.as_integer(axes, "axes", "tensordot")
    if not 0 <= count <= min(x1.ndim, x2.ndim):
        raise ValueError(f"tensordot: cannot contract {count} axes of shapes {x1.shape} and {x2.shape}.")
    return tuple(range(x1.ndim - count, x1.ndim)), tuple(range(count))


def _as_matrix(x: Array, rows: Shape, columns: Shape) -> Array:
    shape = tuple([math.prod([x._shape[axis] for axis in axes]) for axes in (rows, columns)])
    return manipulation.reshape(manipulation.permute_dims(x, rows + columns), shape)


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """Multiply, and sum over pairs of axes. The result has the other axes of `x1`, then those of `x2`.

    `axes` is a sequence of axes for each array, or a number N, which pairs the last N axes of `x1` with the
    first N of `x2`. Paired axes must have equal sizes.
    """
    x1, x2 = operands.as_arrays((x1, x2), "tensordot")
    summed1, summed2 = _contracted_axes(x1, x2, axes)
    if [x1._shape[axis] for axis in summed1] != [x2._shape[axis] for axis in summed2]:
        raise ValueError(
            f"tensordot: axes {summed1} of shape {x1.shape} and axes {summed2} of shape {x2.shape} "
            "must have the same sizes."
        )
    kept1 = tuple([axis for axis in range(x1.ndim) if axis not in summed1])
    kept2 = tuple([axis for axis in range(x2.ndim) if axis not in summed2])
    shape = (*(x1._shape[axis] for axis in kept1), *(x2._shape[axis] for axis in kept2))
    flat = product(_as_matrix(x1, kept1, summed1), _as_matrix(x2, summed2, kept2), shape, "tensordot")
    return manipulation.reshape(flat, shape)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The sum of `conj(x1) * x2` along an axis, while the others broadcast. It fuses, as `sum` does.

    Examples
    --------
    >>> xp.vecdot(xp.asarray([[1.0, 2.0], [3.0, 4.0]]), xp.asarray([1.0, 0.5]))
    Array([2., 5.], dtype=float64)
    """
    x1, x2 = operands.as_arrays((x1, x2), "vecdot")
    x1, x2, axis = lined_up(x1, x2, axis, "vecdot")
    dtype = dtypes.promote(x1._dtype, x2._dtype)
    working = working_dtype(dtype)
    with Unchanged():
        x1, x2 = in_dtype(x1, working), in_dtype(x2, working)
        x1 = elementwise.conj(x1) if KIND[dtype] == "c" else x1
        result = in_dtype(statistics.sum(x1 * x2, axis=axis, dtype=working), dtype)
        # Leaving the block computes whatever still has a name.
        del x1, x2
    return result
