"""The runner starts and ends a program as `python` does."""

import mmap
import platform
import signal
import sys
import zipfile

import pytest

from tests.runner.support import RUNNER, finish, output_of, run, same_as_python, start, write

SURROUNDINGS = """
    '''The docstring.'''
    import sys, pickle, __main__
    class Point: pass
    print(__name__, __file__, __doc__, __package__, __spec__ and __spec__.name, sorted(globals()))
    print(sys.argv, sys.path, vars(__main__) is globals(), type(__builtins__))
    print(type(pickle.loads(pickle.dumps(Point()))))
"""
WHICH = "import numpy\nprint(__name__, numpy.__name__)\n"


@pytest.mark.parametrize(
    "words", [["tool/main.py"], ["-m", "tool.main"], ["-m", "tool"], ["tool"], ["tool.zip"]], ids=" ".join
)
def test_a_program_finds_the_same_surroundings(tmp_path, words):
    write(tmp_path, {"tool/__init__.py": "", "tool/main.py": SURROUNDINGS, "tool/__main__.py": SURROUNDINGS})
    with zipfile.ZipFile(tmp_path / "tool.zip", "w") as archive:
        archive.write(tmp_path / "tool/__main__.py", "__main__.py")
    status, output, _ = same_as_python(tmp_path, *words, "--profile", "-m", "two words", "-h")
    assert status == 0
    assert "'--profile', '-m', 'two words', '-h']" in output


ENDINGS = {
    "status": ("import sys\nsys.exit(3)", 3),
    "message": ("raise SystemExit('no luck')", 1),
    "syntax": ("x = (1,\nprint(x)", 1),
    "syntax of a sibling": ("import broken", 1),
    "error in a sibling": ("import failing", 1),
    "error in numpy": ("import numpy as np\ndef f(x):\n    return x + np.ones(3)\nf(np.ones(4))", 1),
    "chained": (
        """
        import json, numpy as np
        try:
            np.ones(3)[7]
        except IndexError as error:
            text = [""][int(np.zeros(1)[0])]
            (json
                .loads(text))
        """,
        1,
    ),
    "own hook": ("import sys\nsys.excepthook = lambda c, e, t: print(t.tb_lineno, t.tb_next)\n1 / 0", 1),
}


@pytest.mark.parametrize(("source", "status"), ENDINGS.values(), ids=ENDINGS)
def test_a_program_ends_in_the_same_way(tmp_path, source, status):
    write(tmp_path, {"main.py": source, "broken.py": "def f(:\n", "failing.py": "{}[print]\n"})
    assert same_as_python(tmp_path, "main.py")[0] == status


def test_threads_exit_handlers_and_open_files_outlive_the_last_line(tmp_path):
    source = """
        import atexit, sys, threading
        class Log:
            def note(self, text):
                file.write(text)
        file = open(sys.stdout.fileno(), "w", closefd=False)
        def late():
            threading.main_thread().join()
            Log().note(sys.modules["__main__"].Log.__name__)
        threading.Thread(target=late).start()
        atexit.register(lambda: Log().note(sys.argv[0]))
    """
    write(tmp_path, {"main.py": source})
    assert same_as_python(tmp_path, "main.py")[1] == "Logmain.py"


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_ends_the_process_by_its_signal(tmp_path):
    source = """
        import signal, numpy as np
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.ones(100_000)
        while True: x += np.sin(x); print(end="ready\\n" * int(x[0] < 2), flush=True)
    """
    write(tmp_path, {"main.py": source})
    process = start(tmp_path, *RUNNER, "main.py")
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    status, _, errors = finish(process)
    assert status == -signal.SIGINT
    assert errors.endswith("KeyboardInterrupt\n")
    assert errors.count('File "') == 1


def test_an_interrupt_inside_a_library_that_we_call_shows_the_users_line_alone(tmp_path):
    source = """
        import sys, numpy as np
        def interrupt(frame, event, _):
            if "shadowarray" in frame.f_back.f_code.co_filename and "shadowarray" not in frame.f_code.co_filename:
                sys.settrace(None)
                raise KeyboardInterrupt
        sys.settrace(interrupt)
        print(np.sin(np.ones(100_000)))
    """
    write(tmp_path, {"main.py": source})
    _, _, errors = finish(start(tmp_path, *RUNNER, "main.py"))
    assert errors.endswith("KeyboardInterrupt\n")
    assert errors.count('File "') == errors.count('main.py"') > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere.py"], "cannot open 'nowhere.py': No such file or directory"),
        (["--fast", "main.py"], "no option --fast"),
        (["--device", "tpu", "main.py"], "no device 'tpu'"),
        (["--device"], "--device needs a value"),
        (["--profile"], "--profile needs a program"),
        (["-m", "nowhere"], "No module named nowhere"),
    ],
)
def test_a_bad_command_gets_one_line(tmp_path, words, message):
    status, output, errors = run(tmp_path, *RUNNER, *words)
    assert status != 0
    assert (output, errors.count("\n")) == ("", 1)
    assert message in errors


def test_source_files_are_read_as_python_reads_them(tmp_path):
    text = 'import numpy as np\nif True:\n\tprint("größe", np.arange(2), """a\nb""")'
    files = {
        "bom.py": b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        "latin.py": f"#!/usr/bin/env python\n# -*- coding: latin-1 -*-\n{text}".encode("latin-1"),
        "empty.py": b"",
        "formula.py": "x = 1.0\nprint(" + " + ".join(["abs(x)"] * 700) + ")",
        "mein größtes.py": b"\xef\xbb\xbfimport bom, latin, empty, formula\r\n" + text.encode(),
    }
    write(tmp_path, files)
    assert same_as_python(tmp_path, "mein größtes.py")[1].count("größe [0 1] a\nb\n") == 3


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_script_that_python_cannot_decode_gets_its_error(tmp_path, encoding):
    write(tmp_path, {"main.py": "print(1)  # größe\n".encode(encoding)})
    status, _, errors = same_as_python(tmp_path, "main.py")
    assert status == 1
    assert "main.py" in errors


def test_only_the_users_modules_get_our_numpy(tmp_path):
    files = {
        "main.py": "import sibling, package.inner, installed, vendored, sys\nprint(sys.modules['numpy'].__name__)",
        "sibling.py": WHICH,
        "package/inner.py": WHICH,
        "site-packages/installed.py": WHICH,
        "target/vendored/__init__.py": WHICH,
        "target/vendored-1.dist-info/RECORD": "vendored/__init__.py,,\n",
    }
    write(tmp_path, files)
    assert output_of(tmp_path, "main.py", path=["site-packages", "target"]).splitlines() == [
        "sibling shadowarray.numpy",
        "package.inner shadowarray.numpy",
        "installed numpy",
        "vendored numpy",
        "numpy",
    ]


def test_the_two_bytecode_caches_stay_apart_and_follow_an_edit(tmp_path):
    write(tmp_path, {"main.py": "import sibling", "sibling.py": WHICH})
    assert output_of(tmp_path, "main.py") == "sibling shadowarray.numpy\n"
    (cached,) = (tmp_path / "__pycache__").iterdir()
    written = cached.stat().st_mtime_ns
    assert run(tmp_path, "main.py")[1] == "sibling numpy\n"
    assert output_of(tmp_path, "main.py") == "sibling shadowarray.numpy\n"
    assert cached.stat().st_mtime_ns == written
    write(tmp_path, {"sibling.py": WHICH.replace("__name__,", "'edited',")})
    assert output_of(tmp_path, "main.py") == "edited shadowarray.numpy\n"


def test_children_run_on_our_numpy(tmp_path):
    source = """
        import multiprocessing, numpy as np, joblib, sibling
        def work(x):
            return np.__name__, sibling.numpy.__name__, x.__array_namespace__().__name__, float((x * x).sum())
        class Rows:
            def __array__(self, dtype=None, copy=None):
                return np.ones(1)
        def size(x):
            return memoryview(np.cumsum(x)).nbytes
        if __name__ == "__main__":
            multiprocessing.set_forkserver_preload(["sibling"])
            for method in {"fork", "spawn", "forkserver"} & {*multiprocessing.get_all_start_methods()}:
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(work, [np.arange(4.0)])[0])
            print(joblib.Parallel(2)([joblib.delayed(Rows().__array__)(), joblib.delayed(size)(np.arange(4.0))]))
    """
    write(tmp_path, {"main.py": source, "sibling.py": "import numpy"})
    *pools, by_value = output_of(tmp_path, "main.py", PYTHONWARNINGS="ignore").splitlines()
    assert set(pools) == {"shadowarray.numpy " * 3 + "14.0"}
    assert by_value == "[array([1.]), 32]"


def test_what_a_program_pickles_needs_only_numpy(tmp_path):
    source = (
        "import numpy as np, pickle, types\nprint(pickle.dumps(types.SimpleNamespace(x=np.eye(2).T * 2), 4))"
    )
    write(tmp_path, {"main.py": source})
    assert "numpy" in same_as_python(tmp_path, "main.py")[1]


def test_the_device_option_places_the_arrays(tmp_path):
    pytest.importorskip("triton")
    source = (
        "import numpy as np, os\nx = np.arange(4.0) * 2\nprint(x.device, x, os.environ['SHADOWARRAY_DEVICE'])"
    )
    write(tmp_path, {"main.py": source})
    output = output_of(tmp_path, "--device=triton-interpreter", "main.py")
    assert output == "triton-interpreter [0. 2. 4. 6.] triton-interpreter\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators have other rules")
def test_numpys_temporaries_reuse_their_pages(tmp_path):
    program = """
        import resource, numpy as np
        def faults_after(calls):
            for _ in range(calls):
                np.fft.ifft2(np.fft.fft2(x))
            return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        x = np.ones((256, 256), complex)
        before = faults_after(5)
        print((faults_after(20) - before) // 20)
    """
    write(tmp_path, {"main.py": program})
    pages = (1 << 20) // mmap.PAGESIZE
    assert int(output_of(tmp_path, "main.py")) < pages / 2
    assert int(output_of(tmp_path, "main.py", MALLOC_TRIM_THRESHOLD_="0")) > pages
