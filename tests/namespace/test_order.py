"""Conversions, and functions that NumPy begins with a copy, lay their results out as NumPy does."""

import itertools

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.namespace.comparing import assert_agrees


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


FOLDS = [
    "count_nonzero",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


@pytest.mark.parametrize(
    "call", [*(f"{name}(x, 1)" for name in FOLDS), "roll(x, 1, 1)", "roll(x, 1)", "tile(x, 1)", "tile(x, 2)"]
)
def test_a_result_of_a_broadcast_array_has_numpys_strides(call):
    xp.set_fusion("always")
    for key, dtype in itertools.product(["None", ":, None"], "?id"):
        values = (np.arange(27).reshape(3, 3, 3) % 4).astype(dtype)
        assert_agrees(f"x = np.broadcast_to(v[{key}], (3, 3, 3, 3)); np.{call}", {"v": values}, exact=False)
