"""The derivatives in the op tables agree with PyTorch's."""

import math

import mpmath
import numpy as np
import pytest
import torch

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._ir import numpy_ops, toolbox_ops  # noqa: F401  They enter the table.
from shadowarray._ir.dtypes import KIND
from shadowarray._ir.op import OPS, Gives
from tests.autodiff.support import assert_agrees, values
from tests.ir.support import TABLE, all_pairs

EDGES = np.array([0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 3.0, 30.0, -30.0, np.inf, -np.inf, np.nan])
FINITE = EDGES[np.isfinite(EDGES)]
DOMAINS = {"acosh": (1.1, 3), "pow": (0.2, 2)}
DOMAINS |= dict.fromkeys(["acos", "asin", "atanh", "erfinv", "log1p"], (-0.9, 0.9))
DOMAINS |= dict.fromkeys(
    ["log", "log2", "log10", "sqrt", "ndtri", "logit", "entr", "rel_entr", "xlogy", "xlog1py"], (0.1, 0.9)
)
THEIRS = {
    "floor_divide": lambda a, b: torch.div(a, b, rounding_mode="floor"),
    "sign": torch.sgn,
    "imag": lambda z: z.imag if z.is_complex() else torch.zeros_like(z),
    "round": lambda z: torch.view_as_complex(torch.view_as_real(z).round()) if z.is_complex() else z.round(),
    "rel_entr": lambda a, b: a * torch.log(a / b),
    "degrees": torch.rad2deg,
    "exp2": torch.exp2,
    "radians": torch.deg2rad,
    "heaviside": lambda a, b: torch.where(a == 0, b, (a > 0).double()),
}
# At the poles of digamma it gives large finite numbers, at -inf its log_ndtr has NaN for inf, and it has no rel_entr.
EDGES_IN_PYTORCH = {
    "digamma": EDGES[(EDGES >= 0) | (EDGES == -0.5)],
    "log_ndtr": EDGES[-np.inf != EDGES],
    "rel_entr": FINITE[FINITE > 0],
}
SPECIAL = [name for name in xp.special.__all__ if name != "psi"]
NUMPYS_OWN = ["degrees", "exp2", "radians", "heaviside", "fmod", "fmax", "fmin", "floor_divide"]
STANDARD = [op for op in TABLE if op.derivative]


def test_the_entries_without_a_derivative_give_no_float_from_a_float():
    def gives_floats(op):
        return op.gives is not Gives.BOOL and any(
            KIND[result] in "fc" for _, result in op.signatures.values()
        )

    lacking = {op.name for op in OPS.values() if gives_floats(op) and not op.derivative}
    # Their callers name an integer dtype for the result.
    assert lacking == {op.name for op in numpy_ops.WRAPPING.values()}
    assert [op for op in OPS.values() if op.derivative and len(op.derivative) != op.arity] == []


def _check(function, theirs, inputs, **options):
    assert_agrees(lambda _, *arrays: function(*arrays), *inputs, theirs=theirs, **options)


def _usual(name, arity, complex=False):
    low, high = DOMAINS.get(name, (-2, 2))
    return [values(7, seed=seed, low=low, high=high, complex=complex) for seed in range(arity)]


def _theirs(name):
    return THEIRS.get(name) or getattr(torch, name, None) or getattr(torch.special, name)


@pytest.mark.parametrize("op", STANDARD, ids=str)
def test_real_operands_to_second_order(op):
    _check(getattr(xp, op.name), _theirs(op.name), _usual(op.name, op.arity), order=2)


@pytest.mark.parametrize("op", [op for op in STANDARD if xp.complex128 in op.signatures], ids=str)
def test_complex_operands_to_second_order(op):
    _check(getattr(xp, op.name), _theirs(op.name), _usual(op.name, op.arity, complex=True), order=2)


@pytest.mark.parametrize("op", STANDARD, ids=str)
def test_edge_values(op):
    _check(getattr(xp, op.name), _theirs(op.name), all_pairs(EDGES) if op.arity == 2 else [EDGES])


@pytest.mark.parametrize(
    "name", ["abs", "sign", "sqrt", "log", "square", "asin", "acos", "acosh", "asinh", "atanh"]
)
def test_complex_zero_and_branch_cuts(name):
    points = [
        complex(re, im) for re, im in [(-3, 0.0), (-3, -0.0), (3, 0.0), (0.0, 3), (0.0, -3), (0.5, 0.0)]
    ]
    _check(getattr(xp, name), _theirs(name), [np.array(points + [0j] * (name in ("abs", "sign", "square")))])


@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(name):
    arity = OPS[name].arity
    # PyTorch's trigamma stops its series at about this error.
    tolerance = 2e-9 if name in ("digamma", "gammaln") else 1e-11
    function = getattr(xp.special, name)
    _check(function, _theirs(name), _usual(name, arity), order=2, tolerance=tolerance)
    edges = EDGES_IN_PYTORCH.get(name, EDGES)
    _check(function, _theirs(name), all_pairs(edges) if arity == 2 else [edges], tolerance=tolerance)


def test_the_derivatives_that_pytorch_has_only_roughly_against_mpmath():
    points = [-7.3, -0.5, 1e-3, 0.7, 4.0, 35.0, 1e6]
    got = xp.grad(lambda x: xp.sum(xp.special.digamma(x)))(xp.asarray(points))
    np.testing.assert_allclose(np.asarray(got), [float(mpmath.psi(1, x)) for x in points], rtol=1e-14)
    tail = [-5.0, -9.0, -11.0, -59.0, -61.0, -1e3, -1e6]
    with mpmath.workprec(200):
        want = [float(mpmath.npdf(x) / mpmath.ncdf(x)) for x in tail]
    for dtype, tolerance in ((xp.float64, 1e-12), (xp.float32, 2e-5)):
        got = xp.grad(lambda x: xp.sum(xp.special.log_ndtr(x)))(xp.asarray(tail, dtype=dtype))
        np.testing.assert_allclose(np.asarray(got), want, rtol=tolerance)


@pytest.mark.parametrize("name", NUMPYS_OWN)
def test_the_ufuncs_of_the_drop_in(name):
    ufunc = getattr(snp, name)

    def function(*arrays):
        return ufunc(*map(snp.asarray, arrays))

    _check(function, _theirs(name), _usual(name, ufunc.nin), order=2)
    edges = EDGES if name.startswith(("fma", "fmi")) else FINITE[FINITE != 0] if name == "fmod" else FINITE
    _check(function, _theirs(name), all_pairs(edges) if ufunc.nin == 2 else [edges])


@pytest.mark.parametrize("op", [op for op in STANDARD if op.arity == 2], ids=str)
@pytest.mark.parametrize("number", [0.0, 1.5, -2])
def test_a_python_number_on_either_side(op, number):
    ours, theirs, tensor = getattr(xp, op.name), _theirs(op.name), torch.tensor(number, dtype=torch.float64)
    _check(lambda x: ours(x, number), lambda x: theirs(x, tensor), [FINITE])
    _check(lambda x: ours(number, x), lambda x: theirs(tensor, x), [FINITE])


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 0.5, -1, 2.5])
def test_the_exponents_that_have_their_own_ops(exponent):
    assert_agrees(lambda _, x: x**exponent, np.array([0.0, 0.5, 1.0, 3.0]))
    assert_agrees(lambda _, x: x**exponent, np.array([0.5, 1.0, 3.0]), order=3)


def test_clip_passes_the_whole_gradient_at_a_bound():
    assert_agrees(lambda _, x: xp.clip(x, -1.0, 2.0), EDGES, theirs=lambda x: torch.clamp(x, -1, 2))
    bounds = np.full_like(FINITE, -1.0), np.full_like(FINITE, 2.0)
    _check(xp.clip, torch.clamp, [FINITE, *bounds])
    _check(lambda *arrays: snp.clip(*map(snp.asarray, arrays)), torch.clamp, [FINITE, *bounds])


def test_operands_broadcast_and_promote(device):
    inputs = values(3, 1, 4).astype(np.float32), values(5, 1), values(), values(4, complex=True)
    assert_agrees(lambda xp, a, b, c, z: (a * b + c) * z, *inputs, tolerance=1e-6)


@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16], ids=str)
def test_the_gradient_of_a_half_is_rounded_once(dtype):
    # The count is beyond float16, and so is the gradient before the factor.
    x = xp.full(1 << 17, 0.25, dtype=dtype)
    gradient = xp.grad(lambda x: xp.mean(x * 1000 * x) * 2.0**-10)(x)
    assert gradient.dtype == dtype
    assert xp.all(gradient == xp.asarray(math.ldexp(500, -27), dtype=dtype))
