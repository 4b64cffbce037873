"""Calls of a back end's routines: products, factorisations, FFTs, sorts and the like."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._backends import profiling
from .._backends.base import Backend, Data
from .._backends.movable import Movable
from .._core import State, from_gpu
from .._ir import dtypes
from .._runtime import placement, record
from .._runtime.evaluate import data_off_tape, evaluate_storages
from .._runtime.handle import Array, from_data, strides_of, view
from .._runtime.tracking import LIBRARY, Hooks
from .operands import common_backend


def _array_like(like: Array, data: Data) -> Array:
    return from_data(type(like), like._storage.backend, data, data.shape, dtypes.CANONICAL[data.dtype])


def call(
    name: str,
    function: Callable[..., Any],
    *arrays: Array,
    rule: str = "",
    detail: Any = None,
    waits: bool = False,
    work: Callable[..., tuple[int, float]] | None = None,
) -> Any:
    """`Backend.run_routine` for arrays on one device. It gives an array or a tuple of them.

    `rule` names the routine's derivative, which is given `detail`. Without one, a tracked array is refused unless
    the results are integers. A routine `waits` for a GPU if the values decide its result's size, or an error.
    `work` gives that of `placement.on_gpu` and its cost, where the operands' sizes do not tell.
    """
    cls, backend = type(arrays[0]), arrays[0]._storage.backend
    for x in arrays:
        if x._storage.backend is not backend:
            backend = common_backend(arrays, name)
            break
    found = _on_gpu(backend, name, function, arrays, waits, work) if type(backend) is Movable else None
    make = from_data if found is None else from_gpu
    if found is None:
        found = _run(backend, name, function, operands_of(arrays, backend), waits)
    result: Any
    if type(found) is list:
        result = tuple([make(cls, backend, each, each.shape, dtypes.CANONICAL[each.dtype]) for each in found])
    else:
        result = make(cls, backend, found, found.shape, dtypes.CANONICAL[found.dtype])
    if State.tapes:
        note(name, arrays, result, rule, detail)
    return result


def _run(
    backend: Backend, name: str, function: Callable[..., Any], operands: Iterable[Any], waits: bool
) -> Any:
    """The data of the result, or a list for several."""
    given = list(operands)
    if waits and not backend.shares_host_memory:
        profiling.count_wait()
    result = backend.run_routine(name, function, *given)
    if isinstance(result, (tuple, list)):
        return [backend.from_library(each, [*given, *result[:at]]) for at, each in enumerate(result)]
    return backend.from_library(result, given)


def _on_gpu(
    backend: Any, name: str, function: Callable[..., Any], arrays: Sequence[Array], waits: bool, work: Any
) -> Any:
    """`_run` for movable arrays, or None if the routine is the host's."""
    if work is None and (size := max([math.prod(x._shape) for x in arrays])) < State.large:
        return None
    for x in arrays:
        if x._storage.node is not None:
            evaluate_storages([x._storage for x in arrays])
            break
    amount, cost = work(*arrays) if work else (size, placement.ROUTINE_COST * size)
    if (views := placement.on_gpu(backend, arrays, amount, cost)) is None:
        return None
    gpu = backend.gpu
    try:
        return gpu.on_first_stream(_run, gpu, name, function, map(gpu.to_library, views), waits)
    except MemoryError:
        return None


def note(name: str, arrays: Sequence[Array], result: Any, rule: str, detail: Any = None) -> None:
    """Tell any tape that a fresh result is a routine's, however it was computed."""
    if State.tapes:
        Hooks.note(LIBRARY, (rule, detail, name), arrays, result)


def _in_place_of_copy(x: Array) -> Array:
    """An array for reading at once. A pending copy, as the tape makes of what it keeps, is read from its source."""
    load = record.load_under_copy(x._storage)
    if load is None or load.is_away:
        return x
    source = from_data(type(x), x._storage.backend, load.data, load.shape, load.dtype)
    return view(source, x._shape, strides_of(x), x._offset, dtype=x._dtype)


def operands_of(arrays: Sequence[Array], backend: Backend) -> list[Any]:
    """Arrays as a device's routines take them, for reading at once."""
    arrays = [x if x._storage.backend is backend else record.brought_to(backend, x) for x in arrays]
    arrays = [x if x._storage.node is None else _in_place_of_copy(x) for x in arrays]
    if waiting := [x._storage for x in arrays if x._storage.node is not None]:
        evaluate_storages(waiting)
    return [backend.to_library(data_off_tape(x)) for x in arrays]


def on_numpy(like: Array, name: str, function: Callable[..., Any], *arguments: Any) -> Array:
    """The array of a NumPy call that gives a fresh result."""
    return _array_like(like, np.asarray(profiling.fallback(name, function, *arguments), order="C"))
