"""What the graph sees of an array: a strided window on a storage."""

from __future__ import annotations

import math
from typing import Any, TypeVar
from weakref import ref

from ..._backends.base import Backend, Data
from ..._ir.dtypes import DType, Shape
from ..._ir.kinds import LOAD
from ..._ir.layout import c_strides, is_c_contiguous
from ..weak_lists import remember
from .nodes import Node
from .storage import PENDING, State, Storage, forget


class Handle:
    """The base class of `Array`.

    Attributes
    ----------
    _strides, _offset
        In elements of `_dtype`. The strides are None for the whole storage in C order. They are the same
        whether the storage is pending or not, so what is a view never depends on what has been computed.
    _base
        NumPy's `base`, for `shadowarray.numpy`.
    _window
        The back end's view, once someone has asked for it. It cannot be called `_data`, which `numpy.ma` reads.
    """

    __slots__ = (
        "__weakref__",
        "_base",
        "_dtype",
        "_offset",
        "_shape",
        "_storage",
        "_strides",
        "_window",
        "_writable",
    )
    _storage: Storage
    _shape: Shape
    _dtype: DType
    _strides: Shape | None
    _offset: int
    _window: Data
    _base: Any
    _writable: bool

    def _become(self, other: Handle) -> None:
        """Show what another array shows."""
        self._storage, self._shape, self._dtype, self._strides, self._offset, self._window, self._writable = (
            other._storage, other._shape, other._dtype, other._strides, other._offset, other._window, other._writable
        )  # fmt: skip


H = TypeVar("H", bound=Handle)
_new = object.__new__


def from_data(cls: type[H], backend: Backend, data: Data, shape: Shape, dtype: DType) -> H:
    """An array that owns C-contiguous memory, which nothing else refers to."""
    x = _new(cls)
    x._storage = storage = Storage()
    storage.backend = backend
    storage.data = data
    x._shape = shape
    x._dtype = dtype
    x._strides = None
    x._offset = 0
    x._window, x._base = data, None
    x._writable = True
    return x


def from_node(cls: type[H], backend: Backend, node: Node) -> H:
    x = from_data(cls, backend, None, node.shape, node.dtype)
    x._storage.node = node
    node.owner = ref(x._storage)
    PENDING[ref(x._storage, forget)] = None
    return x


def view_of(
    cls: type[H],
    storage: Storage,
    shape: Shape,
    strides: Shape,
    offset: int,
    dtype: DType,
    writable: bool = True,
) -> H:
    result = _new(cls)
    result._storage = storage
    result._shape = shape
    result._dtype = dtype
    result._strides = strides
    result._offset = offset
    result._window = result._base = None
    result._writable = writable
    if not offset and is_c_contiguous(shape, strides):
        whole = storage.value()
        if whole.dtype == result._dtype and math.prod(whole.shape) == math.prod(shape):
            result._strides = None
    return result


def window(x: Handle) -> Data:
    """The back end's view of an array whose storage has been computed."""
    if x._window is None:
        base = x._storage.data
        whole = x._strides is None and base.shape == x._shape
        x._window = (
            base if whole else x._storage.backend.view(base, x._dtype, x._shape, _strides_of(x), x._offset)
        )
    return x._window


# `window` for an array's addresses alone: the bytes of a movable one are not fetched.
unfetched = window


def _strides_of(x: Handle) -> Shape:
    return c_strides(x._shape) if x._strides is None else x._strides


def load(x: Handle) -> Node:
    """A load of a computed array, which a write to its storage will find."""
    storage, data = x._storage, window(x)
    readers = storage.readers
    if readers is None:
        readers = storage.readers = []
    # An array that an expression reads twice is one argument of its kernel.
    for reader in readers[-4:]:
        node = reader()
        if node is not None and node.data is data:
            break
    else:
        node = Node(LOAD, x._dtype, x._shape, (), None, _strides_of(x))
        node.data = data
        node.owner = ref(storage)
        node.pinned = storage.held_bytes or math.prod(storage.data.shape) * storage.data.dtype.itemsize
        if not readers or readers[-1]() is None:
            State.pinned += node.pinned
        remember(readers, node)
    return node
