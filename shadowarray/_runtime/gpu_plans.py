"""Plans as the native core runs them off the CPU. Sizes choose the blocks, so each serves one set of them."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from .._backends.base import Data
from .._backends.movable import Movable, at_offset
from .._backends.profiling import ON_GPU
from .._compiler.binding import Bound, bound_plan
from .._compiler.sizes import EQUAL
from .._compiler.structure import Structure
from .._ir.dtypes import DType, Shape

_REMAINDERS_KEPT = 16


class _GpuKernel(NamedTuple):
    """What `gpu.c` reads. Bytes hold 64-bit integers, and a node is given by its position.

    Attributes
    ----------
    stream
        The stream for a direct launch, or None if there is none. Unless arrays are movable, it is what gives that.
    context
        As `Engine.context` gives it.
    allocators
        One for each of the `outputs`, and then one for each state that passes between phases. For movable arrays
        each is a number of bytes.
    in_python
        From each buffer's data and offset in bytes, and then the scalars, to what starts the kernel.
    launches
        From the pointers' remainders by 16 to None, or to the phases' words and what keeps their code loaded.
    pointers
        For each, a node and the bytes to add to its address.
    """

    backend: Any
    stream: Callable[[], int | None] | int | None
    context: bytes
    allocators: tuple[Callable[[], Data] | int, ...]
    launches: Callable[[bytes], tuple[bytes, object] | None]
    in_python: Callable[[Any], Callable[[], object]]
    outputs: bytes
    buffers: bytes
    scalars: bytes
    pointers: bytes


def _packed(numbers: Iterable[int], kind: str = "q") -> bytes:
    return array(kind, numbers).tobytes()


def _kernel(backend: Any, bound: Bound, results: Sequence[tuple[Shape, DType]]) -> _GpuKernel:
    is_movable = isinstance(backend, Movable)
    gpu, kernel = backend.gpu if is_movable else backend, bound.launch.kernel
    runner, context, buffers = gpu.prepare(bound.launch), gpu.context(), kernel.buffers

    @lru_cache(maxsize=_REMAINDERS_KEPT)
    def launches(remainders: bytes) -> tuple[bytes, object] | None:
        phases = runner.loaded(remainders)
        if context is None or not all(phase.direct for phase in phases):
            return None
        return _packed(chain(*[(1 + len(phase.direct), *phase.direct) for phase in phases])), phases

    def in_python(arguments: list[Any]) -> Any:
        # A kernel needs only where a buffer starts.
        views = [
            at_offset(data, at, dtype) for (data, at), dtype in zip(arguments[:buffers], kernel.arguments)
        ]
        given = (*views, *arguments[buffers:])
        return gpu.start_on_first_stream(runner, given) if is_movable else runner(given)

    return _GpuKernel(
        backend,
        gpu.first_stream() if is_movable else gpu.direct_stream,
        _packed(context or ()),
        tuple(
            math.prod(shape) * dtype.itemsize if is_movable else gpu.allocator(shape, dtype)
            for shape, dtype in (*results, *runner.partials)
        ),
        launches,
        in_python,
        _packed(bound.outputs),
        _packed(bound.arguments[:buffers]),
        _packed(bound.arguments[buffers:]),
        _packed(chain(*[(bound.arguments[buffer], offset) for buffer, offset in runner.pointers])),
    )


@lru_cache(maxsize=2048)
def plan_on_gpu(
    backend: Any, structure: Structure, roots: int, target: Shape | None, numbers: tuple[int, ...]
) -> tuple[Any, ...] | None:
    """A plan in the form of `native_plans.py`, with no driver. Its formula only compares its inputs to `numbers`."""
    gpu, where = (backend.gpu, ON_GPU) if isinstance(backend, Movable) else (backend, "")
    kernels = bound_plan(gpu.limits, structure, roots, target)
    results = [(item[2], item[1]) for item in structure if type(item) is not int]
    counts = [count for kernel in kernels for _, *both in kernel.recomputed for count in both]
    if max(counts, default=0) >= 1 << 63:
        return None
    registers = iter(range(2 * len(numbers), 2 * len(numbers) + len(counts)))
    steps = [
        (
            kernel.label + where,
            _kernel(backend, kernel, [results[at] for at in kernel.outputs]),
            0,
            b"",
            b"",
            _packed(kernel.outputs, "i"),
            _packed(chain(*kernel.reads), "i"),
            _packed(chain(*[(at, next(registers), next(registers)) for at, _, _ in kernel.recomputed]), "i"),
            _packed(kernel.finished, "i"),
        )
        for kernel in kernels
    ]
    guards = chain(*[(EQUAL, at, len(numbers) + at) for at in range(len(numbers))])
    return 0, _packed([*numbers, *counts]), _packed(guards, "i"), tuple(steps)
