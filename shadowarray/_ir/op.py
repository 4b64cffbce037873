"""The record that holds everything known about an elementwise operation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cached_property
from typing import Any

from . import casts, dtypes
from .dtypes import KIND, DType
from .scalar import Element, Value


class Cost(IntEnum):
    """Rough time per element, in additions. The planner weighs storing against recomputing by it."""

    FREE = 0
    CHEAP = 1
    MEDIUM = 3
    HEAVY = 12


class Widen(Enum):
    """What becomes of operands of a kind that the op is not written for. All follow NumPy."""

    NEVER = "they are refused"
    BOOL_TO_INT8 = "bool becomes int8"
    TO_FLOAT = "bool and integers become the smallest float that holds them"
    TO_FLOAT64 = "bool and integers become float64"
    TO_BOOL = "everything becomes bool"


class Gives(Enum):
    """The result's dtype, from that of the operands."""

    SAME = "the same"
    BOOL = "bool"
    REAL = "the component of a complex dtype"


# Every op by name. Kernels hold the ops themselves; this is for tests and the accuracy table.
OPS: dict[str, Op] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """An elementwise operation.

    Attributes
    ----------
    expand
        The implementation in primitives, for each string of dtype kinds that the op is written for.
        Halves arrive as float32, and the result is rounded for them.
    numpy
        NumPy's routine, for `SHADOWARRAY_FUSION=off`. Without one, `expand` is interpreted.
    numpy_exact
        The kinds for which that routine gives the bits of `expand`, so that small arrays may use it.
    numpy_wrong
        The kinds for which that routine breaks the standard or our rules, and is never used.
    rounds
        False when the result of half operands is always a half already.
    max_ulp, complex_max_ulp, why
        The error bounds (the complex one normwise), and the reason for any above 2.
    nearly_rounded
        Whether float64 results are within 1 ULP, and correctly rounded for 99% of random arguments.
    derivative
        For each operand, its gradient from the result's, or None if the result is flat in it. A rule takes the
        functions of `_autodiff/vocabulary.py`, the result's gradient, and then by name the values that it needs:
        the operands `x` or `a`, and `b`, and the result `y`. One of two operands may be a Python number. A rule
        that takes values is wrapped as `conj(rule(conj(g)))`, so a holomorphic function needs no other.
    """

    name: str
    arity: int
    expand: Mapping[str, Callable[..., Element]]
    numpy: Callable[..., Any] | None = None
    numpy_exact: str = ""
    numpy_wrong: str = ""
    widen: Widen = Widen.NEVER
    gives: Gives = Gives.SAME
    cost: Cost = Cost.CHEAP
    rounds: bool = True
    max_ulp: float = 0
    complex_max_ulp: float = 0
    why: str = ""
    nearly_rounded: bool = False
    derivative: Sequence[Callable[..., Any] | None] = ()

    def __post_init__(self) -> None:
        if OPS.setdefault(self.name, self) is not self:
            raise ValueError(f"there is an op named {self.name} already")

    @cached_property
    def signatures(self) -> dict[DType, tuple[DType, DType]]:
        """From the operands' promoted dtype to the dtype they are cast to, and that of the result."""
        return dtypes.table(self._signature)

    def _signature(self, dtype: DType) -> tuple[DType, DType] | None:
        operand = dtype if self._is_written_for(dtype) else self._widened(dtype)
        return (operand, self._result_of(operand)) if self._is_written_for(operand) else None

    def _is_written_for(self, dtype: DType) -> bool:
        return any(KIND[dtype] in kinds for kinds in self.expand)

    def _widened(self, dtype: DType) -> DType:
        if self.widen is Widen.TO_BOOL:
            return dtypes.bool_
        if self.widen is Widen.BOOL_TO_INT8:
            return dtypes.promote(dtype, dtypes.int8) if KIND[dtype] == "b" else dtype
        if self.widen is Widen.NEVER or KIND[dtype] not in "biu":
            return dtype
        return dtypes.float64 if self.widen is Widen.TO_FLOAT64 else dtypes.promote(dtype, dtypes.float16)

    def _result_of(self, operand: DType) -> DType:
        if self.gives is Gives.BOOL:
            return dtypes.bool_
        return dtypes.COMPONENT.get(operand, operand) if self.gives is Gives.REAL else operand

    def apply(self, elements: Sequence[Element], operand_dtype: DType, result_dtype: DType) -> Element:
        """The op in primitives. Where operands differ in dtype, the last one's picks the implementation."""
        if self is CAST:
            same = operand_dtype == result_dtype
            return elements[0] if same else casts.cast(elements[0], result_dtype)
        kind = KIND[operand_dtype]
        result = next(function for kinds, function in self.expand.items() if kind in kinds)(*elements)
        if self.rounds and result_dtype in dtypes.HALVES and isinstance(result, Value):
            is_basic = result.op in ("add", "sub", "mul", "div")
            of_halves = is_basic and all(any(arg is each for each in elements) for arg in result.args)
            return casts.round_to_half(result, result_dtype, of_halves=of_halves)
        return result

    def __repr__(self) -> str:
        return self.name


def passed_on(xp: Any, g: Any) -> Any:
    """The derivative of a result that follows an operand one for one."""
    return g


# Converts to the result's dtype, which the caller chooses. Between equal dtypes it is a copy.
CAST = Op("astype", 1, {}, cost=Cost.FREE, derivative=[passed_on])
