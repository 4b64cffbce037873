"""A live array is never destroyed, and memory that someone else can write is never taken for private."""

import array
import itertools
import operator
import os
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from tests.support import run_python, sample

N = 2**16


def test_an_operand_that_is_only_borrowed_survives(fusion_mode):
    x = xp.asarray(np.ones(N), copy=True)
    pairs = [(x, x * 2)]
    list(itertools.starmap(operator.iadd, pairs))
    assert (float(pairs[0][1][0]), float(x[0])) == (2, 3)
    kept = x * 2
    x += weakref.proxy(kept)
    assert (float(kept[0]), float(x[0])) == (6, 9)


def test_a_temporary_is_not_stored_under_a_trace_hook():
    def hook(frame, *_):
        assert frame.f_locals is not None
        return hook

    a, x = sample(N)
    previous = sys.gettrace()
    sys.settrace(hook)
    try:
        with xp.profile() as work:
            x -= 0.5 * (x * x)
    finally:
        sys.settrace(previous)
    assert work.kernels == 1
    assert_array_equal(x, a - 0.5 * (a * a))


@pytest.mark.parametrize("during", ["import", "use", "both"])
def test_a_debugger_cannot_make_shared_memory_look_private(during):
    script = f"""
        import sys, numpy as np
        def hook(frame, *_):
            frame.f_locals
            return hook
        sys.settrace(None if {during == "use"} else hook)
        import shadowarray as xp
        sys.settrace(None)
        xp.evaluate(xp.asarray(np.ones(100_000)) * 2)
        sys.settrace(None if {during == "import"} else hook)
        a = np.ones(100_000)
        y = xp.asarray(a) * 2
        a[:] = 5
        print(float(y[0]))
    """
    assert run_python(script) == "2.0\n"


def test_a_weak_reference_keeps_an_import_shared():
    source = np.ones(N)
    x, later = xp.asarray(source), weakref.ref(source)
    del source
    doubled = x * 2
    later()[0] = 50
    assert float(doubled[0]) == 2


def test_numpys_result_on_a_foreign_buffer_is_shared(fusion_mode):
    foreign = array.array("d", [1.0] * N)
    doubled = np.frombuffer(foreign, like=xp.zeros(1)) * 2
    foreign[0] = 50
    assert float(doubled[0]) == 2


def test_numpys_result_on_a_foreign_argument_is_shared(fusion_mode):
    foreign = array.array("d", [1.0] * N)
    _, x = np.broadcast_arrays(xp.zeros(N), foreign)
    doubled = x * 2
    foreign[0] = 50
    assert float(doubled[0]) == 2


def test_numpys_results_that_alias_one_another_are_shared():
    xp.set_fusion("always")
    rows, columns = np.diag_indices_from(xp.zeros((5, 5)))
    doubled = columns * 2
    rows[1] = 50
    assert doubled.tolist() == [0, 2, 4, 6, 8]


def test_numpys_fresh_result_fuses():
    _, x = sample(N)
    fresh = np.convolve(x, [1.0, 2.0])
    with xp.profile() as work:
        xp.evaluate((fresh * 2 + 1) * 3)
    assert work.kernels == 1


MASKED_WRITES = {
    "subscript": lambda x, mask: x.__setitem__(mask, 1.0),
    "ufunc": lambda x, mask: np.add(0.5, 0.5, out=x, where=mask),
    "copyto": lambda x, mask: np.copyto(x, 1.0, where=mask),
    "putmask": lambda x, mask: np.putmask(x, mask, 1.0),
    "place": lambda x, mask: np.place(x, mask, 1.0),
}


@pytest.mark.parametrize("write", MASKED_WRITES.values(), ids=MASKED_WRITES)
def test_a_masked_write_to_a_mapped_file_stores_only_the_chosen(write, fusion_mode, tmp_path):
    size = 2**22
    x = xp.asarray(np.memmap(tmp_path / "data", np.float64, "w+", shape=(size,)))
    write(x, xp.arange(size) == 5)
    xp.evaluate(x)
    assert os.stat(tmp_path / "data").st_blocks * 512 < 4 * size
    assert x[4:7].tolist() == [0, 1, 0]


def test_a_value_that_is_written_over_its_shared_input_keeps_its_values():
    source = np.full(N, 3.0)
    x = xp.asarray(source)
    with xp.assume_unchanged():
        square = x * x
        value = square + 1
        x[...] = value
        assert source[0] == 10
        x += 1
    source[:] = 0
    assert (float(square[0]), float(value[0])) == (9, 10)
