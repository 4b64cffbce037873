"""The fft extension, against NumPy computing in double precision."""

import array_api_strict
import numpy as np
import pytest

import shadowarray as xp
from conformance.test_linalg import assert_close, assert_same, double, parameters, sample
from tests.pytorch import torch

ALONG_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
OVER_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]
FROM_REAL = ["rfft", "ihfft", "rfftn"]
TO_REAL = ["irfft", "hfft", "irfftn"]


def check(name, shape, **options):
    a = sample(shape, "float64" if name in FROM_REAL else "complex128")
    x = xp.asarray(a, copy=True)
    want = getattr(np.fft, name)(np.flip(a), **options)
    assert_close(getattr(xp.fft, name)(xp.flip(x), **options), want, want.dtype)
    assert_close(getattr(xp.fft, name)(x, **options), getattr(np.fft, name)(a, **options), want.dtype)
    assert_same(x, a)


def test_namespace_has_the_standard_functions_and_nothing_private():
    assert sorted(xp.fft.__all__) == sorted(array_api_strict.fft.__all__)
    assert {name for name in dir(xp.fft) if not name.startswith("__")} == set(xp.fft.__all__)
    for name in xp.fft.__all__:
        assert parameters(getattr(xp.fft, name)) == parameters(getattr(array_api_strict.fft, name))


@pytest.mark.parametrize("name", ALONG_AXIS)
def test_along_an_axis(device, name):
    check(name, (3, 6))
    check(name, (3, 6), n=4, norm="forward")
    check(name, (3, 6), n=9, axis=0, norm="ortho")
    check(name, (3, 6), n=1)
    check(name, (0, 6))


@pytest.mark.parametrize("name", OVER_AXES)
def test_over_several_axes(device, name):
    check(name, (2, 3, 4))
    check(name, (2, 3, 4), s=(6, 2), axes=(2, -2), norm="ortho")
    check(name, (2, 3, 4), s=(-1, 5), axes=(0, 2), norm="forward")
    check(name, (2,) * 9)


def test_minus_one_uses_all_of_a_half_spectrum(device):
    a = sample((4, 6), "float64")
    assert_close(xp.fft.irfftn(xp.fft.rfftn(xp.asarray(a)), s=(-1, -1), axes=(0, 1)), a, "float64")


def test_padding_nothing_gives_zeros_and_no_axes_give_a_copy(device):
    assert_same(xp.fft.fft(xp.ones((2, 0)), n=3), np.zeros((2, 3), complex))
    x = xp.ones(2, dtype=xp.complex64)
    xp.fft.fftn(x, axes=())[0] = 5
    assert_same(x, np.ones(2, np.complex64))


@pytest.mark.parametrize(
    ("dtype", "spectrum", "signal"),
    [
        ("bool", "complex128", "float64"),
        ("uint16", "complex128", "float64"),
        ("float16", "complex64", "float16"),
        ("bfloat16", "complex64", "bfloat16"),
        ("float32", "complex64", "float32"),
        ("complex64", "complex64", "float32"),
    ],
)
def test_dtypes(device, dtype, spectrum, signal):
    a = sample((2, 7), dtype)
    for name in ALONG_AXIS + OVER_AXES:
        if not (name in FROM_REAL and dtype == "complex64"):
            want = getattr(np.fft, name)(double(a))
            assert_close(getattr(xp.fft, name)(xp.asarray(a)), want, signal if name in TO_REAL else spectrum)


@pytest.mark.parametrize(("n", "real_at"), [(6, [0, 3]), (7, [0]), (12, [0])])
def test_pytorch_gets_only_hermitian_spectra(monkeypatch, n, real_at):
    """cuFFT, unlike the host's libraries, gives undefined results for any other."""
    seen, irfftn = [], torch.fft.irfftn
    monkeypatch.setattr(torch.fft, "irfftn", lambda x, **options: seen.append(x) or irfftn(x, **options))
    a = sample((5,), "complex128")
    result = xp.fft.irfft(xp.asarray(a, device="triton-interpreter"), n=n)
    assert np.flatnonzero(seen[0].imag == 0).tolist() == real_at
    np.testing.assert_allclose(result, np.fft.irfft(a, n), atol=1e-15)


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_equal_numpy(device, name, n):
    want = getattr(np.fft, name)(n, 0.3)
    assert_same(getattr(xp.fft, name)(n, d=0.3), want)
    assert_same(getattr(xp.fft, name)(n, d=0.3, dtype=xp.float32), want.astype(np.float32))


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 0, (-1, 1), ()])
def test_shifts(device, name, axes):
    a = sample((3, 4, 5), "int16")
    want = a if axes == () else getattr(np.fft, name)(a, axes)
    assert_same(getattr(xp.fft, name)(xp.asarray(a), axes=axes), want)


def test_frequencies_and_shifts_fuse(fusing_device):
    with xp.profile() as work:
        squares = xp.fft.fftshift(xp.fft.fftfreq(9)) ** 2
        xp.evaluate(squares)
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert_same(squares, np.fft.fftshift(np.fft.fftfreq(9)) ** 2)


def test_frequencies_go_to_the_device_asked_for():
    assert xp.fft.rfftfreq(4, device="triton-interpreter").device == "triton-interpreter"


@pytest.mark.parametrize(
    ("name", "argument", "options", "error"),
    [
        ("fft", np.ones(3), {"n": 0}, ValueError),
        ("fft", np.ones(3), {"n": 2.5}, TypeError),
        ("fft", np.ones(0), {}, ValueError),
        ("ifft", np.ones(3), {"axis": 1}, IndexError),
        ("hfft", np.ones(3), {"norm": "unit"}, ValueError),
        ("irfft", np.ones(1), {}, ValueError),
        ("rfft", np.ones(3, complex), {}, TypeError),
        ("fftn", np.ones((2, 2)), {"s": (2,), "axes": (0, 1)}, ValueError),
        ("fftshift", np.ones(3), {"axes": 1}, IndexError),
        ("fftfreq", 0, {}, ZeroDivisionError),
        ("fftfreq", -2, {}, ValueError),
    ],
)
def test_bad_input_raises_what_numpy_does(device, name, argument, options, error):
    with pytest.raises(error):
        getattr(np.fft, name)(argument, **options)
    with pytest.raises(error, match=f"^{name}: "):
        getattr(xp.fft, name)(xp.asarray(argument) if np.ndim(argument) else argument, **options)
