"""The device "simulated-gpu", and what a profile counts on any device with separate memory."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks import whole_programs
from shadowarray._core.choice import NAME as CORE
from tests.runner.support import RUNNER, output_of, run, write
from tests.support import run_python

SIMULATED = "simulated-gpu"


def counts(work):
    return work.waits, work.uploaded_bytes, work.downloaded_bytes


def test_it_needs_neither_pytorch_nor_triton():
    code = """
        import sys, shadowarray as xp
        x = xp.sort(xp.real(xp.fft.fft(xp.linalg.inv(xp.eye(2)) @ xp.asarray([1.0, 2.0]))))
        x[xp.asarray([0, 0])] = xp.asarray([5.0, 7.0])
        x.__dlpack__()
        print(x.device, x.tolist(), {"torch", "triton"} & set(sys.modules))
    """
    assert run_python(code, SHADOWARRAY_DEVICE=SIMULATED) == "simulated-gpu [7.0, 3.0] set()\n"


def test_the_host_never_sees_its_memory(separate_memory):
    source = np.arange(4.0)
    x = xp.asarray(source)
    source[0] = 9
    np.asarray(x)[1] = 9
    x[2] = 7
    assert (x.tolist(), source.tolist()) == ([0, 1, 7, 3], [9, 1, 2, 3])
    for share in (lambda: xp.asarray(source, copy=False), lambda: np.asarray(x, copy=False)):
        with pytest.raises(ValueError, match="copy=False"):
            share()


def test_memory_that_others_can_write_is_shared_with_shadowarray_numpy(separate_memory):
    held, buffer = np.zeros(2), bytearray(16)
    views = [snp.asarray(held), snp.frombuffer(buffer), snp.ndarray((2,), float, buffer)]
    views[0][0] = views[1][0] = 5
    assert [each.tolist() for each in (held, *views)] == [[5, 0]] * 4
    constant = snp.frombuffer(bytes(buffer))
    assert (constant.tolist(), constant.flags.writeable) == ([5, 0], False)
    assert {(type(x), x.device == separate_memory) for x in (*views[1:], constant)} == {(snp.ndarray, True)}


@pytest.mark.parametrize("key", [np.s_[:], np.s_[::2], np.s_[:, ::2], np.s_[:1], np.s_[::-1]], ids=str)
def test_numpy_sees_the_order_of_an_array_that_it_gets_a_copy_of(separate_memory, key):
    want = np.arange(60).reshape(3, 4, 5).T
    got = snp.asarray(xp.asarray(want.T.copy())).T[key]
    assert got.tobytes("A") == want[key].tobytes("A")
    assert np.asarray(got).flags.f_contiguous == want[key].flags.f_contiguous


def test_a_pickle_keeps_the_device():
    x = pickle.loads(pickle.dumps(xp.arange(6, device=" Simulated-GPU")[::-2]))
    assert (x.device, x.tolist()) == (SIMULATED, [5, 3, 1])


class Foreign:
    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


def test_dlpack_shares_on_the_device_and_copies_to_the_host():
    x = xp.arange(6.0, device=SIMULATED)
    shared = xp.asarray(Foreign(x[1::2]), copy=False)
    earlier = x * 2
    shared[0] = -1
    assert (shared.device, x.tolist(), float(earlier[1])) == (SIMULATED, [0, -1, 2, 3, 4, 5], 2)
    assert_array_equal(np.from_dlpack(x, device="cpu"), x)
    with pytest.raises((BufferError, RuntimeError), match="Unsupported device"):
        np.from_dlpack(x)
    with pytest.raises(BufferError, match="must be copied"):
        np.from_dlpack(x, device="cpu", copy=False)


def test_bytes_and_waits_are_counted_but_not_the_profiler_s_own(separate_memory):
    with xp.profile() as whole:
        x = xp.asarray(np.ones((30, 30), np.float32))
        with xp.profile() as queued:
            y = xp.sort(x @ (x + 1))
            y[0] += 1
        assert_array_equal(np.asarray(y[1:3]), 60)
        assert float(y[0, 0]) == 61
    assert queued.kernels > 0 and counts(queued) == (0, 0, 0)
    assert counts(whole) == (2, 3600, 244)
    assert "waits: 2, uploaded bytes: 3600, downloaded bytes: 244" in repr(whole)


@pytest.mark.parametrize(
    "call", [lambda x: xp.evaluate(x + 1, x * 2), xp.nonzero, xp.linalg.inv, lambda x: xp.isin(x, x)]
)
def test_a_call_that_needs_results_waits_once(any_memory, call):
    x = xp.eye(3)
    with xp.profile() as work:
        call(x)
    assert counts(work) == (any_memory == "gpu", 0, 0)


@pytest.mark.parametrize(("size", "minlength"), [(0, 0), (0, 3), (200, 0), (200, 9)])
def test_weights_are_counted_on_the_device(fusing_device, size, minlength):
    places, weights = np.arange(size) ** 2 % 7, np.arange(size) / 4
    with xp.profile() as work:
        found = xp.bincount(xp.asarray(places), xp.asarray(weights), minlength)
    assert work.downloaded_bytes <= places.nbytes
    assert_array_equal(np.asarray(found), np.bincount(places, weights, minlength).astype(float), strict=True)


PROGRAM = """\
import numpy as np
x = np.arange(2.0**20); x[1:] += 1
total = sum(x[i] for i in range(10))
y = np.spacing(x)
print(total, (y * 0).sum(), np.exp(y[:5000] * 0).sum())
"""


@pytest.mark.skipif(CORE != "native", reason="the twin keeps every movable array on the host")
def test_the_runner_s_profile_shows_element_reads_and_the_transfers_of_fallbacks(tmp_path, separate_memory):
    # With PyTorch loaded, a real GPU starts at once.
    write(
        tmp_path,
        {"main.py": PROGRAM.replace("as np", "as np, torch" if "cuda" in separate_memory else "as np")},
    )
    status, output, table = run(tmp_path, *RUNNER, "--device", separate_memory, "--profile", "main.py")
    assert (status, output) == (0, "54.0 0.0 5000.0\n"), table
    notes = dict(re.findall(r"main.py:(\d).*\n((?: {33}.*\n)*)", table))
    assert "kernels on the GPU: 2, on the host: 0" in notes["2"]
    assert "single elements read, each waiting for the GPU: 2; copies to the host" in notes["3"]
    assert (
        "NumPy ran spacing" in notes["4"]
        and "copies to the host, each waiting for the GPU: 1 (8.4 MB)" in notes["4"]
    )
    assert (
        "kernels on the GPU: 1, on the host: 1" in notes["5"]
        and "copies to the GPU: 1 (8.4 MB)" in notes["5"]
    )


# Between them: stencils, masks, random numbers, matrix products and FFTs. Each gets smaller numbers on one line.
SIZES = {
    "heat_equation": "n, steps = 12, 3",
    "k_means": "n, dimensions, k, iterations = 300, 8, 3, 2",
    "spectral": "n, length, steps = 16, 20.0, 2",
    "neural_network": "samples, classes, hidden, batch, epochs = 96, 3, 8, 48, 1",
}


def test_programs_print_what_they_do_with_numpy(tmp_path, separate_memory):
    texts = {path.stem: path.read_text() for path in whole_programs.PROGRAMS}
    for name, line in SIZES.items():
        text, count = re.subn(f"(?m)^{line.partition('=')[0]}=.*", line, texts[name])
        assert count == 1
        (tmp_path / f"{name}.py").write_text(text)
    (tmp_path / "main.py").write_text(f"import {', '.join(SIZES)}")
    _, want, _ = run(tmp_path, "main.py")
    whole_programs.check_printed("main.py", output_of(tmp_path, "--device", separate_memory, "main.py"), want)
