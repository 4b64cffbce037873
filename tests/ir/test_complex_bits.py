"""Complex products, and the quotient and modulus of `shadowarray.numpy`, have NumPy's bits."""

import operator

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._calls import dispatch
from shadowarray._ir import dtypes, numpy_ops, ops
from tests.ir.support import assert_all, identical, operands, quietly

_NEAR_ONE = np.full(16, 1 + 2.0**-30 + 1j)
pytestmark = [
    pytest.mark.skipif((_NEAR_ONE * _NEAR_ONE)[0].real == 2.0**-29, reason="NumPy has no FMA here"),
    pytest.mark.parametrize("dtype", dtypes.COMPLEXES, ids=str),
]
PRODUCTS = [
    operator.mul,
    lambda z, w: z**2,
    lambda z, w: z**3 if z.dtype == np.complex128 else z,
    lambda z, w: z * (0.3 - 1.7j),
    lambda z, w: (0.3 - 1.7j) * z,
    lambda z, w: w * z - z * w,
    lambda z, w: z[::2] * w[::2],
]


@pytest.mark.parametrize("namespace", [xp, snp], ids=["standard", "numpy"])
@pytest.mark.parametrize("size", [3, 101, 70_001])
def test_products(namespace, size, dtype):
    z, w = np.random.default_rng(0).normal(size=(2, 2 * size)).view(complex).astype(dtype)
    for number, product in enumerate(PRODUCTS):
        got = product(namespace.asarray(z, copy=True), namespace.asarray(w, copy=True))
        assert_all(identical, np.asarray(got), product(z, w), (), f"product {number}")


@pytest.mark.parametrize("op", [ops.MULTIPLY, numpy_ops.COMPLEX_ABS, numpy_ops.COMPLEX_DIVIDE], ids=str)
def test_over_the_whole_range(op, dtype):
    xp.set_fusion("always")
    arrays = operands(op, dtype, 20_000)
    got = (dispatch.unary if op.arity == 1 else dispatch.binary)(op, *map(xp.asarray, arrays))
    assert_all(identical, np.asarray(got), quietly(op.numpy, *arrays), arrays)
