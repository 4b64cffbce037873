"""Calls into NumPy on the CPU and into PyTorch on the GPU devices, through array-api-compat."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from .._array import array
from .._backends import profiling
from .._backends.base import Backend
from .._backends.cpu import numpy as numpy_backend
from .._backends.cpu.backend import CPU
from .._ir import dtypes
from .._runtime import record
from .._runtime.evaluate import data_of, evaluate_storages
from .._runtime.handle import from_data, strides_of


def native(x: array.Array) -> Any:
    """The values as a NumPy array or a tensor, for reading at once."""
    backend: Any = x._storage.backend
    if backend is CPU:
        return data_of(x)
    if any(stride < 0 for stride in strides_of(x)):
        x = record.cast(x, x._dtype)
    return backend.to_torch(data_of(x))


def adopt(backend: Any, result: Any, inputs: list[Any]) -> array.Array:
    """A library's result as a C-contiguous array of its own, even if it is a view of one of `inputs`."""
    if backend is CPU:
        result = np.asarray(result, order="C")
        if not result.flags.writeable or any(np.may_share_memory(result, each) for each in inputs):
            result = result.copy()
        return from_data(array.Array, CPU, result, result.shape, dtypes.CANONICAL[result.dtype])
    result = result.resolve_conj().resolve_neg().contiguous()
    if any(result.untyped_storage().data_ptr() == each.untyped_storage().data_ptr() for each in inputs):
        result = result.clone()
    data = backend.from_torch(result)
    return from_data(array.Array, backend, data, tuple(data.shape), data.dtype)


def namespace_of(backend: Backend) -> Any:
    if backend is CPU:
        import array_api_compat.numpy as namespace
    else:
        import array_api_compat.torch as namespace
    return namespace


def call(name: str, function: Callable[..., Any], *arrays: array.Array) -> Any:
    """`function(namespace, *natives)` for arrays on one device. It gives an array or a tuple of them."""
    backend = arrays[0]._storage.backend
    evaluate_storages([x._storage for x in arrays])
    natives = [native(x) for x in arrays]
    start = perf_counter()
    if backend is CPU:
        result = numpy_backend.silently(function, namespace_of(backend), *natives)
    else:
        from . import library_torch

        result = library_torch.run(backend, name, function, namespace_of(backend), *natives)
    if profiling.ACTIVE.get():
        backend.synchronize()
        profiling.report("fallback" if backend is CPU else "library", name, perf_counter() - start)
    if not isinstance(result, tuple | list):
        return adopt(backend, result, natives)
    return tuple(adopt(backend, each, [*natives, *result[:number]]) for number, each in enumerate(result))
