"""The dtypes, and the functions about them."""

from __future__ import annotations

import builtins

from .._backends.devices import Device, backend_for
from .._ir.dtypes import (
    DType,
    bfloat16,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from .._ir.dtypes import bool_ as bool
from . import checks
from .array import Array
from .conversion import converted
from .operands import as_array

__all__ = [
    "astype",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


def astype(
    x: Array, dtype: DType, /, *, copy: builtins.bool = True, device: Device | str | None = None
) -> Array:
    """Convert to a dtype. With `copy=False`, an array that needs no converting is returned as it is.

    Narrowing rounds once. Floats saturate into integers, and NaN gives 0. Complex numbers lose their
    imaginary part in a real dtype.
    """
    x = as_array(x, "astype")
    backend = x._storage.backend if device is None else backend_for(device, "astype")
    return converted(x, checks.as_dtype(dtype, "astype"), backend, True if copy else None, "astype")
