"""What a first result loads, and the public names that are loaded by their first use."""

import ast
import os
import pickle
from pathlib import Path

import pytest

import shadowarray as xp
from shadowarray import _start
from shadowarray._backends.cpu import elf
from shadowarray._uninterrupted import imported, uninterrupted
from tests.support import run_python

# Each takes a millisecond or more.
SLOW = {
    "fractions",
    "email",
    "hashlib",
    "html",
    "llvmlite",
    "pkgutil",
    "platformdirs",
    "string",
    "sysconfig",
    "tempfile",
}

RARE = (
    "_backends.cpu.builder",
    "_compiler.planner",
    "_integrations.dask",
    "_ir.math.exponential",
    "_ir.special",
)


@pytest.mark.skipif(not elf.WORKS_HERE, reason="other systems need platformdirs and LLVM's linker")
def test_a_first_result_under_the_runner_loads_only_what_it_needs(tmp_path):
    (script := tmp_path / "first.py").write_text("import numpy as np\nprint(np.sum(np.exp(np.zeros(100))))")
    code = f"""
        import runpy, sys, numpy
        sys.argv[1:], before = [{str(script)!r}], set(sys.modules)
        runpy.run_module("shadowarray.__main__")["main"]()
        print(*set(sys.modules) - before)
    """
    _, (result, *loaded) = (
        run_python(code, SHADOWARRAY_CACHE_DIR=tmp_path / "cache").split() for _ in range(2)
    )
    assert result == "100.0"
    assert SLOW.intersection(loaded) == set()
    put_off = {f"shadowarray.{name}" for name in (*_start._MODULES, *_start._NAMES, *RARE)}
    assert put_off.intersection(loaded) == {"shadowarray._ir.dtypes"}


def test_the_standards_arrays_work_without_the_drop_in():
    """The suite always has `shadowarray.numpy`, which connects functions of its own to the core."""
    code = """
        import pickle, sys, numpy as np, shadowarray as xp
        def results(xp, size):
            x = xp.reshape(xp.arange(size * 4.0), (size, 4))
            x[x > size] = 1.0
            x[xp.asarray([2, 0])] += x[:2] @ xp.ones((4, 4))
            x[1, 1] = xp.max(np.roll(x, 1, axis=0)[x[:, 0] > 2])
            return x.tolist(), xp.take(x, xp.asarray([1]), axis=0).tolist(), np.partition(x, 1)[:, 1].tolist()
        for size in (5, 5, 5000, 5000):
            assert results(xp, size) == results(np, size)
        assert pickle.loads(pickle.dumps(xp.grad(xp.sum)(xp.zeros(2)))).tolist() == [1, 1]
        print("shadowarray._array.ndarray" in sys.modules)
    """
    assert run_python(code) == "False\n"


def test_a_late_import_may_come_from_within_another():
    assert uninterrupted(imported.__wrapped__, "shadowarray.fft") is xp.fft


def test_type_checkers_see_the_names_that_are_put_off_where_they_are():
    (branch,) = [node for node in ast.parse(Path(xp.__file__).read_text()).body if isinstance(node, ast.If)]
    seen = {alias.name: node.module for node in branch.body for alias in node.names}
    assert seen == _start._HOMES | dict.fromkeys((*_start._MODULES, "torch"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each name is tried in a fork")
def test_each_name_that_is_put_off_loads_first_and_stays():
    code = """
        import os, shadowarray as xp
        assert set(xp.__all__) <= set(dir(xp)) and not hasattr(xp, "nothing")
        from shadowarray._start import _MODULES, _NAMES
        for name in (*_MODULES, *(names.split()[0] for names in _NAMES.values() if names != "bfloat16")):
            assert name not in vars(xp)
            if not os.fork():
                os._exit(getattr(xp, name) is not vars(xp)[name])
            print(os.wait()[1], end="")
    """
    assert set(run_python(code, PYTHONWARNINGS="ignore")) == {"0"}


def test_a_pickle_loads_the_name_that_it_needs():
    pickled = pickle.dumps((xp.FixedDivisor(7), xp.random.Generator))
    code = f"import pickle; divisor, cls = pickle.loads({pickled!r}); print(repr(divisor), cls.__name__)"
    assert run_python(code) == f"{xp.FixedDivisor(7)!r} Generator\n"


@pytest.mark.parametrize(("before", "fusion"), [("enable", "auto"), ("disable", "auto"), ("enable", "wrong")])
def test_importing_leaves_the_collector_as_it_was(before, fusion):
    code = f"""
        import contextlib, gc
        gc.{before}()
        with contextlib.suppress(ValueError):
            import shadowarray
        print(gc.isenabled())
    """
    assert run_python(code, SHADOWARRAY_FUSION=fusion) == f"{before == 'enable'}\n"


def test_what_the_program_has_frozen_stays_frozen():
    code = (
        "import gc; mine = []; gc.freeze(); import shadowarray; print(id(mine) in map(id, gc.get_objects()))"
    )
    assert run_python(code) == "False\n"


def test_a_name_loads_in_an_exit_handler_and_does_not_hang_after_that():
    code = """
        import atexit, shadowarray as xp
        class Last:
            def __del__(self, xp=xp):
                try:
                    xp.unique_values
                except ImportError:
                    print("too late")
        last = Last()
        atexit.register(lambda: print(xp.finfo(xp.float32).bits))
    """
    assert run_python(code) == "32\ntoo late\n"
