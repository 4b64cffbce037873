"""Describing a launch for the native core, which calls the CUDA driver and not Triton's launcher."""

from __future__ import annotations

import ctypes
import re
from functools import cache
from typing import Any

from .schedule import Phase

# After a kernel's own parameters Triton adds pointers to scratch memory, which are null when there is none.
_SCRATCH_POINTERS = 2
# What a launch may need beyond a grid, a stream and shared memory, with the value of each that asks for nothing.
_PLAIN = {
    "num_ctas": 1,
    "global_scratch_size": 0,
    "profile_scratch_size": 0,
    "launch_cooperative_grid": False,
    "launch_pdl": False,
}


@cache
def _launch_function() -> int | None:
    try:
        return ctypes.cast(ctypes.CDLL("libcuda.so.1").cuLaunchKernel, ctypes.c_void_p).value
    except (OSError, AttributeError):
        return None


@cache
def primary_context(index: int) -> tuple[int, ...] | None:
    """`Engine.context` for the context that PyTorch and Triton use on a GPU. It is kept until the process ends."""
    try:
        driver, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
        functions = driver.cuCtxGetCurrent, driver.cuCtxPushCurrent_v2, driver.cuCtxPopCurrent_v2
        if driver.cuDeviceGet(ctypes.byref(device), index):
            return None
        if driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
            return None
    except (OSError, AttributeError):
        return None
    return context.value or 0, *[ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions]


def parameter_bits(ptx: str) -> list[int]:
    """The width of each parameter of a module's kernel."""
    header = ptx[ptx.index(".entry") :].partition(")")[0]
    return [int(bits) for bits in re.findall(r"\.param\s+\.[a-z](\d+)", header)]


def _is_plain(kernel: Any) -> bool:
    """Whether the kernel is called as we expect, which a later Triton may change."""
    if any(getattr(kernel.metadata, name, None) != value for name, value in _PLAIN.items()):
        return False
    kinds = [kind for kind in kernel.src.signature.values() if kind != "constexpr"]
    expected = [64 if kind.startswith("*") else int(kind[1:]) for kind in kinds] + [64] * _SCRATCH_POINTERS
    return "ptx" in kernel.asm and parameter_bits(kernel.asm["ptx"]) == expected


def direct_launch(kernel: Any, phase: Phase) -> tuple[int, ...] | None:
    """The `direct` of a `Loaded`, for a kernel that Triton has loaded."""
    launch, metadata = _launch_function(), kernel.metadata
    if launch is None or type(kernel.function) is not int or not _is_plain(kernel):
        return None
    shape = phase.programs, metadata.num_warps * metadata.target.warp_size, metadata.shared
    return launch, kernel.function, *shape, *phase.integers, *[0] * _SCRATCH_POINTERS
