"""Zero-copy exchange with other libraries."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._graph import sharing
from .._graph.evaluate import data_of
from .._graph.handle import Handle
from .._ir.dtypes import NDArray


class Exchange(Handle):
    """The methods through which other libraries get at an array's memory."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        """The values as a NumPy array, which shares their memory if they are on the host."""
        backend = self._storage.backend
        converts = dtype is not None and np.dtype(dtype) != self._dtype
        if backend.shares_host_memory and not converts and not copy:
            return sharing.export_host(self)
        if copy is False:
            raise ValueError("__array__: this conversion takes a copy. Leave out copy=False.")
        return np.array(backend.download(data_of(self)), dtype, order="C")


def prefers_dlpack(obj: object) -> bool:
    """Whether `asarray` should take an object through DLPack instead of through NumPy."""
    return hasattr(obj, "__dlpack__")


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    from .conversion import asarray

    return asarray(np.from_dlpack(x), device=device, copy=copy)
