import gc
import os
import weakref

import numpy as np
import pytest
import torch
import triton.language as tl

import shadowarray as xp
from shadowarray._backends.devices import backend_for
from shadowarray._backends.triton.backend import open_backend
from shadowarray._ir import dtypes
from tests.backends.triton.support import INTERPRETER, assert_same_bits, put, sample


@pytest.fixture(params=["views", "copies"])
def memory(request, default_blocks):
    """Without a GPU, the code that copies to and from one runs between two places on the host."""
    if request.param == "views" or default_blocks != INTERPRETER:
        return backend_for(default_blocks, "memory")
    backend = open_backend(INTERPRETER)
    backend.shares_host_memory = False
    return backend


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_any_view_of_a_read_only_upload_comes_back(memory, dtype):
    values = sample((2, 3, 4), dtype)
    values.flags.writeable = False
    data = memory.upload(values)

    assert np.shares_memory(memory.download(data), values) == memory.shares_host_memory
    for want in (values, values[::-1, None, 1:, ::-2], values[1, 2, 3, ...], values[:, :0], values.T[1:]):
        offset = (want.ctypes.data - values.ctypes.data) // dtype.itemsize
        strides = tuple(stride // dtype.itemsize for stride in want.strides)
        assert_same_bits(memory.download(memory.view(data, dtype, want.shape, strides, offset)), want)


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_tensors_and_views_share_memory(memory, dtype):
    values = sample((3, 4), dtype)
    tensor = memory.to_torch(memory.upload(values))[1:, 1::2]
    data = memory.from_torch(tensor)

    assert (str(tensor.dtype), memory.address(data)) == (f"torch.{dtype}", tensor.data_ptr())
    assert_same_bits(memory.download(data), values[1:, 1::2])
    column = memory.view(data, dtype, (2,), (4,), 2)
    assert memory.to_torch(column).data_ptr() == tensor[:, 1].data_ptr()


def test_an_upload_keeps_its_array_alive_and_no_longer():
    backend, values = open_backend(INTERPRETER), np.arange(5.0)
    watched = weakref.ref(values)
    view = backend.download(backend.upload(values))
    del values
    gc.collect()
    assert watched() is not None
    del view
    assert watched() is None


@pytest.fixture
def failures(monkeypatch):
    """Set `left` to make that many allocations fail. `events` has what was tried."""
    state = type("Failures", (), {"left": 0, "events": []})
    allocate = torch.Tensor.new_empty

    def empty(*args, **options):
        if not state.left:
            return allocate(*args, **options)
        state.left -= 1
        state.events.append("fail")
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(torch.Tensor, "new_empty", empty)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: state.events.append("free"))
    return state


def test_running_out_of_memory_frees_the_caches_and_tries_again(default_blocks, failures):
    result = put(np.arange(8.0), default_blocks) + 1
    failures.left = 1
    assert_same_bits(result, np.arange(8.0) + 1)
    assert failures.events == ["fail", "free"]


def test_a_second_failure_is_a_memory_error_that_leaves_arrays_intact(default_blocks, failures):
    x = put(np.arange(8.0), default_blocks)
    result = x + 1
    failures.left = 2
    with pytest.raises(MemoryError, match="no room for 64 more bytes"):
        xp.evaluate(result)
    assert failures.events == ["fail", "free", "fail"]
    assert_same_bits(result - x, np.ones(8))


def test_an_impossible_size_is_a_memory_error(default_blocks):
    with pytest.raises(MemoryError, match="no room"):
        backend_for(default_blocks, "memory").allocate((1 << 40, 1 << 40), dtypes.float64)


def test_interpreting_leaves_triton_as_it_was(checked):
    before = dict(vars(tl)), dict(vars(tl.tensor)), os.environ.get("TRITON_INTERPRET")
    assert float(xp.sum(xp.log(put(np.zeros(40), INTERPRETER)))) == -np.inf
    assert (dict(vars(tl)), dict(vars(tl.tensor)), os.environ.get("TRITON_INTERPRET")) == before
