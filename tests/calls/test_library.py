"""Calls into PyTorch are independent of the settings of the program around them."""

import pytest
import torch

import shadowarray as xp
from shadowarray._backends.triton.precision import run

SETTING = torch.backends.cuda.matmul


@pytest.fixture(autouse=True)
def _default_precision():
    SETTING.fp32_precision = "none"
    yield
    torch.set_float32_matmul_precision("highest")
    SETTING.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = torch.backends.fp32_precision = (
        "none"
    )


def test_tf32_is_off_during_a_call_and_back_after_even_a_failed_one():
    SETTING.allow_tf32 = True
    assert run("cuda", lambda: SETTING.fp32_precision) == "ieee"
    with pytest.raises(ZeroDivisionError):
        run("cuda", lambda: 1 / 0)
    assert SETTING.allow_tf32


@pytest.mark.parametrize("precision", ["high", "medium"])
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_the_older_settings_can_be_read_during_a_call_and_come_back(device, precision):
    def settings():
        newer = SETTING.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision
        return SETTING.allow_tf32, torch.get_float32_matmul_precision(), *newer

    torch.set_float32_matmul_precision(precision)
    before = settings()
    assert run(device, settings) == (False, "highest", "ieee", "ieee")
    assert settings() == before


def test_an_inherited_precision_stays_inherited():
    torch.backends.fp32_precision = "tf32"
    assert run("cuda", lambda: SETTING.fp32_precision) == "ieee"
    assert SETTING.fp32_precision == "tf32"
    torch.backends.fp32_precision = "ieee"
    assert SETTING.fp32_precision == "ieee"


@pytest.mark.parametrize("failures", [1, 2])
def test_out_of_memory_is_retried_once(monkeypatch, failures):
    errors, inverse = [torch.OutOfMemoryError("CUDA out of memory")] * failures, torch.linalg.inv

    def failing(a):
        if errors:
            raise errors.pop()
        return inverse(a)

    monkeypatch.setattr("array_api_compat.torch.linalg.inv", failing)
    x = xp.asarray([[4.0]], device="triton-interpreter")
    if failures == 2:
        with pytest.raises(MemoryError, match="no room for the work of inv"):
            xp.linalg.inv(x)
    assert float(xp.linalg.inv(x)[0, 0]) == 0.25
