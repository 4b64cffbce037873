"""Small CPU operations on computed arrays, which run at once and never enter the graph.

An exact one runs on NumPy. An inexact one runs as a kernel of its own, so that it has the same bits as it
would inside a fused one. Each function returns None when it does not apply.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._backends.cpu import numpy as numpy_backend
from .._backends.cpu.backend import CPU
from .._backends.profiling import fallback
from .._core import LOCK, Node, window
from .._ir.dtypes import KIND, DType, NDArray, Shape
from .._ir.kinds import APPLY, IOTA, LOAD, REDUCE, SCALAR
from .._ir.layout import c_strides
from .._ir.op import CAST, Op
from .._ir.reduction import Reduction
from .evaluate import ReadyKernel, steps_for
from .handle import H, Handle, from_data, strides_of
from .run_now import small_values, uses_kernels


def _leaf(kind: str, dtype: DType, shape: Shape, strides: Shape | None) -> tuple[Any, ...]:
    return kind, dtype, shape, strides, 0, None


def _single_step(
    inputs: Sequence[tuple[Any, ...]],
    kind: str,
    dtype: DType,
    shape: Shape,
    attr: Any,
    strides: Shape | None = None,
) -> ReadyKernel:
    """The kernel of one node. It picks its arguments from the result and then the inputs."""
    structure = ((kind, dtype, shape, strides, 0, attr), *range(1, len(inputs) + 1), *inputs)
    (step,) = steps_for(CPU, structure, 1, None)
    return step


@lru_cache(maxsize=4096)
def _op_step(op: Op, shape: Shape, dtype: DType, *layouts: tuple[DType, Shape, Shape]) -> ReadyKernel:
    inputs = [
        _leaf(LOAD, each, sizes, tuple([stride // each.itemsize for stride in strides]))
        for each, sizes, strides in layouts
    ]
    return _single_step(inputs, APPLY, dtype, shape, op)


def run_op(op: Op, arrays: Sequence[NDArray], shape: Shape, dtype: DType) -> NDArray:
    if op is CAST or KIND[arrays[-1].dtype] in op.numpy_exact or not uses_kernels(CPU):
        return fallback(op.name, numpy_backend.apply, op, arrays, shape, dtype)
    result = np.empty(shape, dtype)
    with LOCK:
        if len(arrays) == 1:
            (a,) = arrays
            step = _op_step(op, shape, dtype, (a.dtype, shape, a.strides))
        else:
            step = _op_step(op, shape, dtype, *[(a.dtype, a.shape, a.strides) for a in arrays])
        step.launch(step.pick((result, *arrays)))
    return result


def elementwise(
    cls: type[H], op: Op, operands: Sequence[Any], operand_dtypes: Sequence[DType], shape: Shape, dtype: DType
) -> H | None:
    arrays = []
    for operand in operands:
        if isinstance(operand, Handle):
            if operand._storage.node is not None or operand._storage.version is not None:
                return None
            operand = window(operand)
        arrays.append(operand)
    for number, each in enumerate(operand_dtypes):
        if arrays[number].dtype is not each:
            arrays[number] = numpy_backend.cast(arrays[number], each)
    return from_data(cls, CPU, run_op(op, arrays, shape, dtype), shape, dtype)


def positions_node(shape: Shape, axes: Shape, dtype: DType) -> Node:
    """Each element's number among those along `axes`."""
    steps = dict(zip(axes, c_strides(tuple([shape[axis] for axis in axes]))))
    return Node(IOTA, dtype, shape, (), None, tuple([steps.get(axis, 0) for axis in range(len(shape))]))


@lru_cache(maxsize=4096)
def _reduce_step(
    reduction: Reduction,
    dtype: DType,
    sizes: Shape,
    strides: Shape,
    axes: Shape,
    shape: Shape,
    *scalars: DType,
) -> ReadyKernel:
    inputs = [_leaf(LOAD, dtype, sizes, strides), *(_leaf(SCALAR, each, (), None) for each in scalars)]
    return _single_step(inputs, REDUCE, reduction.dtype, shape, (reduction, axes, 1), strides)


def reduce(
    reduction: Reduction,
    x: H,
    axes: Shape,
    shape: Shape,
    parameters: Sequence[NDArray],
    positions: DType | None,
) -> H | None:
    data = small_values(x)
    if data is None or not data.size:
        return None
    # Getting signed zeros right makes NumPy's float `max` slower than a kernel.
    if reduction.order_free and reduction.numpy is not None and KIND[reduction.dtype] != "f":
        result = fallback(reduction.name, numpy_backend.reduce, reduction, [data], parameters, axes, shape)
    elif positions is None and uses_kernels(CPU):
        result = np.empty(shape, reduction.dtype)
        scalars = [parameter.dtype for parameter in parameters]
        with LOCK:
            step = _reduce_step(reduction, x._dtype, x._shape, strides_of(x), axes, shape, *scalars)
            step.launch(step.pick((result, data, *parameters)))
    else:
        return None
    return from_data(type(x), CPU, result, shape, reduction.dtype)


@lru_cache(maxsize=1024)
def _whole_step(reducer: Callable[..., Reduction], dtype: DType, shape: Shape, *options: Any) -> ReadyKernel:
    return _reduce_step(
        reducer(dtype, *options), dtype, shape, c_strides(shape), tuple(range(len(shape))), ()
    )


def reduce_whole(x: H, reducer: Callable[..., Reduction], *options: Any) -> H | None:
    """`reduce` over all of a contiguous float array into its own dtype: the commonest case, with least to do."""
    data, dtype = small_values(x), x._dtype
    if data is None or not (data.size and x._strides is None and KIND[dtype] == "f" and uses_kernels(CPU)):
        return None
    result = np.empty((), dtype)
    with LOCK:
        _whole_step(reducer, dtype, x._shape, *options).launch((data, result))
    return from_data(type(x), CPU, result, (), dtype)
