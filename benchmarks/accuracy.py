"""Measures the greatest error of each inexact function, in shadowarray, NumPy and PyTorch.

Run `python benchmarks/accuracy.py [samples]` for the tables in docs/accuracy.md. The reference is NumPy's
`longdouble`, so it needs a platform where that is wider than float64, such as Linux.
"""

import sys

import ml_dtypes
import numpy as np

REAL_AND_COMPLEX = (
    *("exp", "expm1", "log", "log1p", "log2", "log10", "pow"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
REAL = (*REAL_AND_COMPLEX, "atan2", "hypot", "logaddexp")
COMPLEX = (*REAL_AND_COMPLEX, "sqrt", "abs", "sign", "multiply", "square", "divide", "reciprocal")
BINARY = {"pow", "atan2", "hypot", "logaddexp", "multiply", "divide"}

# The ranges of each operand over which the share of correctly rounded float64 results is measured. A range of whole
# numbers holds the exponents of powers of two.
_POSITIVE = [(0.0, 1.0), (0.95, 1.05), (1.0, 100.0), (-1070, 1023)]
_ANGLES = [(-0.2, 0.2), (-7.0, 7.0), (0.0, 1e4), (0.0, 1e12), (-30, 1023)]
_UNARY_RANGES = {
    "exp": [(-0.05, 0.05), (-1.0, 1.0), (-20.0, 20.0), (-700.0, 700.0)],
    **dict.fromkeys(["log", "log2", "log10"], _POSITIVE),
    **dict.fromkeys(["sin", "cos"], _ANGLES),
    "atan": [(0.0, 0.2), (-1.0, 1.0), (-5.0, 5.0), (0.0, 100.0), (-30, 70)],
}
RANGES = {name: [(each,) for each in ranges] for name, ranges in _UNARY_RANGES.items()} | {
    "pow": [
        ((0.0, 2.0), (-3.0, 3.0)),
        ((0.0, 100.0), (-100.0, 100.0)),
        ((0.95, 1.05), (-13e3, 13e3)),
        *(((-9.0, 9.0), (whole, whole)) for whole in (3.0, 4.0, -7.0, 11.0)),
    ]
}


def drawn_from(ranges, count):
    rng = np.random.default_rng(0)
    values = [rng.uniform(*each, count) for each in ranges]
    return tuple(np.exp2(x) if isinstance(low, int) else x for x, (low, _) in zip(values, ranges))


def _real_families(rng, dtype, count):
    """Equal numbers of values from each region where a function may go wrong."""
    info = ml_dtypes.finfo(dtype)
    overflow = float(np.log(float(info.max)))

    def log_uniform(low, high):
        return rng.choice([-1.0, 1.0], count) * np.exp2(rng.uniform(low, high, count))

    families = [
        rng.uniform(-1, 1, count),
        rng.uniform(-5, 5, count),
        rng.uniform(-1.2, 1.2, count) * overflow,
        log_uniform(-60, 45),
        log_uniform(info.minexp - info.nmant, info.maxexp),
        log_uniform(info.minexp - info.nmant, info.minexp + 2),
        log_uniform(info.maxexp - 3, info.maxexp),
        rng.choice([-1.0, 1.0], count) + log_uniform(-info.nmant - 1, -1),
        np.rint(log_uniform(0, 45)) * (np.pi / 2),
    ]
    return np.clip(np.concatenate(families), -float(info.max), float(info.max)).astype(dtype)


def _pairs(rng, dtype, count):
    """Two arrays: first each family beside itself, then beside any other."""
    first, second = (_real_families(rng, dtype, count) for _ in range(2))
    return np.concatenate([first, first]), np.concatenate([second, rng.permutation(second)])


def _complex_values(rng, dtype, count):
    re, im = _pairs(rng, np.finfo(dtype).dtype, count)
    circle = np.exp(1j * rng.uniform(-np.pi, np.pi, count))
    return np.concatenate([re + 1j * im, circle, circle - 1]).astype(dtype)


def _with_exponents(rng, base):
    """Each base with a small whole exponent, a moderate one, and one that may reach the ends of the range."""
    reach = np.log(float(ml_dtypes.finfo(base.dtype).max)) / (1e-30 + np.abs(np.log(_wide(base))))
    moderate, extreme = rng.uniform(-4, 4, len(base)), rng.uniform(-1.2, 1.2, len(base)) * reach
    if base.dtype.kind == "c":
        moderate = moderate + 1j * rng.uniform(-4, 4, len(base))
    exponents = [rng.integers(-10, 11, len(base)), moderate, extreme.astype(np.float64)]
    return np.tile(base, 3), np.concatenate(exponents).astype(base.dtype)


def arguments(name, dtype, count, seed=0):
    """About `count` finite arguments for a function, as a tuple of arrays."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    with np.errstate(all="ignore"):
        if name == "pow" and dtype.kind == "c":
            return _with_exponents(rng, _complex_values(rng, dtype, count // 60))
        if name == "pow":
            values = _real_families(rng, dtype, count // 54)
            return _with_exponents(rng, np.concatenate([values, np.abs(values)]))
        if dtype.kind == "c":
            return tuple(_complex_values(rng, dtype, count // 20) for _ in range(1 + (name in BINARY)))
        return (
            _pairs(rng, dtype, count // 18) if name in BINARY else (_real_families(rng, dtype, count // 9),)
        )


def _wide(x):
    return x.astype(np.clongdouble) if x.dtype.kind == "c" else x.astype(np.float64).astype(np.longdouble)


def reference(name, *args):
    args = [_wide(arg) for arg in args]
    result = getattr(np, name)(*args)
    if name == "log1p" and result.dtype.kind == "c":
        # NumPy rounds 1 + z first.
        re, im = args[0].real, args[0].imag
        result.real = np.where(np.abs(args[0]) < 0.5, np.log1p(re * (2 + re) + im * im) / 2, result.real)
    return result


def _distance(got, exact, info):
    """Per real part. An infinity stands for the first number past the range, and is right for any beyond."""
    edge = np.ldexp(np.longdouble(1), info.maxexp)
    distance = np.abs(np.clip(got, -edge, edge) - np.clip(exact, -edge, edge))
    return np.where(np.isnan(got) & np.isnan(exact), 0, np.where(np.isnan(distance), np.inf, distance))


def ulp_errors(name, args, got):
    """The error of each result, in the units that docs/accuracy.md defines."""
    info = ml_dtypes.finfo(got.dtype)
    with np.errstate(all="ignore"):
        exact, got = reference(name, *args), _wide(got)
        error = np.hypot(_distance(got.real, exact.real, info), _distance(got.imag, exact.imag, info))
        size = np.abs(exact)
        if name == "logaddexp":
            size = np.maximum(size, exact - np.maximum(*map(_wide, args)))
        if name == "pow" and exact.dtype.kind == "c":
            base, exponent = map(_wide, args)
            error /= 1 + np.nan_to_num(np.abs(exponent) * (1 + np.abs(np.log(base))))
        size = np.clip(np.nan_to_num(size), float(info.smallest_normal), float(info.max))
        errors = np.ldexp(error, info.nmant + 1 - np.frexp(size)[1])
        # A norm that is out of range has no ULP.
        return np.where(np.abs(exact) <= info.max, errors, 0) if exact.dtype.kind == "c" else errors


def _libraries():
    import torch

    import shadowarray as xp

    def ours(name, args):
        return np.asarray(getattr(xp, name)(*map(xp.asarray, args)))

    def numpy(name, args):
        with np.errstate(all="ignore"):
            return getattr(np, name)(*args)

    def pytorch(name, args):
        return getattr(torch, "sgn" if name == "sign" else name)(*map(torch.from_numpy, args)).numpy()

    return ours, numpy, pytorch


def _cell(name, dtype, count, libraries):
    args = arguments(name, dtype, count)
    worst = [float(ulp_errors(name, args, library(name, args)).max()) for library in libraries]
    return " / ".join(f"{error:.2f}" if error < 100 else ">100" for error in worst)


def _least_share(name, count, library):
    samples = [drawn_from(ranges, count) for ranges in RANGES[name]]
    return min(np.mean(ulp_errors(name, args, library(name, args)) <= 0.5) for args in samples)


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    libraries = _libraries()
    columns = {"float32": REAL, "float64": REAL, "complex64": COMPLEX, "complex128": COMPLEX}
    print("| function |", " | ".join(columns), "|")
    print("| --- " * (1 + len(columns)) + "|")
    for name in dict.fromkeys(REAL + COMPLEX):
        cells = [
            _cell(name, dtype, count, libraries) if name in has else "" for dtype, has in columns.items()
        ]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)
    print("\n| function | correctly rounded, % |\n| --- | --- |")
    for name in RANGES:
        shares = [f"{100 * _least_share(name, count, library):.2f}" for library in libraries]
        print(f"| `{name}` |", " / ".join(shares), "|", flush=True)


if __name__ == "__main__":
    main()
