"""Fixtures for every test: the devices and fusion modes to run on."""

import os

import pytest

import shadowarray as xp
from shadowarray._backends.devices import backend_for

# `make gpu-check` sets this to "cuda".
GPU_DEVICES = os.environ.get("SHADOWARRAY_TEST_DEVICES", "triton-interpreter").split(",")
FUSING = [("cpu", "always"), *((device, "always") for device in GPU_DEVICES)]
ALL_ROUTES = [("cpu", "auto"), ("cpu", "off"), *FUSING]


@pytest.fixture(autouse=True)
def _default_settings():
    threads = xp.get_num_threads()
    xp.set_default_device("cpu")
    xp.set_fusion("auto")
    yield
    xp.set_num_threads(threads)


def _take_route(device, mode):
    if device == "triton-interpreter":
        from shadowarray._backends.triton import interpreter

        interpreter.check_bounds(True)
    xp.set_default_device(device)
    xp.set_fusion(mode)
    return device


@pytest.fixture(params=ALL_ROUTES, ids="-".join)
def device(request, _default_settings):
    """Every way to run: the CPU in each fusion mode, and the GPU back end. It is the default device."""
    return _take_route(*request.param)


@pytest.fixture(params=FUSING, ids=lambda route: route[0])
def fusing_device(request, _default_settings):
    """Each device with fusion forced at every size. It is the default device."""
    return _take_route(*request.param)


@pytest.fixture(params=["auto", "always", "off"])
def fusion_mode(request, _default_settings):
    """The CPU in each fusion mode."""
    xp.set_fusion(request.param)
    return request.param


@pytest.fixture(params=["cpu", "gpu"])
def any_memory(request, monkeypatch, _default_settings):
    """Memory that NumPy can reach, and the GPU back end's, which is made to act as if it could not."""
    if request.param == "gpu":
        name = "cuda" if "cuda" in os.environ.get("SHADOWARRAY_TEST_DEVICES", "") else "triton-interpreter"
        monkeypatch.setattr(backend_for(name, "any_memory"), "shares_host_memory", False)
        xp.set_default_device(name)
    return request.param
