"""The default tolerance of `matrix_rank` and `pinv` for halves, which no library has a rule for."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp


@pytest.mark.parametrize(("dtype", "side"), [(xp.bfloat16, 128), (xp.float16, 1024)])
def test_a_long_half_matrix_keeps_its_rank(dtype, side):
    x = xp.eye(2, side, dtype=dtype)
    assert int(xp.linalg.matrix_rank(x)) == 2
    assert_array_equal(xp.astype(xp.linalg.pinv(x), xp.float64), np.eye(side, 2))


@pytest.mark.parametrize("dtype", [xp.bfloat16, xp.float16])
@pytest.mark.parametrize("side", [4, 200])
def test_rounding_to_a_half_adds_no_rank(dtype, side):
    left, right = np.random.default_rng(0).standard_normal((2, side, 2))
    assert int(xp.linalg.matrix_rank(xp.asarray(left @ right.T, dtype=dtype))) == 2
