"""The dtypes, and the functions about them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._backends.devices import Device, backend_for
from .._calls import checks
from .._calls.operands import as_array, promoted_dtype, scalar_type
from .._calls.routes import native
from .._ir import dtypes
from .._ir.dtypes import COMPONENT, KIND, DType, promote
from .._runtime.handle import Array
from .conversion import converted

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating dtype. `tiny` is NumPy's other name for `smallest_normal`."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    resolution: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


@native("with_options")
def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: Device | str | None = None) -> Array:
    """Convert to a dtype. With `copy=False`, an array that needs no converting is returned as it is.

    Narrowing rounds once. Floats saturate into integers, and NaN gives 0. Complex numbers lose their
    imaginary part in a real dtype.
    """
    x = as_array(x, "astype")
    backend = x._storage.backend if device is None else backend_for(device, "astype")
    return converted(x, checks.as_dtype(dtype, "astype"), backend, True if copy else None, "astype")


def _dtype_of(value: Any, function: str) -> DType:
    if isinstance(value, Array):
        return value._dtype
    return checks.as_dtype(value.dtype if isinstance(value, np.ndarray | np.generic) else value, function)


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether promotion takes a dtype, or that of an array, to `to`. These are NumPy's safe casts."""
    target = checks.as_dtype(to, "can_cast")
    return promote(_dtype_of(from_, "can_cast"), target) is target


@cache
def _float_info(dtype: DType) -> FloatInfo:
    limits = dtypes.finfo(dtype)
    names = ("eps", "max", "min", "smallest_normal", "smallest_subnormal", "tiny", "resolution")
    return FloatInfo(bits=limits.bits, dtype=dtype, **{name: float(getattr(limits, name)) for name in names})


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a floating dtype, as Python numbers. A complex dtype has those of its parts.

    Examples
    --------
    >>> xp.finfo(xp.bfloat16).eps
    0.0078125
    """
    dtype = _dtype_of(type, "finfo")
    if KIND[dtype] not in "fc":
        raise ValueError(f"finfo: {dtype} is not a floating dtype. For an integer one, use iinfo.")
    return _float_info(COMPONENT.get(dtype, dtype))


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer dtype, as Python numbers."""
    dtype = _dtype_of(type, "iinfo")
    if KIND[dtype] not in "iu":
        raise ValueError(f"iinfo: {dtype} is not an integer dtype. For a floating one, use finfo.")
    limits = np.iinfo(dtype)
    return IntegerInfo(limits.bits, limits.max, limits.min, dtype)


def is_of_kind(dtype: DType, kind: Any, function: str) -> bool:
    if isinstance(kind, tuple):
        return True in [is_of_kind(dtype, each, function) for each in kind]
    if not isinstance(kind, str):
        return dtype is checks.as_dtype(kind, function)
    if kind not in _KINDS:
        raise ValueError(
            f"{function}: no kind {kind!r}. Use a dtype or one of {', '.join(map(repr, _KINDS))}."
        )
    return KIND[dtype] in _KINDS[kind]


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether a dtype is of a kind, or of any in a tuple.

    A kind is a dtype, "bool", "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" or "numeric".
    """
    return is_of_kind(checks.as_dtype(dtype, "isdtype"), kind, "isdtype")


def result_type(*arrays_and_dtypes: Array | complex | DType) -> DType:
    """The dtype that arrays, dtypes and Python scalars promote to.

    Examples
    --------
    >>> xp.result_type(xp.float16, xp.bfloat16, 1.5)
    dtype('float32')
    """
    if not arrays_and_dtypes:
        raise ValueError("result_type: give at least one array or dtype.")
    found = [_dtype_of(each, "result_type") for each in arrays_and_dtypes if not scalar_type(each)]
    scalars = [each for each in arrays_and_dtypes if scalar_type(each)]
    return promoted_dtype([np.empty((), dtype) for dtype in found] + scalars)
