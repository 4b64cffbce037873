"""Every op in every dtype, on edge values and random ones, beside NumPy and across devices."""

import numpy as np
import pytest

import shadowarray as xp
from conftest import GPU_DEVICES
from shadowarray._ir import dtypes, ops
from shadowarray._ir.dtypes import KIND
from tests.ir.support import (
    TABLE,
    alike,
    all_pairs,
    assert_all,
    call,
    converted,
    edge_values,
    identical,
    operands,
    quietly,
    random_values,
)


def _expected(op, arrays):
    """NumPy's result, amended where the standard or our rules ask for another."""
    operand_dtype, dtype = op.signatures[arrays[0].dtype]
    arrays = [converted(array, operand_dtype) for array in arrays]
    kind = KIND[operand_dtype]
    if kind == "f" and op.max_ulp:
        arrays = [converted(array, np.float64) for array in arrays]
    want = converted(getattr(np, op.name)(*arrays), dtype)
    a, b = arrays[0], arrays[-1]
    if op.name == "floor_divide" and kind == "f":
        return np.where(np.isinf(a) | np.isinf(b), a / b, want)
    if op.name in ("maximum", "minimum") and kind == "f":
        return np.where((a == 0) & (b == 0), a + b if op.name == "maximum" else -(-a - b), want)
    if op.name == "nextafter":
        return np.where(a == b, b, want)
    if op.name == "sign" and kind == "f":
        return np.where(a == 0, np.zeros_like(a), want)
    if op.name == "reciprocal" and kind in "iu":
        return np.where(a == 0, a, want)
    return want


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_ops_agree_with_numpy(dtype, fusion_mode):
    for op in TABLE:
        # Inexact complex results are in test_accuracy.py and test_special_values.py.
        if dtype not in op.signatures or (KIND[dtype] == "c" and op.complex_max_ulp):
            continue
        arrays = operands(op, dtype, 2000)
        agree = alike if op.max_ulp else identical
        assert_all(agree, call(op.name, *arrays), quietly(_expected, op, arrays), arrays, op.name)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_small_and_fused_results_have_the_same_bits(dtype):
    for op in TABLE:
        if dtype in op.signatures:
            arrays = operands(op, dtype, 2000)
            xp.set_fusion("auto")
            small = call(op.name, *arrays)
            xp.set_fusion("always")
            with xp.profile() as work:
                fused = call(op.name, *arrays)
            assert work.fallbacks == 0, op
            assert_all(identical, fused, small, arrays, op.name)


@pytest.mark.parametrize("gpu", GPU_DEVICES)
@pytest.mark.parametrize(
    "dtype", [xp.bool, xp.int8, xp.uint32, xp.int64, *dtypes.FLOATS, *dtypes.COMPLEXES], ids=str
)
def test_the_gpu_back_end_gives_the_bits_of_the_cpu(dtype, gpu):
    xp.set_fusion("always")
    for op in TABLE:
        if op.signatures.get(dtype, (None,))[0] is dtype:
            arrays = operands(op, dtype, 100)
            result = getattr(xp, op.name)(*(xp.asarray(array, device=gpu) for array in arrays))
            got = np.asarray(result.to_device("cpu"))
            assert_all(identical, got, call(op.name, *arrays), arrays, op.name)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_where_copies_bits(dtype, device):
    a, b = all_pairs(edge_values(dtype))
    mask = np.arange(len(a)) % 3 == 0
    assert_all(identical, call("where", mask, a, b), np.where(mask, a, b), (a, b))


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
def test_sign_operations_reach_the_sign_of_nan(dtype, device):
    nans = xp.asarray(converted([np.nan, -np.nan], dtype))
    assert np.asarray(xp.signbit(nans)).tolist() == [False, True]
    assert np.asarray(xp.signbit(-nans)).tolist() == [True, False]
    assert np.asarray(xp.signbit(abs(nans))).tolist() == [False, False]
    assert np.asarray(xp.signbit(xp.copysign(nans, -nans))).tolist() == [True, False]


@pytest.mark.parametrize("dtype", dtypes.FLOATS, ids=str)
@pytest.mark.parametrize("exponent", [0.5, 2, -1, 3, -3, 0, 1.5])
def test_a_scalar_exponent_keeps_the_special_cases_of_pow(dtype, exponent, fusion_mode):
    x = edge_values(dtype)
    want = converted(quietly(np.power, converted(x, np.float64), np.full(len(x), float(exponent))), dtype)
    for given in (exponent, xp.asarray(exponent, dtype=dtype)):
        assert_all(alike, np.asarray(xp.asarray(x) ** given), want, (x,))


@pytest.mark.parametrize("dtype", [xp.float32, xp.float64], ids=str)
@pytest.mark.parametrize("name", ["remainder", "floor_divide"])
def test_float_division_is_exact_beside_whole_quotients(name, dtype):
    xp.set_fusion("always")
    b = random_values(dtype, 20_000, 0)
    quotients = np.rint(np.exp2(np.random.default_rng(1).uniform(0, 60, len(b))))
    multiples = converted(quietly(np.multiply, b, quotients), dtype)
    for a in (multiples, quietly(np.nextafter, multiples, 0), quietly(np.nextafter, multiples, np.inf)):
        assert_all(
            identical, call(name, a, b), quietly(_expected, getattr(ops, name.upper()), (a, b)), (a, b)
        )
