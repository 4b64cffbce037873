"""The GPU benchmark: `python -m benchmarks.gpu [--device cuda] [--size N] [--output FILE]`."""

import argparse
import importlib.util
import os
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import torch

import shadowarray as xp
from benchmarks.gpu_host import host_times
from benchmarks.harness import Contender, geometric_mean, outputs, progress, race, table
from benchmarks.peers import Inputs, Workload, compiled_torch, eager_torch, make_inputs
from benchmarks.throughput import MEMORY_BOUND, Times, speedups
from benchmarks.workloads import WORKLOADS, laplacian, matrix, softmax, vectors
from shadowarray._backends.devices import backend_for
from shadowarray._core.choice import NAME as CORE
from shadowarray._runtime.evaluate import evaluate_storages

OURS, COPY = "shadowarray", "copy"
WRONG = f"**{OURS} gave a wrong result**"
# What we aim for: a share of the copy's bandwidth, and a geometric mean of the speed over each peer.
BANDWIDTH_TARGET = 0.85
SPEED_TARGETS = {"eager PyTorch": 3.0, "CuPy": 3.0, "torch.compile": 1.0}
# Kernel shapes that the workloads miss. They count towards no target, and meet no peer.
SHAPES = {
    "cumulative_sum of a vector": (lambda xp, x: xp.cumulative_sum(x), vectors(1)),
    "cumulative_sum along rows": (lambda xp, x: xp.cumulative_sum(x, axis=1), matrix(1000)),
    "cumulative_sum down columns": (lambda xp, x: xp.cumulative_sum(x, axis=0), matrix(1000)),
    "var": (lambda xp, x: xp.var(x, axis=0), vectors(1)),
    **{f"softmax of {columns} columns": (softmax, matrix(columns)) for columns in (10, 1001, 50_257)},
    "laplacian of 1,001 columns": (laplacian, matrix(1001)),
}
# Enough for three of the longest rows.
_FEWEST_FOR_SHAPES = 1 << 18


class Place(NamedTuple):
    """One device, under its two names."""

    ours: str
    torch: torch.device

    def wait(self) -> None:
        if self.torch.type == "cuda":
            torch.cuda.synchronize(self.torch)


def _shadowarray(function: Workload, inputs: Inputs, place: Place) -> Contender:
    arrays = [xp.asarray(a, device=place.ours, copy=True) for a in inputs]

    def run() -> Any:
        result = function(xp, *arrays)
        # Like the peers, start the work and do not wait for it, which `xp.evaluate` would.
        evaluate_storages([x._storage for x in outputs(result)])
        return result

    return run


def _torch(function: Workload, inputs: Inputs, place: Place, compiled: bool = False) -> Contender:
    with place.torch:
        return (compiled_torch if compiled else eager_torch)(function, inputs)


def _cupy(function: Workload, inputs: Inputs, place: Place) -> Contender:
    import cupy
    from array_api_compat import cupy as namespace

    cupy.cuda.Device(place.torch.index).use()
    arrays = [cupy.asarray(a) for a in inputs]
    return lambda: function(namespace, *arrays)


def _jax(function: Workload, inputs: Inputs, place: Place) -> Contender:
    # Otherwise it takes most of the card's memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    device = jax.devices(place.torch.type)[place.torch.index or 0]
    arrays = [jax.device_put(a, device) for a in inputs]
    call = jax.jit(lambda *arrays: function(jax.numpy, *arrays))
    return lambda: call(*arrays)


# Each peer's module, and how it runs a workload.
PEERS: dict[str, tuple[str, Callable[[Workload, Inputs, Place], Contender]]] = {
    "eager PyTorch": ("torch", _torch),
    "CuPy": ("cupy", _cupy),
    "torch.compile": ("torch", lambda *args: _torch(*args, compiled=True)),
    "jax.jit": ("jax", _jax),
}


def is_right(result: Any, want: Sequence[torch.Tensor], tolerance: float) -> bool:
    """Compared on the device, relative to the largest element: the host would take longer than the timing."""
    got = [torch.from_dlpack(each) for each in outputs(result)]
    return len(got) == len(want) and all(
        ours.shape == theirs.shape and bool((ours - theirs).abs().max() <= tolerance * theirs.abs().max())
        for ours, theirs in zip(got, want)
    )


def _queued(run: Contender, place: Place, calls: int) -> Contender:
    """Several calls and one wait, so that Python's time overlaps the device's, as it does in a program."""

    def batch() -> None:
        for _ in range(calls):
            result = run()
        for each in outputs(result):
            # JAX has a queue of its own.
            getattr(each, "block_until_ready", place.wait)()

    return batch


class Measured(NamedTuple):
    """Seconds a call, each workload's bytes and the copy's, and why a time is missing."""

    times: Times
    traffic: dict[str, int]
    notes: list[str]


def measure(place: Place, size: int, peers: Sequence[str], calls: int, rounds: int) -> Iterator[Measured]:
    """All that has been measured, after each workload."""
    installed = [name for name in peers if importlib.util.find_spec(PEERS[name][0])]
    source = torch.ones(size, dtype=torch.float32, device=place.torch)
    target = torch.empty_like(source)
    notes = [f"{name} is not installed." for name in peers if name not in installed]
    found = Measured({}, {COPY: 2 * source.nbytes}, notes)
    for workload, (function, make) in (WORKLOADS | (SHAPES if size >= _FEWEST_FOR_SHAPES else {})).items():
        progress(workload)
        inputs = make_inputs(make, size, "float32")
        want = outputs(_torch(function, [a.astype("float64") for a in inputs], place)())
        contenders = {OURS: _shadowarray(function, inputs, place), COPY: lambda: target.copy_(source)}
        if not is_right(contenders[OURS](), want, 1e-4):
            notes.append(f"{WRONG} on {workload}.")
            yield found
            continue
        for name in installed if workload in WORKLOADS else ():
            try:
                run = PEERS[name][1](function, inputs, place)
                # Some peers add up float32 naively.
                if not is_right(run(), want, 1e-2):
                    raise ValueError("a wrong result")
                contenders[name] = run
            except Exception as error:
                notes.append(f"{name} failed on {workload}: {str(error).strip().splitlines()[:1]}")
        batches = {name: _queued(run, place, calls) for name, run in contenders.items()}
        found.times[workload] = {name: each / calls for name, each in race(batches, rounds=rounds).items()}
        found.traffic[workload] = sum(a.nbytes for a in inputs) + sum(4 * each.numel() for each in want)
        yield found


def report(title: str, measured: Measured) -> str:
    times, traffic, notes = measured
    peers = [name for name in PEERS if speedups(times, name, over=OURS)]
    rows, shares = [], {}
    for workload, row in times.items():
        rate, copy_rate = traffic[workload] / row[OURS], traffic[COPY] / row[COPY]
        shares[workload] = rate / copy_rate
        leads = [row[name] / row[OURS] if name in row else None for name in peers]
        rows.append([workload, 1e3 * row[OURS], rate / 1e9, copy_rate / 1e9, 100 * shares[workload], *leads])
    means = {name: 1 / geometric_mean(speedups(times, name, over=OURS)) for name in peers}
    rows.append(["**geometric mean**", None, None, None, None, *means.values()])
    header = ["workload", "ms", "GB/s", "copy's GB/s", "% of copy", *(f"over {name}" for name in peers)]

    slowest = min(MEMORY_BOUND, key=lambda workload: shares.get(workload, 0))
    least = 100 * shares[slowest] if slowest in shares else None
    goals = [(f"% of copy, least of the memory-bound ({slowest})", 100 * BANDWIDTH_TARGET, least)]
    is_whole = times.keys() >= WORKLOADS.keys()
    goals += [
        (f"speed over {peer}", goal, means.get(peer) if is_whole else None)
        for peer, goal in SPEED_TARGETS.items()
    ]
    verdicts = [
        [name, goal, got, "not measured" if got is None else "met" if got >= goal else "missed"]
        for name, goal, got in goals
    ]
    parts = [title, table(header, rows), table(["target", "wanted", "measured", "verdict"], verdicts), *notes]
    return "\n\n".join(parts) + "\n"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="cuda", help='"triton-interpreter" only tries out this script')
    parser.add_argument("--size", type=int, default=1 << 26, help="elements in each workload")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--output", type=Path, default=Path("build/gpu-report.md"))
    options = parser.parse_args(arguments)
    try:
        backend = backend_for(options.device, "benchmarks.gpu")
    except (RuntimeError, ValueError) as error:
        raise SystemExit(str(error)) from None
    if backend.name == "cpu":
        parser.error("python -m benchmarks measures the CPU")
    place = Place(backend.name, backend.torch_device)
    if place.torch.type == "cuda":
        torch.cuda.set_device(place.torch)
        card, calls, rounds = torch.cuda.get_device_name(place.torch), 20, 5
    else:
        card, calls, rounds = "Triton's interpreter on the host, which says nothing of a GPU", 1, 1
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "triton"))
    title = (
        f"# {card}\n\n{options.size:,} float32 elements; shadowarray {xp.__version__} with its {CORE} core, "
        f"{versions}. Each time is the median of {rounds} turns of {calls} queued calls. "
        "GB/s counts each input and output byte once."
    )
    options.output.parent.mkdir(parents=True, exist_ok=True)
    for measured in measure(place, options.size, options.peers, calls, rounds):
        text = report(title, measured)
        options.output.write_text(text)
    if place.torch.type == "cuda":
        text += f"\n{host_times(place.ours)}\n"
        options.output.write_text(text)
    print(text)
    if WRONG in text:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
