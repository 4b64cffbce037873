"""Calls of builtins, of `math` and of NumPy's functions. Each is known by its identity."""

from __future__ import annotations

import ast
import builtins
import math
import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from .._ir import ops, reducers
from .._ir.dtypes import CANONICAL, DType, bool_, float64, int64
from .._namespace.mirror import FIRST_BOUND
from .._standard.statistics import WIDEST
from .._uninterrupted import imported
from . import arrays, numbers, objects, views
from .code import Code
from .expressions import ITEMS, Expressions
from .values import (
    CHARACTER,
    DTYPES,
    FLOAT,
    INT,
    Boxed,
    Items,
    Number,
    Strided,
    Unsupported,
    Value,
    integer,
    is_array,
    items_of,
    number,
)  # fmt: skip

# For these `math` calls the C library, and raises or takes another way only where the result is not finite.
_IN_C = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod log log10 log1p log2 pow "
    "sin sinh tan tanh"
)
_IN_TABLE = {"sqrt": ops.SQRT, "fabs": ops.ABS, "copysign": ops.COPYSIGN}
_PREDICATES = {"isnan": ops.ISNAN, "isinf": ops.ISINF, "isfinite": ops.ISFINITE}
_TO_WHOLE = {"floor": ops.FLOOR, "ceil": ops.CEIL, "trunc": ops.TRUNC, "round": ops.ROUND}
Handler = Callable[..., Any]


def _real(code: Code, x: Value) -> list[Any]:
    return numbers.as_dtype(code, x, float64)


def _in_c(name: str, on: Expressions, *values: Value) -> Value:
    if len(values) != 1 + (name in ("atan2", "fmod", "pow")):
        raise Unsupported(f"it calls math.{name} in an unusual way")
    operands = [_real(on.code, each)[0] for each in values]
    result = numbers.call_c(on.code, name, *operands)
    numbers.require_finite(on.code, result, *operands)
    on.code.spend(100)
    return number(float, [result])


def _in_table(name: str, on: Expressions, *values: Value) -> Value:
    op = (_IN_TABLE | _PREDICATES)[name]
    if len(values) != op.arity:
        raise Unsupported(f"it calls math.{name} in an unusual way")
    result = numbers.apply(on.code, op, float64, *[_real(on.code, each) for each in values])
    if op is ops.SQRT:
        numbers.require_finite(on.code, *result)
    return number(bool if name in _PREDICATES else float, result)


def _to_whole(name: str, on: Expressions, x: Value) -> Value:
    if x.kind == INT:
        return x
    if x.kind not in (FLOAT, Number(np.float64)):
        raise Unsupported(f"it calls {name} on what is no float")
    return number(
        int, numbers.converted(on.code, numbers.apply(on.code, _TO_WHOLE[name], float64, x.registers), int64)
    )


def _as_class(cls: type, on: Expressions, x: Value) -> Value:
    return number(cls, numbers.as_dtype(on.code, x, DTYPES[cls]))


def _complex(on: Expressions, real: Value, imaginary: Value) -> Value:
    return number(complex, _real(on.code, real) + _real(on.code, imaginary))


def length(on: Expressions, x: Any) -> Value:
    if isinstance(x.kind, Strided):
        return integer(x.shape[0])
    if isinstance(x.kind, Boxed):
        return integer(objects.length(on.code, x))
    if (parts := items_of(x)) is None:
        raise Unsupported("it needs the length of what is no array, list or tuple")
    return numbers.literal_number(len(parts))


def _ord(on: Expressions, x: Value) -> Value:
    if x.kind != CHARACTER:
        raise Unsupported("it calls ord on what is no character")
    return integer(x.texts[0])


def _extreme(op: ast.cmpop, on: Expressions, *values: Any) -> Any:
    """Python's `min` and `max`, which give the first of equals, in its own type."""
    code = on.code
    candidates = items_of(values[0]) if len(values) == 1 else values
    if not candidates:
        raise Unsupported("it calls min or max on a sequence")
    best, *others = candidates
    for other in others:
        wins = on.truth(on.operate(op, other, best))
        if isinstance(best.kind, Number) and best.kind == other.kind:
            best = Value(
                best.kind, tuple(map(partial(code.choose, wins), other.texts, best.texts, best.kind.types))
            )
        else:
            best = code.branches(wins, partial(lambda x: x, other), partial(lambda x: x, best))
    return best


def _divmod(on: Expressions, a: Value, b: Value) -> Items:
    if is_array(a) or is_array(b):
        raise Unsupported("it calls divmod on arrays")
    return Items([on.operate(ast.FloorDiv(), a, b), on.operate(ast.Mod(), a, b)])


def _ufunc(ufunc: np.ufunc, on: Expressions, *values: Any) -> Any:
    if len(values) != ufunc.nin:
        raise Unsupported(f"it gives {ufunc.__name__} an output")
    if ufunc is np.matmul:
        return arrays.product(on.code, *values, is_dot=False)
    return (arrays.elementwise if any(map(is_array, values)) else numbers.call_ufunc)(on.code, ufunc, *values)


def _array_only(x: Any) -> Any:
    if not is_array(x):
        raise Unsupported("it gives a function of NumPy's what is no array")
    return x


def _axes(on: Expressions, axis: Any, ndim: int) -> list[int]:
    if axis is None or on.is_none(axis):
        return list(range(ndim))
    given = [each.known if each.kind == INT else None for each in items_of(axis) or [axis]]
    axes = sorted({each % ndim for each in given if each is not None and -ndim <= each < ndim})
    if len(axes) != len(given) or getattr(axis, "is_list", False):
        raise Unsupported("its axes are not written as numbers")
    return axes


def _reduced(name: str, on: Expressions, x: Any, axis: Any = None, *, keepdims: Any = None) -> Value:
    dtype, is_position = arrays.dtype_of(_array_only(x)), name.startswith("arg")
    keeps_axes = keepdims is not None and getattr(keepdims, "known", None)
    if type(keeps_axes) is not bool or (is_position and axis is not None and items_of(axis) is not None):
        raise Unsupported("it calls a function with unusual arguments")
    if name in ("any", "all"):
        dtype, reduction = bool_, reducers.logical(name == "any")
    elif name == "sum":
        reduction = reducers.total(dtype := WIDEST.get(dtype.kind, dtype))
    elif name == "mean":
        reduction = reducers.mean(dtype := dtype if dtype.kind in "fc" else float64)
    elif dtype.kind == "c":
        raise Unsupported("it orders complex numbers")
    elif is_position:
        reduction = reducers.position_of_extreme(dtype, name == "argmax", int64)
    else:
        reduction = reducers.extreme(dtype, name == "max")
    axes = _axes(on, axis, len(x.shape))
    # Few loops need it, and it loads a part of the kernels' generator.
    reduce: Callable[..., Value] = imported("shadowarray._loops.reductions").reduce
    return reduce(on.code, reduction, x, dtype, axes, keeps_axes, counts=name == "mean", numbered=is_position)


def _dot(on: Expressions, a: Any, b: Any) -> Value:
    return arrays.product(on.code, a, b, is_dot=True)


def _norm(on: Expressions, x: Any) -> Value:
    x = on.computed(_array_only(x))
    if x.kind.dtype.kind != "f" or len(x.shape) > 1:
        raise Unsupported("it takes the norm of what is no vector of floats")
    return numbers.call_ufunc(
        on.code, np.sqrt, _reduced("sum", on, arrays.elementwise(on.code, np.multiply, x, x))
    )


def _item(on: Expressions, x: Value) -> Value:
    return _as_class({"b": bool, "f": float, "c": complex}.get(x.kind.dtype.kind, int), on, x)


def _flip(on: Expressions, x: Any) -> Any:
    x = on.computed(_array_only(x))
    return views.locate(on.code, x, [views.Slice(None, None, "-1", (None, None, -1))] * len(x.shape))


def _copy(on: Expressions, x: Any) -> Value:
    return arrays.copy(on.code, _array_only(x))


def _dtype(on: Expressions, given: Any, default: DType) -> DType:
    named = None if given is None else on.held(given)
    if named is None:
        return default
    cls = named.type if isinstance(named, np.dtype) and named.isnative else named
    if not isinstance(cls, type) or cls is str or cls not in DTYPES:
        raise Unsupported("it names an unusual dtype")
    return DTYPES[cls]


def _new(fill: int, on: Expressions, shape: Any, dtype: Any = None) -> Value:
    lengths = [numbers.as_index(on.code, each) for each in items_of(shape) or [shape]]
    x = views.allocate(on.code, _dtype(on, dtype, float64), lengths)
    return arrays.filled(on.code, x, numbers.as_dtype(on.code, integer(fill), x.kind.dtype))


def _new_like(fill: int, on: Expressions, x: Any, dtype: Any = None) -> Value:
    x = on.computed(_array_only(x))
    arrays.require_c_order(on.code, arrays.lazy(on.code, x).leaves)
    new = views.allocate(on.code, _dtype(on, dtype, x.kind.dtype), x.shape, x.kind.ones)
    return arrays.filled(on.code, new, numbers.as_dtype(on.code, integer(fill), new.kind.dtype))


def _array(on: Expressions, source: Any, dtype: Any = None) -> Any:
    if is_array(source) and dtype is None:
        return _copy(on, source)
    code, shape, rows = on.code, [], [source]
    while all(nested := list(map(items_of, rows))) and len({len(each or ()) for each in nested}) == 1:
        shape.append(str(len(nested[0] or ())))
        rows = [each for row in nested for each in row or ()]

    def made(*values: Value) -> Value:
        if not all(isinstance(each.kind, Number) and each.kind != CHARACTER for each in values):
            raise Unsupported("it makes an array of what are no numbers")
        common = CANONICAL[np.result_type(*[each.kind.dtype for each in values])]
        x = views.allocate(code, _dtype(on, dtype, common), shape)
        for at, each in enumerate(values):
            place = code.i64("add", x.texts[0], at * x.kind.dtype.itemsize)
            views.put(code, place, numbers.as_dtype(code, each, x.kind.dtype))
        return x

    return code.cases(made, *rows)


def _asarray(on: Expressions, source: Any) -> Any:
    return arrays.lazy(on.code, source) and source if is_array(source) else _array(on, source)


def _append(on: Expressions, x: Value, value: Value) -> Value:
    objects.append(on.code, x, value)
    on.learn(ITEMS, value)
    return on.inputs.literal(None)


_REDUCTIONS = {name: partial(_reduced, name) for name in "sum mean min max argmin argmax any all".split()}  # noqa: SIM905
_METHODS: dict[str, Handler] = {**_REDUCTIONS, "dot": _dot, "copy": _copy}
_OF_NUMPY: dict[str, Handler] = {
    **_METHODS,
    **{name: partial(_new, fill) for name, fill in (("zeros", 0), ("ones", 1), ("empty", 0))},
    **{
        name: partial(_new_like, fill)
        for name, fill in (("zeros_like", 0), ("ones_like", 1), ("empty_like", 0))
    },
    "amax": _REDUCTIONS["max"],
    "amin": _REDUCTIONS["min"],
    "array": _array,
    "asarray": _asarray,
    "concatenate": lambda on, pieces: on.code.cases(
        lambda *each: arrays.concatenate(on.code, each), *items_of(pieces) or [integer(0)]
    ),
    "flip": _flip,
    "where": lambda on, mask, yes, no: arrays.where(on.code, mask, yes, no),
}
_OF_MATH: dict[str, Handler] = {
    **{name: partial(_in_c, name) for name in _IN_C.split()},
    **{name: partial(_in_table, name) for name in _IN_TABLE | _PREDICATES},
    **{name: partial(_to_whole, name) for name in _TO_WHOLE},
}
_OF_PYTHON: dict[Any, Handler] = {
    **{cls: partial(_as_class, cls) for cls in DTYPES if cls not in (str, complex)},
    abs: lambda on, x: on.applied(builtins.abs, np.absolute, x),
    pow: lambda on, a, b: on.operate(ast.Pow(), a, b),
    complex: _complex,
    divmod: _divmod,
    len: length,
    ord: _ord,
    round: partial(_to_whole, "round"),
}
# These take values of several kinds as they are.
_OF_ANY_KINDS: dict[Any, Handler] = {min: partial(_extreme, ast.Lt()), max: partial(_extreme, ast.Gt())}


def _handler_for(function: Any) -> Handler | None:
    if function in _OF_PYTHON:
        return _OF_PYTHON[function]
    # Not by its name there, which the program may have rebound.
    name = getattr(function, "__name__", "")
    if type(function) is BuiltinFunctionType and function.__self__ is math:
        return _OF_MATH.get(name)
    if function is FIRST_BOUND.get("numpy.linalg.norm", _norm):
        return _norm
    is_ours = str(getattr(function, "__module__", "")) in ("numpy", "shadowarray.numpy")
    if not is_ours or not hasattr(sys.modules.get("shadowarray.numpy"), name):
        return None
    if FIRST_BOUND.get(f"numpy.{name}") is not function:
        return None
    theirs = vars(np).get(name)
    return partial(_ufunc, theirs) if isinstance(theirs, np.ufunc) else _OF_NUMPY.get(name)


def _handled(on: Expressions, handler: Handler, values: list[Any], keywords: dict[str, Any]) -> Any:
    def one(*given: Any) -> Any:
        try:
            return handler(on, *given, **keywords)
        except TypeError as error:
            # Only a mismatch of the arguments has no frame below this one.
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            raise Unsupported("it calls a function with unusual arguments") from None

    if not keywords.keys() <= {"dtype", "axis", "keepdims"}:
        raise Unsupported("it calls a function with unusual arguments")
    return on.code.cases(one, *values)


def call(on: Expressions, function: Any, values: list[Any], keywords: dict[str, Any], text: str) -> Any:
    if function in _OF_ANY_KINDS and values and not keywords:
        return _OF_ANY_KINDS[function](on, *map(on.computed, values))
    if (handler := _handler_for(function)) is None:
        raise Unsupported(f"it calls {text}")
    return _handled(on, handler, values, keywords)


def call_method(on: Expressions, x: Any, name: str, values: list[Any], keywords: dict[str, Any]) -> Any:
    if is_array(x) and name in _METHODS:
        return _handled(on, _METHODS[name], [x, *values], keywords)
    if isinstance(x.kind, Number) and not x.kind.is_pythons and name == "item":
        return _handled(on, _item, [x, *values], keywords)
    if isinstance(x.kind, Boxed) and x.kind.cls is list and name == "append":
        return _handled(on, _append, [x, *values], keywords)
    raise Unsupported(f"it calls the method `{name}`")
