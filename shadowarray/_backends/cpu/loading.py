"""Machine code in this process: from the disk cache if it is there, and otherwise compiled."""

from __future__ import annotations

import ctypes
import mmap
import sys
from collections.abc import Callable, Sequence
from enum import Enum
from functools import lru_cache
from time import perf_counter
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._ir.kernel import Kernel
from ..._ir.program import Program
from ..._uninterrupted import Job, keep_forever, uninterrupted
from .. import profiling
from . import cache as disk
from . import elf
from .abi import FAULTS, NEEDS_FORMAT, Needs

if TYPE_CHECKING:
    from .builder import Target
    from .compiling import Work

_DRIVER = "driver"
# The mark of a process that found code to run, and then could not load LLVM.
_LLVM_FAILED = "LLVM failed"


class Compile(Enum):
    """What to do about code that is in no cache."""

    NO = "give None"
    IN_BACKGROUND = "start a compile, and give None until it has ended"
    NOW = "wait for a compile"


class Compiled(NamedTuple):
    library: Any
    needs: Needs

    @property
    def addresses(self) -> tuple[int, int]:
        """For the fields KERNEL and FAULTS."""
        return self.library["kernel"], FAULTS.buffer_info()[0]


def compiler() -> ModuleType:
    from . import compiling

    return compiling


def has_compiler() -> bool:
    """Whether the time that loading LLVM takes has been spent."""
    return f"{__package__}.compiling" in sys.modules


def _link(objects: Sequence[bytes], exports: Sequence[str], from_python: Sequence[str] = ()) -> Any:
    """A library, indexed by export. Its code is unloaded when it dies."""
    if elf.WORKS_HERE:
        try:
            return elf.link(objects)
        except elf.Declined:
            pass
    if sys.platform == "linux":
        # Where this fails, LLVM would abort the process.
        with mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE) as page:
            elf.make_executable(ctypes.addressof(ctypes.c_char.from_buffer(page)), len(page))
    from . import jit

    imports = {name: ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0 for name in from_python}
    return jit.link(objects, exports, imports)


def driver(text_for: Callable[[Target], str], exports: Sequence[str], from_python: Sequence[str]) -> Any:
    if disk.read(_LLVM_FAILED) is not None:
        compiler()
        disk.forget(_LLVM_FAILED)
    objects = disk.read(_DRIVER) or disk.write(_DRIVER, compiler().module_parts(text_for)())
    library = _link(objects, exports, from_python)
    keep_forever(library)
    return library


class _Code:
    """The machine code of one description, on its way into this process."""

    def __init__(self, description: str) -> None:
        self.description = description
        self.job: Job | None = None
        self.linked: Any = None

    def get(
        self,
        how: Compile,
        label: str,
        write: Callable[[ModuleType], Work],
        link: Callable[[list[bytes]], Any],
    ) -> Any:
        if self.linked is None and (parts := self._parts(how, label, write)) is not None:
            self.linked, self.job = link(parts), None
        return self.linked

    def _parts(self, how: Compile, label: str, write: Callable[[ModuleType], Work]) -> list[bytes] | None:
        if (job := self.job) is not None:
            return job.wait() if how is Compile.NOW else job.poll()
        if (parts := disk.read(self.description)) is not None or how is Compile.NO:
            return parts
        try:
            module = compiler()
        except (ImportError, OSError) as error:
            # So that the next process finds out in time.
            disk.write(_LLVM_FAILED, [])
            raise RuntimeError(
                f"shadowarray cannot load llvmlite ({error}). Reinstall llvmlite, "
                "or run the program again to go without fused kernels."
            ) from error
        start, work = perf_counter(), write(module)
        self.job = Job(lambda: disk.write(self.description, work()))
        parts = self._parts(how, label, write)
        profiling.report("compile", label, perf_counter() - start)
        return parts


_code = lru_cache(maxsize=1024)(_Code)


def loop(text: str, helpers: Sequence[Program], from_python: Sequence[str], how: Compile) -> Any:
    """The library of a user's loop, or None. While it compiles in the background, ask again with the same text."""
    return uninterrupted(
        _code(text).get,
        how,
        "a loop",
        lambda module: module.loop_parts(text, helpers),
        lambda parts: _link(parts, ["loop"], from_python),
    )


def _link_kernel(parts: list[bytes]) -> Compiled:
    return Compiled(_link(parts[1:], ["kernel"]), Needs(*NEEDS_FORMAT.unpack(parts[0])))


description_of = lru_cache(maxsize=1024)(repr)


def described(description: str, kernel: Kernel | None = None, how: Compile = Compile.NO) -> Compiled | None:
    """A kernel's code. Only a compile needs more than its description."""
    code, label = _code(description), f"{len(kernel.steps) if kernel else 0} steps"
    found: Compiled | None = code.linked or uninterrupted(
        code.get, how, label, lambda module: module.kernel_parts(kernel), _link_kernel
    )
    return found


def compiled(kernel: Kernel) -> Compiled:
    found = described(description_of(kernel), kernel, Compile.NOW)
    assert found is not None
    return found
