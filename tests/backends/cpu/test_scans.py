"""A long vector's scan, which threads share."""

from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._backends.cpu import launcher
from shadowarray._backends.cpu.abi import Field
from shadowarray._compiler.sizes import value_of
from tests.comparing import sample

SIZE = 70_001


def test_every_prefix_is_within_one_ulp():
    a = sample(SIZE) * 10.0 ** np.random.default_rng(0).integers(-6, 6, SIZE)
    exact = np.array([float(each) for each in accumulate(map(Fraction, a))])
    got = np.asarray(xp.cumulative_sum(xp.asarray(a)))
    assert np.all(abs(got - exact) <= np.spacing(abs(exact)))


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "int64"])
def test_the_bits_depend_on_neither_threads_nor_fusion(dtype):
    a, before, found = sample(SIZE, dtype) ** 3, xp.get_num_threads(), set()
    x = xp.asarray(a, copy=True)
    for threads in (1, 2, 5):
        xp.set_num_threads(threads)
        try:
            in_place, turned = x.copy(), xp.asarray(a[::-1], copy=True)[::-1]
            in_place[:] = xp.cumulative_sum(in_place)
            pending, column = xp.concat([x[:5001], x[5001:]]), xp.cumulative_sum(x[:, None], axis=0)
            scans = in_place, column, *map(xp.cumulative_sum, (x, pending, turned))
            found |= {np.asarray(each).tobytes() for each in scans}
        finally:
            xp.set_num_threads(before)
    (bits,) = found
    want = a.cumsum(dtype=np.result_type(a, 0j if dtype == "complex128" else np.int64))
    np.testing.assert_allclose(np.frombuffer(bits, dtype), want, rtol=0, atol=1e-7 * abs(want).max())


def test_special_values_reach_later_chunks():
    a = np.full(SIZE, -0.0)
    a[[20_000, 30_000, 60_000]] = 1, np.inf, np.nan
    got = np.asarray(xp.cumulative_sum(xp.asarray(a)))
    np.testing.assert_array_equal(got, a.cumsum())
    assert np.signbit(got[:20_000]).all()


def test_a_product_keeps_its_order():
    a = np.full(SIZE, 10.0)
    a[0] = 0
    assert not xp.any(xp.cumulative_prod(xp.asarray(a)))


def test_both_rounds_have_several_tasks(new_plans, monkeypatch):
    seen, configure = [], launcher._configure

    def watched(*args):
        fields = configure(*args)
        seen.append({field: value_of(number) for field, number in fields.items()})
        return fields

    monkeypatch.setattr(launcher, "_configure", watched)
    xp.evaluate(xp.cumulative_sum(xp.arange(SIZE, dtype=xp.uint16) ^ 5, dtype=xp.uint32))
    assert seen[-1][Field.FINISHING_SPLITS] == seen[-1][Field.SPLITS] > 1
