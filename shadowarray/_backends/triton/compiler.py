"""Compiles generated source for a GPU, which need not be present."""

from __future__ import annotations

import hashlib
import linecache
import os
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import triton
from triton import knobs
from triton.compiler import ASTSource

from .. import profiling
from ..settings import settings
from .form import Entry, Source
from .schedule import Phase
from .translate import signature_type
from .writer import with_imports

VECTOR_ALIGNMENT = 16
MOST_KERNELS_ON_DISK = 2048
# By default Triton fuses a product into a sum and lets its maths library flush subnormals to zero.
_OPTIONS = {
    "enable_fp_fusion": False,
    "enable_reflect_ftz": False,
    "sanitize_overflow": False,
    "debug": False,
}


class Variant(NamedTuple):
    """All that one compiled kernel depends on, beside its target."""

    definitions: str
    shared: tuple[tuple[str, str], ...]
    entry: Entry
    warps: int
    constexprs: tuple[int, ...]
    divisors: tuple[int, ...]
    aligned: tuple[int, ...]


def variant_of(source: Source, phase: Phase, aligned: tuple[int, ...]) -> Variant:
    aligned = tuple(number for number in aligned if number in phase.vector_pointers)
    return Variant(
        source.definitions, source.shared, phase.entry, phase.warps, phase.constexprs, phase.divisors, aligned
    )


def _function(definitions: str, name: str) -> Any:
    text = with_imports(definitions)
    # Triton reads a function's text back through `inspect`, and keeps its own copy.
    file = f"<shadowarray {hashlib.sha256(text.encode()).hexdigest()[:16]}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    try:
        namespace: dict[str, Any] = {"__name__": "shadowarray_kernel"}
        exec(compile(text, file, "exec"), namespace)
    finally:
        linecache.cache.pop(file, None)
    return namespace[name]


@cache
def _spare_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="shadowarray-")


def _cache_folder() -> Path:
    """Triton cannot compile without a folder to write to."""
    folder = settings.cache_dir / "triton"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return Path(_spare_folder().name)
    return folder if os.access(folder, os.W_OK) else Path(_spare_folder().name)


def _trim(folder: Path) -> None:
    """Triton never deletes a kernel, so drop the oldest half of a full cache."""
    try:
        kernels = list(os.scandir(folder))
        if len(kernels) > MOST_KERNELS_ON_DISK:
            for kernel in sorted(kernels, key=lambda kernel: kernel.stat().st_mtime)[: len(kernels) // 2]:
                shutil.rmtree(kernel.path, ignore_errors=True)
    except FileNotFoundError:
        pass  # Another process is trimming.


def compile_variant(variant: Variant, target: Any) -> Any:
    """Triton's `CompiledKernel`, from the disk cache if it is there."""
    started, entry = time.perf_counter(), variant.entry
    signature = dict(variant.shared) | {name: signature_type(dtype) for name, dtype in entry.integers}
    signature |= dict.fromkeys(entry.constexprs, "constexpr")
    divisors = dict.fromkeys(variant.aligned, VECTOR_ALIGNMENT) | dict(
        enumerate(variant.divisors, len(variant.shared))
    )
    attributes = {
        (number,): [["tt.divisibility", divisor]] for number, divisor in divisors.items() if divisor > 1
    }
    constexprs = dict(zip(entry.constexprs, variant.constexprs))
    source = ASTSource(_function(variant.definitions, entry.name), signature, constexprs, attributes)
    folder, hits = _cache_folder(), []
    with knobs.cache.scope(), knobs.compilation.scope():
        knobs.cache.dir = str(folder)
        knobs.compilation.listener = lambda *, cache_hit, **_: hits.append(cache_hit)
        compiled = triton.compile(source, target=target, options={**_OPTIONS, "num_warps": variant.warps})
    if not any(hits):
        _trim(folder)
        profiling.report("compile", entry.name, time.perf_counter() - started)
    return compiled
