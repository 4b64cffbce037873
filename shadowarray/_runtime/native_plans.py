"""Plans as the native core runs them: one formula, from a graph's numbers to the configuration of each launch.

Those for the CPU are kept on disk beside their kernels, so a warm run plans nothing.
"""

from __future__ import annotations

import marshal
import math
import os
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from .._backends.base import Backend
from .._backends.cpu import cache as disk
from .._backends.cpu import loading
from .._backends.cpu.backend import CPU
from .._backends.cpu.loading import Compile
from .._compiler.sizes import Formula, Tape
from .._compiler.structure import MOST_VARIANTS, Structure, skeleton_of
from .._core import Node, State, connect
from .._ir.dtypes import Shape
from . import stepwise
from .evaluate import bound_plan, describe
from .run_now import uses_kernels


class _Plan(NamedTuple):
    """A step has the fields of a `Bound`, with registers in place of sizes, and its kernel's description."""

    constants: list[int]
    code: list[tuple[int, int, int]]
    steps: list[tuple[Any, ...]]


def _packed(numbers: Iterable[int]) -> bytes:
    return array("i", numbers).tobytes()


def _for_core(plan: _Plan) -> tuple[Any, ...] | None:
    """The driver's address, the formula's constants and code, and the steps. None if a kernel is in no cache."""
    steps = []
    for label, description, *fields in plan.steps:
        if (code := loading.described(description)) is None:
            return None
        steps.append((label, code, *fields, *code.addresses))
    constants = array("q", plan.constants).tobytes()
    return stepwise.driver_address(), constants, _packed(chain(*plan.code)), tuple(steps)


def _make(
    structure: Structure, roots: int, target: Shape | None, numbers: Sequence[int], how: Compile
) -> _Plan | Literal[False] | None:
    """False while its kernels are compiling, and None if the core cannot compute with its numbers."""
    from .._backends.cpu import launcher

    tape = Tape(numbers)
    kernels = bound_plan(CPU.limits, structure, roots, target, dict(zip(numbers, tape.inputs)))
    descriptions = [loading.description_of(each.launch.kernel) for each in kernels]
    codes = [loading.described(text, each.launch.kernel, how) for text, each in zip(descriptions, kernels)]
    configs = [launcher.configure(each.launch, code.needs) for each, code in zip(kernels, codes) if code]
    if len(configs) < len(kernels):
        return False
    formula = tape.formula(
        number
        for kernel, config in zip(kernels, configs)
        for number in chain(config, *(counts for _, *counts in kernel.recomputed))
    )
    registers = iter(formula.outputs)
    steps = [
        (
            kernel.label,
            description,
            kernel.launch.kernel.buffers,
            _packed(islice(registers, len(config))),
            _packed(kernel.arguments),
            _packed(kernel.outputs),
            _packed(chain(*kernel.reads)),
            _packed(chain(*[(at, next(registers), next(registers)) for at, _, _ in kernel.recomputed])),
            _packed(kernel.finished),
        )
        for kernel, description, config in zip(kernels, descriptions, configs)
    ]
    return _Plan(formula.constants, formula.code, steps) if tape.fits_64_bits else None


def _plan_for(
    backend: Backend,
    roots: Sequence[Node],
    target: Shape | None,
    numbers: tuple[int, ...],
    changes: int,
    stake: float,
) -> tuple[Any, ...] | Literal[False] | None:
    """None leaves the graph to Python, and False has it run step by step, which an infinite stake forbids.

    `numbers` are the formula's inputs. `changes` is the count that the core read them at.
    """
    structure, _, _ = describe(roots)
    if changes != State.changes or not uses_kernels(backend):
        return None
    if backend is not CPU:
        from .gpu_plans import plan_on_gpu

        return plan_on_gpu(backend, structure, len(roots), target, numbers)
    # The launcher cuts work into tasks by the number of processors.
    key = repr(("plans", skeleton_of(structure, target)[0], len(roots), CPU.limits, os.cpu_count()))
    stored = disk.read(key)
    others = []
    for part in stored or ():
        plan = _Plan(*marshal.loads(part))
        if Formula(plan.constants, plan.code, [])(numbers) is None:
            others.append(part)
        elif (found := _for_core(plan)) is not None:
            return found
    if stored is None and stake < math.inf:
        disk.write(key, [])
    if (how := stepwise.how_to_compile(key, stake, was_wanted=stored is not None)) is Compile.NO:
        return False
    made: _Plan | Literal[False] | None = False
    with stepwise.charged(how):
        made = _make(structure, len(roots), target, numbers, how)
    if not made:
        return made
    disk.write(key, [marshal.dumps(tuple(made)), *others][:MOST_VARIANTS])
    return _for_core(made)


connect(plan=_plan_for)
