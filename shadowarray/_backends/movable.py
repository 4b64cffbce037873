"""The back end of arrays whose bytes move between the host and a GPU. To all code above the core it is the CPU."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._ir import dtypes
from .._ir.dtypes import NDArray, Shape
from .base import Data, DeviceData
from .cpu.backend import CpuBackend

# Importing PyTorch takes this many nanoseconds.
_IMPORT_COST = 3e9


class Movable(CpuBackend):
    """It has its GPU's name. The native core decides what runs there, and calls these methods to move bytes."""

    # A GPU does not survive a fork.
    is_in_child = False

    def __init__(self, name: str, open_gpu: Callable[[], Any]) -> None:
        self.name = name
        self.gpu: Any = None
        self._open_gpu: Callable[[], Any] | None = open_gpu
        self._missed = 0.0

    def start(self, cost: float) -> bool:
        """Whether the GPU runs. It starts once large work, of which this is the latest, has cost as much as that."""
        if self.gpu is None and self._open_gpu is not None and not Movable.is_in_child:
            self._missed += cost
            if self.name.startswith("cuda") and "torch" not in sys.modules and self._missed < _IMPORT_COST:
                return False
            try:
                self.gpu = self._open_gpu()
            except RuntimeError as error:
                self._open_gpu = None
                warnings.warn(f"shadowarray goes on without the GPU. {error}", UserWarning, stacklevel=2)
        return self.gpu is not None and not Movable.is_in_child

    def reserve(self, nbytes: int) -> Data:
        return self.gpu.on_first_stream(self.gpu.allocate, (nbytes,), dtypes.uint8)

    def send(self, host: memoryview) -> Data:
        return self.gpu.on_first_stream(self.gpu.copy_in, np.frombuffer(host, np.uint8))

    def fetch(self, data: Data, offset: int, host: memoryview) -> None:
        part = at_offset(data, offset, dtypes.uint8, (len(host),), (1,))
        self.gpu.on_first_stream(self.gpu.copy_out, part, np.frombuffer(host, np.uint8))

    def gather(self, data: Data, offset: int, step: int, width: int, count: int) -> NDArray:
        """A dense copy of `count` runs of `width` bytes, which start `step` apart."""
        pieces = at_offset(data, offset, dtypes.uint8, (count, width), (step, 1))
        found: NDArray = self.gpu.on_first_stream(self.gpu.download, pieces)
        return found.copy() if self.gpu.shares_host_memory else found

    def synchronize(self) -> None:
        if self.gpu is not None and not Movable.is_in_child:
            self.gpu.on_first_stream(self.gpu.synchronize)


def at_offset(data: Data, offset: int, dtype: dtypes.DType, shape: Shape = (), strides: Shape = ()) -> Data:
    """A view that starts some bytes into a GPU's data."""
    return DeviceData(data.owner, data.address + offset, dtype, shape, strides)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(Movable, "is_in_child", True))
