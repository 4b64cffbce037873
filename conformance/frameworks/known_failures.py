"""The tests that fail on shadowarray, by cause. docs/conformance.md lists them too."""

import re

# The end of a test's name, less its parameters; a pattern for its error; and the cause.
KNOWN_FAILURES = [
    (
        "TestContainsNaN::test_array_api_lazy",
        "DID NOT RAISE TypeError",
        "the suite's own list of eager back ends, on which it skips the test, lacks ours",
    ),
    (
        "TestNUnique::test_delegates",
        "array-agnostic fallback should not be used",
        "the suite's own list of back ends without a native routine, on which it skips the test, lacks ours",
    ),
    (
        "TestCumulativeSimpson::test_nd",
        r"Max absolute difference among violations: \S+e-16",
        "it wants the rounding errors of NumPy's cumsum, and ours is within 1 ULP of exact",
    ),
    (
        "TestXP_Mean::test_dtype",
        r"ACTUAL: array\(3.402823e\+38",
        "it wants the mean of two huge float32 values to overflow, and ours is exact",
    ),
]


def cause_of(name, message):
    """Why a test is known to fail with this message, or None if it is not."""
    for test, error, cause in KNOWN_FAILURES:
        if name.partition("[")[0].endswith(test) and re.search(error, message):
            return cause
    return None
