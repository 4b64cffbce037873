"""Our arrays as Dask's chunks. Nothing here sets anything up, on the client or on a worker."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from contextvars import ContextVar
from pathlib import Path
from unittest import mock

import dask.array as da
import numpy as np
import pytest
from dask import config, delayed
from dask.base import tokenize
from dask.system import CPU_COUNT
from distributed import Client, Event, LocalCluster, Variable, wait

import shadowarray as xp
from tests.comparing import assert_same, ours, sample

ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    # Even with no dashboard, the scheduler serves HTTP.
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
}
EXPRESSIONS = [
    "da.exp(d) * 2 + d[0]",
    "da.where(d > 0, d, 0).T[::2]",
    "d.sum()",
    "d.mean(axis=0)",
    "d.std(axis=1, ddof=1)",
    "d.max(axis=0)",
    "d.argmin(axis=1)",
    "da.nanmean(da.log(d), axis=0)",
    "d.cumsum(axis=0)",
    "d @ d.T",
    "da.einsum('ij,ij->j', d, d)",
    "d.map_overlap(lambda c: c - np.roll(c, 1, 0), depth=1, boundary='reflect')",
    "d.map_overlap(lambda c: c - np.roll(c, 1, 1), depth=1, boundary=0)",
    "d.rechunk((3, 12), method='tasks') + 1",
    "da.concatenate([d, d]).reshape(-1)",
    "d[[5, 1, 7]]",
    "x + d * x",
    "da.ones_like(d, dtype='int8')",
]


def assert_equals_numpy_chunks(expression):
    values = sample((8, 12))
    found, expected = (
        eval(expression, {"da": da, "np": np, "x": x, "d": da.from_array(x, chunks=(4, 6))})
        for x in (ours(values), values)
    )
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        expected = expected.compute(scheduler=None if "p2p" in expression else "sync")
    assert_same(found.compute(), expected)


@pytest.fixture(scope="module", autouse=True)
def _environment_restored():
    """A cluster sets its workers' variables for malloc and BLAS in this process, where later tests would find them."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **ON_LOOPBACK) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected


def test_a_workers_first_task_uses_only_its_own_threads(client):
    def threads():
        import shadowarray

        return shadowarray.get_num_threads()

    for worker in client.nthreads():
        assert client.submit(threads, workers=[worker], pure=False).result() == 1


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_on_threads(expression, fusion_mode):
    assert_equals_numpy_chunks(expression)


@pytest.mark.parametrize("expression", ["(d * 2).mean(axis=0)", "d @ d.T", "d.rechunk((8, 3))"])
def test_on_the_gpu_back_end(expression, any_memory):
    assert_equals_numpy_chunks(expression)


@pytest.mark.parametrize("expression", [*EXPRESSIONS, "(d + 1).rechunk((8, 2), method='p2p')"])
def test_on_a_cluster(expression, client):
    assert_equals_numpy_chunks(expression)


def test_peer_to_peer_rechunk_of_large_shards(client):
    values = sample((400, 400))
    rows = da.from_array(ours(values), chunks=(100, 400)) * 2
    assert_same(rows.rechunk((400, 100), method="p2p").compute(), values * 2)


def chain():
    return da.exp(-da.from_array(xp.linspace(0, 1, 200_000), chunks=50_000) * 2) + 1


@pytest.mark.parametrize("scheduler", ["threads", "sync"])
def test_persist_computes_one_kernel_a_chunk(scheduler):
    lazy = chain()
    with xp.profile() as work:
        chunks = list(lazy.persist(scheduler=scheduler).dask.values())
    assert (len(chunks), work.kernels) == (4, 4)
    with xp.profile() as work:
        xp.evaluate(chunks)
    assert work.kernels == 0


def kernels_left_by_persist(lazy):
    chunks = list(lazy.persist().dask.values())
    with xp.profile() as work:
        xp.evaluate(chunks)
    return work.kernels


def test_persist_computes_during_and_after_overlapping_computations():
    def start_one():
        started, may_end = threading.Event(), threading.Event()
        thread = threading.Thread(target=delayed(lambda: (started.set(), may_end.wait(120)))().compute)
        thread.start()
        assert started.wait(120)
        return lambda: (may_end.set(), thread.join())

    lazy = chain()
    end_first = start_one()
    end_second = start_one()
    during = kernels_left_by_persist(lazy)
    end_first()
    end_second()
    assert (during, kernels_left_by_persist(lazy)) == (0, 0)


def test_a_lost_callback_returns_with_the_next_array(monkeypatch):
    monkeypatch.setattr("dask.callbacks.Callback.active", set())
    assert kernels_left_by_persist(chain()) == 0


def test_the_configuration_can_still_be_sent_to_a_cluster():
    chain().persist()
    assert config.deserialize(config.serialize(config.config)).keys() == config.config.keys()


def test_a_worker_runs_each_chain_fused_on_its_task_thread(client):
    def watch_launches():
        from shadowarray._backends import profiling

        class Watcher(dict):
            def __setitem__(self, row, _):
                profiling.seen.append((row[1], threading.current_thread().name))

        profiling.seen, tally = [], profiling.Tally(Watcher())
        profiling.ACTIVE = ContextVar("everywhere", default=(tally,))
        sys.modules["shadowarray._core"].State.has_profiled = True
        sys.modules["shadowarray._core"].connect(profiles=profiling.ACTIVE)

    client.run(watch_launches)
    persisted = chain().persist()
    wait(persisted)
    launches = client.run(lambda: sys.modules["shadowarray._backends.profiling"].seen)
    launches = [launch for of_worker in launches.values() for launch in of_worker if ":" in launch[0]]
    assert [label for label, _ in launches] == ["map: negative, multiply, exp, add"] * 4
    assert all("Dask-Default-Threads" in thread for _, thread in launches)
    sizes = client.nbytes(summary=False)
    assert [size for key, size in sizes.items() if key[0] == persisted.name] == [400_000] * 4


def test_a_worker_killed_midway_is_recovered_from(client):
    def stall(chunk, block_id):
        if block_id == (2,) and not Event("stalled").is_set():
            Variable("victim").set(os.getpid())
            Event("stalled").set()
            threading.Event().wait(300)
        return chunk * 2

    source = chain().persist()
    wait(source)
    total = client.compute(source.map_blocks(stall, meta=xp.empty(0)).sum())
    assert Event("stalled").wait(120)
    os.kill(Variable("victim").get(), signal.SIGKILL)
    assert_same(total.result(timeout=240), np.sum(2 * (np.exp(-np.linspace(0, 1, 200_000) * 2) + 1)))


def test_an_in_process_worker_leaves_the_clients_and_the_users_thread_counts_alone(monkeypatch):
    from shadowarray._backends.settings import settings

    for name, value in {"_cores": 3, "_default_threads": 3, "chosen_threads": None}.items():
        monkeypatch.setattr(settings, name, value)
    in_process = LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, protocol="tcp://", **ON_LOOPBACK
    )
    with in_process, Client(in_process) as client:
        assert (client.submit(xp.get_num_threads, pure=False).result(), xp.get_num_threads()) == (2, 3)
        xp.set_num_threads(4)
        assert client.submit(xp.get_num_threads, pure=False).result() == 4


def test_a_worker_uses_its_threads_although_dask_limits_openmp():
    def threads():
        import shadowarray

        return os.environ["OMP_NUM_THREADS"], shadowarray.get_num_threads()

    with LocalCluster(n_workers=1, threads_per_worker=2, **ON_LOOPBACK) as cluster, Client(cluster) as client:
        assert client.submit(threads).result() == ("1", min(2, CPU_COUNT))


def test_tokens_follow_values_shape_and_dtype():
    x = xp.zeros(4)
    before = tokenize(x)
    assert before == tokenize(xp.zeros(8)[::2]) == tokenize(xp.broadcast_to(xp.asarray(0.0), (4,)))
    x[1] = 1
    others = [x, xp.zeros((2, 2)), xp.zeros(4, dtype=xp.int64), xp.zeros(()), xp.zeros(0), np.zeros(4)]
    assert len({before, *map(tokenize, others)}) == 7


def test_the_example_reduces_more_than_its_workers_hold():
    example = Path(__file__).parents[2] / "examples" / "dask_larger_than_memory.py"
    command = [sys.executable, example, "--gib=1.5", "--limit=0.6"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True)
    # The signal is 3 + sin(t / 500).
    assert done.stdout == "1.5 GiB of data in 1.2 GiB of memory\nmean 3.0000, standard deviation 0.7071\n"
    assert "Restarting" not in done.stderr
