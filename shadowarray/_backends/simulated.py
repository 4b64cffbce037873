"""A GPU for tests and dry runs: its memory is separate from the host's, and its kernels run on the CPU's code."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._ir import dtypes
from .._ir.dtypes import DType, NDArray, Shape
from .._ir.kernel import Launch
from .._ir.layout import c_strides
from . import dlpack, profiling
from .base import Backend, DeviceData
from .cpu import routines
from .cpu.backend import CPU
from .cpu.numpy import silently
from .cpu.pool import ALIGNMENT


def _owning(dense: NDArray) -> DeviceData:
    """The memory of a C-contiguous array. Its owner is its bytes and their address."""
    shape, dtype = dense.shape, dtypes.CANONICAL[dense.dtype]
    # The native core shows a kernel the first element of each buffer, even of an empty one.
    raw = dense.reshape(-1).view(np.uint8) if dense.size else np.empty(dtype.itemsize, np.uint8)
    address = CPU.address(raw)
    return DeviceData((raw, address), address, dtype, shape, c_strides(shape))


def _elements(data: DeviceData) -> NDArray:
    """What only the device itself may see. NumPy checks that it lies inside the allocation."""
    if 0 in data.shape:
        return np.empty(data.shape, data.dtype)
    (raw, start), size = data.owner, data.dtype.itemsize
    return np.ndarray(data.shape, data.dtype, raw, data.address - start, [size * k for k in data.strides])


class _Launches:
    """A `Runner` that the native core must start through Python."""

    pointers = partials = ()

    def __init__(self, launch: Launch) -> None:
        self._runner, self._buffers = CPU.prepare(launch), launch.kernel.buffers

    def __call__(self, arguments: tuple[Any, ...]) -> Callable[[], object]:
        return self._runner((*map(_elements, arguments[: self._buffers]), *arguments[self._buffers :]))


class SimulatedGpu(Backend):
    shares_host_memory = False
    limits = CPU.limits

    def __init__(self, name: str) -> None:
        if not CPU.compiles:
            raise RuntimeError(f"The device {name!r} runs on the CPU's kernels, so it needs llvmlite.")
        self.name = name

    def allocate(self, shape: Shape, dtype: DType) -> DeviceData:
        # A GPU aligns memory of every size.
        raw = CPU.allocate((math.prod(shape) * dtype.itemsize + 2 * ALIGNMENT,), dtypes.uint8)
        start = CPU.address(raw)
        return DeviceData((raw, start), start + -start % ALIGNMENT, dtype, shape, c_strides(shape))

    def allocate_for_core(self, size: int, dtype: DType, shape: Shape, strides: Shape) -> DeviceData:
        return self.allocate(shape, dtype)

    def launch_numbers(self, launch: Launch) -> list[int]:
        return []

    def direct_stream(self) -> None:
        """There is no driver for the native core to call."""

    first_stream = context = direct_stream

    def upload(self, array: NDArray) -> DeviceData:
        data = self.allocate(array.shape, dtypes.CANONICAL[array.dtype])
        if array.size:
            profiling.upload(array.nbytes, self.synchronize, np.copyto, _elements(data), array)
        return data

    copy_in = upload

    def copy_out(self, data: DeviceData, host: NDArray) -> None:
        profiling.download(host.size, 1, partial(np.copyto, host, _elements(data)))

    def download(self, data: DeviceData) -> NDArray:
        copy = _elements(data).copy
        return (
            profiling.download(math.prod(data.shape), data.dtype.itemsize, copy)
            if all(data.shape)
            else copy()
        )

    def from_dlpack(self, vector: dlpack.Memory) -> DeviceData:
        return _owning(dlpack.as_numpy(vector))

    def prepare(self, launch: Launch) -> _Launches:
        return _Launches(launch)

    def source(self, launch: Launch) -> str:
        return CPU.source(launch)

    def synchronize(self) -> None:
        """A kernel has ended when its launch returns."""

    def to_library(self, data: DeviceData) -> NDArray:
        return _elements(data)

    def from_library(self, result: Any, others: Sequence[NDArray]) -> DeviceData:
        return _owning(CPU.from_library(result, others))

    def run_routine(self, name: str, function: Callable[..., Any], *operands: Any) -> Any:
        return profiling.on_device("library", name, self.synchronize, silently, function, routines, *operands)

    def release_memory(self) -> None:
        CPU.release_memory()
