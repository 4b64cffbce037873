"""The tests that fail on shadowarray, by cause. docs/scipy.md and docs/scikit-learn.md list them too."""

import re

# A pattern that is searched for in a test's name, one for its error, and the cause.
KNOWN_FAILURES = []


def cause_of(name, message):
    """Why a test is known to fail with this message, or None if it is not."""
    for test, error, cause in KNOWN_FAILURES:
        if re.search(test, name) and re.search(error, message):
            return cause
    return None
