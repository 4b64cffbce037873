"""NumPy's heavy functions on our engine: scatters, selections, searches, signals, and the rarer ufuncs."""

import warnings

import mpmath
import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.namespace.comparing import assert_alike

# Fewer indices than this are checked on the host.
SIZE = 9000


def inputs():
    rng = np.random.default_rng(0)
    x, knots = rng.normal(size=SIZE), np.sort(rng.normal(size=37))
    return {
        "x": x,
        "y": rng.normal(size=SIZE),
        "n": np.where(rng.random(SIZE) < 0.1, rng.choice([np.nan, np.inf, -np.inf, *knots], SIZE), x),
        "z": x + 1j * x[::-1],
        "a": rng.normal(size=(300, 30)),
        "k": knots,
        "i": rng.integers(0, 30, SIZE),
        "w": rng.integers(-(2**62), 2**62, SIZE),
        "m": x > 0.3,
    }


CALLS = """
np.add.at(y, i, x); np.add.at(w, i, w.copy()); np.add.at(a, (i, i[::-1]), 1.5); np.add.at(z, i - 9, z.copy())
np.subtract.at(a, i[:30], a[:30].copy()); np.maximum.at(y, i, n); np.minimum.at(y, i, n); np.minimum.at(w, i, i)
np.add.reduceat(x, [3, 50, 51, 900]); np.maximum.reduceat(a, [0, 7], 1); np.minimum.reduceat(w, [5]); np.put(x, i, k)
np.add.reduceat(i.astype('i1'), [0, 600]); np.place(a.T, a.T > -9, k); np.putmask(x, m, y); np.putmask(x, m, 2)
np.putmask(a, a > 0, k); np.fill_diagonal(a, k[:7]); np.bincount(i, x); np.histogram(x, 9); np.histogram(x, k)
np.histogram(x, 5, weights=y); np.histogram2d(x, y, 4); np.histogramdd(np.stack([x, y], 1)); np.extract(m, y)
np.compress(m[:30], a, 1); a.compress(m); np.flatnonzero(m); np.argwhere(a > 1); np.delete(x, i); np.delete(a, 3, 1)
np.delete(x, np.s_[5:90:4]); np.insert(x, i[:9], 1.5); np.insert(a, 2, k[:30], 0); np.select([m, y > 0], [x, y], 3.0)
np.choose(i % 3, [x, 2.5, y]); np.choose(i % 2, [i, w]); np.searchsorted(k, n); np.searchsorted(k, n, 'right')
np.searchsorted(np.append(k, [np.nan] * 3), n); np.searchsorted(i[:1], i); np.searchsorted(np.sort(w[:64]), w)
np.digitize(n, k); np.digitize(a.T, k[::-1], True); np.interp(n, k, y[:37]); np.interp(n, k, n[:37], -1, 7)
np.interp(n, k[:2], k[2:4]); np.interp(x, k.round(), y[:37]); np.interp(k, np.sort(x), y); np.isin(i, i[:5])
np.partition(x, 7)[7]; x[np.argpartition(x, (2, 9))[9]]; np.percentile(x, [10, 50]); np.quantile(a, 0.3, axis=0)
np.quantile(n, [0, 1]); np.percentile(i, 77); np.quantile(a.astype('f4'), 0.7, 1, keepdims=True)
np.delete(a, [-1, 2], 0); np.isin(n, n[:90], invert=True); np.isin(w, w[:9])
np.isin(w.astype('i1'), w[:50].astype('i1'))
np.insert(a, [2, 0, 2], 7, 1); np.insert(x, -3, k); np.insert(a, [4], k[:30], 0); np.histogram(n, k, weights=y)
np.lexsort((x, i)); np.lexsort(np.stack([i, i[::-1]])); np.sort_complex(z); np.ravel_multi_index((i, i), (30, 31))
np.unravel_index(i, (5, 3, 2)); np.convolve(x, k); np.convolve(k[:4], x, 'same'); np.convolve(i, i[:20], 'valid')
np.correlate(z, z[:5], 'same'); np.correlate(x, k[:18], 'same'); np.correlate(x, k, 'full'); np.fft.fftshift(a)
np.unwrap(x * 9); np.cov(a.T); np.cov(x, y); np.corrcoef(a); np.polyfit(x, y, 2)
np.linalg.lstsq(a, x[:300])
np.linalg.lstsq(a.T, a.T[:, :2]); np.block([[a, a], [a, a]]); np.maximum.accumulate(n); np.minimum.accumulate(a, 1)
np.bitwise_xor.accumulate(w); np.bitwise_and.accumulate(w | 7); np.bitwise_or.accumulate(i)
np.logical_and.accumulate(i)
np.logical_or.accumulate(m); np.logical_xor.accumulate(m); np.cbrt(n); np.gcd(w, i); np.lcm(i, -i[::-1]); np.modf(n)
np.frexp(n); np.ldexp(n, i - 9); np.logaddexp2(n, n[::-1]); np.bitwise_count(w); np.packbits(a > 0, 1); np.packbits(m)
np.packbits(i, bitorder='little'); np.unpackbits(i.astype('u1').reshape(300, 30), 0); np.diagflat(k)
np.ediff1d(x); np.iscomplex(z); np.isreal(z); np.real_if_close(z); np.resize(x, (7, 200))
np.trim_zeros(i); np.isfortran(a); np.ix_(i, i); np.intersect1d(i, i[:9]); np.setdiff1d(i, i[:9])
np.setxor1d(i, i + 3)
np.union1d(x, k); np.polyadd(x, k)
np.polysub(x, k); np.vander(x, 3); np.linalg.cond(a); np.linalg.multi_dot([a, a.T, a]); np.linalg.tensorinv(a[:30], 1)
"""
EXPRESSIONS = [each.strip() for line in CALLS.strip().splitlines() for each in line.split(";")]


def outcome(expression, ns, convert):
    arrays = {name: convert(values) for name, values in inputs().items()}
    with warnings.catch_warnings(action="ignore"), xp.profile() as work:
        result = eval(expression, {"np": ns, **arrays})
    return [result, *arrays.values()], work


def assert_close(found, expected):
    if isinstance(expected, tuple | list):
        assert len(found) == len(expected)
        for pair in zip(found, expected):
            assert_close(*pair)
    elif expected is not None:
        found, expected = np.asarray(found), np.asarray(expected)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        tolerance = 1e-11 * (expected.dtype.kind in "fc")
        (np.testing.assert_allclose(found, expected, tolerance, tolerance) if tolerance else
         np.testing.assert_array_equal(found, expected))  # fmt: skip


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_on_a_gpu_it_equals_numpy_and_no_array_goes_to_the_host(expression):
    xp.set_default_device("simulated-gpu")
    found, work = outcome(expression, np, xp.asarray)
    assert_close(found, outcome(expression, np, np.copy)[0])
    assert work.downloaded_bytes < SIZE, work


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_on_the_cpu_it_equals_numpy(expression):
    xp.set_fusion("always")
    assert_close(outcome(expression, snp, snp.array)[0], outcome(expression, np, np.copy)[0])


@pytest.mark.parametrize(
    "expression", [each for each in EXPRESSIONS if each.startswith(("np.interp", "np.searchs"))]
)
def test_a_fused_lookup_has_numpys_bits(expression):
    xp.set_fusion("always")
    assert_alike(outcome(expression, snp, snp.array)[0], outcome(expression, np, np.copy)[0])


def test_arrays_that_are_not_on_the_default_device_get_their_answer_too():
    x = xp.arange(5.0, device="simulated-gpu")
    assert np.delete(np.append(x, [7.0]), [0, 2]).tolist() == [1, 3, 4, 7]


def test_a_lookup_fuses_with_its_neighbours():
    x, knots = snp.linspace(-1, 2, 100_000), snp.array(np.linspace(0, 1, 50))
    assert xp.explain(snp.digitize(x * 2, knots) + 1).kernels <= 2
    assert "gather" in str(xp.explain(snp.interp(x, knots, knots) * 2))


@pytest.mark.parametrize(
    "code",
    ["np.searchsorted(y[:20], x)", "np.interp(x, y[:20], k[:20])", "np.digitize(x, y[:9])", "np.choose(i, [x, y])",
     "np.unravel_index(i, (3, 3))", "np.add.at(i, i, 0.5)", "np.convolve(x, n[:200])", "np.putmask(i, m, x)"],
)  # fmt: skip
def test_unusual_arguments_get_numpys_answer_or_its_error(code):
    xp.set_fusion("always")
    try:
        expected = outcome(code, np, np.copy)[0]
    except (TypeError, ValueError) as error:
        with pytest.raises(type(error)):
            outcome(code, snp, snp.array)
    else:
        assert_close(outcome(code, snp, snp.array)[0], expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats_come_apart_and_together_exactly(dtype, fusing_device):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    ends = [0, -0.0, np.inf, -np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal, 0.5, 1]
    x = np.append(rng.integers(0, 256, 400 * limits.bits // 8, "u1").view(dtype), np.array(ends, dtype))
    powers = rng.integers(-2 * limits.maxexp - 40, 2 * limits.maxexp + 40, x.size)
    with np.errstate(all="ignore"):
        for call in (lambda ns, x: ns.frexp(x), lambda ns, x: ns.modf(x), lambda ns, x: ns.ldexp(x, powers)):
            assert_alike(call(snp, snp.array(x)), call(np, x))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_cbrt_is_within_one_ulp_and_exact_for_cubes(dtype):
    limits = np.finfo(dtype)
    x = np.abs(np.random.default_rng(0).integers(0, 256, 1000 * limits.bits // 8, "u1").view(dtype))
    x = np.append(x[np.isfinite(x) & (x > 0)], [limits.max, limits.smallest_subnormal])
    found = np.asarray(snp.cbrt(snp.array(-x)))
    with mpmath.workprec(100):
        errors = [abs(mpmath.cbrt(float(a)) + float(y)) / float(np.spacing(-y)) for a, y in zip(x, found)]
    assert max(errors) < 0.6
    roots = np.arange(-200, 200, dtype=dtype)
    assert snp.cbrt(snp.array(roots * roots * roots)).tolist() == roots.tolist()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u8", "i8"])
def test_integers_have_numpys_divisors_and_bit_counts(dtype, fusing_device):
    limits = np.iinfo(dtype)
    a = np.array([0, 1, 12, 18, limits.max, limits.min, limits.min // 3, 0, 96], dtype)
    for name in ("gcd", "lcm"):
        assert_alike(
            getattr(snp, name)(snp.array(a[:, None]), snp.array(a)), getattr(np, name)(a[:, None], a)
        )
    assert_alike(snp.bitwise_count(snp.array(a)), np.bitwise_count(a))


@pytest.mark.parametrize(
    "code", ["np.interp(x, k, k * k)", "np.interp(k, k * 2 + 0.01, x[:37])", "np.convolve(x, x[:5])", "np.cbrt(x)",
             "np.cov(x[:30].reshape(3, 10))", "np.percentile(x, 30)", "np.extract(x > 0, x)", "np.ldexp(x, 3)"],
)  # fmt: skip
def test_gradients_equal_differences(code):
    given, direction = inputs(), np.random.default_rng(1).normal(size=SIZE)

    def loss(ns, x):
        return ns.sum(ns.sin(eval(code, {"np": ns, "x": x, "k": given["k"]})))

    found = np.sum(np.asarray(xp.grad(lambda x: loss(snp, x))(snp.array(given["x"]))) * direction)
    above, below = (loss(np, given["x"] + step * direction) for step in (1e-8, -1e-8))
    assert found == pytest.approx((above - below) / 2e-8, rel=1e-4)
