"""What the tape remembers of values, and how the backward pass gets them again.

The tape holds no array of the user's. A cheap value has a recipe, and any other a copy that stays pending, and so costs
nothing until its source is written. Both die with the last step that needs them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias
from weakref import ref

from .._backends.base import Backend
from .._core import LOCK, Node, from_node
from .._ir.dtypes import DType, Shape
from .._ir.kinds import APPLY, CONCAT, GATHER, LOAD
from .._ir.layout import broadcast_strides, c_strides
from .._ir.op import CAST
from .._numpy.order import order_of_strides, permuted, restored
from .._runtime import record
from .._runtime.handle import Array, Default, H, Handle, strides_of, view

# A view's shape, strides, offset and dtype. None stands for all of a variable, in its own shape.
Geometry: TypeAlias = tuple[Shape, Shape, int, DType] | None
# A version and a view of it, or else a scalar as a 0-d NumPy array.
Read: TypeAlias = Any
RECOMPUTED = (APPLY, CONCAT, GATHER)


class Variable:
    """What a gradient is taken by: the contents of a storage between two writes, in C order."""

    __slots__ = ("dtype", "is_argument", "shape")

    def __init__(self, shape: Shape, dtype: DType, is_argument: bool = False) -> None:
        self.shape = shape
        self.dtype = dtype
        self.is_argument = is_argument


class Version:
    """The values of a variable.

    Attributes
    ----------
    tapes
        The numbers of the tapes that it is on. A constant has none.
    array
        The values, if they are kept.
    recipe
        Otherwise the back end, and the kind, attr, operand dtypes and reads of the operation that gives them.
    depth
        The longest chain of recipes under it.
    node
        The forward pass's own node, which serves for as long as something else keeps it alive.
    """

    __slots__ = ("__weakref__", "array", "depth", "node", "recipe", "tapes", "variable")

    def __init__(self, variable: Variable, tapes: tuple[int, ...], array: Array | None = None) -> None:
        self.variable = variable
        self.tapes = tapes
        self.array = array
        self.recipe: tuple[Any, ...] | None = None
        self.node: ref[Node] | None = None
        self.depth = 0


def geometry_of(x: Handle, variable: Variable) -> Geometry:
    if x._strides is None and x._shape == variable.shape:
        return None
    return x._shape, strides_of(x), x._offset, x._dtype


def seen_as(whole: Array, geometry: Geometry) -> Array:
    """A view of an array that fills its storage."""
    return whole if geometry is None else view(whole, *geometry[:3], dtype=geometry[3])


def whole_of(x: H, variable: Variable) -> H:
    """The array that fills the storage of a view."""
    if x._strides is None and x._shape == variable.shape:
        return x
    return view(x, variable.shape, c_strides(variable.shape), 0, dtype=variable.dtype)


def copy_of_storage(x: Handle, variable: Variable) -> Array:
    return record.copy_off_tape(Default.cls, whole_of(x, variable))


def copy_of_view(x: Handle) -> Array:
    """A copy in the same order in memory, which holds the repeats of a broadcast once."""
    if x._strides is None:
        return record.copy_off_tape(Default.cls, x)
    shape = tuple([size if stride else 1 for size, stride in zip(x._shape, x._strides)])
    distinct, order = view(x, shape, x._strides, x._offset), order_of_strides(x._strides)
    copy = restored(
        record.copy_off_tape(Default.cls, permuted(distinct, order) if order else distinct), order
    )
    return view(copy, x._shape, broadcast_strides(shape, strides_of(copy), x._shape), 0)


class Values:
    """The arrays of one backward pass. `track` puts one back on the tapes that are open, for a higher order."""

    def __init__(self, given: dict[Variable, Array], track: Callable[[Handle, Version], None] | None) -> None:
        self.arrays = given
        self.track = track

    def of(self, read: Read) -> Any:
        if type(read) is not tuple:
            return [self.of(each) for each in read] if type(read) is list else read
        version, geometry = read
        whole = self.arrays.get(version.variable)
        if whole is None:
            whole = self._rebuilt(version) if version.array is None else version.array
            if version.tapes:
                self.arrays[version.variable] = whole
        if self.track is not None and whole._storage.version is None:
            self.track(whole, version)
        return whole if geometry is None else seen_as(whole, geometry)

    def _rebuilt(self, version: Version) -> Array:
        assert version.recipe is not None
        backend, kind, attr, dtypes, reads = version.recipe
        shape, dtype = version.variable.shape, version.variable.dtype
        if version.node is not None:
            with LOCK:
                node = version.node()
                if node is not None and node.kind is not LOAD:
                    # The planner would take uses that have died for a reason to store it.
                    node.uses = 0
                    shown = node if node.storage is None else Node(APPLY, dtype, shape, (node,), CAST)
                    return from_node(Default.cls, backend, shown)
        return recorded(backend, kind, attr, dtypes, [self.of(each) for each in reads], shape, dtype)


def recorded(
    backend: Backend, kind: str, attr: Any, dtypes: Any, inputs: list[Any], shape: Shape, dtype: DType
) -> Array:
    """The result of an operation of a kind in `RECOMPUTED`."""
    if kind is APPLY:
        return record.elementwise(Default.cls, backend, attr, inputs, dtypes, shape, dtype)
    if kind is CONCAT:
        return record.concat(inputs, attr, shape, dtype)  # type: ignore[no-any-return]
    return record.gather(inputs[0], inputs[1:], attr, shape)  # type: ignore[no-any-return]
