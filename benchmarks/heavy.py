"""NumPy's heavy functions, through both array classes."""

import numpy as np

import shadowarray as xp
import shadowarray.numpy as snp

from .harness import check, geometric_mean, outputs, race, table

CALLS = """
np.add.at(t, i, x); np.maximum.at(t, i, x); np.bincount(i, x); np.histogram(x, 100); np.histogram(x, k)
np.histogram2d(x, y, 50); np.add.reduceat(x, s); np.put(y, i, x); np.place(y, m, k); np.putmask(y, m, x)
np.extract(m, x); np.compress(m, x); np.flatnonzero(m); np.argwhere(m); np.delete(x, s); np.insert(x, s, 0.5)
np.select([m, y > 1], [x, y]); np.choose(c, [x, y, 0.0]); np.searchsorted(k, x); np.digitize(x, k); np.interp(x, k, k)
np.isin(i, s); np.partition(x, 1000); np.percentile(x, [5, 95]); np.lexsort((c, i)); np.convolve(x, k[:5], 'same')
np.correlate(x, k[:100]); np.fft.fftshift(x); np.unwrap(x); np.cov(x, y); np.corrcoef(x, y); np.polyfit(x, y, 2)
np.linalg.lstsq(a, x[::8]); np.block([[a, a], [a, a]]); np.maximum.accumulate(x); np.cumsum(x); np.cbrt(x)
np.gcd(i, i[::-1]); np.modf(x); np.frexp(x); np.ldexp(x, c); np.bitwise_count(i); np.logaddexp2(x, y); np.packbits(m)
"""


def inputs(size):
    rng = np.random.default_rng(size)
    x, y = rng.normal(size=(2, size))
    return {
        "x": x, "y": y, "a": x.reshape(-1, 8), "m": y > 0, "t": np.zeros(5000), "k": np.sort(rng.normal(size=700)),
        "i": rng.integers(0, 5000, size), "c": rng.integers(0, 3, size), "s": np.arange(0, size, 1000),
    }  # fmt: skip


def _contender(statement, ns, arrays):
    code = compile(statement, "", "eval")

    def run():
        result = eval(code, {"np": ns, **arrays})
        every = [*outputs(result), arrays["t"], arrays["y"]]
        xp.evaluate([each for each in every if isinstance(each, xp.Array) or type(each) is snp.ndarray])
        return [each for each in every if each is not None]

    return run


def heavy_functions() -> str:
    statements = [each.strip() for line in CALLS.strip().splitlines() for each in line.split(";")]
    speeds = {statement: [] for statement in statements}
    for size in (10**6, 10**7):
        given = inputs(size)
        for statement in statements:
            ways = {
                "numpy": (np, np.array),
                "drop-in": (snp, snp.array),
                "Array": (np, lambda a: xp.asarray(a, copy=True)),
            }
            contenders = {
                name: _contender(statement, ns, {key: convert(a) for key, a in given.items()})
                for name, (ns, convert) in ways.items()
            }
            expected, *found = (run() for run in contenders.values())
            for each in found:
                check(statement, each, expected, 1e-9)
            theirs, *ours = race(contenders, rounds=3 if size < 10**7 else 1, turn=0.01).values()
            speeds[statement] += [theirs / each for each in ours]
    rows = [[f"`{statement}`", *row] for statement, row in speeds.items()]
    columns = list(zip(*speeds.values()))
    rows += [["**geometric mean**", *map(geometric_mean, columns)], ["**lowest**", *map(min, columns)]]
    return table(["call", "10^6", "as `Array`", "10^7", "as `Array`"], rows)
