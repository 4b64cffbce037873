# mypy: allow-untyped-decorators, allow-untyped-defs
"""Correctly rounded division of many numbers by one.

A card divides by refining a reciprocal, and then branches on the operands' range, for each quotient. Here the
reciprocal is rounded correctly, once. A product with it and one correction by the remainder then round as the
quotient does, unless something overflows or underflows. A thread tests several quotients for that in one branch.
"""

import triton
import triton.language as tl

from .floats import negate


@triton.jit
def _divide(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.div_rn(a, b) if a.dtype == tl.float32 else a / b


@triton.jit
def _smaller(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.abs(a), tl.abs(b), propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def _mended(quotient: tl.tensor, a: tl.tensor, b: tl.tensor, least: tl.tensor) -> tl.tensor:
    if not tl.abs(quotient) >= least:
        # Zeros are common, and need only their sign.
        if (a == 0) & (quotient == 0):  # noqa: SIM108
            quotient = a * b
        else:
            quotient = _divide(a, b)
    return quotient


# `tl.map_elementwise` spreads each of its operands over as many parameters as it packs.
@triton.jit
def _mend_two(q0, q1, a0, a1, b0, b1, least0, least1):
    if not _smaller(q0, q1) >= tl.maximum(least0, least1):
        q0, q1 = _mended(q0, a0, b0, least0), _mended(q1, a1, b1, least1)
    return q0, q1


@triton.jit
def _mend_four(q0, q1, q2, q3, a0, a1, a2, a3, b0, b1, b2, b3, least0, least1, least2, least3):
    least = tl.maximum(tl.maximum(least0, least1), tl.maximum(least2, least3))
    if not _smaller(_smaller(q0, q1), _smaller(q2, q3)) >= least:
        q0, q1 = _mended(q0, a0, b0, least0), _mended(q1, a1, b1, least1)
        q2, q3 = _mended(q2, a2, b2, least2), _mended(q3, a3, b3, least3)
    return q0, q1, q2, q3


@triton.jit
def divide_by_shared(a: tl.tensor, b: tl.tensor, THREADS: tl.constexpr) -> tl.tensor:
    """`a / b`, where `a` is a block. The compiler does what depends on `b` alone once for all its quotients."""
    if a.numel < 2 * THREADS:
        quotient = _divide(a, b)
    else:
        reciprocal = _divide(tl.full([], 1, a.dtype), b)
        # With a dividend and a quotient above this, the remainder loses no bits.
        tiny = tl.full([], 2.0 ** (a.dtype.fp_mantissa_width + 4 - a.dtype.exponent_bias), a.dtype)
        # No quotient reaches this if `b` is so large that its reciprocal is subnormal.
        least = (tl.abs(reciprocal) + tl.abs(b)) * tiny
        rough = a * reciprocal
        # After an overflow this is NaN.
        quotient = tl.fma(tl.fma(negate(b), rough, a), reciprocal, rough)
        if a.numel < 4 * THREADS:
            quotient = tl.map_elementwise(_mend_two, quotient, a, b, least, pack=2)[0]
        else:
            quotient = tl.map_elementwise(_mend_four, quotient, a, b, least, pack=4)[0]
    return quotient
