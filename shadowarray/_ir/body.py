"""A kernel's steps expanded into primitives and sorted into passes: what the compilers translate.

Beside the primitives of `scalar`, a body has these instructions:

| op | args | attr | value |
| --- | --- | --- | --- |
| position | | axis | the position along a loop axis, in the index dtype |
| param | | number | a run-time integer, in the index dtype |
| scalar | | `(argument, part)` | a scalar argument, in its memory dtype |
| load | [extra], [guard] | `Load` | an element in its memory dtype; nothing is read where the guard is false |
| reduce | elements | `Reduction` | the merged state, read with `result`; `finish` is in the body already |
| scan | element | `Reduction` | the state up to and including this element, read with `result` |
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from . import casts, divisor, dtypes
from .dtypes import KIND, DType
from .kernel import ELEMENT, RUN, Access, Kernel, Param, Step
from .op import CAST
from .program import Program, results_of
from .scalar import Element, Value, constant, from_parts, parts, register_dtypes, select

REDUCED_AXES = frozenset((RUN, ELEMENT))
# The ops that are finite wherever their operands are.
_NEVER_FAIL = frozenset((
    "abs", "ceil", "conj", "copysign", "floor", "fmax", "fmin", "imag", "maximum", "minimum", "negative",
    "real", "round", "sign", "trunc", "where",
))  # fmt: skip


class Load(NamedTuple):
    """`part` is 1 for the imaginary half of a complex element. The extra offset counts whole elements."""

    access: Access
    part: int
    has_extra: bool
    has_guard: bool


class Store(NamedTuple):
    """`values` holds one instruction in the memory dtype, or two for a complex element.

    As in a load, `extra` is an instruction whose value is added to the offset, or None.
    """

    access: Access
    values: tuple[int, ...]
    extra: int | None

    @property
    def inputs(self) -> tuple[int, ...]:
        return self.values if self.extra is None else (*self.values, self.extra)


class Pass(NamedTuple):
    """One trip over RUN and ELEMENT, which feeds these `reduce` instructions and makes these stores."""

    reductions: tuple[int, ...]
    stores: tuple[Store, ...]


class Seam(NamedTuple):
    """The instructions of a guard's own test, `0 <= place < limit`, whose place moves by 1 or -1 along an axis."""

    place: int
    limit: int
    inside: int
    axis: int
    stride: int


class Watched(NamedTuple):
    """The parts of a stored or reduced value that may become NaN or infinite, and the floats that it comes from.

    `users` are the instructions that take it: a store's values, or a `reduce`.
    """

    results: tuple[int, ...]
    sources: tuple[int, ...]
    is_total: bool
    users: tuple[int, ...]


def axes_of(access: Access) -> frozenset[int]:
    return frozenset(axis for axis, stride in enumerate(access.strides) if stride != 0)


class Body:
    """The instructions of a kernel, and when each can be computed.

    Attributes
    ----------
    axes
        For each instruction, the loop axes that its value depends on.
    stage
        For each instruction, how many passes must have ended before it can be computed.
    passes
        None in a map, one in a reduction or scan, several in a row kernel.
    final_stores
        The stores made once per ROW and COLUMN, after the passes.
    seams
        Where the pieces of concatenations meet.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        elements: list[Element] = []
        for step in kernel.steps:
            elements.append(_expand(kernel, step, elements))
        stored = [
            [casts.to_memory(part, access.dtype) for part in parts(elements[step])]
            for access, step, _ in kernel.stores
        ]
        extras = [() if extra is None else parts(elements[extra]) for _, _, extra in kernel.stores]
        guards = [step for step in kernel.steps if step.kind == "guard"]
        indices = [kernel.steps[step.args[0]] for step in guards]
        tests = [
            (*_test(parts(elements[guard.args[0]])[0], guard.attr), *_flat(elements[at] for at in step.args))
            for guard, step in zip(guards, indices)
        ]
        watched = list(_watched(kernel, elements, stored))
        groups = [*(group for pair in zip(stored, extras) for group in pair), *tests]
        groups += [group for results, sources, _, users in watched for group in (results, sources, users)]
        program = Program([value for group in groups for value in group])
        self.instructions = program.instructions
        outputs = iter(program.outputs)
        stores = [
            Store(access, tuple(next(outputs) for _ in values), None if extra is None else next(outputs))
            for (access, _, extra), values in zip(kernel.stores, stored)
        ]
        self.axes: list[frozenset[int]] = []
        self.stage: list[int] = []
        self._find_dependencies()
        self.seams: list[Seam] = []
        for step in indices:
            index, limit, inside, *computed = islice(outputs, 3 + len(step.args))
            self.seams += [
                Seam(index, limit, inside, axis, stride)
                for axis, stride in enumerate(step.attr[0])
                if stride in (1, -1) and not any(axis in self.axes[each] for each in computed)
            ]
        self.watched = [
            Watched(
                tuple(islice(outputs, len(a))),
                tuple(islice(outputs, len(b))),
                is_total,
                tuple(islice(outputs, len(c))),
            )
            for a, b, is_total, c in watched
        ]
        self.final_stores = tuple(store for store in stores if not self.address_axes(store) & REDUCED_AXES)
        self.passes = self._sort_into_passes([store for store in stores if store not in self.final_stores])

    def address_axes(self, store: Store) -> frozenset[int]:
        return axes_of(store.access).union(() if store.extra is None else self.axes[store.extra])

    def _find_dependencies(self) -> None:
        for op, _, args, attr in self.instructions:
            axes = frozenset[int]().union(*(self.axes[arg] for arg in args))
            stage = max((self.stage[arg] for arg in args), default=0)
            if op == "position":
                axes = frozenset((attr,))
            elif op == "load":
                axes |= axes_of(attr.access)
            elif op == "scan":
                axes = frozenset(range(4))
            elif op == "reduce":
                axes, stage = frozenset(range(4)) - REDUCED_AXES, stage + 1
            self.axes.append(axes)
            self.stage.append(stage)

    def _sort_into_passes(self, stores: list[Store]) -> tuple[Pass, ...]:
        reductions = [at for at, instruction in enumerate(self.instructions) if instruction.op == "reduce"]
        store_stages = [max(self.stage[at] for at in store.inputs) for store in stores]
        count = max([self.stage[at] for at in reductions] + [stage + 1 for stage in store_stages], default=0)
        return tuple(
            Pass(
                tuple(at for at in reductions if self.stage[at] == number + 1),
                tuple(store for store, stage in zip(stores, store_stages) if stage == number),
            )
            for number in range(count)
        )

    def inputs_of(self, trip: Pass) -> list[int]:
        """The instructions whose values a pass consumes at each element."""
        fed = [arg for at in trip.reductions for arg in self.instructions[at].args]
        return fed + [at for store in trip.stores for at in store.inputs]

    def needed(self, wanted: Iterable[int], known: Container[int] = ()) -> list[int]:
        """What must be computed for `wanted`, in order. It stops at `known` values and at reductions."""
        found: set[int] = set()
        stack = list(wanted)
        while stack:
            at = stack.pop()
            if at not in found and at not in known and self.instructions[at].op != "reduce":
                found.add(at)
                stack.extend(self.instructions[at].args)
        return sorted(found)


def _may_fail(kernel: Kernel, step: Step) -> bool:
    if step.kind != "apply" or KIND[step.dtype] not in "fc":
        return step.kind == "unrolled" and not step.attr[0].order_free
    if step.attr is CAST:
        source = kernel.steps[step.args[0]].dtype
        return KIND[source] in "fc" and source.itemsize > step.dtype.itemsize
    return step.attr.name not in _NEVER_FAIL


def _watched(kernel: Kernel, elements: list[Element], stored: list[list[Value]]) -> Iterator[Any]:
    """The fields of each `Watched`, as values."""
    steps, may_fail = kernel.steps, list[bool]()
    sources: list[set[int]] = []
    for at, step in enumerate(steps):
        is_source = step.kind in ("load", "scalar", "reduce", "scan")
        inside = () if is_source or KIND[step.dtype] not in "fc" else step.args
        sources.append(
            {at} if is_source and KIND[step.dtype] in "fc" else set().union(*[sources[k] for k in inside])
        )
        may_fail.append(_may_fail(kernel, step) or any(may_fail[k] for k in inside))
    uses: list[tuple[int, Any]] = [(at, values) for (_, at, _), values in zip(kernel.stores, stored)]
    uses += [
        (step.args[0], parts(elements[step.args[0]])) for step in steps if step.kind in ("reduce", "scan")
    ]
    for at, users in uses:
        is_total = steps[at].kind == "reduce" and not steps[at].attr[0].order_free
        # NumPy has no bfloat16 to warn of.
        if steps[at].dtype.kind in "fc" and (is_total or may_fail[at]):
            origins = () if is_total else _flat(elements[k] for k in sorted(sources[at]))
            yield parts(elements[at]), origins, is_total, users


def _integer(number: int | Param, dtype: DType) -> Value:
    return Value("param", dtype, attr=number.number) if isinstance(number, Param) else constant(number, dtype)


def _linear(terms: Iterable[tuple[Value, int | Param]], offset: int | Param, dtype: DType) -> Value:
    total = None if offset == 0 else _integer(offset, dtype)
    for value, coefficient in terms:
        if coefficient != 0:
            scaled = value if coefficient == 1 else value * _integer(coefficient, dtype)
            total = scaled if total is None else total + scaled
    return constant(0, dtype) if total is None else total


def _test(index: Value, limit: int | Param) -> tuple[Value, Value, Value]:
    """A guard's index and limit, and whether `0 <= index < limit`."""
    bound = _integer(limit, index.dtype)
    return index, bound, index.unsigned() < bound.unsigned()


def _from_memory(op: str, dtype: DType, args: tuple[Value, ...], attrs: Iterable[object]) -> Element:
    stored = [Value(op, casts.memory_dtype(dtype), args, attr) for attr in attrs]
    return from_parts(tuple(casts.from_memory(value, dtype) for value in stored))


def _flat(elements: Iterable[Element]) -> tuple[Value, ...]:
    return tuple(part for element in elements for part in parts(element))


def _expand(kernel: Kernel, step: Step, earlier: list[Element]) -> Element:
    kind, dtype, args, attr = step
    operands = [earlier[arg] for arg in args]
    values = _flat(operands)
    part_numbers = range(len(register_dtypes(dtype)))
    index = kernel.index_dtype
    match kind:
        case "load":
            access, *flags = attr
            return _from_memory("load", dtype, values, (Load(access, part, *flags) for part in part_numbers))
        case "scalar":
            return _from_memory("scalar", dtype, (), ((attr, part) for part in part_numbers))
        case "apply":
            result: Element = attr.apply(operands, kernel.steps[args[-1]].dtype, dtype)
            return result
        case "index":
            strides, coefficients, offset = attr
            positions = [Value("position", index, attr=axis) for axis in range(4)]
            return _linear([*zip(positions, strides), *zip(values, coefficients)], offset, index)
        case "divide":
            return divisor.divide(values[0], _integer(attr[0], index), _integer(attr[1], index))
        case "wrap":
            size, position = _integer(attr, index), values[0].to(index)
            position = select(position < 0, position + size, position)
            # Checked when recorded, but another library may have overwritten the indices since.
            return select(position.unsigned() < size.unsigned(), position, 0)
        case "guard":
            *_, inside = _test(values[0], attr)
            return inside & values[1] if len(values) > 1 else inside
        case "unrolled":
            reduction, count, width = attr
            state = reduction.init()
            for start in range(0, count * width, width):
                state = reduction.step(*state, *_flat(operands[start : start + width]))
            return from_parts(reduction.finish(*state, *_flat(operands[count * width :])))
    reduction, width = attr
    state = results_of(Value(kind, dtypes.bool_, _flat(operands[:width]), reduction), reduction.state_dtypes)
    return from_parts(reduction.finish(*state, *_flat(operands[width:])))
