"""Machine code in this process: from the disk cache if it is there, and otherwise compiled."""

from __future__ import annotations

import ctypes
import mmap
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._ir.kernel import Kernel
from ..._ir.program import Program
from ..._uninterrupted import keep_forever, uninterrupted
from . import cache as disk
from . import elf
from .abi import NEEDS_FORMAT, Needs

if TYPE_CHECKING:
    from .builder import Target

_DRIVER = "driver"


class Compiled(NamedTuple):
    library: Any
    needs: Needs


def compiler() -> ModuleType:
    from . import compiling

    return compiling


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
    objects = disk.read(_DRIVER)
    if objects is None:
        objects = compiler().module_parts(text_for)
        disk.write(_DRIVER, objects)
    library = _link(objects, exports, from_python)
    keep_forever(library)
    return library


def loop(text: str, helpers: Sequence[Program], from_python: Sequence[str], may_compile: bool) -> Any:
    """The library of a user's loop, or None if it would have to be compiled and may not be."""
    parts = disk.read(text)
    if parts is None:
        if not may_compile:
            return None
        parts = compiler().loop_parts(text, helpers)
        disk.write(text, parts)
    return _link(parts, ["loop"], from_python)


def _load(kernel: Kernel) -> Compiled:
    description = repr(kernel)
    parts = disk.read(description)
    if parts is None:
        try:
            compile = compiler().kernel_parts
        except (ImportError, OSError) as error:
            # The driver's presence stood for a working llvmlite. Without it, the next process finds out in time.
            disk.forget(_DRIVER)
            raise RuntimeError(
                f"shadowarray cannot load llvmlite ({error}), which filled the kernel cache. Reinstall llvmlite, "
                "or run the program again to go without fused kernels."
            ) from error
        parts = compile(kernel)
        disk.write(description, parts)
    return Compiled(_link(parts[1:], ["kernel"]), Needs(*NEEDS_FORMAT.unpack(parts[0])))


@lru_cache(maxsize=1024)
def compiled(kernel: Kernel) -> Compiled:
    return uninterrupted(_load, kernel)
