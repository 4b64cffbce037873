"""The fifteen dtypes, their kinds, and promotion."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

DType: TypeAlias = np.dtype[Any]
NDArray: TypeAlias = np.ndarray[Any, Any]
Shape: TypeAlias = tuple[int, ...]

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

SIGNED = (int8, int16, int32, int64)
UNSIGNED = (uint8, uint16, uint32, uint64)
HALVES = (float16, bfloat16)
FLOATS = (*HALVES, float32, float64)
COMPLEXES = (complex64, complex128)
ALL = (bool_, *SIGNED, *UNSIGNED, *FLOATS, *COMPLEXES)

# NumPy's kind letters. Use this instead of `dtype.kind`, which is "V" for bfloat16.
KIND: dict[DType, str] = {dtype: "f" if dtype == bfloat16 else dtype.kind for dtype in ALL}
# Equal dtypes need not be one object (`long` and `long long`); this picks ours, so that `is` works.
CANONICAL: dict[DType, DType] = {dtype: dtype for dtype in ALL}
COMPONENT: dict[DType, DType] = {complex64: float32, complex128: float64}
SIGNED_OF_SIZE: dict[int, DType] = {dtype.itemsize: dtype for dtype in SIGNED}
UNSIGNED_OF_SIZE: dict[int, DType] = {dtype.itemsize: dtype for dtype in UNSIGNED}


def _promote(a: DType, b: DType) -> DType:
    if bfloat16 not in (a, b):
        return CANONICAL[np.promote_types(a, b)]
    if float16 in (a, b):
        return float32
    like_float16 = np.promote_types(*(float16 if dtype == bfloat16 else dtype for dtype in (a, b)))
    return bfloat16 if like_float16 == float16 else CANONICAL[like_float16]


_PROMOTED = {(a, b): _promote(a, b) for a in ALL for b in ALL}


def promote(a: DType, b: DType) -> DType:
    """The dtype of arithmetic between two arrays: NumPy's, with bfloat16 promoting as float16 does."""
    return _PROMOTED[a, b]


def promote_with_scalar(dtype: DType, scalar_type: type) -> DType:
    """The dtype of arithmetic with a Python scalar, which only matters when it is of a higher kind."""
    kind = KIND[dtype]
    if scalar_type is complex:
        return promote(dtype, complex64) if kind in "fc" else complex128
    if scalar_type is float:
        return dtype if kind in "fc" else float64
    return int64 if scalar_type is int and kind == "b" else dtype


DEFAULT_OF_SCALAR: dict[type, DType] = {bool: bool_, int: int64, float: float64, complex: complex128}
