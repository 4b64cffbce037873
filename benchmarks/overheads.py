"""Fixed costs: the first call of a kernel, and peak memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from time import perf_counter

import numpy as np

import shadowarray as xp
from benchmarks import peers
from benchmarks.harness import outputs, progress, table
from benchmarks.workloads import WORKLOADS


def _first_calls() -> list[float]:
    """Each workload's first call in this process, in milliseconds."""
    times = []
    for function, make in WORKLOADS.values():
        for dtype in (np.float32, np.float64):
            run = peers.shadowarray(function, peers.make_inputs(make, 1 << 16, dtype))
            start = perf_counter()
            run()
            times.append(1e3 * (perf_counter() - start))
    return times


def first_calls() -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        ways = {"by default": "auto", "waiting for the compile": "wait", "its kernels from disk": "wait"}
        for state, mode in ways.items():
            progress(f"first calls, {state}")
            command, environment = (
                [sys.executable, "-m", __name__],
                os.environ | {"SHADOWARRAY_CACHE_DIR": folder, "SHADOWARRAY_COMPILING": mode},
            )
            times = json.loads(subprocess.check_output(command, env=environment))
            rows.append([state, statistics.median(times), max(times)])
    return table(["first call", "median, ms", "longest, ms"], rows)


def peak_memory(size: int = 1 << 22) -> str:
    rows = []
    for name, (function, make) in WORKLOADS.items():
        inputs = peers.make_inputs(make, size, np.float64)
        run = peers.shadowarray(function, inputs)
        written, read = sum(each.nbytes for each in outputs(run())), sum(a.nbytes for a in inputs)
        xp.release_memory()
        tracemalloc.start()
        run()
        allocated = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([name, (read + written) / 1e6, 100 * (allocated - written) / (read + written)])
    return table(["workload", "inputs + outputs, MB", "peak above that, %"], rows)


if __name__ == "__main__":
    print(json.dumps(_first_calls()))
