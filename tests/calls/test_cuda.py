"""The CUDA side of exchange, on a stand-in: "cuda:1" is the interpreter, with streams that only record."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import shadowarray as xp
from shadowarray._backends import devices
from shadowarray._backends.triton.backend import open_backend
from tests.producers import DTYPES, IS_COPIED, Producer, check_lifetime, field, is_deferred, listed, patched

GPU, CUDA, ROCM = "cuda:1", 2, 10
OURS, THEIRS = 0x7000, 0x9000


@pytest.fixture
def cuda(monkeypatch):
    """`waits` lists each (waiting stream, awaited stream), `stream` is current, and 0 is the default."""
    state = SimpleNamespace(waits=[], stream=OURS, index=0)
    backend = open_backend("triton-interpreter")
    backend.name, backend.shares_host_memory, backend.stream_handle = GPU, False, lambda: state.stream
    for name in ("cuda:0", GPU):
        monkeypatch.setitem(devices._opened, name, backend)

    def stream(number):
        return SimpleNamespace(number=number, wait_stream=lambda on: state.waits.append((number, on.number)))

    @contextlib.contextmanager
    def made_current(index):
        state.index = index
        yield
        state.index = 0

    def from_dlpack(capsule, real=torch.from_dlpack):
        assert (field(capsule, "device_type"), field(capsule, "device_id")) in ((CUDA, 1), (ROCM, 1))
        return real(patched(capsule, device_type=1, device_id=0))

    def as_tensor(obj):
        assert obj.__cuda_array_interface__["data"][0]
        return SimpleNamespace(device=torch.device(GPU))

    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream(state.stream))
    monkeypatch.setattr(torch.cuda, "default_stream", lambda device: stream(0))
    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda number, device: stream(number))
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: state.waits.append("host"))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    monkeypatch.setattr(torch.cuda, "device", made_current)
    monkeypatch.setattr(torch, "from_dlpack", from_dlpack)
    monkeypatch.setattr(torch, "as_tensor", as_tensor)
    monkeypatch.setattr(torch.version, "hip", None)
    return state


def on_gpu(source, kind=CUDA):
    return Producer(source, device_type=kind, device_id=1)


class Interface:
    """Offers only the CUDA Array Interface."""

    def __init__(self, source, **entries):
        self.source = source
        self.__cuda_array_interface__ = {**source.__array_interface__, **entries}


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_in_and_out_at_one_address(cuda, dtype):
    t = torch.tensor([[0, 1, 1], [1, 0, 1]]).to(getattr(torch, dtype))
    x = xp.asarray(on_gpu(t.T), copy=False)
    assert (x.device, x.dtype, listed(x)) == (GPU, getattr(xp, dtype), t.T.tolist())
    assert x.__dlpack_device__() == (CUDA, 1)
    back = torch.from_dlpack(x.__dlpack__(max_version=(1, 0), copy=False))
    assert (back.data_ptr(), back.stride(), back.dtype) == (t.data_ptr(), (1, 3), t.dtype)


@pytest.mark.parametrize(
    ("current", "stream", "waits"),
    [
        (OURS, None, [(0, OURS)]),
        (OURS, 1, [(0, OURS)]),
        (OURS, 2, ["host"]),
        (OURS, THEIRS, [(THEIRS, OURS)]),
        (OURS, OURS, []),
        (OURS, -1, []),
        (0, None, []),
        (0, THEIRS, [(THEIRS, 0)]),
    ],
)
def test_the_consumer_s_stream_waits_for_ours(cuda, current, stream, waits):
    cuda.stream = current
    xp.ones(2, device=GPU).__dlpack__(stream=stream)
    assert cuda.waits == waits


def test_the_wait_comes_after_every_kernel_that_touches_the_memory(cuda, monkeypatch):
    x = xp.asarray([1.0, 2.0], device=GPU)
    reader, launched = x * 2, []
    with xp.profile() as work:
        waiter = SimpleNamespace(wait_stream=lambda _: launched.append(work.kernels))
        monkeypatch.setattr(torch.cuda, "ExternalStream", lambda number, device: waiter)
        x.__dlpack__(stream=THEIRS)
        (x + 1)[::-1].__dlpack__(stream=THEIRS)
    assert launched == [1, 2]
    assert listed(reader) == [2, 4]


@pytest.mark.parametrize(("stream", "error"), [(0, ValueError), (-2, ValueError), ("default", TypeError)])
def test_bad_streams(cuda, stream, error):
    with pytest.raises(error, match=r"^__dlpack__: .*stream"):
        xp.ones(2, device=GPU).__dlpack__(stream=stream)


@pytest.mark.parametrize(("current", "named"), [(OURS, OURS), (0, 1)])
def test_a_producer_is_told_our_stream_on_its_own_device(cuda, current, named):
    class Watching(Producer):
        def __dlpack__(self, **request):
            return super().__dlpack__(**request, index=cuda.index)

    cuda.stream = current
    producer = Watching(np.ones(2), device_type=CUDA, device_id=1)
    xp.from_dlpack(producer)
    assert (producer.request["stream"], producer.request["index"], cuda.index) == (named, 1, 0)


def test_rocm_numbers_its_streams_differently(cuda, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    cuda.stream, producer = 0, on_gpu(np.ones(2), ROCM)
    x = xp.from_dlpack(producer)
    assert (producer.request["stream"], x.__dlpack_device__()) == (0, (ROCM, 1))
    cuda.stream = OURS
    x.__dlpack__(stream=0)
    assert cuda.waits == [(0, OURS)]
    for stream in (1, 2):
        with pytest.raises(ValueError, match="ROCM"):
            x.__dlpack__(stream=stream)
    with pytest.raises(BufferError):
        xp.from_dlpack(on_gpu(np.ones(2), CUDA))


def test_flipped_read_only_and_managed_imports(cuda):
    source = np.arange(6.0).reshape(2, 3)
    x = xp.from_dlpack(on_gpu(source[::-1, ::-2], kind=13), copy=False)
    before = x + 0
    x[0, 0] = -1
    assert (listed(before), source[1, 2]) == ([[5, 3], [2, 0]], -1)
    source.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        xp.from_dlpack(on_gpu(source))[0] = 1


@pytest.mark.parametrize("wrap", [on_gpu, Interface])
def test_the_source_lives_exactly_as_long_as_its_views(cuda, wrap):
    check_lifetime(wrap)


def test_changing_device_copies_and_says_so(cuda):
    x = xp.asarray([1.0, 2.0], device=GPU)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    assert field(x.__dlpack__(max_version=(1, 0), dl_device=(1, 0)), "flags") == IS_COPIED
    sent = xp.ones(2).__dlpack__(max_version=(1, 0), dl_device=(CUDA, 1), stream=THEIRS)
    assert (torch.from_dlpack(sent).tolist(), cuda.waits) == ([1, 1], [(THEIRS, OURS)])
    assert xp.from_dlpack(np.ones(2), device=GPU).device == GPU
    assert xp.from_dlpack(on_gpu(np.ones(2)), device="cpu").device == "cpu"
    with pytest.raises(ValueError, match="stream must be None"):
        x.__dlpack__(dl_device=(1, 0), stream=1)
    for refused in (
        lambda: x.__dlpack__(dl_device=(1, 0), copy=False),
        lambda: xp.from_dlpack(np.ones(2), device=GPU, copy=False),
        lambda: np.asarray(x, copy=False),
    ):
        with pytest.raises(ValueError, match="copy=False"):
            refused()


def test_host_data_stays_on_the_host_when_the_default_is_a_gpu(cuda):
    xp.set_default_device(GPU)
    assert xp.from_dlpack(torch.ones(2)).device == "cpu"


def test_interface_describes_the_memory(cuda):
    source = np.arange(6, dtype=np.int16).reshape(2, 3)
    x = xp.from_dlpack(on_gpu(source))
    for ours, theirs in ((x, source), (x.T[1:], source.T[1:])):
        want = {**theirs.__array_interface__, "stream": OURS}
        del want["descr"]
        assert ours.__cuda_array_interface__ == want
    cuda.stream = 0
    empty = x[:0].__cuda_array_interface__
    assert (empty["data"], empty["stream"]) == ((0, False), 1)


def test_interface_shares_the_memory_while_its_array_lives(cuda):
    x = xp.asarray([1.0, 2.0], device=GPU)
    part = x[1:]
    first, again = (part.__cuda_array_interface__["data"][0] for _ in range(2))
    assert first == again == x[:1].__cuda_array_interface__["data"][0] + 8
    assert not is_deferred(x)
    del part
    assert is_deferred(x)


def test_interface_is_absent_where_it_would_be_unsafe(cuda):
    x = xp.ones(2, device=GPU)
    for unsafe in (x[::-1], xp.broadcast_to(x, (2, 2)), xp.astype(x, xp.bfloat16)):
        with pytest.raises(AttributeError, match="DLPack"):
            _ = unsafe.__cuda_array_interface__


@pytest.mark.parametrize(
    ("stream", "waits"), [(None, []), (OURS, []), (1, [(OURS, 0)]), (2, ["host"]), (THEIRS, [(OURS, THEIRS)])]
)
def test_our_stream_waits_for_an_interface_s(cuda, stream, waits):
    source = np.arange(4.0)
    x = xp.asarray(Interface(source[::-1], stream=stream), copy=False)
    source[0] = 7
    assert (x.device, listed(x), cuda.waits) == (GPU, [3, 2, 1, 7], waits)


def test_interfaces_that_cannot_be_shared(cuda):
    records = np.array([(1, 1.5), (2, 2.5)], dtype="u1,f4")
    assert listed(xp.asarray(Interface(records["f1"])) * 2) == [3, 5]
    with pytest.raises(BufferError, match="misaligned"):
        xp.asarray(Interface(records["f1"]), copy=False)
    with pytest.raises(BufferError, match="mask"):
        xp.asarray(Interface(np.ones(2), mask=Interface(np.ones(2, bool))))
    with pytest.raises(BufferError, match=">f4"):
        xp.asarray(Interface(np.ones(2, ">f4")))
    assert xp.asarray(Interface(np.ones((0, 2)), data=(0, False))).shape == (0, 2)
