"""Calls of a back end's routines: products, factorisations, FFTs, sorts and the like."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._backends import profiling
from .._backends.base import Data
from .._core import State
from .._ir import dtypes
from .._runtime import record
from .._runtime.evaluate import data_off_tape, evaluate_storages
from .._runtime.handle import Array, from_data, strides_of, view
from .._runtime.tracking import LIBRARY, Hooks


def _array_like(like: Array, data: Data) -> Array:
    return from_data(type(like), like._storage.backend, data, data.shape, dtypes.CANONICAL[data.dtype])


def call(
    name: str,
    function: Callable[..., Any],
    *arrays: Array,
    rule: str = "",
    detail: Any = None,
    waits: bool = False,
) -> Any:
    """`Backend.run_routine` for arrays on one device. It gives an array or a tuple of them.

    `rule` names the routine's derivative, which is given `detail`. Without one, a tracked array is refused unless
    the results are integers. A routine `waits` for a GPU if the values decide its result's size, or an error.
    """
    like, backend, given = arrays[0], arrays[0]._storage.backend, operands_of(arrays)
    if waits and not backend.shares_host_memory:
        profiling.count_wait()
    result = backend.run_routine(name, function, *given)
    if isinstance(result, tuple | list):
        parts = [backend.from_library(each, [*given, *result[:at]]) for at, each in enumerate(result)]
        result = tuple([_array_like(like, each) for each in parts])
    else:
        result = _array_like(like, backend.from_library(result, given))
    note(name, arrays, result, rule, detail)
    return result


def note(name: str, arrays: Sequence[Array], result: Any, rule: str, detail: Any = None) -> None:
    """Tell any tape that a fresh result is a routine's, however it was computed."""
    if State.tapes:
        Hooks.note(LIBRARY, (rule, detail, name), arrays, result)


def _in_place_of_copy(x: Array) -> Array:
    """An array for reading at once. A pending copy, as the tape makes of what it keeps, is read from its source."""
    load = record.load_under_copy(x._storage)
    if load is None:
        return x
    source = from_data(type(x), x._storage.backend, load.data, load.shape, load.dtype)
    return view(source, x._shape, strides_of(x), x._offset, dtype=x._dtype)


def operands_of(arrays: Sequence[Array]) -> list[Any]:
    """Arrays as their device's routines take them, for reading at once."""
    arrays = [x if x._storage.node is None else _in_place_of_copy(x) for x in arrays]
    if waiting := [x._storage for x in arrays if x._storage.node is not None]:
        evaluate_storages(waiting)
    return [x._storage.backend.to_library(data_off_tape(x)) for x in arrays]


def on_numpy(like: Array, name: str, function: Callable[..., Any], *arguments: Any) -> Array:
    """The array of a NumPy call that gives a fresh result."""
    return _array_like(like, np.asarray(profiling.fallback(name, function, *arguments), order="C"))
