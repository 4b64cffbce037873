"""The host's time for a call on "cuda", over a driver that runs nothing: `python -m benchmarks.gpu_host`."""

import itertools
import time
import timeit
from typing import Any

import torch

import shadowarray as xp
import shadowarray.numpy as np
from benchmarks.harness import outputs, table
from benchmarks.stub_cuda import StubCuda
from benchmarks.workloads import WORKLOADS, gated_norm
from shadowarray._backends.devices import backend_for
from shadowarray._core import launch
from shadowarray._runtime.evaluate import evaluate_storages

# Each workload's count of arrays, and the microseconds that we aim for.
TARGETS = {"add": (2, 6), "gelu": (1, 10), "adam_step": (4, 15), "weighted_sum_of_16": (16, 25)}
# The same for statements on each array class. `run` starts a pending result's kernel, and does not wait for it.
STATEMENTS = {
    "run(a + b)": 2.5,
    "a += b": 3,
    "a[1:-1] = 0.5 * (b[:-2] + b[2:])": 3,
    "q[:, 0] = 0; q += 1": 6,
    "k = next(lengths); a[:k] += 0.5 * b[:k]": 5,
    "k = next(lengths); a[-k:] += 0.5 * b[:k]": 5,
}
_CALLS, _SIDE = 2000, 512


def _best(statement: Any, **names: Any) -> float:
    times = timeit.repeat(statement, "a, q = arrays" if names else "", time.thread_time, 15, _CALLS, names)
    return 1e6 * min(times) / _CALLS


def microseconds(name: str, count: int, device: str) -> float:
    """To record the workload, allocate its results and start its kernel."""
    function = WORKLOADS[name][0]
    arrays = [xp.empty(4096, dtype=xp.float32, device=device) for _ in range(count)]
    xp.evaluate(arrays)
    return _best(lambda: evaluate_storages([x._storage for x in outputs(function(xp, *arrays))]))


def statement_names(module: Any, device: str) -> dict[str, Any]:
    a, b, q = (module.ones(shape, device=device) for shape in (_SIDE**2, _SIDE**2, (_SIDE, _SIDE)))
    xp.evaluate(a, b, q)
    backend, lengths = a._storage.backend, itertools.cycle(range(_SIDE**2 // 2 + 1, _SIDE**2 - 2))
    return {"arrays": (a, q), "b": b, "lengths": lengths, "run": lambda x: launch(backend, [x._storage.node])}


def product_microseconds(device: str) -> float:
    """What a product of matrices takes beyond PyTorch's own call. They are tiny, and made to count as large."""
    fusion = xp.get_fusion()
    xp.set_fusion("always")
    q = np.ones((8, 8), device=device)
    tensor = torch.ones((8, 8), dtype=torch.float64, device=backend_for(device, "product").torch_device)
    try:
        return _best(lambda: q @ q) - _best(lambda: tensor @ tensor)
    finally:
        xp.set_fusion(fusion)


def gradient_microseconds(device: str) -> float:
    """Both passes of the gated norm. There are no CUDA tensors here, so this leaves out PyTorch's part."""
    hidden, weight, seed = (
        xp.empty(each, dtype=xp.float32, device=device) for each in ((64, 1024), 512, (64, 512))
    )
    xp.evaluate(hidden, weight, seed)

    def step() -> None:
        result, pull_back = xp.vjp(lambda *arrays: gated_norm(xp, *arrays), hidden, weight)
        evaluate_storages([result._storage])
        evaluate_storages([x._storage for x in pull_back(seed)])

    return 1e6 * min(timeit.repeat(step, timer=time.thread_time, repeat=15, number=100)) / 100


def host_times(device: str) -> str:
    rows = [[name, microseconds(name, count, device), target] for name, (count, target) in TARGETS.items()]
    rows += [
        [f"`{each}`, {module.__name__}", _best(each, **statement_names(module, device)), target]
        for module in (np, xp)
        for each, target in STATEMENTS.items()
    ]
    rows.append(["`q @ q`, beyond PyTorch's call", product_microseconds(device), 10])
    rows.append(["`vjp` of the gated norm, both passes", gradient_microseconds(device), 150])
    return table(["workload", "µs of the host's time a call", "wanted"], rows)


def main() -> None:
    print(host_times(StubCuda().backend.name))


if __name__ == "__main__":
    main()
