import numpy as np
import pytest

import shadowarray as xp
from tests.backends.triton.support import assert_same_bits, assert_within_ulps, put, sample

# A shape, the axis to scan, and whether a GPU splits it between programs.
CASES = {
    "one element": ((5, 1), 1, False),
    "short rows": ((150, 7), 1, False),
    "rows": ((9, 301), 1, False),
    "columns": ((70, 68), 0, False),
    "middle axis": ((3, 40, 5), 1, False),
    "one long row": ((17_001,), 0, True),
    "few long columns": ((2100, 4), 0, True),
}


@pytest.mark.parametrize("case", CASES)
def test_every_prefix_is_exact(on, case):
    shape, axis, _ = CASES[case]
    values = sample(shape, "int64")
    with xp.profile() as work:
        got = xp.cumulative_sum(xp.flip(put(values, on), axis=axis) * 3, axis=axis)
        assert_same_bits(got, np.cumsum(np.flip(values, axis) * 3, axis))
    assert (work.kernels, work.fallbacks) == (1, 0)


@pytest.mark.parametrize("case", CASES)
def test_few_long_rows_are_split_between_programs(gpu_blocks, case):
    shape, axis, splits = CASES[case]
    source = xp.explain(xp.cumulative_sum(put(sample(shape), gpu_blocks), axis=axis)).source
    assert ("totals_kernel" in source) == splits


@pytest.mark.parametrize("case", ["rows", "columns", "one long row"])
def test_running_sums_are_within_one_ulp(on, case):
    shape, axis, _ = CASES[case]
    # On this grid every running sum is exact in long double, and few are in float64.
    values = np.round((sample(shape, "float64") + 3) * 2.0**46)
    assert_within_ulps(
        xp.cumulative_sum(put(values, on), axis=axis), values.astype(np.longdouble).cumsum(axis), 1
    )


def test_products_round_alike_along_dense_and_strided_axes(on):
    values = 1 + sample((5, 150), "complex128") / 50
    dense = xp.cumulative_prod(put(values, on), axis=1)
    strided = xp.cumulative_prod(put(np.ascontiguousarray(values.T), on), axis=0)
    xp.evaluate(dense, strided)
    assert_same_bits(strided.T, dense)
    np.testing.assert_allclose(dense.to_device("cpu"), np.cumprod(values, 1), rtol=1e-13)
