"""Inputs and comparisons that the numerics tests share."""

import ml_dtypes
import numpy as np

import shadowarray as xp
from shadowarray._ir import dtypes, ops
from shadowarray._ir.dtypes import KIND
from shadowarray._ir.op import Op

# The entries that are functions of the standard's elementwise chapter.
TABLE = [op for op in vars(ops).values() if isinstance(op, Op) and op.arity < 3 and hasattr(xp, op.name)]


def call(name, *arrays):
    """A function of the namespace, from NumPy arrays to a NumPy array."""
    return np.asarray(getattr(xp, name)(*map(xp.asarray, arrays)))


def quietly(function, *args):
    with np.errstate(all="ignore"):
        return function(*args)


def converted(values, dtype):
    return quietly(np.asarray(values).astype, dtype)


def complex_grid(values, dtype):
    re, im = all_pairs(np.asarray(values))
    grid = np.empty(len(re), dtype)
    grid.real, grid.imag = re, im
    return grid


def edge_values(dtype):
    kind = KIND[dtype]
    if kind == "b":
        return np.array([False, True])
    if kind == "c":
        return complex_grid([0.0, -0.0, 0.5, -1, 2.5, np.inf, -np.inf, np.nan], dtype)
    if kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, -1, -2, -7, low, low + 1, high - 1, high]
        return np.array([value for value in values if value >= low], dtype)
    info = ml_dtypes.finfo(dtype)
    limits = [float(limit) for limit in (info.smallest_subnormal, info.smallest_normal, info.max)]
    values = np.array([0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 8, 9, 1000, *limits, np.inf, np.nan])
    return converted(np.concatenate([values, -values]), dtype)


def random_values(dtype, count, seed):
    """Arbitrary bit patterns, and as many numbers of everyday sizes."""
    rng = np.random.default_rng(seed)
    patterns = rng.integers(0, 2 if KIND[dtype] == "b" else 256, count * dtype.itemsize, np.uint8).view(dtype)
    everyday = rng.standard_normal((2, count)) * 10 ** rng.uniform(0, 7 if KIND[dtype] == "f" else 2, count)
    if KIND[dtype] == "c":
        return np.concatenate([patterns, (everyday[0] + 1j * everyday[1]).astype(dtype)])
    return np.concatenate(
        [patterns, converted(everyday[0] if KIND[dtype] == "f" else everyday[0].astype(int), dtype)]
    )


def every_half(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


def all_pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def operands(op, dtype, count):
    """Every pair of edge values, then random ones."""
    edges = all_pairs(edge_values(dtype)) if op.arity == 2 else (edge_values(dtype),)
    arrays = [np.concatenate([each, random_values(dtype, count, seed)]) for seed, each in enumerate(edges)]
    if op.name == "pow" and KIND[dtype] == "i":
        arrays[1] &= np.iinfo(dtype).max
    return arrays


def identical(got, want):
    """Where the bits agree, but for the sign and payload of a NaN."""
    if want.dtype in dtypes.COMPONENT:
        return identical(got.real, want.real) & identical(got.imag, want.imag)
    if KIND[want.dtype] != "f":
        return got == want
    got, want = converted(got, np.float64), converted(want, np.float64)
    return (np.isnan(got) & np.isnan(want)) | ((got == want) & (np.signbit(got) == np.signbit(want)))


def alike(got, want):
    """Where zeros, infinities and NaN are identical, and other values a few roundings apart."""
    if want.dtype in dtypes.COMPONENT:
        return alike(got.real, want.real) & alike(got.imag, want.imag)
    if KIND[want.dtype] != "f":
        return got == want
    info = ml_dtypes.finfo(want.dtype)
    got, want = converted(got, np.float64), converted(want, np.float64)
    near = quietly(np.isclose, got, want, 8 * float(info.eps), 2 * float(info.smallest_subnormal))
    return identical(got, want) | (near & (np.signbit(got) == np.signbit(want)))


def assert_all(agree, got, want, inputs, label=""):
    assert got.dtype == want.dtype, label
    wrong = np.flatnonzero(~agree(got, want))[:5]
    assert not len(wrong), f"{label}{[x[wrong] for x in inputs]} gave {got[wrong]}, not {want[wrong]}"
