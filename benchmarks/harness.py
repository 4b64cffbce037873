"""Checking and timing contenders against one another, and tables of the results."""

import gc
import math
import statistics
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter
from typing import Any

import numpy as np

# A contender computes its result completely when called.
Contender = Callable[[], Any]


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def outputs(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple | list) else [result]


def check(name: str, got: Any, want: Any, tolerance: float) -> None:
    """Stop unless a result is within `tolerance` of the reference, relative to its largest element."""
    for ours, theirs in zip(outputs(got), outputs(want), strict=True):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        scale = float(np.max(np.abs(theirs), initial=0))
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=tolerance * scale):
            raise SystemExit(f"{name} gave a wrong result")


def race(contenders: Mapping[str, Contender], *, rounds: int = 5, turn: float = 0.03) -> dict[str, float]:
    """Seconds a call: the median over `rounds` turns, which the contenders take in alternation.

    A turn repeats the call for `turn` seconds and counts the median one. Its first call is not timed: that
    one pays for the previous contender's threads, which are still spinning, and for its use of the caches.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    gc.collect()
    for _ in range(rounds):
        for name, contender in contenders.items():
            calls: list[float] = []
            contender()
            while sum(calls) < turn and len(calls) < 500:
                start = perf_counter()
                contender()
                calls.append(perf_counter() - start)
            times[name].append(statistics.median(calls))
    return {name: statistics.median(each) for name, each in times.items()}


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(statistics.fmean(map(math.log, values)))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
        return "" if value is None else str(value)

    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)
