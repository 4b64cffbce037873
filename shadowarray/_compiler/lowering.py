"""Inlining the graph under some outputs into one loop nest.

Positions flow down from the outputs: each entry learns where it is read, and passes that on to its inputs
through its index map. An entry that cannot or should not be computed at those positions raises `Cut`.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Container, Sequence

from .._backends.base import Limits
from .._ir import dtypes, ops
from .._ir.dtypes import Shape
from .._ir.index import ZERO, Coordinates, IndexSpace, Linear, broadcast, combine
from .._ir.kinds import APPLY, CONCAT, GATHER, IOTA, LOAD, REDUCE, SCALAR, SCAN, VIEW
from .._ir.layout import dense_strides
from .._ir.op import CAST
from .._ir.program import inputs_first
from .._ir.reduction import Order, Walk
from .loops import Nest, Term, build_launch
from .plan import Cut, Entry, Graph, Lowered

# A value this cheap is recomputed wherever it is read, however often.
_TRIVIAL_COST = 2
# Storing an element and loading it again takes at least as long as this many additions.
_STORING_COST = 4
# Each position that a value is read at is a copy of its code, even where nothing is recomputed.
_MOST_POSITIONS, _MOST_TERMS = 8, 256
_FEWEST_ACROSS = 8
_MOST_NESTED_QUOTIENTS = 3
_BROADCAST = "it is about to be broadcast"


def is_repeated(evaluations: int, size: int) -> bool:
    """Up to one and a half evaluations for each element do not count as recomputing."""
    return 2 * evaluations > 3 * size


def costs_of(graph: Graph, stored: Container[int]) -> list[int]:
    """The work for one element of each entry, from stored values and finished reductions."""
    costs: list[int] = []
    for entry in graph:
        inputs = sum(0 if operand in stored else costs[operand] for operand in set(entry.inputs))
        if entry.kind == REDUCE:
            order = entry.attr[2]
            costs.append(order.inner * (1 + inputs) if order.walk is Walk.UNROLLED else 0)
        else:
            own = entry.attr.cost if entry.kind == APPLY else entry.kind in (CONCAT, GATHER)
            costs.append(0 if entry.kind == SCAN else own + inputs)
    return costs


def lower(
    graph: Graph,
    outputs: tuple[int, ...],
    stored: Container[int],
    costs: Sequence[int],
    target: Shape | None,
    limits: Limits,
) -> Lowered:
    """One kernel for `outputs`, the first of which sets its loops. Other `stored` entries are loaded."""
    return _Lowering(graph, outputs, stored, costs, limits).run(target)


def _long(shape: Shape) -> Shape:
    return tuple([size for size in shape if size != 1])


def _spread(forms: Sequence[Linear], shape: Shape) -> Coordinates:
    """Coordinates for a shape, from forms for its axes that are longer than 1."""
    remaining = iter(forms)
    return tuple([ZERO if size == 1 else next(remaining) for size in shape])


class _Lowering:
    def __init__(
        self,
        graph: Graph,
        outputs: tuple[int, ...],
        stored: Container[int],
        costs: Sequence[int],
        limits: Limits,
    ) -> None:
        self.graph = graph
        self.outputs = outputs
        self.stored = stored
        self.limits = limits
        self.costs = costs
        self.space = IndexSpace()
        self.kept = [self.space.variable(size) for size in _long(graph[outputs[0]].shape)]
        self.reduced: list[Linear] = []
        self.order: Order | None = None
        # The variables of the first reduction's operand, which its siblings share.
        self.operand_frame: list[Linear] = []
        self.reads: dict[int, dict[tuple[Coordinates, Term | None], Term]] = {}
        self.queue: list[int] = []
        self.terms = 0
        self.guards: dict[tuple[Linear, int, Term | None], Term] = {}
        # Each guard's outer one, and the share of that one's positions that it lets through, as a fraction.
        self.guarded_share: dict[Term, tuple[Term | None, int, int]] = {}
        self.passes: dict[Term, int] = {}

    def run(self, target: Shape | None) -> Lowered:
        frames = [list(self.kept)]
        for output in self.outputs:
            if output not in self.reads:
                shape = self.graph[output].shape
                candidates = (*frames, self.kept, self.operand_frame)
                frame = next((each for each in candidates if self.sizes(each) == _long(shape)), None)
                if frame is None:
                    raise Cut(output, "it has other loops")
                self.read(output, _spread(frame, shape), None)
                self.drain()
        stores = [self.store(output, target) for output in self.outputs]
        across = self.dense_across()
        passes = self.count_passes([term for _, _, term in stores], across is not None)
        inlined = {at: self.evaluations(at) for at in self.reads if self.is_inlined(at)}
        for at in sorted(inlined, reverse=True):
            self.check_repeats(at, inlined[at], _BROADCAST)
        _, written, value = stores[0]
        unaligned = frozenset(
            at
            for at, reads in self.reads.items()
            for term in reads.values()
            if term.form != written or term.dtype.itemsize != value.dtype.itemsize
        )
        # This rewrites the terms, so it comes last.
        launch, arguments = build_launch(
            Nest(self.space, self.kept, self.reduced, self.order, stores, across), self.limits
        )
        loads = tuple([at for at in arguments if self.is_loaded(at)])
        return Lowered(launch, passes, self.outputs, loads, arguments, inlined, unaligned)

    def is_loaded(self, at: int) -> bool:
        return self.graph[at].kind == LOAD or (at in self.stored and at not in self.outputs)

    def is_inlined(self, at: int) -> bool:
        return not self.is_loaded(at) and self.graph[at].kind != SCALAR

    def sizes(self, variables: Sequence[Linear]) -> Shape:
        return tuple([self.space.atoms[form.terms[0][0]].size for form in variables])

    def read(self, at: int, position: Coordinates, guard: Term | None) -> Term:
        """The term for an entry at a position, to be filled in when the entry's turn comes."""
        if self.graph[at].kind == SCALAR:
            guard = None
        reads = self.reads.setdefault(at, {})
        if (position, guard) not in reads:
            reads[position, guard] = Term("", self.graph[at].dtype)
            heapq.heappush(self.queue, -at)
        return reads[position, guard]

    def drain(self) -> None:
        """Visit entries last to first, so that each knows all the positions that it is read at."""
        while self.queue:
            at = -heapq.heappop(self.queue)
            reads = self.reads[at]
            fresh = [(key, term) for key, term in reads.items() if not term.kind]
            if fresh and len(reads) > 1 and self.is_inlined(at):
                distinct = sum(self.points(self.variables_in(key[0]), key[1]) for key in reads)
                self.check_repeats(at, distinct, "it is read through several index maps")
                crowded = len(reads) > _MOST_POSITIONS or self.terms > _MOST_TERMS
                if crowded and self.graph[at].kind != VIEW:
                    raise Cut(at, "the kernel would hold too many copies of it")
            self.terms += len(fresh)
            for (position, guard), term in fresh:
                self.fill(at, term, position, guard)

    def variables_in(self, position: Coordinates) -> set[Linear]:
        found: set[Linear] = set()
        atoms = [atom for form in position for atom, _ in form.terms]
        while atoms:
            atom = self.space.atoms[number := atoms.pop()]
            if atom.numerator is not None:
                atoms += [term for term, _ in atom.numerator.terms]
            elif atom.lookup is not None:
                return {*self.kept, *self.reduced}
            else:
                found.add(Linear(0, ((number, 1),)))
        return found

    def points(self, variables: set[Linear] | list[Linear], guard: Term | None) -> int:
        count = math.prod(self.sizes(list(variables)))
        while guard is not None:
            guard, part, whole = self.guarded_share[guard]
            count = -(-count * part // whole)
        return count

    def evaluations(self, at: int) -> int:
        """How many elements of an entry the loops compute: one, one for each row, or one at each point."""
        total = 0
        for position, guard in self.reads[at]:
            variables = self.variables_in(position)
            per_row = variables.isdisjoint(self.reduced)
            total += (
                self.points(self.kept if per_row else self.kept + self.reduced, guard) if variables else 1
            )
        return total

    def check_repeats(self, at: int, evaluations: int, reason: str) -> None:
        entry, cost = self.graph[at], self.costs[at]
        if entry.kind == VIEW or cost <= _TRIVIAL_COST:
            return
        size = math.prod(entry.shape)
        if is_repeated(evaluations, size) and int(cost) * (evaluations - size) > _STORING_COST * size:
            raise Cut(at, reason)

    def store(self, output: int, target: Shape | None) -> tuple[int, Linear, Term]:
        ((position, guard), term), *others = self.reads[output].items()
        forms = [form for form in position if form != ZERO]
        covers = set(forms) in ({*self.kept}, {*self.kept, *self.reduced}) and len(set(forms)) == len(forms)
        if others or guard is not None or not covers or self.sizes(forms) != _long(self.graph[output].shape):
            raise Cut(output, "it is not computed exactly once")
        return (
            output,
            combine(position, dense_strides(self.graph[output].shape) if target is None else target),
            term,
        )

    def fill(self, at: int, term: Term, position: Coordinates, guard: Term | None) -> None:
        entry = self.graph[at]
        inputs = [self.graph[operand] for operand in entry.inputs]
        if self.is_loaded(at):
            strides = entry.attr if entry.kind == LOAD else dense_strides(entry.shape)
            term.set("load", [] if guard is None else [guard], at, combine(position, strides))
        elif entry.kind == SCALAR:
            term.set("scalar", [], at)
        elif entry.kind == IOTA:
            term.set("apply", [Term("index", dtypes.int64, form=combine(position, entry.attr))], CAST)
        elif entry.kind == APPLY:
            operands = [
                self.read(n, broadcast(position, e.shape), guard) for n, e in zip(entry.inputs, inputs)
            ]
            copies = entry.attr is CAST and inputs[0].dtype == entry.dtype
            term.set("alias" if copies else "apply", operands, entry.attr)
        elif entry.kind == VIEW:
            strides, offset = entry.attr
            in_base = self.space.through_view(position, entry.shape, strides, offset, inputs[0].shape)
            if self.space.depth(position) and self.is_unwieldy(in_base, inputs[0]):
                raise Cut(at, "it is read through too many reshapes")
            term.set("alias", [self.read(entry.inputs[0], in_base, guard)])
        elif entry.kind == CONCAT:
            term.set("alias", [self.concatenate(entry, position, guard)])
        elif entry.kind == GATHER:
            term.set("alias", [self.gather(entry, position, guard)])
        elif entry.kind == REDUCE:
            self.reduce(at, term, position, guard)
        else:
            self.scan(at, term, position, guard)

    def is_unwieldy(self, position: Coordinates, entry: Entry) -> bool:
        """Whether a position takes too many divisions, or its address could overflow on the way."""
        reach = max((abs(bound) for form in position for bound in self.space.bounds(form)), default=0)
        return (
            self.space.depth(position) > _MOST_NESTED_QUOTIENTS or reach * math.prod(entry.shape) >= 1 << 56
        )

    def guard(self, form: Linear, limit: int, whole: int, outer: Term | None) -> Term:
        if (form, limit, outer) not in self.guards:
            args = [Term("index", dtypes.int64, form=form), *([] if outer is None else [outer])]
            guard = self.guards[form, limit, outer] = Term("guard", dtypes.bool_, args, limit)
            self.guarded_share[guard] = outer, limit, whole
        return self.guards[form, limit, outer]

    def concatenate(self, entry: Entry, position: Coordinates, outer: Term | None) -> Term:
        axis = entry.attr
        low, high = self.space.bounds(position[axis])
        low, high = (min(max(bound, 0), entry.shape[axis] - 1) for bound in (low, high))
        result = None
        start = 0
        for piece in entry.inputs:
            size = self.graph[piece].shape[axis]
            if start <= high and low < start + size:
                local = combine([position[axis]], [1], -start)
                alone = start <= low and high < start + size
                guard = outer if alone else self.guard(local, size, entry.shape[axis], outer)
                in_piece = (*position[:axis], local if size > 1 else ZERO, *position[axis + 1 :])
                value = self.read(piece, in_piece, guard)
                if result is None or guard is None:
                    result = value
                else:
                    result = Term("apply", entry.dtype, [guard, value, result], ops.WHERE)
            start += size
        assert result is not None
        return result

    def gather(self, entry: Entry, position: Coordinates, guard: Term | None) -> Term:
        source, *indices = entry.inputs
        in_source = []
        for size, axis in zip(self.graph[source].shape, entry.attr):
            if axis is None:
                array = indices.pop(0)
                in_array = broadcast(position, self.graph[array].shape)
                in_source.append(
                    self.space.lookup(self.read(array, in_array, guard), size) if size > 1 else ZERO
                )
            else:
                in_source.append(position[axis])
        return self.read(source, tuple(in_source), guard)

    def reduce(self, at: int, term: Term, position: Coordinates, guard: Term | None) -> None:
        entry = self.graph[at]
        reduction, axes, order, width = entry.attr
        if reduction.ascending is not None and order.axes == tuple(sorted(order.axes)):
            reduction = reduction.ascending
        elements, shape = entry.inputs[:width], self.graph[entry.inputs[0]].shape
        parameters = [self.read(parameter, (), None) for parameter in entry.inputs[width:]]
        used = [form for form, size in zip(position, entry.shape) if size != 1]
        in_operand = list(_spread(used, tuple([1 if axis in axes else n for axis, n in enumerate(shape)])))
        if order.walk is Walk.UNROLLED and not self.joins_as_short_row(at, used, guard):
            terms = []
            count = int(order.inner)
            for number in range(count):
                steps = self.space.unravel(Linear(number), tuple([shape[axis] for axis in order.axes]))
                for axis, step in zip(order.axes, steps):
                    in_operand[axis] = step
                terms += [self.read(element, tuple(in_operand), guard) for element in elements]
            term.set("unrolled", terms + parameters, (reduction, count, width))
            return
        if order.walk is not Walk.UNROLLED:
            self.join_loops(at, order, used, guard)
        for axis, variable in zip(order.axes, self.reduced):
            in_operand[axis] = variable
        self.operand_frame = self.operand_frame or [form for form in in_operand if form != ZERO]
        terms = [self.read(element, tuple(in_operand), None) for element in elements]
        term.set("reduce", terms + parameters, (reduction, width))
        self.passes[term] = at

    def joins_as_short_row(self, at: int, used: list[Linear], guard: Term | None) -> bool:
        """Make a row kernel of a very short reduction that is broadcast back, instead of repeating it."""
        order = self.graph[at].attr[2]
        if not self.limits.sequential_short_rows or order.inner < 2 or not used:
            return False
        if self.order is None and set(used) == set(self.kept):
            return False
        try:
            self.join_loops(at, order._replace(walk=Walk.SHORT), used, guard)
        except Cut:
            return False
        return True

    def join_loops(self, at: int, order: Order, used: list[Linear], guard: Term | None) -> None:
        """Make a reduction's loops the kernel's, or check that they are. `used` indexes its result."""
        entry = self.graph[at]
        shape = self.graph[entry.inputs[0]].shape
        sizes = tuple([shape[axis] for axis in order.axes])
        plain = guard is None and set(used) <= set(self.kept) and len(set(used)) == len(used)
        if not plain or self.sizes(used) != _long(entry.shape):
            raise Cut(at, "it is a reduction, read through an index map or inside another")
        free = [variable for variable in self.kept if variable not in used]
        if self.order is not None:
            if free:
                raise Cut(at, _BROADCAST)
            if (order.walk, order.inner, sizes) != (
                self.order.walk,
                self.order.inner,
                self.sizes(self.reduced),
            ):
                raise Cut(at, "the kernel has another reduction, over other loops")
        elif free:
            ascending = sorted(order.axes)
            fits = self.sizes(free) == tuple([shape[axis] for axis in ascending])
            trails = order.walk is Walk.SHORT or self.kept[-len(free) :] == free
            if not (fits and trails and self.allows_rows(order, math.prod(entry.shape))):
                raise Cut(at, _BROADCAST)
            self.kept = [variable for variable in self.kept if variable in used]
            self.reduced = [free[ascending.index(axis)] for axis in order.axes]
            self.order = order
        else:
            self.reduced = [self.space.variable(size) for size in sizes]
            self.order = order

    def allows_rows(self, order: Order, rows: int) -> bool:
        limits = self.limits
        longest = limits.longest_row if rows >= limits.fewest_long_rows else limits.longest_lone_row
        return order.walk in (Walk.SHORT, Walk.INNER) and order.outer * order.inner <= longest

    def scan(self, at: int, term: Term, position: Coordinates, guard: Term | None) -> None:
        entry = self.graph[at]
        reduction, axis = entry.attr
        forms = [form for form in position if form != ZERO]
        whole = sorted(forms) == sorted(self.kept) and self.sizes(forms) == _long(entry.shape)
        if self.order is not None or guard is not None or not whole:
            raise Cut(at, "it is a scan, read through an index map or beside another loop")
        self.kept = [variable for variable in self.kept if variable != position[axis]]
        self.reduced = [position[axis]]
        self.order = Order(Walk.SCAN, (axis,), 1, entry.shape[axis])
        term.set("scan", [self.read(entry.inputs[0], position, None)], (reduction, 1))

    def dense_across(self) -> int | None:
        """The kept variable along which most inputs of an inner reduction are dense, as after a transpose."""
        if self.order is None or self.order.walk is not Walk.INNER or not self.limits.turns_reductions:
            return None
        element = self.reduced[-1].terms[0][0]
        wide = [
            form.terms[0][0] for form, size in zip(self.kept, self.sizes(self.kept)) if size >= _FEWEST_ACROSS
        ]
        forms = [term.form for reads in self.reads.values() for term in reads.values() if term.kind == "load"]
        votes = [
            next((atom for atom in (element, *wide) if abs(form.coefficient(atom)) == 1), element)
            for form in forms
            if form is not None and form.coefficient(element) and len(form.terms) > 1
        ]
        winner = max([element, *wide], key=votes.count)
        return None if winner == element else winner

    def count_passes(self, values: list[Term], is_transposed: bool) -> int:
        """The trips over the reduced loops. More than one takes a row kernel."""
        if self.order is None or self.order.walk is Walk.SCAN:
            return 1
        stage: dict[Term, int] = {}
        for term in inputs_first(values, self.inputs_of):
            stage[term] = max((stage[arg] for arg in self.inputs_of(term)), default=0) + (
                term.kind == "reduce"
            )
        per_element = [
            not self.variables_in(next(iter(self.reads[output]))[0]).isdisjoint(self.reduced)
            for output in self.outputs
        ]
        count = max(stage[value] + extra for value, extra in zip(values, per_element))
        if count > 1 and (
            is_transposed or not self.allows_rows(self.order, math.prod(self.sizes(self.kept)))
        ):
            raise Cut(min(at for term, at in self.passes.items() if stage.get(term) == 1), _BROADCAST)
        if is_transposed and any(per_element):
            raise Cut(self.outputs[per_element.index(True)], "it would be written across the loops")
        return count

    def inputs_of(self, term: Term) -> list[Term]:
        atoms = [] if term.form is None else [atom for atom, _ in term.form.terms]
        found = list(term.args)
        while atoms:
            atom = self.space.atoms[atoms.pop()]
            if atom.numerator is not None:
                atoms += [number for number, _ in atom.numerator.terms]
            elif isinstance(atom.lookup, Term):
                found.append(atom.lookup)
        return found
