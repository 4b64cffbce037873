"""A part of NumPy's tests, small enough to run with the project's own."""

from conformance.numpy_suite.known_failures import cause_of
from conformance.numpy_suite.runner import run


def test_nothing_fails_without_a_known_cause(tmp_path):
    outcomes = run(["numeric", "shape_base", "fft"], "auto", tmp_path)
    failures = {name: message for name, (kind, message) in outcomes.items() if kind == "failed"}
    assert {name: message for name, message in failures.items() if not cause_of(name, message)} == {}
    assert sum(outcome.kind == "passed" for outcome in outcomes.values()) >= 800
    # It passes on NumPy itself, so the tests did get our namespace.
    assert any(name.endswith("test_axis_insertion") for name in failures)


def test_a_known_test_that_fails_in_a_new_way_is_not_excused():
    name = "_core/tests/test_umath.py::TestPower::test_zero_power_nonzero"
    assert cause_of(name, "Failed: DID NOT WARN.")
    assert not cause_of(name, "TypeError")
