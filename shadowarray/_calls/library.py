"""Calls into NumPy on the CPU and into PyTorch on the GPU devices, through array-api-compat."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._backends import profiling
from .._backends.base import Backend, Data
from .._backends.cpu import numpy as numpy_backend
from .._backends.cpu.backend import CPU
from .._core import State
from .._ir import dtypes
from .._runtime import record
from .._runtime.evaluate import data_of, data_off_tape, evaluate_storages
from .._runtime.handle import Array, from_data, strides_of, view
from .._runtime.tracking import LIBRARY, Hooks


def native(x: Array, read: Callable[[Array], Data] = data_of) -> Any:
    """The values as a NumPy array or a tensor, for reading at once."""
    backend: Any = x._storage.backend
    if backend is CPU:
        return read(x)
    if any(stride < 0 for stride in strides_of(x)):
        x = record.cast(x, x._dtype)
    return backend.to_torch(read(x))


def adopt(like: Array, result: Any, inputs: list[Any]) -> Array:
    """A library's result as a C-contiguous array of its own, even if it is a view of one of `inputs`."""
    backend: Any = like._storage.backend
    if backend is CPU:
        result = np.asarray(result, order="C")
        if not result.flags.writeable or any(np.may_share_memory(result, each) for each in inputs):
            result = result.copy()
        return from_data(type(like), CPU, result, result.shape, dtypes.CANONICAL[result.dtype])
    result = result.resolve_conj().resolve_neg().contiguous()
    if any(result.untyped_storage().data_ptr() == each.untyped_storage().data_ptr() for each in inputs):
        result = result.clone()
    data = backend.from_torch(result)
    return from_data(type(like), backend, data, tuple(data.shape), data.dtype)


def namespace_of(backend: Backend) -> Any:
    if backend is CPU:
        import array_api_compat.numpy as namespace
    else:
        import array_api_compat.torch as namespace
    return namespace


def call(name: str, function: Callable[..., Any], *arrays: Array, rule: str = "", detail: Any = None) -> Any:
    """`function(namespace, *natives)` for arrays on one device. It gives an array or a tuple of them.

    `rule` names the routine's derivative, which is given `detail`. Without one, a tracked array is refused unless
    the results are integers.
    """
    result = _results(name, function, arrays)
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


def _results(name: str, function: Callable[..., Any], arrays: Sequence[Array]) -> Any:
    backend = arrays[0]._storage.backend
    arrays = [x if x._storage.node is None else _in_place_of_copy(x) for x in arrays]
    if waiting := [x._storage for x in arrays if x._storage.node is not None]:
        evaluate_storages(waiting)
    natives = [native(x, data_off_tape) for x in arrays]
    if backend is CPU:
        result = profiling.fallback(name, numpy_backend.silently, function, namespace_of(backend), *natives)
    else:
        from .library_torch import run

        arguments = backend, name, function, namespace_of(backend), *natives
        result = profiling.on_device("library", name, backend.synchronize, run, *arguments)
    if not isinstance(result, tuple | list):
        return adopt(arrays[0], result, natives)
    return tuple(adopt(arrays[0], each, [*natives, *result[:number]]) for number, each in enumerate(result))


def on_numpy(like: Array, name: str, function: Callable[..., Any], *arguments: Any) -> Array:
    """The array of a NumPy call that gives a fresh result."""
    result = np.asarray(profiling.fallback(name, function, *arguments), order="C")
    return from_data(type(like), CPU, result, result.shape, dtypes.CANONICAL[result.dtype])
