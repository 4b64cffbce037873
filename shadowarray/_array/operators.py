"""Operators beside anything but our arrays and plain numbers: whose turn it is, by the rules of `numpy.ndarray`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from .._calls import dispatch, operands, outputs
from .._calls.fallback import call_numpy
from .._ir import dtypes, ops
from .._ir.op import Op
from .._numpy import others
from .._runtime import record
from .._runtime.handle import Array
from .._standard import linear_algebra

# The operands that need no questions. Exact types, since a subclass may bring rules of its own.
PLAIN: set[type] = {bool, int, float, complex}
dtypes.for_each(lambda dtype: PLAIN.add(dtype.type))
_NEVER_EQUAL = (type(None), type(...), object, str)
# The annotations name the usual result. Beside another library's object, it may be anything.
_DECLINED = cast(Array, NotImplemented)


class _Operator(NamedTuple):
    ufunc: np.ufunc
    python: Callable[[Any, Any], Any]
    # The right operand's method for it.
    reflection: str
    ours: Callable[[Any, Any], Any]


def _entry(op: Op, ufunc: np.ufunc, name: str, reflection: str | None = None) -> tuple[str, _Operator]:
    python = getattr(operator, f"__{name}__")
    return name, _Operator(ufunc, python, f"__{reflection or 'r' + name}__", partial(dispatch.binary, op))


_OPERATORS = dict(
    [
        _entry(ops.EQUAL, np.equal, "eq", "eq"),
        _entry(ops.NOT_EQUAL, np.not_equal, "ne", "ne"),
        _entry(ops.LESS, np.less, "lt", "gt"),
        _entry(ops.LESS_EQUAL, np.less_equal, "le", "ge"),
        _entry(ops.GREATER, np.greater, "gt", "lt"),
        _entry(ops.GREATER_EQUAL, np.greater_equal, "ge", "le"),
        _entry(ops.ADD, np.add, "add"),
        _entry(ops.SUBTRACT, np.subtract, "sub"),
        _entry(ops.MULTIPLY, np.multiply, "mul"),
        _entry(ops.DIVIDE, np.divide, "truediv"),
        _entry(ops.FLOOR_DIVIDE, np.floor_divide, "floordiv"),
        _entry(ops.REMAINDER, np.remainder, "mod"),
        _entry(ops.POW, np.power, "pow"),
        _entry(ops.BITWISE_AND, np.bitwise_and, "and"),
        _entry(ops.BITWISE_OR, np.bitwise_or, "or"),
        _entry(ops.BITWISE_XOR, np.bitwise_xor, "xor"),
        _entry(ops.BITWISE_LEFT_SHIFT, np.left_shift, "lshift"),
        _entry(ops.BITWISE_RIGHT_SHIFT, np.right_shift, "rshift"),
    ],
    matmul=_Operator(np.matmul, operator.matmul, "__rmatmul__", linear_algebra.matmul),
    divmod=_Operator(
        np.divmod,
        divmod,
        "__rdivmod__",
        lambda a, b: (dispatch.binary(ops.FLOOR_DIVIDE, a, b), dispatch.binary(ops.REMAINDER, a, b)),
    ),
)


def _is_data(value: Any, entry: _Operator) -> bool:
    """Whether a value is numbers and nothing more. NumPy's results from a memory map are plain too."""
    if type(value) is np.memmap:
        value = np.asarray(value)
    elif not isinstance(value, Array) and (others.overrides_ufuncs(value) or others.outranks_arrays(value)):
        return False
    return operands.is_numeric(value, entry.ufunc.__name__)


def _on_numpy(entry: _Operator, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Array:
    return cast(Array, call_numpy(f"numpy.{entry.ufunc.__name__}", function, (left, right), {}))


def _is_repeated(name: str, x: Array, other: Any) -> bool:
    """Whether this is `"-" * n`, which Python does itself once we decline, as NumPy's scalars do."""
    return name == "mul" and not x._shape and isinstance(other, Sequence)


def forward(name: str, x: Array, other: Any) -> Array:
    """`x op other`, for the operator whose method is `__name__`."""
    entry = _OPERATORS[name]
    if _is_data(other, entry):
        return cast(Array, entry.ours(x, other))
    backend = x._storage.backend
    if backend.symbolic or _is_repeated(name, x, other):
        return _DECLINED
    if name in ("eq", "ne") and type(other) in _NEVER_EQUAL:
        # Libraries test for their options and sentinels like this, and the answer needs no values.
        return record.full(type(x), backend, np.array(name == "ne"), x._shape)
    if others.may_hold_ours(other):
        if others.outranks_arrays(other):
            method = getattr(type(other), entry.reflection, None)
            if method is not None and (result := method(other, x)) is not NotImplemented:
                return cast(Array, result)
        elif others.overrides_ufuncs(other):
            return cast(Array, entry.ufunc(x, other))
    return _on_numpy(entry, entry.python, x, other)


def reflected(name: str, x: Array, other: Any) -> Array:
    """`other op x`. The other has declined our array, but may know NumPy's."""
    entry = _OPERATORS[name]
    if _is_data(other, entry):
        return cast(Array, entry.ours(other, x))
    if x._storage.backend.symbolic or _is_repeated(name, x, other):
        return _DECLINED
    return _on_numpy(entry, entry.python, other, x)


def augmented(name: str, x: Array, other: Any) -> Array:
    """`x op= other`."""
    entry = _OPERATORS[name]
    if not _is_data(other, entry):
        return _on_numpy(entry, getattr(operator, f"__i{name}__"), x, other)
    if isinstance(entry.ours, partial):
        return dispatch.in_place(entry.ours.args[0], x, other)
    operands.check_writable(x, name)
    outputs.write_result(x, entry.ours(x, other), name)
    return x
