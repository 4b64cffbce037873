"""Arithmetic between half arrays equals eager PyTorch bit for bit, fused or not."""

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._ir import dtypes
from tests.ir.support import assert_all, call, converted, every_half, identical, quietly
from tests.pytorch import torch

EXPRESSIONS = {
    "add": lambda lib, a, b, c: a + b,
    "subtract": lambda lib, a, b, c: a - b,
    "multiply": lambda lib, a, b, c: a * b,
    "divide": lambda lib, a, b, c: a / b,
    "absorbed": lambda lib, a, b, c: (a + b) - a,
    "chain": lambda lib, a, b, c: lib.sqrt(abs(a * b + c)) / (c - a) * b,
}

every_half_dtype = pytest.mark.parametrize("dtype", dtypes.HALVES, ids=str)


@every_half_dtype
@pytest.mark.parametrize("name", EXPRESSIONS)
def test_arithmetic_equals_eager_pytorch(name, dtype, device):
    rng, expression = np.random.default_rng(0), EXPRESSIONS[name]
    arrays = [
        np.concatenate([rng.permutation(every_half(dtype)), converted(rng.standard_normal(8192), dtype)])
        for _ in range(3)
    ]
    tensors = [torch.from_numpy(array.view(np.int16)).view(getattr(torch, str(dtype))) for array in arrays]
    want = expression(torch, *tensors).view(torch.int16).numpy().view(dtype)
    inputs = [xp.asarray(array, copy=True) for array in arrays]
    with xp.profile() as work:
        got = np.asarray(expression(xp, *inputs).to_device("cpu"))
    assert_all(identical, got, want, arrays)
    assert work.kernels == (0 if xp.get_fusion() == "off" else 1)


@every_half_dtype
@pytest.mark.parametrize("limit", [np.inf, -np.inf])
def test_nextafter_steps_through_every_half(dtype, limit, fusion_mode):
    values = every_half(dtype)
    toward = np.full_like(values, limit)
    assert_all(identical, call("nextafter", values, toward), quietly(np.nextafter, values, toward), (values,))
