"""Computing pending nodes: find the plan for the graph's structure, then launch its kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from .._backends import profiling
from .._backends.base import Backend, Data, Runner
from .._backends.cpu.abi import FAULTS
from .._backends.cpu.backend import CPU
from .._backends.devices import MOVABLE
from .._compiler.structure import MANY_USES, MAX_RUNS, Structure
from .._core import LOCK, Node, State, Storage, connect, launch, window
from .._ir.dtypes import Shape
from .._ir.kinds import LOAD, SCALAR, TASK
from .._ir.op import CAST
from .._uninterrupted import imported
from . import float_errors, placement, unfused
from .handle import Handle
from .run_now import uses_kernels
from .tracking import lost_gradient

if TYPE_CHECKING:
    from .._compiler.binding import Bound

# More roots than this are planned in batches, which keeps planning linear in their number.
_BATCH_WEIGHT = 1024
# From this size on, zeros are left to the system, whose pages take no memory until they are written.
_UNTOUCHED_FROM_BYTES = 1 << 20


def describe(roots: Sequence[Node]) -> tuple[Structure, list[Any], list[Data]]:
    """The structure under distinct roots, its nodes breadth first, and their data. This runs at every evaluation."""
    while True:
        changes, nodes = State.changes, list(roots)
        position = {root: at for at, root in enumerate(roots)}
        structure: list[Any] = []
        for node in nodes:
            if not node.inputs:
                structure.append((node.kind, node.dtype, node.shape, node.strides, 0, None))
                continue
            uses = node.uses if node.storage is None and node.uses < MANY_USES else MANY_USES
            structure.append(
                (
                    node.kind,
                    node.dtype,
                    node.shape,
                    node.strides,
                    node.offset,
                    node.attr,
                    uses,
                    int(node.runs),
                )
            )
            for operand in node.inputs:
                at = position.setdefault(operand, len(nodes))
                if at == len(nodes):
                    nodes.append(operand)
                structure.append(at)
        data = [node.unfetched for node in nodes]
        if changes == State.changes:
            return tuple(structure), nodes, data


class ReadyKernel:
    """A planned kernel, ready to launch. Its numbers are positions among the nodes that `describe` gives."""

    def __init__(self, backend: Backend, bound: Bound) -> None:
        self.backend = backend
        self.description = bound.launch
        self.label, self.reads, self.outputs, self.finished = (
            bound.label,
            bound.reads,
            bound.outputs,
            bound.finished,
        )
        self.recomputed = [
            (at, min(evaluations / max(size, 1), 1)) for at, evaluations, size in bound.recomputed
        ]
        first, *others = bound.arguments
        self.pick: Callable[[Any], Any] = (
            itemgetter(first, *others) if others else lambda items: (items[first],)
        )

    @cached_property
    def runner(self) -> Runner:
        return self.backend.prepare(self.description)

    def launch(self, arguments: tuple[Data, ...]) -> None:
        start, FAULTS[0] = self.runner(arguments), 0
        self.counted(start) if profiling.ACTIVE.get() else start()

    def counted(self, start: Callable[[], object]) -> None:
        if profiling.ACTIVE.get():
            profiling.on_device("kernel", self.label, self.backend.synchronize, start)
        else:
            start()


def bound_plan(*arguments: Any) -> list[Bound]:
    """`binding.bound_plan`. A run whose plans are all on disk does not load the planner."""
    kernels: list[Bound] = imported("shadowarray._compiler.binding").bound_plan(*arguments)
    return kernels


@lru_cache(maxsize=2048)
def steps_for(backend: Backend, structure: Structure, roots: int, target: Shape | None) -> list[ReadyKernel]:
    return [ReadyKernel(backend, bound) for bound in bound_plan(backend.limits, structure, roots, target)]


def warn_of_faults(backend: Backend, roots: Sequence[Node], overwritten: bool = False) -> None:
    """After the kernel of some nodes."""
    if backend.is_host and (faults := FAULTS[0]):
        FAULTS[0] = 0
        float_errors.warn_of(roots, faults, overwritten)


def run_steps(steps: Sequence[ReadyKernel], nodes: list[Any], data: list[Data]) -> None:
    """Launch kernels into fresh buffers. A node counts as computed only once its kernel has succeeded."""
    for step in steps:
        for at in step.outputs:
            data[at] = step.backend.allocate(nodes[at].shape, nodes[at].dtype)
        step.launch(step.pick(data))
        warn_of_faults(step.backend, [nodes[at] for at in step.outputs])
        for at, share in step.recomputed:
            if nodes[at].runs < MAX_RUNS:
                nodes[at].runs += share
        for at in step.outputs:
            nodes[at].become_load(data[at])
        for at in step.finished:
            nodes[at] = data[at] = None


def _is_zeros(node: Node) -> bool:
    inputs = node.inputs
    return (
        node.attr is CAST
        and len(inputs) == 1
        and inputs[0].kind is SCALAR
        and not any(inputs[0].data.tobytes())
    )


def _fills_host(backend: Backend, root: Node) -> bool:
    size = root.nbytes // root.dtype.itemsize
    return backend.is_host and (State.for_host or not placement.is_for_gpu(backend, size, 0))


def evaluate_nodes(backend: Backend, roots: Sequence[Node]) -> None:
    """Turn distinct roots into loads. The caller holds the lock."""
    if not uses_kernels(backend):
        unfused.evaluate(roots)
        return
    batch, weight = [], 0
    for root in roots:
        if (
            root.weight == 2
            and root.nbytes >= _UNTOUCHED_FROM_BYTES
            and _is_zeros(root)
            and _fills_host(backend, root)
        ):
            root.become_load(CPU.zeros(root.shape, root.dtype))
        if root.kind is not LOAD:
            batch.append(root)
            weight += root.weight
        if batch and (weight > _BATCH_WEIGHT or root is roots[-1]):
            if not launch(backend, batch):
                _run_batch(backend, batch)
            batch, weight = [], 0


def _run_batch(backend: Backend, batch: list[Node]) -> None:
    structure, nodes, data = describe(batch)
    if LOAD in [node.kind for node in batch]:
        # A signal handler has computed one.
        evaluate_nodes(backend, batch)
    else:
        placement.fetch_loads(nodes)
        run_steps(steps_for(backend, structure, len(batch), None), nodes, data)


def settle(storage: Storage) -> None:
    """Do the task that stands before any use of a storage, if there is one."""
    if (node := storage.node) is not None and node.kind is TASK:
        node.attr(storage, node)


def finish_postponed() -> None:
    """Carry out the write that is waiting, if one is."""
    if (storage := State.postponed) is not None:
        with LOCK:
            # A task with no input stands for a lost array, whose error is for its own uses alone.
            if (node := storage.node) is not None and node.inputs:
                settle(storage)
            State.postponed = None if State.postponed is storage else State.postponed


def evaluate_storages(storages: Sequence[Storage]) -> None:
    with LOCK:
        finish_postponed()
        for storage in storages:
            settle(storage)
        if len(storages) > 1:
            evaluate_values(storages, [storage.node for storage in storages])
        elif storages and (node := storages[0].node) is not None:
            evaluate_nodes(storages[0].backend, (node,))


def evaluate_for_host(storages: Sequence[Storage]) -> None:
    """`evaluate_storages` for work that belongs to the host, unless a GPU would repay all the moves."""
    if MOVABLE:
        placement.with_flag("for_host", evaluate_storages, storages)
    else:
        evaluate_storages(storages)


def evaluate_values(storages: Sequence[Storage], nodes: Sequence[Node | None]) -> None:
    """Compute a node for each of some storages, which may be on several devices."""
    by_backend: dict[Backend, dict[Node, None]] = {}
    for storage, node in zip(storages, nodes):
        if node is not None:
            by_backend.setdefault(storage.backend, {})[node] = None
    for backend, roots in by_backend.items():
        evaluate_nodes(backend, list(roots))


def data_of(x: Handle) -> Data:
    """The back end's view of an array, computed if need be. It is for reading now: do not keep or write it."""
    if x._storage.version is not None:
        raise lost_gradient()
    return data_off_tape(x)


def data_off_tape(x: Handle) -> Data:
    """`data_of`, even for a tracked array. The caller tells the tape, or else needs no gradient of what it makes."""
    if x._storage.node is not None:
        evaluate_storages([x._storage])
    return window(x)


connect(evaluate=evaluate_nodes)
