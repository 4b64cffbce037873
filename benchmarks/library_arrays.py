"""Formulas on arrays that pandas holds, beside the same on our own. It is a script for the runner.

It imports nothing of the benchmarks', since the runner would rewrite that too.
"""

from timeit import timeit

import numpy as np
import pandas as pd

import shadowarray as xp

FORMULAS = {
    "two products": lambda a, b, c, d: a * b + c * d,
    "gelu": lambda a, b, c, d: 0.5 * a * (1.0 + np.tanh(0.7978845608 * (a + 0.044715 * a * a * a))),
    "haversine": lambda a, b, c, d: np.arcsin(
        np.sqrt(np.sin((c - a) / 2) ** 2 + np.cos(a) * np.cos(c) * np.sin((d - b) / 2) ** 2)
    ),
    "squared error": lambda a, b, c, d: np.mean((a - b) ** 2),
    "z-score": lambda a, b, c, d: (a - np.mean(a)) / np.std(a),
    "stencil": lambda a, b, c, d: a[:-2] + a[2:] - 2.0 * a[1:-1],
}


def share_of_own_speed(formula, size):
    rng = np.random.default_rng(0)
    ours = [rng.uniform(0, 1, size) for _ in range(4)]
    frame = pd.DataFrame(dict(enumerate(ours)), copy=True)
    theirs = [frame[column].to_numpy() for column in frame]
    if not np.array_equal(formula(*ours), formula(*theirs)):
        raise SystemExit("a formula gave other values on pandas' arrays")

    def run(arrays):
        if hasattr(result := formula(*arrays), "_storage"):
            xp.evaluate(result)

    rounds = [[timeit(lambda each=each: run(each), number=1) for each in (ours, theirs)] for _ in range(30)]
    own, held = map(min, zip(*rounds))
    return own / held


print(
    "| on pandas' arrays, over the speed on our own | 100,000 | 1,000,000 | 4,000,000 |\n| --- | --- | --- | --- |"
)
for name, formula in FORMULAS.items():
    shares = [f"{share_of_own_speed(formula, size):.2f}" for size in (100_000, 1_000_000, 4_000_000)]
    print(f"| {name} | {' | '.join(shares)} |")
