"""`threadpool_limits` reaches our kernels' threads."""

import sys

import pytest
from threadpoolctl import threadpool_limits

import shadowarray as xp
from shadowarray._backends.settings import settings
from tests.support import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
@pytest.mark.parametrize("modules", ["shadowarray as xp, threadpoolctl", "threadpoolctl, shadowarray as xp"])
def test_a_limit_holds_from_the_first_kernel_and_then_ends(modules):
    script = f"""
        import os, {modules}

        def threads_after_a_kernel():
            xp.evaluate(xp.exp(xp.arange(1e6)))
            return set(os.listdir("/proc/self/task"))

        with threadpoolctl.threadpool_limits(1):
            limited = threads_after_a_kernel()
        print(len(threads_after_a_kernel() - limited))
    """
    assert run_python(script, SHADOWARRAY_NUM_THREADS=4, OPENBLAS_NUM_THREADS=1) == "3\n"


def test_limits_nest_and_go_by_library():
    xp.set_num_threads(5)
    with threadpool_limits(3):
        with threadpool_limits(2, user_api="shadowarray"):
            assert xp.get_num_threads() == 2
        with threadpool_limits(1, user_api="blas"):
            assert xp.get_num_threads() == 3
    assert xp.get_num_threads() == 5


def test_a_limit_that_has_ended_leaves_a_hosts_count_in_force(monkeypatch):
    monkeypatch.setattr(settings, "chosen_threads", None)
    with threadpool_limits(7):
        assert xp.get_num_threads() == 7
    monkeypatch.setattr(settings, "host_threads", lambda: 1)
    assert xp.get_num_threads() == 1
