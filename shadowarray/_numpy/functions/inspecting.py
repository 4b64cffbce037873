"""NumPy's questions about shapes, dtypes and memory, which need no values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._core import window
from ..._runtime.evaluate import evaluate_storages
from ..._runtime.handle import Array
from ..entry import Entry, Use


def _by_address(function: Callable[..., bool], a: Array, b: Array, /, *args: Any, **kwargs: Any) -> Any:
    """An overlap test for a GPU, where NumPy would only see two copies."""
    if not isinstance(b, Array) or a._storage.backend.shares_host_memory:
        return NotImplemented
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
            "typestr": f"|S{x.itemsize}",  # NumPy 2.1.0 crashes on "|V".
        }


def _on_dtypes(function: Callable[..., Any], *options: Any, **kwargs: Any) -> Any:
    if any(isinstance(each, Array) for each in kwargs.values()):
        return NotImplemented
    return function(
        *[np.empty(0, each.dtype) if isinstance(each, Array) else each for each in options], **kwargs
    )


_question = partial(Entry, use=Use.VIEW)
ENTRIES: dict[Any, Entry] = {
    **{
        f: _question(partial(_on_dtypes, f), kinds=None)
        for f in (np.can_cast, np.iscomplexobj, np.isrealobj, np.result_type)
    },
    **{f: _question(partial(_by_address, f)) for f in (np.may_share_memory, np.shares_memory)},
    np.ndim: _question(lambda a: a.ndim),
    np.shape: _question(lambda a: a.shape),
    np.size: _question(lambda a: a.size),
}
