import os
import subprocess
import sys
from pathlib import Path

from array_api_compat import is_lazy_array

import shadowarray as xp
from tests.support import run_python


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


def test_scikit_learn_ranks_our_scores():
    # Of the six pairs of a positive and a negative, five are in the right order.
    script = """
        import sklearn.metrics, shadowarray as xp
        sklearn.set_config(array_api_dispatch=True)
        score = sklearn.metrics.roc_auc_score(xp.asarray([0, 1, 0, 1, 1]), xp.asarray([0.1, 0.4, 0.45, 0.8, 0.7]))
        print(round(6 * float(score), 9))
    """
    assert run_python(script, SCIPY_ARRAY_API=1) == "5.0\n"


def test_the_probe_for_laziness_computes_no_whole_array(fusing_device):
    # At 8 TB, computing either of these would fail.
    x = xp.exp(xp.reshape(xp.arange(2.0**40), (2**20, 2**20)))
    for probed in (x, x.T):
        for _ in range(7):
            assert not is_lazy_array(probed)
