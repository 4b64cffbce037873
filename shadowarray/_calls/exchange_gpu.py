"""What exchanging GPU memory needs from PyTorch: ordering streams, and finding where foreign memory is.

All our work joins PyTorch's current stream. The protocols name a stream by its address, or a default one by
a small number.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from .._backends import dlpack, profiling
from .._backends.dlpack import DeviceType, Memory
from .._ir import dtypes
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
        profiling.count_wait()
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
