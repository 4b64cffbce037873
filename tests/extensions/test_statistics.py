"""The accuracy of the built-in reducers, against exact arithmetic."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._ir import dtypes
from tests.extensions import exact
from tests.ir.support import quietly
from tests.pytorch import torch

BOUNDS = {"sum": 1, "mean": 1, "var": 2, "std": 2}
# A shape, the reduced axes and a layout. Together they take every walk, on both sides of each size limit.
CASES = {
    "unrolled": ((9, 3), (1,), "C"),
    "short": ((9, 13), (1,), "C"),
    "short-outer": ((7, 9), (0,), "C"),
    "inner": ((3, 37), (1,), "C"),
    "inner-long": ((2, 4500), (1,), "C"),
    "inner-strided": ((3, 700), (1,), "reversed"),
    "outer": ((40, 19), (0,), "C"),
    "outer-long": ((3, 4500), (1,), "F"),
    "two-axes": ((5, 3, 150), (0, 2), "C"),
    "two-outer-axes": ((30, 20, 3), (0, 1), "reversed"),
    "whole": ((70, 301), (0, 1), "F"),
}
each_case = pytest.mark.parametrize("case", CASES)
each_float = pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)


def hard_rows(kind, rows, count, dtype):
    rng, bits = np.random.default_rng(count), ml_dtypes.finfo(dtype).nmant
    noise = rng.standard_normal((rows, count))
    if kind == "cancelling":
        # Pairs that cancel, around a remainder that puts sum(|x|) / |sum(x)| just inside the promise.
        half = (count - 1) // 2
        values = np.zeros((rows, count))
        values[:, :half] = noise[:, :half] * 2 ** rng.uniform(-6, 6, (rows, half))
        values[:, half : 2 * half] = -values[:, :half]
        values[:, -1] = np.abs(values).sum(axis=1) / (0.9e10 if dtype == xp.float64 else 0.9e5)
        return rng.permuted(values, axis=1).astype(dtype)
    values = noise + 0.1 if kind == "outlier-first" else np.rint(noise * 2) + 2.0**bits * 1.3
    if kind == "outlier-first":
        values[:, 0] = 2.0 ** (bits // 2 + 1) / 3
    return values.astype(dtype)


def hard_input(kind, shape, axes, dtype):
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    sizes = [shape[axis] for axis in (*kept, *axes)]
    rows = hard_rows(kind, int(np.prod(sizes[: len(kept)])), int(np.prod(sizes[len(kept) :])), dtype)
    return rows.reshape(sizes).transpose(np.argsort([*kept, *axes]))


def laid_out(host, layout):
    if layout == "reversed":
        return xp.asarray(np.repeat(host[..., ::-1], 2, axis=-1).copy())[..., ::-2]
    return xp.asarray(host.copy(layout))


@each_case
@each_float
def test_sums_and_spreads_are_within_their_bounds(fusing_device, dtype, case):
    shape, axes, layout = CASES[case]
    for correction, kind in enumerate(["cancelling", "huge-mean", "outlier-first"]):
        host = hard_input(kind, shape, axes, dtype)
        x = laid_out(host, layout)
        results = {name: getattr(xp, name)(x, axis=axes) for name in ("sum", "mean")}
        results |= {name: getattr(xp, name)(x, axis=axes, correction=correction) for name in ("var", "std")}
        xp.evaluate(*results.values())
        for name, want in exact.statistics(host, axes, correction).items():
            assert results[name].dtype == dtype
            assert exact.ulps(np.asarray(results[name]), want).max() <= BOUNDS[name], (name, kind)


@pytest.mark.parametrize("case", ["unrolled", "short", "inner-strided", "outer", "two-axes"])
@pytest.mark.parametrize("dtype", dtypes.COMPLEXES, ids=str)
def test_each_part_of_a_complex_sum_is_within_the_bound(fusing_device, dtype, case):
    shape, axes, layout = CASES[case]
    re, im = (hard_input(kind, shape, axes, dtypes.COMPONENT[dtype]) for kind in ("cancelling", "huge-mean"))
    x = laid_out(re + 1j * im, layout)
    for name in ("sum", "mean"):
        got = np.asarray(getattr(xp, name)(x, axis=axes))
        for part, host in ((got.real, re), (got.imag, im)):
            assert exact.ulps(part, exact.statistics(host, axes)[name]).max() <= 1


@pytest.mark.parametrize("case", ["unrolled", "inner", "inner-long", "inner-strided", "outer", "outer-long"])
@each_float
def test_every_running_sum_is_within_the_bound(fusing_device, dtype, case):
    shape, (axis,), layout = CASES[case]
    for kind in ("cancelling", "outlier-first"):
        host = hard_input(kind, shape, (axis,), dtype)
        got = np.asarray(xp.cumulative_sum(laid_out(host, layout), axis=axis))
        whole, unit = exact.as_integers(host)
        sums, sizes = np.cumsum(whole, axis), np.cumsum(abs(whole), axis)
        checked = sizes < abs(sums) * (10**10 if dtype == xp.float64 else 10**5)
        checked &= np.random.default_rng(0).random(shape) < 500 / host.size
        checked[(slice(None),) * axis + (-1,)] = True
        assert exact.ulps(got[checked], [Fraction(each, unit) for each in sums[checked]]).max() <= 1, kind


@pytest.mark.parametrize(("shape", "axis"), [((300_007,), 0), ((100_003, 3), 0), ((3, 100_003), 1)])
@pytest.mark.parametrize("dtype", [xp.float32, xp.float64], ids=str)
def test_long_reductions_are_accurate_and_the_same_on_any_threads(dtype, shape, axis):
    host = hard_input("cancelling", shape, (axis,), dtype)
    x, want = laid_out(host, "C"), exact.statistics(host, axis)
    for name in (*BOUNDS, "cumulative_sum"):
        runs = []
        for threads in (1, 2, 7):
            xp.set_num_threads(threads)
            runs.append(np.asarray(getattr(xp, name)(x, axis=axis)))
        assert runs[0].tobytes() == runs[1].tobytes() == runs[2].tobytes()
        got = runs[0] if name in BOUNDS else np.take(runs[0], [-1], axis)
        assert exact.ulps(got, want.get(name, want["sum"])).max() <= BOUNDS.get(name, 1), name


@pytest.mark.parametrize("case", ["unrolled", "short", "inner-strided", "outer"])
def test_small_arrays_get_the_bits_of_the_fused_kernel(case):
    shape, axes, layout = CASES[case]
    x = laid_out(hard_input("cancelling", shape, axes, xp.float64), layout)
    for name in BOUNDS:
        xp.set_fusion("auto")
        at_once = getattr(xp, name)(x, axis=axes)
        xp.set_fusion("always")
        assert_array_equal(at_once, getattr(xp, name)(x, axis=axes))


@pytest.mark.parametrize("count", [3, 13, 700])
@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", [xp.float32, xp.float64], ids=str)
def test_infinities_nans_and_extreme_values(fusing_device, dtype, layout, count):
    top, inf, nan = np.finfo(dtype).max, np.inf, np.nan
    # The first and last elements and those between, then the sum and the variance.
    table = np.array(
        [
            [inf, 1, 1, inf, nan],
            [1, -inf, 1, -inf, nan],
            [inf, -inf, 1, nan, nan],
            [inf, inf, inf, inf, nan],
            [nan, 1, 1, nan, nan],
            [inf, nan, 1, nan, nan],
            [top, top, top, inf, 0],
            [top / 4, -top / 4, 0, 0, inf],
            [top, -top, 0, 0, inf],
        ],
        dtype,
    )
    host = np.repeat(table[:, [0, 2, 1]], [1, count - 2, 1], axis=1)
    x = laid_out(host, layout)
    assert_array_equal(xp.sum(x, axis=1), table[:, 3])
    assert_array_equal(np.asarray(xp.mean(x, axis=1))[:6], table[:6, 3])
    assert_array_equal(xp.var(x, axis=1), table[:, 4])
    assert_array_equal(xp.cumulative_sum(x, axis=1), quietly(np.cumsum, host, 1))


@pytest.mark.parametrize("dtype", [*dtypes.FLOATS, xp.complex128], ids=str)
def test_no_elements(device, dtype):
    x = xp.zeros((2, 0), dtype=dtype)
    assert_array_equal(xp.sum(x, axis=1), np.zeros(2, dtype), strict=True)
    for function in (xp.mean, xp.var, xp.std):
        assert np.isnan(np.asarray(function(x, axis=1))).tolist() == [True, True]
        assert function(x, axis=0).shape == (0,)
    assert_array_equal(xp.cumulative_sum(x, axis=1, include_initial=True), np.zeros((2, 1), dtype))


@pytest.mark.parametrize("count", [3, 700])
@pytest.mark.parametrize("dtype", [xp.int8, xp.int64, xp.uint64, *dtypes.FLOATS], ids=str)
def test_extremes_start_from_the_limits_and_propagate_nan(fusing_device, dtype, count):
    floating = dtypes.KIND[dtype] == "f"
    low, high = (-np.inf, np.inf) if floating else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    host = np.repeat(np.array([[low], [high], [low], [high], [1]], dtype), count, axis=1)
    host[2:4, -1] = high, low
    host[4, [count // 2, -1]] = np.nan if floating else 2
    reference = host.astype(np.float64) if floating else host
    for layout in ("C", "F"):
        x = laid_out(host, layout)
        results = {name: getattr(xp, name)(x, axis=1) for name in ("max", "min", "argmax", "argmin")}
        xp.evaluate(*results.values())
        for name, got in results.items():
            want = getattr(np, name)(reference, axis=1)
            assert_array_equal(np.asarray(got).astype(want.dtype), want, err_msg=name)


@pytest.mark.parametrize("dtype", dtypes.HALVES, ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_half_reductions_are_never_further_from_exact_than_pytorchs(fusing_device, dtype, axis):
    host = np.random.default_rng(0).normal(0.5, 3, (60, 200)).astype(dtype)
    tensor = torch.from_numpy(host.astype(np.float32)).to(getattr(torch, dtype.name))
    for name, want in exact.statistics(host, axis).items():
        options = {"correction": 0} if name in ("var", "std") else {}
        theirs = getattr(torch, name)(tensor, axis, **options).float().numpy().astype(dtype)
        ours = np.asarray(getattr(xp, name)(xp.asarray(host), axis=axis))
        assert (exact.ulps(ours, want) <= exact.ulps(theirs, want)).all(), name
