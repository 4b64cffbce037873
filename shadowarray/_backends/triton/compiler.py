"""Compiles generated source for a GPU, which need not be present."""

from __future__ import annotations

import hashlib
import linecache
import os
import shutil
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import triton
from triton import knobs
from triton.compiler import ASTSource

from .. import profiling
from ..private import make_private_folder
from ..settings import settings
from .engine import Alignments
from .form import Entry, Source
from .schedule import Phase
from .translate import signature_type
from .writer import with_imports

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
    alignments: Alignments


def variant_of(source: Source, phase: Phase, alignments: Alignments) -> Variant:
    alignments = tuple(pair for pair in alignments if pair[0] in phase.vector_pointers)
    return Variant(
        source.definitions,
        source.shared,
        phase.entry,
        phase.warps,
        phase.constexprs,
        phase.divisors,
        alignments,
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
    root = settings.cache_dir
    if root is not None and make_private_folder(root) and make_private_folder(root / "triton"):
        _recall_tritons_key(root)
        return root / "triton"
    return Path(_spare_folder().name)


@cache
def _recall_tritons_key(folder: Path) -> None:
    """Each process has Triton hash all of itself, which takes longer than all else before a first result.

    So its answer is kept, under the sizes and times of its files.
    """
    module = sys.modules.get("triton.runtime.cache")
    if (compute := getattr(module, "triton_key", None)) is None:
        return
    try:
        files = sorted(
            each for each in Path(triton.__file__).parent.rglob("*") if each.suffix in (".py", ".so")
        )
        stamps = [(str(each), (status := each.stat()).st_size, status.st_mtime_ns) for each in files]
        record = folder / f"triton-key-{hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]}"
        kept, _, checksum = record.read_text().rpartition(" ") if record.is_file() else ("", "", "")
        if checksum == hashlib.sha256(kept.encode()).hexdigest():
            setattr(module, "triton_key", lambda: kept)  # noqa: B010
        else:
            record.write_text(f"{compute()} {hashlib.sha256(compute().encode()).hexdigest()}")
    except (OSError, ValueError):
        pass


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
    """Triton's `CompiledKernel`, from the disk cache if it is there.

    Triton's key covers the text of each function that is called, the options, the target and Triton itself.
    Device code holds nothing of the interpreter.
    """
    started, entry = time.perf_counter(), variant.entry
    signature = dict(variant.shared) | {name: signature_type(dtype) for name, dtype in entry.integers}
    signature |= dict.fromkeys(entry.constexprs, "constexpr")
    divisors = dict(variant.alignments) | dict(enumerate(variant.divisors, len(variant.shared)))
    attributes = {
        (number,): [["tt.divisibility", divisor]] for number, divisor in divisors.items() if divisor > 1
    }
    constexprs = dict(zip(entry.constexprs, variant.constexprs))
    source = ASTSource(_function(variant.definitions, entry.name), signature, constexprs, attributes)
    options = {**_OPTIONS, "num_warps": variant.warps}
    try:
        compiled, is_fresh = _compile(source, target, options, _cache_folder())
    except (OSError, ValueError, KeyError, TypeError, IndexError):
        # Triton trips over a damaged or full cache. A fault in the kernel itself is raised again.
        compiled, is_fresh = _compile(source, target, options, Path(_spare_folder().name))
    if is_fresh:
        profiling.report("compile", entry.name, time.perf_counter() - started)
    return compiled


def _compile(
    source: Any, target: Any, options: dict[str, Any], folder: Path, again: bool = False
) -> tuple[Any, bool]:
    """The kernel, and whether it was compiled just now. Triton does not check what it loads, so we do."""
    hits: list[bool] = []
    with knobs.cache.scope(), knobs.compilation.scope():
        knobs.cache.dir = str(folder)
        knobs.compilation.always_compile = again
        knobs.compilation.listener = lambda *, cache_hit, **_: hits.append(cache_hit)
        compiled = triton.compile(source, target=target, options=options)
    files = [Path(path) for _, path in sorted(compiled.metadata_group.items())]
    checksum, record = (
        hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest(),
        files[0].with_name("checksum"),
    )
    if not any(hits):
        record.write_bytes(checksum)
        _trim(folder)
    elif not record.is_file() or record.read_bytes() != checksum:
        return _compile(source, target, options, folder, again=True)
    return compiled, not any(hits)
