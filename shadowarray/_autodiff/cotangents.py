"""Adding up the gradients that reach a variable."""

from __future__ import annotations

import math

from .._calls.operands import working_dtype
from .._ir.dtypes import bool_
from .._runtime import record
from .._runtime.handle import Array
from .._standard.manipulation import broadcast_view, reshape
from .values import Geometry, Variable, seen_as
from .views import Part, box_of, padded, parts_of, zeros_beside

# More parts than this are added in place: each one that is padded is evaluated at every position.
_MOST_PADDED = 12


class Cotangent:
    """The gradient of a variable so far. That of a half is float32.

    A `live` mask comes from `where`. It broadcasts to a gradient, and is false where that is zero because the result
    does not depend on the element. A rule's product is masked again, so that `0 * inf` stays out.

    Attributes
    ----------
    total, parts
        What is in the variable's shape, and what is still to be put in place.
    is_own
        Whether `total` fills a storage that may be written.
    reach
        Where each contribution went, with its mask. None once every element is live.
    """

    __slots__ = ("is_own", "parts", "reach", "total", "variable")

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.total: Array | None = None
        self.is_own = False
        self.parts: dict[Part, Array] = {}
        self.reach: list[tuple[Geometry, Array | None]] | None = None if variable.is_argument else []

    def add(self, g: Array, geometry: Geometry, live: Array | None = None, is_own: bool = False) -> None:
        """Add the gradient of a view, which has its shape."""
        if live is None and geometry is None:
            self.reach = None
        elif self.reach is not None:
            self.reach.append((geometry, live))
        if geometry is None:
            self._add_whole(g, is_own)
            return
        shape = self.variable.shape
        for part, piece in parts_of(g, *geometry[1:]):
            if part[3] is self.variable.dtype and piece.size == math.prod(shape):
                self.reach = None if live is None else self.reach
                self._add_whole(reshape(piece, shape), False)
                continue
            self.parts[part] = self.parts[part] + piece if part in self.parts else piece
            if len(self.parts) > _MOST_PADDED:
                self._add_parts()

    def _add_whole(self, g: Array, is_own: bool) -> None:
        self.total, self.is_own = (g, is_own) if self.total is None else (self.total + g, True)

    def _add_parts(self) -> None:
        parts, self.parts, shape, dtype = self.parts, {}, self.variable.shape, self.variable.dtype
        # Small parts of a computed total are what a loop over its rows gives, and must not cost a pass each.
        is_computed = self.is_own and self.total is not None and self.total._storage.node is None
        are_small = 2 * sum(piece.size for piece in parts.values()) < math.prod(shape)
        if len(parts) <= _MOST_PADDED and not (is_computed and are_small):
            boxes = [(box, parts.pop(part)) for part in list(parts) if (box := box_of(part, shape, dtype))]
            for each in padded(boxes, shape):
                self._add_whole(each, each._strides is None)
        for (*place, part_dtype), piece in parts.items():
            target = seen_as(self._own(piece), (*place, working_dtype(part_dtype)))  # type: ignore[arg-type]
            target += piece

    def _own(self, like: Array) -> Array:
        if like._storage.backend.symbolic:
            raise TypeError("grad: a backward pass that writes cannot be traced.")
        if self.total is None:
            self.total = zeros_beside(like, self.variable.shape, working_dtype(self.variable.dtype))
        elif not self.is_own:
            self.total = record.cast(self.total, self.total._dtype)
        self.is_own = True
        return self.total

    def value(self) -> Array:
        if self.parts:
            self._add_parts()
        assert self.total is not None
        return self.total

    def own_value(self) -> Array:
        """`value`, for the caller to write."""
        return self._own(self.value())

    def live(self) -> Array | None:
        """The mask of `value`, or None if no `where` has made one."""
        if not self.reach or all(live is None for _, live in self.reach):
            return None
        if all(geometry is None for geometry, _ in self.reach):
            first, *others = {id(live): live for _, live in self.reach if live is not None}.values()
            for each in others:
                first = first | each
            return first
        counts, total = Cotangent(Variable(self.variable.shape, self.variable.dtype, True)), self.value()
        for geometry, live in self.reach:
            shape, dtype = (total._shape, total._dtype) if geometry is None else (geometry[0], geometry[3])
            mask = ~zeros_beside(total, (), bool_) if live is None else live
            counts.add(broadcast_view(record.cast(mask, working_dtype(dtype)), shape), geometry)
        return counts.value() != 0
