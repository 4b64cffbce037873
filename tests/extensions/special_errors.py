"""The errors of `xp.special` against mpmath. Run as a module, it prints the table of docs/accuracy.md."""

import mpmath as mp
import numpy as np
import scipy.special

import shadowarray as xp


def _ndtri(p):
    if p > 0.5:
        return -_ndtri(1 - p)
    # Each Newton step doubles the digits of SciPy's guess.
    x = mp.mpf(scipy.special.ndtri(float(p)))
    for _ in range(2):
        x -= (mp.ncdf(x) - p) / mp.npdf(x)
    return x


def _log_ndtr(x):
    if x < -1e9:
        return -x * x / 2 - mp.log(-x * mp.sqrt(2 * mp.pi))
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-min(x, 50)))


def _digamma(x):
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


EXACT = {
    "erf": lambda x: mp.erf(max(-50, min(x, 50))),
    "erfc": lambda x: mp.erfc(max(-50, min(x, 50))),
    "erfinv": lambda x: (
        mp.erfinv(x) if abs(x) < 0.01 else mp.sign(x) * -_ndtri((1 - abs(x)) / 2) / mp.sqrt(2)
    ),
    "ndtr": lambda x: mp.ncdf(max(-50, min(x, 50))),
    "ndtri": _ndtri,
    "log_ndtr": _log_ndtr,
    "expit": lambda x: 1 / (1 + mp.exp(-max(-1000, min(x, 1000)))),
    "logit": lambda p: mp.log(p / (1 - p)),
    "gammaln": lambda x: mp.loggamma(x).real,
    "digamma": _digamma,
    "xlogy": lambda x, y: x * mp.log(y),
    "xlog1py": lambda x, y: x * mp.log1p(y),
    "entr": lambda x: -x * mp.log(x),
    "rel_entr": lambda x, y: x * mp.log(x / y),
}


def samples(name, dtype, count):
    """Arguments inside the domain: everyday ones, every magnitude, and the neighbours of zeros and seams."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)

    def between(low, high):
        return rng.uniform(low, high, count)

    def magnitudes(top=info.maxexp - 1):
        return 2 ** between(info.minexp - info.nmant, top)

    def near(*points):
        return rng.choice(points, count) * (1 + between(-1, 1) * 2 ** between(-info.nmant, 0))

    def joined(*pieces):
        return np.concatenate(pieces).astype(dtype)

    if name in ("xlogy", "xlog1py", "rel_entr"):
        x = joined(between(0, 4), magnitudes(), between(0, 1), magnitudes())
        y = joined(between(0, 4), magnitudes(), near(1) * x[2 * count : 3 * count], near(1))
        y = y - 1 if name == "xlog1py" else y
        keep = (x > 0) & (y > (-1 if name == "xlog1py" else 0))
        return x[keep], y[keep]
    if name in ("erfinv", "ndtri", "logit"):
        x = joined(between(0, 1), magnitudes(0), 2 ** between(-40, -4), near(0.5, 1, 1))
        x = x[(x > 0) & (x < 1)]
        return (x * rng.choice(np.array([-1, 1], dtype), len(x)) if name == "erfinv" else x,)
    if name == "entr":
        x = joined(between(0, 1), between(0, 10), magnitudes(), near(1))
        return (x[x > 0],)
    signed = magnitudes() * rng.choice([-1, 1], count)
    if name in ("gammaln", "digamma"):
        seams = near(0.5, 1, 1.4616321449683623, 2, 8, -0.5, -2.4570247382208006, -3, -15)
        x = joined(between(0, 3), between(-12, 12), signed, seams)
        return (x[(x > 0) | (x != np.rint(x))],)
    reach = -info.minexp * 0.75 if name == "expit" else np.sqrt(-info.minexp * 1.5)
    return (joined(between(-2, 2), between(-6, 6), between(-reach, reach), signed),)


def in_ulps(name, got, rounded, difference, arguments):
    """Errors in units of the last place of the exact values, which overflow as `rounded` does."""
    size = np.abs(rounded)
    if name in ("gammaln", "digamma"):
        # Below zero, the two terms of the reflection formula cancel, in float64.
        term = np.fmax(getattr(scipy.special, name)(1 + np.abs(arguments[0], dtype=np.float64)), 4)
        least = term * (np.finfo(np.float64).eps / np.finfo(got.dtype).eps)
        size = np.where(arguments[0] < 0, np.maximum(size, least), size)
    with np.errstate(all="ignore"):
        errors = np.abs(difference) / np.spacing(size.astype(got.dtype))
    return np.where(got == rounded, np.fmin(errors, 0.5), np.nan_to_num(errors, nan=np.inf))


def worst_errors(name, dtype, count, *modules):
    """The greatest error of each module's function, with the arguments that gave it."""
    arguments = samples(name, dtype, count)
    worst = []
    with mp.workprec(130), np.errstate(all="ignore"):
        exact = [EXACT[name](*map(mp.mpf, map(float, point))) for point in zip(*arguments)]
        rounded = np.array([float(value) for value in exact]).astype(dtype)
        for module in modules:
            got = np.asarray(getattr(module, name)(*arguments))
            difference = np.array([float(value - float(each)) for value, each in zip(exact, got)])
            errors = in_ulps(name, got, rounded, difference, arguments)
            worst.append((errors.max(), [each[errors.argmax()] for each in arguments]))
    return worst


if __name__ == "__main__":
    for name in EXACT:
        found = [worst_errors(name, dtype, 2000, xp.special)[0] for dtype in (np.float32, np.float64)]
        print(f"| `{name}` |", " | ".join(f"{error:.2f}" for error, _ in found), "|", flush=True)
