"""Forward plus backward of the differentiable workloads: every result, and the gradient of every float input."""

import gc
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import shadowarray as xp
from benchmarks.harness import Contender, check, geometric_mean, outputs, progress, race, table
from benchmarks.peers import Inputs, TorchNamespace, Workload, make_inputs
from benchmarks.workloads import WORKLOADS, gated_norm

SIZE = 1 << 22
SMALLER = (10, 15, 18, 20)


DIFFERENTIABLE = {
    **WORKLOADS,
    "gated_norm": (
        gated_norm,
        lambda rng, n: [rng.standard_normal((n // 1024, 1024)), rng.uniform(0.5, 2, 512)],
    ),
}


def _with_floats(
    function: Workload, namespace: Any, inputs: list[Any], floats: list[int]
) -> Callable[..., Any]:
    """The workload as a function of its float inputs, which gives a list."""

    def run(*chosen: Any) -> Any:
        replaced = dict(zip(floats, chosen))
        return outputs(function(namespace, *[replaced.get(at, each) for at, each in enumerate(inputs)]))

    return run


def _floats(inputs: Inputs) -> list[int]:
    return [at for at, each in enumerate(inputs) if each.dtype.kind == "f"]


def _on_torch(call: Callable[..., Any], inputs: Inputs, cotangents: Inputs) -> Contender:
    import torch

    tensors = [torch.tensor(a, requires_grad=a.dtype.kind == "f") for a in inputs]
    wanted, seeds = [each for each in tensors if each.requires_grad], [torch.tensor(a) for a in cotangents]

    def run() -> Any:
        results = outputs(call(*tensors))
        return [*results, *torch.autograd.grad(results, wanted, seeds)]

    return run


def eager_torch(function: Workload, inputs: Inputs, cotangents: Inputs) -> Contender:
    namespace = TorchNamespace()
    return _on_torch(lambda *tensors: function(namespace, *tensors), inputs, cotangents)


def compiled_torch(function: Workload, inputs: Inputs, cotangents: Inputs) -> Contender:
    import torch

    torch.compiler.reset()
    namespace = TorchNamespace()
    call = torch.compile(lambda *tensors: function(namespace, *tensors), fullgraph=True, dynamic=False)
    return _on_torch(call, inputs, cotangents)


def decorated(function: Workload, inputs: Inputs, cotangents: Inputs) -> Contender:
    return _on_torch(xp.torch.function(lambda *arrays: function(xp, *arrays)), inputs, cotangents)


def vjp(function: Workload, inputs: Inputs, cotangents: Inputs) -> Contender:
    arrays, seeds = ([xp.asarray(a, copy=True) for a in each] for each in (inputs, cotangents))
    of_floats, chosen = (
        _with_floats(function, xp, arrays, _floats(inputs)),
        [arrays[at] for at in _floats(inputs)],
    )

    def run() -> Any:
        results, pull_back = xp.vjp(of_floats, *chosen)
        results = [*results, *pull_back(seeds)]
        del pull_back
        xp.evaluate(results)
        return results

    return run


def jitted_jax(function: Workload, inputs: Inputs, cotangents: Inputs) -> Contender:
    import jax

    floats = _floats(inputs)

    def both(arrays: list[Any], seeds: list[Any]) -> Any:
        of_floats = _with_floats(function, jax.numpy, arrays, floats)
        results, pull_back = jax.vjp(of_floats, *[arrays[at] for at in floats])
        return [*results, *pull_back(seeds)]

    call, arguments = jax.jit(both), [[jax.numpy.array(a) for a in each] for each in (inputs, cotangents)]
    return lambda: jax.block_until_ready(call(*arguments))


OURS = {"decorator": decorated, "vjp": vjp}
PEERS = {"eager PyTorch": eager_torch, "torch.compile": compiled_torch, "jax.jit": jitted_jax}


def _as_numpy(results: list[Any]) -> list[np.ndarray]:
    return [np.asarray(each.detach() if hasattr(each, "detach") else each) for each in results]


def contenders(name: str, size: int, names: list[str]) -> dict[str, Contender]:
    """Each has been checked against eager PyTorch in float64."""
    function, make = DIFFERENTIABLE[name]
    inputs, rng = make_inputs(make, size, np.float32), np.random.default_rng(1)
    cotangents = [
        np.asarray(rng.uniform(0.5, 1, np.shape(y)), np.float32) for y in outputs(function(np, *inputs))
    ]
    wide = [
        [a.astype(np.float64) if a.dtype.kind == "f" else a for a in each] for each in (inputs, cotangents)
    ]
    want = _as_numpy(eager_torch(function, *wide)())
    found = {each: (OURS | PEERS)[each](function, inputs, cotangents) for each in names}
    for each, contender in found.items():
        check(f"{each} on {name}", _as_numpy(contender()), want, 1e-3 if each in OURS else 1e-2)
    return found


def _peak_of_torch(contender: Contender) -> int:
    """The most bytes that PyTorch's allocator holds at once, beyond the inputs."""
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        contender()
    events = [each for each in trace.profiler.kineto_results.events() if each.name() == "[memory]"]
    return int(
        np.cumsum([0, *[each.nbytes() for each in sorted(events, key=lambda each: each.start_ns())]]).max()
    )


def peak_bytes(contender: Contender) -> int:
    """Ours, whose pool starts empty, and PyTorch's."""
    theirs = _peak_of_torch(contender)
    gc.collect()
    xp.release_memory()
    tracemalloc.start()
    try:
        contender()
        return theirs + tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _speeds(times: dict[str, dict[str, float]], ours: str, peer: str) -> float:
    return geometric_mean(each[peer] / each[ours] for each in times.values())


def gradients() -> str:
    times, peaks = {}, {}
    for name in DIFFERENTIABLE:
        progress(f"gradients: {name}")
        found = contenders(name, SIZE, [*OURS, *PEERS])
        times[name] = race(found, rounds=3)
        peaks[name] = {each: peak_bytes(found[each]) for each in (*OURS, "eager PyTorch")}
    rows = [
        [
            name,
            *[1e3 * each for each in times[name].values()],
            *[each / 2**20 for each in peaks[name].values()],
        ]
        for name in times
    ]
    header = [
        "workload",
        *[f"{each}, ms" for each in OURS | PEERS],
        *[f"{each}, MiB" for each in peaks[name]],
    ]
    summary = [[f"speed over {peer}", *[_speeds(times, ours, peer) for ours in OURS]] for peer in PEERS]
    summary.append(
        ["peak memory over eager PyTorch's", *[_speeds(peaks, "eager PyTorch", ours) for ours in OURS]]
    )
    for power in SMALLER:
        progress(f"gradients: 2^{power}")
        small = {
            name: race(contenders(name, 1 << power, [*OURS, "eager PyTorch"]), rounds=3, turn=0.01)
            for name in times
        }
        summary.append(
            [
                f"speed over eager PyTorch at 2^{power}",
                *[_speeds(small, ours, "eager PyTorch") for ours in OURS],
            ]
        )
    return f"{table(header, rows)}\n\n{table(['geometric mean, float32', *OURS], summary)}"
