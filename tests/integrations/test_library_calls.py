import os
import subprocess
import sys
from pathlib import Path

from array_api_compat import is_lazy_array

import shadowarray as xp


def test_the_benchmarks_library_calls_are_right():
    done = subprocess.run(
        [sys.executable, "-m", "tests.integrations.library_calls"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "SCIPY_ARRAY_API": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stdout) == (0, "10\n"), done.stderr


def test_the_probe_for_laziness_computes_no_whole_array(fusing_device):
    # At 8 TB, computing either of these would fail.
    x = xp.exp(xp.reshape(xp.arange(2.0**40), (2**20, 2**20)))
    for probed in (x, x.T):
        for _ in range(7):
            assert not is_lazy_array(probed)
