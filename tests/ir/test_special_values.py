"""Complex functions at zeros, infinities and NaN. The real ones are in test_against_numpy.py."""

from math import inf, nan, pi

import numpy as np
import pytest

import shadowarray as xp
from benchmarks import accuracy
from shadowarray._ir import dtypes
from tests.ir.support import alike, assert_all, call, complex_grid, identical, quietly

PARTS = [0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, inf, -inf, nan]
FUNCTIONS = [name for name in (*accuracy.REAL_AND_COMPLEX, "sqrt") if name != "pow"]
ODD = ["sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh"]

every_complex_dtype = pytest.mark.parametrize("dtype", dtypes.COMPLEXES, ids=str)


def _alike_but_for_signs_beside_nan(got, want):
    """The standard leaves most of these signs open."""
    unsigned = alike(abs(got.real), abs(want.real)) & alike(abs(got.imag), abs(want.imag))
    return np.where(np.isnan(want), unsigned, alike(got, want))


@every_complex_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_are_those_of_c(name, dtype):
    xp.set_fusion("always")
    z = complex_grid(PARTS, dtype)
    want = quietly(getattr(np, name), z.astype(np.complex128))
    # Where the standard departs from NumPy.
    if name == "expm1":
        want = quietly(np.exp, z.astype(np.complex128)) - 1
    if name == "acosh":
        want.imag = np.where((z.real == 0) & np.isnan(z.imag), pi / 2, want.imag)
    if name == "tanh":
        want.imag = np.where(np.isinf(z.real), np.copysign(0, z.imag), want.imag)
    if name == "tan":
        want.real = np.where(np.isinf(z.imag), np.copysign(0, z.real), want.real)
    settled = (
        ~((z.real == -inf) & ~np.isfinite(z.imag)) if name in ("exp", "expm1") else np.full(len(z), True)
    )
    assert_all(
        _alike_but_for_signs_beside_nan, call(name, z)[settled], want.astype(dtype)[settled], (z[settled],)
    )


@every_complex_dtype
@pytest.mark.parametrize(
    ("name", "z", "want"),
    [
        ("exp", complex(-inf, inf), complex(0, 0)),
        ("exp", complex(inf, nan), complex(inf, nan)),
        ("expm1", complex(-0.0, 0), complex(0, 0)),
        ("expm1", complex(inf, 0), complex(inf, 0)),
        ("expm1", complex(inf, inf), complex(inf, nan)),
        ("expm1", complex(-inf, nan), complex(-1, 0)),
        ("expm1", complex(nan, 0), complex(nan, 0)),
        ("tanh", complex(inf, 2), complex(1, 0)),
        ("tanh", complex(0, inf), complex(0, nan)),
        ("tan", complex(2, inf), complex(0, 1)),
        ("acos", complex(nan, inf), complex(nan, -inf)),
        ("acosh", complex(0, nan), complex(nan, pi / 2)),
        ("atanh", complex(1, 0), complex(inf, 0)),
        ("sqrt", complex(nan, inf), complex(inf, inf)),
        ("sign", complex(-0.0, 0), complex(0, 0)),
        ("sign", complex(inf, nan), complex(nan, nan)),
        ("sign", complex(-inf, 1), complex(-1, 0)),
    ],
)
def test_cases_that_libraries_get_wrong(name, z, want, dtype, fusion_mode):
    z = np.array([z], dtype)
    assert_all(alike, call(name, z), np.array([want], dtype), (z,))


@every_complex_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_symmetries_hold_exactly(name, dtype):
    xp.set_fusion("always")
    z = np.concatenate([complex_grid(PARTS[:-1], dtype), *accuracy.arguments(name, dtype, 2000)])
    z = z[~np.isnan(call(name, z))]
    result = call(name, z)
    assert_all(identical, call(name, z.conj()), result.conj(), (z,))
    if name in (*ODD, "cos", "cosh"):
        assert_all(identical, call(name, -z), -result if name in ODD else result, (z,))


@every_complex_dtype
def test_abs_division_and_pow_at_zero_and_infinity(dtype, fusion_mode):
    z = complex_grid(PARTS, dtype)
    assert_all(alike, call("abs", z), np.hypot(z.real, z.imag), (z,))
    for divisor in (0, inf, complex(1, -inf)):
        got, want = (
            call("divide", z, np.full_like(z, divisor)),
            quietly(np.divide, z, np.full_like(z, divisor)),
        )
        np.testing.assert_array_equal(got.view(z.real.dtype), want.view(z.real.dtype))
    assert (call("pow", z, np.zeros_like(z)) == 1).all()
    assert call("pow", np.zeros(3, dtype), np.array([2, 0.5, 1 + 1j], dtype)).tolist() == [0, 0, 0]
    assert np.isnan(call("pow", np.zeros(2, dtype), np.array([-2, 1j], dtype))).all()


def test_a_float64_cosine_near_one_is_correctly_rounded(fusing_device):
    angles = np.geomspace(1e-12, 1e-4, 2000)
    exact = 1 - (angles.astype(np.longdouble) ** 2 / 2 - angles.astype(np.longdouble) ** 4 / 24)
    got = np.asarray(xp.cos(xp.asarray(angles)))
    assert np.all(np.abs(got - exact) <= 0.501 * 2.0**-53)
