"""Running some of NumPy's test files in a process of their own."""

from pathlib import Path

import numpy as np

from conformance.frameworks.runner import run_pytest

SUITES = {
    "numeric": ["_core/tests/test_numeric.py"],
    "umath": ["_core/tests/test_umath.py"],
    "indexing": ["_core/tests/test_indexing.py"],
    "shape_base": ["_core/tests/test_shape_base.py", "lib/tests/test_shape_base.py"],
    "function_base": ["_core/tests/test_function_base.py", "lib/tests/test_function_base.py"],
    "linalg": ["linalg/tests/test_linalg.py"],
    "fft": ["fft/tests/test_pocketfft.py", "fft/tests/test_helper.py"],
}


def run(suites, mode, folder, options=()):
    """The outcome of each test, by name. `folder` gets pytest's output and the outcomes."""
    root, log = Path(np.__file__).parent, Path(folder).resolve() / f"{'-'.join(suites)}-{mode}.log"
    files = [str(root / file) for suite in suites for file in SUITES[suite]]
    return run_pytest(
        log, root, "conformance.numpy_suite.plugin", [*options, *files], SHADOWARRAY_FUSION=mode
    )
