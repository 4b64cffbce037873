"""Large arrays: the workloads beside their peers, the memory ceiling, and the effect of size."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import shadowarray as xp
from benchmarks import peers
from benchmarks.ceiling import ceilings
from benchmarks.harness import Contender, check, geometric_mean, progress, race, table
from benchmarks.peers import PEERS, make_inputs
from benchmarks.workloads import WORKLOADS, gated_norm

DTYPES = (np.float32, np.float64)
MEMORY_BOUND = [
    "add",
    "two_products",
    "adam_step",
    "total",
    "squared_error",
    "laplacian",
    "weighted_sum_of_16",
]
# Seconds a call, by workload and dtype, then by contender.
Times = dict[str, dict[str, float]]


def measure(workloads: Mapping[str, Any], names: Sequence[str], size: int, **timing: Any) -> Times:
    times = {}
    for workload, (function, make) in workloads.items():
        for dtype in DTYPES:
            label = f"{workload}, {dtype.__name__}"
            progress(f"{label} at {size} elements")
            inputs = make_inputs(make, size, dtype)
            want = function(np, *(a.astype(np.float64) if a.dtype.kind == "f" else a for a in inputs))
            contenders = {name: run for name in names if (run := PEERS[name](function, inputs))}
            for name, run in contenders.items():
                # Some peers add up float32 naively.
                loose = 1e-4 if name.startswith(("shadowarray", "shared")) else 1e-2
                check(f"{name} on {label}", run(), want, loose if dtype is np.float32 else 1e-10)
            del want
            times[label] = race(contenders, **timing)
    return times


def speedups(times: Times, name: str, over: str = "NumPy") -> list[float]:
    return [row[over] / row[name] for row in times.values() if name in row]


def speed_table(times: Times, *, each_row: bool = True) -> str:
    names = [name for name in PEERS if name != "NumPy" and speedups(times, name)]
    rows: list[list[Any]] = [
        [label, 1e3 * row["NumPy"], *(row["NumPy"] / row[name] if name in row else None for name in names)]
        for label, row in times.items()
        if each_row
    ]
    rows.append(["**geometric mean**", None, *(geometric_mean(speedups(times, name)) for name in names)])
    rows.append(["**lowest**", None, *(min(speedups(times, name)) for name in names)])
    leads = [1 / geometric_mean(speedups(times, name, over="shadowarray")) for name in names]
    rows.append(["**shadowarray's lead**", None, *(None if lead == 1 else lead for lead in leads)])
    return table(["workload", "NumPy, ms", *names], rows)


def bandwidth(size: int = 1 << 24) -> str:
    """Each byte that a workload must read or write counts once. The ceiling runs beside it, on all cores."""
    rows = []
    with ThreadPoolExecutor() as threads:
        loops = ceilings(threads)
        for workload in MEMORY_BOUND:
            function, make = WORKLOADS[workload]
            for dtype in DTYPES:
                progress(f"bandwidth of {workload}, {dtype.__name__}")
                inputs = make_inputs(make, size, dtype)
                ours = peers.shadowarray(function, inputs)
                check(workload, ours(), function(np, *inputs), 1e-4)
                written = sum(each.nbytes for each in peers.outputs(ours()))
                kind = "stream" if written > 8 else "read"
                ceiling, ceiling_bytes = loops[kind]
                times = race({"ours": ours, "ceiling": ceiling})
                rate = (sum(a.nbytes for a in inputs) + written) / times["ours"] / 1e9
                top = ceiling_bytes / times["ceiling"] / 1e9
                rows.append([f"{workload}, {dtype.__name__}", rate, kind, top, 100 * rate / top])
    rows.append(["**geometric mean**", None, None, None, geometric_mean(row[-1] for row in rows)])
    return table(["workload", "GB/s", "ceiling", "its GB/s", "% of it"], rows)


def sizes() -> str:
    rows = []
    for power in range(12, 27, 2):
        # The image batch never has fewer than 150,000 elements.
        workloads = {
            name: each for name, each in WORKLOADS.items() if name != "augment_images" or power >= 18
        }
        timing = {"rounds": 1 if power > 22 else 3, "turn": 0.01}
        times = measure(workloads, ["NumPy", "shadowarray"], 1 << power, **timing)
        ratios = dict(zip(times, speedups(times, "shadowarray")))
        slowest = min(ratios, key=ratios.__getitem__)
        per_element = 1e9 * geometric_mean(row["shadowarray"] for row in times.values()) / (1 << power)
        rows.append(
            [f"2^{power}", geometric_mean(ratios.values()), f"{ratios[slowest]:.2f} ({slowest})", per_element]
        )
        xp.release_memory()
    return table(["elements", "geometric mean", "lowest", "ns an element"], rows)


def numerics(size: int = 1 << 24) -> str:
    """Accurate sums, `scaled_sum` and half arithmetic, each beside what people would use instead."""
    import torch

    rng = np.random.default_rng(0)
    rows = []

    def compare(
        label: str, function: Any, inputs: Any, peer: str, theirs: Contender, tolerance: float
    ) -> None:
        progress(label)
        ours = peers.shadowarray(function, inputs)
        want = theirs()
        check(
            label,
            np.asarray(ours()).astype(np.float64),
            want.double() if peer != "NumPy" else want,
            tolerance,
        )
        times = race({"ours": ours, "theirs": theirs})
        rows.append([label, peer, 1e3 * times["theirs"], times["theirs"] / times["ours"]])

    for dtype in DTYPES:
        matrix = rng.random((4096, size // 4096)).astype(dtype)
        for axis in (0, 1):

            def total(ns: Any, x: Any, axis: int = axis) -> Any:
                return ns.sum(x, axis=axis)

            compare(
                f"sum, axis {axis}, {dtype.__name__}",
                total,
                [matrix],
                "NumPy",
                peers.numpy(total, [matrix]),
                1e-4,
            )

    arrays, scales = [rng.random(size, np.float32) for _ in range(16)], rng.random(16).tolist()

    def numpy_loop() -> np.ndarray:
        result = scales[0] * arrays[0]
        for scale, array in zip(scales[1:], arrays[1:]):
            result += scale * array
        return result

    compare(
        "scaled_sum of 16, float32",
        lambda _, *xs: xp.scaled_sum(xs, scales),
        arrays,
        "NumPy",
        numpy_loop,
        1e-5,
    )

    def chain(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
        return (a * b + c * d) / (a + b + c)

    for name in ("float16", "bfloat16"):
        halves = [(a + 0.5).astype(getattr(xp, name)) for a in arrays[:4]]
        tensors = [torch.tensor(a.astype(np.float32), dtype=getattr(torch, name)) for a in halves]
        compare(
            f"(a*b + c*d) / (a+b+c), {name}",
            chain,
            halves,
            "eager PyTorch",
            lambda t=tensors: chain(None, *t),
            0,
        )

    inputs = [rng.standard_normal(shape).astype(xp.bfloat16) for shape in ((4096, 1024), 512)]
    tensors, namespace = (
        [torch.tensor(a.astype(np.float32)).bfloat16() for a in inputs],
        peers.TorchNamespace(),
    )
    # Either side's `exp` and `mean` may round the other way, which later steps carry on.
    compare(
        "gated activation and RMS norm, 4096 by 1024, bfloat16",
        gated_norm, inputs, "eager PyTorch", lambda: gated_norm(namespace, *tensors), 2**-6,
    )  # fmt: skip
    return table(["operation", "peer", "its ms", "our speed over it"], rows)
