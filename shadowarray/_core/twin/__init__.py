"""The core in Python, for machines without a compiler. It defines what the native one must do."""

from .handle import Handle, from_data, from_node, load, view_of, window
from .lock import LOCK
from .nodes import Node, graph_under, weigh
from .plain import connect, forget_plans, is_reachable, launch, release_memory, shortcut, with_slots
from .storage import State, Storage, pending_count, pending_storages

__all__ = [
    "LOCK", "Handle", "Node", "State", "Storage", "connect", "forget_plans", "from_data", "from_node", "graph_under",
    "is_reachable", "launch", "load", "pending_count", "pending_storages", "release_memory", "shortcut", "view_of",
    "weigh", "window", "with_slots",
]  # fmt: skip
