"""Histograms have NumPy's bits, most of all for values at and beside an edge."""

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.comparing import sample
from tests.namespace.comparing import assert_agrees

CALLS = [
    "np.histogram(x)", "np.histogram(x, 1000)", "np.histogram(x, 1)", "np.histogram(x, 70, (-1, 2.5))",
    "np.histogram(x, 70, (np.float64(-0.1), 0.7))", "np.histogram(x, 70, weights=w)",
    "np.histogram(x, 7, (0, 1), True, w)", "np.histogram(x.reshape(7, -1).T, 70, weights=w.reshape(7, -1).T)",
    "np.histogram(x * 0)", "np.histogram(x + 1000, 700)", "np.histogram(x * 1e-42, 7)", "np.histogram(x * 1e38, 7)",
    "x[5] = np.nan; x[6] = np.inf; np.histogram(x, 70, (-3, 3))", "x[5] = np.nan; np.histogram(x)",
    "np.histogram(x, 70, density=True)",
    "np.histogram(x, 0)", "np.histogram(x, 5, (2, 1))", "np.histogram(x, weights=w[1:])",
]  # fmt: skip


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("code", CALLS)
def test_agrees_with_numpy(code, dtype):
    spans = [(-3, 3, 71), (-3, 3, 1001), (-1, 2.5, 71), (-0.1, 0.7, 71)]
    edges = np.concatenate([np.linspace(*span, dtype=dtype) for span in spans])
    x = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 3), sample(140_000, dtype)])[
        :140_000
    ]
    assert_agrees(code, {"x": x, "w": sample(140_000, dtype, seed=1)}, raises=None)


def test_a_kernel_finds_the_bins():
    x = snp.array(sample(1 << 17))
    with xp.profile() as work:
        snp.histogram(x, 50, (0, 1))
    assert work.kernels == 2
