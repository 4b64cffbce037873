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
from .._ir.dtypes import KIND
from .._ir.kinds import APPLY, LOAD, PLACEHOLDER, SCALAR, TASK, VIEW
from .._ir.layout import reach
from .._ir.op import CAST
from .._ir.program import inputs_first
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
    nowhere = from_data(NUMPYS.cls, CPU, np.empty(0, x._dtype), (0,), x._dtype)._storage
    return view_of(NUMPYS.cls, nowhere, x._shape, strides_of(x), 0, x._dtype, x._writable)


class _Template(NamedTuple):
    """The core copies the steps, and gives a view of the last one. With no steps, it is a view of an argument.

    A step is a `_View`, or a node and the positions of its inputs. `elements` is the size of the largest.
    """

    steps: tuple[Any, ...]
    elements: int
    result: _View


class _Trace:
    """Arrays with `rows` rows get stand-ins with `traced_rows`."""

    def __init__(self, rows: int, traced_rows: int) -> None:
        self.rows, self.traced_rows = rows, traced_rows
        self.backend = Symbolic("cpu")
        self.stand_ins: list[Handle] = []
        self.placeholders: list[Node] = []

    def standing_in(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)([self.standing_in(each) for each in value])
        if not isinstance(value, Handle):
            return value
        shape, strides = value._shape, strides_of(value)
        shape = (self.traced_rows, *shape[1:]) if shape[0] == self.rows else shape
        low, high = reach(shape, strides)
        # The spare element keeps the stand-in from being whole, so that it is read through views alone.
        self.placeholders.append(Node(PLACEHOLDER, value._dtype, (high - low + 1,)))
        storage = from_node(NUMPYS.cls, self.backend, self.placeholders[-1])._storage
        self.stand_ins.append(view_of(NUMPYS.cls, storage, shape, strides, -low, value._dtype))
        return self.stand_ins[-1]

    def view(self, like: Handle, storage: Storage) -> _View:
        number = [x._storage for x in self.stand_ins].index(storage)
        return _View(_layout_of(like), like._offset - self.stand_ins[number]._offset, number)

    def step(self, node: Node, positions: dict[int, int]) -> Any:
        if _is_argument(node):
            storage = node.inputs[0].storage
            assert storage is not None
            return self.view(
                view_of(NUMPYS.cls, storage, node.shape, node.strides, node.offset, node.dtype), storage
            )
        return node, *[positions[id(each)] for each in node.inputs]

    def template(self, result: Any) -> _Template | None:
        is_written = any(x._storage.node is not node for x, node in zip(self.stand_ins, self.placeholders))
        if is_written or type(result) is not NUMPYS.cls or any(result is x for x in self.stand_ins):
            return None
        root = result._storage.node
        if root is None or result._dtype is not root.dtype:
            return None
        if root.kind is PLACEHOLDER:
            return _Template((), 0, self.view(result, result._storage)) if result._shape else None
        nodes = inputs_first([root], lambda node: () if _is_argument(node) else node.inputs)
        # Operations on stand-ins give C order, whatever their operands have.
        if not all(map(_can_be_copied, nodes)) or any(operands_order([x]) for x in self.stand_ins):
            return None
        positions = {id(node): at for at, node in enumerate(nodes)}
        steps = tuple([self.step(node, positions) for node in nodes])
        elements = max([math.prod(node.shape) for node in nodes])
        return _Template(steps, elements, _View(_layout_of(result), result._offset, 0))


def _is_argument(node: Node) -> bool:
    return node.kind is VIEW and node.inputs[0].kind is PLACEHOLDER


def _can_be_copied(node: Node) -> bool:
    # On real arrays, NumPy's scalars do the work on single elements, and round it in their own way.
    if node.kind is APPLY and not node.shape and node.attr is not CAST:
        return KIND[node.inputs[-1].dtype] in node.attr.numpy_exact
    return node.kind not in (LOAD, PLACEHOLDER, TASK) and 0 not in node.shape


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
        trace, split = _Trace(rows, length), len(args) - len(names or ())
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
