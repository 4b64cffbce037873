"""Zero-copy exchange with other libraries."""

from __future__ import annotations

import sys
import weakref
from typing import Any

import numpy as np

from .._array import array
from .._backends import dlpack
from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import Device, backend_for
from .._backends.dlpack import GPU_TYPES, HOST, HOST_TYPES, DeviceType, Memory
from .._ir import dtypes
from .._ir.dtypes import NDArray
from .._ir.layout import broadcast_strides, c_strides, is_c_contiguous
from .._runtime import record, sharing
from .._runtime.evaluate import data_of
from .._runtime.handle import Handle, strides_of, view
from . import checks, operands

__all__ = ["from_dlpack"]

# A user of `__cuda_array_interface__` holds only the array, so each lease lives as long as its array.
_INTERFACE_LEASES: dict[int, object] = {}


class CopyRequiredError(BufferError, ValueError):
    """`copy=False` cannot be kept. The standard names both of these classes for that."""


def _allow_copy(copy: bool | None, function: str, reason: str) -> None:
    if copy is False:
        raise CopyRequiredError(f"{function}: {reason}, so the data must be copied. Leave out copy=False.")


def _gpu() -> Any:
    from . import exchange_gpu

    return exchange_gpu


def _dlpack_device(backend: Backend) -> tuple[DeviceType, int]:
    kind, _, index = backend.name.partition(":")
    return (_gpu().device_type(), int(index)) if kind == "cuda" else HOST


def _backend_at(device: Any, function: str) -> Backend:
    """The back end for one of DLPack's devices."""
    kind, index = device
    if kind in HOST_TYPES:
        return CPU
    if kind in GPU_TYPES:
        try:
            backend = backend_for(f"cuda:{index}", function)
        except (RuntimeError, ValueError) as error:
            raise BufferError(
                f"{function}: cannot reach DLPack's device {int(kind), index}. {error}"
            ) from None
        if (kind == DeviceType.ROCM) == (_gpu().device_type() == DeviceType.ROCM):
            return backend
    raise BufferError(
        f"{function}: DLPack's device {int(kind), index} is not supported. Move the data to the CPU."
    )


def _moved(x: Handle, backend: Backend, copy: bool | None, function: str) -> array.Array:
    _allow_copy(copy, function, f"the array is on {x._storage.backend.name} and not on {backend.name}")
    return operands.from_host(backend, operands.to_host(x), function, copy=True)


def _obstacle(x: Handle) -> str | None:
    """Why a consumer must not be given this very memory, if there is a reason."""
    if 0 in x._shape:
        return None
    if not x._writable:
        return "the array is read-only, which PyTorch and others would ignore"
    if any(stride < 0 and size > 1 for size, stride in zip(x._shape, strides_of(x))):
        return "the array has negative strides, on which PyTorch aborts"
    return None


def _compact_copy(x: Handle) -> Handle:
    """A copy that stores the repeats of a broadcast once, and is read-only if `x` is."""
    strides = strides_of(x)
    distinct = tuple([size if stride else 1 for size, stride in zip(x._shape, strides)])
    copied = record.cast(view(x, distinct, strides, x._offset), x._dtype)
    spread = broadcast_strides(distinct, c_strides(distinct), x._shape)
    return view(copied, x._shape, spread, 0, writable=x._writable)


def _leased_memory(x: Handle) -> Memory:
    """The memory of an array with no negative stride that matters. Its owner is a lease."""
    backend, shape, strides = x._storage.backend, x._shape, strides_of(x)
    granted = sharing.lease(x)
    address = 0 if 0 in shape else backend.address(granted.data)
    strides = c_strides(shape) if is_c_contiguous(shape, strides) else strides
    in_bytes = tuple([abs(stride) * x._dtype.itemsize for stride in strides])
    return Memory(granted, _dlpack_device(backend), address, x._dtype, shape, in_bytes, x._writable)


def _pair(value: Any, name: str) -> tuple[int, ...]:
    if not isinstance(value, tuple) or len(value) != 2:
        raise TypeError(f"__dlpack__: {name} must be a tuple of two integers, got {value!r}.")
    return checks.as_integers([getattr(each, "value", each) for each in value], name, "__dlpack__")


class Exchange(Handle):
    """The methods through which other libraries get at an array's memory."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        """The values as a NumPy array, which shares their memory if they are on the host."""
        backend = self._storage.backend
        converts = dtype is not None and np.dtype(dtype) != self._dtype
        if backend.shares_host_memory and not converts and not copy:
            return sharing.export_host(self)
        if copy is False:
            change = f"Converting {self._dtype} to {dtype}" if converts else f"Leaving {backend.name}"
            raise ValueError(f"__array__: {change} takes a copy. Leave out copy=False.")
        values = backend.download(data_of(self))
        return np.array(values, dtype, order="C", copy=backend.shares_host_memory or None)

    def __dlpack_device__(self, /) -> tuple[DeviceType, int]:
        """DLPack's type and number for the device. The memory of `triton-interpreter` is the host's."""
        return _dlpack_device(self._storage.backend)

    def __dlpack__(
        self,
        /,
        *,
        stream: int | Any | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Compute the array and put it in a DLPack capsule, for another library's `from_dlpack`.

        Parameters
        ----------
        stream
            The consumer's GPU stream, which is made to wait for the values. None is the default stream, and
            -1 asks for no waiting. On the host it must be None.
        max_version
            From (1, 0) on the capsule is a versioned one, with the read-only and copied flags.
        dl_device
            Where the consumer wants the data, by default where it is.
        copy
            By default the memory is shared, unless the array is read-only, has negative strides or must
            change device. False raises `BufferError` in those cases, and True always copies.
        """
        versioned = max_version is not None and _pair(max_version, "max_version")[0] >= dlpack.VERSION[0]
        here = _dlpack_device(self._storage.backend)
        wanted = here if dl_device is None else _pair(dl_device, "dl_device")
        backend = self._storage.backend if wanted == here else _backend_at(wanted, "__dlpack__")
        if wanted != _dlpack_device(backend):
            raise BufferError(
                f"__dlpack__: cannot export to DLPack's device {wanted}. Ask for the CPU, (1, 0)."
            )
        if wanted == HOST and stream is not None:
            raise ValueError(f"__dlpack__: the host has no streams, so stream must be None, got {stream!r}.")
        x: Handle = self
        if wanted != here:
            x = _moved(x, backend, copy, "__dlpack__")
        elif copy:
            x = record.cast(x, x._dtype)
        elif reason := _obstacle(x):
            _allow_copy(copy, "__dlpack__", reason)
            x = _compact_copy(x)
        memory = _leased_memory(x)
        if wanted != HOST:
            _gpu().order_streams(backend, stream, "__dlpack__", ours_first=True)
        return dlpack.pack(memory, versioned=versioned, copied=x is not self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Version 3 of the CUDA Array Interface. The memory then counts as shared while this array lives.

        An array that the interface cannot carry safely lacks it, so that PyTorch goes on to DLPack.
        """
        backend = self._storage.backend
        if _dlpack_device(backend)[0] != DeviceType.CUDA:
            raise AttributeError(f"__cuda_array_interface__: the array is on {backend.name}, not on CUDA.")
        if reason := "it has no bfloat16" if self._dtype is dtypes.bfloat16 else _obstacle(self):
            raise AttributeError(f"__cuda_array_interface__: {reason}. Use DLPack instead.")
        memory = _leased_memory(self)
        if id(self) not in _INTERFACE_LEASES:
            weakref.finalize(self, _INTERFACE_LEASES.pop, id(self), None)
        _INTERFACE_LEASES[id(self)] = memory.owner
        return {
            "version": 3,
            "data": (memory.address, False),
            "shape": self._shape,
            "typestr": self._dtype.str,
            "strides": None if is_c_contiguous(self._shape, strides_of(self)) else memory.strides,
            "stream": _gpu().stream_number(backend),
        }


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
        return not hasattr(obj, "__array__") or obj.__dlpack_device__()[0] in GPU_TYPES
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
        _allow_copy(copy, "from_dlpack", "the tensor has its negation bit set")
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
    if kind in HOST_TYPES:
        return _ask_for_memory(x, copy)
    try:
        backend = _backend_at((kind, index), "from_dlpack")
    except BufferError:
        if target is None:
            raise
        return _ask_for_memory(x, copy, dl_device=HOST)
    with _gpu().made_current(index):
        return _ask_for_memory(x, copy, stream=_gpu().stream_number(backend))


def _interface_memory(x: Any) -> Memory:
    _backend_at((DeviceType.CUDA, 0), "from_dlpack")
    interface = x.__cuda_array_interface__
    memory: Memory = _gpu().described_memory(x, interface)
    if interface.get("stream") is not None:
        backend = _backend_at(memory.device, "from_dlpack")
        _gpu().order_streams(backend, interface["stream"], "from_dlpack", ours_first=False)
    return memory


def _from_host(values: NDArray, backend: Backend | None, copy: bool | None) -> array.Array:
    if backend is None:
        default = backend_for(None, "from_dlpack")
        backend = default if default.shares_host_memory else CPU
    if not backend.shares_host_memory:
        _allow_copy(copy, "from_dlpack", f"the array is on the host and not on {backend.name}")
    elif not sharing.can_share(values):
        _allow_copy(copy, "from_dlpack", "the array is byte-swapped or misaligned")
    return operands.from_host(backend, values, "from_dlpack", copy=copy)


def _from_gpu(memory: Memory, copy: bool | None) -> array.Array:
    backend, gpu = _backend_at(memory.device, "from_dlpack"), _gpu()
    if not gpu.is_aligned(memory):
        _allow_copy(copy, "from_dlpack", "the array is misaligned")
    result: array.Array = (gpu.adopt if gpu.is_aligned(memory) else gpu.aligned_copy)(
        array.Array, backend, memory
    )
    return result


def from_dlpack(x: object, /, *, device: Device | str | None = None, copy: bool | None = None) -> array.Array:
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
    if not isinstance(x, array.Array):
        if hasattr(x, "__dlpack__"):
            memory = _dlpack_memory(_plain_tensor(x, copy) if _is_tensor(x) else x, backend, copy)
        elif hasattr(x, "__cuda_array_interface__"):
            memory = _interface_memory(x)
        else:
            raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__. Use asarray instead.")
        if memory.device[0] in HOST_TYPES:
            return _from_host(dlpack.as_numpy(memory), backend, copy)
        x = _from_gpu(memory, copy)
    if backend is not None and backend is not x._storage.backend:
        return _moved(x, backend, copy, "from_dlpack")
    return record.cast(x, x._dtype) if copy else view(x, x._shape, strides_of(x), x._offset)
