"""The ops that only `shadowarray.numpy` has: NumPy's further ufuncs, and its rules where the standard has others."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from . import dtypes, ops
from .dtypes import DType, NDArray, int32, int64, uint64
from .math import basic
from .math.on_demand import complex_arithmetic, exact, exponential, parts
from .op import Cost, Op, Widen, passed_on
from .scalar import Value, select


def _of_floats(name: str, expand: Callable[..., Value], ufunc: np.ufunc, **facts: Any) -> Op:
    return Op(name, ufunc.nin, {"f": expand}, ufunc, widen=Widen.TO_FLOAT, **{"numpy_exact": "f", **facts})


def _scaled(ufunc: np.ufunc, x: Value) -> Value:
    return x * float(ufunc(x.dtype.type(1)))


def _heaviside(x: Value, at_zero: Value) -> Value:
    return select(x == 0, at_zero, select(x < 0, 0, select(x > 0, 1, x)))


def _skipping_nan(choose: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    return select(basic.isnan(a), b, select(basic.isnan(b), a, choose(a, b)))


def _to_winner(wins: Callable[[Any, Any], Any]) -> list[Callable[..., Any]]:
    return [
        lambda xp, g, a, b: xp.where(wins(a, b) | (b != b), g, 0),
        lambda xp, g, a, b: xp.where(wins(a, b) | (b != b), 0, g),
    ]


DEGREES = _of_floats(
    "degrees", partial(_scaled, np.degrees), np.degrees, derivative=[lambda xp, g: g * (180 / math.pi)]
)
RADIANS = _of_floats(
    "radians", partial(_scaled, np.radians), np.radians, derivative=[lambda xp, g: g * (math.pi / 180)]
)
EXP2 = _of_floats(
    "exp2",
    exponential.exp2,
    np.exp2,
    numpy_exact="",
    cost=Cost.HEAVY,
    max_ulp=2,
    nearly_rounded=True,
    derivative=[lambda xp, g, y: g * y * math.log(2)],
)
HEAVISIDE = _of_floats(
    "heaviside",
    _heaviside,
    np.heaviside,
    rounds=False,
    derivative=[None, lambda xp, g, a: xp.where(a == 0, g, 0)],
)
FMOD = _of_floats(
    "fmod",
    exact.fmod,
    np.fmod,
    cost=Cost.HEAVY,
    derivative=[passed_on, lambda xp, g, a, b, y: -g * xp.round((a - y) / b)],
)
FLOORED_QUOTIENT = _of_floats(
    "floored_quotient", exact.floored_quotient, np.floor_divide, cost=Cost.HEAVY, derivative=[None, None]
)
CBRT = _of_floats(
    "cbrt",
    parts.cbrt,
    np.cbrt,
    numpy_exact="",
    cost=Cost.HEAVY,
    max_ulp=1,
    derivative=[lambda xp, g, y: g / (3 * y * y)],
)
# The two results of `frexp`, and `ldexp`, all with an exponent that is a float.
FRACTION = Op(
    "fraction", 1, {"f": parts.fraction}, rounds=False, derivative=[lambda xp, g, x, y: g * (y / x)]
)
EXPONENT = Op("exponent", 1, {"f": parts.exponent}, rounds=False, derivative=[None])
SCALED = Op(
    "scaled", 2, {"f": parts.scaled}, cost=Cost.MEDIUM, derivative=[lambda xp, g, b: g * 2.0**b, None]
)
BIT_COUNT = Op("bit_count", 1, {"iu": parts.bit_count}, widen=Widen.BOOL_TO_INT8, cost=Cost.MEDIUM)
GCD = Op("gcd", 2, {"iu": parts.gcd}, np.gcd, "iu", cost=Cost.HEAVY)
LCM = Op("lcm", 2, {"iu": parts.lcm}, np.lcm, "iu", cost=Cost.HEAVY)
# As for `maximum`, which of two zeros NumPy returns depends on the processor.
FMAX, FMIN = (
    _of_floats(
        ufunc.__name__,
        partial(_skipping_nan, choose),
        ufunc,
        numpy_exact="",
        numpy_wrong="f",
        rounds=False,
        derivative=_to_winner(wins),
    )
    for ufunc, choose, wins in ((np.fmax, basic.maximum, operator.ge), (np.fmin, basic.minimum, operator.le))
)
# For complex operands. They give NumPy's bits, which are less accurate than those of the standard's functions.
COMPLEX_ABS = replace(
    ops.ABS,
    name="complex_abs",
    expand={"c": complex_arithmetic.abs_as_numpy},
    numpy_exact="",
    complex_max_ulp=3,
    why="it has NumPy's roundings",
)
COMPLEX_DIVIDE = replace(
    ops.DIVIDE,
    name="complex_divide",
    expand={"c": complex_arithmetic.divide_as_numpy},
    numpy_exact="",
    complex_max_ulp=5,
    why="it has NumPy's roundings, and like it loses more near the ends of the range",
)


def _truncated(x: Value, dtype: DType) -> Value:
    """x86's conversion, which gives the least integer for NaN and for whatever does not fit."""
    least = np.iinfo(dtype).min
    return select(abs(x) < -float(least), x, float(least)).to(dtype)


def _wrapped(dtype: DType, x: Value) -> Value:
    if dtype is not uint64:
        return _truncated(x, int64 if dtype is int64 else int32).to(dtype)
    is_high = x >= 2.0**63
    low = _truncated(select(is_high, x - 2.0**63, x), int64).to(uint64)
    return select(is_high, low ^ (1 << 63), low)


def wrapped_number(dtype: DType, x: float) -> int:
    """What the op in `WRAPPING` makes of a number, modulo the size of the dtype."""
    half = 1 << (63 if dtype.itemsize == 8 else 31)
    moved = half if dtype is uint64 and x >= half else 0
    whole = math.trunc(x - moved) if abs(x - moved) < half else -half
    return (whole + moved) % (1 << 8 * dtype.itemsize)


def _astype(dtype: DType, x: NDArray) -> NDArray:
    return x.astype(dtype)


# From a float to each integer dtype, as NumPy casts on x86. For uint32 its vector and scalar loops disagree.
WRAPPING: dict[DType, Op] = {
    dtype: Op(
        f"wrap_to_{dtype}", 1, {"f": partial(_wrapped, dtype)}, partial(_astype, dtype), "f", rounds=False
    )
    for dtype in (*dtypes.SIGNED, *dtypes.UNSIGNED)
    if dtype is not dtypes.uint32
}
