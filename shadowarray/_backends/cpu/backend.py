"""The CPU device: NumPy arrays for memory, and kernels compiled by LLVM."""

from __future__ import annotations

import _thread
import time
import warnings
from functools import cached_property

import numpy as np

from ..._ir.dtypes import DType, NDArray, Shape
from ..._ir.kernel import Launch
from ..base import Backend, Limits, Runner
from . import pool

_LOADING = _thread.RLock()


def _load_llvm(errors: list[BaseException | None]) -> None:
    try:
        with _LOADING:
            from . import launcher

            launcher.start()
    except BaseException as error:
        errors.append(error)
    errors.append(None)


class CpuBackend(Backend):
    name = "cpu"
    shares_host_memory = True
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
        """Whether llvmlite works here. If not, NumPy runs everything."""
        # On another thread, an interrupt cannot leave a module half imported, nor a signal handler find it so.
        errors: list[BaseException | None] = []
        try:
            _thread.start_new_thread(_load_llvm, (errors,))
        except RuntimeError:  # The interpreter is exiting.
            _load_llvm(errors)
        while not errors:
            time.sleep(0.001)
        if (error := errors[0]) is not None:
            if not isinstance(error, ImportError | OSError | RuntimeError):
                raise error
            warnings.warn(
                f"shadowarray cannot load llvmlite ({error}), so the CPU runs one NumPy operation at a time, "
                "with NumPy's accuracy. Reinstall llvmlite to get fused kernels.",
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

    def prepare(self, launch: Launch) -> Runner:
        from . import launcher

        return launcher.prepare(launch)

    def source(self, launch: Launch) -> str:
        from . import launcher

        return launcher.source(launch)

    def synchronize(self) -> None:
        """A CPU kernel has ended when its launch returns."""

    def release_memory(self) -> None:
        pool.release()


CPU = CpuBackend()
