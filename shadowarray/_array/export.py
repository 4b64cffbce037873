"""Handing an array's memory to other libraries."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from .._backends import dlpack
from .._backends.dlpack import GPU_TYPES, HOST, DeviceType, Memory
from .._calls import checks
from .._calls.exchange import allow_copy, backend_at, dlpack_device, gpu_support, moved
from .._calls.operands import to_host
from .._ir import dtypes
from .._ir.dtypes import NDArray
from .._ir.layout import broadcast_strides, c_strides, is_c_contiguous
from .._numpy.fallback import in_its_layout
from .._runtime import record, sharing
from .._runtime.handle import Handle, strides_of, view

# A user of `__cuda_array_interface__` holds only the array, so each lease lives as long as its array.
_INTERFACE_LEASES: dict[int, object] = {}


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
    return Memory(granted, dlpack_device(backend), address, x._dtype, shape, in_bytes, x._writable)


def _pair(value: Any, name: str) -> tuple[int, ...]:
    if not isinstance(value, tuple) or len(value) != 2:
        raise TypeError(f"__dlpack__: {name} must be a tuple of two integers, got {value!r}.")
    return checks.as_integers([getattr(each, "value", each) for each in value], name, "__dlpack__")


class Exports(Handle):
    """The methods through which other libraries get at an array's memory."""

    __slots__ = ()
    # pandas' mark for a wrapper that `to_numpy` opens. Without it, a mask would be read as positions 0 and 1.
    _typ = "npy_extension"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        """The values as a NumPy array, which shares their memory if they are on the host."""
        backend = self._storage.backend
        converts = dtype is not None and dtypes.parse(dtype) != self._dtype
        if backend.shares_host_memory and not converts and not copy:
            return sharing.export_host(self)
        if copy is False:
            change = f"Converting {self._dtype} to {dtype}" if converts else f"Leaving {backend.name}"
            raise ValueError(f"__array__: {change} takes a copy. Leave out copy=False.")
        if backend.shares_host_memory:
            return np.array(to_host(self), dtype, order="C")
        return np.asarray(in_its_layout(self), dtype)

    def to_numpy(self) -> NDArray:
        """`np.asarray` of this array. pandas and matplotlib convert through it."""
        return self.__array__()

    def __dlpack_device__(self, /) -> tuple[DeviceType, int]:
        """DLPack's type and number for the device. The memory of `triton-interpreter` is the host's."""
        return dlpack_device(self._storage.backend)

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
        here = dlpack_device(self._storage.backend)
        wanted = here if dl_device is None else _pair(dl_device, "dl_device")
        backend = self._storage.backend if wanted == here else backend_at(wanted, "__dlpack__")
        if wanted != dlpack_device(backend):
            raise BufferError(
                f"__dlpack__: cannot export to DLPack's device {wanted}. Ask for the CPU, (1, 0)."
            )
        if wanted == HOST and stream is not None:
            raise ValueError(f"__dlpack__: the host has no streams, so stream must be None, got {stream!r}.")
        x: Handle = self
        if wanted != here:
            x = moved(x, backend, copy, "__dlpack__")
        elif copy:
            x = record.cast(x, x._dtype)
        elif reason := _obstacle(x):
            allow_copy(copy, "__dlpack__", reason)
            x = _compact_copy(x)
        memory = _leased_memory(x)
        if wanted[0] in GPU_TYPES:
            gpu_support().order_streams(backend, stream, "__dlpack__", ours_first=True)
        return dlpack.pack(memory, versioned=versioned, copied=x is not self)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Version 3 of the CUDA Array Interface. The memory then counts as shared while this array lives.

        An array that the interface cannot carry safely lacks it, so that PyTorch goes on to DLPack.
        """
        backend = self._storage.backend
        if dlpack_device(backend)[0] != DeviceType.CUDA:
            raise AttributeError(f"__cuda_array_interface__: the array is on {backend.name}, not on CUDA.")
        if reason := "it has no bfloat16" if dtypes.is_bfloat16(self._dtype) else _obstacle(self):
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
            "stream": gpu_support().stream_number(backend),
        }
