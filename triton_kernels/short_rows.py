# mypy: allow-untyped-decorators
"""Vector accesses to rows so short that each is one thread's. A vector then holds the elements of 2 or 4 steps."""

import triton
import triton.language as tl


@triton.jit
def _neighbours(pointer: tl.tensor, offset: tl.tensor, STEPS: tl.constexpr) -> tl.tensor:
    offsets = tl.expand_dims(offset, -1) + tl.arange(0, STEPS)
    return pointer + tl.multiple_of(tl.max_contiguous(offsets, [1, 1, STEPS]), [1, 1, STEPS])


@triton.jit
def load_two(pointer: tl.tensor, offset: tl.tensor, mask: tl.tensor) -> tuple[tl.tensor, ...]:
    a, b = tl.split(tl.load(_neighbours(pointer, offset, 2), tl.expand_dims(mask, -1)))
    return a, b


@triton.jit
def load_four(pointer: tl.tensor, offset: tl.tensor, mask: tl.tensor) -> tuple[tl.tensor, ...]:
    values = tl.load(_neighbours(pointer, offset, 4), tl.expand_dims(mask, -1))
    even, odd = tl.split(tl.reshape(values, [offset.shape[0], offset.shape[1], 2, 2]))
    a, c = tl.split(even)
    b, d = tl.split(odd)
    return a, b, c, d


@triton.jit
def store_steps(pointer: tl.tensor, offset: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    """`values` is the `tl.join` of two steps, or that of the even and the odd ones of four."""
    steps: tl.constexpr = values.numel // offset.numel
    values = tl.reshape(values, [offset.shape[0], offset.shape[1], steps])
    tl.store(_neighbours(pointer, offset, steps), values, tl.expand_dims(mask, -1))
