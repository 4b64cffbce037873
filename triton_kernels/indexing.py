# mypy: allow-untyped-decorators
"""Flat indices to coordinates, with no division and without losing vector accesses.

A GROUP is a power of two that divides the length of the inner axis. So each GROUP flat indices along a
block's last axis lie in one row, and a dense array holds them side by side. The compiler cannot see that
through the arithmetic, so these functions tell it. It then computes one address a group.

A hint holds only in the function that computes the value, and is lost on a cast of signedness.
"""

import triton
import triton.language as tl


@triton.jit
def unflatten(
    flat: tl.tensor, size: tl.tensor, magic: tl.tensor, shift: tl.tensor, GROUP: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """`divmod(flat, size)`, for `flat >= 0`.

    With `bits` the width of `flat`, `shift` is `ceil(log2(size))` and `magic` is the low `bits` bits of
    `2**(bits + shift) // size + 1`.
    """
    unsigned: tl.constexpr = tl.uint64 if flat.dtype == tl.int64 else tl.uint32
    numerator = flat.to(unsigned, bitcast=True)
    high = tl.umulhi(numerator, magic.to(unsigned, bitcast=True))
    quotient = (high + numerator) >> shift.to(unsigned, bitcast=True)
    if GROUP > 1:
        quotient = tl.max_constancy(quotient, [GROUP] if len(flat.shape) == 1 else [1, GROUP])
    outer = quotient.to(flat.dtype, bitcast=True)
    inner = flat - outer * size
    if GROUP > 1:
        inner = tl.multiple_of(inner, [GROUP] if len(inner.shape) == 1 else [1, GROUP])
        inner = tl.max_contiguous(inner, [GROUP] if len(inner.shape) == 1 else [1, GROUP])
    return outer, inner


@triton.jit
def mirror_groups(position: tl.tensor, GROUP: tl.constexpr) -> tl.tensor:
    """The offsets `GROUP - 1 - position`, with each group in ascending order so that it loads as a vector."""
    offset = (GROUP - 1) - (position ^ (GROUP - 1))
    if GROUP > 1:
        offset = tl.multiple_of(offset, [GROUP] if len(offset.shape) == 1 else [1, GROUP])
        offset = tl.max_contiguous(offset, [GROUP] if len(offset.shape) == 1 else [1, GROUP])
    return offset


@triton.jit
def reverse_groups(x: tl.tensor, GROUP: tl.constexpr) -> tl.tensor:
    """Put what was loaded through `mirror_groups` back in the order of the positions."""
    if GROUP > 1:
        x = tl.reshape(tl.flip(tl.reshape(x, [x.numel // GROUP, GROUP]), 1), x.shape)
    return x
