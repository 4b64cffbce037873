"""From a kernel to its objects. Only a miss in the disk cache imports this, and so LLVM."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from time import perf_counter

from ..._ir.kernel import Kernel
from ..._ir.program import Program
from .. import profiling
from . import cache as disk
from . import jit, kernels, primitives
from .abi import NEEDS_FORMAT
from .builder import Target


@lru_cache(maxsize=256)
def _helper_objects(program: Program) -> tuple[bytes, ...]:
    """A rare function and those that it calls."""
    objects = disk.read(program.digest)
    if objects is None:
        text, inner = primitives.helper_module(program, jit.host_target())
        objects = [jit.compile_object(text, jit.host_target())]
        objects += [image for helper in inner for image in _helper_objects(helper)]
        disk.write(program.digest, objects)
    return tuple(objects)


def kernel_parts(kernel: Kernel) -> list[bytes]:
    """Its packed `Needs`, and then its objects."""
    start = perf_counter()
    text, helpers, needs = kernels.generate(kernel, jit.host_target())
    parts = [NEEDS_FORMAT.pack(*needs), jit.compile_object(text, jit.host_target())]
    # Two objects that define one function would not link.
    parts += dict.fromkeys(image for helper in helpers for image in _helper_objects(helper))
    profiling.report("compile", f"{len(kernel.steps)} steps", perf_counter() - start)
    return parts


def loop_parts(text: str, helpers: Iterable[Program]) -> list[bytes]:
    start = perf_counter()
    parts = [jit.compile_object(text, jit.host_target(), thoroughly=True)]
    parts += dict.fromkeys(image for helper in helpers for image in _helper_objects(helper))
    profiling.report("compile", "a loop", perf_counter() - start)
    return parts


def module_parts(text_for: Callable[[Target], str]) -> list[bytes]:
    return [jit.compile_object(text_for(jit.host_target()), jit.host_target())]


def source(kernel: Kernel) -> str:
    return kernels.generate(kernel, jit.host_target()).text
