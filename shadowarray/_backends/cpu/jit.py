"""Compiling LLVM IR to objects, and linking those into this process."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from ..._uninterrupted import keep_forever
from .builder import Target

# JITLink keeps an object's code and constants together, but llvmlite refuses it on Windows. The older linker
# may put them over 2 GiB apart, so there code uses 64-bit addresses.
_HAS_JITLINK = sys.platform != "win32"
_library_numbers = itertools.count()


@cache
def host_target() -> Target:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    # Windows' own object format needs its sections in an order of addresses that the linker does not ensure.
    triple = llvm.get_process_triple() + ("-elf" if sys.platform == "win32" else "")
    return Target(triple, llvm.get_host_cpu_name(), features)


def versions() -> object:
    return llvmlite.__version__, llvm.llvm_version_info


@cache
def _machine(target: Target) -> Any:
    if llvm.llvm_version_info < (18,):
        raise RuntimeError(f"LLVM {llvm.llvm_version_info[0]} is too old")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    reloc, model = ("pic", "small") if _HAS_JITLINK else ("static", "large")
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, reloc=reloc, codemodel=model
    )


@cache
def _linker() -> Any:
    """The linker. ORC reports a bad object or a missing symbol, where MCJIT crashes."""
    _machine(host_target())
    linker = llvm.create_lljit_compiler(use_jit_link=_HAS_JITLINK, suppress_errors=True)
    keep_forever(linker)
    return linker


def _optimised(text: str, target: Target, thoroughly: bool = False) -> Any:
    """A kernel is explicit already, so LLVM has only to promote variables and tidy up. A user's loop needs more."""
    module = llvm.parse_assembly(text, context=llvm.create_context())
    module.triple = target.triple
    module.data_layout = str(_machine(target).target_data)
    module.verify()
    if thoroughly:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(_machine(target), options)
        builder.getModulePassManager().run(module, builder)
        return module
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_aggressive_dce_pass()
    passes.run(module, llvm.create_pass_builder(_machine(target), llvm.create_pipeline_tuning_options()))
    return module


def compile_object(text: str, target: Target, thoroughly: bool = False) -> bytes:
    return bytes(_machine(target).emit_object(_optimised(text, target, thoroughly)))


def assembly(text: str, target: Target) -> str:
    return str(_machine(target).emit_assembly(_optimised(text, target)))


def link(objects: Iterable[bytes], exports: Iterable[str], imports: Mapping[str, int] | None = None) -> Any:
    """A library, indexed by export. Its code is unloaded when it dies."""
    builder = llvm.JITLibraryBuilder().add_current_process()
    for image in objects:
        builder.add_object_img(image)
    for name in exports:
        builder.export_symbol(name)
    for name, address in (imports or {}).items():
        builder.import_symbol(name, address)
    return builder.link(_linker(), f"shadowarray{next(_library_numbers)}")
