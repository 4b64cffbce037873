"""From a lowered loop nest to a `Launch`: its loops become four axes, and its numbers become parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._backends.base import Limits
from .._ir import dtypes
from .._ir.divisor import magic_and_shift
from .._ir.dtypes import DType
from .._ir.index import ZERO, IndexSpace, Linear, combine, substitute
from .._ir.kernel import LITERALS, Access, Kernel, Launch, Param, Step
from .._ir.layout import dense_strides
from .._ir.program import inputs_first
from .._ir.reduction import Order, Walk

# Leaves room for a tile that overhangs the last element.
_INT32_LIMIT = (1 << 31) - (1 << 24)
# A longer row is worth a loop of its own, outside which its guards are tested once.
_FEWEST_GUARDED_COLUMNS = 32


class Term:
    """A `Step` in the making. A load or an index has a `form` in place of strides."""

    __slots__ = ("args", "attr", "dtype", "form", "kind")

    def __init__(
        self, kind: str, dtype: DType, args: Sequence[Term] = (), attr: Any = None, form: Linear | None = None
    ) -> None:
        self.dtype = dtype
        self.set(kind, args, attr, form)

    def set(self, kind: str, args: Sequence[Term], attr: Any = None, form: Linear | None = None) -> None:
        self.kind = kind
        self.args = args
        self.attr = attr
        self.form = form


class Nest(NamedTuple):
    """Loop variables, outermost first, and each output's entry, address and value.

    `across` is the kept variable that an inner reduction's inputs are dense along, if they are transposed.
    """

    space: IndexSpace
    kept: list[Linear]
    reduced: list[Linear]
    order: Order | None
    stores: list[tuple[int, Linear, Term]]
    across: int | None


def build_launch(nest: Nest, limits: Limits) -> tuple[Launch, tuple[int, ...]]:
    """The launch, and the entry behind each of its arguments."""
    space = nest.space
    lookups = [atom.lookup for atom in space.atoms if isinstance(atom.lookup, Term)]
    terms = inputs_first([*(value for _, _, value in nest.stores), *lookups], lambda term: term.args)
    groups, transposes = _group_variables(nest, terms, limits)
    return _Builder(nest, terms, groups).build(transposes)


def _are_linear(nest: Nest, terms: list[Term], outer: int, inner: int) -> bool:
    """Whether two variables can become one, with no division to recover them."""
    atoms = nest.space.atoms
    forms = [form for _, form, _ in nest.stores] + [term.form for term in terms if term.form is not None]
    forms += [atom.numerator for atom in atoms if atom.numerator is not None]
    return all(form.coefficient(outer) == form.coefficient(inner) * atoms[inner].size for form in forms)


def _spread_guards(nest: Nest, terms: list[Term], row: int, columns: list[int]) -> None:
    """Have the guards on a row count its columns too, if then the two can become one axis.

    For a pixel `j` with the channel `c` of 3, `0 <= j < n` holds just where `0 <= 3 * j + c < 3 * n` does.
    """
    guards = {
        term: form
        for term in terms
        if term.kind == "guard" and (form := term.args[0].form) and abs(form.coefficient(row)) == 1
        if not any(map(form.coefficient, columns))
    }
    indices = {guard.args[0] for guard in guards}
    if not guards or not _are_linear(nest, [term for term in terms if term not in indices], row, columns[0]):
        return
    sizes = tuple([nest.space.atoms[atom].size for atom in columns])
    column = combine([Linear(0, ((atom, 1),)) for atom in columns], dense_strides(sizes))
    width = math.prod(sizes)
    for guard, form in guards.items():
        sign = form.coefficient(row)
        guard.args[0].form = combine((form, column), (width, sign), 0 if sign > 0 else width - 1)
        guard.attr *= width


def _group_variables(nest: Nest, terms: list[Term], limits: Limits) -> tuple[list[list[int]], bool]:
    """The variables that make up each of the four axes, outermost first, and whether an input is transposed."""
    atoms = nest.space.atoms
    walk = Walk.NONE if nest.order is None else nest.order.walk
    loads = [term.form for term in terms if term.kind == "load" and term.form is not None]
    guide = nest.stores[0][1]
    if walk is Walk.OUTER and loads:
        guide = max(loads, key=lambda form: len(form.terms))
    rows = [variable.terms[0][0] for variable in nest.kept]
    rows.sort(key=lambda atom: -(abs(guide.coefficient(atom)) or math.inf))
    columns = [rows.pop(-1 if nest.across is None else rows.index(nest.across))] if rows else []
    # Where lanes do not run along columns, or would lose their locality, short columns are left alone.
    fewest = 0 if walk in (Walk.INNER, Walk.OUTER) else limits.fewest_columns
    while rows:
        width = math.prod(atoms[atom].size for atom in columns)
        if walk is Walk.NONE and width < _FEWEST_GUARDED_COLUMNS:
            _spread_guards(nest, terms, rows[-1], columns)
        if not _are_linear(nest, terms, rows[-1], columns[0]) and width >= fewest:
            break
        columns.insert(0, rows.pop())

    dense = [
        atom
        for form in loads
        for atom in rows
        if walk is Walk.NONE and abs(form.coefficient(atom)) == 1 and abs(form.coefficient(columns[-1])) > 1
    ]
    if dense:
        rows.append(rows.pop(rows.index(dense[0])))

    runs = [variable.terms[0][0] for variable in nest.reduced]
    elements: list[int] = []
    while nest.order is not None and math.prod(atoms[atom].size for atom in elements) < nest.order.inner:
        elements.insert(0, runs.pop())
    return [rows, columns, runs, elements], bool(dense) or nest.across is not None


def _resolved(term: Term) -> Term:
    while term.kind == "alias":
        term = term.args[0]
    return term


class _Builder:
    def __init__(self, nest: Nest, terms: list[Term], groups: list[list[int]]) -> None:
        self.nest = nest
        self.space = IndexSpace()
        old = nest.space.atoms
        self.sizes = [math.prod(old[atom].size for atom in group) for group in groups]
        axes = [self.space.variable(size) for size in self.sizes]
        self.axis_atoms = [axis.terms[0][0] if axis != ZERO else -1 for axis in axes]
        replacements: dict[int, Linear] = {}
        for group, axis in zip(groups, axes):
            replacements.update(
                zip(group, self.space.unravel(axis, tuple([old[atom].size for atom in group])))
            )
        for number, atom in enumerate(old):
            if atom.numerator is not None:
                replacements[number] = self.space.quotient(
                    substitute(atom.numerator, replacements), atom.divisor
                )
            elif atom.lookup is not None:
                replacements[number] = self.space.lookup(atom.lookup, atom.size)

        self.atom_terms: dict[int, Term] = {}
        for number, atom in enumerate(self.space.atoms):
            if atom.numerator is not None:
                numerator = self.index_term(atom.numerator)
                self.atom_terms[number] = Term("divide", dtypes.int64, [numerator], atom.divisor)
            elif isinstance(atom.lookup, Term):
                self.atom_terms[number] = Term("wrap", dtypes.int64, [atom.lookup], atom.size)
        self.extras: dict[Linear, list[Term]] = {}
        for term in terms:
            if term.form is not None:
                term.form = substitute(term.form, replacements)
                if term.kind == "load":
                    term.attr = term.attr, bool(self.extra(term.form)), bool(term.args)
                    term.args = [*self.extra(term.form), *term.args]
                else:
                    term.args = self.index_term(term.form).args
        self.stores = [(at, substitute(form, replacements), value) for at, form, value in nest.stores]
        self.params: list[int] = []
        self.shared_strides: dict[tuple[int, ...], tuple[int | Param, ...]] = {}

    def computed(self, form: Linear) -> Linear:
        """The part of a form that is not linear in the four axes."""
        return Linear(0, tuple([term for term in form.terms if term[0] not in self.axis_atoms]))

    def index_term(self, form: Linear) -> Term:
        args = [self.atom_terms[atom] for atom, _ in self.computed(form).terms]
        return Term("index", dtypes.int64, args, form=form)

    def extra(self, form: Linear) -> list[Term]:
        part = self.computed(form)
        return self.extras.setdefault(part, [self.index_term(part)] if part.terms else [])

    def param(self, number: int, literals: tuple[int, ...] = ()) -> int | Param:
        if number in literals:
            return literals[literals.index(number)]
        self.params.append(number)
        return Param(len(self.params) - 1)

    def strides(self, form: Linear) -> tuple[int | Param, ...]:
        """Arrays of one layout share their parameters, and so their address arithmetic."""
        numbers = tuple([form.coefficient(atom) for atom in self.axis_atoms])
        if numbers not in self.shared_strides:
            self.shared_strides[numbers] = tuple([self.param(number, LITERALS) for number in numbers])
        return self.shared_strides[numbers]

    def access(self, buffer: int, dtype: DType, form: Linear) -> Access:
        return Access(buffer, dtype, self.strides(form), self.param(form.offset, (0,)))

    def index_dtype(self, terms: list[Term]) -> DType:
        forms = [term.form for term in terms if term.form is not None] + [form for _, form, _ in self.stores]
        atoms = self.space.atoms
        reaches = [
            abs(form.offset) + sum(abs(c) * atoms[atom].size for atom, c in form.terms) for form in forms
        ]
        reaches += [term.attr for term in terms if term.kind in ("divide", "wrap", "guard")]
        return dtypes.int32 if max(*reaches, math.prod(self.sizes)) < _INT32_LIMIT else dtypes.int64

    def build(self, transposes: bool) -> tuple[Launch, tuple[int, ...]]:
        roots = [term for _, form, value in self.stores for term in (_resolved(value), *self.extra(form))]
        terms = inputs_first(roots, lambda term: [_resolved(arg) for arg in term.args])
        index_dtype = self.index_dtype(terms)
        arguments = {term.attr[0]: term.dtype for term in terms if term.kind == "load"}
        arguments |= {at: value.dtype for at, _, value in self.stores}
        buffers = len(arguments)
        arguments |= {term.attr: term.dtype for term in terms if term.kind == "scalar"}
        slot = {at: number for number, at in enumerate(arguments)}
        position = {term: number for number, term in enumerate(terms)}
        steps = tuple(
            [
                Step(
                    term.kind,
                    index_dtype if term.kind in ("index", "divide", "wrap") else term.dtype,
                    tuple([position[_resolved(arg)] for arg in term.args]),
                    self.attr_of(term, slot, 8 * index_dtype.itemsize),
                )
                for term in terms
            ]
        )
        stores = tuple(
            (
                self.access(slot[at], value.dtype, form),
                position[_resolved(value)],
                next((position[term] for term in self.extra(form)), None),
            )
            for at, form, value in self.stores
        )
        walk = Walk.NONE if self.nest.order is None else self.nest.order.walk
        kernel = Kernel(
            walk, tuple(arguments.values()), buffers, len(self.params), steps, stores, index_dtype, transposes
        )
        rows, columns, runs, elements = self.sizes
        return Launch(kernel, (rows, columns, runs, elements), tuple(self.params)), tuple(arguments)

    def attr_of(self, term: Term, slot: dict[int, int], bits: int) -> Any:
        if term.form is not None and term.kind == "load":
            at, *flags = term.attr
            return self.access(slot[at], term.dtype, term.form), *flags
        if term.form is not None:
            coefficients = tuple([self.param(c, LITERALS) for _, c in self.computed(term.form).terms])
            return self.strides(term.form), coefficients, self.param(term.form.offset, (0,))
        if term.kind == "divide":
            magic, shift = magic_and_shift(term.attr, bits)
            # Parameters are signed.
            return self.param(magic - (magic >> (bits - 1) << bits)), self.param(shift)
        if term.kind in ("wrap", "guard"):
            return self.param(term.attr)
        return slot[term.attr] if term.kind == "scalar" else term.attr
