"""Tensors as arrays for the length of one call, and that call's results as tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import ref

import numpy as np
import torch

from .._backends.cpu.backend import CPU
from .._calls.imports import from_dlpack
from .._core import LOCK, State, Storage, view_of
from .._ir import dtypes
from .._runtime import hazards, record, sharing
from .._runtime.evaluate import data_of, evaluate_storages
from .._runtime.handle import Array, Default, from_data, strides_of, view

_IN_NUMPY = {getattr(torch, dtype.name) for dtype in dtypes.CANONICAL if not dtypes.is_bfloat16(dtype)}


def _imported(tensor: torch.Tensor) -> Array:
    """DLPack takes ten times as long as going through NumPy."""
    dtype = tensor.dtype
    if tensor.is_cpu and State.creates_on_cpu and tensor.layout is torch.strided:
        values = None
        if dtype in _IN_NUMPY:
            values = tensor.numpy(force=True)
        elif dtype is torch.bfloat16:
            values = tensor.detach().resolve_neg().view(torch.int16).numpy().view(dtypes.load_bfloat16())
        if values is not None and (flags := values.flags).aligned:
            if flags.c_contiguous and values.size:
                return from_data(Default.cls, CPU, values, values.shape, dtypes.CANONICAL[values.dtype])
            return sharing.import_host(Default.cls, CPU, values)
    return from_dlpack(tensor.detach().resolve_conj())


class TensorMemory:
    """Within the block, read-only arrays on tensors' memory count as private, so that work on them waits and fuses."""

    def __init__(self) -> None:
        self.tensors: dict[Storage, torch.Tensor] = {}

    def __enter__(self) -> TensorMemory:
        return self

    def __exit__(self, *_: object) -> None:
        with LOCK:
            for storage in self.tensors:
                storage.sharers = [sharing.always_shared]
            for storage in self.tensors:
                if storage.readers:
                    hazards.release(storage.backend, storage.loads())

    def array(self, tensor: torch.Tensor) -> Array:
        x = _imported(tensor)
        self.tensors[x._storage] = tensor
        x._storage.sharers, x._writable = None, False
        return x

    def whole(self, tensor: torch.Tensor) -> Array:
        """An array that fills its storage. For a tensor that is not contiguous, that is a copy which fuses."""
        x = self.array(tensor)
        if x._strides is not None:
            x = record.cast(x, x._dtype)
            x._writable = False
        return x

    def waiting(self) -> list[Storage]:
        """The pending storages that read the tensors."""
        return hazards.dependents_of([load for storage in self.tensors for load in storage.loads()])[0]

    def as_tensors(self, arrays: list[Array], others: Sequence[Storage] = ()) -> list[torch.Tensor]:
        """Contiguous tensors that share memory with nothing. The caller gives the arrays up, and the list is emptied.

        `others` are computed in the same passes.
        """
        storages: dict[Storage, None] = {}
        for at, x in enumerate(arrays):
            storage = x._storage
            if x._strides is not None or storage in storages or storage in self.tensors or storage.sharers:
                arrays[at] = record.cast(x, x._dtype)
            elif not x._writable:
                arrays[at] = view_of(Default.cls, storage, x._shape, strides_of(x), 0, x._dtype)
            storages[arrays[at]._storage] = None
        evaluate_storages([*storages, *others])
        tensors, watches = list(map(_exported, arrays)), list(map(ref, storages))
        arrays.clear()
        x = storage = storages = None  # type: ignore[assignment]
        # An array that the function has kept must not change with the tensor.
        return [tensor if watch() is None else tensor.clone() for tensor, watch in zip(tensors, watches)]

    def as_gradients(self, arrays: list[Array]) -> list[torch.Tensor]:
        """`as_tensors`, but as in PyTorch's own rules a gradient may be expanded, or be a tensor that was given."""
        found: list[Any] = []
        fresh: dict[Any, int] = {}
        distinct: list[Array] = []
        shapes = [x._shape for x in arrays]
        while arrays:
            x = arrays.pop()
            if x._strides is not None and 0 in x._strides:
                shape = tuple(
                    [size if stride else min(size, 1) for size, stride in zip(x._shape, x._strides)]
                )
                x = view(x, shape, x._strides, x._offset)
            tensor = self.tensors.get(x._storage) if x._strides is None else None
            if tensor is not None and tensor.shape == x._shape and tensor.is_contiguous():
                found.append(tensor)
                continue
            found.append(fresh.setdefault((id(x._storage), x._shape, x._strides, x._offset), len(distinct)))
            if found[-1] == len(distinct):
                distinct.append(x)
        x = None  # type: ignore[assignment]
        tensors = self.as_tensors(distinct)
        found = [tensors[each] if type(each) is int else each for each in reversed(found)]
        return [each if each.shape == shape else each.expand(shape) for each, shape in zip(found, shapes)]


def _exported(x: Array) -> torch.Tensor:
    storage = x._storage
    if storage.backend is not CPU:
        return torch.from_dlpack(x)  # type: ignore[attr-defined]
    data = data_of(x)
    if storage.readers:
        with LOCK:
            hazards.release(CPU, storage.loads())
    if dtypes.is_bfloat16(x._dtype):
        return torch.from_numpy(data.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(data)
