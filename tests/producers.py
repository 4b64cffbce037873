"""Producers and a capsule reader that share no code with the package."""

import ctypes
import struct
import weakref

import numpy as np

import shadowarray as xp
from tests.pytorch import torch

DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
]
READ_ONLY, IS_COPIED = 1, 2
# The offset and the `struct` format of the fields of DLManagedTensorVersioned.
FIELDS = {
    "major": (0, "I"),
    "flags": (24, "Q"),
    "data": (32, "Q"),
    "device_type": (40, "i"),
    "device_id": (44, "i"),
    "lanes": (54, "H"),
    "strides": (64, "Q"),
    "byte_offset": (72, "Q"),
}
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _bytes_of(capsule):
    return (ctypes.c_char * 80).from_address(_pointer(capsule, b"dltensor_versioned"))


def field(capsule, name):
    offset, code = FIELDS[name]
    return struct.unpack_from(code, _bytes_of(capsule), offset)[0]


def patched(capsule, **values):
    for name, value in values.items():
        offset, code = FIELDS[name]
        struct.pack_into(code, _bytes_of(capsule), offset, value)
    return capsule


class Producer:
    """Offers only DLPack, with some fields of the capsule replaced, and notes what it was asked for."""

    def __init__(self, source, **fields):
        self.source, self.fields = source, fields

    def __dlpack_device__(self):
        return self.fields.get("device_type", 1), self.fields.get("device_id", 0)

    def __dlpack__(self, **request):
        self.request = request
        fields = {} if request.get("dl_device") == (1, 0) else self.fields
        return patched(self.source.__dlpack__(max_version=request["max_version"]), **fields)


class LegacyProducer:
    def __init__(self, source):
        self.source = source

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__(stream=stream)


def tensor(values, dtype="float32"):
    """A tensor where the default device's memory is."""
    place = "cuda" if xp.asarray(0).device == "cuda" else "cpu"
    return torch.tensor(values).to(getattr(torch, dtype)).to(place)


def listed(x):
    return np.asarray(x).tolist()


def is_deferred(x):
    """Whether an operation on `x` waits, as with fusion forced it does exactly on private memory."""
    with xp.profile() as work:
        xp.square(x)
    return work.kernels == 0


def check_lifetime(wrap):
    source = np.arange(4.0)
    alive = weakref.ref(source)
    part = xp.from_dlpack(wrap(source))[2:]
    del source
    assert alive() is not None and listed(part) == [2, 3]
    del part
    assert alive() is None
