"""What fuses, what is stored, and that neither shows in the values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shadowarray as xp
from benchmarks.workloads import WORKLOADS
from shadowarray._compiler import planner
from tests.support import kernels_of, peak_memory, sample

SEVERAL_KERNELS = {"column_zscore": 2, "nearest_distance": 2}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_is_right_and_fused(fusing_device, name, dtype):
    function, make_inputs = WORKLOADS[name]
    inputs = [
        a.astype(dtype) if a.dtype.kind == "f" else a for a in make_inputs(np.random.default_rng(0), 1 << 14)
    ]
    got, want = function(xp, *(xp.asarray(a, copy=True) for a in inputs)), function(np, *inputs)
    got, want = (each if isinstance(each, tuple) else (each,) for each in (got, want))

    assert kernels_of(*got) == SEVERAL_KERNELS.get(name, 1)
    for ours, theirs in zip(got, want):
        assert ours.dtype == theirs.dtype
        assert_allclose(
            ours, theirs, rtol=2e-4 if dtype is np.float32 else 1e-11, atol=np.finfo(dtype).eps * 50
        )


def test_softmax_is_one_kernel_while_its_parts_are_still_named(fusing_device):
    a, x = sample(20, 1000)
    e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    y = e / xp.sum(e, axis=1, keepdims=True)

    assert kernels_of(y) == 1
    assert kernels_of(e) == 0
    assert_allclose(y, np.exp(a) / np.exp(a).sum(axis=1, keepdims=True), rtol=1e-14)


def test_flip_fuses(fusing_device):
    (a, x), (b, y) = sample(37, 53), sample(37, 53, seed=1)
    result = xp.flip(x, axis=1) * y + 2.5 * x

    assert kernels_of(result) == 1
    assert_array_equal(result, a[:, ::-1] * b + 2.5 * a)


def test_distance_is_one_kernel_with_no_temporary(fusing_device):
    (a, x), (b, y) = sample(300, 700), sample(300, 700, seed=1)
    distance = xp.sqrt(xp.sum((x - y) ** 2, axis=1))

    assert xp.explain(distance).bytes_written == 300 * 8
    assert kernels_of(distance) == 1
    assert_allclose(distance, np.linalg.norm(a - b, axis=1), rtol=1e-14)


def test_a_chain_allocates_only_its_result():
    (_, x), (_, y) = sample(2000, 1000), sample(2000, 1000, seed=1)
    xp.evaluate(xp.sqrt(xp.sum((x - y) ** 2, axis=1)))
    with peak_memory() as peak:
        xp.evaluate(xp.sqrt(xp.sum((x - y) ** 2, axis=1)))
    assert peak.bytes < x.nbytes / 50


def test_views_of_a_pending_value_move_no_data(fusing_device):
    (a, x), (b, bias) = sample(6, 10, 12), sample(12)
    result = xp.reshape(xp.permute_dims(x + bias, (2, 0, 1))[::-2, 1:], (6, 2, 25)) * 3

    assert kernels_of(result) == 1
    assert_array_equal(result, (a + b).transpose(2, 0, 1)[::-2, 1:].reshape(6, 2, 25) * 3)


def test_sibling_reductions_share_a_pass(fusing_device):
    a, x = sample(600, 40)
    results = [xp.mean(x, axis=0), xp.max(x, axis=0), xp.std(x * 2, axis=0)]

    assert kernels_of(*results) == 1
    assert_allclose(xp.stack(results), [a.mean(0), a.max(0), (a * 2).std(0)], rtol=1e-12)


def test_three_wide_rows_normalise_in_one_kernel():
    a, x = sample(20_000, 3)
    result = x / xp.sqrt(xp.sum(x * x, axis=1, keepdims=True))

    assert kernels_of(result) == 1
    assert_allclose(result, a / np.linalg.norm(a, axis=1, keepdims=True), rtol=1e-15)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda x: (lambda e: e[1:] + e[:-1])(xp.exp(x)), "several index maps"),
        (lambda x: x * xp.exp(x[0]), "about to be broadcast"),
        (lambda x: x - xp.mean(x, axis=0), "about to be broadcast"),
        (lambda x: xp.sum(xp.max(x, axis=1)), "inside another"),
    ],
)
def test_every_cut_has_its_reason(fusing_device, build, reason):
    _, x = sample(40, 50)
    result = build(x)
    with xp.profile() as work:
        plan = xp.explain(result)

    assert (work.kernels, work.compiles) == (0, 0)
    assert reason in str(plan)
    assert plan.kernels == kernels_of(result) == 2


def test_explain_shows_traffic_and_source(fusing_device):
    _, x = sample(100, 30, dtype=np.float32)
    plan = xp.explain(xp.sum(x * x, axis=0))

    assert (plan.bytes_read, plan.bytes_written) == (12_000, 120)
    assert ("fmul" if fusing_device in ("cpu", "simulated-gpu") else "tl.load") in plan.source
    assert "<table>" in plan._repr_html_()
    assert xp.explain(x).kernels == 0


def test_one_element_does_not_compute_the_whole():
    a, x = sample(500, 400)
    pending = xp.exp(x) * 2
    with peak_memory() as peak:
        assert float(pending[3, 7]) == pytest.approx(np.exp(a[3, 7]) * 2, rel=1e-15)

    assert peak.bytes < x.nbytes / 2
    assert xp.explain(pending).kernels == 1


def test_reading_every_element_soon_computes_the_whole():
    a, x = sample(20_000)
    pending = x * 2
    with xp.profile() as work:
        values = [float(pending[i]) for i in range(500)]

    assert values == list(a[:500] * 2)
    assert work.kernels < 20


def test_a_value_that_keeps_being_recomputed_is_stored():
    a, x = sample(20_000)
    with xp.profile() as work:
        for _ in range(200):
            x, a = x * 0.5 + 1, a * 0.5 + 1
            assert float(xp.max(x)) == a.max()
    assert work.kernels == 200
    assert work.compiles <= 6


@pytest.mark.parametrize(
    "shape", [(7,), (3, 9), (5, 3, 4), (40, 130), (2, 9000), (1100, 21), (30, 2, 70), (11, 4200)]
)
@pytest.mark.parametrize("reduction", [xp.sum, xp.prod, xp.var])
def test_a_reduction_has_the_same_bits_fused_or_not(fusing_device, shape, reduction):
    _, x = sample(*shape[::-1])
    for axis in (0, -1, None, tuple(range(1, len(shape)))):
        fused = reduction(1 + x.T / 64, axis=axis, keepdims=True)
        as_row = 0 * x.T + reduction(1 + x.T / 64, axis=axis, keepdims=True)
        stored = 1 + x.T / 64
        xp.evaluate(stored)
        want = np.asarray(reduction(stored, axis=axis, keepdims=True))

        assert_array_equal(fused, want)
        assert_array_equal(as_row, np.broadcast_to(want, shape))


@pytest.mark.parametrize("shape", [(1 << 20,), (3, 300_001), (70_001, 33), (700, 1500)])
def test_results_do_not_depend_on_the_thread_count(shape):
    _, x = sample(*shape)
    results = []
    for threads in (1, 2, 7):
        xp.set_num_threads(threads)
        results.append(
            [np.asarray(f(xp.sin(x), axis=axis)) for f in (xp.sum, xp.std) for axis in (0, -1, None)]
        )
    for other in results[1:]:
        for got, want in zip(other, results[0]):
            assert_array_equal(got, want)


def test_small_and_large_arrays_get_the_same_bits():
    a, x = sample(20_000, dtype=np.float32)
    with xp.profile() as work:
        small = xp.exp(x[:10])
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert_array_equal(small, np.asarray(xp.exp(x))[:10])
    with xp.profile() as work:
        assert_array_equal(x[:10] + x[:10], a[:10] * 2)
    assert (work.kernels, work.fallbacks) == (0, 1)


def test_fusion_off_is_plain_numpy():
    xp.set_fusion("off")
    a, x = sample(200, 300)
    with xp.profile() as work:
        result = xp.sum(xp.exp(x) * 2, axis=0)

    assert (work.kernels, work.fallbacks) == (0, 3)
    assert "fallback" in str(work)
    assert_array_equal(result, np.sum(np.exp(a) * 2, axis=0))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("step", [1, -1, 3, -2])
def test_every_tail_length_touches_only_its_own_elements(dtype, step):
    xp.set_fusion("always")
    for size in [*range(2, 20), 31, 33, 63, 65]:
        a = (np.arange(3 * size + 8) % 100).astype(dtype)
        x = xp.asarray(a, copy=True)
        for array in (a, x):
            array[4:-4][::step][:size] += array[4:-4][::step][:size]
        assert_array_equal(x, a)


def test_a_loop_of_normalisations_is_planned_in_few_rounds(monkeypatch):
    rounds, merged = [], planner._Planner.merged
    monkeypatch.setattr(planner._Planner, "merged", lambda self: rounds.append(self) or merged(self))
    a = sample(70, 90)[0] ** 2
    x = xp.asarray(a, copy=True)
    for axis in [0, 1] * 11:
        a, x = a / a.sum(axis, keepdims=True), x / xp.sum(x, axis=axis, keepdims=True)
    assert kernels_of(x) <= 23
    assert 1 <= len(rounds) <= 3
    np.testing.assert_allclose(np.asarray(x), a, rtol=1e-13)
