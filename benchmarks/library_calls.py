"""Unmodified SciPy and scikit-learn calls. Each contender has a process, since dispatch is set at import."""

import multiprocessing
import os
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from benchmarks.harness import check, geometric_mean, progress, race, table
from benchmarks.workloads import LIBRARY_CALLS

CONTENDERS = {"NumPy": "numpy", "shadowarray": "shadowarray", "eager PyTorch": "torch"}


def scope_for(module: str) -> dict[str, Any]:
    """The libraries and the inputs of the calls, as arrays of one module."""
    os.environ["SCIPY_ARRAY_API"] = "" if module == "numpy" else "1"
    import sklearn
    from scipy import special, stats
    from sklearn import metrics, naive_bayes

    sklearn.set_config(array_api_dispatch=module != "numpy")
    rng, shape = np.random.default_rng(0), (10_000, 1_000)
    inputs = {name: rng.standard_normal(shape) for name in "XY"}
    inputs |= {name: rng.uniform(0.01, 1, shape) for name in "PQ"}
    inputs |= {name: rng.uniform(0.1, 9, 10**7) for name in "ab"}
    inputs |= {"Z": rng.standard_normal((200_000, 50)), "y": rng.integers(0, 10, 200_000)}
    arrays = {name: __import__(module).asarray(values, copy=True) for name, values in inputs.items()}
    return arrays | {"special": special, "stats": stats, "metrics": metrics, "naive_bayes": naive_bayes}


def computed(result: Any) -> list[np.ndarray]:
    """Every array in a result, as NumPy's."""
    if isinstance(result, tuple):
        return [array for each in result for array in computed(each)]
    return [np.asarray(result)]


def _serve(module: str, connection: Connection) -> None:
    scope = scope_for(module)
    while request := connection.recv():
        call, wants_result = request
        result = computed(eval(call, scope))
        connection.send(result if wants_result else None)
        del result


def library_calls() -> str:
    context = multiprocessing.get_context("spawn")
    connections = {}
    for name, module in CONTENDERS.items():
        connections[name], theirs = context.Pipe()
        context.Process(target=_serve, args=(module, theirs), daemon=True).start()
        theirs.close()

    def run(name: str, call: str, wants_result: bool = False) -> Any:
        connections[name].send((call, wants_result))
        return connections[name].recv()

    rows = []
    for call in LIBRARY_CALLS:
        progress(call)
        want = run("NumPy", call, True)
        for name in list(CONTENDERS)[1:]:
            check(f"{name} on {call}", run(name, call, True), want, 1e-7)
        times = race({name: lambda name=name, call=call: run(name, call) for name in CONTENDERS}, rounds=3)
        rows.append(
            [f"`{call}`", 1e3 * times["NumPy"], *(times["NumPy"] / times[name] for name in list(times)[1:])]
        )
    for connection in connections.values():
        connection.send(None)
    rows.append(["**geometric mean**", None, *(geometric_mean(column) for column in list(zip(*rows))[2:])])
    return table(["call", "NumPy, ms", *list(CONTENDERS)[1:]], rows)
