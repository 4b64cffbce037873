"""Each inexact function keeps the bound in its table entry."""

import mpmath
import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks import accuracy
from shadowarray._ir import dtypes
from shadowarray._ir.op import OPS
from tests.ir.support import TABLE, assert_all, call, converted, every_half, identical

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).nmant <= 52, reason="the reference is a wider longdouble"
)

# A half is rounded from a float32 that is within 2 of its own, far smaller, ULPs.
HALF_BOUND = 0.501
_UNDER_ONE = np.nextafter(1, 0)


@pytest.fixture(autouse=True)
def _always_fuse(_default_settings):
    xp.set_fusion("always")


def _assert_within(bound, name, args):
    errors = accuracy.ulp_errors(name, args, call(name, *args))
    assert errors.max() <= bound, f"{errors.max():.3g} ULP at {[arg[errors.argmax()] for arg in args]}"


def test_every_inexact_op_is_measured():
    assert {op.name for op in TABLE if op.max_ulp} == set(accuracy.REAL)
    assert {op.name for op in TABLE if op.complex_max_ulp} == set(accuracy.COMPLEX)
    assert {op.name for op in TABLE if op.nearly_rounded} == set(accuracy.RANGES)


def test_the_measure_counts_steps_between_floats():
    x = np.float32([4, 4, 4, -1, 0])
    got = np.float32([2, 2 + 3 * 2.0**-22, np.nan, np.nan, 2.0**-148])
    assert accuracy.ulp_errors("sqrt", (x,), got).tolist() == [0, 3, np.inf, 0, 2]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", accuracy.REAL)
def test_real_functions(name, dtype):
    bound = _UNDER_ONE if dtype == "float64" and OPS[name].nearly_rounded else OPS[name].max_ulp
    _assert_within(bound, name, accuracy.arguments(name, dtype, 200_000))


@pytest.mark.parametrize("name", accuracy.RANGES)
def test_float64_is_nearly_always_correctly_rounded(name):
    function = getattr(mpmath, "power" if name == "pow" else name, None) or (lambda x: mpmath.log(x, 2))
    least = 0.99 if name in ("sin", "cos", "atan") else 0.999
    for ranges in accuracy.RANGES[name]:
        args = accuracy.drawn_from(ranges, 2000)
        with mpmath.workprec(100):
            want = np.array([float(function(*each)) for each in zip(*(arg.tolist() for arg in args))])
        got = call(name, *args)
        assert np.mean(got == want) >= least, ranges
        assert np.all(abs(got - want) <= np.spacing(abs(want))), ranges


@pytest.mark.parametrize("name", accuracy.COMPLEX)
def test_complex_functions(name):
    bound = OPS[name].complex_max_ulp
    _assert_within(bound, name, accuracy.arguments(name, "complex128", 30_000))
    computed_in_double = name in (*accuracy.REAL_AND_COMPLEX, "sqrt", "sign")
    _assert_within(0.71 if computed_in_double else bound, name, accuracy.arguments(name, "complex64", 30_000))


@pytest.mark.parametrize("dtype", dtypes.HALVES, ids=str)
@pytest.mark.parametrize("name", [*accuracy.REAL, "sqrt", "reciprocal"])
def test_every_half(name, dtype):
    values = every_half(dtype)
    others = [np.random.default_rng(0).permutation(values)] if name in accuracy.BINARY else []
    # The C library treats a signalling NaN specially in pow and hypot; arithmetic makes it quiet.
    _assert_within(HALF_BOUND, name, [converted(converted(x, np.float64), dtype) for x in (values, *others)])


def _closest_to_quarter_turns(dtype):
    """In each binade, a float very near a multiple of pi / 2, found by continued fractions."""
    info = np.finfo(dtype)
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        rest, earlier, significand = mpmath.frac(mpmath.ldexp(2 / mpmath.pi, exponent)), 0, 1
        while (following := int(1 / rest) * significand + earlier) < 2 << info.nmant:
            rest, earlier, significand = mpmath.frac(1 / rest), significand, following
        yield float(mpmath.ldexp(significand, exponent))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_the_hardest_angles_against_mpmath(name, dtype):
    with mpmath.workprec(1400):
        angles = list(_closest_to_quarter_turns(dtype))
    bound = 0.51 if dtype == "float64" and OPS[name].nearly_rounded else 2
    with mpmath.workprec(100):
        for angle, got in zip(angles, call(name, np.array(angles, dtype))):
            exact = getattr(mpmath, name)(angle)
            assert abs(float(got) - exact) <= bound * float(np.spacing(abs(got))), angle


def test_float32_sine_peaks_at_exactly_one():
    near_peak = np.arange(*np.float32([1.5, 1.65]).view(np.int32), dtype=np.int32).view(np.float32)
    assert call("sin", near_peak).max() == 1
    _assert_within(2, "sin", (near_peak,))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_results_that_people_expect_to_be_exact(dtype):
    def check(name, want, *args):
        arrays = np.broadcast_arrays(*(np.asarray(arg, dtype) for arg in args))
        assert_all(identical, call(name, *(x.copy() for x in arrays)), np.asarray(want, dtype), arrays, name)

    info, tens = np.finfo(dtype), np.arange(11 if dtype == "float32" else 23)
    twos = np.arange(info.minexp - info.nmant, info.maxexp)
    check("log2", twos, np.ldexp(1.0, twos))
    check("pow", np.ldexp(1.0, twos), 2, twos)
    check("log10", tens, [10 ** int(n) * 1.0 for n in tens])
    check("pow", [10 ** int(n) * 1.0 for n in tens], 10, tens)
    check("pow", [8, 27, 3, -243, 3**15, 0.125], [4, 9, 81, -3, 3, 4], [1.5, 1.5, 0.25, 5, 15, -1.5])
    if dtype == "float64":
        check("log10", range(-307, 309), [float(f"1e{n}") for n in range(-307, 309)])
        pairs = [(a, n) for a in range(-99, 100) for n in range(54) if abs(a**n) < 2**53]
        check("pow", [float(a**n) for a, n in pairs], *zip(*pairs))
    check("hypot", [5, 13, 5 * 2.0**100], [3, -5, 3 * 2.0**100], [4, 12, 4 * 2.0**100])
    check("cos", [1, -1, 1], [0, np.pi, 2 * np.pi])
    check("sin", [1, -1], [np.pi / 2, -np.pi / 2])
    check("atan2", np.pi * np.array([0.25, 0.5, 0.75, 1]), [1, 1, 1, 0], [1, 0, -1, -1])
    check("acos", [np.pi, np.pi / 2, 0], [-1, 0, 1])


@pytest.mark.parametrize("dtype", dtypes.COMPLEXES, ids=str)
def test_complex_results_that_people_expect_to_be_exact(dtype):
    z = xp.asarray([1j, 1 + 1j, 2 - 3j], dtype=dtype)
    assert np.asarray(z**3).tolist() == [-1j, -2 + 2j, -46 - 9j]
    assert np.asarray(xp.sqrt(z * z)).tolist() == [1j, 1 + 1j, 2 - 3j]
    values = np.random.default_rng(0).standard_normal(2000).view(np.complex128).astype(dtype)
    w = xp.asarray(values)
    assert np.array_equal(np.asarray(w / 3).view(values.real.dtype), values.view(values.real.dtype) / 3)


@pytest.mark.parametrize(
    ("name", "z"),
    [
        ("log", 0.6 + 0.8j),
        ("log", 1 + 1e-30j),
        ("log1p", 1e-30 + 1e-10j),
        ("expm1", 1e-30 + 1e-10j),
        ("exp", 720 + 1e-300j),
        ("cosh", -710.6 + 0.8j),
        ("tanh", 300 + 1j),
        ("sqrt", -1e308 + 1e308j),
        ("sqrt", -4 + 1e-300j),
        ("asin", 0.5 + 1e-200j),
        ("acosh", 1e308 + 1e308j),
        ("atanh", 1 + 1e-300j),
        ("atanh", 1e200 + 1e190j),
    ],
)
def test_a_small_part_is_accurate_beside_a_large_one(name, z):
    with mpmath.workprec(3000):
        want = complex(getattr(mpmath, name)(z))
    got = call(name, np.array([z]))[0]
    assert (got.real, got.imag) == pytest.approx((want.real, want.imag), rel=1e-15, abs=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp2_over_its_range_and_at_whole_numbers(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    whole = np.arange(info.minexp - info.nmant - 3, info.maxexp + 3)
    edges = [np.nan, np.inf, -np.inf, info.max, info.min, info.tiny]
    x = np.concatenate([rng.uniform(whole[0], whole[-1], 200_000), rng.normal(size=200_000), edges]).astype(
        dtype
    )
    errors = accuracy.ulp_errors("exp2", (x,), np.asarray(snp.exp2(snp.array(x))))
    assert errors.max() <= OPS["exp2"].max_ulp
    assert dtype is np.float32 or (errors.max() < 1 and np.mean(errors <= 0.5) > 0.99)
    with np.errstate(over="ignore"):
        assert np.array_equal(snp.exp2(snp.array(whole, dtype)), np.ldexp(dtype(1), whole))
