"""Elementwise functions. Operands broadcast and promote as in NumPy, and one of two may be a Python scalar."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from .._calls import checks
from .._calls.dispatch import apply_as, binary, unary
from .._calls.operands import as_array, as_operands, as_scalar, promoted_dtype
from .._calls.routes import native
from .._ir import dtypes, ops
from .._runtime import record
from .._runtime.handle import Array, Default, strides_of, view
from .._runtime.sharing import Unchanged
from .._runtime.tracking import is_tracked


def _part(x: Array, part: int) -> Array:
    if x.dtype not in dtypes.COMPONENT:
        return x if x._storage.backend.symbolic else view(x, x.shape, strides_of(x), x._offset)
    if x._storage.backend.symbolic:
        return unary(ops.IMAG if part else ops.REAL, x)
    strides = tuple([2 * stride for stride in strides_of(x)])
    return view(x, x.shape, strides, 2 * x._offset + part, dtype=dtypes.COMPONENT[x.dtype])


def _saturated(bound: Any, dtype: dtypes.DType) -> Any:
    """An integer bound brought within an integer dtype, so that converting it cannot wrap around."""
    if dtypes.KIND[dtype] not in "iu":
        return bound
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if not isinstance(bound, Array):
        return builtins.min(builtins.max(int(bound), low), high)
    if dtypes.promote(bound.dtype, dtype) is dtype:
        return bound
    return clip(bound, low, high)


@native("elementwise")
def abs(x: Array, /) -> Array:
    """The absolute value. That of a complex number is real."""
    return unary(ops.ABS, x)


@native("elementwise")
def acos(x: Array, /) -> Array:
    """The inverse cosine, in radians."""
    return unary(ops.ACOS, x)


@native("elementwise")
def acosh(x: Array, /) -> Array:
    """The inverse hyperbolic cosine."""
    return unary(ops.ACOSH, x)


@native("elementwise")
def add(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 + x2`."""
    return binary(ops.ADD, x1, x2)


@native("elementwise")
def asin(x: Array, /) -> Array:
    """The inverse sine, in radians."""
    return unary(ops.ASIN, x)


@native("elementwise")
def asinh(x: Array, /) -> Array:
    """The inverse hyperbolic sine."""
    return unary(ops.ASINH, x)


@native("elementwise")
def atan(x: Array, /) -> Array:
    """The inverse tangent, in radians."""
    return unary(ops.ATAN, x)


@native("elementwise")
def atan2(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The angle of the point `(x2, x1)`, from -pi to pi."""
    return binary(ops.ATAN2, x1, x2)


@native("elementwise")
def atanh(x: Array, /) -> Array:
    """The inverse hyperbolic tangent."""
    return unary(ops.ATANH, x)


@native("elementwise")
def bitwise_and(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 & x2`."""
    return binary(ops.BITWISE_AND, x1, x2)


@native("elementwise")
def bitwise_invert(x: Array, /) -> Array:
    """Flip every bit of integers, or negate bools."""
    return unary(ops.BITWISE_INVERT, x)


@native("elementwise")
def bitwise_left_shift(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 << x2`. A shift by the width or more gives 0."""
    return binary(ops.BITWISE_LEFT_SHIFT, x1, x2)


@native("elementwise")
def bitwise_or(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 | x2`."""
    return binary(ops.BITWISE_OR, x1, x2)


@native("elementwise")
def bitwise_right_shift(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 >> x2`, which keeps the sign. A shift by the width or more gives 0 or -1."""
    return binary(ops.BITWISE_RIGHT_SHIFT, x1, x2)


@native("elementwise")
def bitwise_xor(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 ^ x2`."""
    return binary(ops.BITWISE_XOR, x1, x2)


@native("elementwise")
def ceil(x: Array, /) -> Array:
    """Round up to a whole number, keeping the dtype."""
    return unary(ops.CEIL, x)


def clip(x: Array, /, min: float | Array | None = None, max: float | Array | None = None) -> Array:
    """Bring each element within `[min, max]`. A NaN in any of the three gives NaN.

    The result has the dtype of `x`, unless that is an integer and a bound is a float.
    """
    x = as_array(x, "clip")
    tracked = is_tracked(x, min, max)
    if (
        type(min) is type(max) is float
        and dtypes.KIND[x._dtype] == "f"
        and not (x._storage.sharers or tracked)
    ):
        return minimum(maximum(x, min), max)
    backend, (_, *bounds) = as_operands([x, *(b for b in (min, max) if b is not None)], "clip")
    floats = dtypes.KIND[x.dtype] == "f" or any(dtypes.KIND[promoted_dtype([b])] in "fc" for b in bounds)
    dtype = promoted_dtype([x, *bounds]) if floats and dtypes.KIND[x.dtype] != "f" else x.dtype
    for each in (dtype, promoted_dtype(bounds)):
        checks.check_kind(each, "biuf", "clip")
    steps = (ops.AT_LEAST, ops.AT_MOST) if tracked else (ops.MAXIMUM, ops.MINIMUM)
    limits = [op for op, bound in zip(steps, (min, max)) if bound is not None]
    with Unchanged():
        if not bounds:
            return record.cast(x, dtype)
        for op, bound in zip(limits, bounds):
            x = apply_as(op, backend, (x, _saturated(bound, dtype)), (dtype, dtype), dtype, "clip")
        return x


@native("elementwise")
def conj(x: Array, /) -> Array:
    """Negate the imaginary part. Real numbers are copied."""
    return unary(ops.CONJ, x)


@native("elementwise")
def copysign(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The magnitude of `x1` with the sign bit of `x2`."""
    return binary(ops.COPYSIGN, x1, x2)


@native("elementwise")
def cos(x: Array, /) -> Array:
    """The cosine of angles in radians."""
    return unary(ops.COS, x)


@native("elementwise")
def cosh(x: Array, /) -> Array:
    """The hyperbolic cosine."""
    return unary(ops.COSH, x)


@native("elementwise")
def divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 / x2`. Integers give float64."""
    return binary(ops.DIVIDE, x1, x2)


@native("elementwise")
def equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 == x2`. NaN equals nothing."""
    return binary(ops.EQUAL, x1, x2)


@native("elementwise")
def exp(x: Array, /) -> Array:
    """`e ** x`."""
    return unary(ops.EXP, x)


@native("elementwise")
def expm1(x: Array, /) -> Array:
    """`exp(x) - 1`, accurate near 0."""
    return unary(ops.EXPM1, x)


@native("elementwise")
def floor(x: Array, /) -> Array:
    """Round down to a whole number, keeping the dtype."""
    return unary(ops.FLOOR, x)


@native("elementwise")
def floor_divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 // x2`, rounded toward minus infinity. An integer divided by 0 gives 0."""
    return binary(ops.FLOOR_DIVIDE, x1, x2)


@native("elementwise")
def greater(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 > x2`."""
    return binary(ops.GREATER, x1, x2)


@native("elementwise")
def greater_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 >= x2`."""
    return binary(ops.GREATER_EQUAL, x1, x2)


@native("elementwise")
def hypot(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`sqrt(x1**2 + x2**2)`, without overflow or underflow on the way."""
    return binary(ops.HYPOT, x1, x2)


def imag(x: Array, /) -> Array:
    """The imaginary part, as a view. That of a real array is a new array of zeros."""
    x = as_array(x, "imag")
    if x.dtype in dtypes.COMPONENT:
        return _part(x, 1)
    return record.full(Default.cls, x._storage.backend, as_scalar(0, x.dtype, "imag"), x.shape)


@native("elementwise")
def isfinite(x: Array, /) -> Array:
    """True where an element is neither infinite nor NaN."""
    return unary(ops.ISFINITE, x)


@native("elementwise")
def isinf(x: Array, /) -> Array:
    """True where an element, or either part of a complex one, is infinite."""
    return unary(ops.ISINF, x)


@native("elementwise")
def isnan(x: Array, /) -> Array:
    """True where an element, or either part of a complex one, is NaN."""
    return unary(ops.ISNAN, x)


@native("elementwise")
def less(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 < x2`."""
    return binary(ops.LESS, x1, x2)


@native("elementwise")
def less_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 <= x2`."""
    return binary(ops.LESS_EQUAL, x1, x2)


@native("elementwise")
def log(x: Array, /) -> Array:
    """The natural logarithm."""
    return unary(ops.LOG, x)


@native("elementwise")
def log10(x: Array, /) -> Array:
    """The logarithm to base 10."""
    return unary(ops.LOG10, x)


@native("elementwise")
def log1p(x: Array, /) -> Array:
    """`log(1 + x)`, accurate near 0."""
    return unary(ops.LOG1P, x)


@native("elementwise")
def log2(x: Array, /) -> Array:
    """The logarithm to base 2."""
    return unary(ops.LOG2, x)


@native("elementwise")
def logaddexp(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`log(exp(x1) + exp(x2))`, without overflow on the way."""
    return binary(ops.LOGADDEXP, x1, x2)


@native("elementwise")
def logical_and(x1: Array | complex, x2: Array | complex, /) -> Array:
    """True where both are true or nonzero."""
    return binary(ops.LOGICAL_AND, x1, x2)


@native("elementwise")
def logical_not(x: Array, /) -> Array:
    """True where an element is false or zero."""
    return unary(ops.LOGICAL_NOT, x)


@native("elementwise")
def logical_or(x1: Array | complex, x2: Array | complex, /) -> Array:
    """True where either is true or nonzero."""
    return binary(ops.LOGICAL_OR, x1, x2)


@native("elementwise")
def logical_xor(x1: Array | complex, x2: Array | complex, /) -> Array:
    """True where exactly one is true or nonzero."""
    return binary(ops.LOGICAL_XOR, x1, x2)


@native("elementwise")
def maximum(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The greater of each pair. NaN wins, and +0 is above -0."""
    return binary(ops.MAXIMUM, x1, x2)


@native("elementwise")
def minimum(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The lesser of each pair. NaN wins, and -0 is below +0."""
    return binary(ops.MINIMUM, x1, x2)


@native("elementwise")
def multiply(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 * x2`."""
    return binary(ops.MULTIPLY, x1, x2)


@native("elementwise")
def negative(x: Array, /) -> Array:
    """`-x`."""
    return unary(ops.NEGATIVE, x)


@native("elementwise")
def nextafter(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The neighbour of `x1` in its dtype, in the direction of `x2`."""
    return binary(ops.NEXTAFTER, x1, x2)


@native("elementwise")
def not_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 != x2`. NaN differs from everything."""
    return binary(ops.NOT_EQUAL, x1, x2)


@native("elementwise")
def positive(x: Array, /) -> Array:
    """`+x`: a copy."""
    x = as_array(x, "positive")
    checks.check_kind(x._dtype, "iufc", "positive")
    return record.cast(x, x._dtype)


@native("elementwise")
def pow(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 ** x2`. An integer to a negative integer power raises `ValueError`."""
    return binary(ops.POW, x1, x2)


def real(x: Array, /) -> Array:
    """The real part, as a view."""
    return _part(as_array(x, "real"), 0)


@native("elementwise")
def reciprocal(x: Array, /) -> Array:
    """`1 / x`."""
    return unary(ops.RECIPROCAL, x)


@native("elementwise")
def remainder(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 % x2`, which has the sign of `x2`. An integer modulo 0 gives 0."""
    return binary(ops.REMAINDER, x1, x2)


@native("elementwise")
def round(x: Array, /) -> Array:
    """Round to the nearest whole number, with ties going to the even one."""
    return unary(ops.ROUND, x)


@native("elementwise")
def sign(x: Array, /) -> Array:
    """-1, 0 or 1, and NaN for NaN. For a complex number other than 0, `x / abs(x)`."""
    return unary(ops.SIGN, x)


@native("elementwise")
def signbit(x: Array, /) -> Array:
    """True where the sign bit is set, as it is for -0."""
    return unary(ops.SIGNBIT, x)


@native("elementwise")
def sin(x: Array, /) -> Array:
    """The sine of angles in radians."""
    return unary(ops.SIN, x)


@native("elementwise")
def sinh(x: Array, /) -> Array:
    """The hyperbolic sine."""
    return unary(ops.SINH, x)


@native("elementwise")
def sqrt(x: Array, /) -> Array:
    """The square root, correctly rounded for real numbers."""
    return unary(ops.SQRT, x)


@native("elementwise")
def square(x: Array, /) -> Array:
    """`x * x`."""
    return unary(ops.SQUARE, x)


@native("elementwise")
def subtract(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 - x2`."""
    return binary(ops.SUBTRACT, x1, x2)


@native("elementwise")
def tan(x: Array, /) -> Array:
    """The tangent of angles in radians."""
    return unary(ops.TAN, x)


@native("elementwise")
def tanh(x: Array, /) -> Array:
    """The hyperbolic tangent."""
    return unary(ops.TANH, x)


@native("elementwise")
def trunc(x: Array, /) -> Array:
    """Round toward zero to a whole number, keeping the dtype."""
    return unary(ops.TRUNC, x)
