"""What xarray does for NumPy's arrays but not for the standard's: indexing by arrays, and data that is no number."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.operands import is_numeric
from .._ir import dtypes
from .._ir.dtypes import CANONICAL
from .._runtime.handle import Array
from .wrapping import as_numpy, convert_arguments


def _index_as_numpy_does(indexing: Any, name: str) -> None:
    """xarray's adapter for the standard refuses pointwise keys, and writes an outer key as if it were pointwise."""
    standard, like_numpy = indexing.ArrayApiIndexingAdapter, indexing.NdArrayLikeIndexingAdapter
    original, ours = getattr(standard, name), getattr(like_numpy, name)

    @functools.wraps(original)
    def index(self: Any, *args: Any) -> Any:
        return ours(like_numpy(self.array), *args) if isinstance(self.array, Array) else original(self, *args)

    setattr(standard, name, index)


def _as_indexer(value: Any) -> Any:
    """xarray takes only an ndarray for a mask, or for an integer if it is 0-d."""
    inside = getattr(value, "_data", None)
    return as_numpy(inside if isinstance(inside, Array) and not inside.ndim else value)


def _as_key(key: Any) -> Any:
    if type(key) is dict:
        return {dimension: _as_indexer(each) for dimension, each in key.items()}
    return tuple(map(_as_indexer, key)) if type(key) is tuple else as_numpy(key)


def _as_ndarray(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Array) else value


def _lacks_dtype(dtype: Any) -> bool:
    try:
        return dtype is not None and dtypes.parse(dtype).newbyteorder("=") not in CANONICAL
    except TypeError:
        return True


def _holds_no_numbers(value: Any) -> bool:
    return _lacks_dtype(value.dtype) if hasattr(value, "dtype") else not is_numeric(value, "where")


# For each of xarray's functions, the calls whose result is in a dtype that we lack.
_BEYOND_NUMBERS: dict[str, Callable[..., bool]] = {
    "where": lambda condition, x, y: _holds_no_numbers(x) or _holds_no_numbers(y),
    "astype": lambda data, dtype, **_: _lacks_dtype(dtype),
    "full_like": lambda *_, dtype=None, **__: _lacks_dtype(dtype),
}


def register() -> None:
    import xarray
    from xarray.core import duck_array_ops, indexing

    for name in ("_oindex_set", "_vindex_get", "_vindex_set"):
        _index_as_numpy_does(indexing, name)
    convert_arguments(xarray.Variable, "_broadcast_indexes", _as_key)
    for name, is_beyond in _BEYOND_NUMBERS.items():
        convert_arguments(duck_array_ops, name, _as_ndarray, is_beyond)
    # `idxmax` brings the labels to the data's library.
    computation = sys.modules[xarray.dot.__module__]
    convert_arguments(computation, "to_like_array", _as_ndarray, lambda array, like: _holds_no_numbers(array))
