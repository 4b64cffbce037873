"""Ranges and grids. A large one stays pending, so it takes no memory inside an expression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._backends.devices import backend_for, movable_for
from ..._calls import operands
from ..._ir.dtypes import NDArray
from ..._runtime import record
from ..._runtime.handle import Array
from ..._runtime.record import MAX_PIECES
from ..._runtime.run_now import numpy_is_quicker
from ..._standard import joining, manipulation, ranges
from ..entry import Entry, Trait, Use
from ..ownership import our_dtype
from .creating import chosen_dtype

# Up to here NumPy counts the steps of a range exactly, as the engine does.
_EXACT = 1 << 50


def _are_plain(*numbers: Any) -> bool:
    return all(type(each) in (int, float, np.int64, np.float64) and abs(each) < _EXACT for each in numbers)


def _is_large(size: float, device: Any = None) -> bool:
    return size > 0 and not numpy_is_quicker(backend_for(device, "numpy"), size)


def _arange(*bounds: Any, dtype: Any = None, device: Any = None) -> Any:
    if not 1 <= len(bounds) <= 3 or not _are_plain(*bounds):
        return NotImplemented
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    natural = np.result_type(*bounds)
    dtype = chosen_dtype(dtype, natural)
    is_usual = (
        dtype is not None and dtype.itemsize >= 4 and dtype.kind in ("f" if natural.kind == "f" else "if")
    )
    if not (step and is_usual and _is_large(float(stop - start) / float(step), device)):
        return NotImplemented
    return ranges.arange(start, stop, step, dtype=dtype, device=device)


def _linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, *, dtype: Any = None, device: Any = None
) -> Any:
    dtype = chosen_dtype(dtype, float)
    if not (
        _are_plain(start, stop, num) and dtype is not None and dtype.kind == "f" and _is_large(num, device)
    ):
        return NotImplemented
    return ranges.linspace(float(start), float(stop), num, dtype=dtype, device=device, endpoint=endpoint)


def dense_grid(axes: Sequence[NDArray]) -> Any:
    """The coordinates of an open grid, broadcast and stacked, or `NotImplemented` if NumPy is quicker."""
    if not all(our_dtype(each.dtype) is not None for each in axes):
        return NotImplemented
    backend, size = movable_for(None, "numpy"), math.prod([each.size for each in axes])
    if not 1 < len(axes) <= MAX_PIECES or not size or numpy_is_quicker(backend, size):
        return NotImplemented
    arrays = [operands.from_host(backend, each, "numpy", copy=True) for each in axes]
    return joining.stack(manipulation.broadcast_arrays(*arrays))


def _indices(dimensions: Any, dtype: Any = int) -> Any:
    is_usual = type(dimensions) in (list, tuple)
    return dense_grid(np.indices(dimensions, dtype, sparse=True)) if is_usual else NotImplemented


def _meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if (
        sparse
        or not copy
        or not all(isinstance(x, Array) for x in xi)
        or len(xi) < 2
        or indexing not in ("xy", "ij")
    ):
        return NotImplemented
    places = [1, 0, *range(2, len(xi))] if indexing == "xy" else range(len(xi))
    lines = [x.reshape([-1 if k == place else 1 for k in range(len(xi))]) for x, place in zip(xi, places)]
    return tuple([record.cast(x, x.dtype) for x in manipulation.broadcast_arrays(*lines)])


ENTRIES: dict[Any, Entry] = {
    np.arange: Entry(_arange, Use.NEW, None, Trait.UNCHECKED, native=("new_range", np.arange)),
    np.indices: Entry(_indices, Use.NEW, None, Trait.UNCHECKED),
    np.linspace: Entry(_linspace, Use.NEW, None, Trait.UNCHECKED, native=("spaced", np.linspace)),
    np.meshgrid: Entry(
        _meshgrid, Use.ALWAYS, kinds=None, pays=lambda *xi, **_: _is_large(math.prod(map(np.size, xi)), "cpu")
    ),
}
