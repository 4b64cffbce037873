"""Laziness, compilation and memory stay bounded, however long a program runs."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._backends.cpu import pool
from tests.support import peak_memory, run_python, sample

MB = 1 << 20


@pytest.fixture
def empty_cache(tmp_path):
    """Counts of compiles mean nothing while kernels from earlier tests can be found."""
    return {"SHADOWARRAY_CACHE_DIR": tmp_path / "cache"}


def test_a_chain_of_a_million_operations():
    xp.set_fusion("always")
    x = xp.zeros(2, dtype=xp.int32)
    blocks = []
    with xp.profile() as work:
        for _ in range(10):
            for _ in range(100_000):
                x = x + 1
            blocks.append(sys.getallocatedblocks())

    assert_array_equal(x, [10**6] * 2)
    assert work.kernels < 10**6 / 50
    assert work.compiles <= 3
    assert blocks[-1] - blocks[1] < 5000


def test_a_heavily_shared_graph_is_not_walked_as_a_tree():
    a, x = sample(20_000)
    for _ in range(300):
        a, x = (a + a) * 0.5, (x + x) * 0.5
    assert_array_equal(x, a)


def test_an_expression_of_five_thousand_inputs():
    xp.set_fusion("always")
    arrays = [xp.asarray(np.full(16, n)) for n in range(5000)]
    with xp.profile() as work:
        in_a_row, joined = sum(arrays), xp.concat(arrays)
        while len(arrays) > 1:
            arrays = [sum(arrays[n + 1 : n + 2], arrays[n]) for n in range(0, len(arrays), 2)]
        assert_array_equal(xp.stack([in_a_row, arrays[0]]), np.full((2, 16), 4999 * 2500))
        assert_array_equal(joined, np.repeat(np.arange(5000), 16))
    assert work.compiles <= 15


def test_adding_fresh_arrays_in_a_loop_holds_few_of_them():
    total = xp.zeros(2 * MB)
    with peak_memory() as peak:
        for n in range(1000):
            fresh = np.zeros(2 * MB)
            fresh[0] = n
            total += xp.asarray(fresh[:])
            del fresh
        assert float(total[0]) == 999 * 500
    assert peak.bytes < 300 * MB


def test_private_inputs_of_many_small_results_are_let_go():
    with peak_memory() as peak:
        maxima = [xp.max(xp.asarray(np.full(2 * MB, float(n)))) for n in range(60)]
        total = xp.zeros(2 * MB)
        for _ in range(60):
            total += xp.asarray(np.ones(2 * MB))
        assert float(total[0]) == 60
    assert [float(each) for each in maxima] == list(range(60))
    assert peak.bytes < 300 * MB


@pytest.mark.parametrize(
    "step",
    [
        "u[1:-1, 1:-1] += 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])",
        "u = u + 0.1 * (sum(xp.roll(u, n, axis=axis) for n in (1, -1) for axis in (0, 1)) - 4 * u)",
    ],
    ids=["slices", "roll"],
)
def test_a_stencil_loop_compiles_few_kernels(empty_cache, step):
    script = f"""
        import numpy as np, shadowarray

        def solve(xp):
            u = xp.asarray(np.random.default_rng(0).random((140, 150)))
            for _ in range(1000):
                {step}
            return np.asarray(u)

        with shadowarray.profile() as work:
            assert (solve(shadowarray) == solve(np)).all()
        print(work.compiles)
    """
    assert 1 <= int(run_python(script, **empty_cache)) <= 20


@pytest.mark.parametrize("name", ["shadowarray", "shadowarray.numpy"])
@pytest.mark.parametrize(
    "step", ["xp.concat([u, u[-500:] + 1])", "xp.roll(u, 1)", "xp.concat([u[1:], u[:1]])"]
)
def test_a_loop_of_joins_nests_few_of_them(name, step):
    def solve(ns):
        u = ns.asarray(np.arange(70_000.0), copy=True)
        for _ in range(40):
            u = eval(step, {"xp": ns, "u": u})
            if ns is not np:
                guards = [
                    [each.kind for each in launch.kernel.steps].count("guard")
                    for launch in xp.explain(u)._launches
                ]
                assert 1 <= sum(guards) <= 14
        return np.asarray(u)

    assert_array_equal(solve(sys.modules[name]), solve(np))


def test_sizes_and_scalars_are_not_compiled_in(empty_cache):
    script = """
        import numpy as np, shadowarray as xp
        with xp.profile() as work:
            for n in range(200):
                a = np.arange((130.0 + n) * (150 + 7 * n)).reshape(130 + n, -1)
                x = xp.asarray(a, copy=True)
                assert (np.asarray(x[:, 1:] * (n + 0.5) - n) == a[:, 1:] * (n + 0.5) - n).all()
                assert (np.asarray(xp.sum(x + n, axis=1)) == (a + n).sum(axis=1)).all()
                assert float(xp.sum(x * n)) == (a * n).sum()
        print(work.compiles)
    """
    assert 1 <= int(run_python(script, **empty_cache)) <= 4


def test_memory_is_flat_over_a_long_run_and_the_pool_can_be_released():
    def work(rounds):
        for n in range(rounds):
            # The native core has blocks of its own up to 1 MiB, and takes only larger ones from the pool.
            x = xp.asarray(np.ones(20_000 + 997 * (n % 50) if n % 49 else 140_000))
            x[1:] += xp.exp(x[:-1]) / xp.sum(x)
            np.asarray(x * 2)
        return sys.getallocatedblocks()

    xp.release_memory()
    settled = work(200)
    assert work(2000) - settled < 2000
    assert 0 < pool.free_bytes() < 32 * MB
    xp.release_memory()
    assert pool.free_bytes() == 0


def test_the_pool_reuses_aligned_buffers_up_to_its_cap():
    address = np.asarray(xp.zeros(MB) + 1).ctypes.data
    assert address % 64 == 0
    assert np.asarray(xp.zeros(MB) + 2).ctypes.data == address

    xp.release_memory()
    kept = []
    for _ in range(3):
        untouched = [xp.empty(50 * MB) for _ in range(4)]
        del untouched
        kept.append(pool.free_bytes())
    assert kept[0] <= 64 * MB
    assert 400 * MB <= kept[2] <= 1024 * MB
    xp.release_memory()


@pytest.fixture
def blocks_made(monkeypatch):
    """The pool starts empty. No test touches these blocks, so they take no memory."""
    made, make = [], pool._Block
    monkeypatch.setattr(pool, "_Block", lambda capacity: made.append(capacity) or make(capacity))
    monkeypatch.setattr(pool, "_memory_limit", lambda: np.inf)
    xp.release_memory()
    yield made
    xp.release_memory()


def allocate(megabytes):
    return pool.allocate((int(megabytes * MB),), np.dtype(np.uint8))


@pytest.mark.parametrize(
    "phases",
    [[[3, 3]], [[200, 200, 200]], [[100, 100], [30] * 5, [170]], [[size] for size in range(10, 30, 2)]],
)
def test_a_steady_loop_soon_needs_no_fresh_pages(blocks_made, phases):
    inputs = [allocate(300) for _ in range(4)]
    for trip in range(30):
        if trip == 2:
            blocks_made.clear()
        for sizes in phases:
            temporaries = list(map(allocate, sizes))
            del temporaries
    assert inputs
    assert not blocks_made


def test_the_pool_lets_go_of_sizes_that_do_not_return(blocks_made):
    for step in range(300):
        arrays = [allocate(8 + step / 6) for _ in range(2)]
        assert pool.free_bytes() <= 4 * arrays[0].nbytes + 64 * MB


def test_the_pool_shrinks_when_a_program_goes_on_with_less(blocks_made):
    for _ in range(3):
        allocate(400)
    assert pool.free_bytes() >= 400 * MB
    for _ in range(2000):
        allocate(8)
    assert pool.free_bytes() == 8 * MB


@pytest.mark.process_size
@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
def test_the_pool_leaves_room_for_others_under_a_limit():
    script = """
        import resource, numpy as np, shadowarray as xp
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (1200 << 20),) * 2)
        for _ in range(3):
            frames = [xp.empty(10**7) for _ in range(10)]
            del frames
        print(np.empty(800 << 20, np.uint8).size >> 20)
    """
    assert run_python(script, OPENBLAS_NUM_THREADS=1) == "800\n"


def test_arrays_and_offsets_beyond_two_to_the_31():
    size = 2**31 + 4096
    x = xp.zeros(size, dtype=xp.int8)
    x[-3] = 7
    x[2**31 - 5 : 2**31 + 5] += 1

    assert int(xp.argmax(x)) == size - 3
    assert int(xp.count_nonzero(x[2**31 - 20_000 :][::-1] * 2)) == 11
    assert int(xp.sum(xp.reshape(x, (2, -1))[:, -20_000:], axis=1)[1]) == 17
    assert_array_equal(xp.take(x, xp.full(20_000, size - 3))[-2:], [7, 7])
    assert int((xp.arange(size) * 3)[-1]) == 3 * (size - 1)
    assert int(xp.roll(x, 3)[0]) == 7


@pytest.mark.parametrize(
    "level",
    [
        lambda ns, x: x[::2] + x[1::2],
        lambda ns, x: ns.sum(ns.reshape(x, (-1, 2)), axis=1),
        lambda ns, x: ns.concat([x[::2], x[1::2]]),
    ],
)
def test_a_pyramid_does_not_double_its_kernel_at_each_level(level):
    a = np.arange(1 << 18)
    x = xp.asarray(a, copy=True)
    for _ in range(14):
        a, x = level(np, a), level(xp, x)

    assert max(len(launch.kernel.steps) for launch in xp.explain(x)._launches) < 200
    assert_array_equal(x, a)


def test_a_small_view_of_a_large_import_counts_as_the_whole():
    with peak_memory() as peak:
        sums = [xp.sum(xp.asarray(np.ones((100, 20_000))[0])) for _ in range(60)]
    assert peak.bytes < 300 * MB
    assert float(sums[0]) == 20_000
