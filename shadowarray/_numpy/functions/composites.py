"""NumPy's functions that are several operations on the arrays of `shadowarray.numpy`.

Most are NumPy's own code. Written here are those whose code would fill a result piece by piece, which cannot wait,
or would leave Python.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import Handle
from ..._ir.dtypes import KIND
from ..entry import Entry, Trait, Use
from ..numpy_source import from_source, namespace
from ..order import is_c

_numpys_average, _numpys_gradient, _numpys_cross = map(from_source, (np.average, np.gradient, np.cross))


def _kind(x: Any) -> str:
    return KIND[x._dtype] if isinstance(x, Handle) else ""


def _average(a: Any, axis: Any = None, weights: Any = None, *args: Any, **kwargs: Any) -> Any:
    """NumPy checks the weights in a private function, which would compute and export both arrays."""
    is_usual = _kind(a) == _kind(weights) == "f" and (a.dtype, a.shape) == (weights.dtype, weights.shape)
    if is_usual and axis is None and not args and not kwargs and (total := weights.sum()) != 0:
        return (a * weights).sum() / total
    return _numpys_average(a, axis, weights, *args, **kwargs)


def _slope(f: Any, axis: int, step: float) -> Any:
    def part(start: int | None, stop: int | None) -> Any:
        return f[(*[slice(None)] * axis, slice(start, stop))]

    inner = (part(2, None) - part(None, -2)) / (2.0 * step)
    first, last = (part(1, 2) - part(0, 1)) / step, (part(-1, None) - part(-2, -1)) / step
    return namespace().concatenate([first, inner, last], axis)


def _gradient(f: Any, *steps: Any, axis: Any = None, edge_order: int = 1) -> Any:
    is_even = all(type(each) in (int, float, np.float64) for each in steps)
    if _kind(f) in ("f", "i", "u") and is_c(f) and is_even and edge_order == 1:
        axes = range(f.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, f.ndim)
        spacing = steps * len(axes) if len(steps) == 1 else steps or (1.0,) * len(axes)
        if len(spacing) == len(axes) and all(f.shape[each] > 2 for each in axes):
            f = f if _kind(f) == "f" else f.astype(float)
            slopes = [_slope(f, *pair).astype(f.dtype, "C", copy=False) for pair in zip(axes, spacing)]
            return slopes[0] if len(slopes) == 1 else tuple(slopes)
    return _numpys_gradient(f, *steps, axis=axis, edge_order=edge_order)


def _cross(a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
    xp = namespace()
    a, b = xp.asarray(a), xp.asarray(b)
    if args or kwargs not in ({}, {"axis": -1}) or a.shape[-1:] + b.shape[-1:] != (3, 3):
        return _numpys_cross(a, b, *args, **kwargs)
    x, y = ([each[..., k : k + 1] for k in range(3)] for each in (a, b))
    parts = [x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return xp.ascontiguousarray(xp.concatenate(parts, -1))


def _copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> Any:
    xp = namespace()
    if not isinstance(dst, Handle) or type(src) in (list, tuple):
        return NotImplemented
    if type(src) in (bool, int, float, complex) or isinstance(src, np.generic) or not src.shape:
        element = np.empty((), dst._dtype)
        np.copyto(element, np.asarray(src) if isinstance(src, Handle) else src, casting)  # type: ignore[arg-type]
        src = element[()]
    elif not np.can_cast(src.dtype, dst._dtype, casting):  # type: ignore[arg-type]
        return NotImplemented
    if where is True:
        dst[...] = src  # type: ignore[index]
    elif _kind(where) == "b" and where.ndim <= len(dst._shape) and not dst._storage.is_shared():
        src = src if src.dtype == dst._dtype else xp.asarray(src, dst._dtype)
        dst[...] = xp.where(where, src, dst)  # type: ignore[index]
    else:
        return NotImplemented
    return None


def composite(function: Callable[..., Any], use: Use, traits: Trait = Trait.NONE) -> Entry:
    return Entry(
        function, use, None, traits | Trait.COMPOSITE | (Trait.ROUNDS if use is Use.ALWAYS else Trait.NONE)
    )


def from_sources(module: Any, names: str, use: Use, traits: Trait = Trait.NONE) -> dict[Any, Entry]:
    """Entries that run NumPy's own code."""
    return {
        f: composite(from_source(f), use, traits) for f in [getattr(module, name) for name in names.split()]
    }


_TEMPLATE, _ROUNDS_COMPLEX = Trait.TEMPLATE | Trait.ANY_LENGTH, Trait.ROUNDS_COMPLEX
ENTRIES: dict[Any, Entry] = {
    **from_sources(np, "atleast_1d atleast_2d atleast_3d", Use.VIEW, _TEMPLATE),
    **from_sources(np, "angle sinc trapezoid", Use.ALWAYS, _TEMPLATE),
    **from_sources(np, "append nan_to_num select", Use.LARGE, _TEMPLATE),
    **from_sources(np, "array_equal isneginf isposinf", Use.LARGE),
    **from_sources(np, "column_stack dstack hstack stack vstack", Use.LARGE, _TEMPLATE | Trait.JOINS),
    **from_sources(np, "allclose polyval", Use.LARGE, _ROUNDS_COMPLEX),
    **from_sources(np, "isclose", Use.LARGE, _TEMPLATE | _ROUNDS_COMPLEX),
    np.average: composite(_average, Use.ALWAYS, _TEMPLATE),
    np.copyto: composite(_copyto, Use.LARGE),
    np.cross: composite(_cross, Use.LARGE, _TEMPLATE | _ROUNDS_COMPLEX),
    np.gradient: composite(_gradient, Use.LARGE, _TEMPLATE | _ROUNDS_COMPLEX),
}
