"""Exchange with NumPy is zero-copy, and a write from outside never changes an earlier result."""

import contextvars
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
import shadowarray.numpy as snp
from shadowarray._runner import guards, handover  # noqa: F401  The first connects the core to the second.
from tests.support import kernels_of, sample


@pytest.fixture(params=["cpu", "triton-interpreter"], autouse=True)
def _host_device(request):
    xp.set_default_device(request.param)
    xp.set_fusion("always")


def waits(x):
    """Whether an operation on an array is deferred."""
    return xp.explain(x + 1).kernels == 1


def test_an_import_is_private_once_nobody_else_has_it():
    source = np.ones(8)
    x = xp.asarray(source[2:])
    assert not waits(x)
    del source
    assert waits(x)
    temporary = xp.asarray(np.ones((4, 4)).T[::-1])
    assert waits(temporary)


@pytest.mark.parametrize(
    "hold", [weakref.ref, memoryview, lambda a: a[::2], lambda a: a.__dlpack__(), xp.asarray]
)
def test_any_other_hold_keeps_an_import_shared(hold):
    source = np.ones(8)
    x, held = xp.asarray(source), hold(source)
    del source
    assert not waits(x)
    del held
    assert waits(x)


def test_memory_that_numpy_does_not_own_stays_shared():
    assert not waits(xp.asarray(np.frombuffer(bytearray(64))))


def test_an_outside_write_does_not_change_an_earlier_result():
    source = np.ones(8)
    x = xp.asarray(source)
    results = [x * 2, xp.sum(x), x[3], xp.concat([x, x]), xp.zeros(8)]
    results[-1] += x
    source[:] = 50

    assert [float(xp.max(each)) for each in results] == [2, 8, 1, 1, 1]
    assert_array_equal(x, source)
    x[0] = 7
    assert source[0] == 7


def test_a_small_shared_operand_is_copied_so_that_the_chain_fuses():
    (a, x), row = sample(50, 20), np.arange(20.0)
    result = (x - row) * 2
    row[:] = 0

    assert kernels_of(result) == 1
    assert_array_equal(result, (a - np.arange(20.0)) * 2)


def test_an_export_is_shared_while_any_view_of_it_lives():
    a, x = sample(8)
    earlier = x * 2
    part = np.asarray(x)[2:][::2]
    later = x * 3
    part[:] = 0

    assert_array_equal(earlier, a * 2)
    assert_array_equal(later, a * 3)
    assert float(x[2]) == 0
    assert not waits(x)
    del part
    assert waits(x)


def test_an_export_outlives_its_array_and_the_pool():
    exported = np.asarray(xp.full(20_000, 3.0) + 1)
    xp.evaluate([xp.zeros(20_000) + n for n in range(4)])
    assert (exported == 4).all()


def test_assume_unchanged_fuses_and_finishes_on_leaving():
    source = np.arange(8.0)
    with xp.profile() as work, xp.assume_unchanged():
        with xp.assume_unchanged():
            result = xp.asarray(source) * 2
        result = xp.sum(result + 1)
        context = contextvars.copy_context()
        assert work.kernels == 0
    assert work.kernels == 1
    late = context.run(lambda: xp.asarray(source) * 2)
    source[:] = 0

    assert float(result) == 64
    assert_array_equal(late, np.arange(8.0) * 2)


def test_overlapping_imports_are_judged_by_address():
    source = np.arange(40.0)
    low, high = xp.asarray(source[:-1]), xp.asarray(source[1:])
    del source
    with xp.assume_unchanged():
        before = low * 2
        high += low

    assert_array_equal(before, np.arange(39.0) * 2)
    assert_array_equal(high, np.arange(1.0, 40) + np.arange(39.0))


def test_a_read_only_import_stays_read_only():
    source = np.ones(4)
    source.flags.writeable = False
    x = xp.asarray(source)
    with pytest.raises(ValueError, match="read-only"):
        x[1:] += 1
    assert not np.asarray(x).flags.writeable
    assert np.shares_memory(np.asarray(x), source)


@pytest.mark.parametrize("part", [np.s_[...], np.s_[::-2, 1:], np.s_[2]])
def test_an_import_of_our_export_leads_back_to_the_same_storage(part):
    values = np.arange(12.0).reshape(3, 4)
    x = xp.asarray(values, copy=True)
    exported = np.asarray(x[:, 1:])[part]
    back = xp.asarray(exported)
    assert back._storage is x._storage

    before = back * 2
    exported[...] = -1
    assert_array_equal(np.asarray(before), values[:, 1:][part] * 2)
    back += 8
    values[:, 1:][part] = 7
    assert_array_equal(np.asarray(x), values)
    exported.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        xp.asarray(exported)[...] = 0
    del exported
    assert waits(back)


def test_round_trips_keep_no_earlier_export():
    x, exports = xp.zeros(5), []
    for _ in range(10):
        exported = np.asarray(x)
        del x
        exported += 1
        exports.append(weakref.ref(exported))
        x = xp.asarray(exported)
    del exported
    assert not any(each() is not None for each in exports)
    assert x.tolist() == [10] * 5


def test_an_export_may_come_back_as_another_dtype():
    x = xp.ones(4)
    xp.asarray(np.asarray(x).view(np.int64))[0] = 0
    assert x.tolist() == [0, 1, 1, 1]


def test_an_array_that_numpy_kept_leads_back_to_the_same_storage():
    xp.set_default_device("cpu")
    x = snp.zeros(5)
    storage, lent = weakref.ref(x._storage), handover.for_good(x)
    assert xp.asarray(lent[1:])._storage is storage()
    del x, lent
    assert storage() is None
