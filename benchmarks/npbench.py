"""The NumPy programs of a checkout of spcl/npbench, unedited, beside NumPy and their own Numba ports."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import geometric_mean, progress, table
from benchmarks.whole_programs import RUNS_TO_WARM

_SIDE = Path(__file__).with_name("npbench_side.py")
# At M, one ULP of its input changes NumPy's own answer.
_CHECKED_AT = {"nbody": "S"}


class Run(NamedTuple):
    first: float
    later: float
    results: list[Any]


class Speeds(NamedTuple):
    """Multiples of NumPy's speed. Numba's is None where it has no working port."""

    numpy_ms: float
    ours: float
    ours_at_first: float
    numba: float | None


def run(
    checkout: Path, name: str, preset: str, port: str, cache: str | None = None, later_runs: int = 9
) -> Run:
    """With a folder for the kernel cache, it runs under the runner."""
    launcher = ("-m", "shadowarray") if cache else ()
    environment = os.environ | {"SHADOWARRAY_CACHE_DIR": cache or ""}
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "results.npz")
        subprocess.run(
            [sys.executable, *launcher, _SIDE, checkout, name, preset, port, output, str(later_runs)],
            env=environment,
            check=True,
        )
        with np.load(output) as saved:
            (first, later), *results = (saved[key] for key in saved.files)
    return Run(float(first), float(later), results)


def agree(got: Sequence[Any], want: Sequence[Any]) -> bool:
    """NPBench's own test of values, and the same dtypes and shapes."""
    return len(got) == len(want) and all(
        (a.dtype, a.shape) == (b.dtype, b.shape)
        and (
            np.allclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=True)
            or np.linalg.norm(a - b) < 1e-5 * np.linalg.norm(b)
        )
        for a, b in zip(got, want)
    )


def _numba_time(checkout: Path, name: str) -> float | None:
    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text(encoding="utf-8"))["benchmark"]
    folder = checkout / "npbench" / "benchmarks" / info["relative_path"]
    for port in ("numba_n", "numba_np", "numba_o"):
        if (folder / f"{info['module_name']}_{port}.py").exists():
            try:
                return run(checkout, name, "M", port).later
            except subprocess.CalledProcessError:
                progress(f"{name}: its port {port} failed")
    return None


def _turn(checkout: Path, name: str, preset: str, cache: str) -> tuple[float, float, float, float]:
    """NumPy's seconds, our speed, and each side's first call, ours with an empty cache. The results are checked."""
    with tempfile.TemporaryDirectory() as empty:
        cold = run(checkout, name, preset, "numpy", empty, later_runs=0)
    ours, plain = run(checkout, name, preset, "numpy", cache), run(checkout, name, preset, "numpy")
    if preset == _CHECKED_AT.get(name, preset) and not agree(ours.results, plain.results):
        raise SystemExit(f"{name} gave a wrong result")
    if [each.tobytes() for each in cold.results] != [each.tobytes() for each in ours.results]:
        raise SystemExit(f"{name} gave other bits with an empty cache than with a warm one")
    return plain.later, plain.later / ours.later, plain.first, cold.first


def _speeds(checkout: Path, name: str, with_numba: bool, rounds: int) -> Speeds:
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(RUNS_TO_WARM):
            run(checkout, name, "M", "numpy", cache)
        # A shared machine changes its speed from one second to the next, so the two take turns.
        seconds, later, their_first, our_first = zip(
            *[_turn(checkout, name, "M", cache) for _ in range(rounds)]
        )
        if name in _CHECKED_AT:
            _turn(checkout, name, _CHECKED_AT[name], cache)
    usual, numba = statistics.median(seconds), _numba_time(checkout, name) if with_numba else None
    # A virtual machine may take ten times as long over memory that it touches for the first time.
    at_first = min(their_first) / min(our_first)
    speeds = Speeds(1000 * usual, statistics.median(later), at_first, numba and usual / numba)
    progress(f"{name}: " + ", ".join(f"{each:.2f}" for each in speeds if each))
    return speeds


def measure(
    checkout: Path, names: Sequence[str] = (), *, with_numba: bool = True, rounds: int = 5
) -> dict[str, Speeds]:
    names = names or sorted(each.stem for each in (checkout / "bench_info").glob("*.json"))
    if not names:
        raise SystemExit(f"{checkout} is no checkout of spcl/npbench: it has no bench_info/*.json")
    return {name: _speeds(checkout, name, with_numba, rounds) for name in names}


def speed_table(speeds: dict[str, Speeds]) -> str:
    columns = [[each for each in column if each] for column in list(zip(*speeds.values()))[1:]]
    rows = [(name, *row) for name, row in sorted(speeds.items(), key=lambda item: -item[1].ours)]
    means = ("**geometric mean**", None, *(geometric_mean(column) if column else None for column in columns))
    return table(
        ("program", "NumPy, ms", "shadowarray", "first call, empty cache", "Numba port"), [*rows, means]
    )
