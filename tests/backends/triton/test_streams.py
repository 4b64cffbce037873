"""Programs that are right in PyTorch have no race here. Streams are modelled by what each has waited for."""

from collections import Counter

import numpy as np
import pytest
import torch

import shadowarray as xp
from shadowarray._backends.triton.engine import Loaded
from shadowarray._backends.triton.geometry import HostGeometry
from shadowarray._backends.triton.interpreter import Interpreter
from shadowarray._backends.triton.streams import Streams
from shadowarray._runtime import sharing
from tests.backends.triton.support import INTERPRETER, fetch, host_backend, put


class Stream:
    """`seen` has, for each stream, how much of its work comes before this one's next."""

    def __init__(self, model, handle):
        self.model, self.handle, self.seen = model, handle, Counter()

    def wait_stream(self, other):
        self.model.waits += 1
        self.seen |= other.seen

    def __enter__(self):
        self.before, self.model.current = self.model.current, self

    def __exit__(self, *_):
        self.model.current = self.before


class Model(Interpreter):
    """An engine that fails on an access which no wait puts after an earlier, conflicting one."""

    def __init__(self):
        self.main, self.side, self.third = (Stream(self, handle) for handle in (0, 8, 16))
        self.current, self.waits, self.accesses, self.recorded = self.main, 0, [], set()

    def access(self, owner, writes):
        stream = self.current
        for earlier, other, time, wrote in self.accesses:
            is_race = earlier is owner and (writes or wrote) and stream.seen[other] < time
            assert not is_race, f"stream {stream.handle} races with stream {other}"
        stream.seen[stream.handle] += 1
        self.accesses.append((owner, stream.handle, stream.seen[stream.handle], writes))

    def load(self, source, phase, alignments):
        run = super().load(source, phase, alignments).start

        def start(shared, memory):
            pointed = {pointer.access.buffer: at for at, pointer in enumerate(source.pointers)}
            for buffer, at in pointed.items():
                self.access(memory[buffer].owner, f"tl.store(pointer{at} " in source.definitions)
            run(shared, memory)

        return Loaded(start)


@pytest.fixture
def model(monkeypatch, install):
    model = Model()
    backend = host_backend(model, HostGeometry())
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: model.current)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(
        torch.Tensor, "record_stream", lambda owner, stream: model.recorded.add((owner, stream.handle))
    )
    backend.shares_host_memory = False
    backend.streams = Streams(torch.device("cuda", 0), lambda: model.current.handle)
    upload, to_torch = backend.upload, backend.to_torch

    def uploading(array):
        data = upload(array)
        model.access(data.owner, writes=True)
        return data

    def reading(data):
        tensor = to_torch(data)
        model.access(data.owner, writes=False)
        return tensor

    backend.upload, backend.to_torch = uploading, reading
    install(backend)
    return model


def ramp():
    return put(np.arange(4), INTERPRETER)


def owner(x):
    return x._storage.data.owner


def test_the_model_sees_a_race(model):
    x = ramp()
    with model.side, pytest.raises(AssertionError, match="races"):
        model.access(owner(x), writes=False)


def test_work_called_on_one_stream_may_be_evaluated_on_another(model):
    with model.side:
        x = ramp()
        y = x + 1
    assert fetch(y).tolist() == [1, 2, 3, 4]
    assert model.recorded == {(owner(x), model.main.handle)}


def test_a_result_that_starts_after_the_program_s_own_wait_is_waited_for(model):
    y = ramp() + 1
    model.side.wait_stream(model.main)
    model.third.wait_stream(model.main)
    with model.side:
        xp.evaluate(y)
    with model.third:
        assert fetch(y).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("key", [..., [0, 1, 2, 3]])
def test_a_write_waits_for_readers_on_other_streams(model, key):
    x = ramp()
    y = x + 1
    with model.side:
        xp.evaluate(y)
    x[key] = 7
    model.access(owner(x), writes=True)
    with model.third:
        assert (fetch(x).tolist(), fetch(y).tolist()) == ([7] * 4, [1, 2, 3, 4])


def test_streams_that_only_read_the_same_array_wait_once_and_never_for_each_other(model):
    weights = ramp()
    for stream in [model.side, model.third] * 3:
        with stream:
            xp.evaluate(ramp() + weights + 1)
    assert (model.waits, model.side.seen[model.third.handle], model.third.seen[model.side.handle]) == (
        2,
        0,
        0,
    )


def test_one_stream_costs_no_wait_and_no_record(model):
    assert fetch(ramp() + 1).tolist() == [1, 2, 3, 4]
    assert (model.waits, model.recorded) == (0, set())


def test_another_library_s_write_comes_before_the_work_that_was_called_after_it(model):
    x = ramp() + 1
    xp.evaluate(x)
    with model.side:
        lease = sharing.lease(x)
        model.access(owner(x), writes=False)
    with model.third:
        model.third.wait_stream(model.side)
        model.access(owner(x), writes=True)
        del lease
        y = x + 1
    assert fetch(y).tolist() == [2, 3, 4, 5]


def test_a_deferred_read_of_shared_memory_keeps_its_place_on_its_stream(model):
    x = ramp()
    lease = sharing.lease(x)
    model.side.wait_stream(model.main)
    with model.side:
        model.access(owner(x), writes=True)
    with xp.assume_unchanged(), model.side:
        y = x + 1
    with model.side:
        model.access(lease.data.owner, writes=True)
    assert fetch(y).tolist() == [1, 2, 3, 4]
