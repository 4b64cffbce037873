"""Threads, processes, interrupts, failed allocations and a damaged cache."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
from shadowarray._backends.cpu import cache, pool
from tests.support import output_of, run_python, sample, start_python

COMPUTE = """
    import numpy as np, shadowarray as xp
    with xp.profile() as work:
        total = float(xp.sum(xp.sin(xp.arange(300_000.0) * 1e9)))
    assert abs(total - np.sin(np.arange(300_000.0) * 1e9).sum()) < 1e-9
    print(work.compiles)
"""


def test_eight_threads_share_pending_arrays():
    a, x = sample(50_000)
    shared = [x * n + 1 for n in range(30)]
    counter = xp.zeros((8, 20_000))

    def work(thread):
        with xp.profile() as own:
            for n, each in enumerate(shared):
                before = counter[thread] + 0
                counter[thread] += 1
                assert float(xp.max(each - thread)) == (a * n + 1 - thread).max()
                assert float(xp.max(before)) == n
        return own.kernels

    with ThreadPoolExecutor(8) as threads:
        assert all(60 <= kernels <= 150 for kernels in threads.map(work, range(8)))
    assert_array_equal(counter, np.full((8, 20_000), 30))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_work_after_the_parent_has(method):
    script = f"""
        import multiprocessing, threading, shadowarray as xp
        x = xp.ones(1 << 20)
        assert float(xp.sum(x)) == 1 << 20
        pending = x * 3
        busy = threading.Thread(target=lambda: [float(xp.sum(x + n)) for n in range(300)])
        busy.start()
        with multiprocessing.get_context("{method}").Pool(2) as children:
            print([float(each) for each in children.map(xp.sum, [pending, x])])
        busy.join()
    """
    assert "[3145728.0, 1048576.0]" in run_python(script, SHADOWARRAY_NUM_THREADS=3)


def test_exit_is_clean_with_work_pending_and_exports_alive():
    script = """
        import threading, numpy as np, shadowarray as xp
        x = xp.ones(1 << 20) * 2
        exported, capsule, pending = np.asarray(x), x.__dlpack__(), xp.ones(1 << 20) + 1
        cycle = [exported, pending]
        cycle.append(cycle)
        started = threading.Event()

        def keep_busy():
            while True:
                float(xp.sum(xp.exp(x)))
                started.set()

        threading.Thread(target=keep_busy, daemon=True).start()
        started.wait()
    """
    assert run_python(script) == ""


def test_processes_share_one_cache(tmp_path):
    folder = tmp_path / "cache"
    racing = [start_python(COMPUTE, SHADOWARRAY_CACHE_DIR=folder) for _ in range(3)]

    assert max(int(output_of(process)) for process in racing) == 1
    assert int(run_python(COMPUTE, SHADOWARRAY_CACHE_DIR=folder)) == 0
    assert all(path.stat().st_mode & 0o077 == 0 for path in (folder, *folder.iterdir()))


def _swap(files):
    contents = [path.read_bytes() for path in files]
    for path, other in zip(files, contents[1:] + contents[:1]):
        path.write_bytes(other)


DAMAGE = {
    "truncated": lambda files: [path.write_bytes(path.read_bytes()[:-100]) for path in files],
    "corrupt": lambda files: [
        path.write_bytes(path.read_bytes().replace(b"\xc3", b"\xcc")) for path in files
    ],
    "foreign": _swap,
    "files that others can write": lambda files: [path.chmod(0o666) for path in files],
    "a folder that others can write": lambda files: files[0].parent.chmod(0o777),
    "folders in the way": lambda files: [(path.unlink(), path.mkdir()) for path in files],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_costs_a_recompile(tmp_path, damage, monkeypatch):
    run_python(COMPUTE, SHADOWARRAY_CACHE_DIR=tmp_path)
    # So that there is always another entry to swap with.
    monkeypatch.setattr(cache.settings, "cache_dir", tmp_path)
    cache.write("another kernel", [bytes(200)])
    DAMAGE[damage](sorted(tmp_path.iterdir()))
    assert run_python(COMPUTE, SHADOWARRAY_CACHE_DIR=tmp_path) == "1\n"


def test_a_cache_that_cannot_be_written_costs_a_recompile(tmp_path):
    full_disk = "\n    import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_python(full_disk + COMPUTE, SHADOWARRAY_CACHE_DIR=tmp_path, PYTHONDONTWRITEBYTECODE=1) == "1\n"
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").touch()
    assert run_python(COMPUTE, SHADOWARRAY_CACHE_DIR=tmp_path / "file" / "cache") == "1\n"


def test_the_cache_is_capped_and_deletes_only_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 50 * 4096)
    monkeypatch.setattr(cache.settings, "cache_dir", tmp_path)
    (tmp_path / "notes.kernel").write_bytes(bytes(300_000))
    for number in range(3000):
        cache.write(f"entry {number}", [bytes(1000)] * (number % 2))

    assert (tmp_path / "notes.kernel").exists()
    assert len(list(tmp_path.iterdir())) < 2500
    cache.prune(tmp_path)
    assert 40 <= len(list(tmp_path.iterdir())) <= 51


def test_numpy_takes_over_with_one_warning_without_llvmlite():
    script = """
        import sys, warnings
        sys.modules["llvmlite"] = None
        import numpy as np, shadowarray as xp
        with warnings.catch_warnings(record=True) as caught, xp.profile() as work:
            warnings.simplefilter("always")
            for size in (10, 100_000):
                x = xp.arange(float(size))
                x[1:] += x[:-1]
                assert np.isclose(float(xp.sum(xp.sin(x))), np.sin(np.arange(1.0, 2 * size - 1, 2)).sum())
        print(len(caught), "llvmlite" in str(caught[0].message), work.kernels, work.fallbacks > 0)
    """
    assert run_python(script) == "1 True 0 True\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it calls prctl")
@pytest.mark.parametrize("links_itself", [True, False])
def test_numpy_takes_over_with_one_warning_where_memory_may_not_become_executable(links_itself):
    script = f"""
        import ctypes, sys, warnings
        PR_SET_MDWE, REFUSE_EXEC_GAIN = 65, 1
        if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (REFUSE_EXEC_GAIN, 0, 0, 0))):
            sys.exit(print("unsupported"))
        import numpy as np, shadowarray as xp
        from shadowarray._backends.cpu import elf
        elf.WORKS_HERE &= {links_itself}
        with warnings.catch_warnings(record=True) as caught, xp.profile() as work:
            warnings.simplefilter("always")
            for size in (10, 100_000):
                assert np.isclose(float(xp.sum(xp.sin(xp.arange(float(size))))), np.sin(np.arange(size)).sum())
        print(len(caught), "executable" in str(caught[0].message), work.kernels, work.fallbacks > 0)
    """
    output = run_python(script)
    if output == "unsupported\n":
        pytest.skip("it needs Linux 6.3")
    assert output == "1 True 0 True\n"


def test_threads_flush_subnormals_when_their_caller_does():
    torch = pytest.importorskip("torch")
    if not torch.set_flush_denormal(False):
        pytest.skip("this processor cannot flush")
    tiny = xp.asarray(np.full((512, 2048), 1e-310), copy=True)
    xp.set_num_threads(4)
    try:
        for flushes in [False, True] * 5:
            torch.set_flush_denormal(flushes)
            for result in (tiny * 2, xp.real(xp.fft.rfft(tiny))[:, 0]):
                assert np.count_nonzero(np.asarray(result).view(np.int64)) == (0 if flushes else result.size)
    finally:
        torch.set_flush_denormal(False)


def test_pending_arrays_survive_a_failed_allocation(monkeypatch):
    a, x = sample(900, 200)
    result = (x - xp.max(x, axis=0)) * 2
    allocate = pool.allocate

    def only_small(shape, dtype):
        if np.prod(shape) > 10_000:
            raise MemoryError
        return allocate(shape, dtype)

    with monkeypatch.context() as patch:
        patch.setattr(pool, "allocate", only_small)
        with pytest.raises(MemoryError):
            xp.evaluate(result)
        with pytest.raises(MemoryError):
            x += x[::-1]
        # This write waits for its right side to die, so its error comes at the next use.
        x += x[::-1] * 2
        with pytest.raises(MemoryError):
            float(x[0, 0])

    assert_array_equal(x, a + a[::-1] * 2)
    assert_array_equal(result, (a - a.max(axis=0)) * 2)


def test_pending_arrays_survive_interrupts_at_any_moment():
    a, x = sample(300, 200)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for delay in np.linspace(0.001, 0.02, 40):
            results = []
            timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
            with pytest.raises(KeyboardInterrupt):
                timer.start()
                while timer.is_alive() or len(results) < 500:
                    results.append((x - xp.max(x, axis=0)) * len(results))
                    xp.evaluate(results[-1])
            timer.join()
            for n in range(len(results))[-2:]:
                assert_array_equal(results[n], (a - a.max(axis=0)) * n)
    finally:
        signal.signal(signal.SIGINT, previous)
