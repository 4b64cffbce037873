"""Finding an operation's rule, or refusing one that has none."""

from __future__ import annotations

from functools import cache
from typing import Any

from .._ir.kinds import CONCAT, GATHER
from .._ir.op import Op
from .._standard.conversion import converted
from . import fourier, indexing, linalg, reductions
from .step import Rule

ROUTINES = {
    **linalg.RULES,
    **fourier.RULES,
    "scatter_add": indexing.SCATTER_ADD,
    "to_device": Rule(lambda step, g: converted(g, None, step.attr, None, "grad")),
}
_INDEX_MAPS = {CONCAT: indexing.CONCAT, GATHER: indexing.GATHER}


def _missing(name: str) -> TypeError:
    return TypeError(
        f"{name}: a gradient is being taken through this array, and this function has no derivative. "
        "Write it with functions that have one, such as sum and max."
    )


@cache
def of_op(op: Op) -> Rule:
    if not op.derivative:
        raise _missing(op.name)
    return Rule(*op.derivative)


def of_node(kind: str, attr: Any) -> Rule:
    rule = _INDEX_MAPS.get(kind) or reductions.RULES.get(attr[0].name)
    if rule is None:
        raise _missing(attr[0].name)
    return rule


def of_routine(rule: str, name: str) -> Rule:
    if rule not in ROUTINES:
        raise _missing(name)
    return ROUTINES[rule]
