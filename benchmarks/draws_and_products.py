"""Random streams, products with vectors, a kernel right after BLAS, and loops of ever new lengths."""

import time
from functools import partial
from time import perf_counter

import numpy as np

import shadowarray as xp
import shadowarray.numpy as snp
from benchmarks.harness import check, race, table

DRAWS = [
    "g.random(n)",
    "g.uniform(1, 2, n)",
    "g.standard_normal(n)",
    "g.normal(1, 2, n)",
    "np.random.rand(n)",
]
PRODUCTS = ["(matrix @ vector) @ matrix", "vector @ narrow", "narrow @ vector", "long.cumsum()"]
# Each runs for every length of `a` up to 5000.
NEW_SHAPES = [
    "grown = np.append(grown, 0.5)", "grown = np.concatenate([grown, a[:20]])", "np.linalg.norm(a)", "np.ptp(a)",
    "np.nanmean(a)", "np.clip(a, 1.2, 1.5).sum()", "np.diff(a).max()", "a[a > 1.1].sum()", "np.roll(a, 1)",
    "np.average(a, weights=a)",
]  # fmt: skip


def _evaluated(code, scope):
    result = eval(code, scope)
    if type(result) is snp.ndarray:
        xp.evaluate(result)
    return result


def _row(name, contenders):
    check(name, contenders[1](), contenders[0](), 1e-9)
    theirs, ours = race(dict(zip("ab", contenders))).values()
    return [name, 1e3 * theirs, theirs / ours]


def _draws():
    for statement in DRAWS:
        for power in (6, 7):
            contenders = []
            for ns in (np, snp):

                def draw(ns=ns, statement=statement, power=power):
                    ns.random.seed(0)
                    return _evaluated(statement, {"np": ns, "g": ns.random.default_rng(0), "n": 10**power})

                contenders.append(draw)
            yield _row(f"`{statement}`, 10^{power}", contenders)


def _products():
    rng = np.random.default_rng(0)
    matrix = rng.random((4000, 4000))
    given = {"matrix": matrix, "narrow": matrix.astype("f"), "vector": matrix[0], "long": rng.random(10**6)}
    scopes = [{name: ns.array(each) for name, each in given.items()} for ns in (np, snp)]
    for statement in PRODUCTS:
        yield _row(f"`{statement}`", [partial(_evaluated, statement, scope) for scope in scopes])


def _new_shapes():
    def loop(code, ns):
        scope = {"np": ns, "x": ns.linspace(1, 2, 5000), "grown": ns.zeros(1)}
        exec(code, scope)
        return scope["grown"]

    for statement in NEW_SHAPES:
        code = compile(f"for k in range(20, 5000):\n a = x[:k]\n {statement}", "", "exec")
        yield _row(f"`{statement}`, new lengths", [partial(loop, code, ns) for ns in (np, snp)])


def _after_blas():
    x, a = xp.asarray(np.random.default_rng(0).random((1000, 1000))), np.ones((200, 200))

    def softmax(before):
        times = []
        for _ in range(100):
            before()
            start = perf_counter()
            raised = xp.exp(x - xp.max(x, axis=1, keepdims=True))
            xp.evaluate(raised / xp.sum(raised, axis=1, keepdims=True))
            times.append(perf_counter() - start)
        return np.median(times)

    time.sleep(0.3)
    return softmax(lambda: None) / softmax(lambda: a @ a)


def draws_and_products() -> str:
    share = _after_blas()
    speeds = table(["work", "NumPy, ms", "shadowarray"], [*_draws(), *_products(), *_new_shapes()])
    return f"{speeds}\n\nRight after a call of BLAS, softmax runs at {share:.2f} of its speed alone."
