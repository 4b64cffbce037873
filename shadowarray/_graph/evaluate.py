"""Computing pending nodes: find the plan for the graph's structure, then launch its kernels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from time import perf_counter
from typing import Any

from .._backends import profiling
from .._backends.base import Backend, Data, Runner
from .._backends.cpu import CPU
from .._backends.settings import settings
from .._ir.dtypes import Shape
from .._ir.reduction import Walk
from . import unfused
from .handle import Handle, window
from .nodes import LOAD, LOCK, REDUCE, SCALAR, Node, Storage, graph_under
from .plan import Entry, Graph, Lowered, Plan
from .planner import make_plan

# More roots than this are planned in batches, which keeps planning linear in their number.
_BATCH_WEIGHT = 1024
_MAX_RUNS = 12


def describe(roots: Sequence[Node]) -> tuple[tuple[Any, ...], tuple[int, ...], list[Node]]:
    """The structure under `roots` as fields of entries, the roots' positions, and the node of each entry."""
    nodes: list[Node] = []
    position: dict[int, int] = {}
    loaded: dict[int, int] = {}
    uses: list[int] = []
    inputs: list[tuple[int, ...]] = []
    for node in graph_under(roots):
        at = len(nodes)
        if node.kind is LOAD:
            at = loaded.setdefault(id(node.data), at)
        position[id(node)] = at
        if at == len(nodes):
            operands = tuple([position[id(operand)] for operand in node.inputs])
            for operand in operands:
                uses[operand] += 1
            nodes.append(node)
            inputs.append(operands)
            uses.append(0)
    entries = tuple(
        [
            (
                node.kind,
                node.dtype,
                node.shape,
                operands,
                node.attr,
                bool(operands) and (node.uses > used or node.storage is not None),
                node.runs,
            )
            for node, operands, used in zip(nodes, inputs, uses)
        ]
    )
    return entries, tuple([position[id(root)] for root in roots]), nodes


def label_of(graph: Graph, kernel: Lowered) -> str:
    """A kernel's shape and operations, in a few words."""
    walk = kernel.launch.kernel.walk
    names = []
    for at in sorted(kernel.inlined):
        kind, attr = graph[at].kind, graph[at].attr
        names.append(attr.name if kind == "apply" else attr[0].name if kind in (REDUCE, "scan") else kind)
    shape = {Walk.NONE: "map", Walk.SCAN: "scan"}.get(walk, "row" if kernel.passes > 1 else "reduce")
    return f"{shape}: {', '.join(dict.fromkeys(names))}"


class Step:
    """A planned kernel, ready to launch."""

    def __init__(self, backend: Backend, graph: Graph, kernel: Lowered, finished: Iterable[int]) -> None:
        self.backend = backend
        self.kernel = kernel
        self.label = label_of(graph, kernel)
        self.outputs = [(at, graph[at].shape, graph[at].dtype) for at in kernel.outputs]
        self.recomputed = [
            at
            for at, evaluations in kernel.inlined.items()
            if at not in kernel.outputs and evaluations >= math.prod(graph[at].shape)
        ]
        # No later kernel needs these entries, so their memory can go.
        self.finished = list(finished)
        first, *others = kernel.arguments
        self.pick: Callable[[Any], Any] = (
            itemgetter(first, *others) if others else lambda slots: (slots[first],)
        )
        self._runner: Runner | None = None

    def launch(self, slots: Sequence[Data]) -> None:
        if self._runner is None:
            self._runner = self.backend.prepare(self.kernel.launch)
        if not profiling.ACTIVE.get():
            self._runner(self.pick(slots))
            return
        start = perf_counter()
        self._runner(self.pick(slots))
        self.backend.synchronize()
        profiling.report("kernel", self.label, perf_counter() - start)


def plan_for(
    backend: Backend, entries: tuple[Any, ...], roots: tuple[int, ...], target: Shape | None = None
) -> tuple[Graph, Plan]:
    graph = tuple([Entry(*fields) for fields in entries])
    return graph, make_plan(graph, roots, target, backend.limits)


@lru_cache(maxsize=2048)
def steps_for(
    backend: Backend, entries: tuple[Any, ...], roots: tuple[int, ...], target: Shape | None
) -> list[Step]:
    graph, plan = plan_for(backend, entries, roots, target)
    last_use = {at: kernel for kernel in plan.kernels for at in (*kernel.inlined, *kernel.arguments)}
    return [
        Step(backend, graph, kernel, (at for at, last in last_use.items() if last is kernel))
        for kernel in plan.kernels
    ]


def uses_kernels(backend: Backend) -> bool:
    return backend is not CPU or (settings.fusion != "off" and CPU.compiles)


def slots_of(nodes: Sequence[Node]) -> list[Data]:
    return [node.data if node.kind is LOAD or node.kind is SCALAR else None for node in nodes]


def run_steps(steps: Sequence[Step], nodes: list[Any], slots: list[Data]) -> None:
    """Launch kernels into fresh buffers. A node changes only once its kernel has succeeded."""
    for step in steps:
        for at, shape, dtype in step.outputs:
            slots[at] = step.backend.allocate(shape, dtype)
        step.launch(slots)
        for at in step.recomputed:
            nodes[at].runs = min(nodes[at].runs + 1, _MAX_RUNS)
        for at, _, _ in step.outputs:
            nodes[at].become_load(slots[at])
        for at in step.finished:
            nodes[at] = slots[at] = None


def evaluate_nodes(backend: Backend, roots: Sequence[Node]) -> None:
    """Turn each root into a load. The caller holds the lock."""
    if not uses_kernels(backend):
        unfused.evaluate(roots)
        return
    batch: dict[int, Node] = {}
    weight = 0
    for number, root in enumerate(roots, 1):
        if root.kind is not LOAD:
            batch[id(root)] = root
            weight += root.weight
        if batch and (weight > _BATCH_WEIGHT or number == len(roots)):
            entries, positions, nodes = describe(list(batch.values()))
            run_steps(steps_for(backend, entries, positions, None), nodes, slots_of(nodes))
            batch, weight = {}, 0


def evaluate_storages(storages: Iterable[Storage]) -> None:
    with LOCK:
        by_backend: dict[Backend, list[Node]] = {}
        for storage in storages:
            if storage.node is not None:
                by_backend.setdefault(storage.backend, []).append(storage.node)
        for backend, roots in by_backend.items():
            evaluate_nodes(backend, roots)


def data_of(x: Handle) -> Data:
    """The back end's view of an array, computed if need be. It is for reading now: do not keep or write it."""
    if x._data is not None:
        return x._data
    if x._storage.node is not None:
        evaluate_storages([x._storage])
    return window(x)
