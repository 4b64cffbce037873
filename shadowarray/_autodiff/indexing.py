"""The derivatives of joining and gathering. That of a gather is a sum at positions, in a fixed order."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from .._calls import library
from .._calls.operands import in_dtype
from .._ir.dtypes import float32, int64
from .._runtime import record
from .._runtime.handle import Array
from .._standard.indexing import gather_along
from .._standard.manipulation import permute_dims, reshape, slice_along
from .step import Operation, Rule
from .vocabulary import where


def _piece(step: Operation, g: Array) -> Array:
    axis = step.attr
    start = sum(shape[axis] for shape in step.shapes[: step.position])
    return slice_along(g, axis, start, start + step.shapes[step.position][axis])


def _row_sums(count: int, lib: Any, rows: Any, targets: Any) -> Any:
    if not lib.isdtype(rows.dtype, "complex floating"):
        return lib.row_sums(rows, targets, count)
    parts = [lib.row_sums(part, targets, count) for part in (rows.real, rows.imag)]
    return lib.stack(parts, axis=-1).view(rows.dtype)[..., 0]


def _scattered(step: Operation, g: Array, *indices: Array) -> Array:
    """The axes that are copied whole become columns. Each position along the others is added to one row."""
    shape, sources = step.shapes[0], step.attr
    indices = tuple([reshape(each, (1,) * (g.ndim - each.ndim) + each._shape) for each in indices])
    whole = [
        k for k, axis in enumerate(sources) if axis is not None and all(i._shape[axis] == 1 for i in indices)
    ]
    indexed = [k for k in range(len(shape)) if k not in whole]
    columns = [sources[k] for k in whole]
    sizes = tuple([1 if axis in columns else size for axis, size in enumerate(g._shape)])
    steps, targets, remaining = [0] * g.ndim, [], iter(indices)
    for at, k in enumerate(indexed):
        stride = math.prod([shape[later] for later in indexed[at + 1 :]])
        if sources[k] is None:
            index = in_dtype(next(remaining), int64)
            targets.append(where(index < 0, index + shape[k], index) * stride)
        else:
            steps[sources[k]] = stride
    flat = reshape(sum(targets, record.iota(type(g), g._storage.backend, sizes, tuple(steps), int64)), (-1,))
    turned = permute_dims(g, (*[axis for axis in range(g.ndim) if axis not in columns], *columns))
    routine = partial(_row_sums, math.prod([shape[k] for k in indexed]))
    sums = library.call("scatter_add", routine, reshape(turned, (flat.size, -1)), flat, rule="scatter_add")
    order = indexed + whole
    return permute_dims(
        reshape(sums, tuple([shape[k] for k in order])), tuple(map(order.index, range(len(shape))))
    )


def _gathered_from(step: Operation, live: Array, *indices: Array) -> Array:
    return _scattered(step, record.cast(live, float32), *indices) != 0


CONCAT = Rule(_piece, spread=_piece)
GATHER = Rule(_scattered, None, spread=_gathered_from, rest=True)
SCATTER_ADD = Rule(lambda step, g, b: gather_along(g, b, 0), None)
