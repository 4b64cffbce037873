"""From a kernel to its objects. Only a miss in the disk cache imports this, and so LLVM.

Each function writes the text at once, and gives the rest of the work, which may be done on another thread.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import TypeAlias

from ..._ir.kernel import Kernel
from ..._ir.program import Program
from . import cache as disk
from . import jit, kernels, primitives
from .abi import NEEDS_FORMAT
from .builder import Target

Work: TypeAlias = Callable[[], list[bytes]]


def _objects(text: str, helpers: Iterable[Program], thoroughly: bool = False) -> Work:
    target, others = jit.host_target(), list(map(_helper_objects, helpers))

    def work() -> list[bytes]:
        # Two objects that define one function would not link.
        images = dict.fromkeys(image for other in others for image in other())
        return [jit.compile_object(text, target, thoroughly), *images]

    return work


@lru_cache(maxsize=256)
def _helper_objects(program: Program) -> Work:
    """A rare function and those that it calls."""
    if (objects := disk.read(program.digest)) is not None:
        return partial(list, objects)
    work = _objects(*primitives.helper_module(program, jit.host_target()))
    return cache(lambda: disk.write(program.digest, work()))


def kernel_parts(kernel: Kernel) -> Work:
    """Its packed `Needs`, and then its objects."""
    text, helpers, needs = kernels.generate(kernel, jit.host_target())
    work = _objects(text, helpers)
    return lambda: [NEEDS_FORMAT.pack(*needs), *work()]


def loop_parts(text: str, helpers: Iterable[Program]) -> Work:
    return _objects(text, helpers, thoroughly=True)


def module_parts(text_for: Callable[[Target], str]) -> Work:
    return _objects(text_for(jit.host_target()), ())


def source(kernel: Kernel) -> str:
    return kernels.generate(kernel, jit.host_target()).text
