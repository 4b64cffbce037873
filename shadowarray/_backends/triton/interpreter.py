"""Runs generated source on the host, with Triton's own interpreter."""

from __future__ import annotations

import importlib
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import triton.language as tl

from .. import profiling
from .engine import Alignments, Loaded
from .form import CACHED_KERNELS, Source
from .host_language import argument_maker, builder, run
from .memory import Data
from .schedule import Phase
from .translate import signature_type
from .writer import DEVICE_FUNCTIONS


def check_bounds(enabled: bool) -> None:
    """Make kernels raise on an access outside their arguments' allocations, or a false hint to the compiler.

    What a GPU leaves open is also made awkward: masked lanes load all ones, and `tl.reduce` swaps operands.
    """
    builder.checks = enabled


@cache
def _imports() -> dict[str, Any]:
    """What generated source imports. Its `jit` does nothing, which saves parsing each function again."""
    found = {"triton": SimpleNamespace(jit=lambda function: function), "tl": tl}
    for file, functions in DEVICE_FUNCTIONS.items():
        module = importlib.import_module(f"shadowarray.triton_kernels.{file}")
        found |= {function: getattr(module, function) for function in functions}
    return found


@lru_cache(maxsize=CACHED_KERNELS)
def _functions(definitions: str, label: str) -> dict[str, Any]:
    started = time.perf_counter()
    namespace = dict(_imports())
    exec(compile(definitions, f"<shadowarray {label}>", "exec"), namespace)
    profiling.report("compile", label, time.perf_counter() - started)
    return namespace


class Interpreter:
    """The engine of "triton-interpreter"."""

    def load(self, source: Source, phase: Phase, alignments: Alignments) -> Loaded:
        kernel = _functions(source.definitions, source.entries[0].name)[phase.entry.name]
        makers = [argument_maker(spelled) for _, spelled in source.shared]
        integers = zip(phase.entry.integers, phase.integers)
        fixed = [
            *(argument_maker(signature_type(dtype))(value) for (_, dtype), value in integers),
            *phase.constexprs,
        ]

        def launch(shared: Sequence[int], memory: Sequence[Data]) -> None:
            if builder.checks:
                storages = [data.owner.untyped_storage() for data in memory]
                builder.regions = [(each.data_ptr(), each.data_ptr() + each.nbytes()) for each in storages]
            run(kernel, phase.programs, [*(make(value) for make, value in zip(makers, shared)), *fixed])

        return Loaded(launch)

    def context(self) -> None:
        return None
