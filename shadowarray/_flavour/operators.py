"""The operators of the flavour's array. Each is its ufunc, unless the other operand has rules of its own."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import Handle
from .._numpy import others
from . import functions
from .edge import stands_for_scalar
from .elementwise import applied, is_data
from .lending import run
from .loops import LOOPS

_UFUNCS: dict[str, np.ufunc] = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal, "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide,
    "floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power, "and": np.bitwise_and, "or": np.bitwise_or,
    "xor": np.bitwise_xor, "lshift": np.left_shift, "rshift": np.right_shift, "matmul": np.matmul,
    "divmod": np.divmod, "neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert,
}  # fmt: skip
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
Method = Callable[..., Any]


def _fused(ufunc: np.ufunc, inputs: tuple[Any, ...], out: Handle | None = None) -> Any:
    if ufunc is np.power and type(inputs[1]) is int and inputs[1] == 2 and isinstance(inputs[0], Handle):
        ufunc, inputs = np.square, inputs[:1]  # As NumPy's operator does, which shows in the dtype for bools.
    loop = LOOPS.get(ufunc)
    if loop is None:
        return functions.attempt(ufunc, inputs, {}) if out is None else NotImplemented
    return applied(ufunc, loop, inputs, out)


def _method(name: str, function: Method) -> Method:
    function.__name__ = f"__{name}__"
    function.__qualname__ = f"ndarray.__{name}__"
    return function


def unary(name: str) -> Method:
    ufunc, theirs = _UFUNCS[name], getattr(np.ndarray, f"__{name}__")

    def method(self: Any, /) -> Any:
        result = _fused(ufunc, (self,)) if isinstance(self, Handle) else NotImplemented
        return run(f"numpy.{ufunc.__name__}", theirs, (self,), {}) if result is NotImplemented else result

    return _method(name, method)


def forward(name: str) -> Method:
    ufunc, python = _UFUNCS[name], getattr(operator, f"__{name}__", divmod)
    reflection = f"__{_MIRRORED.get(name, 'r' + name)}__"

    def method(self: Any, other: Any, /) -> Any:
        result = NotImplemented
        if not isinstance(self, Handle):
            return run(f"numpy.{ufunc.__name__}", getattr(np.ndarray, f"__{name}__"), (self, other), {})
        if is_data(other):
            result = _fused(ufunc, (self, other))
        elif others.may_hold_ours(other):
            if others.outranks_arrays(other):
                theirs = getattr(type(other), reflection, None)
                result = NotImplemented if theirs is None else theirs(other, self)
            elif others.overrides_ufuncs(other):
                return ufunc(self, other)
        if result is NotImplemented and not self._storage.backend.symbolic:
            return run(f"numpy.{ufunc.__name__}", python, (self, other), {})
        return result

    return _method(name, method)


def reflected(name: str) -> Method:
    ufunc, python = _UFUNCS[name], getattr(operator, f"__{name}__", divmod)

    def method(self: Any, other: Any, /) -> Any:
        if not isinstance(self, Handle):
            return run(f"numpy.{ufunc.__name__}", getattr(np.ndarray, f"__r{name}__"), (self, other), {})
        result = _fused(ufunc, (other, self)) if is_data(other) else NotImplemented
        if result is NotImplemented and not self._storage.backend.symbolic:
            return run(f"numpy.{ufunc.__name__}", python, (other, self), {})
        return result

    return _method(f"r{name}", method)


def augmented(name: str) -> Method:
    ufunc, python = _UFUNCS[name], getattr(operator, f"__i{name}__")

    def method(self: Any, other: Any, /) -> Any:
        if not isinstance(self, Handle):
            return run(f"numpy.{ufunc.__name__}", getattr(np.ndarray, f"__i{name}__"), (self, other), {})
        if stands_for_scalar(self):
            return getattr(operator, f"__{name}__")(self, other)
        result = _fused(ufunc, (self, other), self) if is_data(other) else NotImplemented
        if result is NotImplemented and not self._storage.backend.symbolic:
            return run(f"numpy.{ufunc.__name__}", python, (self, other), {})
        return result

    return _method(f"i{name}", method)


def arithmetic(name: str) -> tuple[Method, Method, Method]:
    return forward(name), reflected(name), augmented(name)
