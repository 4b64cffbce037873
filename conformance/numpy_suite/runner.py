"""Running some of NumPy's test files in a process of their own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from conformance.frameworks.runner import PROJECT, read_outcomes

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
    outcomes = log.with_suffix(".jsonl")
    outcomes.write_text("")
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
        "SHADOWARRAY_FUSION": mode,
        "PYTHONPATH": str(PROJECT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [
        *(sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings", "-c", os.devnull),
        *("-p", "conformance.numpy_suite.plugin", "-p", "no:cacheprovider", "-m", "not slow"),
        *(f"--rootdir={root}", f"--confcutdir={root}", f"--outcomes={outcomes}", *options),
        *(str(root / file) for suite in suites for file in SUITES[suite]),
    ]
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        status = subprocess.run(
            command, cwd=scratch, env=environment, stdout=output, stderr=output
        ).returncode
    if status not in (0, 1):
        raise RuntimeError(f"pytest ended with status {status}. From {log}:\n{log.read_text()[-8000:]}")
    return read_outcomes(outcomes)
