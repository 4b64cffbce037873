"""The operators of both array classes, and whose turn it is beside another library's object."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from .._calls import dispatch, operands, outputs
from .._core import Handle
from .._ir import ops
from .._ir.op import Op
from .._runtime import record
from .._runtime.handle import H
from .._standard import elementwise, linear_algebra
from . import call, others, ufuncs
from .fallback import run
from .ownership import is_data
from .policy import NUMPYS, policy_of, stands_for_scalar

# Each operator's ufunc, and the standard's op if it is one.
OPERATORS: dict[str, tuple[np.ufunc, Op | None]] = {
    "eq": (np.equal, ops.EQUAL), "ne": (np.not_equal, ops.NOT_EQUAL), "lt": (np.less, ops.LESS),
    "le": (np.less_equal, ops.LESS_EQUAL), "gt": (np.greater, ops.GREATER), "ge": (np.greater_equal, ops.GREATER_EQUAL),
    "add": (np.add, ops.ADD), "sub": (np.subtract, ops.SUBTRACT), "mul": (np.multiply, ops.MULTIPLY),
    "truediv": (np.divide, ops.DIVIDE), "floordiv": (np.floor_divide, ops.FLOOR_DIVIDE),
    "mod": (np.remainder, ops.REMAINDER), "pow": (np.power, ops.POW), "and": (np.bitwise_and, ops.BITWISE_AND),
    "or": (np.bitwise_or, ops.BITWISE_OR), "xor": (np.bitwise_xor, ops.BITWISE_XOR),
    "lshift": (np.left_shift, ops.BITWISE_LEFT_SHIFT), "rshift": (np.right_shift, ops.BITWISE_RIGHT_SHIFT),
    "neg": (np.negative, ops.NEGATIVE), "abs": (np.absolute, ops.ABS), "invert": (np.invert, ops.BITWISE_INVERT),
    "pos": (np.positive, None), "matmul": (np.matmul, None), "divmod": (np.divmod, None),
}  # fmt: skip
_NO_OP: dict[str, Callable[..., Any]] = {
    "pos": elementwise.positive,
    "matmul": linear_algebra.matmul,
    "divmod": lambda a, b: (dispatch.binary(ops.FLOOR_DIVIDE, a, b), dispatch.binary(ops.REMAINDER, a, b)),
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_NEVER_EQUAL = (type(None), type(...), object, str)


def _by_standard(name: str, inputs: tuple[Any, ...], out: Any) -> Any:
    op = OPERATORS[name][1]
    if op is None:
        result = _NO_OP[name](*inputs)
        if out is not None:
            operands.check_writable(out, name)
            outputs.write_result(out, result, name)
        return result if out is None else out
    if out is not None:
        return dispatch.in_place(op, *inputs)
    return dispatch.binary(op, *inputs) if len(inputs) == 2 else dispatch.unary(op, *inputs)


def fused(name: str, x: Any, inputs: tuple[Any, ...], out: Any = None) -> Any:
    """The engine's result for operands that pass `is_data`, or `NotImplemented`."""
    if policy_of(x) is not NUMPYS:
        return _by_standard(name, inputs, out)
    ufunc = OPERATORS[name][0]
    if ufunc is np.matmul:
        return call.attempt(NUMPYS, ufunc, inputs, {}) if out is None else NotImplemented
    if ufunc is np.power and type(inputs[1]) is int and inputs[1] == 2:
        ufunc, inputs = np.square, inputs[:1]  # As NumPy's operator does, which shows in the dtype for bools.
    return ufuncs.applied(NUMPYS, ufunc, inputs, out)


def _offered(name: str, x: Any, other: Any) -> Any:
    """`x op other`, if that is for the other's class to answer."""
    if name in ("eq", "ne") and type(other) in _NEVER_EQUAL and policy_of(x) is not NUMPYS:
        # Libraries test for their options and sentinels like this, and the answer needs no values.
        return record.full(type(x), x._storage.backend, np.array(name == "ne"), x._shape)
    if not others.may_hold_ours(other):
        return NotImplemented
    if others.outranks_arrays(other):
        theirs = getattr(type(other), f"__{_MIRRORED.get(name, 'r' + name)}__", None)
        return NotImplemented if theirs is None else theirs(other, x)
    return OPERATORS[name][0](x, other) if others.overrides_ufuncs(other) else NotImplemented


def _operator(name: str, form: str = "") -> Any:
    """`form` is "r" for the reflected method, "i" for the one in place, and otherwise empty."""
    special, label = f"__{form}{name}__", f"numpy.{OPERATORS[name][0].__name__}"
    python = getattr(operator, f"__{form.strip('r')}{name}__", divmod)

    def binary(self: Any, other: Any, /) -> Any:
        # An ndarray of NumPy's gets here through `np.ndarray.__add__(a, b)`.
        if not isinstance(self, Handle):
            return run(label, getattr(np.ndarray, special), (self, other), {})
        policy, inputs = policy_of(self), (other, self) if form == "r" else (self, other)
        if form == "i" and policy is NUMPYS and stands_for_scalar(self):
            return getattr(operator, f"__{name}__")(self, other)
        # NumPy would take a subclass of `float`, but it cannot be given a traced array.
        if is_data(other) or (self._storage.backend.symbolic and operands.scalar_type(other)):
            result = fused(name, self, inputs, self if form == "i" else None)
        elif name == "mul" and policy is not NUMPYS and not self._shape and isinstance(other, Sequence):
            return NotImplemented  # Python then repeats `"-" * n` itself, as it does for NumPy's scalars.
        else:
            result = NotImplemented if form or self._storage.backend.symbolic else _offered(name, self, other)
        if result is not NotImplemented or self._storage.backend.symbolic:
            return result
        return run(label, python, inputs, {}, policy)

    def unary(self: Any, /) -> Any:
        result = fused(name, self, (self,)) if isinstance(self, Handle) else NotImplemented
        return run(label, getattr(np.ndarray, special), (self,), {}) if result is NotImplemented else result

    method: Any = unary if OPERATORS[name][0].nin == 1 else binary
    method.__name__ = method.__qualname__ = special
    return method


def _unary(name: str) -> Callable[[H], H]:
    return cast("Callable[[H], H]", _operator(name))


def _binary(name: str, form: str = "") -> Callable[[H, Any], H]:
    return cast("Callable[[H, Any], H]", _operator(name, form))


class Operators(Handle):
    """The annotations name the usual result. Beside another library's object, it may be anything."""

    __slots__ = ()
    __neg__, __pos__, __abs__, __invert__ = _unary("neg"), _unary("pos"), _unary("abs"), _unary("invert")
    __eq__, __ne__ = _binary("eq"), _binary("ne")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    __add__, __radd__, __iadd__ = _binary("add"), _binary("add", "r"), _binary("add", "i")
    __sub__, __rsub__, __isub__ = _binary("sub"), _binary("sub", "r"), _binary("sub", "i")
    __mul__, __rmul__, __imul__ = _binary("mul"), _binary("mul", "r"), _binary("mul", "i")
    __truediv__, __rtruediv__, __itruediv__ = (
        _binary("truediv"),
        _binary("truediv", "r"),
        _binary("truediv", "i"),
    )
    __floordiv__, __rfloordiv__, __ifloordiv__ = (
        _binary("floordiv"),
        _binary("floordiv", "r"),
        _binary("floordiv", "i"),
    )
    __mod__, __rmod__, __imod__ = _binary("mod"), _binary("mod", "r"), _binary("mod", "i")
    __pow__, __rpow__, __ipow__ = _binary("pow"), _binary("pow", "r"), _binary("pow", "i")
    __and__, __rand__, __iand__ = _binary("and"), _binary("and", "r"), _binary("and", "i")
    __or__, __ror__, __ior__ = _binary("or"), _binary("or", "r"), _binary("or", "i")
    __xor__, __rxor__, __ixor__ = _binary("xor"), _binary("xor", "r"), _binary("xor", "i")
    __lshift__, __rlshift__, __ilshift__ = _binary("lshift"), _binary("lshift", "r"), _binary("lshift", "i")
    __rshift__, __rrshift__, __irshift__ = _binary("rshift"), _binary("rshift", "r"), _binary("rshift", "i")
    __matmul__, __rmatmul__, __imatmul__ = _binary("matmul"), _binary("matmul", "r"), _binary("matmul", "i")
    __divmod__, __rdivmod__ = _operator("divmod"), _operator("divmod", "r")
