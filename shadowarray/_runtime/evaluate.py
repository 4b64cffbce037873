"""Computing pending nodes: find the plan for the graph's structure, then launch its kernels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from .._backends import profiling
from .._backends.base import Backend, Data, Runner
from .._compiler.plan import Graph, Lowered
from .._compiler.structure import MANY_USES, Structure, label_of, plan_for
from .._ir.dtypes import Shape
from .._ir.kinds import LOAD
from . import unfused
from .handle import Handle, window
from .lock import LOCK
from .nodes import Node
from .run_now import uses_kernels
from .storage import Storage

# More roots than this are planned in batches, which keeps planning linear in their number.
_BATCH_WEIGHT = 1024
_MAX_RUNS = 12


def describe(roots: Sequence[Node]) -> tuple[Structure, list[Any]]:
    """The structure under distinct roots, and its nodes breadth first. This runs at every evaluation."""
    nodes = list(roots)
    position = {root: at for at, root in enumerate(roots)}
    structure: list[Any] = []
    for node in nodes:
        if not node.inputs:
            structure.append((node.kind, node.dtype, node.shape, node.attr))
            continue
        owner, uses = node.owner, node.uses
        is_shown = owner is not None and owner() is not None
        uses = MANY_USES if is_shown or uses > MANY_USES else uses
        structure.append((node.kind, node.dtype, node.shape, node.attr, uses, node.runs))
        for operand in node.inputs:
            at = position.setdefault(operand, len(nodes))
            if at == len(nodes):
                nodes.append(operand)
            structure.append(at)
    return tuple(structure), nodes


class Step:
    """A planned kernel, ready to launch. Its numbers are positions among the nodes that `describe` gives."""

    def __init__(
        self, backend: Backend, graph: Graph, order: list[int], kernel: Lowered, finished: list[int]
    ) -> None:
        self.backend = backend
        self.description = kernel.launch
        self.label = label_of(graph, kernel)
        self.reads = [(order[at], at in kernel.unaligned) for at in kernel.reads]
        self.outputs = [order[at] for at in kernel.outputs]
        self.recomputed = [
            order[at]
            for at, evaluations in kernel.inlined.items()
            if at not in kernel.outputs and evaluations >= math.prod(graph[at].shape)
        ]
        # No later kernel needs these, so their memory can go.
        self.finished = [order[at] for at in finished]
        first, *others = (order[at] for at in kernel.arguments)
        self.pick: Callable[[Any], Any] = (
            itemgetter(first, *others) if others else lambda items: (items[first],)
        )
        self._runner: Runner | None = None

    def launch(self, arguments: Sequence[Data]) -> None:
        if self._runner is None:
            self._runner = self.backend.prepare(self.description)
        if profiling.ACTIVE.get():
            profiling.on_device(
                "kernel", self.label, self.backend.synchronize, self._runner, tuple(arguments)
            )
        else:
            self._runner(tuple(arguments))


@lru_cache(maxsize=2048)
def steps_for(backend: Backend, structure: Structure, roots: int, target: Shape | None) -> list[Step]:
    graph, order, plan = plan_for(backend.limits, structure, roots, target)
    last_use = {at: kernel for kernel in plan.kernels for at in (*kernel.inlined, *kernel.arguments)}
    return [
        Step(
            backend,
            graph,
            order,
            kernel,
            [at for at, last in last_use.items() if last is kernel is not plan.kernels[-1]],
        )
        for kernel in plan.kernels
    ]


def run_steps(steps: Sequence[Step], nodes: list[Any]) -> None:
    """Launch kernels into fresh buffers. A node counts as computed only once its kernel has succeeded."""
    for step in steps:
        for at in step.outputs:
            node = nodes[at]
            node.data = step.backend.allocate(node.shape, node.dtype)
        step.launch([node.data for node in step.pick(nodes)])
        for at in step.recomputed:
            node = nodes[at]
            if node.runs < _MAX_RUNS:
                node.runs += 1
        for at in step.outputs:
            node = nodes[at]
            node.become_load(node.data)
        for at in step.finished:
            nodes[at] = None


def evaluate_nodes(backend: Backend, roots: Sequence[Node]) -> None:
    """Turn distinct roots into loads. The caller holds the lock."""
    if not uses_kernels(backend):
        unfused.evaluate(roots)
        return
    batch, weight = [], 0
    for root in roots:
        if root.kind is not LOAD:
            batch.append(root)
            weight += root.weight
        if batch and (weight > _BATCH_WEIGHT or root is roots[-1]):
            structure, nodes = describe(batch)
            run_steps(steps_for(backend, structure, len(batch), None), nodes)
            batch, weight = [], 0


def evaluate_storages(storages: Sequence[Storage]) -> None:
    with LOCK:
        for storage in storages:
            if storage.node is not None:
                backend = storage.backend
                if len(storages) == 1:
                    evaluate_nodes(backend, [storage.node])
                else:
                    nodes = (each.node for each in storages if each.backend is backend)
                    evaluate_nodes(backend, [node for node in dict.fromkeys(nodes) if node is not None])


def data_of(x: Handle) -> Data:
    """The back end's view of an array, computed if need be. It is for reading now: do not keep or write it."""
    if x._window is not None:
        return x._window
    if x._storage.node is not None:
        evaluate_storages([x._storage])
    return window(x)
