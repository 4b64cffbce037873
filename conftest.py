"""Fixtures for every test: the devices and fusion modes to run on, and the options of `make test-versions`."""

import functools
import os
import re
from types import SimpleNamespace

import pytest

import shadowarray as xp
import shadowarray.numpy
from shadowarray._backends.settings import settings
from shadowarray._core import State, forget_plans
from shadowarray._runtime import native_plans
from tests.support import run_step_by_step

# The op table gets some entries from `shadowarray.numpy` and when a name is first used. Tests are parametrised by it.
for _name in xp.__all__:
    getattr(xp, _name)

# `tools/gpu_check.py` sets this to "cuda".
GPU_DEVICES = os.environ.get("SHADOWARRAY_TEST_DEVICES", "triton-interpreter,simulated-gpu").split(",")
SEPARATE_MEMORY = next((device for device in GPU_DEVICES if "cuda" in device), "simulated-gpu")
FUSING = [("cpu", "always"), *((device, "always") for device in GPU_DEVICES)]
ALL_ROUTES = [("cpu", "auto"), ("cpu", "off"), ("cpu", "steps"), *FUSING]
FIRST_LOOK = State.first_look
NEEDS_TORCH = re.compile(r"No module named '(torch|triton)'")


def pytest_addoption(parser):
    parser.addoption(
        "--without-torch", action="store_true", help="skip what fails to import PyTorch or Triton"
    )
    parser.addoption("--other-python", help="an interpreter of another version that has our dependencies")


def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if not (item.get_closest_marker("shares_with_torch") and "simulated-gpu" in item.name)
    ]


def _skipping_torch(config):
    try:
        return (yield)
    except Exception as error:
        if config.getoption("without_torch") and NEEDS_TORCH.search(str(error)):
            pytest.skip("it needs PyTorch")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    return (yield from _skipping_torch(item.config))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    return (yield from _skipping_torch(item.config))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if (
        report.failed
        and collector.config.getoption("without_torch")
        and NEEDS_TORCH.search(str(report.longrepr))
    ):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 0, "it needs PyTorch")
    return report


@functools.cache
def _uses_drop_in(path):
    return path.suffix == ".py" and re.search(
        r"shadowarray\.numpy|drop_in|namespace\.comparing", path.read_text()
    )


def pytest_itemcollected(item):
    """Where `RuntimeWarning` is an error, `shadowarray.numpy` cannot fuse. So for its tests only ours are errors."""
    if _uses_drop_in(item.path):
        marker = pytest.mark.filterwarnings("default::RuntimeWarning", "error::RuntimeWarning:shadowarray")
        item.add_marker(marker, append=False)


@pytest.fixture(autouse=True)
def _default_settings():
    threads = settings.chosen_threads
    # Otherwise most tests would end before their kernels were compiled.
    settings.compiling, State.first_look = "wait", FIRST_LOOK
    State.wasted = 0
    xp.set_default_device("cpu")
    xp.set_fusion("auto")
    yield
    settings.chosen_threads = threads
    settings.on_change()


@pytest.fixture
def new_plans(monkeypatch):
    """For a test that watches or changes the making of plans: it finds none, and leaves none."""
    monkeypatch.setattr(native_plans, "disk", SimpleNamespace(read=lambda _: None, write=lambda *_: None))
    forget_plans()
    yield
    forget_plans()


def _take_route(device, mode):
    if device == "triton-interpreter":
        from shadowarray._backends.triton import interpreter

        interpreter.check_bounds(True)
    xp.set_default_device(device)
    if mode == "steps":
        run_step_by_step()
    else:
        xp.set_fusion(mode)
    return device


@pytest.fixture(params=ALL_ROUTES, ids="-".join)
def device(request, _default_settings):
    """Every way to run: the CPU in each fusion mode, and each GPU device. It is the default device."""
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


@pytest.fixture(params=[SEPARATE_MEMORY])
def separate_memory(request, _default_settings):
    """A GPU whose memory NumPy cannot reach. It is the default device."""
    return _take_route(request.param, "auto")


@pytest.fixture(params=["cpu", "gpu"], ids=["cpu", SEPARATE_MEMORY])
def any_memory(request, _default_settings):
    """Memory that NumPy can reach, and a GPU's, which it cannot."""
    if request.param == "gpu":
        xp.set_default_device(SEPARATE_MEMORY)
    return request.param
