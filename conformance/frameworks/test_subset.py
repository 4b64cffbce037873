"""A part of each framework's suite, small enough to run with the project's own tests."""

import pytest

from conformance.frameworks.known_failures import cause_of
from conformance.frameworks.runner import run

STATISTICS = ["scipy/special/tests/test_logsumexp.py", "scipy/stats/tests/test_variation.py"]
# The suite, the mode, the files or None for all, and the fewest tests that must pass.
SUBSETS = [
    ("array_api_extra", "auto", None, 1000),
    ("array_api_extra", "always", ["array_api_extra/tests/main/test_at.py"], 50),
    (
        "scipy",
        "auto",
        [
            *STATISTICS,
            "scipy/cluster/tests/test_vq.py",
            "scipy/fft/tests/test_helper.py",
            "scipy/signal/tests/test_signaltools.py",
            "scipy/stats/tests/test_stats.py",
        ],
        2000,
    ),
    ("scipy", "always", [*STATISTICS, "scipy/stats/tests/test_entropy.py"], 400),
    ("sklearn", "auto", ["sklearn/metrics/tests/test_common.py", "sklearn/tests/test_common.py"], 300),
    (
        "sklearn",
        "always",
        ["sklearn/preprocessing/tests/test_data.py", "sklearn/tests/test_naive_bayes.py"],
        20,
    ),
]


@pytest.mark.parametrize(
    ("suite", "mode", "files", "fewest"), SUBSETS, ids=[f"{suite}-{mode}" for suite, mode, *_ in SUBSETS]
)
def test_nothing_fails_without_a_known_cause(suite, mode, files, fewest, tmp_path):
    outcomes = run(suite, mode, tmp_path, files=files)
    failures = {name: message for name, (kind, message) in outcomes.items() if kind == "failed"}
    assert {name: message for name, message in failures.items() if not cause_of(name, message)} == {}
    assert sum(outcome.kind == "passed" for outcome in outcomes.values()) >= fewest


def test_a_known_test_that_fails_in_a_new_way_is_not_excused():
    name = "scipy/stats/tests/test_stats.py::TestXP_Mean::test_dtype[xp]"
    assert cause_of(name, "ACTUAL: array(3.402823e+38, dtype=float32)")
    assert not cause_of(name, "TypeError")
