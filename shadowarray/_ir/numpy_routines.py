"""NumPy routines for the ops whose ufunc is missing, returns a view, or breaks the standard."""

import numpy as np

from . import dtypes
from .dtypes import NDArray


def real(x: NDArray) -> NDArray:
    return x.real.copy()


def imag(x: NDArray) -> NDArray:
    return x.imag.copy() if x.dtype.kind == "c" else np.zeros(x.shape, x.dtype)


def round_to_even(x: NDArray) -> NDArray:
    return x.copy() if x.dtype.kind in "iu" else np.rint(x)


def sign(x: NDArray) -> NDArray:
    """ml_dtypes keeps the sign of a zero, unlike NumPy."""
    return np.asarray(np.sign(x) + x.dtype.type(0) if dtypes.is_bfloat16(x.dtype) else np.sign(x))


def floor_divide(a: NDArray, b: NDArray) -> NDArray:
    """With an infinity the standard prefers the plain quotient, where NumPy follows Python."""
    result: NDArray = np.floor_divide(a, b)
    if a.dtype.kind in "iu":
        return result
    infinite = np.isinf(a) | np.isinf(b)
    return np.where(infinite, a / b, result) if infinite.any() else result


def pow_half(x: NDArray) -> NDArray:
    return np.where(np.isinf(x), np.abs(x), np.abs(np.sqrt(x)))


def power(x: NDArray, y: NDArray) -> NDArray:
    """NumPy takes the square root for a lone exponent of 0.5, which is wrong at -0 and -inf."""
    result: NDArray = np.power(x, y)
    if x.dtype.kind != "f" or not (y == 0.5).any():
        return result
    return np.where(y == 0.5, pow_half(x), result)


# The kinds for which a routine is just a ufunc.
UFUNCS: dict[object, tuple[str, np.ufunc]] = {
    floor_divide: ("iu", np.floor_divide),
    power: ("iu", np.power),
    round_to_even: ("f", np.rint),
}
