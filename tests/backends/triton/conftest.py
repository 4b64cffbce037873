import os

import pytest

pytest.importorskip("triton")

from shadowarray._backends import devices
from shadowarray._backends.triton import interpreter
from shadowarray._backends.triton.geometry import Card, GpuGeometry
from tests.backends.triton.assembly import SM_90, CompileOnly
from tests.backends.triton.support import INTERPRETER, host_backend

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
def compiler(install):
    def for_target(target=SM_90, geometry=None):
        engine = CompileOnly(target)
        install(host_backend(engine, geometry or GpuGeometry(Card.of(target))))
        return engine

    return for_target


def _device_fixture(*without_gpu):
    """A fixture that gives a device. On a GPU its tests have "cuda" in their names, which is how they are picked."""

    @pytest.fixture(params=["cuda"] if ON_GPU else without_gpu)
    def device(request, checked, install):
        if request.param == "gpu blocks":
            return install(host_backend(interpreter.Interpreter(), GpuGeometry()))
        return "cuda" if ON_GPU else INTERPRETER

    return device


# Without a GPU: the interpreter with a GPU's block sizes, trees and phases, with its own, and with each.
gpu_blocks = _device_fixture("gpu blocks")
default_blocks = _device_fixture("host blocks")
on = _device_fixture("gpu blocks", "host blocks")
