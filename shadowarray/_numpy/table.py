"""`__array_function__`: a NumPy function is recorded where ours gives the same, and otherwise NumPy runs it.

Each entry of the table has NumPy's parameters, but only those that it honours. So any other argument is a
`TypeError`, and that, like every refusal, sends the call to NumPy, which gives its answer or its own error.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from .._array.array import Array
from .._backends.cpu.backend import CPU
from .._calls import operands
from .._calls.fallback import call_numpy
from .._extensions import names as extras
from .._ir.dtypes import KIND
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import strides_of, view, window
from .._runtime.sharing import Unchanged
from .._standard import names as xp
from .._standard import statistics
from .._standard.linear_algebra import in_dtype

REFUSALS = (TypeError, ValueError, IndexError, OverflowError)
_NOT_GIVEN = inspect.signature(np.sum).parameters["keepdims"].default


def is_plain(types: Collection[type]) -> bool:
    """Whether no type is a subclass of `ndarray`, such as a masked array, whose meaning only NumPy knows."""
    return not any(issubclass(each, np.ndarray) and each is not np.ndarray for each in types)


def _require(condition: object) -> None:
    if not condition:
        raise TypeError


def _over_axes(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda a, axis=None, *, keepdims=False: function(a, axis=axis, keepdims=keepdims)


def _accumulating(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda a, axis=None, dtype=None, *, keepdims=False: function(
        a, axis=axis, dtype=dtype, keepdims=keepdims
    )


def _widened(a: Array, dtype: Any) -> Array:
    if dtype is None:
        return a
    _require(np.dtype(dtype).kind in "fc" and np.can_cast(a.dtype, dtype))
    return xp.astype(a, dtype, copy=False)


def _mean(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    return xp.mean(_widened(a, dtype), axis=axis, keepdims=keepdims)


def _spread(
    function: Callable[..., Array],
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    # With no degrees of freedom NumPy gives inf, and the standard NaN.
    _require(statistics.count_along(a, statistics.reduced_axes(a, axis, "var")) > ddof)
    _require(dtype is None or np.dtype(dtype).kind == "f")
    return function(_widened(a, dtype), axis=axis, correction=ddof, keepdims=keepdims)


def _round(a: Array, decimals: int = 0) -> Array:
    _require(decimals == 0 and KIND[a.dtype] != "b")
    return xp.round(a)


def _clip(a: Any, *args: Any, **kwargs: Any) -> Array:
    if not args and kwargs.keys() <= {"min", "max"}:
        return _clip_between(a, kwargs.get("min"), kwargs.get("max"))
    return _clip_between(a, *args, **kwargs)


def _clip_between(a: Any, a_min: Any, a_max: Any) -> Array:
    """Unlike the standard's, NumPy's result has the dtype that all three promote to."""
    _, (x, *bounds) = operands.as_operands([a, *(b for b in (a_min, a_max) if b is not None)], "clip")
    _require(isinstance(x, Array) and KIND[x.dtype] != "b")
    return xp.clip(in_dtype(x, operands.promoted_dtype([x, *bounds])), a_min, a_max)


def _sort(a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Array:
    return _sorting(xp.sort, a, axis, kind, stable)


def _argsort(
    a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    # An unstable sort leaves ties in an order that only NumPy can repeat.
    _require(stable or kind == "stable" or a._storage.backend is not CPU)
    return _sorting(xp.argsort, a, axis, kind, stable)


def _sorting(function: Callable[..., Array], a: Array, axis: int | None, kind: Any, stable: Any) -> Array:
    _require(KIND[a.dtype] != "c" and (kind is None or (kind == "stable" and stable is None)))
    a, axis = (xp.reshape(a, (-1,)), 0) if axis is None else (a, axis)
    return function(a, axis=axis, stable=bool(stable or kind))


def _searchsorted(a: Any, v: Any, side: Any = "left") -> Array:
    a, v = operands.as_arrays((a, v), "searchsorted")
    _require(a.dtype is v.dtype or "f" in (KIND[a.dtype], KIND[v.dtype]))
    return xp.searchsorted(a, v, side=side)


def _reshape(a: Array, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    _require(order == "C")
    return xp.reshape(a, shape, copy=copy)


def _ravel(a: Array, order: str = "C") -> Array:
    _require(order == "C" or (order == "K" and a.flags.c_contiguous))
    return xp.reshape(a, (-1,), copy=not a.flags.c_contiguous)


def _squeeze(a: Array, axis: Any = None) -> Array:
    return xp.squeeze(a, tuple([i for i, size in enumerate(a.shape) if size == 1]) if axis is None else axis)


def _read_only(x: Array) -> Array:
    return view(x, x.shape, strides_of(x), x._offset, writable=False)


def _at_least(ndim: int, x: Array, /) -> Array:
    return x if x.ndim >= ndim else x[(None,) * (ndim - x.ndim)]


def _stacked(ndim: int, tup: Any) -> Array:
    """`hstack` for one axis, and `vstack` for two."""
    pieces = [_at_least(ndim, x) for x in operands.as_arrays(list(tup), "stack")]
    return xp.concat(pieces, axis=int(ndim == 1 and pieces[0].ndim > 1))


def _diff(a: Array, n: int = 1, axis: int = -1, **ends: Any) -> Array:
    _require(n != 0 and not any(end is None for end in ends.values()))
    return xp.diff(a, n=n, axis=axis, **ends)


def _dot(a: Any, b: Any) -> Array:
    a, b = operands.as_arrays((a, b), "dot")
    _require(a.ndim <= 2 and b.ndim <= 2)
    return xp.matmul(a, b)


def _outer(a: Any, b: Any) -> Array:
    a, b = operands.as_arrays((a, b), "outer")
    return xp.reshape(a, (a.size, 1)) * xp.reshape(b, (b.size,))


def _created(
    create: Callable[..., Array], device: str, shape: Any, dtype: Any = None, order: str = "C"
) -> Any:
    x = create(shape, dtype=dtype, device=device)
    return x.astype(x.dtype, order, copy=False)


def _asarray(device: str, a: Any, dtype: Any = None) -> Array:
    _require(isinstance(a, Array))
    return xp.asarray(a, dtype=dtype, device=device)


def _like(create: Callable[..., Array]) -> Callable[..., Array]:
    def create_like(
        a: Array, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
    ) -> Any:
        shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
        return _created(create, a.device, shape, dtype, order)

    return create_like


def _full_like(a: Array, fill_value: Any, *args: Any, **kwargs: Any) -> Array:
    return _like(partial(xp.full, fill_value=fill_value))(a, *args, **kwargs)


def _rearranged(function: Callable[..., Any], x: Array, /, *args: Any, **kwargs: Any) -> Any:
    """Apply a function that only makes views, to elements of no bytes, and make the same views of `x`."""
    _require(isinstance(x, Array) and x.size)
    layout = np.lib.stride_tricks.as_strided(np.empty(1, np.dtype([])), x.shape, strides_of(x))

    def same_view(found: Any) -> Array:
        moved = found.ctypes.data - layout.ctypes.data if found.size else 0
        return view(x, found.shape, found.strides, x._offset + moved, writable=found.flags.writeable)

    result = function(layout, *args, **kwargs)
    return list(map(same_view, result)) if isinstance(result, list) else same_view(result)


def _by_address(function: Callable[..., bool], a: Array, b: Array, /, *args: Any, **kwargs: Any) -> bool:
    """An overlap test for a GPU, where NumPy would only see two copies."""
    _require(isinstance(a, Array) and isinstance(b, Array) and not a._storage.backend.shares_host_memory)
    if a._storage.backend is not b._storage.backend or not (a.size and b.size):
        return False
    evaluate_storages([a._storage, b._storage])
    return function(np.asarray(_Addresses(a)), np.asarray(_Addresses(b)), *args, **kwargs)


class _Addresses:
    """Where an array's elements are on its device. They must never be read through this."""

    def __init__(self, x: Array) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (x._storage.backend.address(window(x)), True),
            "shape": x.shape,
            "strides": x.strides,
            "typestr": f"|V{x.itemsize}",
        }


def _on_dtypes(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    _require(not any(isinstance(each, Array) for each in kwargs.values()))
    return function(
        *[np.empty(0, each.dtype) if isinstance(each, Array) else each for each in args], **kwargs
    )


_VIEW_MAKERS = (
    np.array_split, np.diagonal, np.dsplit, np.fliplr, np.flipud, np.hsplit, np.rollaxis, np.rot90, np.split,
    np.swapaxes, np.vsplit,
)  # fmt: skip
_SPELLED_ALIKE = (
    "bincount", "cumprod", "cumsum", "diag", "einsum", "median", "nanargmax", "nanargmin", "nancumprod",
    "nancumsum", "nanmax", "nanmean", "nanmedian", "nanmin", "nanprod", "nanstd", "nansum", "nanvar", "pad",
    "put_along_axis", "transpose",
)  # fmt: skip
_OURS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(extras, name) for name in _SPELLED_ALIKE},
    **{function: partial(_rearranged, function) for function in _VIEW_MAKERS},
    **{f: partial(_on_dtypes, f) for f in (np.can_cast, np.iscomplexobj, np.isrealobj, np.result_type)},
    **{function: partial(_by_address, function) for function in (np.may_share_memory, np.shares_memory)},
    np.all: _over_axes(xp.all),
    np.amax: _over_axes(xp.max),
    np.amin: _over_axes(xp.min),
    np.any: _over_axes(xp.any),
    np.argmax: _over_axes(xp.argmax),
    np.argmin: _over_axes(xp.argmin),
    np.argsort: _argsort,
    np.around: _round,
    np.astype: lambda x, dtype, /, *, copy=True: x.astype(dtype, copy=copy),
    np.atleast_1d: partial(_at_least, 1),
    np.atleast_2d: partial(_at_least, 2),
    np.broadcast_arrays: xp.broadcast_arrays,
    np.broadcast_to: lambda array, shape, subok=False: _read_only(xp.broadcast_to(array, shape)),
    np.clip: _clip,
    np.concatenate: lambda arrays, /, axis=0: xp.concat(arrays, axis=axis),
    np.copy: lambda a, order="K": a.copy(order),
    np.count_nonzero: _over_axes(xp.count_nonzero),
    np.cumulative_prod: xp.cumulative_prod,
    np.cumulative_sum: xp.cumulative_sum,
    np.diff: _diff,
    np.dot: _dot,
    np.empty_like: _like(xp.empty),
    np.expand_dims: lambda a, axis: xp.expand_dims(a, axis),
    np.flip: lambda m, axis=None: xp.flip(m, axis=axis),
    np.full_like: _full_like,
    np.hstack: partial(_stacked, 1),
    np.imag: lambda val: xp.imag(val) if KIND[val.dtype] == "c" else _read_only(xp.zeros_like(val)),
    np.lib.stride_tricks.sliding_window_view: extras.lib.stride_tricks.sliding_window_view,
    np.matrix_transpose: xp.matrix_transpose,
    np.max: _over_axes(xp.max),
    np.mean: _mean,
    np.min: _over_axes(xp.min),
    np.moveaxis: lambda a, source, destination: xp.moveaxis(a, source, destination),
    np.ndim: lambda a: a.ndim,
    np.nonzero: lambda a: xp.nonzero(a),
    np.ones_like: _like(xp.ones),
    np.outer: _outer,
    np.prod: _accumulating(xp.prod),
    np.ptp: _over_axes(lambda a, **where: xp.max(a, **where) - xp.min(a, **where)),
    np.ravel: _ravel,
    np.real: lambda val: xp.real(val),
    np.repeat: lambda a, repeats, axis=None: xp.repeat(a, repeats, axis=axis),
    np.reshape: _reshape,
    np.roll: lambda a, shift, axis=None: xp.roll(a, shift, axis=axis),
    np.round: _round,
    np.searchsorted: _searchsorted,
    np.shape: lambda a: a.shape,
    np.size: lambda a: a.size,
    np.sort: _sort,
    np.squeeze: _squeeze,
    np.stack: lambda arrays, axis=0: xp.stack(arrays, axis=axis),
    np.std: partial(_spread, xp.std),
    np.sum: _accumulating(xp.sum),
    np.take: lambda a, indices, axis=None: xp.take(a, indices, axis=axis),
    np.take_along_axis: lambda arr, indices, axis=-1: xp.take_along_axis(arr, indices, axis=axis),
    np.tensordot: lambda a, b, axes=2: xp.tensordot(a, b, axes=axes),
    np.tile: lambda A, reps: xp.tile(A, reps),
    np.tril: lambda m, k=0: xp.tril(m, k=k),
    np.triu: lambda m, k=0: xp.triu(m, k=k),
    np.unstack: xp.unstack,
    np.var: partial(_spread, xp.var),
    np.vstack: partial(_stacked, 2),
    np.where: lambda condition, *choices: xp.where(condition, *choices) if choices else xp.nonzero(condition),
    np.zeros_like: _like(xp.zeros),
}
# What `like=` reaches. These also get the device.
_CREATORS: dict[Any, Callable[..., Array]] = {
    np.empty: partial(_created, xp.empty),
    np.ones: partial(_created, xp.ones),
    np.zeros: partial(_created, xp.zeros),
    np.asarray: _asarray,
    np.asanyarray: _asarray,
}


def handle_function(
    like: Array, function: Callable[..., Any], types: Collection[type], args: Any, kwargs: dict[str, Any]
) -> Any:
    if not all(issubclass(each, Array | np.ndarray) for each in types):
        return NotImplemented
    if function is np.empty_like and np.dtype(kwargs.get("dtype")).names:
        # Dask's `argmax` takes this error as its cue to keep the chunks' type, instead of going on in NumPy.
        raise TypeError("numpy.empty_like: shadowarray has no records. Use numpy.empty for a NumPy array.")
    ours = partial(_CREATORS[function], like.device) if function in _CREATORS else _OURS.get(function)
    if ours is not None and is_plain(types):
        given = {
            name: value
            for name, value in kwargs.items()
            if value is not _NOT_GIVEN and not (name in ("out", "device") and value is None)
        }
        try:
            with Unchanged():
                return ours(*args, **given)
        except REFUSALS:
            pass
    # Without its dispatcher, which would come back here for an array inside some other container.
    implementation = getattr(function, "__wrapped__", function)
    return call_numpy(f"{function.__module__}.{function.__name__}", implementation, args, kwargs, like)
