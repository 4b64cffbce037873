# mypy: allow-untyped-decorators
"""Exact float operations that Triton lacks, or spells inexactly. Each takes float32 or float64."""

import triton
import triton.language as tl


@triton.jit
def _bits(x: tl.tensor) -> tl.tensor:
    return x.to(tl.uint64 if x.dtype == tl.float64 else tl.uint32, bitcast=True)


@triton.jit
def _sign_bit(x: tl.tensor) -> tl.tensor:
    return tl.full([], 1 << 63, tl.uint64) if x.dtype == tl.float64 else tl.full([], 1 << 31, tl.uint32)


@triton.jit
def _with_sign_of(magnitude: tl.tensor, x: tl.tensor) -> tl.tensor:
    return (_bits(magnitude) | (_bits(x) & _sign_bit(x))).to(x.dtype, bitcast=True)


@triton.jit
def negate(x: tl.tensor) -> tl.tensor:
    """Triton 3.6 computes `-x` as `0 - x`, which never gives -0."""
    return (_bits(x) ^ _sign_bit(x)).to(x.dtype, bitcast=True)


@triton.jit
def truncate(x: tl.tensor) -> tl.tensor:
    return _with_sign_of(tl.floor(tl.abs(x)), x)


@triton.jit
def round_to_even(x: tl.tensor) -> tl.tensor:
    # From here up every float is an integer, so adding this rounds the fraction away.
    whole = tl.full([], 1 << x.dtype.fp_mantissa_width, x.dtype)
    magnitude = tl.abs(x)
    return _with_sign_of(tl.where(magnitude < whole, (magnitude + whole) - whole, magnitude), x)
