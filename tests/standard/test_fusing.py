"""The standard's functions that must fuse are one kernel with what comes before and after them."""

import numpy as np
import pytest

import shadowarray as xp
from tests.support import kernels_of, peak_memory, sample

ONE_KERNEL = {
    "arange": lambda xp, x: x + xp.arange(0.0, 4.0, 0.1),
    "linspace": lambda xp, x: x[0] * xp.linspace(0, 1, 40),
    "full": lambda xp, x: x + xp.full_like(x, 3) * xp.ones(40) - xp.zeros((30, 1)),
    "eye": lambda xp, x: x + xp.eye(30, 40, k=2),
    "tril": lambda xp, x: xp.tril(x * 2, k=1) - xp.triu(x),
    "meshgrid": lambda xp, x: xp.subtract(*xp.meshgrid(x[0], x[:, 0])),
    "clip": lambda xp, x: xp.clip(x * 2, -1, 1),
    "concat": lambda xp, x: xp.concat([x + 1, x * 2], axis=1) * 3,
    "stack": lambda xp, x: xp.stack([x + 1, x * 2, x]) * 3,
    "roll": lambda xp, x: xp.roll(x, 1, axis=0) + xp.roll(x, (-1, 2), axis=(0, 1)) + xp.roll(x, 7),
    "tile": lambda xp, x: xp.tile(x, (2, 3)) + 1,
    "repeat": lambda xp, x: xp.repeat(x, 3, axis=1) + 1,
    "diff": lambda xp, x: xp.diff(x, axis=0, prepend=0.0) * 2,
    "views": lambda xp, x: xp.squeeze(xp.moveaxis(xp.expand_dims(x + 1, 0), 0, 2), axis=2) * 2,
    "count_nonzero": lambda xp, x: xp.count_nonzero(x > 0, axis=1) + 1,
    "argmax": lambda xp, x: xp.argmax(x * x, axis=1),
    "any": lambda xp, x: xp.any(x > 2, axis=0),
}
GATHERS = {
    "take": lambda xp, x, at: xp.take(x + 1, at[0], axis=1) * 2,
    "take_along_axis": lambda xp, x, at: xp.take_along_axis(x + 1, at, axis=1) * 2,
    "subscript": lambda xp, x, at: (x + 1)[at, at[0]] * 2,
}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_one_kernel(fusing_device, name):
    values, x = sample(30, 40)
    with xp.profile() as recording:
        result = ONE_KERNEL[name](xp, x)
    assert recording.kernels == recording.fallbacks == 0
    assert kernels_of(result) == 1
    np.testing.assert_array_equal(np.asarray(result), ONE_KERNEL[name](np, values))


@pytest.mark.parametrize("name", GATHERS)
def test_a_checked_read_is_one_kernel(fusing_device, name):
    values, x = sample(30, 40)
    positions = np.random.default_rng(0).integers(-30, 30, (30, 8), np.int8)
    result = GATHERS[name](xp, x, xp.asarray(positions, copy=True))
    assert kernels_of(result) == 1
    np.testing.assert_array_equal(np.asarray(result), GATHERS[name](np, values, positions))


def test_writes_through_a_mask_leave_the_target_pending(fusing_device):
    def program(x, row):
        y = x * 2
        y[y < 0] = 0.5
        y[x[:, 0] > 0] = row
        y[:, x[0] > 1] = x[0, 0]
        return y

    (values, x), (row_values, row) = sample(30, 40), sample(40)
    with xp.profile() as recording:
        result = program(x, row)
    assert recording.kernels == recording.fallbacks == 0
    assert kernels_of(result) == 1
    np.testing.assert_array_equal(np.asarray(result), program(values, row_values))


def test_new_arrays_that_only_feed_a_sum_take_no_memory():
    count = 1 << 21

    def total():
        return float(xp.sum(xp.roll(xp.arange(count), 5) * xp.tile(xp.ones(4), (count // 4,))))

    total()
    with peak_memory() as peak:
        assert total() == count * (count - 1) / 2
    assert peak.bytes < count


def test_small_work_on_the_cpu_runs_no_kernel():
    with xp.profile() as work:
        x = xp.linspace(0, 1, 50) + xp.zeros(50) + xp.arange(50)
        x[x > 3] = x[x > 3] + 1
        x[[1, 2]] = 0
        xp.evaluate(xp.concat([x, xp.sort(x)]), xp.take(x, [3]), xp.unique_all(x))
    assert work.kernels == 0
