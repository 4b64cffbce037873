"""Arrays, storages and nodes: from the native core if it is built, and otherwise from its Python twin."""

import os
from functools import partial
from typing import TYPE_CHECKING

from .._backends import profiling
from .._backends.base import Backend
from .._backends.cpu import numpy as numpy_backend
from .._backends.cpu.backend import CPU
from .._backends.devices import Device
from .._backends.movable import Movable, at_offset
from .._ir import dtypes, kinds, ops
from .._ir.op import CAST
from .choice import NATIVE as NATIVE

if TYPE_CHECKING or NATIVE is None:
    from . import twin as _chosen
else:
    _chosen = NATIVE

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
unfetched, from_gpu, copy_graph = _chosen.unfetched, _chosen.from_gpu, _chosen.copy_graph
place_routine, write_by_plan = _chosen.place_routine, _chosen.write_by_plan
private_view = _chosen.private_view
Backend.release_kept = release_memory

connect(
    dtypes=tuple(dtypes.ALL.copy()),
    kinds=kinds.ALL,
    cast=CAST,
    where=ops.WHERE,
    casts=numpy_backend.has_plain_cast,
    cpu=CPU,
    movable=Movable,
    at_offset=at_offset,
    allocate=CPU.allocate,
    device=lambda backend: Device(backend.name),
    cpu_device=Device(CPU.name),
    profiles=profiling.ACTIVE,
    report=profiling.report,
)
dtypes.when_bfloat16_loads(lambda _: connect(dtypes=tuple(dtypes.ALL.copy())))
if hasattr(os, "register_at_fork"):
    # Before a fork, the latest to be registered is called first. So this one has the lock.
    os.register_at_fork(before=_chosen.fetch_everything, after_in_child=_chosen.forget_gpus)
    _in_child = getattr(LOCK, "release_in_child", LOCK.release)
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=_in_child)
    os.register_at_fork(after_in_child=partial(setattr, State, "threads", 0))
