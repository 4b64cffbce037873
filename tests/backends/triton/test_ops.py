"""Both compilers get the same primitives, so every op must give the CPU's bits, inexact ones too."""

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._ir import dtypes
from tests.backends.triton.support import assert_same_bits, op_calls, put, sample
from tests.ir.support import all_pairs, edge_values, random_values


@pytest.fixture
def cpu_kernels():
    before = xp.get_fusion()
    xp.set_fusion("always")
    yield
    xp.set_fusion(before)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_op_gives_the_bits_of_the_cpu(default_blocks, cpu_kernels, dtype):
    edges = all_pairs(edge_values(dtype))
    inputs = [np.concatenate([each, random_values(dtype, 100, seed)]) for seed, each in enumerate(edges)]
    here, there = ([put(values, device) for values in inputs] for device in ("cpu", default_blocks))
    calls = op_calls(dtype)

    with xp.profile() as work:
        results, expected = ([call(*operands) for call in calls.values()] for operands in (there, here))
        xp.evaluate(results, expected)

    assert work.fallbacks == 0
    for name, got, want in zip(calls, results, expected):
        assert_same_bits(got, want, name)


def test_a_product_is_rounded_before_it_is_added(on):
    a, b = sample(500, seed=1), sample(500, seed=2)
    x, y = put(a, on), put(b, on)
    assert_same_bits(x * y + put(-(a * b), on), np.zeros(500, "float32"))


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_scalars_arrive_with_all_their_bits(default_blocks, dtype):
    chosen = put(np.array([True, False]), default_blocks)
    other = put(np.zeros(2, dtype), default_blocks)
    for value in edge_values(dtype)[::-3][:12]:
        want = np.array([value, 0], dtype)
        assert_same_bits(xp.where(chosen, value.item(), other), want)


def test_scalar_conditions_combine_with_those_of_elements(on):
    values = sample(50)
    x, limit = put(values, on), put(np.float32(0.5), on)
    assert_same_bits((limit > 0) & (x < limit), values < 0.5)
    assert_same_bits(
        xp.sin(limit * 1e20) + x, xp.sin(put(np.float32(0.5), "cpu") * 1e20) + put(values, "cpu")
    )
