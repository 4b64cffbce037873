"""Plans as the native core runs them off the CPU. Sizes choose the blocks, so each serves one set of them."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from .._backends.base import Data
from .._compiler.binding import Bound, bound_plan
from .._compiler.sizes import EQUAL
from .._compiler.structure import Structure
from .._ir.dtypes import DType, Shape
from .evaluate import ReadyKernel

_REMAINDERS_KEPT = 16


class _GpuKernel(NamedTuple):
    """What `gpu.c` reads. Bytes hold 64-bit integers, and a node is given by its position.

    Attributes
    ----------
    stream
        Gives the stream for a direct launch, or None if the launch is for `in_python`.
    allocators
        One for each of the `outputs`, and then one for each state that passes between phases.
    launches
        From the pointers' remainders by 16 to None, or to the phases' words and what keeps their code loaded.
    pointers
        For each, a node and the bytes to add to its address.
    """

    backend: Any
    stream: Callable[[], int | None]
    allocators: tuple[Callable[[], Data], ...]
    launches: Callable[[bytes], tuple[bytes, object] | None]
    in_python: Callable[[Any], None]
    outputs: bytes
    buffers: bytes
    scalars: bytes
    pointers: bytes


def _packed(numbers: Iterable[int], kind: str = "q") -> bytes:
    return array(kind, numbers).tobytes()


def _kernel(backend: Any, bound: Bound, results: Sequence[tuple[Shape, DType]]) -> _GpuKernel:
    step = ReadyKernel(backend, bound)
    runner: Any = step.runner

    @lru_cache(maxsize=_REMAINDERS_KEPT)
    def launches(remainders: bytes) -> tuple[bytes, object] | None:
        phases = runner.loaded(remainders)
        if not all(phase.direct for phase in phases):
            return None
        return _packed(chain(*[(1 + len(phase.direct), *phase.direct) for phase in phases])), phases

    buffers = bound.launch.kernel.buffers
    return _GpuKernel(
        backend,
        backend.direct_stream,
        tuple(backend.allocator(*each) for each in (*results, *runner.partials)),
        launches,
        step.launch,
        _packed(bound.outputs),
        _packed(bound.arguments[:buffers]),
        _packed(bound.arguments[buffers:]),
        _packed(chain(*[(bound.arguments[buffer], offset) for buffer, offset in runner.pointers])),
    )


@lru_cache(maxsize=2048)
def plan_on_gpu(
    backend: Any, structure: Structure, roots: int, numbers: tuple[int, ...]
) -> tuple[Any, ...] | None:
    """A plan in the form of `native_plans.py`, with no driver. Its formula only compares its inputs to `numbers`."""
    kernels = bound_plan(backend.limits, structure, roots, None)
    results = [(item[2], item[1]) for item in structure if type(item) is not int]
    counts = [count for kernel in kernels for _, *both in kernel.recomputed for count in both]
    if max(counts, default=0) >= 1 << 63:
        return None
    registers = iter(range(2 * len(numbers), 2 * len(numbers) + len(counts)))
    steps = [
        (
            kernel.label,
            _kernel(backend, kernel, [results[at] for at in kernel.outputs]),
            0,
            b"",
            b"",
            _packed(kernel.outputs, "i"),
            b"",
            _packed(chain(*[(at, next(registers), next(registers)) for at, _, _ in kernel.recomputed]), "i"),
            _packed(kernel.finished, "i"),
        )
        for kernel in kernels
    ]
    guards = chain(*[(EQUAL, at, len(numbers) + at) for at in range(len(numbers))])
    return 0, _packed([*numbers, *counts]), _packed(guards, "i"), tuple(steps)
