"""From a structure to the planner's graph, and its plan."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .._backends.base import Limits
from .._ir.dtypes import Shape
from .._ir.kinds import REDUCE, VIEW, name_of
from .._ir.program import inputs_first
from .._ir.reduction import Walk, order_of
from .plan import Entry, Graph, Lowered, Plan
from .planner import make_plan
from .structure import MANY_USES, Structure


def _graph_of(structure: Structure, roots: int) -> tuple[Graph, list[int]]:
    """The planner's graph, and each entry's position in the structure."""
    fields: list[tuple[Any, ...]] = []
    inputs: list[list[int]] = []
    for item in structure:
        if isinstance(item, int):
            inputs[-1].append(item)
        else:
            fields.append(item)
            inputs.append([])
    # The walk tells items apart by identity.
    numbers = list(range(len(fields)))
    order = inputs_first(numbers[:roots], lambda at: [numbers[operand] for operand in inputs[at]])
    entry_of = {at: number for number, at in enumerate(order)}
    uses_here = Counter(operand for operands in inputs for operand in operands)
    graph = []
    for at in order:
        kind, dtype, shape, strides, offset, attr, *history = fields[at]
        if kind == REDUCE:
            reduction, axes, width = attr
            attr = reduction, axes, order_of(fields[inputs[at][0]][2], strides, axes), width
        elif strides is not None:
            attr = (strides, offset) if kind == VIEW else strides
        uses, runs = history or (0, 0)
        wanted = uses == MANY_USES or uses > uses_here[at]
        graph.append(
            Entry(kind, dtype, shape, tuple([entry_of[each] for each in inputs[at]]), attr, wanted, runs)
        )
    return tuple(graph), order


def label_of(graph: Graph, kernel: Lowered) -> str:
    """A kernel's shape and operations, in a few words."""
    walk = kernel.launch.kernel.walk
    names = [name_of(graph[at].kind, graph[at].attr) for at in sorted(kernel.inlined)]
    shape = {Walk.NONE: "map", Walk.SCAN: "scan"}.get(walk, "row" if kernel.passes > 1 else "reduce")
    return f"{shape}: {', '.join(dict.fromkeys(names))}"


def plan_for(
    limits: Limits, structure: Structure, roots: int, target: Shape | None = None
) -> tuple[Graph, list[int], Plan]:
    graph, order = _graph_of(structure, roots)
    return graph, order, make_plan(graph, tuple(map(order.index, range(roots))), target, limits)
