import re

import numpy as np
import pytest

import shadowarray as xp
from benchmarks.workloads import layer_norm, softmax
from shadowarray._backends.triton import interpreter
from shadowarray._backends.triton.geometry import LIMITS, MOST_SCAN_STEPS, GpuGeometry, HostGeometry
from shadowarray._ir import dtypes
from shadowarray._ir.reduction import MAX_STEPS, Walk
from tests.backends.triton.support import assert_same_bits, assert_within_ulps, fetch, put, sample

# A shape, the axes to reduce, and the kernels that a GPU takes for it.
CASES = {
    "short rows": ((600, 7), 1, ["reduce_kernel"]),
    "short even rows": ((150, 10), 1, ["reduce_kernel"]),
    "rows of twelve": ((150, 12), 1, ["reduce_kernel"]),
    "short columns": ((9, 530), 0, ["reduce_kernel"]),
    "rows of sixteen": ((70, 16), 1, ["reduce_kernel"]),
    "odd rows": ((6, 1001), 1, ["reduce_kernel"]),
    "everything, odd length": ((9001,), None, ["reduce_kernel"]),
    "everything, split": ((36_003,), None, ["reduce_kernel", "finish_kernel"]),
    "few long rows": ((2, 17_000), 1, ["reduce_kernel", "finish_kernel"]),
    "few long odd rows": ((3, 17_001), 1, ["reduce_kernel", "finish_kernel"]),
    "columns": ((50, 76), 0, ["reduce_kernel"]),
    "few long columns": ((4500, 3), 0, ["reduce_kernel", "finish_kernel"]),
    "middle axis": ((3, 100, 6), 1, ["reduce_kernel"]),
    "runs": ((5, 3, 132), (0, 2), ["reduce_kernel"]),
    "odd runs": ((4, 2, 131), (0, 2), ["reduce_kernel"]),
}


def kernels_in(x):
    return [line.split()[1][:-1] for line in xp.explain(x).source.splitlines() if line.startswith("# ")]


@pytest.mark.parametrize("case", CASES)
def test_the_cases_reach_the_kernels_they_are_meant_to(gpu_blocks, case):
    shape, axis, kernels = CASES[case]
    assert kernels_in(xp.sum(put(sample(shape), gpu_blocks), axis=axis)) == kernels


@pytest.mark.parametrize("case", CASES)
def test_sums_are_within_one_ulp(on, case):
    shape, axis, _ = CASES[case]
    values = sample(shape, "float64") + 1
    with xp.profile() as work:
        assert_within_ulps(xp.sum(put(values, on), axis=axis), values.astype(np.longdouble).sum(axis), 1)
    assert (work.kernels, work.fallbacks) == (1, 0)


@pytest.mark.parametrize("columns", [16, 27])
def test_the_larger_blocks_of_very_many_short_sums_give_the_same_bits(gpu_blocks, monkeypatch, columns):
    monkeypatch.setattr(GpuGeometry, "_PROGRAMS", 2)
    x = put(sample((300, columns)), gpu_blocks)
    many, few = (xp.sum(each * each, axis=1) for each in (x, x[:200]))
    assert "programs=3," in xp.explain(many).source and "programs=7," in xp.explain(few).source
    assert_same_bits(few, fetch(many)[:200])
    assert_within_ulps(many, (fetch(x) ** 2).astype("float64").sum(1), 1)


@pytest.mark.parametrize("case", CASES)
def test_siblings_share_a_kernel_with_producer_epilogue_and_side_store(on, case):
    shape, axis, _ = CASES[case]
    values = sample(shape, "int32")
    made = put(values, on) * 3 - 100
    results = made, xp.sum(made, axis=axis) * 2, xp.min(made, axis=axis), xp.any(made > 190, axis=axis)

    with xp.profile() as work:
        xp.evaluate(results)

    assert work.kernels == 1
    want = values * 3 - 100
    for got, each in zip(results, (want, want.sum(axis) * 2, want.min(axis), (want > 190).any(axis))):
        assert_same_bits(got, each)


@pytest.mark.parametrize("case", ["short rows", "odd rows", "everything, split", "few long columns"])
def test_the_first_nan_or_extreme_wins(on, case):
    shape, axis, _ = CASES[case]
    values = np.round(sample(shape)) + 0
    assert_same_bits(xp.argmax(put(values, on), axis=axis), np.argmax(values, axis))
    values.flat[[values.size // 3, -1]] = np.nan
    assert_same_bits(xp.argmin(put(values, on), axis=axis), np.argmin(values, axis))
    assert_same_bits(xp.max(put(values, on), axis=axis), np.max(values, axis))


@pytest.mark.parametrize("case", ["rows of sixteen", "few long columns"])
@pytest.mark.parametrize(("dtype", "mean"), [("float32", 1e5), ("float64", 1e12)])
def test_variance_survives_a_large_mean(on, case, dtype, mean):
    shape, axis, _ = CASES[case]
    values = (sample(shape, "float64") + mean).astype(dtype)
    exact = (values.astype(np.longdouble) - mean).var(axis)
    assert_within_ulps(xp.var(put(values, on), axis=axis), exact, 2)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_dtype_is_reduced_as_on_the_cpu(gpu_blocks, dtype):
    # Small whole numbers, so that no order of adding rounds.
    values = (sample((3, 40), "int8") % 4).astype(dtype)
    x, on_cpu = put(values, gpu_blocks), put(values, "cpu")
    for function in (xp.sum, xp.all) if dtype in dtypes.COMPONENT else (xp.sum, xp.all, xp.max):
        assert_same_bits(function(x[:, ::-1], axis=1), function(on_cpu, axis=1))


# A shape, and the loads that keep a row in a GPU's registers.
ROWS = [
    ((520, 6), 3),
    ((130, 7), 7),
    ((130, 12), 3),
    ((40, 16), 1),
    ((9, 90), 6),
    ((5, 1000), 8),
    ((3, 1001), 8),
    ((5, 127), 9),
    ((2, 9300), 0),
    ((2, 9301), 0),
]


@pytest.mark.parametrize(("shape", "loads"), ROWS)
def test_short_rows_are_loaded_once_and_long_ones_looped_over(gpu_blocks, shape, loads):
    source = xp.explain(softmax(xp, put(sample(shape), gpu_blocks))).source
    if loads:
        assert (len(re.findall(r"load\w*\(", source)), source.count("tl.range(")) == (loads, 0)
    else:
        # Each pass over an odd row has a loop for its head, its body and its tail.
        assert source.count("tl.range(") == (9 if shape[1] % 2 else 3)


@pytest.mark.parametrize("shape", [shape for shape, _ in ROWS] + [(2, 5, 3, 130)])
@pytest.mark.parametrize("function", [softmax, layer_norm])
def test_row_kernels_give_the_bits_of_one_operation_at_a_time(on, shape, function):
    if len(shape) == 4:
        function = lambda xp, x: x / xp.sum(x * x, axis=(1, 3), keepdims=True)  # noqa: E731
    values = sample(shape)

    with xp.profile() as work:
        fused = fetch(function(xp, put(values, on)))

    assert work.kernels == 1
    np.testing.assert_allclose(fused, function(np, values.astype("float64")), rtol=1e-5, atol=1e-6)
    assert_same_bits(function(Unfused(), put(values, on)), fused)


class Unfused:
    """A namespace whose functions get stored operands and store their results."""

    def __getattr__(self, name):
        def call(x, **options):
            xp.evaluate(x)
            result = getattr(xp, name)(x, **options)
            xp.evaluate(result)
            return result

        return call


@pytest.mark.parametrize("shape", [(5, 100), (5, 101), (130, 12), (2, 9300), (2, 9301)])
def test_a_row_is_normalised_in_place(gpu_blocks, shape):
    values = sample(shape, "int64")
    x = put(values, gpu_blocks)
    with xp.profile() as work:
        x -= xp.max(x, axis=1, keepdims=True)
        xp.evaluate(x)
    assert work.kernels == 1
    assert_same_bits(x, values - values.max(1, keepdims=True))


# Rounding makes its result a fingerprint of the tree: of every grouping, and of the order within each merge.
FINGERPRINT = xp.Reducer(0.0, lambda state, x: state * 0.75 + x, lambda a, b: a * 1.0625 + b)


@pytest.mark.parametrize(
    "case", ["short columns", "odd rows", "everything, split", "few long columns", "runs"]
)
def test_the_tree_ignores_producer_siblings_and_alignment(on, case):
    shape, axis, _ = CASES[case]
    values = sample(shape)
    plain = fetch(xp.reduce(FINGERPRINT, put(values, on), axis=axis))

    halved = put(values.astype("float64")[::-1] / 2, on)
    made = xp.astype(halved[::-1] * 2, xp.float32)
    fused = xp.reduce(FINGERPRINT, made, axis=axis)
    xp.evaluate(fused, xp.max(made, axis=axis))
    misaligned = xp.reshape(put(np.append(np.float32(0), values), on)[1:], shape)

    assert_same_bits(fused, plain)
    assert_same_bits(xp.reduce(FINGERPRINT, misaligned, axis=axis), plain)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((9, 67), "float32"),
        ((9, 127), "float16"),
        ((5, 1002), "float32"),
        ((4, 1535), "float64"),
        ((4, 4095), "float32"),
        ((4, 32_767), "float32"),
        ((2, 3, 205), "float32"),
    ],
)
def test_rows_that_start_inside_a_vector_have_the_tree_of_aligned_ones(gpu_blocks, shape, dtype):
    values, count = sample(shape, dtype), shape[-1]
    padded = np.zeros((*shape[:-1], count + -count % 8), dtype)
    padded[..., :count] = values
    found = []
    for x in put(values, gpu_blocks), put(padded, gpu_blocks)[..., :count]:
        result = xp.reduce(FINGERPRINT, x, axis=-1)
        found.append(("turn_back(" in xp.explain(result).source, fetch(result)))
        assert_same_bits(xp.argmax(x, axis=-1), values.argmax(-1))
    assert [is_skewed for is_skewed, _ in found] == [True, False]
    assert_same_bits(found[0][1], found[1][1])


def test_a_flipped_operand_beside_rows_that_start_inside_a_vector(gpu_blocks):
    values, weights = sample((5, 101), "int32"), sample(100, "int32", seed=1)
    got = xp.max(put(values, gpu_blocks)[:, :100] * put(weights, gpu_blocks)[::-1], axis=1)
    assert "skew" in xp.explain(got).source
    assert_same_bits(got, (values[:, :100] * weights[::-1]).max(1))


@pytest.mark.parametrize(("stored", "count"), [(103, 101), (9303, 9301), (12, 8), (14, 10)])
def test_vectors_write_nothing_beside_their_rows(gpu_blocks, stored, count):
    values, weights = sample((5, stored), "int32"), sample(count, "int32", seed=1)
    x = put(values, gpu_blocks)
    rows = x[:, :count]
    rows -= xp.max(rows * put(weights, gpu_blocks), axis=1, keepdims=True)
    values[:, :count] -= (values[:, :count] * weights).max(1, keepdims=True)
    assert_same_bits(x, values)


@pytest.mark.parametrize("shape", [(40, 6), (9, 90), (5, 127), (2, 9300), (2, 9301)])
def test_a_row_kernel_has_the_tree_of_a_plain_reduction(on, shape):
    values = sample(shape)
    x = put(values, on)
    plain = fetch(xp.reduce(FINGERPRINT, x, axis=1, keepdims=True))
    row = x - xp.reduce(FINGERPRINT, x, axis=1, keepdims=True)
    assert kernels_in(row) == ["row_kernel"]
    assert_same_bits(row, values - plain)


@pytest.mark.parametrize("case", ["odd rows", "few long columns"])
def test_a_merge_may_branch_and_loop(on, case):
    shape, axis, _ = CASES[case]
    values = sample(shape, "int32") * 2.0**40
    modular = xp.Reducer(
        0.0, lambda total, x: (total + x) % 7.0, lambda a, b: (a * 2.0**900 + b * 2.0**900) % 7.0
    )
    # 2**900 leaves 1 when divided by 7.
    want = (values.astype("int64").sum(axis) % 7).astype("float64")
    assert_same_bits(xp.reduce(modular, put(values, on), axis=axis), want)


def test_the_tree_ignores_the_order_in_which_triton_passes_operands(gpu_blocks):
    x = put(sample((3, 200)), gpu_blocks)
    swapped = fetch(xp.reduce(FINGERPRINT, x, axis=1))
    interpreter.check_bounds(False)
    assert_same_bits(xp.reduce(FINGERPRINT, x, axis=1), swapped)


@pytest.mark.parametrize("geometry", [GpuGeometry(), HostGeometry()])
@pytest.mark.parametrize("walk", [Walk.INNER, Walk.OUTER, Walk.SCAN])
def test_trees_cover_every_element_in_few_enough_steps(geometry, walk):
    sizes = [size + odd for size in (16, 1 << 8, 1 << 14, 1 << 19, 1 << 27, 1 << 33) for odd in (-1, 0, 1)]
    for outputs in (1, 5, 255, 256, 1 << 20):
        for count in sizes:
            lanes, steps, splits = geometry.tree(walk, outputs, count)
            assert lanes * steps * (splits - 1) < count <= lanes * steps * splits
            # A scan in one phase carries its state through `merge`.
            assert steps <= (MOST_SCAN_STEPS if walk is Walk.SCAN and splits == 1 else MAX_STEPS)
            is_busy = count <= LIMITS.longest_lone_row or outputs >= LIMITS.fewest_long_rows
            if walk is Walk.INNER and is_busy and count <= LIMITS.longest_row:
                assert splits == 1
