"""Taking in the memory of other libraries, through DLPack or the CUDA Array Interface."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

import numpy as np

from .._backends import dlpack
from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import Device, backend_for
from .._backends.dlpack import GPU_TYPES, HOST, HOST_TYPES, SIMULATED_GPU, DeviceType, Memory
from .._ir import dtypes
from .._ir.dtypes import NDArray
from .._ir.layout import c_strides, reach
from .._runtime import record, sharing
from .._runtime.evaluate import data_of
from .._runtime.handle import Array, Default, from_data, strides_of, view
from . import operands
from .exchange import allow_copy, backend_at, dlpack_device, gpu_support, moved


def _is_tensor(obj: object) -> bool:
    return isinstance(obj, getattr(sys.modules.get("torch"), "Tensor", ()))


def prefers_dlpack(obj: Any) -> bool:
    """Whether `asarray` should take an object through `from_dlpack` instead of through NumPy.

    A host container's `__array__` knows more than DLPack can say, such as which values are missing.
    """
    if _is_tensor(obj) or hasattr(obj, "__cuda_array_interface__"):
        return True
    if not hasattr(obj, "__dlpack__"):
        return False
    try:
        return not hasattr(obj, "__array__") or obj.__dlpack_device__()[0] in (
            *GPU_TYPES,
            DeviceType.EXTENSION,
        )
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError):
        return False


def _plain_tensor(tensor: Any, copy: bool | None) -> Any:
    """A tensor whose memory holds just what it shows."""
    if tensor.requires_grad:
        raise BufferError(
            "from_dlpack: the tensor requires grad, and no gradient flows through shadowarray. "
            "Pass tensor.detach()."
        )
    if tensor.is_conj():
        raise BufferError("from_dlpack: the tensor has its conjugate bit set. Pass tensor.resolve_conj().")
    if tensor.is_neg():
        allow_copy(copy, "from_dlpack", "the tensor has its negation bit set")
    # An alias of our own keeps the memory alive even if the tensor is later given other memory.
    return tensor.detach().resolve_neg()


def _ask_for_memory(x: Any, copy: bool | None, **request: Any) -> Memory:
    """Any copy that the caller wants is ours to make, so that its memory is private."""
    no_copy = {"copy": False} if copy is False else {}
    try:
        capsule = x.__dlpack__(max_version=dlpack.VERSION, **no_copy, **request)
    except TypeError:
        # A producer from before 2023.12 takes only a stream, and never copies.
        request.pop("dl_device", None)
        capsule = x.__dlpack__(**request)
    return dlpack.unpack(capsule)


def _dlpack_memory(x: Any, target: Backend | None, copy: bool | None) -> Memory:
    kind, index = x.__dlpack_device__()
    if kind in HOST_TYPES or (kind, index) == SIMULATED_GPU:
        return _ask_for_memory(x, copy)
    try:
        backend = backend_at((kind, index), "from_dlpack")
    except BufferError:
        if target is None:
            raise
        return _ask_for_memory(x, copy, dl_device=HOST)
    with gpu_support().made_current(index):
        return _ask_for_memory(x, copy, stream=gpu_support().stream_number(backend))


def _interface_memory(x: Any) -> Memory:
    backend_at((DeviceType.CUDA, 0), "from_dlpack")
    interface = x.__cuda_array_interface__
    memory: Memory = gpu_support().described_memory(x, interface)
    if interface.get("stream") is not None:
        backend = backend_at(memory.device, "from_dlpack")
        gpu_support().order_streams(backend, interface["stream"], "from_dlpack", ours_first=False)
    return memory


def _from_host(values: NDArray, backend: Backend | None, copy: bool | None) -> Array:
    if backend is None:
        default = backend_for(None, "from_dlpack")
        backend = default if default.shares_host_memory else CPU
    if not backend.shares_host_memory:
        allow_copy(copy, "from_dlpack", f"the array is on the host and not on {backend.name}")
    elif not sharing.can_share(values):
        allow_copy(copy, "from_dlpack", "the array is byte-swapped or misaligned")
    return operands.from_host(backend, values, "from_dlpack", copy=copy)


def _is_aligned(memory: Memory) -> bool:
    steps = [stride for size, stride in zip(memory.shape, memory.strides) if size > 1]
    return 0 in memory.shape or not any(each % memory.dtype.itemsize for each in (memory.address, *steps))


def _sharing(backend: Any, memory: Memory) -> Array:
    """An array on a GPU's memory that passes `_is_aligned`."""
    dtype, shape = memory.dtype, memory.shape
    if 0 in shape:
        return from_data(Default.cls, backend, backend.allocate(shape, dtype), shape, dtype)
    strides = tuple([stride // dtype.itemsize for stride in memory.strides])
    low, high = reach(shape, strides)
    # The back end gets the whole range as a vector, since negative strides would abort PyTorch.
    covering = memory._replace(
        device=dlpack_device(backend),
        address=memory.address + low * dtype.itemsize,
        shape=(high - low,),
        strides=(dtype.itemsize,),
    )
    base = backend.from_dlpack(covering)
    return sharing.on_foreign_memory(
        Default.cls, backend, base, dtype, shape, strides, -low, writable=memory.writable
    )


def _aligned_copy(backend: Any, memory: Memory) -> Array:
    """A copy, made byte by byte, of a GPU's memory that kernels cannot read as elements."""
    dtype, shape = memory.dtype, memory.shape
    raw = memory._replace(dtype=dtypes.uint8, shape=(*shape, dtype.itemsize), strides=(*memory.strides, 1))
    copied = data_of(record.cast(_sharing(backend, raw), dtypes.uint8))
    return from_data(
        Default.cls, backend, backend.view(copied, dtype, shape, c_strides(shape), 0), shape, dtype
    )


def _from_gpu(memory: Memory, copy: bool | None) -> Array:
    backend = backend_at(memory.device, "from_dlpack")
    if _is_aligned(memory):
        return _sharing(backend, memory)
    allow_copy(copy, "from_dlpack", "the array is misaligned")
    return _aligned_copy(backend, memory)


def _watched(x: Array, source: Any) -> Array:
    """Have writes to a tensor's memory move its version counter, by which autograd finds stale saved values."""
    if _is_tensor(source) and x._storage.sharers and not source.is_inference():
        x._storage.on_write = partial(sys.modules["torch"].autograd.graph.increment_version, source.detach())
    return x


def from_dlpack(x: object, /, *, device: Device | str | None = None, copy: bool | None = None) -> Array:
    """An array on the memory of another library's array, such as a PyTorch tensor.

    Parameters
    ----------
    x
        Anything with `__dlpack__`, or with `__cuda_array_interface__`.
    device
        By default where `x` is.
    copy
        True always copies. False never does, and raises an error that is both a `BufferError` and a
        `ValueError` if it would have to.

    Notes
    -----
    Since the other library can still write the memory, operations on it run at once. Pass `copy=True` or
    use `assume_unchanged` to let them fuse.

    Examples
    --------
    >>> source = np.zeros(2)
    >>> xp.from_dlpack(source)[0] = 7.0
    >>> source
    array([7., 0.])
    """
    backend = None if device is None else backend_for(device, "from_dlpack")
    if isinstance(x, np.ndarray):
        return _from_host(x, backend, copy)
    source = x
    if not isinstance(x, Array):
        if hasattr(x, "__dlpack__"):
            memory = _dlpack_memory(_plain_tensor(x, copy) if _is_tensor(x) else x, backend, copy)
        elif hasattr(x, "__cuda_array_interface__"):
            memory = _interface_memory(x)
        else:
            raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__. Use asarray instead.")
        if memory.device[0] in HOST_TYPES:
            return _watched(_from_host(dlpack.as_numpy(memory), backend, copy), source)
        x = _watched(_from_gpu(memory, copy), source)
    if backend is not None and backend is not x._storage.backend:
        return moved(x, backend, copy, "from_dlpack")
    return record.cast(x, x._dtype) if copy else view(x, x._shape, strides_of(x), x._offset)
