"""What crosses between the host and a GPU, since each download waits for the device."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import shadowarray as xp
from shadowarray._backends.devices import backend_for
from shadowarray._backends.triton import staging
from tests.backends.triton.support import assert_same_bits, put


@pytest.fixture
def remote(default_blocks, monkeypatch):
    monkeypatch.setattr(backend_for(default_blocks, "remote"), "shares_host_memory", False)
    return default_blocks


class Waits(TorchDispatchMode):
    """Counts the calls of PyTorch's that wait on a GPU: blocking copies, and results sized by the data."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        by_mask = name.startswith("index") and isinstance(args[1], list | tuple)
        by_mask = by_mask and any(each is not None and each.dtype == torch.bool for each in args[1])
        is_staging = name == "copy_" and args[1].is_cpu and args[0].is_pinned()
        blocks = name == "copy_" and args[2:] != (True,) and not is_staging
        self.count += by_mask or blocks or name in ("nonzero", "_local_scalar_dense", "masked_select")
        return function(*args, **kwargs or {})


def test_a_scalar_or_a_short_list_is_uploaded_without_a_wait(remote):
    with Waits() as waits:
        half, few = xp.asarray(0.5, device=remote), xp.asarray([1.0, 2.0], device=remote)
        result = few * half + xp.astype(xp.astype(few, xp.int64) ** 3, xp.float64)
    assert waits.count == 0
    assert_same_bits(result, np.array([1.5, 9.0]))


class Bus(TorchDispatchMode):
    """A stream on which a copy that does not block is made only when something waits for it."""

    def __init__(self):
        super().__init__()
        self.queued, self.done, self.most_in_flight = [], 0, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket.__name__ != "copy_" or args[2:] != (True,):
            return function(*args, **kwargs or {})
        self.queued.append(args[:2])
        self.most_in_flight = max(self.most_in_flight, len(self.queued) - self.done)
        return args[0]

    def run_until(self, count):
        for target, source in self.queued[self.done : count]:
            target.copy_(source)
        self.done = max(self.done, count)

    def record_event(self):
        return SimpleNamespace(synchronize=partial(self.run_until, len(self.queued)))


@pytest.mark.parametrize("size", [1, 16, 17, 32, 33, 100])
def test_copies_are_staged_in_a_few_pieces_and_the_host_s_memory_is_free_at_once(monkeypatch, size):
    monkeypatch.setattr(staging, "PIECE_BYTES", 16)
    monkeypatch.setattr(staging, "_pinned", lambda size: torch.zeros(size, dtype=torch.uint8))
    host, device, back = torch.arange(1, size + 1).byte(), torch.zeros(size).byte(), torch.zeros(size).byte()
    with Bus() as bus:
        staging.send(host, device, bus)
        assert size > 32 or not bus.done
        host.fill_(0)
        bus.run_until(len(bus.queued))
        staging.fetch(device, back, bus)
    assert back.tolist() == list(range(1, size + 1)) and bus.most_in_flight <= 2


@pytest.mark.parametrize("size", [5, 9000])
def test_an_index_array_or_an_array_of_exponents_takes_one_wait(remote, size):
    positions = np.arange(size) * 3 % 7 - 3
    x, indices, values = (put(each, remote) for each in (np.arange(4), positions, np.arange(size)))
    counts, results = [], []
    for call in (lambda: x[indices], lambda: 2 ** abs(indices), lambda: x.__setitem__(indices, values) or x):
        with xp.profile() as work, Waits() as waits:
            results.append(call())
        counts.append((waits.count, work.waits))
    assert counts == [(1, 1)] * 3
    written = np.arange(4)
    written[positions] = np.arange(size)
    for got, want in zip(results, (np.arange(4)[positions], 2 ** abs(positions), written)):
        assert_same_bits(got, want)
    with pytest.raises(IndexError, match="index -5 is out of bounds"):
        x[indices - 2]
