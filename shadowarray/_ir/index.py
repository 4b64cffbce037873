"""Index maps: positions in arrays as linear forms over loop variables and their quotients."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from .dtypes import Shape
from .layout import dense_strides


class Linear(NamedTuple):
    """`offset + sum(coefficient * atom)`, with `terms` as sorted `(atom, coefficient)` pairs."""

    offset: int
    terms: tuple[tuple[int, int], ...] = ()

    def coefficient(self, atom: int) -> int:
        return next((coefficient for term, coefficient in self.terms if term == atom), 0)


# A position in an array: a form for each axis.
Coordinates: TypeAlias = tuple[Linear, ...]
ZERO = Linear(0)


def combine(forms: Iterable[Linear], weights: Iterable[int], offset: int = 0) -> Linear:
    """`offset + sum(weight * form)`."""
    total: dict[int, int] = {}
    for form, weight in zip(forms, weights):
        offset += weight * form.offset
        for atom, coefficient in form.terms:
            total[atom] = total.get(atom, 0) + weight * coefficient
    return Linear(offset, tuple(sorted(term for term in total.items() if term[1])))


def substitute(form: Linear, replacements: Mapping[int, Linear] | Sequence[Linear]) -> Linear:
    return combine([replacements[atom] for atom, _ in form.terms], [c for _, c in form.terms], form.offset)


def broadcast(coordinates: Coordinates, shape: Shape) -> Coordinates:
    """The position in an operand of this shape that a position in the broadcast result reads."""
    trailing = coordinates[len(coordinates) - len(shape) :]
    return tuple([ZERO if size == 1 else form for form, size in zip(trailing, shape)])


class Atom(NamedTuple):
    """An integer in `[0, size)`: a loop variable, `numerator // divisor`, or one read from an array."""

    size: int
    numerator: Linear | None = None
    divisor: int = 1
    lookup: Hashable = None
    # How many quotients deep it is.
    depth: int = 0

    @property
    def is_variable(self) -> bool:
        return self.numerator is None and self.lookup is None


class IndexSpace:
    """The atoms of one kernel, each numbered after those that it is made from.

    There is no remainder atom: `a % d` is `a - d * (a // d)`. So the quotients that a reshape brings in cancel
    by themselves in the address of any array that is contiguous across the axes concerned.
    """

    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self._numbers: dict[Atom, int] = {}

    def variable(self, size: int) -> Linear:
        if size == 1:
            return ZERO
        self.atoms.append(Atom(size))
        return Linear(0, ((len(self.atoms) - 1, 1),))

    def lookup(self, source: Hashable, size: int) -> Linear:
        return self._derived(Atom(size, lookup=source))

    def _derived(self, atom: Atom) -> Linear:
        number = self._numbers.setdefault(atom, len(self.atoms))
        if number == len(self.atoms):
            self.atoms.append(atom)
        return Linear(0, ((number, 1),))

    def depth(self, forms: Iterable[Linear]) -> int:
        return max((self.atoms[atom].depth for form in forms for atom, _ in form.terms), default=0)

    def bounds(self, form: Linear) -> tuple[int, int]:
        """The least and greatest value that a form can take."""
        reaches = [coefficient * (self.atoms[atom].size - 1) for atom, coefficient in form.terms]
        return form.offset + sum(r for r in reaches if r < 0), form.offset + sum(r for r in reaches if r > 0)

    def quotient(self, form: Linear, divisor: int) -> Linear:
        """`form // divisor`, for a form that is not negative wherever its value is used."""
        whole = [(atom, abs(c) // divisor * (1 if c > 0 else -1)) for atom, c in form.terms]
        multiples = Linear(0, tuple(term for term in whole if term[1]))
        low, high = self.bounds(combine((form, multiples), (1, -divisor)))
        if low // divisor == high // divisor:
            return Linear(low // divisor, multiples.terms)
        return self._derived(
            Atom(max(self.bounds(form)[1], 0) // divisor + 1, form, divisor, depth=self.depth([form]) + 1)
        )

    def unravel(self, flat: Linear, shape: Shape) -> Coordinates:
        """The position of element number `flat` of a C-ordered array."""
        coordinates = []
        above = ZERO
        for size, stride in zip(shape, dense_strides(shape)):
            here = above if size == 1 else self.quotient(flat, stride)
            coordinates.append(combine((here, above), (1, -size)))
            above = here
        return tuple(coordinates)

    def through_view(
        self, position: Coordinates, shape: Shape, strides: Shape, offset: int, base_shape: Shape
    ) -> Coordinates:
        """The position in a C-ordered base that a position in a strided view of it stands for."""
        # Solve in the view's own axes first, whose ranges are exact even where `position` is guarded.
        own = IndexSpace()
        solved = own.unravel(combine([own.variable(size) for size in shape], strides, offset), base_shape)
        if all(atom.is_variable for atom in own.atoms):
            long_axes = [form for form, size in zip(position, shape) if size != 1]
            return tuple(substitute(form, long_axes) for form in solved)
        return self.unravel(combine(position, strides, offset), base_shape)
