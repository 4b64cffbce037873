"""The path that "cuda" takes, down to Triton's driver, which is replaced by one that records."""

import functools
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch
from triton.compiler.compiler import max_shared_mem
from triton.runtime import driver

import shadowarray as xp
from shadowarray._backends.triton import backend, compiler, host_language
from shadowarray._backends.triton.cuda import Gpu
from shadowarray._backends.triton.geometry import GpuGeometry
from shadowarray.triton_kernels import floats
from tests.backends.triton.assembly import SM_90
from tests.backends.triton.support import assert_same_bits, host_backend, put, sample
from tests.support import run_python


class Call(NamedTuple):
    name: str
    device: int
    stream: int
    grid: tuple
    arguments: dict
    source: object

    def is_aligned(self, name):
        return (list(self.arguments).index(name),) in self.source.attrs


class RecordingDriver:
    """Two GPUs. A launch is recorded, and then interpreted from nothing but what the driver was given."""

    def __init__(self):
        self.device = 0
        self.streams = {0: 100, 1: 101}
        self.calls = []
        self.failures_to_load = 0
        self.utils = SimpleNamespace(
            load_binary=self.load_binary, get_device_properties=lambda device: {"max_shared_mem": 48 << 10}
        )

    def get_current_device(self):
        return self.device

    @contextmanager
    def made_current(self, device):
        before, self.device = self.device, device
        try:
            yield
        finally:
            self.device = before

    def get_current_stream(self, device):
        return self.streams[device]

    def get_current_target(self):
        return SM_90

    def load_binary(self, name, binary, shared, device):
        if self.failures_to_load:
            self.failures_to_load -= 1
            raise RuntimeError("Triton Error [CUDA]: out of memory")
        assert binary.startswith(b"\x7fELF")
        # No module, so that Triton has none to unload through the real driver later.
        return None, (name, device), 0, 0, 1024

    def launcher_cls(self, source, metadata):
        def launch(x, y, z, stream, function, packed, launch_metadata, enter_hook, exit_hook, *values):
            assert function == (metadata.name, self.device)
            arguments = dict(zip(source.signature, values, strict=True))
            self.calls.append(Call(metadata.name, self.device, stream, (x, y, z), arguments, source))
            assert all(type(value) is int for value in values)
            for (number,), ((_, divisor),) in source.attrs.items():
                assert values[number] % divisor == 0
            for (number,), value in source.constants.items():
                assert values[number] == value
            typed = [
                value if kind == "constexpr" else host_language.argument_maker(kind)(value)
                for kind, value in zip(source.signature.values(), values)
            ]
            host_language.run(source.fn.fn, x, typed)

        return launch


@pytest.fixture
def gpu(monkeypatch, install):
    """The driver behind "cuda:1", whose memory is the host's."""
    recorder = RecordingDriver()
    monkeypatch.setattr(driver, "_active", recorder)
    monkeypatch.setattr(torch.cuda, "device", recorder.made_current)
    monkeypatch.setattr(Gpu, "context", lambda self: None)
    monkeypatch.setattr(host_language.builder, "checks", False)
    install(host_backend(Gpu(1), GpuGeometry(), "cuda:1"))
    yield recorder
    max_shared_mem.cache_clear()


@pytest.fixture
def empty_cache(tmp_path):
    before = xp.get_cache_dir()
    xp.set_cache_dir(tmp_path)
    yield tmp_path
    xp.set_cache_dir(before)


def test_a_launch_has_its_arguments_grid_stream_and_device(gpu):
    values = sample(5000, "float64")

    assert_same_bits(put(values, "cuda:1") * -0.1, values * -0.1)

    (call,) = gpu.calls
    assert (call.name, call.device, call.stream, call.grid) == ("map_kernel", 1, 101, (10, 1, 1))
    assert call.arguments["outputs"] == 5000
    assert np.float64(-0.1).view("int64") in call.arguments.values()
    assert gpu.device == 0


def test_each_launch_joins_the_stream_that_is_current(gpu):
    x = put(sample(64), "cuda:1")
    for gpu.device, gpu.streams[1] in ((0, 7), (1, 8)):
        xp.evaluate(-x)
    assert [(call.device, call.stream) for call in gpu.calls] == [(1, 7), (1, 8)]


def test_two_phases_meet_in_the_same_memory_on_one_stream(gpu):
    values = sample(40_000, "int32")

    assert int(xp.sum(put(values, "cuda:1"))) == values.sum()

    first, second = gpu.calls
    assert [(call.name, call.grid[0], call.stream) for call in gpu.calls] == [
        ("reduce_kernel", 3, 101),
        ("finish_kernel", 1, 101),
    ]
    assert first.arguments["partial0"] == second.arguments["partial0"]


def test_alignment_chooses_the_variant_at_each_call(gpu):
    values = sample(80)
    x = put(values, "cuda:1")
    for start in (0, 1, 4):
        assert_same_bits(-x[start : start + 64], -values[start : start + 64])
    assert [call.is_aligned("pointer0") for call in gpu.calls] == [True, False, True]
    assert gpu.calls[0].source is gpu.calls[2].source


def compiles_for(size, scale=2.0):
    with xp.profile() as work:
        xp.evaluate(put(sample(size), "cuda:1") * scale)
    return work.compiles


def test_kernels_are_compiled_once_and_then_found_on_disk(gpu, install, empty_cache):
    assert [compiles_for(64), compiles_for(5000, 1.0), compiles_for(4)] == [1, 0, 0]
    assert len({id(call.source) for call in gpu.calls}) == 1

    install(host_backend(Gpu(1), GpuGeometry(), "cuda:1"))

    assert compiles_for(64) == 0
    assert gpu.calls[-1].source is not gpu.calls[0].source


def test_an_edited_device_function_is_compiled_anew(gpu, install, empty_cache, monkeypatch):
    def compiles():
        install(host_backend(Gpu(1), GpuGeometry(), "cuda:1"))
        with xp.profile() as work:
            xp.evaluate(-put(sample(64), "cuda:1"))
        return work.compiles

    assert [compiles(), compiles()] == [1, 0]
    monkeypatch.setattr(floats, "negate", floats.truncate)
    assert compiles() == 1
    monkeypatch.setitem(compiler._OPTIONS, "enable_fp_fusion", True)
    assert compiles() == 1


def test_triton_s_hash_of_itself_is_kept_and_a_damaged_record_is_not_used(tmp_path, monkeypatch):
    module, recall = sys.modules["triton.runtime.cache"], compiler._recall_tritons_key.__wrapped__
    want = (original := module.triton_key)()
    monkeypatch.setattr(module, "triton_key", original)
    recall(tmp_path)
    (record,) = tmp_path.iterdir()
    record.write_text(record.read_text()[1:])
    recall(tmp_path)
    assert module.triton_key is original
    recall(tmp_path)
    assert module.triton_key is not original and module.triton_key() == want


def test_the_back_end_does_not_load_bfloat16():
    assert (
        run_python("import sys, shadowarray._backends.triton.backend; print('ml_dtypes' in sys.modules)")
        == "False\n"
    )


def test_kernels_run_with_no_cache(gpu, empty_cache):
    xp.set_cache_dir(None)
    assert_same_bits(put(np.arange(4), "cuda:1") | 1, np.arange(4) | 1)
    assert list(empty_cache.iterdir()) == []


def test_the_disk_cache_is_capped(gpu, empty_cache, monkeypatch):
    monkeypatch.setattr(compiler, "MOST_KERNELS_ON_DISK", 4)
    for number in range(5):
        (empty_cache / "triton" / f"old{number}").mkdir(parents=True)
    assert compiles_for(64) == 1
    assert sorted(path.name.startswith("old") for path in (empty_cache / "triton").iterdir()) == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize("damaged", ["*.cubin", "*.json", "checksum", None])
def test_a_damaged_or_open_cache_costs_a_recompile(gpu, install, empty_cache, monkeypatch, damaged):
    monkeypatch.setattr(compiler, "_spare_folder", functools.cache(tempfile.TemporaryDirectory))
    assert compiles_for(64) == 1
    if damaged is None:
        empty_cache.chmod(0o777)
    for path in empty_cache.rglob(damaged) if damaged else ():
        path.write_bytes(path.read_bytes()[:-9])

    install(host_backend(Gpu(1), GpuGeometry(), "cuda:1"))

    assert compiles_for(64) == 1


def test_a_cache_that_cannot_be_written_is_done_without(gpu, empty_cache):
    (empty_cache / "triton").write_text("a file, where the folder should be")
    assert_same_bits(put(np.arange(4), "cuda:1") ^ 1, np.arange(4) ^ 1)


def test_loading_a_kernel_into_full_memory_is_tried_twice(gpu):
    result = put(np.arange(4.0), "cuda:1") * 2
    gpu.failures_to_load = 3
    with pytest.raises(MemoryError, match="cuda:1 has no room for a kernel"):
        xp.evaluate(result)
    assert_same_bits(result, np.arange(4.0) * 2)
    assert gpu.device == 0


@pytest.mark.parametrize(
    ("build", "gpus", "message"),
    [(None, 0, "install a CUDA build"), ("13.0", 0, "nvidia-smi"), ("13.0", 2, "last GPU .* is 'cuda:1'")],
)
def test_a_missing_gpu_is_explained(monkeypatch, build, gpus, message):
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(backend, "cuda_device_count", lambda: gpus)
    with pytest.raises(RuntimeError, match=message):
        xp.zeros(3, device="cuda:99")


def test_a_driver_that_cannot_be_built_is_explained(gpu, monkeypatch):
    def fail():
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(backend, "cuda_device_count", lambda: 100)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    gpu.get_current_target = fail
    with pytest.raises(RuntimeError, match=r"Failed to find C compiler.*header files"):
        xp.zeros(3, device="cuda:99")
