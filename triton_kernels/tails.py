# mypy: allow-untyped-decorators
"""Vector accesses at lengths that are no multiple of the vector's.

A masked access is a vector only where the mask is constant across it. So a RAGGED length runs the same code
twice over: with WHOLE set, and no mask, for the blocks that lie wholly inside, and with a mask for the last.
"""

import triton
import triton.language as tl


@triton.jit
def below(position: tl.tensor, count: tl.tensor, WHOLE: tl.constexpr) -> tl.tensor:
    return tl.full(position.shape, 1, tl.int1) if WHOLE else position < count


@triton.jit
def serves_block(
    block: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr, RAGGED: tl.constexpr, WHOLE: tl.constexpr
) -> tl.tensor:
    """Whether this copy of the code is the one for a block."""
    if not RAGGED:
        serves = tl.full([], 1, tl.int1)
    elif WHOLE:
        serves = block < count // BLOCK
    else:
        serves = block >= count // BLOCK
    return serves


@triton.jit
def blocks_served(
    split: tl.tensor,
    span: tl.tensor,
    count: tl.tensor,
    BLOCK: tl.constexpr,
    RAGGED: tl.constexpr,
    WHOLE: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """The range of blocks for this copy of a loop, when each split takes `span` elements in whole blocks."""
    first = split * (span // BLOCK)
    stop = tl.minimum(first + span // BLOCK, (count + (BLOCK - 1)) // BLOCK)
    if WHOLE:
        stop = tl.minimum(stop, count // BLOCK)
    elif RAGGED:
        first = tl.minimum(stop, count // BLOCK)
    return first, stop
