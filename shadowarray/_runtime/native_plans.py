"""Plans as the native core runs them: one formula, from a graph's numbers to the configuration of each launch."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._compiler.binding import bound_plan
from .._compiler.sizes import Tape
from .._compiler.structure import MANY_USES
from .._core import Node, State, connect
from .._ir.dtypes import DType, Shape
from .._ir.kinds import APPLY, SCALAR
from .._ir.op import Op
from .evaluate import describe
from .run_now import uses_kernels


def _packed(numbers: Iterable[int]) -> bytes:
    return array("i", numbers).tobytes()


def _plan_for(
    backend: Backend, roots: Sequence[Node], target: Shape | None, numbers: tuple[int, ...], changes: int
) -> tuple[Any, ...] | None:
    """The driver's address, the formula's constants and code, and the steps. None leaves the graph to Python.

    `numbers` are the formula's inputs. `changes` is the count that the core read them at.
    A step has the fields of a `Bound`, with registers in place of sizes.
    """
    structure, _, _ = describe(roots)
    if changes != State.changes or not uses_kernels(backend):
        return None
    if backend is not CPU:
        from .gpu_plans import plan_on_gpu

        return plan_on_gpu(backend, structure, len(roots), target, numbers)
    from .._backends.cpu import launcher, threads

    connect(enlist=launcher.enlist)
    tape = Tape(numbers)
    kernels = bound_plan(CPU.limits, structure, len(roots), target, dict(zip(numbers, tape.inputs)))
    configured = [launcher.configure(kernel.launch) for kernel in kernels]
    formula = tape.formula(
        number
        for kernel, (config, _) in zip(kernels, configured)
        for number in chain(config, *(counts for _, *counts in kernel.recomputed))
    )
    if not tape.fits_64_bits:
        return None
    registers = iter(formula.outputs)
    steps = [
        (
            kernel.label,
            code,
            kernel.launch.kernel.buffers,
            _packed(islice(registers, len(config))),
            _packed(kernel.arguments),
            _packed(kernel.outputs),
            _packed(chain(*kernel.reads)),
            _packed(chain(*[(at, next(registers), next(registers)) for at, _, _ in kernel.recomputed])),
            _packed(kernel.finished),
        )
        for kernel, (config, code) in zip(kernels, configured)
    ]
    constants = array("q", formula.constants).tobytes()
    return threads.driver().address, constants, _packed(chain(*formula.code)), tuple(steps)


def _kernel_of_element(op: Op, dtype: DType, *operands: DType) -> tuple[Any, ...] | None:
    """For an op on single numbers: the driver's address, the launch, the order of its arguments, and its code."""
    if not uses_kernels(CPU):
        return None
    from .._backends.cpu import launcher, threads

    leaves = [(SCALAR, each, (), None, 0, None) for each in operands]
    structure = ((APPLY, dtype, (), None, 0, op, MANY_USES, 0), *range(1, len(leaves) + 1), *leaves)
    (kernel,) = bound_plan(CPU.limits, structure, 1, None)
    config, code = launcher.configure(kernel.launch)
    return threads.driver().address, array("q", config).tobytes(), bytes(kernel.arguments), code


connect(plan=_plan_for, kernel_of_element=_kernel_of_element)
