"""One NPBench program in this process: `npbench_side.py CHECKOUT NAME PRESET PORT OUTPUT LATER_RUNS`.

Plain Python and the runner both run this file, so `numpy` is whatever the program would get.
"""

import importlib
import json
import statistics
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

_SECONDS = 0.5


def finish(values: list[Any]) -> list[Any]:
    """Compute what is still pending, so that laziness hides no work from the clock."""
    if engine := sys.modules.get("shadowarray"):
        engine.evaluate([each for each in values if hasattr(each, "_storage")])
    return values


def load(checkout: Path, name: str, preset: str, port: str) -> tuple[dict[str, Any], Any, dict[str, Any]]:
    """A program's description, its function, and its inputs by name."""
    # In place of this folder, which has an `npbench` of its own.
    sys.path[0] = str(checkout)
    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text(encoding="utf-8"))["benchmark"]
    module = f"npbench.benchmarks.{info['relative_path'].replace('/', '.')}.{info['module_name']}"
    program = getattr(importlib.import_module(f"{module}_{port}"), info["func_name"])
    data = dict(info["parameters"][preset])
    np.random.seed(0)
    if init := info.get("init"):
        made = getattr(importlib.import_module(module), init["func_name"])(*map(data.get, init["input_args"]))
        data |= zip(init["output_args"], made if len(init["output_args"]) > 1 else [made])
    finish(list(data.values()))
    return info, program, data


def measure(
    checkout: Path, name: str, preset: str, port: str, later_runs: int
) -> tuple[float, float, list[Any]]:
    """The seconds of the first run, the median of the later ones, and what the program gives and writes."""
    info, program, data = load(checkout, name, preset, port)
    times: list[float] = []
    while len(times) <= later_runs and sum(times[1:]) < _SECONDS:
        fresh = results = returned = None
        fresh = data | {key: np.copy(data[key]) for key in info["array_args"]}
        finish(list(fresh.values()))
        start = perf_counter()
        returned = program(*map(fresh.get, info["input_args"]))
        results = [*(returned if isinstance(returned, tuple) else [returned])]
        finish(results + [fresh[key] for key in info["array_args"]])
        times.append(perf_counter() - start)
    results += [fresh[key] for key in info.get("output_args", ())]
    return times[0], statistics.median(times[1:] or times), [each for each in results if each is not None]


if __name__ == "__main__":
    checkout, name, preset, port, output, later_runs = sys.argv[1:]
    first, later, results = measure(Path(checkout), name, preset, port, int(later_runs))
    with open(output, "wb") as file:
        np.savez(file, np.array([first, later]), *results)
