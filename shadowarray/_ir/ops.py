"""The op table: the standard's elementwise functions, and the few more that the API is built from."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from . import dtypes, numpy_routines
from .dtypes import DType
from .math import basic
from .math.on_demand import (
    complex_arithmetic,
    complex_functions,
    exact,
    exponential,
    in_double,
    integer,
    logarithm,
    on_each_part,
    power,
    trigonometric,
)
from .op import Cost, Gives, Op, Widen, passed_on
from .scalar import Complex, Element, Value, constant, select

_Expansions = dict[str, Callable[..., Element]]
_SEVERAL_STEPS = "a complex result combines several rounded real ones"


def _exact(name: str, arity: int, expand: _Expansions, numpy: Callable[..., Any], **facts: Any) -> Op:
    """An op with one right answer, which NumPy gives unless `facts` say otherwise."""
    return Op(name, arity, expand, numpy, **{"numpy_exact": "".join(expand), **facts})


def _unrounded(name: str, arity: int, expand: _Expansions, numpy: Callable[..., Any], **facts: Any) -> Op:
    """An exact op that never has to round."""
    return _exact(name, arity, expand, numpy, rounds=False, **facts)


def _predicate(name: str, arity: int, expand: _Expansions, numpy: Callable[..., Any], **facts: Any) -> Op:
    return _exact(name, arity, expand, numpy, gives=Gives.BOOL, **facts)


def _inexact(
    name: str,
    real: Callable[..., Value],
    of_complex: Callable[..., Complex],
    complex_ulp: float,
    **facts: Any,
) -> Op:
    """A transcendental function of one real or complex number."""
    return Op(
        name,
        1,
        {"f": real, "c": in_double(of_complex)},
        getattr(np, name),
        widen=Widen.TO_FLOAT,
        cost=Cost.HEAVY,
        max_ulp=2,
        complex_max_ulp=complex_ulp,
        why=_SEVERAL_STEPS,
        **facts,
    )


def _same(x: Value) -> Value:
    return x


def _always(answer: bool) -> Callable[[Value], Value]:
    return lambda x: constant(answer, dtypes.bool_)


# Arithmetic

ADD = _exact(
    "add",
    2,
    {"b": operator.or_, "iuf": operator.add, "c": on_each_part(operator.add)},
    np.add,
    derivative=[passed_on, passed_on],
)
SUBTRACT = _exact(
    "subtract",
    2,
    {"iuf": operator.sub, "c": on_each_part(operator.sub)},
    np.subtract,
    derivative=[passed_on, lambda xp, g: -g],
)
MULTIPLY = Op(
    "multiply",
    2,
    {"b": operator.and_, "iuf": operator.mul, "c": complex_arithmetic.multiply},
    np.multiply,
    numpy_exact="biuf",  # NumPy's complex product has our bits only on some processors and strides.
    complex_max_ulp=2.5,
    why=_SEVERAL_STEPS,
    derivative=[lambda xp, g, b: g * b, lambda xp, g, a: g * a],
)
SQUARE = Op(
    "square",
    1,
    {"iuf": lambda x: x * x, "c": lambda z: complex_arithmetic.multiply(z, z)},
    np.square,
    numpy_exact="iuf",
    widen=Widen.BOOL_TO_INT8,
    complex_max_ulp=2.5,
    why=_SEVERAL_STEPS,
    derivative=[lambda xp, g, x: g * (x + x)],
)
DIVIDE = Op(
    "divide",
    2,
    {"f": operator.truediv, "c": complex_arithmetic.divide},
    np.divide,
    numpy_exact="f",
    widen=Widen.TO_FLOAT64,
    cost=Cost.MEDIUM,
    complex_max_ulp=3.5,
    why=_SEVERAL_STEPS,
    derivative=[lambda xp, g, b: g / b, lambda xp, g, b, y: -g * (y / b)],
)
RECIPROCAL = Op(
    "reciprocal",
    1,
    {"iu": integer.reciprocal, "f": lambda x: 1 / x, "c": complex_arithmetic.reciprocal},
    np.reciprocal,
    numpy_exact="f",
    numpy_wrong="iu",  # At zero it casts an infinity, which each processor does in its own way.
    widen=Widen.BOOL_TO_INT8,
    cost=Cost.MEDIUM,
    complex_max_ulp=2.5,
    why=_SEVERAL_STEPS,
    derivative=[lambda xp, g, y: -g * (y * y)],
)
FLOOR_DIVIDE = _exact(
    "floor_divide",
    2,
    {"iu": integer.floor_divide, "f": exact.floor_divide},
    numpy_routines.floor_divide,
    widen=Widen.BOOL_TO_INT8,
    cost=Cost.HEAVY,
    derivative=[None, None],
)
REMAINDER = _exact(
    "remainder",
    2,
    {"iu": integer.remainder, "f": exact.remainder},
    np.remainder,
    widen=Widen.BOOL_TO_INT8,
    cost=Cost.HEAVY,
    derivative=[passed_on, lambda xp, g, a, b: -g * xp.floored_quotient(a, b)],
)
SQRT = Op(
    "sqrt",
    1,
    {"f": Value.sqrt, "c": in_double(complex_functions.sqrt)},
    np.sqrt,
    numpy_exact="f",
    widen=Widen.TO_FLOAT,
    cost=Cost.MEDIUM,
    complex_max_ulp=2.5,
    why=_SEVERAL_STEPS,
    derivative=[lambda xp, g, y: g / (y + y)],
)
POW_HALF = _exact(
    "pow_half",
    1,
    {"f": exact.pow_half},
    numpy_routines.pow_half,
    cost=Cost.MEDIUM,
    derivative=[lambda xp, g, y: g / (y + y)],
)

# Transcendental functions

EXP = _inexact(
    "exp",
    exponential.exp,
    complex_functions.exp,
    2.5,
    nearly_rounded=True,
    derivative=[lambda xp, g, y: g * y],
)
EXPM1 = _inexact(
    "expm1",
    exponential.expm1,
    complex_functions.expm1,
    4,
    numpy_wrong="c",
    derivative=[lambda xp, g, x: g * xp.exp(x)],
)
SINH = _inexact(
    "sinh", exponential.sinh, complex_functions.sinh, 3, derivative=[lambda xp, g, x: g * xp.cosh(x)]
)
COSH = _inexact(
    "cosh", exponential.cosh, complex_functions.cosh, 3, derivative=[lambda xp, g, x: g * xp.sinh(x)]
)
TANH = _inexact(
    "tanh",
    exponential.tanh,
    complex_functions.tanh,
    5,
    numpy_wrong="c",
    derivative=[lambda xp, g, y: g * (1 - y * y)],
)
LOG = _inexact(
    "log", logarithm.log, complex_functions.log, 2.5, nearly_rounded=True, derivative=[lambda xp, g, x: g / x]
)
LOG1P = _inexact(
    "log1p", logarithm.log1p, complex_functions.log1p, 3, derivative=[lambda xp, g, x: g / (x + 1)]
)
LOG2 = _inexact(
    "log2",
    logarithm.log2,
    complex_functions.log2,
    3,
    nearly_rounded=True,
    derivative=[lambda xp, g, x: g / (x * math.log(2))],
)
LOG10 = _inexact(
    "log10",
    logarithm.log10,
    complex_functions.log10,
    3,
    nearly_rounded=True,
    derivative=[lambda xp, g, x: g / (x * math.log(10))],
)
ASINH = _inexact(
    "asinh",
    logarithm.asinh,
    complex_functions.asinh,
    4,
    derivative=[lambda xp, g, x: g / (xp.sqrt(x * x + 1) if xp.is_complex(x) else xp.hypot(x, 1))],
)
ACOSH = _inexact(
    "acosh",
    logarithm.acosh,
    complex_functions.acosh,
    4,
    numpy_wrong="c",
    derivative=[lambda xp, g, x: g / xp.root_of_square_less_one(x)],
)
ATANH = _inexact(
    "atanh", logarithm.atanh, complex_functions.atanh, 4, derivative=[lambda xp, g, x: g / (1 - x * x)]
)
SIN = _inexact(
    "sin",
    trigonometric.sin,
    complex_functions.sin,
    3,
    nearly_rounded=True,
    derivative=[lambda xp, g, x: g * xp.cos(x)],
)
COS = _inexact(
    "cos",
    trigonometric.cos,
    complex_functions.cos,
    3,
    nearly_rounded=True,
    derivative=[lambda xp, g, x: -g * xp.sin(x)],
)
TAN = _inexact(
    "tan",
    trigonometric.tan,
    complex_functions.tan,
    5,
    numpy_wrong="c",
    derivative=[lambda xp, g, y: g * (1 + y * y)],
)
ASIN = _inexact(
    "asin",
    trigonometric.asin,
    complex_functions.asin,
    4,
    derivative=[lambda xp, g, x: g / xp.sqrt(1 - x * x)],
)
ACOS = _inexact(
    "acos",
    trigonometric.acos,
    complex_functions.acos,
    4,
    derivative=[lambda xp, g, x: -g / xp.sqrt(1 - x * x)],
)
ATAN = _inexact(
    "atan",
    trigonometric.atan,
    complex_functions.atan,
    4,
    nearly_rounded=True,
    derivative=[lambda xp, g, x: g / (1 + x * x)],
)
ATAN2 = Op(
    "atan2",
    2,
    {"f": trigonometric.atan2},
    np.atan2,
    widen=Widen.TO_FLOAT,
    cost=Cost.HEAVY,
    max_ulp=2,
    derivative=[
        lambda xp, g, a, b: xp.over_squares(g * b, a, b),
        lambda xp, g, a, b: xp.over_squares(-g * a, a, b),
    ],
)
HYPOT = Op(
    "hypot",
    2,
    {"f": power.hypot},
    np.hypot,
    widen=Widen.TO_FLOAT,
    cost=Cost.MEDIUM,
    max_ulp=2,
    derivative=[lambda xp, g, a, y: g * (a / y), lambda xp, g, b, y: g * (b / y)],
)
LOGADDEXP = Op(
    "logaddexp",
    2,
    {"f": logarithm.logaddexp},
    np.logaddexp,
    widen=Widen.TO_FLOAT,
    cost=Cost.HEAVY,
    max_ulp=2,
    why="a negative operand may cancel the logarithm added to it, whose ULPs then count",
    derivative=[lambda xp, g, a, b: g * xp.expit(a - b), lambda xp, g, a, b: g * xp.expit(b - a)],
)
POW = Op(
    "pow",
    2,
    {"iu": integer.power, "f": power.power, "c": in_double(complex_functions.power)},
    numpy_routines.power,
    numpy_exact="iu",
    widen=Widen.BOOL_TO_INT8,
    cost=Cost.HEAVY,
    max_ulp=2,
    nearly_rounded=True,
    complex_max_ulp=4,
    why="a complex z ** w magnifies the error of log z, so its bound is times 1 + |w| (1 + |log z|)",
    derivative=[lambda xp, g, a, b: xp.by_base(g, a, b), lambda xp, g, a, b, y: xp.by_exponent(g, a, b, y)],
)

# Signs, parts and neighbours

NEGATIVE = _unrounded(
    "negative",
    1,
    {"iuf": operator.neg, "c": on_each_part(operator.neg)},
    np.negative,
    derivative=[lambda xp, g: -g],
)
ABS = Op(
    "abs",
    1,
    {"biuf": abs, "c": lambda z: power.hypot(*z)},
    np.abs,
    numpy_exact="biuf",
    gives=Gives.REAL,
    rounds=False,
    complex_max_ulp=2,
    derivative=[
        lambda xp, g, x: g * (xp.conj(xp.sign(x)) if xp.is_complex(x) else xp.where(x == x, xp.sign(x), 0))
    ],
)
SIGN = _unrounded(
    "sign",
    1,
    {"iu": integer.sign, "f": exact.sign, "c": in_double(complex_arithmetic.sign)},
    numpy_routines.sign,
    numpy_exact="iuf",
    numpy_wrong="c",
    complex_max_ulp=2.5,
    why=_SEVERAL_STEPS,
    derivative=[lambda xp, g, x, y: xp.by_direction(g, x, y)],
)
COPYSIGN = _unrounded(
    "copysign",
    2,
    {"f": basic.copysign},
    np.copysign,
    widen=Widen.TO_FLOAT,
    derivative=[lambda xp, g, a, y: g * xp.where(a == 0, 0, y / a), None],
)
CONJ = _unrounded(
    "conj",
    1,
    {"iuf": _same, "c": complex_arithmetic.conj},
    np.conj,
    widen=Widen.BOOL_TO_INT8,
    derivative=[lambda xp, g: xp.conj(g)],
)
REAL = _unrounded(
    "real",
    1,
    {"biuf": _same, "c": lambda z: z.re},
    numpy_routines.real,
    gives=Gives.REAL,
    cost=Cost.FREE,
    derivative=[passed_on],
)
IMAG = _unrounded(
    "imag",
    1,
    {"biuf": lambda x: x.like(0), "c": lambda z: z.im},
    numpy_routines.imag,
    gives=Gives.REAL,
    cost=Cost.FREE,
    derivative=[lambda xp, g: g * 1j],
)
_NEIGHBOUR = [lambda xp, g, a, b: xp.where(a != b, g, 0), None]
NEXTAFTER = _unrounded(
    "nextafter", 2, {"f": exact.nextafter}, np.nextafter, widen=Widen.TO_FLOAT, derivative=_NEIGHBOUR
)
# A half arrives as a float32, which has other neighbours. Use these when NEXTAFTER's operands are halves.
# They have no NumPy routine: its float16 one returns the first of two equal zeros.
NEXTAFTER_HALF: dict[DType, Op] = dtypes.table(
    lambda dtype: Op(
        f"nextafter_{dtype}",
        2,
        {"f": partial(exact.nextafter_half, dtype)},
        rounds=False,
        derivative=_NEIGHBOUR,
    ),
    dtypes.HALVES,
)

# Rounding

CEIL = _unrounded("ceil", 1, {"biu": _same, "f": Value.ceil}, np.ceil, derivative=[None])
FLOOR = _unrounded("floor", 1, {"biu": _same, "f": Value.floor}, np.floor, derivative=[None])
TRUNC = _unrounded("trunc", 1, {"biu": _same, "f": Value.trunc}, np.trunc, derivative=[None])
ROUND = _unrounded(
    "round",
    1,
    {"iu": _same, "f": Value.rint, "c": on_each_part(Value.rint)},
    numpy_routines.round_to_even,
    widen=Widen.TO_FLOAT,
    derivative=[None],
)

# Choices. Which of two zeros NumPy's maximum and minimum return depends on the processor.

MAXIMUM = _unrounded(
    "maximum",
    2,
    {"biuf": basic.maximum},
    np.maximum,
    numpy_exact="biu",
    numpy_wrong="f",
    derivative=[lambda xp, g, a, b: xp.unless_below(g, a, b), lambda xp, g, a, b: xp.unless_below(g, b, a)],
)
MINIMUM = _unrounded(
    "minimum",
    2,
    {"biuf": basic.minimum},
    np.minimum,
    numpy_exact="biu",
    numpy_wrong="f",
    derivative=[lambda xp, g, a, b: xp.unless_below(g, b, a), lambda xp, g, a, b: xp.unless_below(g, a, b)],
)
# The two steps of `clip`. At a bound its operand gets all the gradient, where `maximum` would give it half.
AT_LEAST = replace(
    MAXIMUM,
    name="at_least",
    derivative=[lambda xp, g, a, b: xp.where(a >= b, g, 0), lambda xp, g, a, b: xp.where(a < b, g, 0)],
)
AT_MOST = replace(
    MINIMUM,
    name="at_most",
    derivative=[lambda xp, g, a, b: xp.where(a <= b, g, 0), lambda xp, g, a, b: xp.where(a > b, g, 0)],
)
WHERE = _unrounded(
    "where",
    3,
    {"biuf": select, "c": complex_arithmetic.choose},
    np.where,
    derivative=[None, lambda xp, g, a: xp.where(a, g, 0), lambda xp, g, a: xp.where(a, 0, g)],
)

# Predicates

EQUAL = _predicate("equal", 2, {"biuf": operator.eq, "c": complex_arithmetic.equal}, np.equal)
NOT_EQUAL = _predicate(
    "not_equal", 2, {"biuf": operator.ne, "c": lambda z, w: ~complex_arithmetic.equal(z, w)}, np.not_equal
)
LESS = _predicate("less", 2, {"biuf": operator.lt}, np.less)
LESS_EQUAL = _predicate("less_equal", 2, {"biuf": operator.le}, np.less_equal)
GREATER = _predicate("greater", 2, {"biuf": operator.gt}, np.greater)
GREATER_EQUAL = _predicate("greater_equal", 2, {"biuf": operator.ge}, np.greater_equal)
ISNAN = _predicate(
    "isnan",
    1,
    {"biu": _always(False), "f": basic.isnan, "c": complex_arithmetic.has_nan},
    np.isnan,
)
ISINF = _predicate(
    "isinf",
    1,
    {"biu": _always(False), "f": basic.isinf, "c": complex_arithmetic.has_infinity},
    np.isinf,
)
ISFINITE = _predicate(
    "isfinite",
    1,
    {"biu": _always(True), "f": basic.isfinite, "c": complex_arithmetic.is_finite},
    np.isfinite,
)
SIGNBIT = _predicate("signbit", 1, {"f": basic.signbit}, np.signbit, widen=Widen.TO_FLOAT)

# Logic and bits

LOGICAL_AND = _exact("logical_and", 2, {"b": operator.and_}, np.logical_and, widen=Widen.TO_BOOL)
LOGICAL_OR = _exact("logical_or", 2, {"b": operator.or_}, np.logical_or, widen=Widen.TO_BOOL)
LOGICAL_XOR = _exact("logical_xor", 2, {"b": operator.xor}, np.logical_xor, widen=Widen.TO_BOOL)
LOGICAL_NOT = _exact("logical_not", 1, {"b": operator.invert}, np.logical_not, widen=Widen.TO_BOOL)
BITWISE_AND = _exact("bitwise_and", 2, {"biu": operator.and_}, np.bitwise_and)
BITWISE_OR = _exact("bitwise_or", 2, {"biu": operator.or_}, np.bitwise_or)
BITWISE_XOR = _exact("bitwise_xor", 2, {"biu": operator.xor}, np.bitwise_xor)
BITWISE_INVERT = _exact("bitwise_invert", 1, {"biu": operator.invert}, np.invert)
BITWISE_LEFT_SHIFT = _exact(
    "bitwise_left_shift", 2, {"iu": integer.left_shift}, np.left_shift, widen=Widen.BOOL_TO_INT8
)
BITWISE_RIGHT_SHIFT = _exact(
    "bitwise_right_shift", 2, {"iu": integer.right_shift}, np.right_shift, widen=Widen.BOOL_TO_INT8
)
