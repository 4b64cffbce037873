"""Plans that serve every size: the planner runs once on traced sizes, and later sizes go through its formula."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from .._backends.base import Limits
from .._ir.dtypes import Shape
from .._ir.kernel import Launch
from .graphs import label_of, plan_for
from .sizes import Formula, Tape
from .structure import MOST_VARIANTS, Structure, renumbered, skeleton_of


class Bound(NamedTuple):
    """A kernel of a plan. Its nodes are given by their positions in the structure.

    Attributes
    ----------
    reads
        Each loaded node, and whether it is read at other positions than the last output is written at.
    recomputed
        Each node that the kernel computes and does not store, the evaluations that it makes, and the node's size.
    finished
        No later kernel needs these, so their memory can go.
    """

    launch: Launch
    label: str
    arguments: list[int]
    outputs: list[int]
    reads: list[tuple[int, bool]]
    recomputed: list[tuple[int, int, int]]
    finished: list[int]

    def numbers(self) -> list[int]:
        counts = [number for _, *both in self.recomputed for number in both]
        return [*self.launch.sizes, *self.launch.params, *counts]

    def with_numbers(self, numbers: Iterator[int]) -> Bound:
        sizes = next(numbers), next(numbers), next(numbers), next(numbers)
        launch = Launch(self.launch.kernel, sizes, tuple([next(numbers) for _ in self.launch.params]))
        recomputed = [(at, next(numbers), next(numbers)) for at, _, _ in self.recomputed]
        return self._replace(launch=launch, recomputed=recomputed)


def plan_exactly(limits: Limits, structure: Structure, roots: int, target: Shape | None) -> list[Bound]:
    graph, order, plan = plan_for(limits, structure, roots, target)
    last_use = {at: kernel for kernel in plan.kernels for at in (*kernel.inlined, *kernel.arguments)}
    return [
        Bound(
            kernel.launch,
            label_of(graph, kernel),
            [order[at] for at in kernel.arguments],
            [order[at] for at in kernel.outputs],
            [(order[at], at in kernel.unaligned) for at in kernel.reads],
            [
                (order[at], n, math.prod(graph[at].shape))
                for at, n in kernel.inlined.items()
                if at not in kernel.outputs
            ],
            [order[at] for at, last in last_use.items() if last is kernel is not plan.kernels[-1]],
        )
        for kernel in plan.kernels
    ]


@lru_cache(maxsize=1024)
def _variants(
    limits: Limits, skeleton: tuple[Structure, Any], roots: int
) -> list[tuple[Formula, list[Bound]]]:
    return []


def bound_plan(
    limits: Limits,
    structure: Structure,
    roots: int,
    target: Shape | None,
    traced: Mapping[int, Any] | None = None,
) -> list[Bound]:
    """The kernels for a structure. With `traced`, their numbers are worked out from those stand-ins for its own."""
    skeleton, numbers = skeleton_of(structure, target)
    variants = _variants(limits, skeleton, roots)
    for formula, kernels in variants:  # noqa: B007
        if (outputs := formula(numbers)) is not None:
            break
    else:
        tape = Tape(numbers)
        stand_ins, strides = renumbered(structure, target, dict(zip(numbers, tape.inputs)).__getitem__)
        kernels = plan_exactly(limits, stand_ins, roots, strides)
        formula = tape.formula(number for kernel in kernels for number in kernel.numbers())
        variants[:] = [(formula, kernels), *variants[: MOST_VARIANTS - 1]]
        outputs = formula(numbers)
    if traced is not None:
        outputs = formula([traced[number] for number in numbers])
    assert outputs is not None
    remaining = iter(outputs)
    return [kernel.with_numbers(remaining) for kernel in kernels]
