"""Whole processes: the scripts in `programs/` under `python` and under the runner, and the cost of starting."""

import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from benchmarks.harness import geometric_mean, progress, table

_FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(_FOLDER.glob("*.py"))
# Folders of several modules, with pandas, SciPy and matplotlib around the arithmetic.
ANALYSES = sorted(main.parent for main in _FOLDER.glob("*/__main__.py"))
RUNNER = ("-m", "shadowarray")
# A run gives only a share of its time to compiling, so it takes a few to fill the cache.
RUNS_TO_WARM = 3
# Sums and functions such as `exp` round differently from NumPy's, and hundreds of steps add that up.
TOLERANCE = 1e-9
_NUMBER = re.compile(r"(-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)")
_FIRST_RESULT = "import {} as np\nprint(float(np.sum(np.exp(np.linspace(0.0, 1.0, 100)))))\n"


class Run(NamedTuple):
    seconds: float
    printed: str


def run(arguments: Sequence[str | Path], cache: str | Path, **variables: str) -> Run:
    environment = os.environ | {"SHADOWARRAY_CACHE_DIR": str(cache), "MPLBACKEND": "Agg"} | variables
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start = perf_counter()
    printed = subprocess.check_output([sys.executable, *arguments], env=environment, text=True)
    return Run(perf_counter() - start, printed)


def check_printed(name: str, got: str, want: str) -> None:
    """Stop unless two outputs have the same words, and numbers within `TOLERANCE` of one another."""
    ours, theirs = _NUMBER.split(got), _NUMBER.split(want)
    pairs = [(float(a), float(b)) for a, b in zip(ours[1::2], theirs[1::2])]
    close = all(math.isclose(a, b, rel_tol=TOLERANCE) for a, b in pairs)
    if not (pairs and close and ours[::2] == theirs[::2]):
        raise SystemExit(f"{name} printed\n{got}\nwhere NumPy printed\n{want}")


def time_program(path: Path, rounds: int) -> list[float]:
    """Median seconds under NumPy, and of the runner's last, second and first run from an empty cache."""
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            plain, runs = run([path], cache), [run([*RUNNER, path], cache) for _ in range(RUNS_TO_WARM + 1)]
        check_printed(path.stem, runs[-1].printed, plain.printed)
        if len({each.printed for each in runs}) > 1:
            raise SystemExit(f"{path.stem} printed other numbers with an empty cache than with a warm one")
        times.append([each.seconds for each in (plain, runs[-1], runs[1], runs[0])])
    return [statistics.median(each) for each in zip(*times)]


def programs(paths: Sequence[Path] = PROGRAMS, rounds: int = 3) -> str:
    rows = []
    for path in paths:
        progress(path.stem)
        plain, *ours = time_program(path, rounds)
        rows.append([path.stem.replace("_", " "), plain, *(plain / each for each in ours)])
    means = [geometric_mean(row[column] for row in rows) for column in (2, 3, 4)]
    header = ["program", "NumPy, s", "speed, warm cache", "second run", "empty cache"]
    return table(header, [*rows, ["geometric mean", None, *means]])


def analyses() -> str:
    return programs(ANALYSES)


def library_arrays() -> str:
    with tempfile.TemporaryDirectory() as cache:
        arguments = [*RUNNER, _FOLDER.with_name("library_arrays.py")]
        return run(arguments, cache, SHADOWARRAY_COMPILING="wait").printed.strip()


def profile_cost(rounds: int = 3) -> str:
    """Each program's time with `--profile` over that without, with a warm cache."""
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        for path in [*PROGRAMS[::2], *ANALYSES]:
            ways = [[*RUNNER, path], [*RUNNER, "--profile", path]]
            for _ in range(RUNS_TO_WARM):
                run(ways[0], cache)
            plain, profiled = map(
                min, zip(*[[run(way, cache).seconds for way in ways] for _ in range(rounds)])
            )
            rows.append([path.stem.replace("_", " "), profiled / plain])
    return table(["program", "time with `--profile`"], rows)


def start_up(rounds: int = 21) -> str:
    """A process that prints one small `exp` and `sum`, with a warm cache. Its exit counts too."""
    with tempfile.TemporaryDirectory() as folder:
        script, cache = Path(folder, "first_result.py"), Path(folder, "cache")
        script.write_text(_FIRST_RESULT.format("numpy"), encoding="utf-8")
        ways: dict[str, list[str | Path]] = {
            f"`import {module}`": ["-c", _FIRST_RESULT.format(module)]
            for module in ("numpy", "shadowarray", "shadowarray.numpy")
        }
        ways["`python -m shadowarray`"] = [*RUNNER, script]
        want = run([script], cache).printed
        for name, arguments in ways.items():
            check_printed(name, run(arguments, cache).printed, want)
        times = [[run(arguments, cache).seconds for arguments in ways.values()] for _ in range(rounds)]
    medians = [1e3 * statistics.median(each) for each in zip(*times)]
    rows = [[name, median, median - medians[0]] for name, median in zip(ways, medians)]
    return table(["start", "whole process, ms", "beyond NumPy's, ms"], rows)
