"""Writes and views behave as in NumPy, whatever is pending."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from tests.support import kernels_of, peak_memory, sample


def test_pending_reader_keeps_values_from_before_a_write(fusing_device):
    x = xp.asarray([1.0, 2.0])
    with xp.profile() as work:
        total = xp.sum(x * x)
    assert work.kernels == 0

    x[0] = 10.0

    assert float(total) == 5.0


def test_a_write_elsewhere_leaves_a_reader_pending(fusing_device):
    a, x = sample(100)
    head = x[:50] * 2
    x[50:] = 0

    assert kernels_of(head) == 1
    assert_array_equal(head, a[:50] * 2)


def test_a_small_input_is_copied_to_keep_a_large_reader_pending(fusing_device):
    (a, x), (b, row) = sample(60, 40), sample(40)
    result = x + row
    row[...] = 0

    assert kernels_of(result) == 1
    assert_array_equal(result, a + b)


def test_views_write_through_even_when_taken_while_pending(device):
    a, x = sample(4, 6, dtype=np.complex128)
    results = []
    for ns, y in ((np, a + 1), (xp, x + 1)):
        views = [y.T, ns.reshape(y, (2, 12)), ns.imag(y), y[::-1, 2], ns.reshape(y[:, :4], (4, 2, 2))]
        copies = [y[1, 1], ns.reshape(y.T, (24,))]
        for number, each in enumerate(views):
            each[1] += number + 1
        results.append([y, *views, *copies])
    for got, want in zip(*results[::-1]):
        assert_array_equal(got, want)


@pytest.mark.parametrize("size", [8, 40_000])
@pytest.mark.parametrize(
    ("target", "source"),
    [(np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:]), (np.s_[:], np.s_[::-1]), (np.s_[0:8:2], np.s_[1:5])],
)
def test_an_overlapping_update_equals_the_out_of_place_one(device, size, target, source):
    a, x = sample(size)
    x[target] = x[source]
    x[target] += 2 * x[source]
    a[target] = a[source].copy()
    a[target] += 2 * a[source]
    assert_array_equal(x, a)


def test_in_place_operators_make_no_temporary():
    (a, x), (b, y) = sample(1000, 1001), sample(1000, 1001, seed=1)
    for _ in range(2):
        with peak_memory() as peak, xp.profile() as work:
            x -= 0.5 * (x * x + y)
            x[1:] = x[1:] * y[1:]
            x[x < 0] = 0
        a -= 0.5 * (a * a + b)
        a[1:] = a[1:] * b[1:]
        a[a < 0] = 0

    assert work.kernels == 3
    assert peak.bytes < x.nbytes / 50
    assert_array_equal(x, a)


def test_a_right_side_that_is_still_held_survives_the_write(fusing_device):
    a, x = sample(50)
    named = x * 2
    x += named
    arguments = (x, x * 3)
    operator.iadd(*arguments)
    whole = x * 5
    x[:10] = whole[:10]

    assert_array_equal(named, a * 2)
    assert_array_equal(arguments[1], (a + a * 2) * 3)
    assert_array_equal(whole, ((a + a * 2) + (a + a * 2) * 3) * 5)


def test_a_mask_that_is_still_held_survives_the_write(fusing_device):
    a, x = sample(50)
    negative = x < 0
    x[negative] = 1
    assert_array_equal(negative, a < 0)


def test_whole_and_masked_writes_to_a_pending_value_stay_pending(fusing_device):
    a, x = sample(50)
    with xp.profile() as work:
        y = x * 2
        earlier = y + 1
        y += 3
        y[y < 3] = 0
    assert work.kernels == 0

    assert kernels_of(y) == 1
    assert_array_equal(y, np.where(a * 2 + 3 < 3, 0, a * 2 + 3))
    assert_array_equal(earlier, a * 2 + 1)


def test_a_write_to_a_target_with_three_strided_axes(fusing_device):
    a, x = sample(5, 6, 40)
    for array in (a, x):
        array[1:, ::2, 3:] *= 2
    assert_array_equal(x, a)


def test_a_refused_write_changes_nothing(device):
    x = xp.asarray([1, 2, 3])
    with pytest.raises(TypeError, match="add: cannot write a result of dtype float64"):
        x += 0.5
    with pytest.raises(ValueError, match=r"shape \(2, 3\) does not fit"):
        x += xp.ones((2, 3), dtype=xp.int64)
    with pytest.raises(ValueError, match="cannot broadcast"):
        x[:2] = x
    with pytest.raises(ValueError, match="read-only"):
        xp.broadcast_to(x, (2, 3))[0, 0] = 5
    assert_array_equal(x, [1, 2, 3])


def test_an_index_that_is_one_of_our_scalars_gives_a_view(device):
    x = xp.zeros((2, 2))
    row = x[xp.argmax(xp.asarray([0, 1]))]
    row += 1
    for i in xp.arange(2):
        x[i][0] = 5
    assert_array_equal(x, [[5, 0], [5, 1]])


def test_an_empty_reader_reads_nothing_when_its_input_is_written():
    _, x = sample(1 << 21)
    zeros = xp.sum(x[None, ::-1][:0], axis=0)
    x[...] = 1
    assert not xp.any(zeros)


def test_a_broadcast_reader_is_protected_after_fusion_is_switched_off():
    a, x = sample(40_000)
    result = xp.broadcast_to(x[::2], (10, 20_000)) + 1
    xp.set_fusion("off")
    x[0] = 9
    assert_array_equal(result, np.broadcast_to(a[::2], (10, 20_000)) + 1)


def test_assigning_complex_values_to_a_real_array_warns():
    x = xp.zeros(2)
    with pytest.warns(np.exceptions.ComplexWarning):
        x[...] = xp.asarray([1 + 2j, 3j])
    assert_array_equal(x, [1, 0])
