"""Cached code runs without LLVM."""

import ctypes
import sys
from pathlib import Path

import numpy as np
import pytest

from shadowarray._backends.cpu import elf, jit, loading
from tests.support import run_python

pytestmark = pytest.mark.skipif(not elf.WORKS_HERE, reason="LLVM links here")

CALLER = """
@count = global i64 0
@table = constant [2 x ptr] [ptr @labs, ptr @twice]
declare i64 @labs(i64)
declare i64 @twice(i64)
define i64 @f(i64 %x) nounwind {
  %calls = atomicrmw add ptr @count, i64 1 seq_cst
  %positive = call i64 @labs(i64 %x) nobuiltin
  %doubled = call i64 @twice(i64 %positive)
  ret i64 %doubled
}
"""
CALLEE = """
define i64 @twice(i64 %x) nounwind {
  %float = sitofp i64 %x to double
  %product = fmul double %float, 2.03125
  %result = fptosi double %product to i64
  ret i64 %result
}
"""
THREAD_LOCAL = """
@own = thread_local global i64 0
define ptr @f() nounwind {
  ret ptr @own
}
"""
COMPUTE = """
    import sys, numpy as np, shadowarray as xp
    angles = np.arange(300_000.0) * 1e9
    np.testing.assert_array_max_ulp(np.asarray(xp.sin(xp.arange(300_000.0) * 1e9)), np.sin(angles), 2)
    print(sorted({"llvmlite", "ml_dtypes", "shadowarray._backends.cpu.kernels"} & set(sys.modules)))
"""


def objects_of(*texts):
    return [jit.compile_object(text, jit.host_target()) for text in texts]


def protection_at(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        if start <= address < end:
            return line.split()[1]
    return None


def test_objects_call_one_another_and_the_process():
    library = elf.link(objects_of(CALLER, CALLEE))
    function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(library["f"])
    assert [function(-32), function(64)] == [65, 130]
    assert ctypes.c_int64.from_address(library["count"]).value == 2
    table = (ctypes.c_void_p * 2).from_address(library["table"])
    assert list(table) == [ctypes.cast(ctypes.pythonapi.labs, ctypes.c_void_p).value, library["twice"]]


def test_code_cannot_be_written_and_goes_with_its_library():
    library = elf.link(objects_of(CALLER, CALLEE))
    code, data = library["f"], library["count"]
    assert (protection_at(code), protection_at(data)) == ("r-xp", "rw-p")
    del library
    assert protection_at(code) != "r-xp"


@pytest.mark.parametrize(
    "texts",
    [[CALLER], [THREAD_LOCAL], [CALLEE, CALLEE]],
    ids=["a missing symbol", "thread-local data", "two definitions"],
)
def test_what_it_does_not_know_is_declined(texts):
    with pytest.raises(elf.Declined):
        elf.link(objects_of(*texts))


def test_llvm_links_what_is_declined():
    (image,) = objects_of(CALLEE.replace("nounwind", "uwtable"))
    with pytest.raises(elf.Declined):
        elf.link([image])
    library = loading._link([image], ["twice"])
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(library["twice"])(32) == 65


def test_a_warm_cache_needs_no_llvm_and_a_later_failure_of_it_is_explained(tmp_path):
    cold, warm = (
        run_python(COMPUTE, SHADOWARRAY_CACHE_DIR=tmp_path, SHADOWARRAY_COMPILING="wait") for _ in range(2)
    )
    assert (cold, warm) == ("['llvmlite', 'shadowarray._backends.cpu.kernels']\n", "[]\n")

    broken = """
        import sys, warnings, shadowarray as xp
        sys.modules["llvmlite.binding"] = None
        warnings.showwarning = lambda *_: print("warned")
        try:
            print(float(xp.cos(xp.zeros((), dtype=xp.float16))))
        except RuntimeError as error:
            print("Reinstall llvmlite" in str(error))
    """
    outputs = [run_python(broken, SHADOWARRAY_CACHE_DIR=tmp_path) for _ in range(2)]
    assert outputs == ["True\n", "warned\n1.0\n"]


def test_openblas_stops_spinning_only_while_a_kernel_runs():
    code = """
        import ctypes, threading
        import numpy as np, shadowarray as xp
        from shadowarray._backends.cpu import openblas

        if address := openblas.spin_time_address():
            spin_time, a = ctypes.c_uint32.from_address(address), np.random.default_rng(0).random((300, 300))
            usual, want, seen, right = spin_time.value, np.linalg.solve(a, a @ a), set(), []

            def watch():
                while 0 not in seen:
                    right.append((np.linalg.solve(a, a @ a) == want).all())
                    seen.add(spin_time.value)

            x = xp.arange(2e6)
            (watcher := threading.Thread(target=watch, daemon=True)).start()
            for _ in range(3000):
                if 0 not in seen:
                    xp.evaluate(xp.sin(x))
            assert 0 in seen
            watcher.join()
            assert all(right) and spin_time.value == usual
        print(bool(address))
    """
    is_found = run_python(code, SHADOWARRAY_NUM_THREADS="2", SHADOWARRAY_FUSION="auto") == "True\n"
    is_wheel = np.show_config("dicts")["Build Dependencies"]["blas"]["name"] == "scipy-openblas"
    if not is_found and not (is_wheel and sys.platform == "linux" and np.__version__.startswith("2.4.")):
        pytest.skip("this NumPy's BLAS has no such number to find")
    assert is_found
