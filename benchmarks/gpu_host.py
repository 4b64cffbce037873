"""The host's time for a call on "cuda", over a driver that runs nothing: `python -m benchmarks.gpu_host`."""

import time
import timeit

import shadowarray as xp
from benchmarks.harness import outputs, table
from benchmarks.stub_cuda import StubCuda
from benchmarks.workloads import WORKLOADS
from shadowarray._runtime.evaluate import evaluate_storages

# Each workload's count of arrays, and the microseconds that we aim for.
TARGETS = {"add": (2, 6), "gelu": (1, 10), "adam_step": (4, 15), "weighted_sum_of_16": (16, 25)}
_CALLS = 2000


def microseconds(name: str, count: int, device: str) -> float:
    """To record the workload, allocate its results and start its kernel."""
    function = WORKLOADS[name][0]
    arrays = [xp.empty(4096, dtype=xp.float32, device=device) for _ in range(count)]
    xp.evaluate(arrays)

    def call() -> None:
        evaluate_storages([x._storage for x in outputs(function(xp, *arrays))])

    call()
    return 1e6 * min(timeit.repeat(call, timer=time.thread_time, number=_CALLS, repeat=15)) / _CALLS


def host_times(device: str) -> str:
    rows = [[name, microseconds(name, count, device), target] for name, (count, target) in TARGETS.items()]
    return table(["workload", "µs of the host's time a call", "wanted"], rows)


def main() -> None:
    print(host_times(StubCuda().backend.name))


if __name__ == "__main__":
    main()
