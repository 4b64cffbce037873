"""The cheaper reducers keep the bounds and the special values of those they replace."""

import numpy as np
import pytest
from triton.backends.compiler import GPUTarget

import shadowarray as xp
from shadowarray._backends.devices import backend_for
from shadowarray._backends.triton.backend import TritonBackend
from shadowarray._backends.triton.geometry import Card, GpuGeometry, Tree
from shadowarray._ir import dtypes
from shadowarray._ir.reduction import MAX_STEPS
from tests.backends.triton.support import assert_same_bits, assert_within_ulps, fetch, put, sample

CONSUMER = Card(has_slow_float64=True)


@pytest.fixture
def with_geometry(gpu_blocks, install):
    def installed(geometry):
        old = backend_for(gpu_blocks, "with_geometry")
        return install(TritonBackend(old.name, old.torch_device, old.engine, geometry))

    return installed


@pytest.mark.parametrize(
    ("target", "card"),
    [
        *((GPUTarget("cuda", arch, 32), Card()) for arch in (80, 90, 100)),
        *((GPUTarget("cuda", arch, 32), CONSUMER) for arch in (75, 86, 89, 103, 120)),
        (GPUTarget("hip", "gfx942", 64), Card(warp_size=64, takes_ptx=False)),
        (GPUTarget("hip", "gfx1100", 32), CONSUMER._replace(takes_ptx=False)),
    ],
)
def test_which_cards_have_slow_float64(target, card):
    assert Card.of(target) == card


def hard_rows(count):
    """Large means, outliers first and last, and every magnitude from subnormal to the largest."""
    noise, largest = sample(count, "float64"), float(np.finfo("float32").max)
    first, last = np.arange(count) == 0, np.arange(count) == count - 1
    rows = [
        *(noise * scale for scale in (1, 1e-43, 1e-30, 1e-19, 1e18, 1e30)),
        *(noise + mean for mean in (1e3, 1e7)),
        np.where(first, 1234.567, 1e-4 / 3),
        np.where(last, 1 + 2.0**-23, 1),
        np.where(first, 1 - 2.0**-24, 1),
        np.where(last, 1e25, noise * 1e-25),
        np.sign(noise) * largest,
        np.where(first, largest / 2, largest),
        np.geomspace(1e-38, 1e38, count),
        np.geomspace(1e19, 1e-19, count),
        np.full(count, 0.1),
        np.zeros(count),
    ]
    return np.array(rows).astype("float32")


def check_variance(values, axis, device):
    wide = values.astype(np.longdouble)
    exact = (wide - wide.take([0], axis)).var(axis)
    x = put(values, device)
    deviation, variance = xp.std(x, axis=axis), xp.var(x, axis=axis)
    assert "restore" in xp.explain(variance).source
    assert_within_ulps(deviation, np.sqrt(exact), 2)
    fits = exact < np.finfo("float32").max
    variance = fetch(variance)
    assert_within_ulps(put(variance[fits], "cpu"), exact[fits], 2)
    assert np.isposinf(variance[~fits]).all() and not variance[exact == 0].any()


@pytest.mark.parametrize(("count", "axis"), [(7, 1), (100, 1), (301, 1), (300, 0)])
def test_variance_in_pairs_is_within_two_ulps(with_geometry, count, axis):
    values = hard_rows(count)
    check_variance(values if axis else values.T.copy(), axis, with_geometry(GpuGeometry(CONSUMER)))


def test_variance_in_pairs_survives_the_longest_run_of_steps(with_geometry):
    class OneLane(GpuGeometry):
        def tree(self, walk, outputs, count):
            return Tree(1, MAX_STEPS, 1)

    check_variance(hard_rows(MAX_STEPS).T.copy(), 0, with_geometry(OneLane(CONSUMER)))


@pytest.mark.parametrize("dtype", [dtypes.float32, *dtypes.HALVES], ids=str)
def test_variance_in_pairs_of_what_is_not_finite_is_nan(with_geometry, dtype):
    values = np.tile(np.arange(20) % 2, (7, 1)).astype(dtype)
    for row, special in enumerate([np.inf, -np.inf, np.nan] * 2):
        values[row, -(row // 3)] = special
    got = xp.var(put(values, with_geometry(GpuGeometry(CONSUMER))), axis=1)
    assert_same_bits(got, np.array([np.nan] * 6 + [0.25], dtype))


@pytest.mark.parametrize(("shape", "axis"), [((3, 700), 1), ((130, 64), 0), ((17_002,), 0)])
def test_float32_running_sums_are_within_one_ulp_when_they_cancel(on, shape, axis):
    values = np.moveaxis(sample(shape, "float64") / 1e3 + 1e-2, axis, -1)
    values += 400 * (-1) ** np.arange(shape[axis])
    values = np.ascontiguousarray(np.moveaxis(values, -1, axis), "float32")
    exact = values.astype(np.longdouble).cumsum(axis)
    assert 3e4 < (np.abs(values).cumsum(axis) / np.abs(exact)).max() < 1e5
    assert_within_ulps(xp.cumulative_sum(put(values, on), axis=axis), exact, 1)


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_narrow_running_sums_keep_zeros_and_infinities(on, dtype):
    values = np.array([-0.0, -0.0, 2, -2, np.inf, 1, -np.inf, 1], dtype)
    with np.errstate(invalid="ignore"):
        assert_same_bits(xp.cumulative_sum(put(values, on)), np.cumsum(values))


def test_extremes_order_zeros_and_pass_on_nan(on):
    values = np.zeros((5, 40), "float32")
    values[0, 7], values[1], values[1, 30], values[2], values[3, 39] = -0.0, -0.0, 0.0, -0.0, np.nan
    x = put(values, on)
    assert_same_bits(xp.max(x, axis=1), np.array([0.0, 0.0, -0.0, np.nan, 0.0], "float32"))
    assert_same_bits(xp.min(x, axis=1), np.array([-0.0, -0.0, -0.0, np.nan, 0.0], "float32"))
