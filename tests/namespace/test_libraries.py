"""The drop-in namespace's arrays in other libraries."""

import warnings

import dask.array as da
import einops
import numpy as np
import opt_einsum
import pytest
import xarray as xr

import shadowarray as xp
import shadowarray.numpy as snp
from tests.comparing import sample
from tests.integrations import test_dask, test_xarray
from tests.support import run_python


def assert_close(found, expected):
    """A library may make an ndarray of one of NumPy's scalars."""
    assert type(found) is snp.ndarray or not expected.ndim
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-14, atol=1e-14, strict=True)


@pytest.mark.parametrize("expression", test_xarray.EXPRESSIONS)
@pytest.mark.filterwarnings("ignore:.*encountered")
def test_xarray_keeps_our_type_and_equals_numpy(expression):
    values = sample((12, 3), nans=True)
    found, expected = (
        eval(expression, {"np": np, "xr": xr, "points": test_xarray.points, "a": test_xarray.labelled(x)})
        for x in (snp.array(values), values)
    )
    assert found.dims == expected.dims
    assert_close(found.data, np.asarray(expected.data))


@pytest.mark.parametrize("ns", [xp, snp], ids=["standard", "drop-in"])
@pytest.mark.parametrize("pattern", ["ij,jk,kl->li", "ij,ij,ij->j", "ij,kj,kk->i"])
def test_opt_einsum_keeps_the_class_of_its_operands(ns, pattern):
    values = sample((5, 5))
    x = ns.asarray(values)
    found = opt_einsum.contract(pattern, x, x, x)
    assert type(found) is type(x)
    np.testing.assert_allclose(np.asarray(found), np.einsum(pattern, values, values, values), atol=1e-13)


@pytest.mark.parametrize("use_opt_einsum", [False, True])
def test_xarrays_dot_keeps_our_type_with_either_einsum(use_opt_einsum):
    values = sample((12, 3))
    a = test_xarray.labelled(snp.array(values))
    with xr.set_options(use_opt_einsum=use_opt_einsum):
        assert_close(xr.dot(a, a, dim="t").data, (values * values).sum(0))


def test_a_chain_in_xarray_is_one_kernel():
    a = test_xarray.labelled(snp.array(sample((30_000, 3), nans=True)))
    with xp.profile() as work:
        xp.evaluate(snp.exp(a.where(a > 0) * 2).mean("t").data)
    assert work.kernels == 1


@pytest.mark.parametrize("expression", test_dask.EXPRESSIONS)
def test_dask_keeps_our_type_and_equals_numpy(expression):
    values = sample((8, 12))
    with warnings.catch_warnings(action="ignore"):
        found, expected = (
            eval(expression, {"da": da, "np": np, "x": x, "d": da.from_array(x, chunks=(4, 6))}).compute()
            for x in (snp.array(values), values)
        )
    # Dask finds positions with records, which are NumPy's.
    assert_close(snp.array(found) if "argmin" in expression else found, np.asarray(expected))


def test_einops_keeps_our_type_and_equals_numpy():
    values = sample((4, 6))
    found, expected = (
        einops.reduce([x, x], "n (h 2) w -> w h n", "mean") for x in (snp.array(values), values)
    )
    assert_close(found, expected)


@pytest.mark.parametrize("dispatch", [False, True], ids=["plain", "array_api"])
def test_scipy_and_scikit_learn_give_numpys_results(dispatch):
    script = f"""
        import numpy, sklearn.metrics, shadowarray.numpy
        from scipy import integrate, ndimage, optimize, special, stats
        from sklearn import cluster, linear_model, metrics, preprocessing
        sklearn.set_config(array_api_dispatch={dispatch})

        def results(np):
            rng = np.random.default_rng(0)
            x, y = rng.normal(size=(60, 3)), rng.integers(0, 2, 60)
            with sklearn.config_context(array_api_dispatch=False):  # Which KMeans does not support.
                centres = cluster.KMeans(2, random_state=np.random.RandomState(0)).fit(x).cluster_centers_
            return [
                special.erf(x), special.softmax(x, 1), stats.zscore(x[:, 0]), stats.ttest_ind(x[:, 0], x[:, 1]).pvalue,
                stats.norm.rvs(size=3, random_state=rng), ndimage.gaussian_filter(x, 1),
                optimize.minimize(lambda p: np.sum((p - x[0]) ** 2), np.zeros(3), jac=lambda p: 2 * (p - x[0])).x,
                integrate.solve_ivp(lambda t, p: np.array([p[1], -p[0]]), (0, 1), np.ones(2)).y,
                preprocessing.StandardScaler().fit_transform(x), linear_model.Ridge(solver="svd").fit(x, y).predict(x),
                metrics.roc_auc_score(y, x[:, 0]), centres,
                metrics.average_precision_score(x > 0, x[::-1], sample_weight=np.abs(x[:, 0]), average="weighted"),
            ]

        for ours, theirs in zip(results(shadowarray.numpy), results(numpy), strict=True):
            numpy.testing.assert_allclose(numpy.asarray(ours), theirs, rtol=1e-11, atol=1e-13)
        print("equal")
    """
    assert run_python(script, **({"SCIPY_ARRAY_API": 1} if dispatch else {})) == "equal\n"
