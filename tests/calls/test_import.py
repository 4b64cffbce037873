"""Arrays on other libraries' memory."""

import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
import xarray

import shadowarray as xp
from tests.producers import DTYPES, LegacyProducer, Producer, check_lifetime, is_deferred, listed, tensor
from tests.pytorch import torch


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("convert", [xp.from_dlpack, xp.asarray])
@pytest.mark.shares_with_torch
def test_tensors_are_shared_both_ways(device, dtype, convert):
    t = tensor([[0, 1, 1], [1, 0, 1]], dtype)
    x = convert(t.T[1:], copy=False)
    assert (x.dtype, x.shape, x.device) == (getattr(xp, dtype), (2, 2), device)
    assert listed(x) == [[1, 0], [1, 1]]
    x[0, 1] = True
    t[0, 2] = 0
    assert t.tolist() == [[0, 1, 0], [1, 1, 1]]
    assert listed(x) == [[1, 1], [0, 1]]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2)])
def test_no_axes_and_no_elements(device, shape):
    source = np.full(shape, 2.5, np.float32)
    for producer in (Producer(source), torch.from_numpy(source)):
        np.testing.assert_array_equal(np.asarray(xp.from_dlpack(producer) * 2), source * 2, strict=True)


def test_a_foreign_write_never_changes_an_earlier_result(device):
    t = tensor([1, 2, 3])
    x = xp.from_dlpack(t)
    doubled, copied = x * 2, xp.from_dlpack(t, copy=True)
    with xp.assume_unchanged():
        total = xp.sum(x * x)
    t.zero_()
    assert (listed(doubled), listed(copied), float(total)) == ([2, 4, 6], [1, 2, 3], 14)


def test_only_a_copy_is_private(fusing_device):
    t = tensor([1, 2, 3])
    assert not is_deferred(xp.from_dlpack(t))
    assert is_deferred(xp.from_dlpack(t, copy=True))


def test_two_imports_of_one_tensor_are_seen_to_overlap(device):
    t = tensor([1, 10, 100, 1000])
    later, earlier = xp.from_dlpack(t[1:]), xp.from_dlpack(t[:-1])
    later += earlier
    assert t.tolist() == [1, 11, 110, 1100]


def test_negative_strides_offsets_and_absent_strides(device):
    source = np.arange(12.0).reshape(3, 4)
    flipped = xp.from_dlpack(Producer(source[::-1, ::-2]), copy=False)
    assert listed(flipped + 0) == source[::-1, ::-2].tolist()
    assert listed(xp.from_dlpack(Producer(source[:2], byte_offset=32, strides=0))) == source[1:].tolist()


def test_read_only_legacy_and_expanded_sources_refuse_a_write(device):
    frozen = np.ones(2)
    frozen.flags.writeable = False
    for producer in (frozen, Producer(frozen), LegacyProducer(np.ones(2)), tensor([1]).expand(2)):
        x = xp.from_dlpack(producer, copy=False)
        with pytest.raises(ValueError, match="read-only"):
            x[0] = 5
        copied = xp.from_dlpack(producer, copy=True)
        copied[0] = 5
        assert (listed(x), listed(copied)) == ([1, 1], [5, 1])


@pytest.mark.parametrize("wrap", [Producer, LegacyProducer])
def test_the_source_lives_exactly_as_long_as_its_views(device, wrap):
    check_lifetime(wrap)


def test_a_tensor_that_is_given_other_memory_leaves_ours_alive():
    source = np.ones(4)
    alive, t = weakref.ref(source), torch.from_dlpack(source)
    x = xp.from_dlpack(t)
    del source
    t.data = torch.zeros(4)
    assert alive() is not None and listed(x) == [1] * 4


def test_misaligned_and_byte_swapped_data_is_copied(device):
    odd = np.zeros(17, np.uint8)[1:].view(np.float64)
    odd[:] = 1.5, 2.5
    for producer in (Producer(odd), odd.astype(">f8")):
        assert listed(xp.from_dlpack(producer) * 2) == [3, 5]
        with pytest.raises(BufferError, match=r"misaligned.*copy=False"):
            xp.from_dlpack(producer, copy=False)


@pytest.mark.parametrize("convert", [xp.from_dlpack, xp.asarray])
def test_tensors_with_state_beyond_their_memory(convert):
    with pytest.raises(BufferError, match=r"detach\(\)"):
        convert(torch.ones(2, requires_grad=True))
    conjugated = torch.tensor([1 + 2j]).conj()
    with pytest.raises(BufferError, match=r"resolve_conj\(\)"):
        convert(conjugated)
    assert listed(convert(conjugated.imag)) == [-2]
    with pytest.raises(ValueError, match="negation bit"):
        convert(conjugated.imag, copy=False)
    with pytest.raises(BufferError, match="float32"):
        convert(torch.zeros(2, dtype=torch.float8_e5m2))


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"major": 2}, "DLPack 2"), ({"lanes": 4}, "4 lanes"), ({"data": 0}, "no memory")],
)
def test_a_capsule_that_cannot_be_read_is_still_handed_back(fields, message):
    producer = Producer(np.ones(2), **fields)
    alive = weakref.ref(producer.source)
    with pytest.raises(BufferError, match=message):
        xp.from_dlpack(producer)
    del producer
    assert alive() is None


def test_an_unknown_device_is_asked_for_host_data_only_on_request():
    metal = Producer(np.ones(2), device_type=8)
    with pytest.raises(BufferError, match=r"\(8, 0\).*CPU"):
        xp.from_dlpack(metal)
    assert listed(xp.from_dlpack(metal, device="cpu")) == [1, 1]


def test_pinned_memory_is_host_memory():
    pinned = Producer(np.ones(2), device_type=3)
    assert np.shares_memory(np.asarray(xp.from_dlpack(pinned)), pinned.source)
    assert "stream" not in pinned.request


def test_what_has_no_dlpack_is_refused():
    with pytest.raises(AttributeError, match=r"list.*asarray"):
        xp.from_dlpack([1, 2])
    with pytest.raises(TypeError, match="mask"):
        xp.from_dlpack(np.ma.masked_array([1, 2], [True, False]))


def test_our_own_arrays_stay_pending_and_on_their_device(fusing_device):
    x = xp.arange(3) * 2
    with xp.profile() as work:
        same, copied = xp.from_dlpack(x), xp.from_dlpack(x, copy=True)
    assert (work.kernels, same.device, copied.device) == (0, x.device, x.device)
    x[0] = 9
    assert (listed(same), listed(copied)) == ([9, 2, 4], [0, 2, 4])


def test_host_data_can_be_put_on_the_interpreter_without_a_copy():
    t = torch.zeros(2)
    x = xp.from_dlpack(t, device="triton-interpreter", copy=False)
    x += 1
    assert (x.device, t.tolist()) == ("triton-interpreter", [1, 1])
    assert xp.from_dlpack(x, device="cpu").device == "cpu"
    with pytest.raises(BufferError, match="copy=False"):
        xp.from_dlpack(x, device="cpu", copy=False)


def test_asarray_takes_host_containers_through_numpy():
    class Column(Producer):
        def __array__(self, dtype=None, copy=None):
            return np.array([1.0, np.nan])

    for holder in (Column(np.ones(2)), pd.Series([1.0, None]), xarray.DataArray([1.0, np.nan])):
        np.testing.assert_array_equal(xp.asarray(holder), [1.0, np.nan])
    assert listed(xp.asarray(Producer(np.ones(2)), dtype=xp.int8)) == [1, 1]


def test_bfloat16_crosses_without_pytorch_and_the_exit_is_clean():
    script = """
import sys, shadowarray as xp
class Foreign:
    def __init__(self, x): self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__
x = xp.asarray([1.5, -256.0], dtype=xp.bfloat16)
y, unused = xp.from_dlpack(Foreign(x)), x.__dlpack__()
x[0] = 3
print(y.dtype, float(y[0]), float(y[1]), "torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("bfloat16 3.0 -256.0 False\n", "")


TENSOR_WRITES = {
    "in place": lambda x: x.__iadd__(1.0),
    "element": lambda x: x.__setitem__(0, 5.0),
    "mask": lambda x: x.__setitem__(x > 0, 5.0),
    "index array": lambda x: x.__setitem__([0, 1], 5.0),
    "view": lambda x: x[1:].__imul__(2.0),
    "out": lambda x: np.exp(x, out=x),
    "on NumPy": lambda x: np.put(x, [0], 5.0),
}


@pytest.mark.parametrize("importer", [xp.from_dlpack, xp.asarray])
@pytest.mark.parametrize("write", TENSOR_WRITES.values(), ids=TENSOR_WRITES)
def test_autograd_sees_a_write_to_a_tensor_that_it_saved(write, importer, fusion_mode):
    weight, saved = torch.ones(3, requires_grad=True), torch.ones(3)
    loss, x = (weight * saved).sum(), importer(saved)
    assert float(xp.sum(x * 2)) == 6 and float(np.trapezoid(x)) == 2
    loss.backward(retain_graph=True)
    write(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
