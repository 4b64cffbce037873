"""An interrupt, a failed allocation or a signal handler's read, at each line of the main paths in turn."""

import contextlib
import itertools
import signal

import numpy as np
import pytest

import shadowarray as xp
from shadowarray import _core
from shadowarray._core.choice import NAME as CORE
from tests.interrupting import run_with
from tests.support import output_of, run_python, start_python

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
VALUES = np.arange(1.0, 41.0)
# Each runs on our arrays and on NumPy's. `x` and `y` are computed, `lazy` and `total` are waiting to read `x`,
# `unborn` has no memory yet, and `shared` is on the memory of `source`.
STATEMENTS = [
    "r = x * 2 + y",
    "evaluate(lazy, total)",
    "r = float((lazy - lazy.max()).sum())",
    "x += y",
    "x += shared",
    "x -= 0.5 * (x * x + y); evaluate(x)",
    "x += lazy; evaluate(x)",
    "x[1:] = x[:-1] * 2; evaluate(x)",
    "x[3] = 7",
    "x[x > 9] = 0; evaluate(x)",
    "x[[1, 5]] = y[:2]",
    "unborn += shared",
    "unborn[2:] = lazy[2:]",
    "shared += x",
    "r = shared * 2 + lazy",
    "with unchanged(): r = shared * 2 + x",
    "with unchanged(): shared[...] = shared * shared + x",
    "r = np.asarray(x)",
    "r = x @ lazy",
]
# The native core does these without Python even when it has no plan.
PLANLESS = ["r = x * 2 + y"] * (CORE == "native")
NAMES = ["x", "y", "lazy", "total", "unborn", "shared", "r"]


def start(ns):
    source = VALUES + 0.5
    x, y = ns.asarray(VALUES, copy=True), ns.asarray(VALUES[::-1], copy=True)
    scope = {"np": np, "x": x, "y": y, "lazy": x * 3, "total": ns.sum(x), "unborn": y + 1, "source": source}
    if ns is np:
        return scope | {"shared": source, "evaluate": lambda *_: None, "unchanged": np.errstate}
    return scope | {"shared": xp.asarray(source), "evaluate": xp.evaluate, "unchanged": xp.assume_unchanged}


def started_cold():
    """The native core enters Python, and can be interrupted, mainly when it asks for a plan."""
    scope = start(xp)
    _core.forget_plans()
    return scope


def values(scope):
    return {name: np.asarray(scope[name] + 0).tolist() for name in NAMES if name in scope}


def afterwards(scope):
    """The values, once both sides have written: a result that still reads their memory would show it."""
    later = scope["shared"] * 2
    scope["source"][:] = -1
    scope["x"][0] = -2
    return values(scope), np.asarray(later).tolist()


@pytest.fixture(params=["auto", "always"])
def code_and_outcomes(request, statement):
    """A statement, and NumPy's arrays without it and with it."""
    xp.set_fusion(request.param)
    code = compile(statement, "statement", "exec")
    for _ in range(2):
        exec(code, start(xp))
    exec(code, done := start(np))
    return code, start(np), done


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_an_error_at_any_line_leaves_a_statement_done_or_not_done(code_and_outcomes, statement, error):
    code, untouched, done = code_and_outcomes
    outcomes = [afterwards(untouched), afterwards(done)]

    def fail():
        raise error

    for number in itertools.count():
        scope = started_cold()
        try:
            happened = run_with(fail, number, code, scope)
        except error:
            arrays, later = afterwards(scope)
            assert (without_r(arrays), later) in [(without_r(a), b) for a, b in outcomes], number
            continue
        # Only a `MemoryError` may be answered by freeing memory and trying again.
        assert not happened or error is MemoryError, number
        assert afterwards(scope) == outcomes[1], number
        if not happened:
            break
    assert number > 3 or (CORE == "native" and xp.get_fusion() == "auto") or statement in PLANLESS


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_error_at_any_line_still_ends_a_block_on_an_exit_stack(error):
    xp.set_fusion("always")

    def fail():
        raise error

    # An error before line 1 is one in the stack's own code, which then leaves no block.
    for number in itertools.count(1):
        scope, stack = started_cold(), contextlib.ExitStack()
        stack.enter_context(xp.assume_unchanged())
        result = scope["shared"] * 2
        happened = True
        with contextlib.suppress(error):
            happened = run_with(fail, number, "stack.close()", {"stack": stack})
        later = scope["shared"] * 2
        scope["source"][:] = -1
        assert result.tolist() == later.tolist() == (2 * VALUES + 1).tolist(), number
        if not happened:
            break
    assert number > 10


def without_r(arrays):
    return {name: each for name, each in arrays.items() if name != "r"}


@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_signal_handler_may_read_at_any_line(code_and_outcomes, statement):
    code, untouched, done = code_and_outcomes
    before, after = values(untouched), values(done)
    outcome = afterwards(done)
    for number in itertools.count():
        scope, seen = started_cold(), {}
        if not run_with(lambda: seen.update(values(scope)), number, code, scope):  # noqa: B023
            break
        assert all(each in (before.get(name), after[name]) for name, each in seen.items()), number
        assert afterwards(scope) == outcome, number
    assert number > 3 or (CORE == "native" and xp.get_fusion() == "auto") or statement in PLANLESS


def test_a_signal_handler_may_compute_while_llvm_loads():
    script = """
        import signal, shadowarray as xp
        state, seen, period = [xp.zeros(2**16)], set(), 7e-4
        def handle(*_):
            seen.add(float(xp.sum(state[0])) % 2**16)
            signal.setitimer(signal.ITIMER_REAL, period)
        signal.signal(signal.SIGALRM, handle)
        signal.setitimer(signal.ITIMER_REAL, period)
        for _ in range(1000):
            state[0] = state[0] * 1.0 + 1.0
            xp.evaluate(state[0])
        # Stop the timer and keep the handler: Python reports a signal that arrives as its handler is replaced.
        period = 0
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(float(state[0][0]), seen)
    """
    assert run_python(script) == "1000.0 {0.0}\n"


@pytest.mark.parametrize("collects", [True, False])
def test_a_finaliser_that_uses_arrays_runs_on_the_programs_own_thread(collects):
    script = f"""
        import faulthandler, gc, threading, shadowarray as xp
        faulthandler.dump_traceback_later(120, exit=True)
        xp.set_cache_dir(None)
        seen = []
        class Cycle:
            def __init__(self):
                self.me, self.x = self, xp.ones(3)
            def __del__(self):
                self.x += 1
                seen.append((threading.current_thread() is threading.main_thread(), float(self.x[0])))
        if not {collects}:
            gc.disable()
        for function in (xp.exp, xp.log, xp.tanh):
            y = function(xp.ones(100_000))
            Cycle()
            xp.evaluate(y)
        gc.collect()
        print(gc.isenabled(), seen)
    """
    assert run_python(script) == f"{collects} {[(True, 2.0)] * 3}\n"


def test_an_interrupt_during_work_aside_ends_the_process_by_its_signal():
    script = """
        import signal, threading, time
        from shadowarray._uninterrupted import uninterrupted
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def work():
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.3)
            eval("0")
        uninterrupted(work)
        time.sleep(60)
    """
    process = start_python(script)
    assert output_of(process, succeeds=False).endswith("KeyboardInterrupt\n")
    assert process.returncode == -signal.SIGINT


def test_real_interrupts_are_neither_lost_nor_harmful():
    script = """
        import random, signal, numpy as np, shadowarray as xp
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        source = np.ones(2**16)
        x, shared, results = xp.zeros(2**16), xp.asarray(source), set()
        for _ in range(500):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(2e-5, 4e-4))
                for _ in range(20_000):
                    x += shared
                    xp.evaluate(x * 2)
                results.add("lost")
            except KeyboardInterrupt:
                pass
            source[0] = 1
            doubled = shared * 2
            source[0] = 5
            results.add(float(doubled[0]))
        print(results)
    """
    assert run_python(script) == "{2.0}\n"
