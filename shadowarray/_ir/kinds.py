"""The kinds of node in a graph. `_core.twin.nodes.Node` says what each holds."""

from typing import Any

LOAD, SCALAR, IOTA, APPLY, VIEW, CONCAT, GATHER, REDUCE, SCAN, TASK, PLACEHOLDER = ALL = (
    "load", "scalar", "iota", "apply", "view", "concat", "gather", "reduce", "scan", "task", "placeholder"
)  # fmt: skip


def name_of(kind: str, attr: Any) -> str:
    """What a node does, in a word."""
    return str(attr.name if kind == APPLY else attr[0].name if kind in (REDUCE, SCAN) else kind)
