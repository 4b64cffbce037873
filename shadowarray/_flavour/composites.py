"""NumPy's functions that are several operations. They take and give the flavour's arrays.

Most are NumPy's own code. Written here are those whose code would fill a result piece by piece, which cannot wait,
or would leave Python.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core import Handle
from .._ir.dtypes import KIND
from .._runtime.run_now import numpy_is_quicker
from .._runtime.tracking import is_tracked
from .._standard.elementwise import clip
from .borrowing import borrowed, namespace
from .edge import left
from .order import is_c, is_fortran
from .rule import Composite, Use

_NO_BOUND = object()
# The greatest power of ten that a float64 holds exactly.
_MOST_DECIMALS = 22
_numpys_norm, _numpys_gradient, _numpys_cross = map(borrowed, (np.linalg.norm, np.gradient, np.cross))
_numpys_average = borrowed(np.average)


def _kind(x: Any) -> str:
    return KIND[x._dtype] if isinstance(x, Handle) else ""


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if not _kind(x):
        return NotImplemented
    is_plain = ord is None or (ord, x.ndim) in ((2, 1), ("fro", 2))
    if axis is None and ord == np.inf and x.ndim == 1 and _kind(x) in "fc":
        # NumPy's `initial=0` would be one more step, which no template takes.
        return abs(x).max(keepdims=keepdims)
    if axis is not None or not is_plain:
        return _numpys_norm(x, ord, axis, keepdims)
    if is_tracked(x):
        from .._standard.linalg_fused import vector_norm

        # At zero its gradient is 0, where that of a square root is NaN.
        return left(vector_norm(x, keepdims=keepdims))
    # NumPy takes a dot product, which would have to store its operand.
    x = x if _kind(x) in "fc" else x.astype(float)
    squares = x * x if _kind(x) == "f" else x.real * x.real + x.imag * x.imag
    return namespace().sqrt(squares.sum(keepdims=True)) if keepdims else np.sqrt(squares.sum())


def _average(a: Any, axis: Any = None, weights: Any = None, *args: Any, **kwargs: Any) -> Any:
    """NumPy checks the weights in a private function, which would compute and export both arrays."""
    is_usual = _kind(a) == _kind(weights) == "f" and (a.dtype, a.shape) == (weights.dtype, weights.shape)
    if is_usual and axis is None and not args and not kwargs and (total := weights.sum()) != 0:
        return (a * weights).sum() / total
    return _numpys_average(a, axis, weights, *args, **kwargs)


def _clip(
    a: Any,
    a_min: Any = _NO_BOUND,
    a_max: Any = _NO_BOUND,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    if a_min is a_max is _NO_BOUND:
        a_min, a_max = min, max
    elif a_min is _NO_BOUND or a_max is _NO_BOUND or min is not None or max is not None:
        return NotImplemented
    bounds = [each for each in (a_min, a_max) if each is not None]
    if not bounds or not _kind(a) or any(type(each) in (list, tuple) for each in bounds):
        return NotImplemented
    dtype, xp = np.result_type(a._dtype, *[getattr(each, "dtype", each) for each in bounds]), namespace()
    if dtype.kind not in "iuf":
        return NotImplemented
    a = a if dtype == a._dtype else a.astype(dtype)
    if (
        len(bounds) == 2
        and dtype.kind == "f"
        and out is None
        and all(np.isscalar(b) and b == b for b in bounds)
    ):
        # Between two numbers NumPy keeps the sign of a zero.
        raised = xp.where(a < a_min, a_min, a)
        return xp.where(raised > a_max, a_max, raised)
    if out is None and is_tracked(a, *bounds):
        # At a bound, `maximum` would halve the gradient.
        return left(clip(a, a_min, a_max))
    if len(bounds) == 2:
        a, a_min = xp.maximum(a, a_min), None
    last, bound = (xp.minimum, a_max) if a_min is None else (xp.maximum, a_min)
    return last(a, bound) if out is None else last(a, bound, out=out)


def _round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    if _kind(a) != "f" or out is not None or type(decimals) is not int or abs(decimals) > _MOST_DECIMALS:
        return NotImplemented
    rint, scale = namespace().rint, 10.0 ** abs(decimals)
    if not decimals:
        return rint(a)
    result = rint(a * scale) / scale if decimals > 0 else rint(a / scale) * scale
    return namespace().asarray(result, order="F" if is_fortran(a) and not is_c(a) else "C")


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
    if args or kwargs or a.shape[-1:] + b.shape[-1:] != (3, 3):
        return _numpys_cross(a, b, *args, **kwargs)
    x, y = ([each[..., k : k + 1] for k in range(3)] for each in (a, b))
    parts = [x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return xp.ascontiguousarray(xp.concatenate(parts, -1))


def _outer(a: Any, b: Any) -> Any:
    xp = namespace()
    return xp.asarray(a).ravel()[:, None] * xp.asarray(b).ravel()


def _meshgrid(*axes: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    xp = namespace()
    if sparse or not copy or not all(map(_kind, axes)) or len(axes) < 2 or indexing not in ("xy", "ij"):
        return NotImplemented
    if all(
        numpy_is_quicker(x._storage.backend, math.prod([y.size for y in axes])) for x in axes
    ) and not is_tracked(*axes):
        return NotImplemented
    places = [1, 0, *range(2, len(axes))] if indexing == "xy" else range(len(axes))
    shape = tuple([axes[k].size for k in places])
    lines = [x.reshape([-1 if k == place else 1 for k in range(len(axes))]) for x, place in zip(axes, places)]
    return tuple([xp.broadcast_to(x, shape).copy() for x in lines])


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


def _borrowed(names: str, use: Use) -> dict[Any, Composite]:
    return {getattr(np, name): Composite(borrowed(getattr(np, name)), use) for name in names.split()}


RULES: dict[Any, Composite] = {
    **_borrowed("atleast_1d atleast_2d atleast_3d", Use.VIEW),
    **_borrowed(
        "allclose append array_equal column_stack dstack hstack isclose isneginf isposinf nan_to_num polyval "
        "select stack vstack",
        Use.LARGE,
    ),
    **_borrowed("angle kron sinc trapezoid", Use.ALWAYS),
    np.around: Composite(_round, Use.LARGE),
    np.average: Composite(_average, Use.ALWAYS),
    np.clip: Composite(_clip, Use.ALWAYS),
    np.copyto: Composite(_copyto, Use.LARGE),
    np.cross: Composite(_cross, Use.LARGE),
    np.gradient: Composite(_gradient, Use.LARGE),
    np.linalg.norm: Composite(_norm, Use.ALWAYS),
    np.linalg.vector_norm: Composite(borrowed(np.linalg.vector_norm), Use.ALWAYS),
    np.meshgrid: Composite(_meshgrid, Use.ALWAYS),
    np.outer: Composite(_outer, Use.ALWAYS),
    np.round: Composite(_round, Use.LARGE),
}
