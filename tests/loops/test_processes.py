"""Compiled loops in a whole process: the cache, signals, threads, tracers and the profile."""

import os
import signal
import sys

import pytest

from shadowarray._core.choice import NATIVE
from tests.runner.support import RUNNER, finish, output_of, run, start, write

HOT = """
    import sys
    import numpy as np
    def work(a, n):
        for i in range(n):
            a[i % 7] += i % {}
    work(a := np.zeros(7), 2_000_000)
    loops = [site.loop.trips for site in sys.modules["shadowarray._loops.sites"].HOT]
    print(a.sum(), sum(loops) > 1_000_000, "llvmlite" in sys.modules)
"""


def test_the_cache_is_used_unless_it_is_stale_or_damaged(tmp_path):
    def printed():
        return output_of(tmp_path, "main.py", SHADOWARRAY_CACHE_DIR=str(tmp_path / "cache")).split()

    write(tmp_path, {"main.py": HOT.format(5)})
    assert printed() == ["4000000.0", "True", "True"]
    assert printed() == ["4000000.0", "True", str(sys.platform != "linux" or os.uname().machine != "x86_64")]
    write(tmp_path, {"main.py": HOT.format(4)})
    assert printed() == ["3000000.0", "True", "True"]
    for path in (tmp_path / "cache").glob("*.kernel"):
        path.write_bytes(path.read_bytes()[:-40] + bytes(40 * [255]))
    assert printed() == ["3000000.0", "True", "True"]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_threads_run_and_an_interrupt_finds_whole_trips(tmp_path):
    program = """
        import sys, threading, time
        import numpy as np
        def report():
            sites = sys.modules["shadowarray._loops.sites"]
            while not sum(site.loop.variants != [] for site in list(sites.HOT) if site.loop) or a[0] < 1e6:
                time.sleep(0.01)
            print("running", flush=True)
        def main():
            count = 0
            try:
                while True:
                    for _ in range(10**15):
                        count += 1
                        a[0] += 1
            except KeyboardInterrupt:
                print(0 <= count - a[0] <= 1)
        a = np.zeros(1)
        threading.Thread(target=report, daemon=True).start()
        main()
    """
    write(tmp_path, {"main.py": program})
    process = start(tmp_path, *RUNNER, "main.py")
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == (0, "True\n", "")


def test_a_tracer_sees_every_line(tmp_path):
    program = """
        import sys
        lines = []
        def trace(frame, event, argument):
            if frame.f_code is work.__code__:
                lines.append(frame.f_lineno)
                return trace
        def work():
            s = k = 0
            for i in range(50):
                s += i
            while k < 50:
                k += 1
        work()
        sys.settrace(trace)
        work()
        sys.settrace(None)
        print(lines)
    """
    write(tmp_path, {"main.py": program})
    assert output_of(tmp_path, "main.py", SHADOWARRAY_LOOPS="always") == run(tmp_path, "main.py")[1]


def test_a_variable_with_no_value_is_blamed_on_its_own_line(tmp_path):
    program = """
        def work():
            k = y = 0
            while k < 50:
                k += 1
                x = y
                if k == 40:
                    del y
        try:
            work()
        except UnboundLocalError as error:
            print(error.__traceback__.tb_next.tb_lineno)
    """
    write(tmp_path, {"main.py": program})
    assert output_of(tmp_path, "main.py") == run(tmp_path, "main.py")[1]


def test_the_profile_says_what_became_of_each_loop(tmp_path):
    program = """
        s = 0
        for i in range(50):
            s += i
        for i in range(50):
            s += 1
            s += len(str(i))
    """
    write(tmp_path, {"main.py": program})
    errors = run(tmp_path, *RUNNER, "--profile", "main.py", SHADOWARRAY_LOOPS="always")[2]
    first, second = errors.partition("hot loops:\n")[2].splitlines()[1::2]
    assert first.strip().startswith("compiled: 50 trips")
    assert second.strip() == "left to Python by main.py:7, where it calls `str`"


def test_a_wrong_mode_is_refused(tmp_path):
    write(tmp_path, {"main.py": "pass"})
    status, _, errors = run(tmp_path, *RUNNER, "main.py", SHADOWARRAY_LOOPS="sometimes")
    assert status != 0
    assert "SHADOWARRAY_LOOPS: the mode must be" in errors


@pytest.mark.skipif(NATIVE is None, reason="only the native core moves bytes")
def test_beside_a_gpu_small_arrays_compile_and_nothing_moves(tmp_path):
    program = """
        import sys, numpy as np, shadowarray as xp
        large, y = np.sin(np.arange(1e5)), np.ones(3)
        xp.evaluate(large)
        with xp.profile() as counts:
            for i in range(20):
                y = y * 0.5 + i
            for i in range(3):
                y[i] += large[i]
        print(y, y.device, counts.waits, counts.uploaded_bytes, counts.downloaded_bytes)
        print([site.loop.trips > 0 for site in sys.modules["shadowarray._loops.sites"].HOT])
    """
    write(tmp_path, {"main.py": program})
    always, off = (
        output_of(tmp_path, "--device", "simulated-gpu", "main.py", SHADOWARRAY_LOOPS=mode).splitlines()
        for mode in ("always", "off")
    )
    assert always == [off[0], "[True, False]"]
