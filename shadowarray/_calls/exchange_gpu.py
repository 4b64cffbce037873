"""What exchanging GPU memory needs from PyTorch: ordering streams, and holding foreign memory.

All our work joins PyTorch's current stream. The protocols name a stream by its address, or a default one by
a small number.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from .._backends import dlpack
from .._backends.dlpack import DeviceType, Memory
from .._ir import dtypes
from .._ir.layout import c_strides, reach
from .._runtime import record, sharing
from .._runtime.evaluate import data_of
from .._runtime.handle import H, from_data
from . import checks

_NO_WAIT, _LEGACY_STREAM, _PER_THREAD_STREAM = -1, 1, 2


def device_type() -> DeviceType:
    return DeviceType.CUDA if torch.version.hip is None else DeviceType.ROCM


def _default_stream_number() -> int:
    return _LEGACY_STREAM if torch.version.hip is None else 0


def stream_number(backend: Any) -> int:
    """The stream that our work joins."""
    return int(backend.stream_handle()) or _default_stream_number()


def _checked_stream(stream: Any, function: str) -> int:
    default = _default_stream_number()
    number = default if stream is None else checks.as_integer(stream, "stream", function)
    special = (_NO_WAIT, default, _PER_THREAD_STREAM) if torch.version.hip is None else (_NO_WAIT, default)
    if number not in special and not _PER_THREAD_STREAM < number < 1 << 64:
        raise ValueError(
            f"{function}: {number} is no stream on {device_type().name}. "
            f"Use a stream's address, or {default} for the default stream."
        )
    return number


def order_streams(backend: Any, stream: Any, function: str, *, ours_first: bool) -> None:
    """Make later work on another library's stream wait for the work now on ours, or the other way round."""
    number, device = _checked_stream(stream, function), backend.torch_device
    if number in (_NO_WAIT, stream_number(backend)):
        return
    if number == _PER_THREAD_STREAM:
        # PyTorch cannot name this stream, so the host waits instead.
        torch.cuda.synchronize(device)
        return
    ours = torch.cuda.current_stream(device)
    if number == _default_stream_number():
        theirs = torch.cuda.default_stream(device)
    else:
        theirs = torch.cuda.ExternalStream(number, device)  # type: ignore[no-untyped-call]
    first, second = (ours, theirs) if ours_first else (theirs, ours)
    second.wait_stream(first)


def made_current(index: int) -> AbstractContextManager[None]:
    """PyTorch and CuPy export only from the current device."""
    return torch.cuda.device(index)


class _OneByte:
    def __init__(self, address: int) -> None:
        self.__cuda_array_interface__ = {
            "version": 2,
            "data": (address, False),
            "shape": (1,),
            "typestr": "|u1",
        }


def _index_of_device_at(address: int) -> int:
    # A default device, if one is set, would override what PyTorch learns from the driver.
    with torch._C.DisableTorchFunction():
        return int(torch.as_tensor(_OneByte(address)).device.index)


def described_memory(obj: object, interface: dict[str, Any]) -> Memory:
    """What an object's `__cuda_array_interface__` describes."""
    found, shape = np.dtype(interface["typestr"]), tuple(map(int, interface["shape"]))
    if interface.get("mask") is not None:
        raise BufferError("from_dlpack: a masked GPU array would lose its mask. Fill it first.")
    if found not in dtypes.CANONICAL:
        raise BufferError(
            f"from_dlpack: the GPU array's type {interface['typestr']!r} is not supported. "
            "Convert it first, for example to float32."
        )
    address, read_only = interface["data"]
    strides = tuple(map(int, interface.get("strides") or dlpack.dense_byte_strides(shape, found)))
    index = torch.cuda.current_device() if 0 in shape else _index_of_device_at(address)
    return Memory(
        obj, (device_type(), index), address, dtypes.CANONICAL[found], shape, strides, not read_only
    )


def is_aligned(memory: Memory) -> bool:
    steps = [stride for size, stride in zip(memory.shape, memory.strides) if size > 1]
    return 0 in memory.shape or not any(each % memory.dtype.itemsize for each in (memory.address, *steps))


def adopt(cls: type[H], backend: Any, memory: Memory) -> H:
    """An array on a GPU's memory that passes `is_aligned`."""
    dtype, shape = memory.dtype, memory.shape
    if 0 in shape:
        return from_data(cls, backend, backend.allocate(shape, dtype), shape, dtype)
    strides = tuple([stride // dtype.itemsize for stride in memory.strides])
    low, high = reach(shape, strides)
    # PyTorch gets the whole range as a vector, since negative strides would abort it.
    covering = memory._replace(
        device=(device_type(), memory.device[1]),
        address=memory.address + low * dtype.itemsize,
        shape=(high - low,),
        strides=(dtype.itemsize,),
    )
    capsule = dlpack.pack(covering, versioned=True, copied=False)
    base = backend.from_torch(torch.from_dlpack(capsule))  # type: ignore[attr-defined]
    return sharing.adopt_memory(cls, backend, base, dtype, shape, strides, -low, writable=memory.writable)


def aligned_copy(cls: type[H], backend: Any, memory: Memory) -> H:
    """A copy, made byte by byte, of a GPU's memory that kernels cannot read as elements."""
    dtype, shape = memory.dtype, memory.shape
    raw = memory._replace(dtype=dtypes.uint8, shape=(*shape, dtype.itemsize), strides=(*memory.strides, 1))
    copied = data_of(record.cast(adopt(cls, backend, raw), dtypes.uint8))
    return from_data(cls, backend, backend.view(copied, dtype, shape, c_strides(shape), 0), shape, dtype)
