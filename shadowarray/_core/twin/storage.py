"""The memory that an array and its views share, and who is waiting to read it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import chain
from operator import call
from typing import TYPE_CHECKING, Any
from weakref import ref

from ..._backends.base import Backend, Data
from ..._ir.dtypes import DType, Shape
from ..weak_lists import live_loads

if TYPE_CHECKING:
    from .nodes import Node


class Storage:
    """The memory behind an array and its views: C-contiguous `data`, or the `node` that will fill it.

    Attributes
    ----------
    readers
        False if no pending work holds a load of this memory.
    sharers
        For each other library that has had this memory, a test of whether it still may.
    single_reads
        How often a small part was computed on its own.
    held_bytes
        For an imported view, the size of the array that it keeps alive.
    on_write
        Tells the library that the memory came from of a write.
    is_away, has_gpu_copy
        For a movable array: whether the host's bytes are out of date, and whether the GPU's are current.
    version
        The tape's name for the present values, while a gradient is being taken through them.
    """

    # One is made for every result, so `handle.from_data` sets the first two, and the rest are class defaults.
    backend: Backend
    data: Data
    node: Node | None = None
    readers: list[ref[Node]] | None = None
    sharers: list[Callable[[], object]] | None = None
    single_reads = 0
    held_bytes = 0
    on_write: Callable[[], object] | None = None
    version: Any = None
    is_away = has_gpu_copy = False

    def move_to_host(self) -> None:
        """Make the host's bytes current and drop the GPU's, so that the host may write."""

    def value(self) -> Any:
        # The node is read first, since computing it sets the data before it clears the node.
        node = self.node
        return node if self.data is None else self.data

    @property
    def shape(self) -> Shape:
        return tuple(self.value().shape)

    @property
    def dtype(self) -> DType:
        dtype: DType = self.value().dtype
        return dtype

    def loads(self) -> list[Node]:
        """The loads of this memory that pending work holds."""
        return live_loads(self.readers)

    def set_node(self, node: Node) -> None:
        """Make this wait for a node that no storage owns yet."""
        PENDING[ref(self, forget)] = None
        node.owner = ref(self)
        self.node = node

    def replace_node(self, node: Node) -> bool:
        """Give this another value, which no storage owns yet, if it is still pending."""
        old = self.node
        if old is None or self.data is not None:
            return False
        node.owner = old.owner
        State.changes += 1
        # A signal handler may have computed the old value meanwhile.
        self.node, old.owner = (node, None) if self.node is old else (None, old.owner)
        node.owner = node.owner if self.node is node else None
        return self.node is node

    def switch_to(self, node: Node | None) -> Callable[[], object]:
        """What gives a pending storage another node, or none, without running any Python code."""
        if node is not None:
            node.owner = ref(self)
        return partial(setattr, self, "node", node)

    def drop_node(self) -> None:
        """Forget a task that is done, or the value of a result that its maker has given up."""
        if (old := self.node) is not None:
            self.node = old.owner = None
        PENDING.pop(ref(self), None)

    def is_shared(self) -> bool:
        """Whether another library can write this memory. Once it cannot, it never can again unasked."""
        while last := self.sharers and self.sharers[-1:]:
            if last[0]():
                return True
            # A signal handler may have changed the list meanwhile.
            self.sharers[-1:] == last and self.sharers.pop()
        return False


# Every storage that has a node, oldest first. Nothing else holds a key, so one that dies can remove itself.
PENDING: dict[Any, None] = {}
forget = PENDING.pop


class _State:
    """What belongs to the whole graph.

    Attributes
    ----------
    pinned
        The bytes that pending work may have come to keep alive since `caps` last looked.
    changes
        Counts changes to nodes, so that a walk can tell whether a signal handler made one meanwhile.
    postponed
        The storage whose write may not have been carried out. There is at most one.
    shared_reads
        False if no pending work reads memory that was shared when it was recorded.
    has_profiled
        False until the first `profile` block, so that the native core need not look for one.
    brief_microseconds
        Unless it is 0, the native core reports work that takes longer, even without `has_profiled`.
    tapes
        How many gradients are being taken. Unless it is 0, the native core makes views and declines all else.
    threads, most_threads
        How many have been started, and how many a launch may have, or 0 if that depends on the caller.
    small, small_alone, worth_recording, piecemeal, may_wait, creates_on_cpu
        When an operation waits, from `run_now` and `record`, where the native core can read it.
    max_nodes, max_joins, audit_bytes, audit_delay
        The same for `caps`.
    large_factor, long_vector
        The same for `products`.
    many_readers, few_pending, copy_ratio
        The same for `hazards`.
    large, large_product, large_selection, launch_cost, routine_cost, wait_cost, bus_speed, host_speed, kept_on_gpu,
    wasted, most_wasted
        The same for `placement`.
    first_look, longest_steps, step_speed
        The same for `stepwise`.
    stepped, in_products
        The nanoseconds for which graphs have run step by step, and those that large matrix products have taken.
    home
        The back end of new arrays of `shadowarray.numpy`, if that is movable.
    mirrors
        How many blocks of memory have been on a GPU for movable arrays.
    for_host, only_looks
        The host is about to read what is computed now; and such a read must not change where anything later runs.
    """

    def __init__(self) -> None:
        self.pinned = self.changes = self.tapes = self.threads = self.most_threads = 0
        self.small = self.small_alone = self.worth_recording = self.piecemeal = 0
        self.max_nodes = self.max_joins = self.audit_bytes = self.audit_delay = 0
        self.large_factor = self.long_vector = self.many_readers = self.few_pending = self.copy_ratio = 0
        self.shared_reads = self.has_profiled = self.may_wait = self.creates_on_cpu = False
        self.brief_microseconds = self.large = self.large_product = self.kept_on_gpu = self.mirrors = 0
        self.large_selection = self.routine_cost = self.wasted = self.most_wasted = 0
        self.launch_cost = self.wait_cost = self.bus_speed = self.host_speed = 0
        self.first_look = self.longest_steps = self.step_speed = self.stepped = self.in_products = 0
        self.for_host = self.only_looks = False
        self.home: Backend | None = None
        self._postponed: ref[Storage] | None = None

    @property
    def postponed(self) -> Storage | None:
        return None if (postponed := self._postponed) is None else postponed()

    @postponed.setter
    def postponed(self, storage: Storage | None) -> None:
        self._postponed = None if storage is None else ref(storage)


State = _State()


def pending_storages() -> list[Storage]:
    # In one step of C. A key that outlived its entry, as in a traceback's frame, would fail to remove itself.
    storages = list(map(call, chain(PENDING)))
    return [storage for storage in storages if storage is not None and storage.node is not None]


def pending_count() -> int:
    return len(PENDING)
