# mypy: allow-untyped-decorators
"""One level of a tree over an axis of a two-dimensional block.

`tl.reduce` and `tl.associative_scan` combine in an order that follows the layout the compiler picks, so their
rounding changes with alignment and with the rest of the kernel. Pairing neighbours level by level does not.
"""

import triton
import triton.language as tl


@triton.jit
def pairs(x: tl.tensor, AXIS: tl.constexpr) -> tl.tensor:
    """Each two neighbours along AXIS, on a new axis after it."""
    if AXIS == 0:
        paired = tl.reshape(x, [x.shape[0] // 2, 2, x.shape[1]])
    else:
        paired = tl.reshape(x, [x.shape[0], x.shape[1] // 2, 2])
    return paired


@triton.jit
def sides(paired: tl.tensor, AXIS: tl.constexpr) -> tl.tensor:
    """0 for the first of each pair and 1 for the second, since `tl.reduce` passes them in either order."""
    side = tl.arange(0, 2)[None, :, None] if AXIS == 0 else tl.arange(0, 2)[None, None, :]
    return tl.broadcast_to(side, paired.shape)


@triton.jit
def unweave(x: tl.tensor, AXIS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The even and the odd positions along AXIS."""
    paired = pairs(x, AXIS)
    even, odd = tl.split(tl.permute(paired, [0, 2, 1]) if AXIS == 0 else paired)
    return even, odd


@triton.jit
def weave(even: tl.tensor, odd: tl.tensor, AXIS: tl.constexpr) -> tl.tensor:
    """The inverse of `unweave`."""
    if AXIS == 0:
        woven = tl.reshape(tl.permute(tl.join(even, odd), [0, 2, 1]), [even.shape[0] * 2, even.shape[1]])
    else:
        woven = tl.reshape(tl.join(even, odd), [even.shape[0], even.shape[1] * 2])
    return woven
