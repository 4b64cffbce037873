"""The bounds on laziness: the size of a graph, and the memory that only pending work keeps alive."""

from __future__ import annotations

from collections.abc import Iterable

from .._backends.base import Backend
from .._core import Node, State, connect, graph_under, pending_count, pending_storages, weigh
from .._ir.kinds import LOAD, VIEW
from .evaluate import evaluate_nodes, evaluate_storages

# Loads and scalars count too, so this also bounds a kernel's arguments and its compile time.
MAX_NODES = 192
# Each concatenation inside another adds guards to all its loads. A loop that appends or rolls would nest dozens.
MAX_JOINS = State.max_joins = 3
MAX_ORPHANED_BYTES = 128 << 20
AUDIT_EVERY_BYTES = 32 << 20
# An audit walks all pending work, so it is put off in proportion.
_AUDIT_DELAY_PER_ARRAY = 1 << 16


def shrink(backend: Backend, root: Node) -> None:
    """Compute parts of the graph under a new node until it is within the cap."""
    while (nodes := weigh(root)) and root.weight > MAX_NODES:
        # The oldest heavy value that an array still shows is a loop's own variable. Cutting there makes
        # every stretch of the loop the same graph, where cutting at the cap would compile many.
        shown = [node for node in nodes[:-1] if node.weight > MAX_NODES // 4 and node.storage is not None]
        cut = shown[0] if shown else max(root.inputs, key=lambda node: node.weight)
        cut = next((base for base in cut.inputs if cut.kind is VIEW and base.kind is not LOAD), cut)
        del nodes, shown
        evaluate_nodes(backend, [cut])


def _orphaned_bytes(roots: Iterable[Node | None]) -> int:
    loads = [node for node in graph_under(filter(None, roots)) if node.kind is LOAD and node.storage is None]
    return sum({id(load if load.owner is None else load.owner): load.pinned for load in loads}.values())


def audit_if_due() -> None:
    """Compute the results that are much smaller than the memory that they alone keep alive."""
    if State.pinned < AUDIT_EVERY_BYTES + _AUDIT_DELAY_PER_ARRAY * pending_count():
        return
    State.pinned = 0
    storages = pending_storages()
    if _orphaned_bytes(storage.node for storage in storages) > MAX_ORPHANED_BYTES:
        for storage in storages:
            if (node := storage.node) is not None and _orphaned_bytes([node]) > 2 * node.nbytes:
                evaluate_storages([storage])


State.max_nodes, State.audit_bytes, State.audit_delay = MAX_NODES, AUDIT_EVERY_BYTES, _AUDIT_DELAY_PER_ARRAY
connect(shrink=shrink, audit=audit_if_due)
