"""Small and worth_recording arrays beside NumPy, where the cost of a call decides."""

import itertools
import json
import os
import statistics
import subprocess
import sys
import timeit

import numpy as np

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks.harness import check, geometric_mean, table

EVERYDAY = [
    "x + y", "x * 2.5", "1 - x", "x / y", "x ** 2", "x > y", "-x", "mask & other", "n + 1", "n % 3", "n * x",
    "m + row", "x[::2] + y[1::2]", "x += y", "x *= 1.0", "x[1:] -= y[:-1]", "ns.sqrt(x)", "ns.exp(x)", "ns.sin(x)",
    "ns.maximum(x, y)", "ns.where(mask, x, y)", "ns.sum(x)", "x.max()", "ns.mean(x)", "m.sum(axis=0)",
    "ns.argmax(x)", "ns.any(mask)", "x @ y", "m @ m", "m @ row", "ns.zeros(100)", "ns.empty_like(x)",
    "ns.full((10, 10), 2.0)", "ns.arange(100)",
    "ns.asarray([1.0, 2.0, 3.0])", "x.cumsum()",
    "x[n]", "x.copy()", "x.astype(ns.float32)", "x[2:7]", "m[3]", "m[:, 1:-1]",
    "m.T", "x.reshape(10, 10)", "x[2:7] = y[3:8]", "x[:] = 1.5", "x[5]", "m[2, 3]", "x[5] = 1.0",
    "m[2, 3] += m[4, 5]", "x[5] * y[6] + 1", "float(x[5])", "bool(x[5] > 0)", "for each in x: pass",
    "for each in m: pass", "x.shape", "x.ndim", "x.dtype", "len(x)",
]  # fmt: skip
CHAIN_POWERS = [4, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 18]


def scope_of(ns, size=100):
    x, y, m = (np.linspace(1, end, size) for end in (2, 3, 4))
    arrays = {"x": x, "y": y, "mask": x > 1.5, "other": y < 2.5, "n": np.arange(size), "row": m[:10]}
    arrays["m"] = m[:100].reshape(10, 10) if size >= 100 else m
    return {"ns": ns, **{name: ns.asarray(each, copy=True) for name, each in arrays.items()}}


def _race(timers, seconds=0.002, rounds=15):
    """Microseconds a call for each timer: the median over turns, which they take in alternation."""
    counts = []
    for timer in timers:
        # Some cases stay in Python until a compile would have paid.
        timer.timeit(max(min(int(0.1 / timer.timeit(1)), 2500), 3))
        timer.timeit(2500 if timer.timeit(1) < 1e-4 else 3)
        counts.append(max(int(20 * seconds / timer.timeit(20)), 1))
    turns = [
        [1e6 * timer.timeit(count) / count for timer, count in zip(timers, counts)] for _ in range(rounds)
    ]
    return list(map(statistics.median, zip(*turns)))


def _timer(statement, scope):
    # As in a function, the names are local.
    return timeit.Timer(
        statement,
        "; ".join(f"{name} = _{name}" for name in scope),
        globals={f"_{name}": each for name, each in scope.items()},
    )


def _checked(statement):
    scopes = scope_of(np), scope_of(xp)
    is_value = (
        " = " not in statement and "= " not in statement.replace("axis=", "") and "for " not in statement
    )
    for scope in scopes:
        exec(
            f"result = {statement}" if is_value and "empty" not in statement else f"{statement}\nresult = 0",
            scope,
        )
    for name in ("x", "m", *["result"] * ("dtype" not in statement)):
        check(statement, *(np.asarray(scope[name], float) for scope in scopes[::-1]), 1e-15)
    return statement


def _everyday_times():
    namespaces = np, xp, snp
    return [_race([_timer(_checked(each), scope_of(ns)) for ns in namespaces]) for each in EVERYDAY]


def everyday() -> str:
    command, environment = [sys.executable, "-m", __name__], os.environ | {"SHADOWARRAY_CORE": "python"}
    on_twin = json.loads(subprocess.check_output(command, env=environment))
    rows = [
        [f"`{statement.replace('ns.', '')}`", 1e3 * numpy, numpy / ours, numpy / drop_in, twin[0] / twin[1]]
        for statement, (numpy, ours, drop_in), twin in zip(EVERYDAY, _everyday_times(), on_twin)
    ]
    for name, summary in (("geometric mean", geometric_mean), ("lowest", min)):
        rows.append(
            [f"**{name}**", None, *(summary([row[at] for row in rows[: len(EVERYDAY)]]) for at in (2, 3, 4))]
        )
    return table(
        [
            "on 100 elements",
            "NumPy, ns",
            "`shadowarray`",
            "`shadowarray.numpy`",
            "the first, on the Python core",
        ],
        rows,
    )


def worth_recording() -> str:
    rows = []
    for power in CHAIN_POWERS:
        statements = {np: "(x * y + x) * 0.5", xp: "ns.evaluate((x * y + x) * 0.5)"}
        check("the chain", *(eval(statements[np], scope_of(ns, 1 << power)) for ns in (xp, np)), 0)
        timers = [_timer(each, scope_of(ns, 1 << power)) for ns, each in statements.items()]
        numpy, ours = _race(timers)
        xp.set_fusion("always")
        beside, fused = _race(timers)
        xp.set_fusion("auto")
        rows.append([f"`(x * y + x) * 0.5` on 2^{power}", numpy, numpy / ours, beside / fused])
    scopes = [scope_of(ns, 30_000) | {"ks": itertools.cycle(range(15_000, 25_000))} for ns in (np, xp)]
    numpy, ours = _race([_timer("k = next(ks); x[:k] += 0.5 * y[:k]", scope) for scope in scopes])
    rows.append(["`x[:k] += 0.5 * y[:k]`, a new k near 20,000 each time", numpy, numpy / ours, None])
    (ours,) = _race([_timer("(x * y + x) * 0.5", scope_of(xp, 1 << 20))])
    speeds = table(["work", "NumPy, µs", "shadowarray", "with fusion forced"], rows)
    return f"{speeds}\n\nRecording one operation of that chain takes {ours / 3:.2f} µs."


if __name__ == "__main__":
    print(json.dumps(_everyday_times()))
