"""Work that once grew faster than the job, counted. `benchmarks/growth.py` times the same programs."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from benchmarks import growth
from tests.support import run_python, sample


def calls_of(work, count):
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        work(count)
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("name", growth.JOBS)
def test_calls_grow_no_faster_than_the_job(name):
    work, count = growth.JOBS[name]
    work(count)
    assert calls_of(work, 4 * count) < 6 * max(calls_of(work, count + 1), count)


def test_chained_shuffles(fusing_device):
    want, x = sample(2, 24, 3, 3)
    x = x + 0
    for _ in range(16):
        x, want = growth.shuffled(x), growth.shuffled(want)
    assert_array_equal(x, want)


def test_chained_perfect_shuffles():
    x, want = xp.arange(2**15) + 1, np.arange(2**15) + 1
    for _ in range(14):
        x, want = xp.reshape(xp.reshape(x, (2, -1)).T, (-1,)), want.reshape(2, -1).T.reshape(-1)
    assert_array_equal(x, want)


@pytest.mark.parametrize("part", [slice(1, None), slice(None, None, 4), slice(5, 50)])
def test_a_costly_array_that_is_read_through_a_slice_gets_stored(part):
    _, x = sample(2**17)
    costly = xp.sin(xp.exp(x))
    reads = {float(xp.max(costly[part])) for _ in range(20)}
    assert len(reads) == 1 and xp.explain(costly).kernels == 0


@pytest.mark.process_size
def test_untouched_zeros_take_no_memory():
    script = """
        import shadowarray as xp
        from benchmarks.growth import resident_bytes
        x = xp.zeros(10**8)
        x[0] = 1
        print(float(x[0]), float(x[-1]), resident_bytes())
    """
    first, last, resident = run_python(script).split()
    assert (first, last) == ("1.0", "0.0") and int(resident) < 4 * 10**8


def test_zeros_on_a_reused_buffer_are_zeros():
    xp.evaluate(xp.ones(2**18))
    assert not np.asarray(xp.zeros(2**18)).any()
    assert np.signbit(np.asarray(xp.full(2**18, -0.0))).all()
