"""Our arrays as Dask's chunks. A task's result is computed as it ends, or `persist` would do nothing."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

from .._array.array import Array
from .._array.ndarray import ndarray
from .._backends.settings import settings
from .._calls import operands
from .._controls.evaluation import evaluate

_CLASSES = (Array, ndarray)


def _size_once_computed(x: Array) -> int:
    """A worker asks for the size of each result, on the task's own thread."""
    evaluate(x)
    return x.nbytes


def _after_local_task(key: object, result: Any, *_: object) -> None:
    """The result is a chunk, or holds the parts of a partial reduction."""
    parts = result.values() if type(result) is dict else result if type(result) in (list, tuple) else [result]
    if arrays := [part for part in parts if type(part) in _CLASSES]:
        evaluate(arrays)


def _token(x: Array) -> tuple[Any, ...]:
    _keep_callback()  # It can still be lost, if two schedulers start in the same microseconds.
    digest = import_module("dask.hashing").hash_buffer_hex(operands.to_host(x).ravel().view("uint8"))
    return type(x).__module__, x.dtype.name, x.shape, str(x.device), digest


def _keep_callback(*_: object) -> None:
    """Register with the threaded and the synchronous scheduler, which ask for no sizes.

    While one runs, Dask puts an empty set in the place of its callbacks. A second that starts meanwhile takes that
    set, and leaves it behind if it ends last. So each registers us again as it starts. Dask's other hooks are
    functions in its configuration, which then cannot be sent to a cluster as JSON.
    """
    import_module("dask.callbacks").Callback(start=_keep_callback, posttask=_after_local_task).register()


def register_with_schedulers() -> None:
    import_module("dask.sizeof").sizeof.register(_CLASSES, _size_once_computed)
    import_module("dask.tokenize").normalize_token.register(_CLASSES, _token)
    _keep_callback()


def register_chunk_type() -> None:
    for cls in _CLASSES:
        import_module("dask.array").register_chunk_type(cls)


def _threads_of_worker(thread_state: object) -> int | None:
    """A process runs one kernel at a time, so a task's kernel may use all of its worker's threads."""
    state = getattr(thread_state, "execution_state", None)
    return None if state is None else int(state["worker"].state.nthreads)


def _allow_peer_to_peer_rechunk() -> None:
    """Dask measures shards with `memoryview` and has no hook for it, but our arrays are no buffers."""
    shuffle: Any = import_module("distributed.shuffle._core")
    measure_buffers, flatten = shuffle._mean_shard_size, import_module("dask.core").flatten

    def mean_shard_size(shards: Any) -> Any:
        sample = islice(flatten(shards, container=(tuple, list)), 200)
        sizes = [each.nbytes for each in sample if type(each) in _CLASSES]
        return sum(sizes) // len(sizes) if sizes else measure_buffers(shards)

    shuffle._mean_shard_size = mean_shard_size


def prepare_workers() -> None:
    settings.follow_host(partial(_threads_of_worker, import_module("distributed.worker").thread_state))
    _allow_peer_to_peer_rechunk()
