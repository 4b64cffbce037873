import numpy as np
import pytest
import xarray as xr

import shadowarray as xp
from tests.comparing import assert_same, ours, sample

EXPRESSIONS = [
    "a * 2 + a.isel(t=0) ** 2", "np.exp(a) - np.float32(1)", "a + a.isel(t=slice(2, 9))", "-a > a.T",
    "abs(a).round()", "a.sum('t')", "a.sum(min_count=3)", "a.prod('x')", "a.mean(['t', 'x'])",
    "a.std('t', ddof=1)", "a.var('x')", "a.max('t')", "a.min()", "a.median('t')", "a.count('t')",
    "a.argmax('t')", "a.cumsum('t')", "a.cumprod('x')", "a.sum('x', skipna=False)",
    "a.mean('x', skipna=False)", "a.std('x', skipna=False)", "a.var('x', skipna=False)",
    "a.max('x', skipna=False)", "a.median('x', skipna=False)", "a.cumsum('x', skipna=False)",
    "a.cumprod('x', skipna=False)", "a.argmin('x', skipna=False)", "(a > 0).any('t')", "(a > 0).var('t')",
    "a.quantile([0.25, 0.5], 't')", "a.quantile(0.5, 'x', skipna=False)", "a.groupby('season').mean()",
    "a.groupby('season').sum()", "a.groupby('season') - a.groupby('season').max()", "a.rolling(t=3).mean()",
    "a.rolling(t=4, center=True, min_periods=1).sum()", "a.rolling(t=3, x=2).max()",
    "a.rolling(t=5, min_periods=2).std()", "a.rolling(t=2).construct('window')", "a.coarsen(t=3).mean()",
    "a.where(a > 0)", "a.where(a.t > 3, -1)", "xr.where(a > 0, a, 0)", "a.fillna(0)", "a.clip(-1, 1)",
    "a.isnull()", "a.dropna('t')", "a.sel(t=[3, 1])", "a.sortby('season')", "a.shift(t=2)", "a.roll(x=1)",
    "a.diff('t')", "a.pad(x=1, mode='edge')", "a.stack(z=['t', 'x'])", "a.stack(z=['t', 'x']).unstack()",
    "a.expand_dims(y=2)", "xr.concat([a, a], 'y')", "xr.dot(a.fillna(0), a.fillna(1), dim='t')",
    "a.weighted(a.fillna(0) ** 2).mean('t')", "a.reindex(t=[1, 99])", "a.astype('float32').copy()",
    "a.differentiate('t')", "a.integrate('t')", "a.to_dataset(name='v').mean('t')['v']",
    "a.chunk(t=5).mean('t').compute()", "xr.zeros_like(a)", "a.isel(t=points([4, 0]), x=points([2, 1]))",
    "a.isel(t=a.argmax('t'))", "a.isel(a.argmax(...))", "a.isel(t=a.data[:, 0] > 0)", "a[a.data[:, 0].argmax()]",
    "a.idxmax('t')",
]  # fmt: skip


def points(positions):
    return xr.DataArray(positions, dims="point")


def labelled(data):
    steps = np.arange(data.shape[0])
    return xr.DataArray(data, dims=["t", "x"], coords={"t": steps, "season": ("t", steps % 3)})


@pytest.mark.parametrize("expression", EXPRESSIONS)
@pytest.mark.parametrize("mode", ["auto", "always"])
@pytest.mark.filterwarnings("ignore:.*encountered")
def test_keeps_our_type_and_equals_numpy(expression, mode):
    xp.set_fusion(mode)
    values = sample((12, 3), nans=True)
    found, expected = (
        eval(expression, {"np": np, "xr": xr, "points": points, "a": labelled(x)})
        for x in (ours(values), values)
    )
    assert found.dims == expected.dims
    assert_same(found.data, np.asarray(expected.data))


def test_a_chain_is_one_kernel(fusing_device):
    values = sample((12, 3), nans=True)

    def chain(a):
        return np.exp(a.where(a > 0) * 2).mean("t").data

    a = labelled(ours(values))
    with xp.profile() as work:
        found = chain(a)
        xp.evaluate(found)
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert_same(found, chain(labelled(values)))


def test_assignment_and_printing():
    a = labelled(xp.zeros((4, 2)))
    a.loc[{"t": 1}] = 5
    a += 1
    assert a.data[:, 0].tolist() == [1, 6, 1, 1]
    assert "Array([[1., 1.]," in repr(a)


@pytest.mark.parametrize(
    "expression",
    [
        "dated.idxmax('t')", "dated.t.where(dated > 0)", "xr.where(a > 0, 'wet', 'dry')", "a.where(a > 0, None)",
        "(a > 0).shift(t=1)", "(a > 0).astype(str)", "xr.full_like(a, 'z', dtype='U1')",
        "a.fillna(0).polyfit('t', 1).polyfit_coefficients.round(9)",
    ],
)  # fmt: skip
def test_results_that_are_numpys(expression, fusion_mode):
    values, days = sample((12, 3), nans=True), np.datetime64("2020-01-01", "s") + np.arange(12) * 86_400
    found, expected = (
        eval(expression, {"xr": xr, "a": labelled(x), "dated": labelled(x).assign_coords(t=days)})
        for x in (ours(values), values)
    )
    assert (found.dims, found.dtype) == (expected.dims, expected.dtype)
    assert repr(found.values.tolist()) == repr(expected.values.tolist())


@pytest.mark.parametrize(
    "key", ["[0, 3], [0, 2]", "points([0, 3]), points([0, 2])", "1, [2, 0]", "a.data[:, 0] > 0, [1]"]
)
def test_assignment_by_arrays(key, device):
    values = sample((12, 3))
    found, expected = labelled(ours(values)), labelled(values)
    for a in (found, expected):
        exec(f"a[{key}] = 7", {"a": a, "points": points})
    assert_same(found.data, expected.data)
