"""Casts and copies. A float beyond an integer dtype becomes what NumPy makes of it on this host."""

from __future__ import annotations

from typing import Any

from .._ir.dtypes import KIND, DType
from .._runtime import record
from .._runtime.handle import Array
from .order import Order, permuted, restored


def is_plain(source: DType, target: DType) -> bool:
    """Whether the engine's own cast is NumPy's. NumPy also warns of an imaginary part that it drops."""
    return KIND[source] + KIND[target] not in ("fi", "fu", "ci", "cu", "cf")


def cast(x: Array, dtype: DType, order: Order = None) -> Any:
    """A copy in a dtype and an order, or `NotImplemented` if only NumPy can make it."""
    if not is_plain(x._dtype, dtype):
        return NotImplemented
    return restored(record.cast(x if order is None else permuted(x, order), dtype), order)
