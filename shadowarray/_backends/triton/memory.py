"""Device memory, which PyTorch supplies, and strided views of it."""

from __future__ import annotations

import gc
import math
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch

from ..._ir import dtypes
from ..._ir.dtypes import DType, NDArray, Shape
from ..._ir.layout import c_strides
from .. import profiling
from ..base import Backend, DeviceData, Runner
from ..dlpack import HOST, Memory, as_numpy, pack
from . import precision, routines, staging
from .streams import Streams

TORCH_DTYPES: dict[DType, torch.dtype] = dtypes.table(lambda dtype: getattr(torch, dtype.name))
_OUR_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
# For each element size, a dtype that both NumPy and PyTorch can copy bit for bit.
_CARRIERS = {**dtypes.SIGNED_OF_SIZE, 16: dtypes.complex128}
_OUT_OF_MEMORY = re.compile("out of memory|allocate memory")

# PyTorch cannot count further, and no device has that much either.
_MOST_BYTES = 1 << 62

Data: TypeAlias = DeviceData
_Result = TypeVar("_Result")


def _is_out_of_memory(error: RuntimeError) -> bool:
    # Neither the host's allocator nor Triton's driver has an error class for it.
    return isinstance(error, torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def _bytes_of(array: NDArray) -> torch.Tensor:
    """As plain writable bytes, because PyTorch takes neither read-only nor bfloat16 arrays."""
    raw = Memory(array, HOST, array.ctypes.data, dtypes.uint8, (array.nbytes,), (1,), writable=True)
    return torch.from_numpy(as_numpy(raw))


class TorchMemory(Backend):
    """The half of a back end that manages memory, on the host or on a GPU."""

    def __init__(self, name: str, torch_device: torch.device) -> None:
        self.name = name
        self.torch_device = torch_device
        self._kind = torch_device.type
        self.shares_host_memory = self._kind == "cpu"
        # The public way to the handle takes several microseconds.
        current = (
            int
            if self.shares_host_memory
            else partial(vars(torch._C)["_cuda_getCurrentRawStream"], torch_device.index)
        )
        self.streams = Streams(torch_device, current)
        self._no_bytes = torch.empty(0, dtype=torch.uint8, device=torch_device)
        self._empty_of = cache(lambda dtype: torch.empty(0, dtype=dtype, device=torch_device))

    def allocate(self, shape: Shape, dtype: DType) -> Data:
        owner = self._allocate_bytes(math.prod(shape) * dtype.itemsize)
        return Data(owner, owner.data_ptr(), dtype, shape, c_strides(shape))

    def allocate_for_core(self, size: int, dtype: DType, shape: Shape, strides: Shape) -> Data:
        """A quicker `allocate`, of `size` bytes. The native core has just asked for the stream."""
        try:
            owner = self._allocate_bytes(size) if self.streams.are_several else self._no_bytes.new_empty(size)
        except RuntimeError as error:
            owner = self._second_try(error, partial(self._no_bytes.new_empty, size), f"{size:,} more bytes")
        return Data(owner, owner.data_ptr(), dtype, shape, strides)

    def _allocate_bytes(self, size: int) -> torch.Tensor:
        owner = self.making_room(
            partial(self._no_bytes.new_empty, min(size, _MOST_BYTES)), f"{size:,} more bytes"
        )
        self.streams.made(owner)
        return owner

    def making_room(self, action: Callable[[], _Result], wanted: str) -> _Result:
        """Do something that takes device memory. If that has run out, free the caches and try once more."""
        try:
            return action()
        except RuntimeError as error:
            return self._second_try(error, action, wanted)

    def _second_try(self, error: RuntimeError, action: Callable[[], _Result], wanted: str) -> _Result:
        if not _is_out_of_memory(error):
            raise error
        gc.collect()
        Backend.release_kept()
        self.release_memory()
        try:
            return action()
        except RuntimeError as again:
            if not _is_out_of_memory(again):
                raise
        raise MemoryError(
            f"{self.name} has no room for {wanted}. Delete arrays that you no longer need, "
            "or work in smaller pieces."
        ) from None

    def upload(self, array: NDArray) -> Data:
        if not self.shares_host_memory or array.size == 0:
            return self.copy_in(array)
        owner = _bytes_of(array)
        return Data(
            owner, owner.data_ptr(), dtypes.CANONICAL[array.dtype], array.shape, c_strides(array.shape)
        )

    def copy_in(self, array: NDArray) -> Data:
        """New memory with the values of a C-contiguous array."""
        data = self.allocate(array.shape, dtypes.CANONICAL[array.dtype])
        if array.size:
            profiling.upload(array.nbytes, self.synchronize, self._send, _bytes_of(array), data.owner)
        return data

    def _send(self, host: torch.Tensor, device: torch.Tensor) -> None:
        if self.torch_device.type == "cpu":
            device.copy_(host, non_blocking=True)
        else:
            staging.send(host, device, torch.cuda.current_stream(self.torch_device))

    def copy_out(self, data: Data, host: NDArray) -> None:
        """Fill a vector of bytes from one on the device."""
        profiling.download(host.size, 1, partial(self._fetch, self.to_torch(data), _bytes_of(host)))

    def _fetch(self, device: torch.Tensor, host: torch.Tensor) -> None:
        if self.torch_device.type == "cpu":
            host.copy_(device)
        else:
            staging.fetch(device, host, torch.cuda.current_stream(self.torch_device))

    def on_first_stream(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.streams.on_first(function, *arguments)

    def start_on_first_stream(self, runner: Runner, arguments: tuple[Any, ...]) -> Callable[[], object]:
        return partial(self.streams.on_first, self.streams.on_first(runner, arguments))

    def first_stream(self) -> int | None:
        return self.streams.first

    def download(self, data: Data) -> NDArray:
        if 0 in data.shape:
            return np.empty(data.shape, data.dtype)
        if self.shares_host_memory:
            strides = tuple([stride * data.dtype.itemsize for stride in data.strides])
            return as_numpy(Memory(data, HOST, data.address, data.dtype, data.shape, strides, writable=True))
        return profiling.download(math.prod(data.shape), data.dtype.itemsize, partial(self._copy_out, data))

    def _copy_out(self, data: Data) -> NDArray:
        # PyTorch has a limit on axes, so those of one element are left out.
        long = [axis for axis, size in enumerate(data.shape) if size != 1]
        shape, strides = (tuple([each[axis] for axis in long]) for each in (data.shape, data.strides))
        carrier = _CARRIERS[data.dtype.itemsize]
        ascending, flipped = self._ascending(Data(data.owner, data.address, carrier, shape, strides))
        if not ascending.is_contiguous():
            ascending = self.to_torch(self.allocate(shape, carrier)).copy_(ascending)
        host = np.empty(shape, carrier)
        self._fetch(ascending.reshape(-1).view(torch.uint8), _bytes_of(host))
        return (np.flip(host, flipped).copy() if flipped else host).view(data.dtype).reshape(data.shape)

    def _ascending(self, data: Data) -> tuple[torch.Tensor, Shape]:
        """PyTorch has no negative strides. This gives the elements as they lie in memory, and the axes to flip."""
        flipped = tuple([k for k, stride in enumerate(data.strides) if stride < 0 and data.shape[k] > 1])
        lowest = data.address + data.dtype.itemsize * sum(
            (data.shape[k] - 1) * data.strides[k] for k in flipped
        )
        strides = tuple(map(abs, data.strides))
        return self.to_torch(Data(data.owner, lowest, data.dtype, data.shape, strides)), flipped

    def to_library(self, data: Data) -> torch.Tensor:
        if not data.strides or min(data.strides) >= 0:
            return self.to_torch(data)
        tensor, flipped = self._ascending(data)
        if not flipped:
            return tensor
        return self.making_room(lambda: routines.as_bits(tensor).flip(flipped), "a copy").view(tensor.dtype)

    def from_library(self, result: torch.Tensor, others: Sequence[torch.Tensor]) -> Data:
        if result.is_conj() or result.is_neg() or not result.is_contiguous():
            result = result.resolve_conj().resolve_neg().contiguous()
        start = result.untyped_storage().data_ptr()
        for each in others:
            if start == each.untyped_storage().data_ptr():
                return self.from_torch(result.clone())
        return self.from_torch(result)

    def run_routine(self, name: str, function: Callable[..., Any], *operands: Any) -> Any:
        run = partial(precision.run, self._kind, function, routines, *operands)
        return profiling.on_device(
            "library", name, self.synchronize, self.making_room, run, f"the work of {name}"
        )

    def to_torch(self, data: Data) -> torch.Tensor:
        """A tensor over the same memory, for the current stream. No axis longer than 1 may have a negative stride."""
        dtype = TORCH_DTYPES[data.dtype]
        if 0 in data.shape:
            return torch.empty(data.shape, dtype=dtype, device=self.torch_device)
        if self.streams.only() is None:
            self.streams.join([data.owner])
        storage, strides = data.owner.untyped_storage(), data.strides
        offset, spare = divmod(data.address - storage.data_ptr(), data.dtype.itemsize)
        if 1 in data.shape:
            strides = tuple(
                [abs(stride) if size == 1 else stride for size, stride in zip(data.shape, strides)]
            )
        tensor: torch.Tensor = self._empty_of(dtype).new()
        return tensor.set_(storage[spare:] if spare else storage, offset, data.shape, strides)

    def from_torch(self, tensor: torch.Tensor) -> Data:
        """A view of a tensor on this device, whose conjugate and negation bits must be clear."""
        self.streams.made(tensor)
        dtype = dtypes.load_bfloat16() if tensor.dtype is torch.bfloat16 else _OUR_DTYPES[tensor.dtype]
        return Data(tensor, tensor.data_ptr(), dtype, tuple(tensor.shape), tensor.stride())

    def from_dlpack(self, vector: Memory) -> Data:
        """A view of contiguous memory on this device."""
        return self.from_torch(torch.from_dlpack(pack(vector, versioned=True, copied=False)))  # type: ignore[attr-defined]

    def stream_handle(self) -> int:
        """PyTorch's current stream on this device, which all our work joins. The host has only 0."""
        return self.streams.current()

    def claim(self, data: Data) -> None:
        self.streams.join((), [data.owner])

    def defer(self, data: Data) -> None:
        self.streams.defer(data.owner)

    def synchronize(self) -> None:
        if self.torch_device.type != "cpu":
            torch.cuda.current_stream(self.torch_device).synchronize()

    def release_memory(self) -> None:
        torch.cuda.empty_cache()
