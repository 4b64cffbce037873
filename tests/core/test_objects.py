"""Arrays as Python objects: references, cycles, subclasses, threads and forks."""

import copy
import gc
import inspect
import multiprocessing
import pickle
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks.growth import resident_bytes
from benchmarks.small import EVERYDAY, scope_of
from shadowarray import _core
from shadowarray._backends.cpu.backend import CPU
from shadowarray._ir import ops
from tests.core.test_shortcuts import CHAINS, NUMPYS
from tests.support import native_only, run_python, sample

FAILING = ["x + m", "x[100]", "n[0] = 2**70", "ns.sum(x, axis=3)", "m @ x", "ns.full(3)", "len(x[0])"]


@native_only
@pytest.mark.process_size
@pytest.mark.parametrize("ns", [xp, snp])
def test_a_million_operations_leak_nothing(ns):
    small, large = (
        scope_of(ns, size) | {"np": np, "host": np.ones(100), "xp": xp, "rng": snp.random.default_rng()}
        for size in (100, 3000)
    )
    work = [(compile(each, "small", "exec"), small) for each in EVERYDAY + NUMPYS * (ns is snp)]
    work += [(compile(each, "large", "exec"), large) for each in CHAINS]
    others = [f"try: {each}\nexcept Exception: pass" for each in FAILING] + [
        "np.asarray(x * 2)",
        "x[[1, 2]]",
        "x + host",
        "ns.linalg.eigh(m)",
        "np.split(x, 2)",
    ]
    watched = [
        type(small["x"]),
        xp.float64,
        xp.bool,
        ops.ADD,
        CPU,
        small["x"],
        large["x"],
        NotImplemented,
        Ellipsis,
    ]

    def measure(rounds):
        for code, scope in work:
            for _ in range(rounds):
                exec(code, scope)
        for each in others:
            exec(f"for _ in range({rounds // 10}):\n " + each.replace("\n", "\n "), small)
        gc.collect()
        return np.array(
            [
                sys.getallocatedblocks(),
                resident_bytes() >> 14,
                _core.pending_count(),
                *map(sys.getrefcount, watched),
            ]
        )

    before = measure(2100)
    assert (measure(1_000_000 // len(work)) - before).max() < 300


def test_an_array_dies_with_its_last_reference_and_tells_its_weak_ones():
    deaths = []
    for make in (lambda: xp.ones(3), lambda: xp.ones(3)[0], lambda: (xp.ones(10**5) * 2)[1:]):
        x = make()
        watcher = weakref.ref(x, deaths.append)
        assert watcher() is x
        del x
        assert watcher() is None and deaths.pop() is watcher
        assert weakref.getweakrefcount(make()) == 0


class Tagged(xp.Array):
    __slots__ = ()

    def __sub__(self, other):
        return "overridden", super().__sub__(other)

    def __getitem__(self, key):
        return super().__getitem__(key) * 10


class Roomy(xp.Array):
    pass


def test_a_subclass_keeps_its_class_and_its_overrides():
    x = xp.asarray([1.0, 2.0])
    x.__class__ = Tagged
    assert type(x + 1) is type(2 * x) is type(xp.exp(x)) is Tagged
    assert (x - 1)[0] == "overridden" and (x - 1)[1].tolist() == [0, 1]
    assert [float(each) for each in x] == [10, 20]
    assert (xp.ones(2) - x).tolist() == [0, -1]
    with pytest.raises(TypeError, match="make arrays with"):
        Tagged()


def test_a_cycle_through_a_subclass_is_collected():
    x = _core.from_data(Roomy, CPU, np.ones(3), (3,), xp.float64) + 1
    x.friends = [x, x[1:], iter(x)]
    watcher = weakref.ref(x)
    del x
    gc.collect()
    assert watcher() is None


def test_finalisers_may_use_arrays_in_the_middle_of_an_operation():
    (a, x), sums = sample(5000), set()

    class Litter:
        def __del__(self):
            sums.add(float(xp.sum(state[0] * 0 + 1)))

    state, thresholds = [x], gc.get_threshold()
    gc.set_threshold(1)
    try:
        for _ in range(300):
            litter = Litter()
            litter.itself = litter
            del litter
            state[0] = xp.roll(state[0] * 0.5, 1) + x
            x[1:] = x[1:] * 1.0
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    want = a
    for _ in range(300):
        want = np.roll(want * 0.5, 1) + a
    assert sums == {5000}
    assert_array_equal(state[0], want)


def test_a_very_deep_graph_dies_without_overflowing_the_stack():
    script = """
        import shadowarray as xp
        from shadowarray._extensions.tracing import Tracer
        x, _ = Tracer("cpu").placeholder(xp.float64)
        for _ in range(200_000):
            x = -x
        del x
        print("freed")
    """
    assert run_python(script) == "freed\n"


def test_functions_are_still_functions():
    for function in (xp.sqrt, xp.sum, xp.zeros, xp.Array.mean):
        assert (
            pickle.loads(pickle.dumps(function))
            is copy.deepcopy(function)
            is weakref.ref(function)()
            is function
        )
        assert inspect.isfunction(function) and function.__doc__
    assert list(inspect.signature(xp.ones(1).astype).parameters)[:2] == ["dtype", "order"]
    assert xp.sum.__kwdefaults__["axis"] is None


def _steps(x, shared, count):
    for step in range(count):
        x[1:] = x[:-1] * 0.5 + shared[1:]
        x[0] = step
        x += (shared * 2).max()
    return np.asarray(x)


@pytest.mark.parametrize("size", [50, 5000, 200_000])
def test_threads_share_pending_arrays(size):
    (a, x), interval = sample(size), sys.getswitchinterval()
    shared, count = x * 3, 2_000_000 // (size + 10_000)
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda _: _steps(x.copy(), shared, count), range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert_array_equal(results, [_steps(a.copy(), a * 3, count)] * 4)


def _double_sum(x, results):
    results.put(float(xp.sum(x * 2)))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_fork_while_other_threads_compute_and_wait():
    x, stop, context = xp.ones(10**6) + 0, threading.Event(), multiprocessing.get_context("fork")

    def compute():
        while not stop.is_set():
            xp.evaluate(x * 3)

    threads, results = [threading.Thread(target=compute) for _ in range(2)], context.Queue()
    for thread in threads:
        thread.start()
    try:
        for _ in range(5):
            child = context.Process(target=_double_sum, args=(x, results), daemon=True)
            child.start()
            assert results.get(timeout=60) == 2e6
            child.join()
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_a_result_that_was_given_up_dies_quietly():
    out = xp.asarray(0.0)
    assert np.sum(xp.arange(100_000.0), out=out) is out and float(out) == 4_999_950_000
