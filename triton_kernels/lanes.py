# mypy: allow-untyped-decorators
"""Values that are scalars in one kernel and blocks in another."""

import triton
import triton.language as tl


@triton.jit
def spread(x: tl.tensor, like: tl.tensor) -> tl.tensor:
    """`x`, repeated over the lanes that `like` has and it lacks."""
    wide, _ = tl.broadcast(x, like)
    return wide


@triton.jit
def any_lane(condition: tl.tensor) -> tl.tensor:
    """A scalar to branch on. All threads of a program must branch the same way."""
    return condition if len(condition.shape) == 0 else tl.max(condition.to(tl.int32)) != 0
