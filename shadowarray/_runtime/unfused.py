"""Running CPU nodes one at a time on NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from time import perf_counter

from .._backends import profiling
from .._backends.cpu import numpy as numpy_backend
from .._backends.cpu.backend import CPU
from .._ir.dtypes import KIND, NDArray
from .._ir.op import CAST
from .nodes import APPLY, CONCAT, GATHER, IOTA, LOAD, REDUCE, SCALAR, SCAN, VIEW, Node, graph_under


def matches_kernel(node: Node) -> bool:
    """Whether NumPy gives this operation the bits that a kernel would."""
    if node.kind is APPLY:
        return node.attr is CAST or KIND[node.inputs[-1].dtype] in node.attr.numpy_exact
    if node.kind is REDUCE or node.kind is SCAN:
        return bool(node.attr[0].order_free) and node.attr[0].numpy is not None
    return True


def _compute(node: Node) -> tuple[str, NDArray]:
    operands = [operand.data for operand in node.inputs]
    kind, attr, shape, dtype = node.kind, node.attr, node.shape, node.dtype
    if kind is APPLY:
        return attr.name, numpy_backend.apply(attr, operands, shape, dtype)
    if kind is VIEW:
        return kind, CPU.view(operands[0], dtype, shape, *attr).copy()
    if kind is IOTA:
        return kind, numpy_backend.iota(shape, attr, dtype)
    if kind is CONCAT:
        return kind, numpy_backend.concat(operands, attr, shape, dtype)
    if kind is GATHER:
        return kind, numpy_backend.gather(operands[0], operands[1:], attr, shape)
    if kind is SCAN:
        return attr[0].name, numpy_backend.scan(attr[0], operands[0], attr[1])
    reduction, axes, _, width = attr
    return reduction.name, numpy_backend.reduce(reduction, operands[:width], operands[width:], axes, shape)


def evaluate(roots: Sequence[Node]) -> None:
    remaining = graph_under(roots)[::-1]
    while remaining:
        node = remaining.pop()
        if node.kind is not LOAD and node.kind is not SCALAR:
            start = perf_counter()
            name, result = _compute(node)
            node.become_load(result)
            profiling.report("fallback", name, perf_counter() - start)
