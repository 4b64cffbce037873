"""Other libraries on our memory."""

import numpy as np
import pytest

import shadowarray as xp
from tests.producers import DTYPES, IS_COPIED, READ_ONLY, field, is_deferred, listed, tensor
from tests.pytorch import torch


def legacy_tensor(x):
    return torch.from_dlpack(x.__dlpack__())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.shares_with_torch
def test_tensors_share_a_strided_view(device, dtype):
    x = xp.asarray([[0, 1, 1], [1, 0, 1]], dtype=getattr(xp, dtype))
    for convert in (torch.from_dlpack, torch.asarray, legacy_tensor):
        t = convert(x.T[1:])
        assert (t.dtype, t.stride(), t.tolist()) == (getattr(torch, dtype), (1, 3), [[1, 0], [1, 1]])
        t[0, 1] = 1
        assert listed(x) == [[0, 1, 1], [1, 1, 1]]
        x[1, 1] = False


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_shares_host_memory(dtype):
    x = xp.zeros(3, dtype=getattr(xp, dtype))
    np.asarray(x, copy=False)[0] = 1
    np.array(x)[1] = 1
    if dtype != "bfloat16":
        assert np.shares_memory(np.from_dlpack(x), np.asarray(x))
    assert listed(x) == [1, 0, 0]


def test_numpy_conversions_respect_copy():
    x = xp.asarray([1.5, 2.5])
    assert np.asarray(x, np.int8).tolist() == [1, 2]
    with pytest.raises(ValueError, match="float64 to int8"):
        np.asarray(x, np.int8, copy=False)


@pytest.mark.shares_with_torch
def test_parts_scalars_and_empty_arrays(device):
    z = xp.asarray([1 + 2j, 3 + 4j])
    torch.from_dlpack(xp.imag(z))[1] = 0
    assert listed(z) == [1 + 2j, 3]
    assert torch.from_dlpack(xp.sum(z)).tolist() == 4 + 2j
    assert torch.from_dlpack(xp.flip(xp.ones((3, 0))), copy=False).shape == (3, 0)


@pytest.mark.shares_with_torch
def test_a_consumer_s_write_never_changes_an_earlier_result(device):
    x = xp.asarray([1.0, 2.0])
    before = x * 2
    t = torch.from_dlpack(x[:1])
    between = x * 3
    t.fill_(50)
    assert (listed(before), listed(between), listed(x)) == ([2, 4], [3, 6], [50, 2])


@pytest.mark.parametrize("convert", [lambda x: torch.from_dlpack(x), legacy_tensor])
@pytest.mark.shares_with_torch
def test_memory_is_shared_exactly_while_the_consumer_has_it(fusing_device, convert):
    x = xp.asarray([1.0, 2.0])
    part = convert(x)[1:]
    assert not is_deferred(x)
    del part
    assert is_deferred(x)


@pytest.mark.shares_with_torch
def test_an_unused_capsule_and_a_copy_leave_the_memory_private(fusing_device):
    x = xp.asarray([1.0, 2.0])
    capsule = x.__dlpack__(max_version=(1, 0))
    assert not is_deferred(x)
    del capsule
    copied = torch.from_dlpack(x, copy=True).zero_()
    assert is_deferred(x)
    assert (listed(x), copied.tolist()) == ([1, 2], [0, 0])


def test_a_tensor_keeps_pooled_memory_from_being_reused():
    t = torch.from_dlpack(xp.arange(100_000) + 1)
    xp.evaluate(*[xp.arange(100_000) * 0 for _ in range(3)])
    assert torch.equal(t, torch.arange(100_000) + 1)


@pytest.mark.shares_with_torch
def test_flipped_views_are_copied(device):
    x = xp.asarray([[1, 2, 3]])
    for convert in (torch.from_dlpack, torch.asarray, legacy_tensor):
        assert convert(xp.flip(x)).tolist() == [[3, 2, 1]]
    with pytest.raises(BufferError, match="negative strides"):
        torch.from_dlpack(xp.flip(x), copy=False)
    torch.from_dlpack(xp.flip(x)[:, :1], copy=False).zero_()
    assert listed(x) == [[1, 2, 0]]


@pytest.mark.parametrize(
    "convert", [lambda x: torch.from_dlpack(x), lambda x: torch.asarray(x), legacy_tensor]
)
@pytest.mark.shares_with_torch
def test_pytorch_cannot_write_read_only_memory(device, convert):
    frozen = np.ones(2)
    frozen.flags.writeable = False
    base = xp.ones(2)
    for x in (xp.asarray(frozen), xp.broadcast_to(base, (3, 2))):
        convert(x)[0] = 9
    assert frozen.tolist() == listed(base) == [1, 1]
    with pytest.raises(BufferError, match="read-only"):
        torch.from_dlpack(xp.broadcast_to(base, (3, 2)), copy=False)


@pytest.mark.shares_with_torch
def test_a_broadcast_is_exported_without_its_repeats(device):
    t = torch.from_dlpack(xp.broadcast_to(xp.asarray([1, 2])[::-1], (1 << 40, 2)))
    assert (t.stride(), t[-1].tolist()) == ((0, 1), [2, 1])


def test_flags_and_versions(device):
    def flags(x, **options):
        return field(x.__dlpack__(max_version=(1, 0), **options), "flags")

    x = xp.ones(2)
    spread = xp.broadcast_to(x, (2, 2))
    assert (flags(x), flags(x, copy=True), flags(x[::-1])) == (0, IS_COPIED, IS_COPIED)
    assert (flags(spread), flags(spread, copy=True)) == (READ_ONLY | IS_COPIED, IS_COPIED)
    assert field(x.__dlpack__(max_version=(7, 0)), "major") == 1
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"stream": 1}, ValueError),
        ({"max_version": 1}, TypeError),
        ({"dl_device": "cpu"}, TypeError),
        ({"dl_device": (8, 0)}, BufferError),
        ({"dl_device": (3, 0)}, BufferError),
        ({"dl_device": (2, 999)}, BufferError),
    ],
)
def test_bad_requests(options, error):
    with pytest.raises(error, match=r"^__dlpack__: "):
        xp.ones(2).__dlpack__(**options)


@pytest.mark.parametrize("name", ["cpu", "triton-interpreter"])
def test_host_arrays_say_so(name):
    x = xp.ones(2, device=name)
    assert x.__dlpack_device__() == (1, 0)
    assert not hasattr(x, "__cuda_array_interface__")


def test_an_inference_tensor_is_updated_in_place_by_one_kernel(fusing_device):
    with torch.inference_mode():
        hidden = tensor([[1, 2, 3], [4, 5, 6]])
        with xp.profile() as work:
            with xp.assume_unchanged():
                x = xp.asarray(hidden)
                x[...] = x * x + 1
            result = torch.from_dlpack(x)
    assert (work.kernels, work.fallbacks, result.data_ptr()) == (1, 0, hidden.data_ptr())
    assert hidden.tolist() == [[2, 5, 10], [17, 26, 37]]
