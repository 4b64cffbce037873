"""Conversions between array dtypes, and between memory and registers."""

import numpy as np

from . import dtypes
from .dtypes import DType, bool_, float16, float32, float64, int32, uint8, uint16, uint32
from .scalar import Complex, Element, Value, constant, select

_NAN = 0x7FC00000


def memory_dtype(dtype: DType) -> DType:
    """What a kernel loads and stores for an array dtype. A complex element is two of these."""
    if dtype in dtypes.HALVES:
        return uint16
    return uint8 if dtype == bool_ else dtypes.COMPONENT.get(dtype, dtype)


def from_memory(stored: Value, dtype: DType) -> Value:
    if dtype == float16:
        return Value("from_float16", float32, (stored,))
    if dtypes.is_bfloat16(dtype):
        return (stored.to(uint32) << 16).bitcast(float32)
    return stored != 0 if dtype == bool_ else stored


def to_memory(value: Value, dtype: DType) -> Value:
    if dtype == float16:
        return value.args[0] if value.op == "from_float16" else Value("to_float16", uint16, (value,))
    if dtypes.is_bfloat16(dtype):
        return (value.unsigned() >> 16).to(uint16)
    return value.to(uint8) if dtype == bool_ else value


def round_to_half(value: Value, dtype: DType, *, of_halves: bool = False) -> Value:
    """Round a float32 to the nearest value of a half dtype, ties to even.

    With `of_halves` it is the result of one instruction on halves. Then a NaN is a quiet one of theirs, or else the
    processor's own, and only a GPU's has low bits that could carry into the sign.
    """
    if dtype == float16:
        return from_memory(to_memory(value, dtype), dtype)
    bits = (select(value.bits() < _NAN, value.bits(), _NAN) if of_halves else value).bitcast(uint32)
    rounded = bits + 0x7FFF + ((bits >> 16) & 1)
    rounded = rounded if of_halves else select(value != value, _NAN, rounded)
    return (rounded & 0xFFFF0000).bitcast(float32)


def cast(element: Element, dtype: DType) -> Element:
    """Convert as `astype` does: floats saturate into integers, NaN gives 0, and narrowing rounds once."""
    if dtype in dtypes.COMPONENT:
        part = dtypes.COMPONENT[dtype]
        if isinstance(element, Complex):
            return Complex(element.re.to(part), element.im.to(part))
        return Complex(element.to(part), constant(0, part))
    if isinstance(element, Complex):
        return (element.re != 0) | (element.im != 0) if dtype == bool_ else cast(element.re, dtype)
    if dtype in dtypes.HALVES:
        return round_to_half(_to_float32_for_rounding(element), dtype)
    if element.dtype.kind == "f" and dtype.kind in "iu":
        return _saturate(element, dtype)
    return element.to(dtype)


def _saturate(value: Value, dtype: DType) -> Value:
    limits = np.iinfo(dtype)
    too_high, too_low = value >= float(limits.max + 1), value <= float(limits.min)
    inside = select(too_high | too_low | (value != value), 0, value).to(dtype)
    return select(too_high, limits.max, select(too_low, limits.min, inside))


def _to_float32_for_rounding(value: Value) -> Value:
    """Round to odd, after which a second rounding to fewer bits equals a single one."""
    if value.dtype.itemsize < 4 or value.dtype == float32:
        return value.to(float32)
    if value.dtype.kind in "iu" and value.dtype.itemsize == 8:
        sticky = select((value & 0x7FF) != 0, (value & ~0x7FF) | 0x800, value)
        value = select(abs(value.to(float64)) >= 2.0**53, sticky, value)
    wide = value.to(float64)
    nearest = wide.to(float32)
    back = nearest.to(float64)
    toward_zero = nearest.bits() - (abs(back) > abs(wide)).to(int32)
    return (toward_zero | (back != wide).to(int32)).bitcast(float32)


def float16_bits_to_float32(stored: Value) -> Value:
    """The `from_float16` primitive, for processors without it."""
    bits = stored.to(uint32)
    shifted = (bits & 0x7FFF) << 13
    normal = shifted + (112 << 23)
    subnormal = ((bits & 0x3FF).bitcast(int32).to(float32) * 2.0**-24).unsigned()
    magnitude = select(
        shifted >= 0x1F << 23, shifted | 0xFF << 23, select(shifted < 1 << 23, subnormal, normal)
    )
    return (magnitude | (bits & 0x8000) << 16).bitcast(float32)


def float32_to_float16_bits(value: Value) -> Value:
    """The `to_float16` primitive, for processors without it."""
    magnitude = abs(value)
    bits = magnitude.unsigned()
    normal = (bits - (112 << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    # Beside 0.5, the last bit of a float32 is worth float16's least subnormal, so the addition rounds.
    subnormal = (magnitude + 0.5).unsigned() & 0x7FF
    finite = select(magnitude < 2.0**-14, subnormal, normal)
    result = select(value != value, 0x7E00, select(magnitude >= 65520.0, 0x7C00, finite))
    return (result | (value.unsigned() >> 16) & 0x8000).to(uint16)


def odd_float(number: int) -> float:
    """A Python integer of more than 53 bits, rounded to odd."""
    spare = abs(number).bit_length() - 53
    return float((number >> spare | (number % (1 << spare) != 0)) << spare)
