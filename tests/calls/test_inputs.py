"""Input as people really have it, and input that must be refused."""

import array
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._backends import devices
from tests.pytorch import torch
from tests.support import run_python

CLEAN = np.arange(24.0).reshape(4, 6)


def _misaligned(_):
    values = np.zeros(CLEAN.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(CLEAN.shape)
    values[...] = CLEAN
    return values


def _mapped(folder):
    np.save(folder / "values.npy", CLEAN)
    return np.load(folder / "values.npy", mmap_mode="r")


def _field(_):
    records = np.zeros(CLEAN.shape, [("value", "f8"), ("flag", "i4")])
    records["value"] = CLEAN
    return records["value"]


UNTIDY = {
    "fortran": lambda _: np.asfortranarray(CLEAN),
    "big-endian": lambda _: CLEAN.astype(">f8"),
    "misaligned": _misaligned,
    "read-only": lambda _: np.broadcast_to(CLEAN, CLEAN.shape),
    "memory-mapped": _mapped,
    "record field": _field,
    "reversed": lambda _: CLEAN[::-1, ::-1].copy()[::-1, ::-1],
    "data frame": lambda _: pd.DataFrame(CLEAN),
    "lists": lambda _: CLEAN.tolist(),
    "rows of arrays": lambda _: [xp.asarray(row) for row in CLEAN],
    "memoryview": lambda _: memoryview(CLEAN),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_untidy_input_gives_the_same_result(device, form, tmp_path):
    x = xp.asarray(UNTIDY[form](tmp_path))
    assert x.dtype is xp.float64
    assert_array_equal(xp.sum(x * 2, axis=0) + x, (CLEAN * 2).sum(axis=0) + CLEAN)


@pytest.mark.parametrize("form", ["big-endian", "misaligned", "record field", "lists"])
def test_copy_false_refuses_what_takes_a_copy(form, tmp_path):
    with pytest.raises(ValueError, match="copy=False"):
        xp.asarray(UNTIDY[form](tmp_path), copy=False)


def test_columns_scalars_and_buffers(device):
    x = xp.asarray(pd.Series([1, 2, 3], dtype="int32"))
    assert x.dtype is xp.int32
    assert_array_equal(x * np.int8(2) + np.array(1, np.int32), np.array([3, 5, 7], np.int32), strict=True)
    assert (np.float32(2) * x).dtype is (x * 2.0).dtype is xp.float64
    assert_array_equal(xp.asarray(array.array("q", [1, 2])), np.array([1, 2]), strict=True)


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [
        ("float32", xp.float32),
        (">f4", xp.float32),
        (float, xp.float64),
        (int, xp.int64),
        (bool, xp.bool),
        (np.longlong, xp.int64),
        ("bfloat16", xp.bfloat16),
        (complex, xp.complex128),
    ],
)
def test_dtype_spellings(spelling, dtype):
    assert xp.asarray([1, 0], dtype=spelling).dtype is xp.zeros(2, dtype=spelling).dtype is dtype


def test_device_spellings(monkeypatch):
    assert xp.zeros(1, device=" CPU ").device == xp.zeros(1, device=torch.device("cpu")).device == "cpu"
    first_gpu = object()
    monkeypatch.setitem(devices._opened, "cuda:0", first_gpu)
    assert (
        devices.backend_for("CUDA:0", "test")
        is devices.backend_for(torch.device("cuda", 0), "test")
        is first_gpu
    )
    with pytest.raises(ValueError, match="zeros: no device 'gpu'"):
        xp.zeros(1, device="gpu")


def test_mixed_devices_are_refused():
    with pytest.raises(ValueError, match=r"add: .* cpu and triton-interpreter. Move one with to_device"):
        xp.ones(2) + xp.ones(2, device="triton-interpreter")


def test_cuda_says_what_is_missing():
    ask = "import shadowarray as xp; xp.zeros(1, device='cuda')"
    assert "gpu extra" in run_python(f"import sys; sys.modules['triton'] = None; {ask}", succeeds=False)
    output = run_python(ask, succeeds=False, CUDA_VISIBLE_DEVICES="")
    assert re.search("install a CUDA build|nvidia-smi", output), output


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.ma.masked_array([1.0, 2.0], [True, False]), "mask"),
        ([np.ma.masked_array([1.0, 2.0], [True, False])], "mask"),
        ([1, np.ma.masked], "mask"),
        (np.array([None, 1]), "Python objects"),
        (np.array(["a"]), "strings"),
        ("text", "strings"),
        (np.array(["2020-01-01"], "datetime64[D]"), "datetimes"),
        (pd.Series(["a", "b"]), "Python objects"),
    ],
)
def test_unsupported_data_names_its_cause(values, cause):
    with pytest.raises(TypeError, match=f"asarray: .*{cause}"):
        xp.asarray(values)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FUSION", "sometimes"),
        ("NUM_THREADS", "0"),
        ("NUM_THREADS", "two"),
        ("DEVICE", "tpu"),
        ("CACHE_DIR", __file__),
    ],
)
def test_a_bad_setting_is_named(name, value):
    output = run_python(
        "import shadowarray as xp; xp.zeros(1)", succeeds=False, **{f"SHADOWARRAY_{name}": value}
    )
    assert f"ValueError: SHADOWARRAY_{name}" in output
    assert value in output


def test_impossible_input_is_refused_under_a_memory_cap():
    script = """
        import resource, numpy as np, shadowarray as xp
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        once, twice, late, deep = [], [], [1.0], [1.0]
        once.append(once)
        twice += [twice, twice]
        late += [late, late]
        for _ in range(100_000):
            deep = [deep]
        attempts = [
            *(lambda values=values: xp.asarray(values) for values in (once, twice, late, deep, [[1, 2], [3]])),
            lambda: xp.zeros((1,) * 65),
            lambda: xp.zeros((2**40, 2**40)),
            lambda: xp.ones(10**17),
            lambda: xp.arange(10**30),
            lambda: xp.asarray(range(10**15)),
            lambda: xp.zeros(-1),
            lambda: xp.broadcast_to(xp.ones(1), (2**40, 1)) + xp.broadcast_to(xp.ones(1), (2**40,)),
            lambda: xp.evaluate(xp.ones(2**33)),
        ]
        for attempt in attempts:
            try:
                attempt()
            except (ValueError, MemoryError, OverflowError) as error:
                print(str(error).split(":")[0].split()[0])
        assert float(xp.sum(xp.ones(100_000))) == 100_000
    """
    named = ["asarray"] * 5 + ["zeros", "zeros", "ones", "arange", "asarray", "zeros", "add", "Unable"]
    assert run_python(script, OPENBLAS_NUM_THREADS=1, SHADOWARRAY_NUM_THREADS=2).split() == named


def test_no_text_from_a_user_reaches_generated_source(fusing_device):
    class Sly(float):
        def __repr__(self):
            return "INJECTED"

        __str__ = __repr__

    def INJECTED(state, x):
        return state + x * Sly(2)

    reducer = xp.Reducer(lambda: 0.0, INJECTED, lambda a, b: a + b, lambda state: state)
    result = xp.reduce(reducer, xp.ones(100) * Sly(3))

    assert "injected" not in xp.explain(result).source.lower()
    assert float(result) == 600


def test_scalars_that_do_not_fit(device):
    x = xp.asarray([0, 255], dtype=xp.uint8)
    with pytest.raises(OverflowError, match="add: 300 does not fit in uint8"):
        x + 300
    assert_array_equal(xp.stack([x < 300, x == -1, x >= -(10**30)]), [[1, 1], [0, 0], [1, 1]])
    signed, unsigned = np.array([-1, 2**63 - 1, 5]), np.array([2**64 - 1, 2**63, 5], np.uint64)
    for compare in ("less", "equal", "greater_equal"):
        for pair in ((signed, unsigned), (unsigned, signed)):
            assert_array_equal(getattr(xp, compare)(*map(xp.asarray, pair)), getattr(np, compare)(*pair))


def test_repr_reads_like_numpy(device):
    place = "" if device == "cpu" else f", device={str(xp.get_default_device())!r}"
    x = xp.reshape(xp.arange(4, dtype=xp.bfloat16), (2, 2)) / 2
    assert repr(x) == f"Array([[0. , 0.5],\n       [1. , 1.5]], dtype=bfloat16{place})"
    assert repr(xp.arange(2000)).startswith("Array([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,)")
    assert str(xp.asarray([1, 2])) == "[1 2]"


def test_scalars_of_ours_ranges_and_tensors_stand_in_as_numpy_would_have_them(device):
    halves = xp.asarray([xp.asarray(1.5, dtype=xp.bfloat16)] * 2)
    assert (halves.dtype, halves.tolist()) == (xp.bfloat16, [1.5, 1.5])

    x = xp.zeros((3, 2), dtype=xp.int8)
    x[:, 0] = range(3)
    assert x[torch.tensor([1])].tolist() == [[1, 0]]
    with pytest.raises(IndexError):
        x[torch.tensor([True])]
    with pytest.raises(OverflowError):
        x[0, 0] = np.int64(300)


def test_complex_scalars_keep_the_sign_of_a_zero_part(device):
    z = xp.asarray([complex(-0.0, -0.0)])
    assert [complex(xp.sqrt(z + complex(-1, zero))[0]) for zero in (0.0, -0.0)] == [1j, -1j]


def test_floats_inside_lists_saturate_as_in_astype():
    floats = xp.asarray([1e20, xp.nan])
    assert xp.asarray([floats], dtype=xp.int32).tolist() == [[2**31 - 1, 0]]
    assert int(xp.asarray(np.float32(1e20), dtype=xp.uint8)) == 255
