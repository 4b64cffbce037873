"""Running integer code once, to get a formula that gives its results for other sizes.

A `Size` stands in for an int. Arithmetic on it is written to a tape, and each comparison leaves a guard that it
come out the same way. Where all guards hold, the code would take the same branches, so the formula is exact. Only
a lookup that misses leaves no guard: code must stay right if it takes two equal sizes for different ones.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from .._ir.kernel import LITERALS

# The native core numbers them alike. From LESS on they are guards, whose results must be true.
ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, AT_LEAST, EQUAL, UNEQUAL = range(8)
_FUNCTIONS: list[Callable[[Any, Any], Any]] = [
    operator.add, operator.sub, operator.mul, operator.floordiv, operator.lt, operator.ge, operator.eq, operator.ne,
]  # fmt: skip


class Formula(NamedTuple):
    """Registers hold the inputs, the constants, and then the result of each `(operation, register, register)`."""

    constants: list[int]
    code: list[tuple[int, int, int]]
    outputs: list[int]

    def __call__(self, inputs: Sequence[int]) -> list[int] | None:
        """The outputs, or None if a guard fails. The inputs may be traced themselves."""
        values = [*inputs, *self.constants]
        for operation, a, b in self.code:
            values.append(value := _FUNCTIONS[operation](values[a], values[b]))
            if operation >= LESS and not value:
                return None
        return [values[register] for register in self.outputs]


class Tape:
    """A trace from some inputs, which must be distinct and none of them a literal, here and in every use."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self.inputs: list[Any] = [Size(self, value, at) for at, value in enumerate(numbers)]
        # By `(operation, operand, operand)`. An operand is a size's number, or a constant in a tuple.
        self._steps: dict[tuple[int, Any, Any], Size] = {}
        self.fits_64_bits = True

    def record(self, operation: int, a: Any, b: Any, value: int) -> Size:
        key = operation, _operand(a), _operand(b)
        if (size := self._steps.get(key)) is None:
            size = self._steps[key] = Size(self, value, len(self.inputs) + len(self._steps))
            self.fits_64_bits &= max(abs(value), abs(value_of(a)), abs(value_of(b))) < 1 << 63
        return size

    def formula(self, outputs: Iterable[int]) -> Formula:
        """End the trace. A size that has leaked out of it raises on its next use."""
        wanted = list(map(_operand, outputs))
        needed, kept = set(wanted), []
        for key, size in reversed(self._steps.items()):
            if key[0] >= LESS or size.number in needed:
                needed.update(key[1:])
                kept.append((size.number, key))
        constants = sorted(each for each in needed if type(each) is tuple)
        names = [*range(len(self.inputs)), *constants, *(number for number, _ in reversed(kept))]
        register = {name: at for at, name in enumerate(names)}
        for size in (*self.inputs, *self._steps.values()):
            del size.value, size.tape
        code = [(operation, register[a], register[b]) for _, (operation, a, b) in reversed(kept)]
        return Formula([value for (value,) in constants], code, [register[each] for each in wanted])


def _operand(number: Any) -> Any:
    return number.number if type(number) is Size else (int(number),)


def value_of(number: Any) -> Any:
    return number.value if type(number) is Size else number


def _arithmetic(operation: int, a: Any, b: Any) -> Any:
    if type(b) is not Size:
        if b == (0 if operation <= SUBTRACT else 1):
            return a
        if b == 0 and operation == MULTIPLY:
            return 0
    elif type(a) is not Size:
        if a == 0 and operation >= MULTIPLY:
            return 0
    elif a is b and operation in (SUBTRACT, DIVIDE):
        return _FUNCTIONS[operation](a.value, a.value)
    elif operation in (ADD, MULTIPLY) and a.number > b.number:
        a, b = b, a
    tape = (a if type(a) is Size else b).tape
    return tape.record(operation, a, b, _FUNCTIONS[operation](value_of(a), value_of(b)))


def _is_less(a: Any, b: Any) -> bool:
    answer: bool = value_of(a) < value_of(b)
    # The only floats that sizes meet are infinities.
    if a is not b and float not in (type(a), type(b)):
        (a if type(a) is Size else b).tape.record(LESS if answer else AT_LEAST, a, b, 1)
    return answer


class Size:
    __slots__ = ("number", "tape", "value")

    def __init__(self, tape: Tape, value: int, number: int) -> None:
        self.tape = tape
        self.value = value
        self.number = number

    def __add__(self, other: Any) -> Any:
        return _arithmetic(ADD, self, other)

    def __mul__(self, other: Any) -> Any:
        return _arithmetic(MULTIPLY, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return _arithmetic(SUBTRACT, self, other)

    def __rsub__(self, other: Any) -> Any:
        return _arithmetic(SUBTRACT, other, self)

    def __floordiv__(self, other: Any) -> Any:
        return _arithmetic(DIVIDE, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _arithmetic(DIVIDE, other, self)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __neg__(self) -> Any:
        return 0 - self

    def __abs__(self) -> Any:
        return -self if self < 0 else self

    def __lshift__(self, bits: int) -> Any:
        return self * (1 << bits)

    def __rshift__(self, bits: int) -> Any:
        return self // (1 << bits)

    def __lt__(self, other: Any) -> bool:
        return _is_less(self, other)

    def __gt__(self, other: Any) -> bool:
        return _is_less(other, self)

    def __le__(self, other: Any) -> bool:
        return not _is_less(other, self)

    def __ge__(self, other: Any) -> bool:
        return not _is_less(self, other)

    def __eq__(self, other: Any) -> bool:
        if other is self or not isinstance(other, Size | int):
            return other is self
        inputs = len(self.tape.inputs)
        if self.number < inputs and (other.number < inputs if type(other) is Size else other in LITERALS):
            return False
        answer: bool = self.value == value_of(other)
        self.tape.record(EQUAL if answer else UNEQUAL, self, other, 1)
        return answer

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        self.tape.record(EQUAL, self, self.value, 1)
        return self.value

    def bit_length(self) -> int:
        bits = self.value.bit_length()
        self.tape.record(AT_LEAST, self, 1 << bits >> 1, 1)
        self.tape.record(LESS, self, 1 << bits, 1)
        return bits
