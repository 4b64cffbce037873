import copy
import pickle
import pickletools
import struct

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._ir import dtypes
from tests.comparing import ours, sample

# Format 1, which every release must read. Never change these bytes.
INT16_ON_CPU = (
    b"\x80\x03cshadowarray\n_unpickle\n(K\x01X\x05\x00\x00\x00int16K\x02K\x01\x86X\x03\x00\x00\x00cpu"
    b"C\x04\x01\x02\xff\xfftR."
)
BFLOAT16_ON_A_GPU = (
    b"\x80\x03cshadowarray\n_unpickle\n(K\x01X\x08\x00\x00\x00bfloat16)X\x07\x00\x00\x00cuda:99"
    b"C\x02\xc0\x3ftR."
)


def test_format_1_is_read_and_written():
    x = pickle.loads(INT16_ON_CPU)
    assert (x.tolist(), x.dtype, x.device) == ([[513], [-1]], xp.int16, "cpu")
    assert pickletools.optimize(pickle.dumps(x, 3)) == INT16_ON_CPU


def test_an_absent_device_gives_the_cpu_and_a_warning():
    with pytest.warns(UserWarning, match="pickled on 'cuda:99'.*loaded on the CPU"):
        x = pickle.loads(BFLOAT16_ON_A_GPU)
    assert (x.item(), x.dtype, x.device) == (1.5, xp.bfloat16, "cpu")


def test_later_formats_and_damage_are_refused():
    with pytest.raises(pickle.UnpicklingError, match=r"format 2.*Upgrade"):
        pickle.loads(INT16_ON_CPU.replace(b"(K\x01", b"(K\x02"))
    for intact, damaged in ((b"K\x02K", b"K\x03K"), (b"int16", b"int17")):
        with pytest.raises(pickle.UnpicklingError, match="damaged"):
            pickle.loads(INT16_ON_CPU.replace(intact, damaged))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_dtype_and_layout_comes_back(protocol):
    for dtype in dtypes.ALL:
        whole = xp.astype(ours(sample((3, 4), "uint8")), dtype)
        for x in (whole, whole.T[::-2], whole[0, 0], whole[:0], xp.broadcast_to(whole[0], (2, 4))):
            loaded = pickle.loads(pickle.dumps(x, protocol))
            assert (loaded.shape, loaded.tobytes()) == (x.shape, x.tobytes())
            assert loaded.dtype is dtype
            assert loaded.flags.writeable


def test_a_pending_view_is_saved_as_its_values_on_its_device(device):
    data = pickle.dumps((xp.arange(20_000.0) * 2)[1:3])
    xp.set_default_device("cpu")
    loaded = pickle.loads(data)
    assert (loaded.tolist(), loaded.device) == ([2, 4], device)
    assert len(data) < 150


def test_out_of_band_buffers_share_with_neither_side():
    x, buffers = xp.asarray([1.0, 2.0]), []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    x[0] = 9
    received = memoryview(bytearray(b"\0" + bytes(buffers[0])))[1:]
    loaded = pickle.loads(data, buffers=[received])
    loaded[1] = 5
    assert struct.unpack("<2d", received) == (1, 2)
    received[:] = bytes(16)
    assert loaded.tolist() == [1, 5]
    assert pickle.loads(data, buffers=buffers).flags.writeable


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_wait_and_are_independent(duplicate):
    x = xp.arange(20_000.0)
    with xp.profile() as work:
        twin = duplicate(x)
    assert work.kernels == 0
    x[0] = 1
    np.testing.assert_array_equal(twin, np.arange(20_000.0))
