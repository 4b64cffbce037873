# mypy: allow-untyped-decorators
"""Complex elements, moved as one access each. Pointers are to the parts, and offsets count whole elements."""

import triton
import triton.language as tl


@triton.jit
def _both_parts(pointer: tl.tensor, offset: tl.tensor) -> tl.tensor:
    # Twice an offset may not fit in 32 bits.
    return tl.expand_dims(pointer + offset.to(tl.int64) * 2, -1) + tl.arange(0, 2)


@triton.jit
def load_complex(pointer: tl.tensor, offset: tl.tensor, mask: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    if len(offset.shape) == 0:
        first = pointer + offset.to(tl.int64) * 2
        real, imaginary = tl.load(first, mask), tl.load(first + 1, mask)
    else:
        real, imaginary = tl.split(tl.load(_both_parts(pointer, offset), tl.expand_dims(mask, -1)))
    return real, imaginary


@triton.jit
def store_complex(
    pointer: tl.tensor, offset: tl.tensor, real: tl.tensor, imaginary: tl.tensor, mask: tl.tensor
) -> None:
    parts = tl.join(tl.broadcast_to(real, offset.shape), tl.broadcast_to(imaginary, offset.shape))
    tl.store(_both_parts(pointer, offset), parts, tl.expand_dims(mask, -1))
