# mypy: allow-untyped-decorators
"""Flat indices to coordinates, with no division and without losing vector accesses.

A GROUP is a power of two that divides the length of the inner axis. So GROUP consecutive flat indices, counted
from 0, lie in one row, and a dense array holds them side by side. The compiler cannot see that through the
arithmetic, so these functions tell it. It then computes one address a group, and drops the other lanes' work.
"""

import triton
import triton.language as tl


@triton.jit
def _in_runs(x: tl.tensor, GROUP: tl.constexpr) -> tl.tensor:
    """Promise that each group along the last axis counts up from a multiple of GROUP."""
    if GROUP > 1 and len(x.shape) == 1:
        x = tl.max_contiguous(tl.multiple_of(x, [GROUP]), [GROUP])
    elif GROUP > 1:
        x = tl.max_contiguous(tl.multiple_of(x, [1, GROUP]), [1, GROUP])
    return x


@triton.jit
def _constant_in_groups(x: tl.tensor, GROUP: tl.constexpr) -> tl.tensor:
    if GROUP > 1 and len(x.shape) == 1:
        x = tl.max_constancy(x, [GROUP])
    elif GROUP > 1:
        x = tl.max_constancy(x, [1, GROUP])
    return x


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
    # The hint goes on the shift, because the compiler drops a cast of signedness along with its hints.
    quotient = _constant_in_groups((high + numerator) >> shift.to(unsigned, bitcast=True), GROUP)
    outer = quotient.to(flat.dtype, bitcast=True)
    return outer, _in_runs(flat - outer * size, GROUP)


@triton.jit
def mirror_groups(position: tl.tensor, GROUP: tl.constexpr) -> tl.tensor:
    """The offsets `GROUP - 1 - position`, with each group in ascending order so that it loads as a vector."""
    return _in_runs((GROUP - 1) - (position ^ (GROUP - 1)), GROUP)


@triton.jit
def reverse_groups(x: tl.tensor, GROUP: tl.constexpr) -> tl.tensor:
    """Put what was loaded through `mirror_groups` back in the order of the positions."""
    if GROUP > 1:
        x = tl.reshape(tl.flip(tl.reshape(x, [x.numel // GROUP, GROUP]), 1), x.shape)
    return x
