"""Keys with arrays while a gradient is being taken, in operations that the tape follows."""

from __future__ import annotations

from typing import Any

from .._calls import dispatch, operands
from .._ir import dtypes
from .._runtime import record, writes
from .._runtime.handle import Array
from .._standard import creation, ranges
from .._standard.indexing import gather_along
from .._standard.manipulation import reshape
from . import advanced, selection


def get_item(x: Array, keys: tuple[Any, ...]) -> Array:
    chosen = selection.select(x, keys)
    return advanced.gathered(chosen) if chosen.arrays else record.cast(chosen.view, x._dtype)


def set_item(x: Array, keys: tuple[Any, ...], value: record.Operand) -> None:
    """The same write is made with the numbers of the value's elements, which tells where each one ends up."""
    backend = x._storage.backend
    value = operands.as_array(value, "assignment", backend)
    sources = creation.full(x._shape, -1, dtype=dtypes.int64, device=x.device)
    advanced.set_item(
        sources, keys, reshape(ranges.positions(backend, value.size, dtypes.int64), value._shape)
    )
    if value.size:
        placed = gather_along(reshape(operands.in_dtype(value, x._dtype), (-1,)), sources, 0)
        writes.assign(x, dispatch.where(sources >= 0, placed, x))
