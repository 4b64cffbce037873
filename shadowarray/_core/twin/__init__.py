"""The core in Python, for machines without a compiler. It defines what the native one must do."""

from .handle import Handle, from_data, from_node, load, unfetched, view_of, window
from .lock import LOCK
from .nodes import Node, graph_under, weigh
from .plain import (
    connect,
    copy_graph,
    fetch_everything,
    forget_gpus,
    forget_plans,
    from_gpu,
    is_reachable,
    launch,
    place_routine,
    private_view,
    release_memory,
    shortcut,
    with_slots,
    write_by_plan,
)
from .storage import State, Storage, pending_count, pending_storages

__all__ = [
    "LOCK",
    "Handle",
    "Node",
    "State",
    "Storage",
    "connect",
    "copy_graph",
    "fetch_everything",
    "forget_gpus",
    "forget_plans",
    "from_data",
    "from_gpu",
    "from_node",
    "graph_under",
    "is_reachable",
    "launch",
    "load",
    "pending_count",
    "pending_storages",
    "place_routine",
    "private_view",
    "release_memory",
    "shortcut",
    "unfetched",
    "view_of",
    "weigh",
    "window",
    "with_slots",
    "write_by_plan",
]  # fmt: skip
