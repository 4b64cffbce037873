"""Everything but the kernel that decides its machine code, found without LLVM where its code runs without."""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec

import numpy as np

from ..._ir.digest import digest_of
from ..._version import VERSION
from . import elf

_CPU_INFO = "/proc/cpuinfo"
# What LLVM derives its name for a processor and its features from. The other lines differ between cores.
_CPU_FIELDS = ("vendor_id", "cpu family", "model", "model name", "stepping", "flags")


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
    return [found[name] for name in _CPU_FIELDS], features


def _llvmlite_files() -> object:
    spec = find_spec("llvmlite")
    if spec is None or not spec.submodule_search_locations:
        raise FileNotFoundError("llvmlite")
    package = spec.submodule_search_locations[0]
    files = [
        each for folder in (package, f"{package}/binding") for each in os.scandir(folder) if each.is_file()
    ]
    return sorted((each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in files)


def _compiler_and_target() -> object:
    if elf.WORKS_HERE:
        try:
            return _llvmlite_files(), _processor()
        except (OSError, KeyError, AttributeError):
            pass
    from . import jit

    return jit.versions(), jit.host_target()


def _sources() -> list[bytes]:
    """They count for the sake of edited checkouts."""
    here, texts = os.path.dirname(__file__), []
    for top in (here, os.path.join(here, os.pardir, os.pardir, "_ir")):
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(names):
                if name.endswith(".py"):
                    with open(os.path.join(folder, name), "rb", buffering=0) as file:
                        texts.append(file.readall())
    return texts


def fingerprint() -> bytes:
    # The suffixes name the interpreter's ABI, which a debug or free-threaded build changes. NumPy rounds constants.
    versions = sys.version, EXTENSION_SUFFIXES, VERSION, np.__version__
    return digest_of(repr((versions, _compiler_and_target())).encode(), *_sources())
