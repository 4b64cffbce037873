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
def _in_order(
    side_a: tl.tensor, a: tl.tensor, a_again: tl.tensor, side_b: tl.tensor, b: tl.tensor, b_again: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    swapped = side_b < side_a
    return side_a, tl.where(swapped, b, a), tl.where(swapped, a, b)


@triton.jit
def unweave(x: tl.tensor, AXIS: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The even and the odd positions along AXIS.

    `tl.split` needs each pair in one thread, so level upon level of it puts the whole block in every thread.
    """
    paired = pairs(x, AXIS)
    _, even, odd = tl.reduce((sides(paired, AXIS), paired, paired), AXIS + 1, _in_order)
    return even, odd


@triton.jit
def weave(even: tl.tensor, odd: tl.tensor, AXIS: tl.constexpr) -> tl.tensor:
    """The inverse of `unweave`."""
    side = tl.arange(0, 2)[None, :, None] if AXIS == 0 else tl.arange(0, 2)[None, None, :]
    paired = tl.where(side == 0, tl.expand_dims(even, AXIS + 1), tl.expand_dims(odd, AXIS + 1))
    return tl.reshape(paired, [even.shape[0] * (2 - AXIS), even.shape[1] * (1 + AXIS)])


@triton.jit
def _opaque(x: tl.tensor) -> tl.tensor:
    """`x`, in a way that keeps the changes of shape before and after it from being merged."""
    return tl.where(tl.program_id(0) >= 0, x, tl.full([], 0, x.dtype))


@triton.jit
def leave_tree(root: tl.tensor, AXIS: tl.constexpr) -> tl.tensor:
    """`root`, which has length 1 along AXIS, free to take the layout of whatever uses it.

    The root of a tree is in every thread. If the compiler hands that layout on to the blocks that the root is
    broadcast against, every thread holds whole rows, and spills them. It cannot hand a layout on through a
    scalar, or through an axis that is dropped and then added on the other side.
    """
    if root.numel == 1:
        free = tl.broadcast_to(_opaque(tl.reshape(root, [])), [1, 1])
    else:
        flat = _opaque(tl.reshape(root, [root.numel]))
        free = tl.permute(_opaque(tl.expand_dims(flat, 1 - AXIS)), [1, 0])
    return free
