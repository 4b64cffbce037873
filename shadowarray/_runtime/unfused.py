"""Running CPU nodes one at a time on NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._backends import profiling
from .._backends.cpu import numpy as numpy_backend
from .._backends.cpu.backend import CPU
from .._core import Node, graph_under
from .._ir.dtypes import KIND, DType, NDArray, Shape
from .._ir.kinds import APPLY, CONCAT, GATHER, IOTA, LOAD, REDUCE, SCALAR, SCAN, VIEW, name_of
from .._ir.op import CAST


def matches_kernel(node: Node) -> bool:
    """Whether NumPy gives this operation the bits that a kernel would."""
    kind, attr, inputs = node.kind, node.attr, node.inputs
    if kind is APPLY:
        return attr is CAST or KIND[inputs[-1].dtype] in attr.numpy_exact
    if kind is REDUCE or kind is SCAN:
        return bool(attr[0].order_free) and attr[0].numpy is not None
    return True


def _compute(
    kind: str, attr: Any, place: Any, shape: Shape, dtype: DType, operands: list[NDArray]
) -> NDArray:
    if kind is APPLY:
        return numpy_backend.apply(attr, operands, shape, dtype)
    if kind is VIEW:
        return CPU.view(operands[0], dtype, shape, *place).copy()
    if kind is IOTA:
        return numpy_backend.iota(shape, place[0], dtype)
    if kind is CONCAT:
        return numpy_backend.concat(operands, attr, shape, dtype)
    if kind is GATHER:
        return numpy_backend.gather(operands[0], operands[1:], attr, shape)
    if kind is SCAN:
        return numpy_backend.scan(attr[0], operands[0], attr[1])
    reduction, axes, width = attr
    return numpy_backend.reduce(reduction, operands[:width], operands[width:], axes, shape)


def value_of(node: Node, operands: list[NDArray]) -> NDArray:
    return _compute(node.kind, node.attr, (node.strides, node.offset), node.shape, node.dtype, operands)


def evaluate(roots: Sequence[Node], counted: Callable[..., NDArray] = profiling.fallback) -> None:
    remaining = graph_under(roots)[::-1]
    while remaining:
        node = remaining.pop()
        kind, attr, inputs, place = node.kind, node.attr, node.inputs, (node.strides, node.offset)
        if kind is not LOAD and kind is not SCALAR:
            operands = [operand.data for operand in inputs]
            node.become_load(
                counted(name_of(kind, attr), _compute, kind, attr, place, node.shape, node.dtype, operands)
            )
