"""Graphs that run step by step until they have kernels: their bits, and when they plan and compile."""

import itertools
import os

import numpy as np
import pytest

import shadowarray as xp
from shadowarray._backends.cpu import cache, elf
from shadowarray._core import State
from tests.support import native_only, peak_memory, run_python, run_step_by_step

pytestmark = native_only

STATEMENTS = [
    "r = xp.exp(a) * xp.sin(b * 1e6) - xp.abs(a) ** 1.5 / (b * b + 1)",
    "r = xp.sum(xp.tanh(a) * b)",
    "r = xp.mean(a * b, axis=0) + xp.sum(a.T, axis=-1)",
    "e = xp.exp(a - xp.max(a, axis=-1, keepdims=True)); r = e / xp.sum(e, axis=-1, keepdims=True)",
    "r = xp.var(xp.roll(a, 1, axis=0) * 3, axis=-1)",
    "r = xp.cumulative_sum((a * 0.1)[::-1], axis=0)",
    "r = xp.argmax(xp.where(a > b, xp.log(xp.abs(a)), b[:1]), axis=-1)",
    "r = xp.asarray(a, copy=True); r[1:] += xp.cos(r[:-1]); r *= xp.exp(r); r.T[::2] = b.T[::2] / 3",
]
SHAPES = [(1, 1), (3, 5), (700, 3), (9, 301), (301, 1003)]


def bits_of(statement, shape, dtype):
    a, b = np.random.default_rng(0).standard_normal((2, shape[0], 2 * shape[1])).astype(dtype)
    # One has gaps between its rows, and the other between its elements.
    scope = {"xp": xp, "a": xp.asarray(a, copy=True)[:, : shape[1]], "b": xp.asarray(b, copy=True)[:, ::2]}
    exec(statement, scope)
    return np.asarray(scope["r"]).tobytes()


@pytest.mark.parametrize("statement", STATEMENTS)
def test_steps_give_the_bits_of_the_kernels(statement):
    cases = [*itertools.product(SHAPES, ["float64"]), ((9, 301), "float32"), ((9, 301), "float16")]
    xp.set_fusion("always")
    before = State.stepped
    fused = [bits_of(statement, *case) for case in cases]
    assert State.stepped == before
    run_step_by_step()
    assert [case for case, bits in zip(cases, fused) if bits_of(statement, *case) != bits] == []
    assert State.stepped > before


def test_a_chain_stores_only_its_result():
    run_step_by_step()
    xp.evaluate(x := xp.ones(1 << 20))
    with peak_memory() as peak:
        xp.evaluate(xp.exp(x * 2 + 1) / (x * x + xp.sqrt(x)))
    assert x.nbytes < peak.bytes < 1.5 * x.nbytes


def test_a_held_value_is_computed_at_most_twice():
    run_step_by_step()
    held = xp.exp(xp.ones(5000))
    for is_stored in (False, True):
        xp.evaluate(held * 2)
        assert (xp.explain(held).kernels == 0) == is_stored


def test_work_too_large_for_steps_waits_for_its_kernel():
    script = """
        import tracemalloc, shadowarray as xp
        tracemalloc.start()
        print(int(xp.sum(xp.arange(10**8) * 2)) == 10**8 * (10**8 - 1), tracemalloc.get_traced_memory()[1] < 3e7)
    """
    assert run_python(script) == "True True\n"


@pytest.mark.skipif(not elf.WORKS_HERE, reason="elsewhere LLVM links")
def test_a_short_program_needs_no_llvm_with_an_empty_cache(tmp_path):
    assert any(cache.PREBUILT.iterdir())
    script = """
        import sys, numpy, shadowarray.numpy as np
        def results(np):
            x = np.linspace(1, 2, 90_000).reshape(300, 300)
            x[1:-1] += 0.1 * (x[:-2] + x[2:])
            z = (x - x.mean(axis=0)) / x.std(axis=0)
            y = np.where(z > 0, np.sin(x), np.log(x))
            return [np.exp(-z * z).sum(), y.mean(), np.sqrt(x[0, :5]).sum(), np.cos(2.0)]
        numpy.testing.assert_allclose(results(np), results(numpy), rtol=1e-12)
        print("llvmlite" in sys.modules)
    """
    assert run_python(script, SHADOWARRAY_CACHE_DIR=tmp_path) == "False\n"


HOT = """
    import gc, os, sys, threading, numpy as np, shadowarray as xp
    from shadowarray import _uninterrupted
    from shadowarray._core import State
    xp.evaluate(x := xp.linspace(0, 1, 50_000))
    def step():
        return np.asarray(xp.sum(xp.exp(x) * xp.sin(x) + 3)).tobytes()
    def until_fused():
        seen, before = set(), None
        while before != State.stepped:
            before = State.stepped
            seen.add(step())
        assert len(seen) == 1
    def until_compiling():
        while not _uninterrupted._QUEUE:
            step()
"""


def test_a_hot_graph_compiles_in_the_background_and_a_warm_run_plans_nothing(tmp_path):
    script = f"""{HOT}
    from shadowarray._compiler import binding
    from shadowarray._runtime import stepwise
    settings, plans, plan = (gc.get_threshold(), sys.getswitchinterval()), [], binding.plan_exactly
    binding.plan_exactly = lambda *arguments: plans.append(0) or plan(*arguments)
    step()
    until_fused()
    assert settings == (gc.get_threshold(), sys.getswitchinterval())
    print(bool(plans), bool(stepwise._spent), "llvmlite" in sys.modules)
    """
    cold, warm = (run_python(script, SHADOWARRAY_CACHE_DIR=tmp_path) for _ in range(2))
    assert (cold, warm) == ("True True True\n", f"False False {not elf.WORKS_HERE}\n")


def test_the_program_goes_on_while_llvm_works_and_a_profile_waits_for_it(tmp_path):
    script = f"""{HOT}
    from shadowarray._backends.cpu import jit
    step()
    go, compile_object = threading.Event(), jit.compile_object
    jit.compile_object = lambda *arguments: go.wait() and compile_object(*arguments)
    until_compiling()
    seen = {{step() for _ in range(200)}}
    threading.Timer(0.05, go.set).start()
    with xp.profile() as work:
        seen.add(step())
    print(len(seen), work.kernels, work.fallbacks)
    """
    assert run_python(script, SHADOWARRAY_CACHE_DIR=tmp_path) == "1 1 0\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_fork_and_the_exit_may_come_during_a_compile(tmp_path):
    script = f"""{HOT}
    until_compiling()
    if not os.fork():
        until_fused()
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    while not _uninterrupted._QUEUE:
        xp.evaluate(xp.tan(x) * xp.cos(x))
    """
    assert run_python(script, SHADOWARRAY_CACHE_DIR=tmp_path, PYTHONWARNINGS="ignore") == "7\n"


def test_no_finaliser_runs_on_the_compiling_thread(tmp_path):
    script = f"""{HOT}
    threads = set()
    class Cycle:
        def __init__(self):
            self.me = self
        def __del__(self):
            threads.add(threading.get_ident())
    from shadowarray._backends.cpu import jit
    compile_object = jit.compile_object
    def compile_and_allocate(*arguments):
        return Cycle() and [[] for _ in range(10_000)] and compile_object(*arguments)
    jit.compile_object = compile_and_allocate
    until_fused()
    gc.collect()
    print(threads == {{threading.get_ident()}})
    """
    assert run_python(script, SHADOWARRAY_CACHE_DIR=tmp_path) == "True\n"


def test_no_finaliser_runs_between_two_jobs():
    script = """
    import gc, threading, time
    from shadowarray._uninterrupted import Job, uninterrupted
    threads, kept, go, before = set(), [], threading.Event(), gc.get_threshold()
    class Cycle:
        def __init__(self):
            self.me = self
        def __del__(self):
            threads.add(threading.get_ident())
    def work():
        go.wait()
        Cycle()
        kept.append([[] for _ in range(10_000)])
        return [b""]
    for job in (jobs := [Job(work) for _ in range(3)]):
        uninterrupted(job.poll)
    go.set()
    while len(kept) < 3:
        time.sleep(0.01)
    while gc.get_threshold() != before:
        time.sleep(0.01)
    gc.collect()
    print(threads == {threading.get_ident()})
    """
    assert run_python(script) == "True\n"


def test_steps_go_on_if_llvm_turns_out_not_to_load(tmp_path):
    script = f"""{HOT}
    first, tries = step(), []
    class Broken:
        def find_spec(self, name, *_):
            if name == "shadowarray._backends.cpu.compiling":
                tries.append(name)
                raise OSError("no library")
    sys.modules.pop("shadowarray._backends.cpu.compiling", None)
    vars(sys.modules["shadowarray._backends.cpu"]).pop("compiling", None)
    sys.meta_path.insert(0, Broken())
    while not tries:
        step()
    print({{step() for _ in range(100)}} == {{first}}, len(tries))
    """
    assert run_python(script, SHADOWARRAY_CACHE_DIR=tmp_path) == "True 1\n"


def test_waiting_can_be_asked_for():
    script = f"{HOT}\n    step()\n    print(State.stepped)"
    assert run_python(script, SHADOWARRAY_COMPILING="wait") == "0\n"
    assert "'auto' or 'wait'" in run_python(script, SHADOWARRAY_COMPILING="later", succeeds=False)
