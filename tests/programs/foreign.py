"""Other libraries' objects as operands, and their results in a form that can be compared."""

import array

import numpy as np
import pandas as pd
import scipy.sparse

import shadowarray as xp


class Tagged(np.ndarray):
    """A subclass that only wants to be kept."""


# NumPy does the arithmetic of these classes, so a warning from it would not be ours.
unwarned = np.errstate(all="ignore")


class Metres(np.ndarray):
    """Takes over every ufunc, as a library of units does."""

    @unwarned
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        if kwargs:
            return NotImplemented
        return np.asarray(getattr(ufunc, method)(*map(np.array, inputs))).view(Metres)


class Aloof:
    """Opts out of ufuncs, so that arrays must leave the operator to it."""

    __array_ufunc__ = None

    def __init__(self, values):
        self.values = values

    @unwarned
    def __add__(self, other):
        return Aloof(np.array(other) * 2 + self.values)

    @unwarned
    def __radd__(self, other):
        return Aloof(np.array(other) * 3 + self.values)

    def __array__(self, dtype=None, copy=None):
        return np.array(self.values, dtype)


# Each kind is made from an ndarray, with one of these numbers of axes. Most stay on its memory.
ANY = range(6)
KINDS = {
    "ndarray": (lambda a: a, ANY),
    "scalar": (lambda a: a[()], [0]),
    "list": (lambda a: a.tolist(), [1, 2]),
    "buffer": (lambda a: array.array(a.dtype.char, a), [1]),
    "subclass": (lambda a: a.view(Tagged), ANY),
    "units": (lambda a: a.view(Metres), ANY),
    "aloof": (Aloof, ANY),
    "masked": (lambda a: np.ma.array(a, mask=a > 1), [1, 2, 3]),
    "matrix": (np.asmatrix, [2]),
    "sparse": (lambda a: scipy.sparse.csr_array(a * (a > 0)), [2]),
    "series": (lambda a: pd.Series(a, index=range(len(a), 0, -1), copy=False), [1]),
    "frame": (lambda a: pd.DataFrame(a, copy=False), [2]),
    "duration": (lambda a: a.astype(int).astype("m8[s]"), ANY),
}


def foreign(kind, values):
    return KINDS[kind][0](values)


def parts_of(result):
    """The type's name, in which our array counts as NumPy's, and the arrays that hold all that it means."""
    name = "ndarray" if isinstance(result, xp.Array | np.generic) else type(result).__name__
    if np.ma.isMaskedArray(result):
        return name, [np.ma.getmaskarray(result), result.filled(0)]
    if scipy.sparse.issparse(result):
        return name, [result.toarray()]
    values = np.array(result)
    return name, [values, *map(np.array, getattr(result, "axes", ()))]
