"""The CPU device: NumPy arrays for memory, and kernels compiled by LLVM."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._ir.dtypes import DType, NDArray, Shape
from ..._ir.kernel import Launch
from ..._uninterrupted import uninterrupted
from .. import profiling
from ..base import Backend, Limits, Runner
from . import pool, routines
from .numpy import silently


def _start_driver() -> None:
    from . import launcher

    launcher.start()


class CpuBackend(Backend):
    name = "cpu"
    shares_host_memory = rivals_blas = takes_numpy_keys = is_host = True
    # A longer row falls out of the second-level cache between passes.
    limits = Limits(
        longest_row=1 << 17,
        longest_lone_row=1 << 15,
        fewest_long_rows=8,
        fewest_columns=12,
        sequential_short_rows=True,
        turns_reductions=True,
    )

    @cached_property
    def compiles(self) -> bool:
        """Whether kernels can be compiled and run here. If not, NumPy runs everything."""
        try:
            uninterrupted(_start_driver)
        except (ImportError, OSError, RuntimeError) as error:
            problem, remedy = f"cannot load llvmlite ({error})", "Reinstall llvmlite"
            if isinstance(error, PermissionError):
                problem, remedy = f"cannot run its kernels ({error})", "Lift that restriction"
            warnings.warn(
                f"shadowarray {problem}, so the CPU runs one NumPy operation at a time, "
                f"with NumPy's accuracy. {remedy} to get fused kernels.",
                UserWarning,
                stacklevel=2,
            )
            return False
        return True

    def allocate(self, shape: Shape, dtype: DType) -> NDArray:
        return pool.allocate(shape, dtype)

    def zeros(self, shape: Shape, dtype: DType) -> NDArray:
        return pool.allocate(shape, dtype, zeroed=True)

    def view(self, base: NDArray, dtype: DType, shape: Shape, strides: Shape, offset: int) -> NDArray:
        if 0 in shape:
            return np.ndarray(shape, dtype, base)
        size = dtype.itemsize
        return np.ndarray(shape, dtype, base, offset * size, [stride * size for stride in strides])

    def address(self, data: NDArray) -> int:
        return int(data.ctypes.data)

    def upload(self, array: NDArray) -> NDArray:
        return array

    def download(self, data: NDArray) -> NDArray:
        return data

    to_library = download

    def from_library(self, result: Any, others: Sequence[NDArray]) -> NDArray:
        dense = np.asarray(result, order="C")
        is_own = dense.flags.writeable and not any(np.may_share_memory(dense, each) for each in others)
        return dense if is_own else dense.copy()

    def run_routine(self, name: str, function: Callable[..., Any], *operands: Any) -> Any:
        return profiling.fallback(name, silently, function, routines, *operands)

    def prepare(self, launch: Launch) -> Runner:
        from . import launcher

        return launcher.prepare(launch)

    def source(self, launch: Launch) -> str:
        from . import compiling

        return compiling.source(launch.kernel)

    def synchronize(self) -> None:
        """A CPU kernel has ended when its launch returns."""

    def release_memory(self) -> None:
        pool.release()


CPU = CpuBackend()
