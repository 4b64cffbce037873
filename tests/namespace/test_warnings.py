"""Floating-point warnings: NumPy's for the same code, at the user's line, and none of our own."""

import warnings

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp
from tests.support import run_python, run_step_by_step

SIZES = [3, 120_000]


@pytest.fixture(params=["kernels", "steps"])
def kernels_or_steps(request, _default_settings):
    if request.param == "steps":
        run_step_by_step("auto")


def run(ns, code, size, action="always"):
    """The warnings of some lines, as their message, file and line."""
    scope = {"np": ns, "warnings": warnings, "__name__": "__main__"}
    scope |= {
        name: ns.array(np.full(size, value))
        for name, value in (("z", 0.0), ("o", 1.0), ("n", np.nan), ("i", 0))
    }
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter(action)
        exec(compile(code, "program.py", "exec"), scope)
    assert {each.category for each in seen} <= {RuntimeWarning}
    return [(str(each.message), each.filename, each.lineno) for each in seen]


FAULTS = [
    "(z / z + 1).sum()", "(o / z)[-1:].tolist()", "np.log(z).tolist()", "np.log(-o).max()", "np.sqrt(-o).tolist()",
    "(np.exp(1000 * o) / 2).tolist()", "(o * 1e300 * 1e300).tolist()", "z /= z; z.tolist()", "o /= z; o.tolist()",
    "np.log(z, out=z); z.tolist()", "o[1:] = z[1:] / z[1:]", "(o * 1e308).sum()", "np.arcsin(o + 1).tolist()",
    "(z.reshape(3, -1).T / 0).tolist()", "((o * 1e300).astype('f4')).tolist()", "np.spacing(np.log(z))",
    "(z.reshape(3, -1) / z.reshape(3, -1).sum(1, keepdims=True)).tolist()", "(o.astype('f2') * 1e4 * 1e4).tolist()",
    "np.log(0.0)", "np.log([0.0, 1.0])", "np.power(z, -1.5).tolist()", "np.log(np.asarray(z.data)).tolist()",
    "a = z / z\nwith np.errstate(all='ignore'):\n    a += 1; a.sum()",
]  # fmt: skip
SILENT = [
    "(n / z + 1).sum()", "(n * 2).tolist()", "np.where(z > 0, o, np.nan).tolist()", "(o * np.inf + 1).sum()",
    "with np.errstate(all='ignore'):\n    a = z / z\n(a + 1).tolist()", "np.nanmax(n * 2, initial=0)",
    "with np.errstate(divide='ignore'):\n    a = np.log(z)\n(a * 2).sum()", "(o[1:] / o[:-1]).sum()",
    "with warnings.catch_warnings(action='ignore'):\n    a = z / z\na.sum()", "np.isclose(o * np.inf, np.inf).all()",
    "np.maximum(n, o).tolist(); (n < o).any(); np.exp(-1000 * o).sum()", "np.sinc(z).sum(); np.nan_to_num(n).sum()",
]  # fmt: skip


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("code", FAULTS + SILENT)
def test_warnings_are_numpys(code, size, kernels_or_steps):
    expected = run(np, code, size)
    assert bool(expected) == (code in FAULTS)
    # A later run takes the native core's way, and what the first has found out.
    for _ in range(2):
        found = run(snp, code, size)
        assert [each[:2] for each in found] == [(each[0], "program.py") for each in expected]


@pytest.mark.parametrize(
    "code", ["i // i", "i % 0", "n.astype(int)", "np.zeros(2) / z[:2]", "np.nanmean(n[:0])"]
)
def test_what_runs_at_once_warns_at_its_line(code):
    assert {each[0] for each in run(snp, f"\n{code}", 3)} == {each[0] for each in run(np, f"\n{code}", 3)}
    assert ("program.py", 2) in [each[1:] for each in run(snp, f"\n{code}", 3)]


def test_a_kernel_warns_once_at_the_line_that_needs_it():
    with xp.profile() as work:
        found = run(snp, "a = z / z\nb = np.log(z) + a\nb.sum()", 120_000)
    assert (found, work.kernels) == ([("invalid value encountered in divide", "program.py", 3)], 1)


def test_a_value_that_where_drops_is_no_reason_to_warn(kernels_or_steps):
    assert run(snp, "np.where(z > 0, np.log(z) / z, 0).sum()", 120_000) == []


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    "code", ["z / z", "np.log(z)", "z /= z", "np.exp(o * 1e3)", "np.log(z, out=o)", "np.log(z[0])"]
)
def test_an_error_filter_raises_at_the_call(code, size, kernels_or_steps):
    for ns in (np, snp, snp):
        with pytest.raises(RuntimeWarning, match="encountered in"):
            run(ns, code, size, "error")


def test_an_error_filter_changes_no_value():
    x = snp.linspace(0.1, 50, 100_000, dtype="f4")
    with warnings.catch_warnings(action="error"):
        strict = snp.tanh(x) * snp.sin(x)
    assert snp.array_equal(strict, snp.tanh(x) * snp.sin(x))


def test_a_filter_that_comes_after_the_call_raises_nothing():
    code = "a = z / z\nwarnings.simplefilter('error')\nassert np.isnan(a[1:].tolist()).all()"
    assert [each[0] for each in run(snp, code, 120_000)] == ["invalid value encountered in divide"]


def test_the_standards_arrays_never_warn(fusion_mode):
    with warnings.catch_warnings(action="error"):
        for size in SIZES:
            assert bool(xp.isnan(xp.sum(np.log(xp.zeros(size)) / xp.zeros(size) * 0)))


def test_a_traceback_has_the_users_line_once():
    with pytest.raises(TypeError, match="Cannot cast") as caught:
        run(snp, "np.add(o, i, casting='no')", 3)
    assert [str(each.path) for each in caught.traceback].count("program.py") == 1


def test_calls_that_python_passes_on_to_the_core_warn_from_the_first():
    program = """
import warnings, shadowarray.numpy as np
x, zeros = np.float64(0), np.zeros(9)
with warnings.catch_warnings(record=True) as seen:
    x // zeros
    np.divide.outer(zeros, zeros)
print([(str(each.message).split()[-1], each.lineno) for each in seen])
"""
    assert run_python(program) == "[('floor_divide', 5), ('divide', 6)]\n"
