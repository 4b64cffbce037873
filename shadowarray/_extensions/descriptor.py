"""`Precision`: a number format, as inference engines name it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._calls import checks
from .._ir import dtypes
from .._ir.dtypes import KIND, DType

# Each format's code and the dtype that holds it. The first with a dtype is that dtype's own.
_FORMATS: dict[str, tuple[int, str | None]] = {
    "FP32": (10, "float32"),
    "FP16": (11, "float16"),
    "BF16": (12, "bfloat16"),
    "FP64": (13, "float64"),
    "I8": (50, "int8"),
    "I16": (30, "int16"),
    "I32": (70, "int32"),
    "I64": (72, "int64"),
    "U8": (40, "uint8"),
    "U16": (60, "uint16"),
    "U32": (74, "uint32"),
    "U64": (73, "uint64"),
    "BOOL": (41, "bool"),
    "C64": (90, "complex64"),
    "C128": (91, "complex128"),
    "Q78": (20, "int16"),
    "BIN": (71, "uint8"),
    "MIXED": (0, None),
    "CUSTOM": (80, None),
    "UNSPECIFIED": (255, None),
}
_NAME_OF_CODE = {code: name for name, (code, _) in _FORMATS.items()}
_NAME_OF_DTYPE = {dtype: name for name, (_, dtype) in reversed(_FORMATS.items()) if dtype is not None}
_SPELLINGS = {name: name for name in _FORMATS} | {d.upper(): name for d, name in _NAME_OF_DTYPE.items()}
# Formats that C has no type for, so that engines pass their bits around in integers.
_HELD_AS_BITS = ("FP16", "BF16", "Q78", "BIN")
# In the order of their flags.
_MXNET_TYPES = ("FP32", "FP64", "FP16", "U8", "I32", "I8", "I64", "BOOL")


def _name_of(key: Any) -> str:
    if isinstance(key, str):
        name = _SPELLINGS.get(key.strip().upper())
    elif isinstance(key, int | np.integer) and not isinstance(key, bool):
        name = _NAME_OF_CODE.get(int(key))
    elif isinstance(key, np.dtype | type):
        name = _NAME_OF_DTYPE[checks.as_dtype(key, "Precision").name]
    else:
        raise TypeError(f"Precision: expected a name, a dtype or a code, got {key!r}.")
    if name is None:
        known = ", ".join(f"{name} ({code})" for name, (code, _) in _FORMATS.items())
        raise ValueError(f"Precision: no precision {key!r}. Use a dtype, or a name or code among {known}.")
    return name


@dataclass(frozen=True, init=False, repr=False)
class Precision:
    """A number format, found by its name, its Inference Engine code or a dtype.

    Names ignore letter case and surrounding spaces, and may be those of dtypes.

    Attributes
    ----------
    name, code
        Such as `"FP32"` and 10.
    bits
        The size of one value, or 0 for a precision that has none, such as MIXED.
    storage_dtype
        The dtype of packed data, or None for a precision with no size.

    Examples
    --------
    >>> xp.precision.Precision(" fp16 ") == xp.precision.Precision(xp.float16)
    True
    >>> xp.precision.Precision("BIN").nbytes(9)
    2
    """

    name: str
    code: int
    bits: int
    storage_dtype: DType | None

    def __init__(self, name_or_dtype_or_code: Precision | str | DType | type | int) -> None:
        if isinstance(name_or_dtype_or_code, Precision):
            vars(self).update(vars(name_or_dtype_or_code))
            return
        name = _name_of(name_or_dtype_or_code)
        code, holder = _FORMATS[name]
        dtype = None if holder is None else dtypes.named(holder)
        bits = 0 if dtype is None else 1 if name == "BIN" else 8 * dtype.itemsize
        vars(self).update(name=name, code=code, bits=bits, storage_dtype=dtype)

    @classmethod
    def custom(cls, bits: int, name: str = "CUSTOM") -> Precision:
        """A format of your own, with the code of CUSTOM. An unsigned integer as wide holds it, or bytes."""
        bits = checks.as_integer(bits, "bits", "Precision.custom")
        if bits < 1:
            raise ValueError(f"Precision.custom: a value needs at least 1 bit, got {bits}.")
        if not isinstance(name, str):
            raise TypeError(f"Precision.custom: the name must be a string, got {name!r}.")
        dtype = next((each for each in dtypes.UNSIGNED if 8 * each.itemsize == bits), dtypes.uint8)
        precision = cls("CUSTOM")
        vars(precision).update(name=name, bits=bits, storage_dtype=dtype)
        return precision

    @classmethod
    def from_mxnet(cls, flag: int) -> Precision:
        """The precision of an MXNet type flag."""
        flag = checks.as_integer(flag, "the flag", "Precision.from_mxnet")
        if not 0 <= flag < len(_MXNET_TYPES):
            raise ValueError(
                f"Precision.from_mxnet: no type flag {flag}. Those from 0 to 7 are {', '.join(_MXNET_TYPES)}."
            )
        return cls(_MXNET_TYPES[flag])

    @classmethod
    def mask(cls, *precisions: Precision | str | DType | type | int) -> int:
        """The codes of two to four precisions in one integer: a byte each, the first lowest."""
        if not 2 <= len(precisions) <= 4:
            raise ValueError(f"Precision.mask: takes two to four precisions, got {len(precisions)}.")
        return int.from_bytes([cls(each).code for each in precisions], "little")

    @property
    def _standard_name(self) -> str:
        """The name, unless the user chose it."""
        return _NAME_OF_CODE[self.code]

    @property
    def is_float(self) -> bool:
        """Whether values are floating point, real or complex."""
        return self.storage_dtype is not None and KIND[self.storage_dtype] in "fc"

    @property
    def is_signed(self) -> bool:
        """Whether values can be negative."""
        return self.storage_dtype is not None and KIND[self.storage_dtype] in "ifc"

    def nbytes(self, count: int) -> int:
        """The whole bytes that `count` values take."""
        count = checks.as_integer(count, "count", "Precision.nbytes")
        if not self.bits:
            raise ValueError(f"Precision.nbytes: {self.name} has no size. Use a definite precision.")
        if count < 0:
            raise ValueError(f"Precision.nbytes: count cannot be negative, got {count}.")
        return -(-count * self.bits // 8)

    def can_be_stored_in(self, dtype: DType) -> bool:
        """Whether an array of `dtype` can hold packed data.

        That is `storage_dtype`. For FP16, BF16, Q78 and BIN it is also any integer dtype as wide, and for a
        custom precision any dtype as wide.
        """
        dtype, own = checks.as_dtype(dtype, "Precision.can_be_stored_in"), self.storage_dtype
        if own is None or dtype.itemsize != own.itemsize:
            return False
        name = self._standard_name
        return dtype == own or name == "CUSTOM" or (name in _HELD_AS_BITS and KIND[dtype] in "iu")

    def to_mxnet(self) -> int:
        """MXNet's type flag."""
        if self._standard_name not in _MXNET_TYPES:
            raise ValueError(
                f"Precision.to_mxnet: {self.name} has no type flag. Only {', '.join(_MXNET_TYPES)} do."
            )
        return _MXNET_TYPES.index(self.name)

    def __bool__(self) -> bool:
        return self._standard_name != "UNSPECIFIED"

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        if self._standard_name == "CUSTOM" and self.bits:
            return f"Precision.custom({self.bits}, {self.name!r})"
        return f"Precision({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._standard_name == "CUSTOM" and self.bits:
            return Precision.custom, (self.bits, self.name)
        return Precision, (self.name,)


Precision.__module__ = "shadowarray.precision"
