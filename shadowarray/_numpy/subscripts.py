"""`x[key]` and `x[key] = value` for `shadowarray.numpy`."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from .._calls import library, operands
from .._core import Handle, State, connect
from .._ir.dtypes import KIND
from .._runtime.handle import Array, strides_of
from .._runtime.placement import is_far
from .._runtime.run_now import is_small, runs_numpy
from .._runtime.sharing import Unchanged
from .._subscript import advanced, items, selection
from .._subscript.basic import basic_view
from .._uninterrupted import imported
from . import casts
from .fallback import read, run
from .order import Order, laid_out, operands_order, order_of_strides
from .ownership import our_dtype
from .policy import NUMPYS, REFUSALS, is_traced
from .warning import errors_are_watched

# NumPy refuses some keys with this many arrays.
_MOST_ARRAYS = 63
_BASIC = frozenset((int, slice, type(None), type(...), *[np.dtype(code).type for code in "bhilqBHILQ"]))


def _keys(key: Any) -> tuple[Any, ...]:
    return key if type(key) is tuple else (key,)


def _is_index_array(key: Any) -> bool:
    is_array = isinstance(key, Handle) or (type(key) is np.ndarray and our_dtype(key.dtype) is not None)
    return is_array and key.ndim > 0 and key.size > 0 and KIND[key.dtype] in "biu"


def _for_engine(x: Handle, keys: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """A key with arrays as the engine takes it, or None if it has anything unusual."""
    parts = [np.asarray(key) if type(key) is list else key for key in keys]
    if (
        0 in x._shape
        or len(keys) >= _MOST_ARRAYS
        or not all(type(key) in _BASIC or _is_index_array(key) for key in parts)
    ):
        return None
    return tuple([operands.as_standard(key) if isinstance(key, Handle) else key for key in parts])


def _is_numpys_work(x: Handle, keys: tuple[Any, ...]) -> bool:
    """A mask has to be counted, so it cannot fuse. Nor is there a gain from few positions in computed values."""
    if not runs_numpy(x._storage.backend) or x._storage.version is not None:
        return False
    arrays = [key for key in keys if type(key) not in _BASIC]
    if State.mirrors and any(isinstance(each, Handle) and is_far(each) for each in (x, *arrays)):
        return False
    if any(KIND[key.dtype] == "b" for key in arrays):
        return True
    is_computed = all(each._storage.node is None for each in (x, *arrays) if isinstance(each, Handle))
    picked = int(np.prod(np.broadcast_shapes(*[key.shape for key in arrays])))
    return is_computed and is_small(
        x._storage.backend, picked * int(np.prod(sorted(x._shape)[: len(x._shape) - len(arrays)]))
    )


def _gathered_order(chosen: selection.Selection, ndim: int) -> Order:
    """NumPy puts the indexed axes outermost, and keeps the order of the others."""
    before, after = len(chosen.before), len(chosen.after)
    indexed = range(before, ndim - after)
    strides = strides_of(chosen.view)
    kept = (*strides[:before], *strides[len(strides) - after :])
    axes = [*range(before), *range(ndim - after, ndim)]
    is_alone = all(size == 1 for size in (*chosen.before, *chosen.after))
    inner = operands_order(chosen.arrays) if is_alone and len(indexed) > 1 else None
    order = [indexed[k] for k in inner or range(len(indexed))]
    order += [axes[k] for k in order_of_strides(kept) or range(len(kept))]
    return None if order == sorted(order) else tuple(order)


def _masks_on_gpu(x: Handle, key: Any) -> bool:
    """Then one routine is quicker than finding the positions and reading through them."""
    is_mask = isinstance(key, Handle) and KIND[key._dtype] == "b" and key._shape == x._shape
    return is_mask and bool(x._shape) and (is_far(x) or is_far(key))


def _uncounted(x: Handle, mask: Handle) -> Any:
    return imported("shadowarray._numpy.selected").read(x, mask, sys._getframe().f_back)


def _selected(x: Array, keys: tuple[Any, ...]) -> Any:
    if _BASIC.issuperset(map(type, keys)):
        return NUMPYS.result(basic_view(x, keys), scalars=... not in keys)
    if State.mirrors and not State.tapes and len(keys) == 1 and _masks_on_gpu(x, keys[0]):
        return NUMPYS.result(
            library.call("mask", lambda lib, *both: lib.masked(*both), x, keys[0], waits=True)
        )
    parts = _for_engine(x, keys)
    if parts is None or _is_numpys_work(x, parts):
        return NotImplemented
    with Unchanged():
        chosen = selection.select(x, parts)
        result = advanced.gathered(chosen)
        return NUMPYS.result(laid_out(result, _gathered_order(chosen, result.ndim)))


def get_item(x: Any, key: Any) -> Any:
    result = NotImplemented
    if isinstance(x, Handle):
        try:
            result = _selected(operands.as_standard(x), _keys(key))
        except REFUSALS:
            if is_traced([x]):
                raise
    if result is not NotImplemented:
        return NUMPYS.view(result, x)
    if isinstance(x, Handle) and any(map(_is_index_array, _keys(key))):
        return read("numpy.ndarray.__getitem__", operator.getitem, (x, key))
    return run("numpy.ndarray.__getitem__", np.ndarray.__getitem__, (x, key), {})


def _assignable(value: Any, x: Array, is_element: bool) -> Any:
    """A value that the engine writes as NumPy does, or `NotImplemented`."""
    if isinstance(value, Handle) or (type(value) is np.ndarray and our_dtype(value.dtype) is not None):
        if is_element and value.shape:  # type: ignore[union-attr]
            return NotImplemented
        source = operands.as_array(value, "assignment", x._storage.backend)
        return source if casts.is_plain(source._dtype, x._dtype) else casts.as_numpy_does(source, x._dtype)
    if isinstance(value, int | float | complex | np.number | np.bool_):
        element = np.empty(1, x._dtype)
        element[0 if is_element else ...] = value
        return element[0]
    return NotImplemented


def _assigned(x: Array, keys: tuple[Any, ...], value: Any) -> bool:
    is_basic = _BASIC.issuperset(map(type, keys))
    parts = keys if is_basic else _for_engine(x, keys)
    if parts is None or errors_are_watched():
        return False
    is_element = (
        is_basic and len(keys) == len(x._shape) and {slice, type(None), type(...)}.isdisjoint(map(type, keys))
    )
    source = _assignable(value, x, is_element)
    if source is NotImplemented:
        return False
    items.set_item(x, parts, source)
    return True


def set_item(x: Any, key: Any, value: Any) -> None:
    try:
        if isinstance(x, Handle) and _assigned(operands.as_standard(x), _keys(key), value):
            return
    except REFUSALS:
        if is_traced([x]):
            raise
    run("numpy.ndarray.__setitem__", np.ndarray.__setitem__, (x, key, value), {})


connect(uncounted=_uncounted)
