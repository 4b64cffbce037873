"""Compiled loops in a whole process: the cache, signals, threads, tracers and the profile."""

import os
import signal
import sys

import pytest

from shadowarray._core.choice import NATIVE
from tests.runner.support import RUNNER, finish, output_of, run, start, write

HOT = """
    import math, sys
    import numpy as np
    from steps import Counter, step
    def work(a, counters):
        for i in range(1000):
            a[i % 7] += step(i) + math.floor(i / 2)
            counters[0].count += 1
    work(a := np.zeros(7), counters := [Counter()])
    trips = sum(site.loop.trips for site in sys.modules["shadowarray._loops.sites"].HOT)
    print(a.sum() + counters[0].count, trips, "shadowarray._loops.code" in sys.modules, "llvmlite" in sys.modules)
"""
STEPS = """
    import math, sys
    class Counter:
        __slots__ = ("count", "before") if "slots" in sys.argv else ("count", "later")
        def __init__(self):
            self.count = 0
            setattr(self, self.__slots__[1], 5)
    if "ceil" in sys.argv:
        math.floor = math.ceil
    def step(i):
        return i % {}
"""


def test_the_cache_is_used_unless_it_is_stale_or_damaged(tmp_path):
    def loaded(change="", divisor=5):
        """Whether the translator and LLVM were."""
        write(tmp_path, {"main.py": HOT, "steps.py": STEPS.format(divisor)})
        options = {"SHADOWARRAY_CACHE_DIR": str(tmp_path / "cache"), "SHADOWARRAY_LOOPS": "always"}
        total, trips, *modules = output_of(tmp_path, "main.py", change, **options).split()
        halves = 250_000 if change == "ceil" else 249_500
        assert (float(total), trips) == (1000 + 500 * (divisor - 1) + halves, "1000")
        return [each == "True" for each in modules]

    assert loaded() == [True, True]
    assert loaded() == [False, sys.platform != "linux" or os.uname().machine != "x86_64"]
    # The loop's own file stays the same, while its callee, a class's layout or a library's function changes.
    assert loaded(divisor=4) == loaded("slots") == loaded("ceil") == [True, True]
    for path in (tmp_path / "cache").glob("*.kernel"):
        path.write_bytes(path.read_bytes()[:-40] + bytes(40 * [255]))
    assert loaded() == [True, True]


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


def test_python_makes_trips_while_llvm_works(tmp_path):
    program = """
        import sys, time
        from shadowarray._backends.cpu import compiling
        sites, plain, count = sys.modules["shadowarray._loops.sites"], compiling.loop_parts, [0]
        def held_up(*arguments):
            work, start = plain(*arguments), count[0]
            def later():
                while count[0] < start + 1000:
                    time.sleep(0.001)
                return work()
            return later
        compiling.loop_parts = held_up
        def some(count):
            for i in range(10_000):
                count[0] += 1
        calls = 0
        while not any(site.loop.trips for site in sites.HOT):
            some(count)
            calls += len(f"{1}")
        print(count[0] == 10_000 * calls)
    """
    write(tmp_path, {"main.py": program})
    options = {"SHADOWARRAY_CACHE_DIR": str(tmp_path / "cache"), "SHADOWARRAY_LOOPS": "auto"}
    assert output_of(tmp_path, "main.py", **options) == "True\n"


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


def test_a_loop_on_a_container_is_refused_without_the_translator(tmp_path):
    program = """
        import sys
        def count(counts, stack):
            for i in range(50):
                counts[i % 7] = 1
            while stack:
                if stack.pop() or True:
                    pass
        count({}, [1, 2])
        print([site.loop.refusal[1] for site in sys.modules["shadowarray._loops.sites"].HOT])
        print("shadowarray._loops.saved" in sys.modules)
    """
    write(tmp_path, {"main.py": program})
    printed = output_of(tmp_path, "main.py", SHADOWARRAY_LOOPS="always").splitlines()
    assert printed == [str(["it uses `dict.__setitem__`", "it uses `list.pop`"]), "False"]


def test_a_loop_that_was_refused_must_cost_more_before_a_later_run_translates_it(tmp_path):
    program = """
        import sys
        sites, s = sys.modules["shadowarray._loops.sites"], 0
        sites._own_time = lambda: s / 100_000
        for i in range(10_000):
            s += len(str(i % 10))
        print("shadowarray._loops.code" in sys.modules)
    """
    write(tmp_path, {"main.py": program})
    options = {"SHADOWARRAY_CACHE_DIR": str(tmp_path / "cache"), "SHADOWARRAY_LOOPS": "auto"}
    assert [output_of(tmp_path, "main.py", **options) for _ in range(2)] == ["True\n", "False\n"]


def test_loops_in_a_notebook_compile(tmp_path):
    pytest.importorskip("IPython")
    program = r"""
        import sys
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in [
            "%load_ext shadowarray",
            "import numpy as np\ndef f(x): return x + 1\nfirst = f\ndef f(x): return x + 2",
            "def work(f, a):\n    for i in range(5):\n        a[i] = f(i)\n    return a",
            "print(work(first, np.zeros(5)), work(f, np.zeros(5)))",
            "s = 0\nwhile s < 40:\n    s = f(s)\nprint(s)",
            "%%time\nfor i in range(7):\n    s += i",
            "%%timeit -q -n1 -r1\nt = 0\nfor i in range(9):\n    t += s",
            "%config InteractiveShell.ast_node_interactivity = 'all'",
            "for i in range(2):\n    f(s + i)",
        ]:
            shell.run_cell(cell, store_history=True).raise_error()
        print([site.loop.trips for site in sys.modules["shadowarray._loops.sites"].HOT])
    """
    write(tmp_path, {"main.py": program})
    status, output, errors = run(tmp_path, "main.py", IPYTHONDIR=str(tmp_path), SHADOWARRAY_LOOPS="always")
    assert status == 0, errors
    lines = output.splitlines()
    assert lines[:2] == ["[1. 2. 3. 4. 5.] [2. 3. 4. 5. 6.]", "40"]
    assert [line.split()[-1] for line in lines[-3:-1]] == ["63", "64"]
    assert lines[-1] == "[10, 20, 7, 9, 0]"


def test_a_loop_calls_what_its_builtins_have_been_rebound_to(tmp_path):
    library = """
        def work():
            s = 0
            for i, (x, y) in enumerate(zip([1, 2], [3, 4])):
                s += i * x * y
            for i in reversed(range(4)):
                s = 2 * s + i
            return s
    """
    program = """
        import library
        print(library.work())
        for name, function in [
            ("enumerate", lambda items: [(5, each) for each in items]),
            ("zip", lambda a, b: [a, b]),
            ("reversed", sorted),
            ("range", lambda n: {7: 0, n: 0}),
        ]:
            setattr(library, name, function)
            print(library.work())
            delattr(library, name)
    """
    write(tmp_path, {"main.py": program, "library.py": library})
    assert output_of(tmp_path, "main.py", SHADOWARRAY_LOOPS="always") == run(tmp_path, "main.py")[1]


def test_a_loop_calls_what_a_librarys_names_have_been_rebound_to(tmp_path):
    program = """
        import contextlib, math, numpy as np
        calls = []
        @contextlib.contextmanager
        def counted():
            calls.append(0)
            yield
        np.random.rand, math.sin = lambda: 0.5, math.cos
        np.sum, np.linalg.norm = counted()(np.sum), counted()(np.linalg.norm)
        s, x = 0.0, np.ones(4)
        for i in range(10):
            s += np.random.rand()
        for i in range(20):
            s += np.sum(x)
        for i in range(30):
            s += np.linalg.norm(x)
        for i in range(5):
            s += math.sin(0)
        print(s, len(calls))
    """
    write(tmp_path, {"main.py": program})
    assert output_of(tmp_path, "main.py", SHADOWARRAY_LOOPS="always") == "150.0 50\n"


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
        with xp.profile() as later:
            grid = np.ones((120, 120))
            for i in range(5):
                grid[1:] = grid[:-1] * 0.5 + grid.sum(axis=0) / np.sum(grid)
            for i in range(3):
                large[1:] = large[:-1] * 0.5 + i
            total = large.sum()
        print(grid.sum(), total, later.waits, later.uploaded_bytes, later.downloaded_bytes, end=" ")
        print(y, y.device, counts.waits, counts.uploaded_bytes, counts.downloaded_bytes)
        print([site.loop.trips > 0 for site in sys.modules["shadowarray._loops.sites"].HOT])
    """
    write(tmp_path, {"main.py": program})
    always, off = (
        output_of(tmp_path, "--device", "simulated-gpu", "main.py", SHADOWARRAY_LOOPS=mode).splitlines()
        for mode in ("always", "off")
    )
    assert always == [off[0], "[True, False, True, False]"]


@pytest.mark.skipif(NATIVE is None, reason="the native core times the products")
def test_a_loop_that_waits_for_blas_is_not_translated(tmp_path):
    program = """
        import sys
        import numpy as np
        def work(a, out):
            for i in range(600):
                out[i] = (a @ a)[0, 0]
        work(np.ones((250, 250)), out := np.zeros(600))
        print(out.sum() == 600 * 250, "shadowarray._loops.code" in sys.modules)
    """
    write(tmp_path, {"main.py": program})
    assert output_of(tmp_path, "main.py", SHADOWARRAY_CACHE_DIR=tmp_path / "cache") == "True False\n"
