"""Checks the benchmark's library calls. It runs alone, since SciPy reads SCIPY_ARRAY_API on import."""

import sys

import numpy as np
import sklearn
from scipy import special, stats
from sklearn import metrics, naive_bayes

import shadowarray as xp
from benchmarks.workloads import LIBRARY_CALLS


def flattened(result):
    return [part for each in result for part in flattened(each)] if isinstance(result, tuple) else [result]


def check(call):
    rng = np.random.default_rng(0)
    inputs = {
        **{name: rng.standard_normal((300, 200)) for name in "XY"},
        **{name: rng.uniform(0.01, 1, (300, 200)) for name in "PQ"},
        **{name: rng.uniform(0.1, 9, 50_000) for name in "ab"},
        "Z": rng.standard_normal((20_000, 10)),
        "y": rng.integers(0, 10, 20_000),
    }
    libraries = {"special": special, "stats": stats, "metrics": metrics, "naive_bayes": naive_bayes}
    expected = flattened(eval(call, libraries | inputs))
    arrays = {name: xp.asarray(values, copy=True) for name, values in inputs.items()}
    with sklearn.config_context(array_api_dispatch=True), xp.profile() as work:
        found = flattened(eval(call, libraries | arrays))
        for ours, theirs in zip(found, expected, strict=True):
            assert type(ours) is xp.Array or type(ours) is type(theirs) is float, type(ours)
            np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-11, atol=1e-13)
    assert work.kernels > 0


if __name__ == "__main__":
    for call in LIBRARY_CALLS:
        print(call, file=sys.stderr)
        check(call)
    print(len(LIBRARY_CALLS))
