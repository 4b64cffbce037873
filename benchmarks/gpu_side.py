"""Times programs in this process, and prints a line for each: `gpu_side.py CHECKOUT PORT LIMIT NAME ...`.

Plain Python, the runner and `gpu_meter` all run this file, so `numpy` is whatever a program would get. A name is
NPBench's, that of a script in `programs/`, or one of `STATEMENTS`. A call is stopped after LIMIT seconds.
"""

import contextlib
import importlib
import io
import json
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from npbench_side import finish, load

# A script takes this many times as long as one of NPBench's programs.
_SCRIPT_FACTOR, _FIRST_FACTOR = 8, 10
_REPEATS = 100
# A loop is compiled once it has run for a while. So runs are counted by their own time, without a simulation's.
_MOST_RUNS, _ENOUGH_SECONDS, _MOST_WALL_SECONDS = 12, 0.15, 1.5
STATEMENTS: dict[str, Callable[..., Any]] = {
    "a + b": lambda np, a, b, q, k: a + b,
    "np.sin(a)": lambda np, a, b, q, k: np.sin(a),
    "a += b": lambda np, a, b, q, k: a.__iadd__(b),
    "q[:, 0] = 0": lambda np, a, b, q, k: q.__setitem__((slice(None), 0), 0),
    "a[1:-1] = 0.5 * (b[:-2] + b[2:])": lambda np, a, b, q, k: a.__setitem__(
        slice(1, -1), 0.5 * (b[:-2] + b[2:])
    ),
    "a[:-k] += 0.5 * b[:-k]": lambda np, a, b, q, k: a[:-k].__iadd__(0.5 * b[:-k]),
    "q @ q": lambda np, a, b, q, k: q @ q,
    "float(a[3])": lambda np, a, b, q, k: float(a[3]),
    "float(a.sum())": lambda np, a, b, q, k: float(a.sum()),
}
_IS_REAL = bool(os.environ.get("ON_REAL_GPU"))
_meter = vars(sys).get("gpu_meter")
# A real GPU's work shows only on the wall clock.
_clock = _meter.now if _meter else time.perf_counter if _IS_REAL else time.thread_time


class _StoppedError(BaseException):
    pass


def _timed(call: Callable[[], object], limit: float) -> tuple[float, bool]:
    start = _clock()

    def look(*_: object) -> None:
        if _clock() - start > limit:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise _StoppedError

    signal.signal(signal.SIGALRM, look)
    try:
        signal.setitimer(signal.ITIMER_REAL, limit, limit / 8)
        call()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except _StoppedError:
        return limit, True
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return _clock() - start, False


def _finished(values: list[Any], port: str) -> None:
    finish(values)
    if port == "cupy":
        sys.modules["cupy"].cuda.Device().synchronize()


def _npbench(checkout: Path, name: str, port: str) -> Callable[[], Callable[[], object]]:
    info, program, data = load(checkout, name, os.environ.get("NPBENCH_PRESET", "M"), port)
    copy = importlib.import_module("cupy").array if port == "cupy" else np.copy

    def fresh_call() -> Callable[[], object]:
        fresh = data | {key: copy(data[key]) for key in info["array_args"]}
        _finished(list(fresh.values()), port)

        def call() -> None:
            returned = program(*map(fresh.get, info["input_args"]))
            results = [*(returned if isinstance(returned, tuple) else [returned])]
            _finished(results + [fresh[key] for key in info["array_args"]], port)

        return call

    return fresh_call


def _script(name: str) -> None:
    sys.modules.pop(name, None)
    with contextlib.redirect_stdout(io.StringIO()):
        importlib.import_module(name)


def _statement(name: str, port: str) -> Callable[[], Callable[[], object]]:
    module = importlib.import_module("cupy") if port == "cupy" else np
    side, lengths = int(os.environ.get("STATEMENT_SIDE", "512")), iter(range(2, 1 << 20))

    def fresh_call() -> Callable[[], object]:
        arrays = [module.ones(side * side), module.ones(side * side), module.ones((side, side))]
        _finished(arrays, port)

        def call() -> None:
            for _ in range(_REPEATS):
                # A write computes what waits to read its target, and does not wait for the GPU.
                result = STATEMENTS[name](module, *arrays, next(lengths))
                if engine := sys.modules.get("shadowarray._runtime.evaluate"):
                    engine.evaluate_storages([result._storage] if hasattr(result, "_storage") else [])
            _finished(arrays, port)

        return call

    return fresh_call


def measure(checkout: Path, name: str, port: str, limit: float) -> dict[str, Any]:
    """The best run, with what the meter counted in it. Our engine's first run fills its caches."""
    if name in STATEMENTS:
        fresh_call = _statement(name, port)
    elif (Path(__file__).with_name("programs") / f"{name}.py").exists():
        fresh_call, limit = lambda: lambda: _script(name), _SCRIPT_FACTOR * limit
    else:
        fresh_call = _npbench(checkout, name, port)
    runs: list[dict[str, Any]] = []
    fewest, began = 1 + ("shadowarray" in sys.modules or port == "cupy"), time.perf_counter()
    if os.environ.get("SHADOWARRAY_LOOPS") == "always":
        return {"stopped": _timed(fresh_call(), _FIRST_FACTOR * limit)[1]}
    spent = 0.0
    while len(runs) < fewest or (
        len(runs) < _MOST_RUNS
        and spent < _ENOUGH_SECONDS
        and time.perf_counter() - began < _MOST_WALL_SECONDS
    ):
        call = None
        call = fresh_call()
        before = Counter(_meter.counts if _meter else ())
        # A real GPU's first run compiles for seconds.
        seconds, stopped = _timed(
            call, limit if runs or fewest == 1 or not _IS_REAL else _FIRST_FACTOR * limit
        )
        counts = _meter.counts - before if _meter else {}
        spent += seconds if runs else 0
        runs.append(
            {"seconds": seconds / (_REPEATS if name in STATEMENTS else 1), "stopped": stopped, **counts}
        )
    return min(runs, key=lambda run: run["seconds"])


def main(checkout: str, port: str, limit: str, *names: str) -> None:
    sys.path[:1] = [checkout, str(Path(__file__).with_name("programs"))]
    if _IS_REAL and "shadowarray" in sys.modules:
        # Then the GPU starts with the first large work.
        importlib.import_module("torch")
    for name in names:
        if core := sys.modules.get("shadowarray._core"):
            # One program must not profit from what the rule has learnt in another.
            core.State.wasted = 0
        try:
            found = measure(Path(checkout), name, port, float(limit))
        except Exception as error:
            found = {"error": repr(error)[:200]}
        print(json.dumps({"name": name, **found}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
