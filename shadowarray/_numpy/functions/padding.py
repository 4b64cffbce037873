"""`pad`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._calls import checks, operands
from ..._calls.composite import fused
from ..._ir.dtypes import NDArray
from ..._runtime import record
from ..._runtime.handle import Array, Default
from ..._runtime.tracking import is_tracked
from ..._standard.indexing import gather_along
from ..._standard.joining import joined
from ..._standard.manipulation import broadcast_view, flip, slice_along, with_size
from ..fallback import run
from ..policy import STANDARD


def _bounced(positions: NDArray, period: int, turn: int) -> NDArray:
    phase = positions % period
    return np.asarray(np.minimum(phase, turn - phase))


# For positions beyond the ends of an axis of a given size, those that their values come from.
_SOURCES: dict[str, Callable[[NDArray, int], NDArray]] = {
    "wrap": lambda positions, size: positions % size,
    "reflect": lambda positions, size: _bounced(positions, max(2 * size - 2, 1), 2 * size - 2),
    "symmetric": lambda positions, size: _bounced(positions, 2 * size, 2 * size - 1),
}


def _pairs(values: Any, ndim: int, name: str) -> NDArray:
    try:
        return np.broadcast_to(np.asarray(values), (ndim, 2))
    except ValueError:
        raise ValueError(
            f"pad: {name} must be a number, a (before, after) pair, or such a pair for each of the "
            f"{ndim} axes, got {values!r}."
        ) from None


def _widths(pad_width: Any, ndim: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        widths = {checks.as_axis(axis, ndim, "pad"): width for axis, width in pad_width.items()}
        return [_widths(widths.get(axis, 0), 1)[0] for axis in range(ndim)]
    pairs = _pairs(pad_width, ndim, "pad_width")
    if pairs.dtype.kind not in "iu":
        raise TypeError(f"pad: pad_width must hold integers, got {pad_width!r}.")
    if (pairs < 0).any():
        raise ValueError(f"pad: pad_width cannot be negative, got {pad_width!r}. To crop, slice.")
    return list(pairs.tolist())


def _margin(x: Array, axis: int, start: int, stop: int, mode: str, constant: Any) -> Array:
    """The values at the positions from `start` to `stop` along an axis, which all lie beyond one end."""
    backend, size, shape = x._storage.backend, x.shape[axis], with_size(x.shape, axis, stop - start)
    if mode == "constant":
        return record.full(Default.cls, backend, operands.as_scalar(constant, x.dtype, "pad"), shape)
    if not size:
        raise ValueError(f"pad: axis {axis} is empty, so only the mode 'constant' can extend it.")
    if mode == "edge":
        end = 0 if start < 0 else size - 1
        return broadcast_view(slice_along(x, axis, end, end + 1), shape)
    sources = _SOURCES[mode](np.arange(start, stop), size)
    first, last = int(sources[0]), int(sources[-1])
    # Unless a margin is wider than the array, it is a slice, which is quicker to read.
    if abs(last - first) + 1 == len(sources):
        part = slice_along(x, axis, min(first, last), max(first, last) + 1)
        return part if first <= last else flip(part, axis=axis)
    return gather_along(x, operands.own_host(backend, sources), axis)


@fused
def pad(array: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    """Extend each axis by `pad_width` elements, with the arguments of `numpy.pad`.

    The modes `"constant"`, `"edge"`, `"wrap"`, `"reflect"` and `"symmetric"` fuse. NumPy runs the others, and on
    the CPU all but the first for an array with more than two axes.

    Examples
    --------
    >>> xp.pad(xp.asarray([1, 2, 3]), (2, 1), mode="reflect")
    Array([3, 2, 1, 2, 3, 2], dtype=int64)
    """
    x = operands.as_array(array, "pad")
    known = {"constant_values"} if mode == "constant" else set()
    # A kernel chooses among 3 ** ndim pieces at each element, and with three axes NumPy's copies are quicker.
    # The device is told by its name, which a template's stand-ins share.
    is_slow = mode != "constant" and x.ndim > 2 and x._storage.backend.name == CPU.name and not is_tracked(x)
    if is_slow or mode not in ("constant", "edge", *_SOURCES) or options.keys() - known:
        padded: Array = run("pad", np.pad, (x, pad_width, mode), options, STANDARD)
        return padded
    widths = _widths(pad_width, x.ndim)
    constants = _pairs(options.get("constant_values", 0), x.ndim, "constant_values").tolist()
    checks.check_storable(tuple([size + sum(pair) for size, pair in zip(x.shape, widths)]), x.dtype, "pad")
    padded = x
    for axis, (size, (before, after), (first, last)) in enumerate(zip(x.shape, widths, constants)):
        pieces = [padded]
        if before:
            pieces.insert(0, _margin(padded, axis, -before, 0, mode, first))
        if after:
            pieces.append(_margin(padded, axis, size, size + after, mode, last))
        if before or after:
            padded = joined(pieces, axis, "pad")
    return record.cast(x, x.dtype) if padded is x else padded
