"""A conversion lays its result out as NumPy does."""

import itertools

import numpy as np
import pytest

import shadowarray.numpy as snp


@pytest.mark.parametrize("order", "CFAaK")
@pytest.mark.parametrize("call", ["np.array(x, t, order=o)", "np.asarray(x, t, o)", "x.astype(t, o)"])
def test_a_conversion_has_numpys_strides(call, order):
    values = np.arange(60.0).reshape(3, 4, 5)
    for view, dtype in itertools.product(["x", "x.T", "x.T[::2]", "x.transpose(1, 2, 0)"], "df"):
        got, want = (
            eval(call, {"np": ns, "x": eval(view, {"x": ns.array(values)}), "t": dtype, "o": order})
            for ns in (snp, np)
        )
        assert got.strides == want.strides, (view, dtype)
        np.testing.assert_array_equal(got, want)
