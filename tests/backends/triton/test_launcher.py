"""Triton's real C launcher and the native core's own launches, over a stub of the CUDA driver."""

from tests.support import run_python


def test_both_launchers_give_the_driver_the_same_right_launches():
    # An error inside the driver's callback is only printed, so nothing else may be.
    assert run_python("from tests.backends.triton import over_stub; over_stub.main()") == "done\n"
