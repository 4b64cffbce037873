import os

import pytest

import shadowarray as xp
from shadowarray._backends.devices import backend_for


@pytest.fixture(params=["cpu", "gpu"])
def any_memory(request, monkeypatch, _default_settings):
    """Memory that NumPy can reach, and the GPU back end's, which is made to act as if it could not."""
    if request.param == "gpu":
        name = "cuda" if "cuda" in os.environ.get("SHADOWARRAY_TEST_DEVICES", "") else "triton-interpreter"
        monkeypatch.setattr(backend_for(name, "any_memory"), "shares_host_memory", False)
        xp.set_default_device(name)
    return request.param
