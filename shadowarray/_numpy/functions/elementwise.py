"""The engine's function for each ufunc, on operands that promote to the dtype of NumPy's loop.

One returns `NotImplemented` for a loop that is NumPy's to run.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._calls import dispatch
from ..._calls.operands import as_operands, in_dtype, promoted_dtype
from ..._core import Handle
from ..._ir import numpy_ops, ops
from ..._ir.dtypes import KIND, float16, int32, uint8
from ..._ir.op import OPS, Op
from ..._standard import elementwise
from ..entry import Entry, Trait, Use


def _kind(values: tuple[Any, ...]) -> str:
    return next(KIND[x._dtype] for x in values if isinstance(x, Handle))


def _by_kind(of_floats: Op, of_integers: Op | None, *values: Any) -> Any:
    kind = _kind(values)
    if kind == "f":
        return dispatch.apply(of_floats, values, of_floats.name)
    return NotImplemented if of_integers is None or kind == "c" else dispatch.binary(of_integers, *values)


_floor_divide = partial(_by_kind, numpy_ops.FLOORED_QUOTIENT, ops.FLOOR_DIVIDE)


def _unless_complex(usual: Op, of_complex: Op, *values: Any) -> Any:
    op = of_complex if KIND[promoted_dtype(as_operands(values, usual.name)[1])] == "c" else usual
    return dispatch.apply(op, values, usual.name)


def _power(base: Any, exponent: Any) -> Any:
    if type(exponent) is float and exponent == 0.5:
        return dispatch.unary(ops.SQRT, base)
    return dispatch.binary(ops.POW, base, exponent)


def _exp2(x: Any) -> Any:
    return dispatch.unary(numpy_ops.EXP2, x) if _kind((x,)) == "f" else dispatch.binary(ops.POW, 2.0, x)


def _reciprocal(x: Any) -> Any:
    # For an integer zero, NumPy casts an infinity.
    return dispatch.unary(ops.RECIPROCAL, x) if _kind((x,)) in "fc" else NotImplemented


def _nextafter(*values: Any) -> Any:
    # Of two equal zeros, NumPy's float16 loop returns the first.
    is_half = promoted_dtype(values) is float16
    return NotImplemented if is_half else dispatch.binary(ops.NEXTAFTER, *values)


def _modf(x: Any) -> Any:
    whole = elementwise.trunc(x)
    return elementwise.copysign(dispatch.where(elementwise.isinf(x), 0, x - whole), x), whole


def _frexp(x: Any) -> Any:
    return dispatch.unary(numpy_ops.FRACTION, x), in_dtype(dispatch.unary(numpy_ops.EXPONENT, x), int32)


def _ldexp(x: Any, power: Any) -> Any:
    if not isinstance(x, Handle) or not (isinstance(power, Handle) or abs(power) <= _FARTHEST):
        return NotImplemented
    within: Any = power
    within = (
        in_dtype(elementwise.clip(within, -_FARTHEST, _FARTHEST), x._dtype)
        if isinstance(power, Handle)
        else int(power)
    )
    return dispatch.binary(numpy_ops.SCALED, x, within)


def _logaddexp2(a: Any, b: Any) -> Any:
    larger, gap = elementwise.maximum(a, b), elementwise.abs(elementwise.subtract(a, b))
    return dispatch.where(
        elementwise.equal(a, b), larger + 1, larger + elementwise.log1p(_exp2(-gap)) * (1 / math.log(2))
    )


# Any float times 2 to this power overflows.
_FARTHEST = 1 << 12
_RENAMED = {"pow": "power", "round": "rint"}
_FUNCTIONS: dict[np.ufunc, Callable[..., Any]] = {
    **{
        ufunc: function
        for name, function in vars(elementwise).items()
        if isinstance(ufunc := getattr(np, _RENAMED.get(name, name), None), np.ufunc)
    },
    np.fabs: elementwise.abs,
    np.absolute: partial(_unless_complex, ops.ABS, numpy_ops.COMPLEX_ABS),
    np.divide: partial(_unless_complex, ops.DIVIDE, numpy_ops.COMPLEX_DIVIDE),
    np.bitwise_count: lambda x: in_dtype(dispatch.unary(numpy_ops.BIT_COUNT, x), uint8),
    np.cbrt: partial(dispatch.unary, numpy_ops.CBRT),
    np.frexp: _frexp,
    np.gcd: partial(dispatch.binary, numpy_ops.GCD),
    np.lcm: partial(dispatch.binary, numpy_ops.LCM),
    np.ldexp: _ldexp,
    np.logaddexp2: _logaddexp2,
    np.modf: _modf,
    np.deg2rad: partial(dispatch.unary, numpy_ops.RADIANS),
    np.degrees: partial(dispatch.unary, numpy_ops.DEGREES),
    np.divmod: lambda a, b: (_floor_divide(a, b), dispatch.binary(ops.REMAINDER, a, b)),
    np.exp2: _exp2,
    np.float_power: partial(dispatch.binary, ops.POW),
    np.floor_divide: _floor_divide,
    np.fmax: partial(_by_kind, numpy_ops.FMAX, ops.MAXIMUM),
    np.fmin: partial(_by_kind, numpy_ops.FMIN, ops.MINIMUM),
    np.fmod: partial(_by_kind, numpy_ops.FMOD, None),
    np.heaviside: partial(_by_kind, numpy_ops.HEAVISIDE, None),
    np.nextafter: _nextafter,
    np.power: _power,
    np.rad2deg: partial(dispatch.unary, numpy_ops.DEGREES),
    np.radians: partial(dispatch.unary, numpy_ops.RADIANS),
    np.reciprocal: _reciprocal,
}


def _rounding(ufunc: np.ufunc, function: Callable[..., Any]) -> Trait:
    op = OPS.get(getattr(function, "__name__", ""))
    if ufunc in (np.cbrt, np.exp2, np.float_power, np.logaddexp2, np.power) or (
        op is not None and op.max_ulp
    ):
        return Trait.ROUNDS | Trait.ROUNDS_COMPLEX
    return Trait.ROUNDS_COMPLEX if ufunc in (np.reciprocal, np.sign, np.sqrt) else Trait.NONE


ENTRIES: dict[Any, Entry] = {
    ufunc: Entry(function, Use.ALWAYS, None, _rounding(ufunc, function))
    for ufunc, function in _FUNCTIONS.items()
}
# The ufuncs' methods that are another function.
FOLDS: dict[tuple[np.ufunc, str], Callable[..., Any]] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}
