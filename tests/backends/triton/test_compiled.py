"""What the compiler makes of our kernels. None of this needs a GPU."""

import re

import numpy as np
import pytest
from triton.backends.compiler import GPUTarget

import shadowarray as xp
from benchmarks.workloads import WORKLOADS, layer_norm, softmax
from shadowarray._backends.triton.geometry import Block, GpuGeometry
from shadowarray._ir import dtypes
from shadowarray._ir.op import OPS
from tests.backends.triton.assembly import unwritten
from tests.backends.triton.support import op_calls

# Plain float32 `div` has no rounding mode and is approximate, as is anything that says so.
INEXACT = re.compile(r".*\.(approx|full|ftz)\b")
INTEGER_DIVISION = re.compile(r"(div|rem)\.[su]")


def matching(pattern, kernel):
    return sorted({op for op in kernel.instructions if pattern.match(op)})


class OneLaneAThread(GpuGeometry):
    """The same source as a quarter of the machine code, which makes every op quick enough to compile."""

    def map_block(self, outputs, weight):
        return Block(32, warps=1)


def test_no_op_is_left_out():
    assert {name.split()[0] for dtype in dtypes.ALL for name in op_calls(dtype)} == set(OPS)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_op_compiles_to_exact_instructions(compiler, dtype):
    engine = compiler(geometry=OneLaneAThread())
    x, y = unwritten(1024, dtype), unwritten(1024, dtype)
    kernels = engine.kernels([call(x, y) for call in op_calls(dtype).values()])
    assert kernels
    assert [op for kernel in kernels for op in matching(INEXACT, kernel)] == []


def test_products_and_sums_are_not_contracted(compiler):
    engine = compiler()
    x, y = unwritten(1024, "float32"), unwritten(1024, "float64")
    kernels = engine.kernels(x * x + x, xp.sum(y * y))
    assert len(kernels) == 2
    for kernel in kernels:
        # Without a rounding mode, the assembler would be free to contract them.
        assert matching(re.compile(r"(fma|mad)\..*f\d\d|(add|mul)\.f\d\d"), kernel) == []
        assert matching(re.compile(r"add\.rn\.f"), kernel)


# A reducer whose merge branches and loops, inside the combine function of `tl.reduce`.
BRANCHING = xp.Reducer(0.0, xp.add, lambda a, b: (a + b) % 7.0)
FLAGGED = xp.Reducer(
    (0.0, False),
    lambda state, x: (state[0] + x, state[1] | (x > 0)),
    lambda a, b: (a[0] + b[0], a[1] | b[1]),
    lambda state: xp.where(state[1], state[0], 0.0),
)

# What each makes of a float32 array of the given shape, and the kernels that it takes.
SHAPES = {
    "map": ((1001, 333), lambda x: xp.flip(x, axis=0) / x[0], ["map"]),
    "tiled map": ((1000, 1000), lambda x: x.T + x, ["tiled_map"]),
    "guarded map": ((100, 64), lambda x: xp.concat([x, xp.astype(x[0:1], xp.complex64)]) + 1, ["map"]),
    "64-bit map": ((1 << 17, 1 << 15), lambda x: x[::1024, :-4] + 1, ["map"]),
    "short reduction": ((9999, 7), lambda x: xp.argmax(x, axis=1), ["reduce"]),
    "runs": ((64, 300, 128), lambda x: xp.any(x > 0, axis=(0, 2)), ["reduce"]),
    "split reduction": ((1 << 20,), lambda x: xp.all(x > 0), ["reduce", "finish"]),
    "64-bit reduction": ((1 << 16,), lambda x: xp.sum(x[:, None] * x), ["reduce", "finish"]),
    "outer reduction": ((1 << 16, 3), lambda x: xp.prod(x, axis=0), ["reduce", "finish"]),
    "user's reduction": ((100, 16), lambda x: xp.reduce(BRANCHING, x, axis=1), ["reduce"]),
    "short rows": ((9999, 5), lambda x: softmax(xp, x), ["row"]),
    "odd rows, of a reducer with a flag": ((999, 2001), lambda x: xp.reduce(FLAGGED, x, axis=1), ["reduce"]),
    "rows in registers": ((999, 30), lambda x: x / xp.std(x, axis=1, keepdims=True), ["row"]),
    "rows of two trees": ((400, 100), lambda x: layer_norm(xp, x), ["row"]),
    "one row a program": ((400, 4096), lambda x: layer_norm(xp, x), ["row"]),
    "looped rows": ((300, 50_000), lambda x: x - xp.mean(x, axis=1, keepdims=True), ["row"]),
    "scan": ((9999, 1000), lambda x: xp.cumulative_sum(x, axis=1), ["scan"]),
    "split scan": ((1 << 16, 8), lambda x: xp.cumulative_prod(x, axis=0), ["totals", "scan"]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_kernel_shape_compiles_without_spills(compiler, name):
    shape, function, names = SHAPES[name]
    engine = compiler()
    kernels = engine.kernels(function(unwritten(shape)))
    assert [kernel.name for kernel in kernels] == [f"{each}_kernel" for each in names]
    assert [kernel.spilled_bytes() for kernel in kernels] == [0] * len(names)


@pytest.mark.parametrize(
    "target",
    [GPUTarget("cuda", 80, 32), GPUTarget("cuda", 100, 32), GPUTarget("hip", "gfx942", 64)],
    ids=lambda target: str(target.arch),
)
def test_a_sample_compiles_for_other_cards(compiler, target):
    engine = compiler(target)
    x = unwritten((4096, 32), "bfloat16")
    results = xp.sin(xp.flip(x, axis=1)), xp.sum(x), softmax(xp, x), xp.cumulative_prod(x[:, :8], axis=1)
    for result in results:
        for kernel in engine.kernels(result):
            assert kernel.kernel.asm["cubin" if target.backend == "cuda" else "hsaco"].startswith(b"\x7fELF")


class Shapes:
    """Stands in for a random generator, to learn the shapes of a workload's inputs."""

    def uniform(self, low, high, shape):
        return np.empty(shape, "float32")

    def standard_normal(self, shape):
        return np.empty(shape, "float32")

    def integers(self, low, high, shape, dtype):
        return np.empty(shape, dtype)


# The widest load that the layout allows of the big input, where that is not 128 bits.
NARROW_LOADS = {"column_zscore": 64, "laplacian": 64, "augment_images": 8}


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_compile_to_lean_exact_vector_code(compiler, name):
    function, inputs = WORKLOADS[name]
    engine = compiler()
    arrays = [unwritten(each.shape, each.dtype) for each in inputs(Shapes(), 1 << 26)]

    kernels = engine.kernels(function(xp, *arrays))

    for kernel in kernels:
        assert (matching(INEXACT, kernel), matching(INTEGER_DIVISION, kernel)) == ([], [])
        assert kernel.spilled_bytes() == 0
        if kernel.name == "finish_kernel":
            continue
        assert kernel.programs >= 1024
        loads = kernel.access_bits("ld")
        assert NARROW_LOADS[name] in loads if name in NARROW_LOADS else set(loads) == {128}
        if kernel.name != "reduce_kernel":
            assert 128 in kernel.access_bits("st")


@pytest.mark.parametrize(
    ("shape", "dtype", "function"),
    [
        ((1000, 1000), "float32", lambda x: xp.flip(x, axis=1) + x[0]),
        ((1000, 1000), "float32", lambda x: x.T + x),
        ((100, 100, 100), "float32", lambda x: -x[::2, ::3, 4:]),
        ((1000, 1000), "float32", lambda x: -xp.concat([x[:, 200:], x[:, :100]], axis=1)),
        ((1000, 1000), "float16", lambda x: x * x[::-1]),
        ((1000, 1008), "int8", lambda x: -xp.flip(x, axis=1)),
        ((1000, 1000), "complex128", lambda x: x * x[::-1]),
        ((64, 300, 128), "float32", lambda x: xp.max(x, axis=(0, 2))),
        ((10_000, 20, 64), "float32", lambda x: xp.max(x, axis=1)),
    ],
)
def test_every_load_is_a_vector_where_the_layout_allows(compiler, shape, dtype, function):
    engine = compiler()
    (kernel,) = engine.kernels(function(unwritten(shape, dtype)))
    assert set(kernel.access_bits("ld")) == {128}


@pytest.mark.parametrize("function", [xp.negative, xp.max])
def test_odd_lengths_load_vectors_and_misaligned_pointers_do_not(compiler, function):
    engine = compiler()
    x = unwritten(1_000_003)
    assert set(engine.kernels(function(x))[0].access_bits("ld")) == {32, 128}
    assert set(engine.kernels(function(x[1:]))[0].access_bits("ld")) == {32}
