"""Pending values."""

from __future__ import annotations

import math
from collections.abc import Iterable
from operator import attrgetter
from typing import Any
from weakref import ref

from ..._backends.base import Data
from ..._ir.dtypes import DType, Shape
from ..._ir.kinds import CONCAT, LOAD
from ..._ir.layout import c_strides
from ..._ir.program import inputs_first
from .storage import PENDING, State, Storage


class Node:
    """An immutable array value. Computing it turns it into a load of the result.

    | kind | inputs | attr | strides |
    | --- | --- | --- | --- |
    | load | | | those of `data` |
    | scalar | | | None; `data` is a 0-d NumPy array |
    | iota | | | an element is the sum of its indices times these |
    | apply | operands, which broadcast | the `Op` | |
    | view | a base | | with `offset`, over the base in C order |
    | concat | pieces | the axis | |
    | gather | a source, then index arrays | for each source axis, the axis that indexes it, or None for an array | |
    | reduce | elements of one shape, then scalars | `(Reduction, axes, number of elements)` | the first array's |
    | scan | an array | `(Reduction, axis)` | |
    | task | what it will write | what to call with its storage and itself before any use | with `offset`, where to |

    No size is part of `attr`, so that a plan can serve every size. A task is never an input.

    Attributes
    ----------
    owner
        For a load, the same object for all that read one memory, or None once it has a private copy.
    storage
        The storage whose value this is, or that a load reads. Once that has died, no array shows it.
    pinned
        The bytes that a load keeps alive.
    weight
        At least the number of nodes in the graph under this one.
    joins
        At least the most concatenations on one way down from this node.
    warns
        The floating-point errors that its call asked to be warned of, as in `float_errors.Warns`.
    uses, runs
        How many nodes were built on this one, and how many times over it was computed without being stored.
    """

    __slots__ = (
        "__weakref__", "attr", "data", "dtype", "inputs", "joins", "kind", "offset", "owner", "pinned", "runs",
        "shape", "strides", "uses", "warns", "weight",
    )  # fmt: skip
    data: Data
    pinned: int

    def __init__(
        self,
        kind: str,
        dtype: DType,
        shape: Shape,
        inputs: tuple[Node, ...] = (),
        attr: Any = None,
        strides: Any = None,
        offset: int = 0,
    ):
        self.kind = kind
        self.dtype = dtype
        self.shape = shape
        self.inputs = inputs
        self.attr = attr
        self.strides = strides
        self.offset = offset
        self.data = None
        self.owner: ref[Storage] | None = None
        self.uses = self.warns = 0
        self.runs = 0.0
        weight, joins = 1, 0
        for node in inputs:
            weight += node.weight
            joins = node.joins if node.joins > joins else joins
            node.uses += 1
        self.weight: int = weight
        self.joins: int = joins + (kind is CONCAT)

    # As for a storage. `unfetched` is `data` for its addresses alone.
    is_away = False
    unfetched = property(attrgetter("data"))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def storage(self) -> Storage | None:
        return None if self.owner is None else self.owner()

    def become_load(self, data: Data) -> None:
        """Take the computed value, and hand it to the arrays that show it.

        A signal handler may do the same between any two lines, so the first value wins. It may also raise, so
        one line makes the change, and those before it are harmless by themselves.
        """
        self.data = data = data if self.data is None else self.data
        owner, loaded = self.owner, (LOAD, (), None, c_strides(self.shape), 0, 1)
        self.pinned = nbytes = math.prod(self.shape) * self.dtype.itemsize
        storage = None if owner is None else owner()
        self.joins = 0
        State.changes += 1
        State.pinned += nbytes
        if storage is None or owner is None or storage.node is not self:
            self.kind, self.inputs, self.attr, self.strides, self.offset, self.weight = loaded
            return
        storage.data, storage.readers = data, storage.readers or [ref(self)]
        storage.node, self.kind, self.inputs, self.attr, self.strides, self.offset, self.weight = (
            None,
            *loaded,
        )
        PENDING.pop(owner, None)

    def read_copy(self, data: Data, strides: Shape, pinned: int) -> None:
        """Make a load read a private copy."""
        State.changes += 1
        self.data, self.strides, self.owner, self.pinned = data, strides, None, pinned


_INPUTS = attrgetter("inputs")


def graph_under(roots: Iterable[Node]) -> list[Node]:
    """The nodes that `roots` reach, each after its inputs."""
    return inputs_first(roots, _INPUTS)


def weigh(root: Node) -> list[Node]:
    """`graph_under` one root, with every weight made exact."""
    nodes = graph_under([root])
    members: dict[int, int] = {}
    for number, node in enumerate(nodes):
        bits = 1 << number
        for operand in node.inputs:
            bits |= members.get(id(operand), 0)
        members[id(node)] = bits
        node.weight = bits.bit_count()
    return nodes
