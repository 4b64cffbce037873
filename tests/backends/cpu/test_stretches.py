"""Concatenations, whose seams may fall anywhere in a vector."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._backends.cpu import kernels, launcher
from tests.backends.cpu.test_code_generation import AVX2
from tests.support import kernels_of

# `m` is a matrix, and `k` is at least 1 and less than its width.
EXPRESSIONS = [
    "ns.roll(m, k, axis=1)",
    "ns.roll(m, (1, -k), axis=(0, 1)) + ns.roll(m, 1, axis=1)",
    "ns.roll(m + m, k, axis=1)[:, ::-1] + m",
    "ns.roll(m * m, k, axis=1)[:, ::2] + m[:, ::2]",
    "ns.pad(ns.roll(m, k, axis=1), ((1, 2), (k, 40)), constant_values=1)",
    "ns.pad(m, (1, k), mode='reflect')",
    "ns.pad(m, k, mode='edge')",
    "ns.concat([m[:, :k] * m[:, :k], m[:, ::-1], m[:, k:]], axis=1)",
    "ns.max(ns.real(ns.roll(m, k, axis=1) * m), axis=1)",
    "ns.sum(ns.roll(m, k, axis=1) * m, axis=0)",
    "ns.take(ns.roll(m, k, axis=1), ns.asarray([2, 0]), axis=0)",
]


def values(shape, dtype):
    numbers = np.random.default_rng(0).integers(2 if dtype == "bool" else 11, size=(2, *shape))
    return (numbers[0] + 1j * numbers[1] if "complex" in dtype else numbers[0]).astype(dtype)


def assert_as_numpy(expression, m, **names):
    found = eval(expression, {"ns": xp, "m": xp.asarray(m, copy=True), **names})
    assert kernels_of(found) >= 1
    assert_array_equal(np.asarray(found), eval(expression, {"ns": np, "m": m, **names}), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_seam_may_fall_anywhere(expression, dtype):
    xp.set_fusion("always")
    for width in (33, 64, 131, 200):
        for k in (1, 5, 16, 31, 32, width - 1):
            assert_as_numpy(expression, values((3, width), dtype), k=k)


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_seams_with_threads_and_streaming_stores(new_plans, monkeypatch, dtype):
    monkeypatch.setattr(launcher, "_STREAM_FROM_BYTES", 1)
    for shape in ((300, 1021), (3, 100_003)):
        for k in (1, 3, 500):
            assert_as_numpy(EXPRESSIONS[1], values(shape, dtype), k=k)


def test_a_sum_has_the_same_bits_across_seams_as_without_them():
    a = np.random.default_rng(0).standard_normal((5, 9001)).astype(np.float32) ** 9
    fused = xp.sum(xp.roll(xp.asarray(a, copy=True), 37, axis=1), axis=1)
    assert_array_equal(fused, xp.sum(xp.asarray(np.roll(a, 37, axis=1)), axis=1))


def test_between_seams_a_roll_is_one_load_and_no_comparison():
    (launch,) = xp.explain(xp.roll(xp.asarray(np.ones((9, 5000))), 7, axis=1))._launches
    text = kernels.generate(launch.kernel, AVX2).text
    before_the_first_store = text[: text.index("nontemporal")]
    assert len(re.findall(r"= load <8 x double>, ptr %v", before_the_first_store)) == 1
    assert not re.search(r"icmp \w+ <", before_the_first_store)


PIXELS = [
    "ns.roll(m, 5, axis=1)",
    "ns.roll(m, (2, -3), axis=(0, 1))",
    "ns.concat([m, m[:, 2:] + 1, m], axis=1)",
    "ns.pad(m, [(2, 2), (2, 3)] + [(0, 0)] * (m.ndim - 2))",
    "ns.flip(ns.roll(ns.flip(m, axis=1), 5, axis=1), axis=1) + m",
    "ns.flip(ns.roll(m, 5, axis=1)) + m",
]


@pytest.mark.parametrize("channels", [(3,), (2, 3), (13,)], ids=str)
@pytest.mark.parametrize("expression", PIXELS)
def test_joined_pixels_need_no_division(fusing_device, expression, channels):
    m = values((6, 41, *channels), "uint8")
    (launch,) = xp.explain(eval(expression, {"ns": xp, "m": xp.asarray(m, copy=True)}))._launches
    assert "divide" not in [step.kind for step in launch.kernel.steps]
    assert launch.sizes[1] >= m[0].size
    assert_as_numpy(expression, m)
