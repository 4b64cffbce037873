import os

import pytest

pytest.importorskip("triton")

from shadowarray._backends import devices
from shadowarray._backends.triton import interpreter
from shadowarray._backends.triton.geometry import GpuGeometry
from tests.gpu.support import INTERPRETER, host_backend

ON_GPU = "cuda" in os.environ.get("SHADOWARRAY_TEST_DEVICES", "")


@pytest.fixture
def checked():
    """Every access and hint of an interpreted kernel is checked."""
    before = interpreter.builder.checks
    interpreter.check_bounds(True)
    yield
    interpreter.check_bounds(before)


@pytest.fixture
def install(monkeypatch):
    """Puts a back end behind its device's name for one test."""

    def installed(backend):
        monkeypatch.setitem(devices._opened, backend.name, backend)
        return backend.name

    return installed


@pytest.fixture
def gpu_blocks(checked, install):
    """A GPU, or else the interpreter with a GPU's block sizes, trees, vector groups and phases."""
    return "cuda" if ON_GPU else install(host_backend(interpreter.Interpreter(), GpuGeometry()))


@pytest.fixture
def default_blocks(checked):
    """A GPU, or else the interpreter as users get it."""
    return "cuda" if ON_GPU else INTERPRETER


@pytest.fixture(params=["gpu_blocks"] if ON_GPU else ["gpu_blocks", "default_blocks"])
def on(request):
    """The device, with each way of dividing the work."""
    return request.getfixturevalue(request.param)
