"""FFTs and sorts whose lines are shared among threads have NumPy's bits, layouts, errors and warnings."""

import threading

import numpy as np
import pytest

import shadowarray as xp
import shadowarray.numpy as snp

SHAPES = [(790, 515), (3, 140, 1001), (9000, 47), (9, 11, 13, 340), (1, 300_000)]
CALLS = [
    "np.fft.fft(z)",
    "np.fft.ifft(z, 90, 0, 'ortho')",
    "np.fft.fft(x, axis=1, norm='forward')",
    "np.fft.rfft(x, axis=-2)",
    "np.fft.irfft(z)",
    "np.fft.irfft(z, n=77)",
    "np.fft.fft2(z)",
    "np.fft.fft2(x, s=(40, 600))",
    "np.fft.fft2(z, axes=None)",
    "np.fft.ifft2(z * 2, norm='ortho')",
    "np.fft.rfft2(x)",
    "np.fft.irfft2(z)",
    "np.fft.irfft2(z, s=x.shape[-2:])",
    "np.fft.fftn(z)",
    "np.fft.fftn(z, axes=[1, 0])",
    "np.fft.fftn(z, s=(-1, 30), axes=(0, 1))",
    "np.fft.rfftn(x, axes=(1, 1))",
    "np.fft.ifftn(z.T)",
    "np.fft.rfftn(x > 0)",
    "np.fft.irfftn(z, axes=(-1, 0), norm='forward')",
    "np.sort(x)",
    "np.sort(np.where(x > 2, np.nan, x.round()), 0)",
    "np.sort(z, axis=1, kind='stable')",
    "np.sort(x, axis=None)",
    "np.argsort(x.round(), axis=0, stable=True)",
    "np.argsort(x.round())",
]


@pytest.fixture(autouse=True)
def _three_threads():
    before = xp.get_num_threads()
    xp.set_num_threads(3)
    yield
    xp.set_num_threads(before)


def arrays(module, shape, dtype=np.float64):
    x, y = np.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)
    return {"np": module, "x": module.array(x), "z": module.array(x + 1j * y)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_result_is_numpys_and_the_input_is_kept(shape, dtype):
    ours, theirs = arrays(snp, shape, dtype), arrays(np, shape, dtype)
    for call in [*CALLS, "x", "z"]:
        try:
            want = eval(call, theirs)
        except ValueError:
            with pytest.raises(ValueError, match="Invalid number of FFT data points"):
                eval(call, ours)
            continue
        got = eval(call, ours)
        assert type(got) is snp.ndarray
        assert (got.dtype, got.shape, got.flags.c_contiguous) == (
            want.dtype,
            want.shape,
            want.flags.c_contiguous,
        )
        assert got.tobytes() == want.tobytes(), call


@pytest.mark.parametrize(
    "call",
    [
        "np.fft.fft(z, 0)",
        "np.fft.fft(z, axis=2)",
        "np.fft.fft(z, size=2)",
        "np.fft.fft2(z, norm='both')",
        "np.fft.fft2(z, s=(4,))",
        "np.fft.rfft2(z)",
        "np.sort(x, kind='bubble')",
        "np.sort(x, order='name')",
        "np.argsort(x, 5)",
    ],
)
def test_a_wrong_call_gets_numpys_error(call):
    with pytest.raises((TypeError, ValueError, IndexError)) as want:
        eval(call, arrays(np, SHAPES[0]))
    with pytest.raises(want.type) as got:
        eval(call, arrays(snp, SHAPES[0]))
    assert str(got.value) == str(want.value)


def test_out_is_written():
    given = arrays(snp, SHAPES[0])
    out = snp.empty_like(given["z"])
    assert snp.fft.fft2(given["z"], out=out) is out
    assert out.tobytes() == np.fft.fft2(np.array(given["z"])).tobytes()


def test_the_error_state_holds_on_every_thread():
    z = arrays(snp, SHAPES[0])["z"]
    z[-1] = 1e308
    with snp.errstate(over="raise"), pytest.raises(FloatingPointError):
        snp.fft.fft(z)


@pytest.mark.parametrize("transform", [snp.fft.fftn, xp.fft.fftn])
@pytest.mark.parametrize("threads", [1, 3])
def test_as_many_threads_work_as_are_allowed(transform, threads, monkeypatch):
    z = arrays(snp, SHAPES[0])["z"]
    want = np.fft.fftn(np.array(z))
    all_there, fft, parts = threading.Barrier(threads, timeout=60), np.fft.fft, []

    def meeting(a, **options):
        if a.size:
            parts.append(a.size)
            all_there.wait()
        return fft(a, **options)

    monkeypatch.setattr(np.fft, "fft", meeting)
    xp.set_num_threads(threads)
    assert np.asarray(transform(z)).tobytes() == want.tobytes()
    assert (len(parts), sum(parts)) == (2 * threads, 2 * z.size)
