"""Everything but the kernel that decides its machine code, found without LLVM where its code runs without."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec

import numpy as np

from ..._ir.digest import digest_of
from ..._version import VERSION
from . import elf

_PACKAGE = os.path.join(os.path.dirname(__file__), os.pardir, os.pardir)
_CPU_INFO = "/proc/cpuinfo"
# What LLVM derives its name for a processor and its features from. The other lines differ between cores.
_CPU_FIELDS = ("vendor_id", "cpu family", "model", "model name", "stepping", "flags")
# Those that every release of NumPy names.
_CPU_FEATURES = (
    "SSE2",
    "SSE42",
    "AVX",
    "F16C",
    "FMA3",
    "AVX2",
    "AVX512F",
    "AVX512_SKX",
    "AVX512_ICL",
    "AVX512_SPR",
)
# What decides a kernel or a plan, from the package's folder.
_SOURCES = ("_backends/cpu", "_ir", "_compiler", "_runtime/native_plans.py")


def _processor() -> object:
    found = {}
    with open(_CPU_INFO, encoding="ascii", errors="replace") as lines:
        for line in lines:
            name, colon, value = line.partition(":")
            if not colon:
                break
            found[name.strip()] = value
    # Under an emulator that file tells of the real processor, while NumPy has asked the emulated one.
    features = sys.modules["numpy._core._multiarray_umath"].__cpu_features__
    return [found[name] for name in _CPU_FIELDS], [features[name] for name in _CPU_FEATURES]


def _llvmlite_files() -> object:
    spec = find_spec("llvmlite")
    if spec is None or not spec.submodule_search_locations:
        raise FileNotFoundError("llvmlite")
    package = spec.submodule_search_locations[0]
    files = [
        each for folder in (package, f"{package}/binding") for each in os.scandir(folder) if each.is_file()
    ]
    return sorted((each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in files)


def _compiler_and_target() -> tuple[object, object]:
    if elf.WORKS_HERE:
        try:
            return _llvmlite_files(), _processor()
        except (OSError, KeyError, AttributeError):
            pass
    from . import jit

    return jit.versions(), jit.host_target()


def _python_files(top: str) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        yield from [os.path.join(folder, name) for name in sorted(names) if name.endswith(".py")]


def _sources() -> Iterator[bytes]:
    """They count for the sake of edited checkouts."""
    for name in _SOURCES:
        path = os.path.join(_PACKAGE, name)
        for each in [path] if name.endswith(".py") else _python_files(path):
            with open(each, "rb", buffering=0) as file:
                yield file.readall()


def fingerprints() -> tuple[bytes, bytes]:
    """For the cache, and for the code that was built at installation, perhaps with other releases of the tools."""
    compiler, target = _compiler_and_target()
    # The suffixes name the interpreter's ABI, which a debug or free-threaded build changes.
    built = digest_of(repr((EXTENSION_SUFFIXES, VERSION, target)).encode(), *_sources())
    return digest_of(built, repr((sys.version, np.__version__, compiler)).encode()), built
