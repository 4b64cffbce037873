"""Memory that another library can write: importing it, exporting it, and when reading it may wait."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn
from weakref import getweakrefs, ref

import numpy as np

from .._backends.base import Backend, Data
from .._core import LOCK, Node, State, Storage, connect, is_reachable, view_of
from .._core.weak_lists import live_loads, remember
from .._ir import dtypes
from .._ir.dtypes import DType, NDArray, Shape
from .._ir.kinds import TASK
from .._ir.layout import may_overlap_itself, reach
from . import hazards
from .evaluate import data_of
from .handle import H, Handle, from_data, view


def owned_chain(array: Any) -> list[NDArray] | None:
    """An array and its bases, or None if their counts cannot show who has the memory."""
    chain = []
    while type(array) is np.ndarray:
        chain.append(array)
        array = array.base
    return chain if array is None and chain[-1].flags.owndata else None


def is_writable(array: NDArray) -> bool:
    # Asking the flags of a result of `broadcast_arrays` would warn.
    return not array.__array_interface__["data"][1]


class _Import:
    """The bytes of a NumPy array, and our only reference to it: NumPy ends `.base` chains at this object."""

    def __init__(self, source: NDArray, start: int, nbytes: int) -> None:
        chain = owned_chain(source)
        self.chain = chain or [source]
        self.is_shared = always_shared if chain is None else partial(is_reachable, chain)
        data = source.ctypes.data + start, not is_writable(source)
        self.__array_interface__ = {"version": 3, "data": data, "shape": (nbytes,), "typestr": "|u1"}


# It gives True without entering Python.
always_shared: Callable[[], object] = partial(bool, 1)


def on_foreign_memory(
    cls: type[H],
    backend: Backend,
    base: Data,
    dtype: DType,
    shape: Shape,
    strides: Shape,
    offset: int,
    *,
    writable: bool,
    is_shared: Callable[[], object] = always_shared,
) -> H:
    """An array on another library's memory. `base` is C-contiguous and covers every element."""
    whole = from_data(cls, backend, base, base.shape, base.dtype)
    whole._storage.sharers = [is_shared]
    writable = writable and not may_overlap_itself(shape, strides)
    return view(whole, shape, strides, offset, dtype=dtype, writable=writable)


def can_share(array: NDArray) -> bool:
    """Whether kernels can read a NumPy array where it is."""
    size = array.dtype.itemsize
    whole_steps = all(stride % size == 0 or n == 1 for stride, n in zip(array.strides, array.shape))
    return array.dtype.isnative and array.flags.aligned and whole_steps


def _exporter_of(array: Any) -> Storage | None:
    """The storage that a NumPy array is an export of, or a view of an export."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    if isinstance(array.base, Lease):
        return array.base.storage
    for watch in getweakrefs(array):
        callback: Any = getattr(watch, "__callback__", None)
        if type(watch) is _IsAlive:
            return callback.args[0]  # type: ignore[no-any-return]
        # The core's guards have their own record of the views that they hand over.
        if isinstance(original := getattr(callback, "original", None), Handle):
            return original._storage
    return None


def _on_own_storage(cls: type[H], backend: Backend, array: NDArray, strides: Shape) -> H | None:
    """A storage of its own would keep the export alive, and so every earlier one of a series of round trips."""
    storage, dtype = _exporter_of(array), dtypes.CANONICAL[array.dtype]
    if (
        storage is None
        or storage.backend is not backend
        or storage.dtype != dtype
        or storage.version is not None
    ):
        return None
    offset, rest = divmod(array.ctypes.data - backend.address(storage.data), dtype.itemsize)
    low, high = reach(array.shape, strides)
    if rest or offset + low < 0 or offset + high > math.prod(storage.shape):
        return None
    writable = is_writable(array) and not may_overlap_itself(array.shape, strides)
    return view_of(cls, storage, array.shape, strides, offset, dtype, writable)


def import_host(cls: type[H], backend: Backend, array: NDArray) -> H:
    """A view of a NumPy array that passes `can_share`, on a device that shares host memory."""
    dtype = dtypes.CANONICAL[array.dtype]
    if array.size == 0:
        return from_data(cls, backend, backend.allocate(array.shape, dtype), array.shape, dtype)
    strides = tuple([stride // dtype.itemsize for stride in array.strides])
    if (own := _on_own_storage(cls, backend, array, strides)) is not None:
        return own
    return on_new_storage(cls, backend, array)


def on_new_storage(cls: type[H], backend: Backend, array: NDArray) -> H:
    """`import_host` of an array with elements, even if its memory is that of one of our storages."""
    dtype = dtypes.CANONICAL[array.dtype]
    strides = tuple([stride // dtype.itemsize for stride in array.strides])
    low, high = reach(array.shape, strides)
    memory = _Import(array, low * dtype.itemsize, (high - low) * dtype.itemsize)
    base = backend.upload(np.asarray(memory).view(dtype))
    writable = is_writable(array)
    x = on_foreign_memory(
        cls, backend, base, dtype, array.shape, strides, -low, writable=writable, is_shared=memory.is_shared
    )
    if isinstance(array.base, np.ndarray):
        x._storage.held_bytes = max(array.base.nbytes, (high - low) * dtype.itemsize)
    return x


class Lease:
    """Keeps an exported view alive. The storage is shared for as long as this lives."""

    __array_interface__: dict[str, Any]

    def __init__(self, data: Data, storage: Storage) -> None:
        self.data, self.storage = data, storage


class _IsAlive(ref[Any]):
    """A plain reference would give the NumPy array itself, whose truth is that of its elements."""

    __slots__ = ()

    def __call__(self) -> bool:
        return super().__call__() is not None


class _EndsOnStream(ref[Any]):
    """The call that finds a GPU's lease ended is on a stream that comes after the other library's writes."""

    __slots__ = ("claim",)
    claim: Callable[[], object]

    def __call__(self) -> Any:
        return super().__call__() or self.claim()


def _share(x: Handle, holder: object, only_reads: bool = False) -> None:
    """Mark an array's storage as shared for as long as something lives."""
    storage = x._storage
    if not only_reads:
        storage.move_to_host()
    storage.sharers = storage.sharers or []
    if type(holder) is np.ndarray:
        # An ndarray has no room for the storage. A callback does, and is dropped when the ndarray dies.
        remember(storage.sharers, holder, lambda lent: _IsAlive(lent, partial(operator.is_, storage)))
    else:
        remember(storage.sharers, holder)


# These libraries use an array's address only while they hold the array.
KEEP_NO_ADDRESS = frozenset(
    {
        "PIL", "cv2", "dask", "h5py", "imageio", "joblib", "matplotlib", "numba", "numpy", "pandas", "scipy", "skimage",
        "sklearn", "tifffile", "torch", "torchvision", "xarray", "zarr",
    }
)  # fmt: skip


def share_for_good(storage: Storage) -> None:
    """Whoever has the bare address of an exported storage may write at any time."""
    if storage.sharers and storage.sharers[0] is not always_shared:
        storage.sharers.insert(0, always_shared)


def lease(x: Handle, only_reads: bool = False) -> Lease:
    """Compute an array and whatever is waiting to read its storage, and mark the storage as shared.

    With `only_reads` a GPU keeps its copy, which the caller must drop if the lease outlives that promise.
    """
    with LOCK:
        granted = Lease(data_of(x), x._storage)
        storage = x._storage
        # The whole storage, since the other side can reach it all through strides.
        hazards.release(storage.backend, storage.loads())
        if storage.backend.shares_host_memory:
            _share(x, granted, only_reads)
        else:
            watch = _EndsOnStream(granted)
            watch.claim = partial(storage.backend.claim, granted.data)
            watch.claim()
            storage.sharers = storage.sharers or []
            remember(storage.sharers, granted, lambda _: watch)
        return granted


def export_host(x: Handle, only_reads: bool = False) -> NDArray:
    """A NumPy view of an array on a device that shares host memory."""
    granted = lease(x, only_reads)
    host = x._storage.backend.download(granted.data)
    granted.__array_interface__ = {
        "version": 3,
        "data": (host.ctypes.data, not x._writable),
        "shape": host.shape,
        "strides": host.strides,
        "typestr": f"<u{host.itemsize}" if dtypes.is_bfloat16(x._dtype) else host.dtype.str,
    }
    exported = np.asarray(granted)
    return exported.view(x._dtype) if dtypes.is_bfloat16(x._dtype) else exported


class _Leaving:
    """An `__exit__` that also runs if it is dropped uncalled, or if an interrupt ends it before its first line."""

    def __get__(self, block: Unchanged | None, owner: type[Unchanged]) -> Callable[..., None]:
        if block is None:
            return owner.leave
        leave = partial(block.leave)
        if not block.is_open:
            block.watch = ref(leave, block.leave)
        return leave


def _refuse_lost(storage: Storage, task: Node) -> NoReturn:
    raise MemoryError(
        "This array is lost: there was no memory to compute it before the shared memory that it reads could change."
    )


class Unchanged:
    """A block in which no other library writes shared memory, so that reading it may wait until the end.

    A function made of several operations runs inside one, so that they fuse on shared memory too.
    """

    __slots__ = ("_readers", "is_open", "watch")

    def __init__(self) -> None:
        self._readers: dict[Backend, list[ref[Node]]] = {}
        self.is_open = False
        self.watch: object = None

    def __enter__(self) -> None:
        if self.is_open:
            raise RuntimeError("assume_unchanged: this block is open already. Call assume_unchanged() again.")
        if open_block() is None:
            _BLOCK.set(self)
            self.is_open = True

    __exit__ = _Leaving()

    def leave(self, *_: object) -> None:
        try:
            self._close()
        except BaseException:
            # `ExitStack` takes `__exit__` from the class, so nothing watches it.
            self._close()
            raise

    def _close(self) -> None:
        self.is_open = False
        if self._readers:
            with LOCK:
                for backend, readers in list(self._readers.items()):
                    self._release(backend, readers)
                self._readers = {}
        self.watch = None

    @staticmethod
    def _release(backend: Backend, readers: list[ref[Node]]) -> None:
        try:
            hazards.release(backend, live_loads(readers))
        except MemoryError:
            try:
                backend.release_memory()
                hazards.release(backend, live_loads(readers))
            except MemoryError:
                for storage in hazards.dependents_of(live_loads(readers))[0]:
                    storage.set_node(Node(TASK, storage.dtype, storage.shape, (), _refuse_lost))
                readers.clear()
                raise

    def defer(self, backend: Backend, load: Node) -> None:
        if not backend.shares_host_memory:
            backend.defer(load.data)
        remember(self._readers.setdefault(backend, []), load)
        remember(hazards.SHARED_READERS[backend], load)
        State.shared_reads = True


_BLOCK: ContextVar[Unchanged | None] = ContextVar("shadowarray_unchanged", default=None)


def open_block() -> Unchanged | None:
    # A task or thread that copied the context may outlive the block.
    block = _BLOCK.get()
    return block if block is not None and block.is_open else None


connect(share=_share, block=_BLOCK, always_shared=[always_shared])
