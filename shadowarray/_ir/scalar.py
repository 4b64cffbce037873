"""The scalar language that ops and reducers are written in.

Arithmetic on a `Value` computes nothing: it builds an expression of primitives, which `program.trace`
lists for a compiler. Values have register dtypes only (bool, the integers, float32 and float64), both
operands of a primitive have the same dtype, and a Python number takes the dtype of the value beside it.

| primitive | dtypes | meaning |
| --- | --- | --- |
| add, sub, mul | numbers | IEEE, or wrapping |
| div, sqrt, fma | floats | correctly rounded |
| neg, abs | floats | change the sign bit alone |
| floor, ceil, trunc, rint | floats | keep the sign of zero; rint ties to even |
| quot | integers | truncating; the divisor is never 0, nor -1 under the least value |
| mulhi | uint32, uint64 | the high half of the product |
| and, or, xor | bool, integers | bitwise |
| shl, shr | integers | the count is below the width; shr follows the dtype's sign |
| eq, ne, lt, le | any | with a NaN, only ne holds |
| select | any | `args[1] if args[0] else args[2]` |
| lookup | uint64 | the float64 that its four low bits pick from the 16 in `attr` |
| convert | any but to bool | rounds to nearest; a float truncates to an integer, unspecified if out of range |
| bitcast | same size | reinterprets |
| from_float16, to_float16 | uint16, float32 | converts float16 bits; rounds to nearest even |
| const | any | `attr` holds the bits |
| input | any | argument number `attr` of the program |
| rarely, loop, result | | see `program.rarely` and `program.loop` |
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from . import dtypes
from .dtypes import DType, bool_

TABLE_BITS = 4
TABLE_SIZE = 1 << TABLE_BITS


class Value:
    """A scalar expression: a primitive applied to other values."""

    __slots__ = ("args", "attr", "dtype", "op")
    __array_ufunc__ = None  # A NumPy scalar on the left defers to us.
    __hash__ = object.__hash__

    def __init__(self, op: str, dtype: DType, args: tuple[Value, ...] = (), attr: Hashable = None) -> None:
        self.op = op
        self.dtype = dtype
        self.args = args
        self.attr = attr

    def like(self, other: Operand) -> Value:
        """`other` as a value of this dtype."""
        if not isinstance(other, Value):
            return constant(other, self.dtype)
        if other.dtype != self.dtype:
            raise TypeError(f"primitives do not promote: got {self.dtype} and {other.dtype}")
        return other

    def _binary(self, op: str, other: Operand, kinds: str, dtype: DType | None = None) -> Value:
        if self.dtype.kind not in kinds:
            raise TypeError(f"the primitive {op} does not take {self.dtype}")
        return Value(op, self.dtype if dtype is None else dtype, (self, self.like(other)))

    def _of_float(self, op: str) -> Value:
        if self.dtype.kind != "f":
            raise TypeError(f"the primitive {op} does not take {self.dtype}")
        return Value(op, self.dtype, (self,))

    def __add__(self, other: Operand) -> Value:
        return self._binary("add", other, "iuf")

    def __sub__(self, other: Operand) -> Value:
        return self._binary("sub", other, "iuf")

    def __mul__(self, other: Operand) -> Value:
        return self._binary("mul", other, "iuf")

    def __truediv__(self, other: Operand) -> Value:
        return self._binary("div", other, "f")

    def __and__(self, other: Operand) -> Value:
        return self._binary("and", other, "biu")

    def __or__(self, other: Operand) -> Value:
        return self._binary("or", other, "biu")

    def __xor__(self, other: Operand) -> Value:
        return self._binary("xor", other, "biu")

    def __lshift__(self, other: Operand) -> Value:
        return self._binary("shl", other, "iu")

    def __rshift__(self, other: Operand) -> Value:
        return self._binary("shr", other, "iu")

    def __radd__(self, other: float) -> Value:
        return self.like(other) + self

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rmul__(self, other: float) -> Value:
        return self.like(other) * self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._binary("eq", other, "biuf", bool_)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._binary("ne", other, "biuf", bool_)

    def __lt__(self, other: Operand) -> Value:
        return ~self & other if self.dtype == bool_ else self._binary("lt", other, "iuf", bool_)

    def __le__(self, other: Operand) -> Value:
        return ~self | other if self.dtype == bool_ else self._binary("le", other, "iuf", bool_)

    def __gt__(self, other: Operand) -> Value:
        return self.like(other) < self

    def __ge__(self, other: Operand) -> Value:
        return self.like(other) <= self

    def __neg__(self) -> Value:
        return self._of_float("neg") if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Value:
        if self.dtype.kind == "f":
            return self._of_float("abs")
        return select(self < 0, -self, self) if self.dtype.kind == "i" else self

    def __invert__(self) -> Value:
        return self ^ (True if self.dtype == bool_ else -1)

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth value; choose between values with select")

    def sqrt(self) -> Value:
        return self._of_float("sqrt")

    def floor(self) -> Value:
        return self._of_float("floor")

    def ceil(self) -> Value:
        return self._of_float("ceil")

    def trunc(self) -> Value:
        return self._of_float("trunc")

    def rint(self) -> Value:
        return self._of_float("rint")

    def quot(self, divisor: Operand) -> Value:
        return self._binary("quot", divisor, "iu")

    def mulhi(self, other: Operand) -> Value:
        return self._binary("mulhi", other, "u")

    def to(self, dtype: DType) -> Value:
        """The raw conversion. `casts.cast` has the rules that users see."""
        if dtype == self.dtype:
            return self
        return self != 0 if dtype == bool_ else Value("convert", dtype, (self,))

    def bitcast(self, dtype: DType) -> Value:
        if dtype.itemsize != self.dtype.itemsize:
            raise TypeError(f"cannot reinterpret {self.dtype} as {dtype}")
        source = self.args[0] if self.op == "bitcast" else self
        return source if dtype == source.dtype else Value("bitcast", dtype, (source,))

    def bits(self) -> Value:
        """The bits, as a signed integer."""
        return self.bitcast(dtypes.SIGNED_OF_SIZE[self.dtype.itemsize])

    def unsigned(self) -> Value:
        """The bits, as an unsigned integer."""
        return self.bitcast(dtypes.UNSIGNED_OF_SIZE[self.dtype.itemsize])


class Complex(NamedTuple):
    """A complex number in registers."""

    re: Value
    im: Value


Operand: TypeAlias = Value | float
# One array element in registers. A half is a float32 that its dtype can represent.
Element: TypeAlias = Value | Complex


def constant(number: float, dtype: DType) -> Value:
    """A number rounded to a float dtype, or wrapped into an integer one."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            bits = int(np.array(number, dtype).view(dtypes.UNSIGNED_OF_SIZE[dtype.itemsize]))
    elif number != int(number):
        raise TypeError(f"{number} is no {dtype}")
    else:
        bits = int(number) % (1 << 8 * dtype.itemsize)
    return Value("const", dtype, attr=bits)


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """One of two values, of which at least one is not a Python number. Both are computed."""
    typed = if_true if isinstance(if_true, Value) else if_false
    if not isinstance(typed, Value) or condition.dtype != bool_:
        raise TypeError("select takes a bool condition and at least one traced value")
    return Value("select", typed.dtype, (condition, typed.like(if_true), typed.like(if_false)))


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """`a * b + c`, rounded once."""
    typed = next(operand for operand in (a, b, c) if isinstance(operand, Value))
    return Value("fma", typed.dtype, (typed.like(a), typed.like(b), typed.like(c)))


def lookup(table: Sequence[float], index: Value) -> Value:
    """`table[index % 16]` as a float64. A table of this size fits in two vector registers."""
    if len(table) != TABLE_SIZE or index.dtype != dtypes.uint64:
        raise TypeError(f"lookup takes {TABLE_SIZE} numbers and a uint64")
    return Value("lookup", dtypes.float64, (index,), tuple(table))


def parts(element: Element) -> tuple[Value, ...]:
    return tuple(element) if isinstance(element, Complex) else (element,)


def from_parts(values: tuple[Value, ...]) -> Element:
    return Complex(*values) if len(values) == 2 else values[0]


def register_dtypes(dtype: DType) -> tuple[DType, ...]:
    """The registers that hold one element of an array dtype."""
    if dtype in dtypes.COMPONENT:
        return (dtypes.COMPONENT[dtype],) * 2
    return (dtypes.float32 if dtype in dtypes.HALVES else dtype,)
