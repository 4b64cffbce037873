"""Arrays, storages and nodes: from the native core if it is built, and otherwise from its Python twin."""

from typing import TYPE_CHECKING

from .choice import NAME

if TYPE_CHECKING or NAME == "python":
    from . import twin as _chosen
else:
    from . import _native as _chosen

LOCK, State = _chosen.LOCK, _chosen.State
Handle = _chosen.Handle
Node = _chosen.Node
Storage = _chosen.Storage
from_data, from_node, view_of = _chosen.from_data, _chosen.from_node, _chosen.view_of
window, load, is_reachable = _chosen.window, _chosen.load, _chosen.is_reachable
graph_under, weigh = _chosen.graph_under, _chosen.weigh
pending_count, pending_storages = _chosen.pending_count, _chosen.pending_storages
# With these the native core takes work over. The twin's leave all of it to Python.
connect, shortcut, with_slots, launch = _chosen.connect, _chosen.shortcut, _chosen.with_slots, _chosen.launch
forget_plans, release_memory = _chosen.forget_plans, _chosen.release_memory

__all__ = ["NAME"]
