"""A scheduled kernel, from its arguments to its launches."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from ..._ir import casts, dtypes
from ..._ir.kernel import Launch
from ..._ir.scalar import register_dtypes
from .engine import Alignments, Engine, Loaded
from .form import Source
from .geometry import Geometry
from .memory import Data, TorchMemory
from .schedule import Phase, schedule

VECTOR_ALIGNMENT = 16
_ALIGNMENTS_KEPT = 16
# For each remainder of an address, the bytes that the compiler may take it to be a multiple of.
_ALIGNMENTS = [VECTOR_ALIGNMENT, *(8 if remainder == 8 else 1 for remainder in range(1, VECTOR_ALIGNMENT))]
# Reads a scalar's parts as signed integers.
_SCALAR_BITS = dtypes.table(
    lambda dtype: struct.Struct(
        f"={len(register_dtypes(dtype))}{'bhiq'[casts.memory_dtype(dtype).itemsize.bit_length() - 1]}"
    )
)


class Launches:
    """The `Runner` of a kernel on a Triton device."""

    def __init__(self, memory: TorchMemory, engine: Engine, geometry: Geometry, launch: Launch) -> None:
        self._memory, self._buffers = memory, launch.kernel.buffers
        self.source, self._phases, self.pointers, states = schedule(launch, geometry)
        self.partials = [((states,), dtype) for dtype in self.source.partials]
        self._written = [access.buffer for access, _, _ in launch.kernel.stores]
        self._readers = [_SCALAR_BITS[dtype].unpack for dtype in launch.kernel.arguments[self._buffers :]]
        self._vector_pointers = self._phases[0].vector_pointers
        self._load_once = lru_cache(maxsize=_ALIGNMENTS_KEPT)(
            partial(_load, memory, engine, self.source, self._phases)
        )
        # Most buffers start where they were allocated.
        self.loaded([offset for _, offset in self.pointers])

    def loaded(self, addresses: Sequence[int]) -> list[Loaded]:
        """The phases, compiled for pointers with these addresses. Only their lowest bits matter."""
        return self._load_once(
            tuple([(at, _ALIGNMENTS[addresses[at] % VECTOR_ALIGNMENT]) for at in self._vector_pointers])
        )

    def __call__(self, arguments: tuple[Any, ...]) -> Callable[[], object]:
        shared = [arguments[buffer].address + offset for buffer, offset in self.pointers]
        phases = self.loaded(shared)
        # Freed after the launch, which is safe: PyTorch gives memory out again only to later work on its stream.
        partials = [self._memory.allocate(*each) for each in self.partials]
        shared += [each.address for each in partials]
        for read, scalar in zip(self._readers, arguments[self._buffers :]):
            shared += read(scalar.tobytes())
        return partial(self._start, phases, shared, [*arguments[: self._buffers], *partials])

    def _start(self, phases: list[Loaded], shared: list[int], memory: list[Data]) -> None:
        streams = self._memory.streams
        owners = [] if streams.only() is not None else [data.owner for data in memory]
        if owners:
            streams.join(owners, [owners[buffer] for buffer in self._written])
        for phase in phases:
            phase.start(shared, memory)
        if owners:
            streams.catch_up(owners)


def _load(
    memory: TorchMemory, engine: Engine, source: Source, phases: Sequence[Phase], alignments: Alignments
) -> list[Loaded]:
    return memory.making_room(
        lambda: [engine.load(source, phase, alignments) for phase in phases], "a kernel"
    )
