import subprocess
import sys

import numpy as np
import pytest
import scipy.special

import shadowarray as xp
from shadowarray._ir.op import OPS
from tests.extensions.special_errors import EXACT, in_ulps, samples, worst_errors
from tests.ir.support import alike, all_pairs, assert_all, edge_values, every_half, identical, quietly

each_function = pytest.mark.parametrize("name", EXACT)
each_dtype = pytest.mark.parametrize("dtype", [xp.float32, xp.float64], ids=str)


def ours(name, *arguments):
    return np.asarray(getattr(xp.special, name)(*map(xp.asarray, arguments)))


def scipys(name, *arguments):
    wide = [quietly(x.astype, np.float64) for x in arguments]
    return quietly(getattr(scipy.special, name), *wide)


def edges(name, dtype):
    values = edge_values(dtype)
    return all_pairs(values) if OPS[name].arity == 2 else (values,)


@each_function
@each_dtype
def test_error_is_within_the_stated_bound(name, dtype):
    ((error, at),) = worst_errors(name, dtype, 100, xp.special)
    assert error <= OPS[name].max_ulp, at


@each_function
def test_float32_is_within_the_bound_on_a_dense_sample(name):
    arguments = samples(name, np.float32, 50_000)
    got, want = ours(name, *arguments), scipys(name, *arguments)
    errors = in_ulps(name, got, quietly(want.astype, np.float32), quietly(np.subtract, want, got), arguments)
    assert errors.max() <= OPS[name].max_ulp


@each_function
@each_dtype
def test_zeros_infinities_and_nans_are_scipys(name, dtype):
    arguments = edges(name, dtype)
    got, want = ours(name, *arguments), quietly(scipys(name, *arguments).astype, dtype)
    if name == "gammaln":
        # SciPy overflows on the reciprocal of a subnormal.
        tiny = (np.abs(arguments[0]) < 1e-300) & (arguments[0] != 0)
        want[tiny] = -np.log(np.abs(arguments[0][tiny]))
    special = (want == 0) | ~np.isfinite(want) | (got == 0) | ~np.isfinite(got)
    assert_all(identical, got[special], want[special], [x[special] for x in arguments])


@each_function
def test_every_route_gives_the_same_bits(name, device):
    arguments = [np.concatenate(pair) for pair in zip(edges(name, xp.float32), samples(name, np.float32, 8))]
    got = ours(name, *arguments)
    xp.set_default_device("cpu")
    xp.set_fusion("always")
    assert_all(identical, got, ours(name, *arguments), arguments)


@pytest.mark.parametrize("name", ["erf", "ndtri", "expit", "gammaln"])
@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16], ids=str)
def test_a_half_is_the_float32_result_rounded(name, dtype):
    x = every_half(dtype)
    want = quietly(ours(name, quietly(x.astype, np.float32)).astype, dtype)
    assert_all(identical, ours(name, x), want, [x])


def test_a_chain_is_one_kernel(fusing_device):
    host = np.linspace(-3, 3, 50)
    x = xp.asarray(host, copy=True)
    with xp.profile() as work:
        got = float(xp.sum(xp.special.xlogy(xp.special.expit(x), xp.special.ndtr(x))))
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert got == pytest.approx(np.sum(scipy.special.expit(host) * scipy.special.log_ndtr(host)), rel=1e-14)


def test_dtypes_and_scalars():
    assert xp.special.erf(xp.asarray([1], dtype=xp.int8)).dtype == xp.float64
    assert xp.special.xlogy(2, xp.asarray([3], dtype=xp.float32)).dtype == xp.float32
    assert float(xp.special.gammaln(4)) == pytest.approx(np.log(6), rel=1e-15)
    assert xp.special.rel_entr([[1.0], [2.0]], np.ones(3)).shape == (2, 3)
    assert float(xp.special.ndtr(0)) == 0.5


def test_out_may_be_the_argument(device):
    x = xp.asarray([-1.0, 0.0, 2.0])
    assert xp.special.expit(x, out=x) is x
    np.testing.assert_allclose(np.asarray(x), scipy.special.expit([-1.0, 0.0, 2.0]), rtol=1e-15)
    with pytest.raises(TypeError, match="expit: cannot write"):
        xp.special.expit(x, out=xp.asarray([1, 2, 3]))
    with pytest.raises(ValueError, match="expit: cannot broadcast"):
        xp.special.expit(x, out=x[:2])


@pytest.mark.parametrize("name", ["erf", "erfc", "ndtr", "log_ndtr", "psi", "xlogy", "xlog1py"])
def test_complex_numbers_work_where_scipy_takes_them(name):
    z = np.array([0, 0, 1 + 2j, -0.5 + 0.25j], np.complex64)
    arguments = (z, np.array([0, np.nan, 3j, 2 - 1j], np.complex64)) if name[0] == "x" else (z[2:],)
    got, want = ours(name, *arguments), getattr(scipy.special, name)(*arguments)
    assert_all(alike, got, want, arguments)


def test_other_complex_numbers_are_refused(monkeypatch):
    with pytest.raises(TypeError, match="gammaln: got dtype complex128"):
        xp.special.gammaln(xp.asarray([1j]))
    monkeypatch.setitem(sys.modules, "scipy.special", None)
    with pytest.raises(TypeError, match="erf: complex numbers need SciPy"):
        xp.special.erf(xp.asarray([1j]))


def test_scipy_calls_ours_and_nothing_is_computed():
    script = f"""
import os
os.environ["SCIPY_ARRAY_API"] = "1"
import scipy.special, shadowarray as xp
x = xp.full(100_000, 0.5)
with xp.profile() as work:
    for name, arity in {[(name, OPS[name].arity) for name in EXACT]}:
        assert type(getattr(scipy.special, name)(*[x] * arity)) is type(x)
assert (work.kernels, work.fallbacks) == (0, 0), work
"""
    subprocess.run([sys.executable, "-c", script], check=True)
