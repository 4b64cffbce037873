"""What the translator knows of a value: its kind, which is fixed in the code, and the registers that hold the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._backends.cpu.builder import Register, scalar_type
from .._ir import dtypes
from .._ir.dtypes import DType
from .._ir.scalar import register_dtypes

_NUMPYS = [np.dtype(name) for name in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()]  # noqa: SIM905
# A `str` is one character, as its code.
DTYPES: dict[type, DType] = {
    **{cls: dtypes.CANONICAL[np.dtype(cls)] for cls in (bool, float, complex)},
    **dict.fromkeys((int, str), dtypes.int64),
    **{dtype.type: dtypes.CANONICAL[dtype] for dtype in _NUMPYS},
}


class Unsupported(Exception):
    """A statement is left to Python. The message says what in it is to blame."""


class Number(NamedTuple):
    """One of Python's or NumPy's scalars."""

    cls: type

    @property
    def dtype(self) -> DType:
        return DTYPES[self.cls]

    @property
    def is_pythons(self) -> bool:
        return not issubclass(self.cls, np.generic)

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(map(scalar_type, register_dtypes(self.dtype)))


class Strided(NamedTuple):
    """An array. Its registers are its address, its owner, its serial number, its shape, and its strides in bytes.

    The owner is the number of an input, or the address of an array that the loop made. An array that is no view has
    its owner as its serial number, and each view has a negative one of its own, so that identity can be restored.

    Attributes
    ----------
    ones
        For each axis, whether it is known to have length 1. Only those broadcast.
    is_dense
        Whether the last axis is known to have no gaps.
    """

    dtype: DType
    ones: tuple[bool, ...]
    is_dense: bool
    is_writable: bool = True
    is_ours: bool = True

    @property
    def types(self) -> tuple[str, ...]:
        return ("i64",) * (3 + 2 * len(self.ones))


class Tuple(NamedTuple):
    parts: tuple[Kind, ...]

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(each for part in self.parts for each in part.types)


class Held(NamedTuple):
    """The object that is the input of this number, such as a module, a function or `self`."""

    number: int

    @property
    def types(self) -> tuple[str, ...]:
        return ()


class Boxed(NamedTuple):
    """A list, a tuple, a string or an instance, by its address. `items` are the kinds that were seen in it."""

    cls: type
    items: tuple[Kind, ...] = ()

    @property
    def types(self) -> tuple[str, ...]:
        return ("ptr",)


Kind = Number | Strided | Tuple | Held | Boxed
BOOL, INT, FLOAT, COMPLEX, CHARACTER = map(Number, (bool, int, float, complex, str))


class Value(NamedTuple):
    """`known` is a literal's value. For an array it has the likely length of each axis, or 1."""

    kind: Any
    texts: tuple[str, ...] = ()
    known: Any = None

    @property
    def registers(self) -> list[Register]:
        return list(map(Register, self.texts, register_dtypes(self.kind.dtype)))

    @property
    def shape(self) -> tuple[str, ...]:
        return self.texts[3 : 3 + len(self.kind.ones)]

    @property
    def strides(self) -> tuple[str, ...]:
        return self.texts[3 + len(self.kind.ones) :]


class Either(NamedTuple):
    """A value whose kind is known only when the code runs: that of the option with this tag."""

    tag: str
    options: list[Value]
    kind: None = None


class Items(NamedTuple):
    """A tuple or list display that has not been stored yet."""

    values: list[Any]
    is_list: bool = False
    kind: None = None


class Lazy(NamedTuple):
    """Elementwise work on arrays, which its consumer does in its own loop.

    `element` emits one vector of it, given the lanes and a function that loads a vector from one of `leaves`.
    """

    dtype: DType
    ones: tuple[bool, ...]
    shape: tuple[str, ...]
    leaves: list[Value]
    element: Callable[..., list[Register]]
    stored: Callable[[Lazy], Value]
    is_gather: bool = False
    kind: None = None


def number(cls: type, registers: Iterable[Register | str]) -> Value:
    return Value(Number(cls), tuple(each if isinstance(each, str) else each.text for each in registers))


def integer(text: str | int) -> Value:
    return Value(INT, (str(text),))


def is_array(value: Any) -> bool:
    return isinstance(value, Lazy) or isinstance(value.kind, Strided)


def items_of(value: Any) -> list[Any] | None:
    """The parts of a tuple or a display."""
    if isinstance(value, Items):
        return value.values
    if not isinstance(value.kind, Tuple):
        return None
    texts = iter(value.texts)
    return [Value(part, tuple(next(texts) for _ in part.types)) for part in value.kind.parts]


def merged(*groups: Iterable[Any]) -> tuple[Any, ...]:
    """A union whose order is the same in every process, since the code's text is its key on disk."""
    return tuple(dict.fromkeys(each for group in groups for each in group))
