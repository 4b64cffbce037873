"""Cutting a graph into kernels: which values to store, and which stored values share a kernel."""

from __future__ import annotations

import math
from collections import defaultdict

from .._backends.base import Limits
from .._ir.dtypes import Shape
from .._ir.kinds import APPLY, LOAD, REDUCE, SCAN, VIEW
from .._ir.op import Cost
from .._ir.reduction import Walk
from .lowering import costs_of, is_repeated, lower
from .plan import Cut, Graph, Lowered, Plan

_MAX_OUTPUTS = 8
_MAX_MERGED_ENTRIES = 192
# Each attempt at sharing a kernel is a lowering, so only the latest kernels are tried.
_MERGE_CANDIDATES = 4


def make_plan(graph: Graph, roots: tuple[int, ...], target: Shape | None, limits: Limits) -> Plan:
    """With `target`, the only root is written with those strides, by the last kernel and by it alone."""
    planner = _Planner(graph, roots, target, limits)
    planner.settle()
    if planner.store_wanted():
        planner.settle()
    while planner.store_repeated(kernels := planner.merged()):
        planner.settle()
    return Plan(kernels, planner.reasons)


class _Planner:
    def __init__(self, graph: Graph, roots: tuple[int, ...], target: Shape | None, limits: Limits) -> None:
        self.graph = graph
        self.roots = roots
        self.target = target
        self.limits = limits
        self.reasons = dict.fromkeys(roots, "it was asked for")
        self.alone: dict[int, Lowered] = {}
        self._costs: dict[int, list[int]] = {}

    def costs(self) -> list[int]:
        """They change only when another value is stored."""
        if len(self.reasons) not in self._costs:
            self._costs = {len(self.reasons): costs_of(self.graph, self.reasons)}
        return self._costs[len(self.reasons)]

    def lower(self, outputs: tuple[int, ...]) -> Lowered:
        target = self.target if outputs == self.roots else None
        return lower(self.graph, outputs, self.reasons, self.costs(), target, self.limits)

    def is_pass(self, at: int) -> bool:
        """Whether computing an entry takes a loop of its own."""
        entry = self.graph[at]
        return entry.kind == SCAN or (entry.kind == REDUCE and entry.attr[2].walk is not Walk.UNROLLED)

    def is_current(self, at: int) -> bool:
        return at in self.alone and all(
            each == at or each not in self.reasons for each in self.alone[at].inlined
        )

    def settle(self) -> None:
        """Give each stored value a kernel of its own, storing whatever those cannot inline."""
        while stale := [at for at in self.reasons if not self.is_current(at)]:
            at = max(stale)
            try:
                self.alone[at] = self.lower((at,))
            except Cut as cut:
                assert cut.entry not in self.reasons, cut.reason
                self.reasons[cut.entry] = cut.reason

    def store_wanted(self) -> bool:
        """Store what is computed in full anyway, or has been in parts, if it is still wanted and costly to repeat."""
        graph, count = self.graph, len(self.reasons)
        sizes = [math.prod(entry.shape) for entry in graph]
        # A broadcast intermediate may be far larger than anything that the program meant to hold.
        largest = max(size for at, size in enumerate(sizes) if graph[at].kind == LOAD or at in self.reasons)
        whole = {at for kernel in self.alone.values() for at, n in kernel.inlined.items() if n >= sizes[at]}
        spent: list[int] = []
        for at, entry in enumerate(graph):
            own = entry.attr.cost if entry.kind == APPLY else 0
            # The more often a value has been recomputed, the likelier it is to be again.
            cost = own * (1 + entry.runs) + sum(spent[operand] for operand in set(entry.inputs))
            costly = entry.kind in (REDUCE, SCAN) or (cost >= Cost.HEAVY and sizes[at] <= largest)
            if costly and entry.wanted and (at in whole or entry.runs) and entry.kind != VIEW:
                self.reasons.setdefault(at, "it is costly and still wanted")
            spent.append(0 if at in self.reasons or entry.kind in (REDUCE, SCAN) else cost)
        needed_again = {at for at, entry in enumerate(graph) if entry.wanted}
        for at in reversed(range(len(graph))):
            if at in needed_again and at not in self.reasons:
                if self.is_pass(at) and at in whole:
                    self.reasons[at] = "a value that is still wanted is made from it"
                else:
                    needed_again.update(graph[at].inputs)
        return len(self.reasons) > count

    def store_repeated(self, kernels: list[Lowered]) -> bool:
        """Store the costly values that several kernels compute, unless storing one made from them may end that."""
        costs, count = self.costs(), len(self.reasons)
        evaluations: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for number, kernel in enumerate(kernels):
            for at, n in kernel.inlined.items():
                evaluations[at][number] = min(n, math.prod(self.graph[at].shape))
        largest = max(math.prod(self.graph[at].shape) for kernel in kernels for at in kernel.arguments)
        # The kernels that may no longer compute an entry, since they will load a value that is made from it.
        spared: defaultdict[int, set[int]] = defaultdict(set)
        for at in sorted(evaluations.keys() - self.reasons.keys(), reverse=True):
            entry, size = self.graph[at], math.prod(self.graph[at].shape)
            costly = self.is_pass(at) or (costs[at] >= Cost.HEAVY and size <= largest)
            left = [n for number, n in evaluations[at].items() if number not in spared[at]]
            if costly and entry.kind != VIEW and is_repeated(sum(left, size if spared[at] else 0), size):
                self.reasons[at] = "it is costly and several kernels need it"
                spared[at].update(evaluations[at])
            for operand in entry.inputs:
                spared[operand] |= spared[at]
        return len(self.reasons) > count

    def merged(self) -> list[Lowered]:
        """The kernels in running order, with those that can share a pass over memory joined."""
        kernels: list[Lowered] = []
        for at in sorted(self.reasons):
            current = self.alone[at]
            if self.target is None or at not in self.roots:
                for other in kernels[: -_MERGE_CANDIDATES - 1 : -1]:
                    if joined := self.join(other, current, kernels):
                        kernels.remove(other)
                        current = joined
            kernels = _in_running_order([*kernels, current])
        return kernels

    def join(self, a: Lowered, b: Lowered, kernels: list[Lowered]) -> Lowered | None:
        outputs = tuple(sorted(a.outputs + b.outputs))
        if (
            len(outputs) > _MAX_OUTPUTS
            or len({*a.inlined, *b.inlined, *a.arguments, *b.arguments}) > _MAX_MERGED_ENTRIES
        ):
            return None
        related = not {*a.arguments, *a.inlined}.isdisjoint((*b.arguments, *b.inlined))
        if not related and a.launch.sizes != b.launch.sizes:
            return None
        others = [kernel for kernel in kernels if kernel is not a]
        if _feeds_through(a, others, b) or _feeds_through(b, others, a):
            return None
        # The first output sets the loops: the last value, or else one that brings a reduction with it.
        reducing = [at for at in outputs if self.alone[at].launch.kernel.walk is not Walk.NONE]
        for first in dict.fromkeys([outputs[-1], *reducing[-1:]]):
            try:
                return self.lower((first, *(at for at in reversed(outputs) if at != first)))
            except Cut:
                continue
        return None


def _feeds_through(first: Lowered, others: list[Lowered], last: Lowered) -> bool:
    """Whether one of `others`, which are in running order, must run after `first` and before `last`."""
    later: set[int] = set()
    for kernel in others:
        if any(at in later or at in first.outputs for at in kernel.reads):
            later.update(kernel.outputs)
    return not later.isdisjoint(last.reads)


def _in_running_order(kernels: list[Lowered]) -> list[Lowered]:
    waiting = {at for kernel in kernels for at in kernel.outputs}
    ordered = []
    while kernels:
        ready = next(kernel for kernel in kernels if waiting.isdisjoint(kernel.reads))
        kernels.remove(ready)
        waiting.difference_update(ready.outputs)
        ordered.append(ready)
    return ordered
