"""Programs that spend their time in Python's loops, and what a loop pays when it is not compiled."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import geometric_mean, progress, table
from benchmarks.whole_programs import RUNNER, check_printed, run

_FOLDER = Path(__file__).with_name("loop_programs")
_UNCOMPILED = """
import sys, time
def short(xs):
    total = 0.0
    for k in range(3):
        total += xs[k] * xs[k]
    return total
def a_short_loop():
    list(map(short, [[1.0, 2.0, 3.0]] * 300_000))
def a_for_with_a_dict():
    counts = {}
    for i in range(1_000_000):
        counts[i % 100] = counts.get(i % 100, 0) + 1
def a_while_with_a_stack():
    stack = list(range(1_000_000))
    while stack:
        if stack.pop() % 3 == 1 and stack:
            stack[-1] += 1
def a_hash_in_big_integers():
    state = 1
    for i in range(500_000):
        state = (state * 6364136223846793005 + i) % 2**64
for each in (a_short_loop, a_for_with_a_dict, a_while_with_a_stack, a_hash_in_big_integers):
    times = []
    for _ in range(7):
        start = time.process_time()
        each()
        times.append(time.process_time() - start)
    print(each.__name__, min(times))
"""


def _timed(name: str, cache: str, *launcher: str) -> tuple[str, float]:
    printed, _, seconds = run([*launcher, _FOLDER, name], cache).printed.strip().rpartition("\n")
    return printed, float(seconds)


def _compiled() -> str:
    rows = []
    for name in sorted(path.stem for path in _FOLDER.glob("[a-z]*.py")):
        progress(name)
        with tempfile.TemporaryDirectory() as cache:
            (want, plain), (_, empty) = _timed(name, cache), _timed(name, cache, *RUNNER)
            got, warm = min(_timed(name, cache, *RUNNER) for _ in range(3))
        check_printed(name, got, want)
        rows.append([name.replace("_", " "), plain, plain / warm, plain / empty])
    means = [geometric_mean(row[column] for row in rows) for column in (2, 3)]
    header = ["program", "NumPy, s", "speed, warm cache", "speed, empty cache"]
    return table(header, [*rows, ["geometric mean", None, *means]])


def _uncompiled() -> str:
    best: dict[tuple[str, str], float] = {}
    for mode in ("off", "auto") * 3:
        command = [sys.executable, *RUNNER, "-c", _UNCOMPILED]
        printed = subprocess.check_output(command, env=os.environ | {"SHADOWARRAY_LOOPS": mode}, text=True)
        for name, seconds in map(str.split, printed.splitlines()):
            best[name, mode] = min(float(seconds), best.get((name, mode), float("inf")))
    rows = [
        [name.replace("_", " "), best[name, "auto"] / best[name, mode]]
        for name, mode in best
        if mode == "off"
    ]
    return table(["left to Python", "time, over that with `SHADOWARRAY_LOOPS=off`"], rows)


def loops() -> str:
    return f"{_compiled()}\n\n{_uncompiled()}"
