"""How a matrix product is computed. That depends on shapes, strides and dtypes alone, so its bits repeat."""

from __future__ import annotations

from functools import cache, lru_cache
from itertools import pairwise
from math import prod
from typing import Any

from .._backends.cpu.backend import CPU
from .._calls import checks, library
from .._calls.operands import in_dtype, working_dtype
from .._core import State, connect
from .._ir import dtypes, ops, reducers
from .._ir.dtypes import KIND, DType, Shape
from .._ir.layout import is_c_contiguous
from .._runtime import placement
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import Array, strides_of
from .._runtime.run_now import may_wait
from .._runtime.sharing import Unchanged
from . import statistics
from .joining import joined
from .manipulation import slice_along

# Below this many elements in both operands, no other way repays the choice. Two vectors have their own limit.
State.large_factor = 1 << 16
# BLAS spends more on packing such short rows than on multiplying them.
_SHORT_ROW = 4
# A matrix this large comes from memory, which gives a core more from several long rows at once than from one.
_UNCACHED, _LONG_ROW, _STREAMS = 1 << 23, 1 << 10, 4
# Shorter rows of a result leave a kernel's vectors part empty, and one call of BLAS is quicker.
_FULL_ROW = 16
# BLAS wakes its own threads for such vectors, and they then compete with ours.
State.long_vector = 1 << 14


def _is_from_memory(dtype: DType, first: Shape, second: Shape) -> bool:
    """Of a matrix times a vector. The other way round BLAS is quicker."""
    is_large = len(first) == 2 and prod(first) >= _UNCACHED and first[0] >= 16 * _STREAMS
    return dtype == dtypes.float64 and is_large and len(second) == 1 and second[0] >= _LONG_ROW


@lru_cache(maxsize=256)
def _way(dtype: DType, first: Shape, second: Shape, are_dense: bool) -> object:
    """Whether a kernel rivals BLAS. For long vectors it gives the attributes of the nodes that `matmul.c` records."""
    size = max(prod(first), prod(second))
    if are_dense and dtype == dtypes.float64 and first == second == (size,) and size >= State.long_vector:
        return ops.MULTIPLY, (reducers.total(dtypes.float64, False), (0,), 1)
    if size < State.large_factor or KIND[dtype] == "b":
        return False
    is_narrow = len(second) == 2 and 1 < second[1] < _FULL_ROW
    is_short = first[-1] <= _SHORT_ROW and not is_narrow
    return KIND[dtype] in "iu" or is_short or _is_from_memory(dtype, first, second)


def are_long_vectors(x1: Any, x2: Any) -> bool:
    """Of two arrays, ours or NumPy's: whether their product is a kernel's sum, which `matmul.c` can record."""
    are_dense = may_wait() and all(x.dtype == dtypes.float64 and x.strides == (x.itemsize,) for x in (x1, x2))
    return are_dense and type(_way(dtypes.float64, x1.shape, x2.shape, True)) is tuple


def _summed(x1: Array, x2: Array, axis: int) -> Array:
    """It need only be as accurate as BLAS, so the sum is not compensated."""
    reduction = reducers.logical(True) if x1._dtype is dtypes.bool_ else reducers.total(x1._dtype, False)
    terms = x1 * x2
    return statistics.reduce_with(reduction, terms, (terms.ndim + axis,), False)


def _in_streams(matrix: Array, vector: Array) -> Array:
    """The sums of equal parts of the rows share a kernel."""
    rows = matrix._shape[0]
    starts = [*range(0, rows, rows // _STREAMS), rows]
    sums = [_summed(slice_along(matrix, 0, *each), vector, -1) for each in pairwise(starts)]
    evaluate_storages([each._storage for each in sums])
    return joined(sums, 0, "matmul")


def _fused(x1: Array, x2: Array, dtype: DType) -> Array:
    if x1._dtype is dtype and _is_from_memory(dtype, x1._shape, x2._shape):
        with Unchanged():
            return _in_streams(x1, in_dtype(x2, dtype))
    axis, working = -min(x2.ndim, 2), working_dtype(dtype)
    if x2.ndim > 1:
        x1, x2 = x1[..., None], x2 if x1.ndim == 1 else x2[..., None, :, :]
    with Unchanged():
        return in_dtype(_summed(in_dtype(x1, working), in_dtype(x2, working), axis), dtype)


def _fuses(x1: Array, x2: Array) -> bool:
    dtype = dtypes.promote(x1._dtype, x2._dtype)
    if not x1._storage.backend.rivals_blas:
        return KIND[dtype] not in "fc"
    # BLAS would need a converted copy of the matrix, which takes ten times as long as its product with a vector.
    vector, matrix = (x1, x2) if x1.ndim == 1 else (x2, x1)
    if vector.ndim == 1 < matrix.ndim and matrix._dtype is not dtype and matrix.size >= State.large_factor:
        return True
    if _is_from_memory(dtype, x1._shape, x2._shape):
        return strides_of(x1)[1] == 1
    return are_long_vectors(x1, x2) or bool(_way(dtype, x1._shape, x2._shape, False))


def _is_one_matrix(x1: Array, x2: Array) -> bool:
    """Whether a stack can be multiplied in one call, as the matrix of all its rows."""
    return x1.ndim > 2 >= x2.ndim and x1.size >= State.large_factor


def has_own_way(x1: Array, x2: Array) -> bool:
    """Whether `product` does more on the CPU than one call of NumPy's."""
    if _fuses(x1, x2) or _is_one_matrix(x1, x2):
        return True
    return x1._storage.backend is not CPU and placement.is_for_gpu(
        x1._storage.backend, *placement.work_of_product(x1, x2)
    )


def product(x1: Array, x2: Array, shape: Shape, function: str) -> Array:
    """The matrix product of checked operands, which has this shape."""
    dtype = dtypes.promote(x1._dtype, x2._dtype)
    checks.check_storable(shape, dtype, function)
    if _fuses(x1, x2):
        return _fused(x1, x2, dtype)
    x1, x2 = (in_dtype(x, working_dtype(dtype)) for x in (x1, x2))
    is_flat = _is_one_matrix(x1, x2) and is_c_contiguous(x1._shape, strides_of(x1))

    def multiply(_: Any, a: Any, b: Any) -> Any:
        return (a.reshape(-1, len(b)) @ b).reshape(shape) if is_flat else a @ b

    return in_dtype(
        library.call(function, multiply, x1, x2, rule="matmul", work=placement.work_of_product), dtype
    )


@cache
def _sum_of_products(dtype: DType) -> tuple[Any, ...]:
    """The attributes of the nodes of a matrix times a vector, for `matmul.c`."""
    return ops.MULTIPLY, (reducers.total(dtype, False), (1,), 1)


def _routine_product(x1: Array, x2: Array) -> Any:
    """Of movable matrices or vectors of one inexact dtype."""
    return library.call("matmul", lambda _, a, b: a @ b, x1, x2, work=placement.work_of_product)


connect(product_way=_way, sum_of_products=_sum_of_products, routine_product=_routine_product)
