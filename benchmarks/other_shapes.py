"""Workloads of the same kinds as `workloads`, with awkward shapes: odd sizes, short rows, rolls, transposes."""

import math

from benchmarks.workloads import gelu, layer_norm, matrix, softmax


def square(count):
    return lambda rng, n: [rng.standard_normal((math.isqrt(n) - 1,) * 2) for _ in range(count)]


def unit_rows(xp, x):
    return x / xp.sqrt(xp.sum(x * x, axis=1, keepdims=True))


def roll_stencil(xp, u):
    return (
        xp.roll(u, 1, axis=0)
        + xp.roll(u, -1, axis=0)
        + xp.roll(u, 1, axis=1)
        + xp.roll(u, -1, axis=1)
        - 4 * u
    )


def outer_kernel(xp, a, b):
    return xp.exp(-0.5 * (a[:, None] - b[None, :]) ** 2)


OTHER_SHAPES = {
    "gelu, odd size": (gelu, lambda rng, n: [rng.uniform(-2, 2, n - 37)]),
    "softmax, 10 wide": (softmax, matrix(10)),
    "softmax, 50,001 wide": (softmax, matrix(50_001)),
    "layer_norm, 37 wide": (layer_norm, matrix(37)),
    "unit rows, 3 wide": (unit_rows, matrix(3)),
    "row sums, 3 wide": (lambda xp, x: xp.sum(x * x, axis=1), matrix(3)),
    "column sums, 3 wide": (lambda xp, x: xp.sum(x * x, axis=0), matrix(3)),
    "scale and shift, 3 wide": (
        lambda xp, x, a, b: x * a + b,
        lambda rng, n: [rng.standard_normal(shape) for shape in ((n // 3, 3), 3, 3)],
    ),
    "roll stencil": (roll_stencil, square(1)),
    "outer broadcast": (
        outer_kernel,
        lambda rng, n: [rng.standard_normal(math.isqrt(n) + k) for k in (1, -3)],
    ),
    "add a transpose": (lambda xp, a, b: a + xp.permute_dims(b, (1, 0)), square(2)),
}
