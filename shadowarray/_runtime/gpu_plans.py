"""Plans as the native core runs them off the CPU. One serves every size that takes the same code."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple

from .._backends.base import Data
from .._backends.movable import Movable, at_offset
from .._backends.profiling import ON_GPU
from .._compiler.binding import Bound, bound_plan
from .._compiler.sizes import Tape
from .._compiler.structure import Structure
from .._ir.dtypes import Shape

_REMAINDERS_KEPT, _SIZES_KEPT = 16, 8


class _GpuKernel(NamedTuple):
    """What `gpu.c` reads. Bytes hold 64-bit integers, and a node is given by its position.

    A step's configuration has the numbers that `launch_numbers` of the GPU's back end gives.

    Attributes
    ----------
    stream
        The stream for a direct launch, or None if there is none. Unless arrays are movable, it is what gives that.
    context
        As `Engine.context` gives it.
    allocate
        The back end's `allocate_for_core`. The core itself allocates for movable arrays.
    partials
        How many states pass between phases.
    launches
        From the pointers' remainders by 16 to None, or to the phases' words and what keeps their code loaded.
    in_python
        From the graph's numbers, and a list of each buffer's data and offset in bytes and then the scalars, to what
        starts the kernel.
    pointers
        The node of each.
    """

    backend: Any
    stream: Callable[[], int | None] | int | None
    context: bytes
    allocate: Callable[..., Data]
    partials: int
    launches: Callable[[bytes], tuple[bytes, object] | None]
    in_python: Callable[[Shape, Any], Callable[[], object]]
    outputs: bytes
    buffers: bytes
    scalars: bytes
    pointers: bytes


def _packed(numbers: Iterable[int], kind: str = "q") -> bytes:
    return array(kind, numbers).tobytes()


def _kernel(backend: Any, bound: Bound, bound_for: Callable[[Shape], Bound]) -> _GpuKernel:
    is_movable = isinstance(backend, Movable)
    gpu, kernel = backend.gpu if is_movable else backend, bound.launch.kernel
    runner, context, buffers = gpu.prepare(bound.launch), gpu.context(), kernel.buffers

    @lru_cache(maxsize=_REMAINDERS_KEPT)
    def launches(remainders: bytes) -> tuple[bytes, object] | None:
        phases = runner.loaded(remainders)
        if context is None or not all(phase.direct for phase in phases):
            return None
        return _packed(chain(*[(1 + len(phase.direct), *phase.direct) for phase in phases])), phases

    @lru_cache(maxsize=_SIZES_KEPT)
    def runner_for(numbers: Shape) -> Any:
        return gpu.prepare(bound_for(numbers).launch)

    def in_python(numbers: Shape, arguments: list[Any]) -> Any:
        # A kernel needs only where a buffer starts.
        views = [
            at_offset(data, at, dtype) for (data, at), dtype in zip(arguments[:buffers], kernel.arguments)
        ]
        given = (*views, *arguments[buffers:])
        sized = runner_for(numbers)
        return gpu.start_on_first_stream(sized, given) if is_movable else sized(given)

    return _GpuKernel(
        backend,
        gpu.first_stream() if is_movable else gpu.direct_stream,
        _packed(context or ()),
        gpu.allocate_for_core,
        len(runner.partials),
        launches,
        in_python,
        _packed(bound.outputs),
        _packed(bound.arguments[:buffers]),
        _packed(bound.arguments[buffers:]),
        _packed([bound.arguments[buffer] for buffer, _ in runner.pointers]),
    )


@lru_cache(maxsize=2048)
def plan_on_gpu(
    backend: Any, structure: Structure, roots: int, target: Shape | None, numbers: Shape
) -> tuple[Any, ...] | None:
    """A plan in the form of `native_plans.py`, with no driver."""
    gpu, where = (backend.gpu, ON_GPU) if isinstance(backend, Movable) else (backend, "")

    def plan_for(others: Sequence[Any]) -> list[Bound]:
        return bound_plan(gpu.limits, structure, roots, target, dict(zip(numbers, others)))

    # Where the formula would overflow, the second try pins every size, and leaves it nothing to work out.
    for serves_others in (True, False):
        tape = Tape(numbers)
        traced = plan_for(tape.inputs if serves_others else list(map(int, tape.inputs)))
        configs = [gpu.launch_numbers(kernel.launch) for kernel in traced]
        formula = tape.formula(
            number
            for kernel, config in zip(traced, configs)
            for number in chain(config, *(counts for _, *counts in kernel.recomputed))
        )
        if tape.fits_64_bits and max(formula.constants, default=0) < 1 << 63:
            break
    else:
        return None
    registers = iter(formula.outputs)

    def bound_for(step: int, others: Shape) -> Bound:
        return plan_for(others)[step]

    steps = [
        (
            kernel.label + where,
            _kernel(backend, kernel, partial(bound_for, step)),
            0,
            _packed(islice(registers, len(config)), "i"),
            b"",
            _packed(kernel.outputs, "i"),
            _packed(chain(*kernel.reads), "i"),
            _packed(chain(*[(at, next(registers), next(registers)) for at, _, _ in kernel.recomputed]), "i"),
            _packed(kernel.finished, "i"),
        )
        for step, (kernel, config) in enumerate(zip(plan_for(numbers), configs))
    ]
    return 0, _packed(formula.constants), _packed(chain(*formula.code), "i"), tuple(steps)
