# mypy: allow-untyped-decorators
"""Conversions between float32 and the 16 bits of a half.

A card's own conversions give every NaN the same bits. So the sign, which `signbit` and `copysign` can show, is
moved as a bit.
"""

import triton
import triton.language as tl


@triton.jit
def widen_float16(bits: tl.tensor, KEEP_SIGN: tl.constexpr) -> tl.tensor:
    wide = bits.to(tl.float16, bitcast=True).to(tl.float32)
    if KEEP_SIGN:
        sign = (bits.to(tl.uint32) & 0x8000) << 16
        wide = (wide.to(tl.uint32, bitcast=True) | sign).to(tl.float32, bitcast=True)
    return wide


@triton.jit
def narrow_to_float16(x: tl.tensor, KEEP_SIGN: tl.constexpr) -> tl.tensor:
    bits = x.to(tl.float16).to(tl.uint16, bitcast=True)
    if KEEP_SIGN:
        bits |= ((x.to(tl.uint32, bitcast=True) >> 16) & 0x8000).to(tl.uint16)
    return bits


@triton.jit
def round_to_bfloat16(x: tl.tensor) -> tl.tensor:
    """The bits of the float32 that equals the nearest bfloat16."""
    return x.to(tl.bfloat16).to(tl.uint16, bitcast=True).to(tl.uint32) << 16
