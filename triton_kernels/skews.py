# mypy: allow-untyped-decorators
"""Vector accesses to rows that start anywhere within a vector.

Such a row's lanes begin `skew` elements early, at the vector's start. Each lane still meets the elements of one
lane of the tree, in order, so turning the states back by the skew gives the bits that an aligned row would.
"""

import triton
import triton.language as tl


@triton.jit
def skewed_steps(
    start: tl.tensor, stop: tl.tensor, LANES: tl.constexpr, UNROLL: tl.constexpr, VECTOR: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """The bounds of three ranges of steps. The second is whole at any skew, and a multiple of UNROLL long."""
    body = start // LANES + 1
    tail = body + tl.maximum(stop // LANES - body, 0) // UNROLL * UNROLL
    return body - 1, body, tail, (stop + (VECTOR + LANES - 2)) // LANES


@triton.jit
def between(position: tl.tensor, start: tl.tensor, stop: tl.tensor, WHOLE: tl.constexpr) -> tl.tensor:
    return tl.full(position.shape, 1, tl.int1) if WHOLE else (position >= start) & (position < stop)


@triton.jit
def vector_between(
    position: tl.tensor, start: tl.tensor, stop: tl.tensor, VECTOR: tl.constexpr, WHOLE: tl.constexpr
) -> tl.tensor:
    """Whether all of a lane's vector is in the range."""
    first = position - (tl.arange(0, position.shape[1])[None, :] & (VECTOR - 1))
    if WHOLE:
        inside = tl.full(position.shape, 1, tl.int1)
    else:
        inside = tl.max_constancy((first >= start) & (first <= stop - VECTOR), [1, VECTOR])
    return inside


@triton.jit
def load_skewed(pointers: tl.tensor, mask: tl.tensor, vectors: tl.tensor, WHOLE: tl.constexpr) -> tl.tensor:
    """`vectors` is the part of `mask` that is made of whole vectors."""
    values = tl.load(pointers, vectors)
    if not WHOLE:
        values = tl.where(vectors, values, tl.load(pointers, mask & ~vectors))
    return values


@triton.jit
def store_skewed(
    pointers: tl.tensor, values: tl.tensor, mask: tl.tensor, vectors: tl.tensor, WHOLE: tl.constexpr
) -> None:
    tl.store(pointers, values, vectors)
    if not WHOLE:
        tl.store(pointers, values, mask & ~vectors)


@triton.jit
def turn_back(state: tl.tensor, skew: tl.tensor) -> tl.tensor:
    lanes = (tl.arange(0, state.shape[1])[None, :] + skew.to(tl.int32)) & (state.shape[1] - 1)
    if state.shape[1] > 128:
        # With two axes the compiler would move each row into one warp, at many times the registers.
        flat = tl.reshape(lanes + tl.arange(0, state.shape[0])[:, None] * state.shape[1], [state.numel])
        turned = tl.reshape(tl.gather(tl.reshape(state, [state.numel]), flat, 0), state.shape)
    else:
        turned = tl.gather(state, lanes, 1)
    return turned
