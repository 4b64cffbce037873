"""Telling the native core what a call of several operations records, by making it once on stand-in arrays.

A template serves the calls whose arrays have the same dtypes, shapes and strides, and whose other arguments are equal.
A call that needs an array's values, or writes, gets none. For some functions one template serves any length of the
first axis: it is traced on a great length, and the core changes the shapes that start with about that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.symbolic import Symbolic
from .._core import Handle, Node, Storage, connect, from_data, from_node, view_of
from .._ir.dtypes import KIND, DType, Shape
from .._ir.kinds import APPLY, LOAD, PLACEHOLDER, SCALAR, TASK, VIEW
from .._ir.layout import c_strides, reach
from .._ir.op import CAST
from .._ir.program import inputs_first
from .._runtime.caps import MAX_JOINS, MAX_NODES
from .._runtime.handle import strides_of
from .order import operands_order
from .policy import NUMPYS, REFUSALS

# A template for any length may leave out so many rows. The core gives it at least twice as many.
_MOST_DROPPED = 8


class _View(NamedTuple):
    """A view with the layout of `like`, that starts `offset` elements after argument number `array`."""

    like: Handle
    offset: int
    array: int


def _layout_of(x: Handle) -> Any:
    """A template must keep no pending array alive, since every write has to look through those."""
    nowhere = from_data(type(x), CPU, np.empty(0, x._dtype), (0,), x._dtype)._storage
    return view_of(type(x), nowhere, x._shape, strides_of(x), 0, x._dtype, x._writable)


class _Template(NamedTuple):
    """The core copies the steps, and gives a view of the last one. With no steps, it is a view of an argument.

    A step is a `_View`, or a node and the positions of its inputs. `elements` is the size of the largest.
    """

    steps: tuple[Any, ...]
    elements: int
    result: _View


class Graph(NamedTuple):
    """Steps with several results, each a view of an argument or, by its complement, of a step. `used` has both."""

    steps: tuple[Any, ...]
    results: tuple[_View | None, ...]
    used: set[int]


class Trace:
    """Stand-ins, and the graphs over them. Arrays with `rows` rows get stand-ins with `traced_rows`."""

    def __init__(self, cls: type[Handle], device: str, rows: int = 0, traced_rows: int = 0) -> None:
        self.cls, self.rows, self.traced_rows = cls, rows, traced_rows
        self.backend = Symbolic(device)
        self.stand_ins: list[Handle] = []
        self.placeholders: list[Node] = []

    def standing_in(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)([self.standing_in(each) for each in value])
        if not isinstance(value, Handle):
            return value
        shape = (self.traced_rows, *value._shape[1:]) if value._shape[0] == self.rows else value._shape
        return self.stand_in(shape, strides_of(value), value._dtype)

    def stand_in(self, shape: Shape, strides: Shape | None, dtype: DType) -> Any:
        """Without strides it fills its storage. Otherwise a spare element has it read through views alone."""
        low, high = (0, 0) if strides is None else reach(shape, strides)
        self.placeholders.append(Node(PLACEHOLDER, dtype, shape if strides is None else (high - low + 1,)))
        x = from_node(self.cls, self.backend, self.placeholders[-1])
        self.stand_ins.append(
            x if strides is None else view_of(self.cls, x._storage, shape, strides, -low, dtype)
        )
        return self.stand_ins[-1]

    def view(self, like: Handle, storage: Storage) -> _View:
        number = [x._storage for x in self.stand_ins].index(storage)
        return _View(_layout_of(like), like._offset - self.stand_ins[number]._offset, number)

    def step(self, node: Node, positions: dict[int, int]) -> Any:
        if _is_argument(node):
            storage = (node.inputs[0] if node.inputs else node).storage
            assert storage is not None
            strides = node.strides if node.inputs else c_strides(node.shape)
            return self.view(
                view_of(self.cls, storage, node.shape, strides, node.offset, node.dtype), storage
            )
        return node, *[positions[id(each)] for each in node.inputs]

    def is_written(self) -> bool:
        return any(x._storage.node is not node for x, node in zip(self.stand_ins, self.placeholders))

    def graph(self, results: Sequence[Handle | None]) -> Graph | None:
        """What `copy_graph` needs to give some results from arrays like the stand-ins."""
        roots = [x._storage.node for x in results if x is not None]
        nodes = _nodes_under([root for root in roots if root is not None and root.kind is not PLACEHOLDER])
        if self.is_written() or None in roots or len(nodes) > MAX_NODES:
            return None
        if not all(node.joins <= MAX_JOINS and _is_pure(node) for node in nodes):
            return None
        positions = {id(node): at for at, node in enumerate(nodes)}
        steps = tuple([self.step(node, positions) for node in nodes])

        def place(x: Handle) -> _View:
            at = positions.get(id(x._storage.node)) if x._storage.node not in self.placeholders else None
            return self.view(x, x._storage) if at is None else _View(_layout_of(x), x._offset, ~at)

        places = tuple([None if x is None else place(x) for x in results])
        return Graph(steps, places, {each.array for each in (*steps, *places) if type(each) is _View})

    def template(self, result: Any) -> _Template | None:
        if self.is_written() or type(result) is not NUMPYS.cls or any(result is x for x in self.stand_ins):
            return None
        root = result._storage.node
        if root is None or result._dtype is not root.dtype:
            return None
        if root.kind is PLACEHOLDER:
            return _Template((), 0, self.view(result, result._storage)) if result._shape else None
        nodes = _nodes_under([root])
        # Operations on stand-ins give C order, whatever their operands have.
        if not all(map(_can_be_copied, nodes)) or any(operands_order([x]) for x in self.stand_ins):
            return None
        positions = {id(node): at for at, node in enumerate(nodes)}
        steps = tuple([self.step(node, positions) for node in nodes])
        elements = max([math.prod(node.shape) for node in nodes])
        return _Template(steps, elements, _View(_layout_of(result), result._offset, 0))


def _is_argument(node: Node) -> bool:
    return (node.inputs[0] if node.kind is VIEW else node).kind is PLACEHOLDER


def _nodes_under(roots: Sequence[Node]) -> list[Node]:
    return inputs_first(roots, lambda node: () if _is_argument(node) else node.inputs)


def _is_pure(node: Node) -> bool:
    return node.kind not in (LOAD, TASK) and 0 not in node.shape


def _can_be_copied(node: Node) -> bool:
    # On real arrays, NumPy's scalars do the work on single elements, and round it in their own way.
    if node.kind is APPLY and not node.shape and node.attr is not CAST:
        return KIND[node.inputs[-1].dtype] in node.attr.numpy_exact
    return node.kind is not PLACEHOLDER and _is_pure(node)


def _without_rows(template: _Template, rows: int) -> list[Any] | None:
    """All that a template says, with lengths near `rows` counted from there. None if any other is that large."""
    facts: list[Any] = []
    for first, *numbers in (*template.steps, template.result):
        if isinstance(first, Node):
            shape, numbers = first.shape, [*numbers, *(first.strides or ()), first.offset]
            facts += first.kind, first.dtype, first.data.tobytes() if first.kind is SCALAR else first.attr
        else:
            shape, numbers = first._shape, [*numbers, *strides_of(first)]
        is_long = bool(shape) and shape[0] >= rows - _MOST_DROPPED
        numbers += [shape[0] - rows, *shape[1:]] if is_long else list(shape)
        if any(abs(number) >= rows // 4 for number in numbers):
            return None
        facts += is_long, numbers
    return facts


def _traced(
    function: Callable[..., Any],
    args: Sequence[Any],
    names: Sequence[str] | None,
    rows: int,
    traced_rows: int,
) -> _Template | None:
    """With `rows`, a template for any length. A second trace shows whether anything else depends on that."""

    def template(length: int) -> _Template | None:
        trace, split = Trace(NUMPYS.cls, "cpu", rows, length), len(args) - len(names or ())
        given = trace.standing_in(args)
        try:
            return trace.template(function(*given[:split], **dict(zip(names or (), given[split:]))))
        except REFUSALS:
            return None

    found = template(traced_rows)
    if found is None or not rows:
        return found
    facts = _without_rows(found, traced_rows)
    second = None if facts is None else template(traced_rows + 1)
    return found if second is not None and _without_rows(second, traced_rows + 1) == facts else None


connect(trace=_traced)
