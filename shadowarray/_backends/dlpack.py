"""DLPack capsules: packing a description of memory into one, and taking one apart.

NumPy's own exchange knows neither bfloat16 nor GPU memory, so the structs of `dlpack.h` are read here.
"""

from __future__ import annotations

import ctypes
import weakref
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .._ir import dtypes
from .._ir.dtypes import DType, NDArray, Shape
from .._ir.layout import c_strides

VERSION = (1, 0)
_READ_ONLY, _IS_COPIED = 1, 2
_MAX_AXES = 64


class DeviceType(IntEnum):
    CPU = 1
    CUDA = 2
    CUDA_HOST = 3
    ROCM = 10
    ROCM_HOST = 11
    EXTENSION = 12
    CUDA_MANAGED = 13


HOST = (DeviceType.CPU, 0)
# Other accelerators are extensions too, but none has this number.
SIMULATED_GPU = (DeviceType.EXTENSION, 0x5AD0)
HOST_TYPES = (DeviceType.CPU, DeviceType.CUDA_HOST, DeviceType.ROCM_HOST)
GPU_TYPES = (DeviceType.CUDA, DeviceType.CUDA_MANAGED, DeviceType.ROCM)

_KIND_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
# The code, the bits and the lanes.
_BFLOAT16 = 4, 16, 1
_ELEMENT_TYPES = dtypes.table(
    lambda dtype: _BFLOAT16 if dtypes.is_bfloat16(dtype) else (_KIND_CODES[dtype.kind], 8 * dtype.itemsize, 1)
)
_DTYPES = {element_type: dtype for dtype, element_type in _ELEMENT_TYPES.items()}


class Memory(NamedTuple):
    """Strided elements on some device, which stay there while `owner` lives. Strides count bytes."""

    owner: object
    device: tuple[int, int]
    address: int
    dtype: DType
    shape: Shape
    strides: Shape
    writable: bool


def dense_byte_strides(shape: Shape, dtype: DType) -> Shape:
    return tuple([stride * dtype.itemsize for stride in c_strides(shape)])


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Legacy(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("context", c_void_p), ("deleter", c_void_p))


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own, since the attributes of `ctypes.pythonapi` are shared with every other library.
_is_named = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_rename = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_Deleter = ctypes.PYFUNCTYPE(None, c_void_p)
# A capsule only points to its name, so these must stay alive.
_USED_NAMES = {b"dltensor_versioned": b"used_dltensor_versioned", b"dltensor": b"used_dltensor"}


def _open(capsule: object) -> tuple[bytes, _Versioned | _Legacy]:
    for name in _USED_NAMES:
        if _is_named(capsule, name):
            struct = _Legacy if name == b"dltensor" else _Versioned
            return name, struct.from_address(_pointer(capsule, name))
    raise BufferError(f"from_dlpack: __dlpack__ gave {capsule!r}, which is no unused DLPack capsule.")


class _Exposed:
    """Shows NumPy some host memory, and keeps `owner` alive for as long as NumPy uses it."""

    def __init__(self, owner: object, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.__array_interface__ = interface


_PLACEHOLDER = np.zeros(1, np.uint8)


def pack(memory: Memory, *, versioned: bool, copied: bool) -> Any:
    """A capsule that keeps the memory's owner alive until its consumer is done.

    It is NumPy's capsule for a placeholder, with the description replaced. So its deleter is C code, which
    unlike a Python callback is safe on any thread, with an exception in flight and during shutdown.
    """
    integers = c_int64 * len(memory.shape)
    shape = integers(*memory.shape)
    strides = integers(*[stride // memory.dtype.itemsize for stride in memory.strides])
    carrier = np.asarray(_Exposed((memory.owner, shape, strides), _PLACEHOLDER.__array_interface__))
    capsule = carrier.__dlpack__(max_version=VERSION if versioned else None)
    _, managed = _open(capsule)
    managed.tensor = _Tensor(
        memory.address, *memory.device, len(memory.shape), *_ELEMENT_TYPES[memory.dtype], shape, strides, 0
    )
    if isinstance(managed, _Versioned):
        managed.flags = _READ_ONLY * (not memory.writable) | _IS_COPIED * copied
    return capsule


class _Claim:
    """Our hold on a producer's memory, which is handed back when this dies."""

    def __init__(self, managed: _Versioned | _Legacy) -> None:
        if managed.deleter:
            # At exit, arrays may still be in use.
            weakref.finalize(self, _Deleter(managed.deleter), ctypes.addressof(managed)).atexit = False


def unpack(capsule: object) -> Memory:
    """Consume a capsule. A legacy one cannot say that it may be written, so as in NumPy it is read-only."""
    name, managed = _open(capsule)
    _rename(capsule, _USED_NAMES[name])
    claim = _Claim(managed)
    if isinstance(managed, _Versioned) and managed.major != VERSION[0]:
        raise BufferError(
            f"from_dlpack: got DLPack {managed.major}.{managed.minor}, but can read only {VERSION[0]}.x."
        )
    tensor = managed.tensor
    element_type = tensor.code, tensor.bits, tensor.lanes
    dtype = dtypes.bfloat16 if element_type == _BFLOAT16 else _DTYPES.get(element_type)
    if dtype is None:
        raise BufferError(
            f"from_dlpack: no dtype has DLPack's type code {tensor.code}, {tensor.bits} bits and "
            f"{tensor.lanes} lanes. Convert the data first, for example to float32."
        )
    if not 0 <= tensor.ndim <= _MAX_AXES:
        raise BufferError(f"from_dlpack: an array has at most {_MAX_AXES} axes, got {tensor.ndim}.")
    shape = tuple(tensor.shape[: tensor.ndim])
    if not tensor.data and 0 not in shape:
        raise BufferError(
            f"from_dlpack: this array of shape {shape} has no memory. Pass one that holds data."
        )
    if tensor.strides:
        strides = tuple([stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim]])
    else:
        strides = dense_byte_strides(shape, dtype)
    writable = isinstance(managed, _Versioned) and not managed.flags & _READ_ONLY
    address = (tensor.data or 0) + tensor.byte_offset
    return Memory(claim, (tensor.device_type, tensor.device_id), address, dtype, shape, strides, writable)


def as_numpy(memory: Memory) -> NDArray:
    """A view of host memory."""
    if 0 in memory.shape:
        return np.empty(memory.shape, memory.dtype)
    interface = {
        "version": 3,
        "data": (memory.address, not memory.writable),
        "shape": memory.shape,
        "strides": memory.strides,
        "typestr": f"|S{memory.dtype.itemsize}",  # bfloat16 has no code, and NumPy 2.1.0 crashes on "|V".
    }
    return np.asarray(_Exposed(memory.owner, interface)).view(memory.dtype)
