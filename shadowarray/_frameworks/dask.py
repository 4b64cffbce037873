"""Our arrays as Dask's chunks. A task's result is computed as it ends, or `persist` would do nothing."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from .._api import operands
from .._api.array import Array
from .._api.control import evaluate
from .._backends.settings import settings

_NO_CAP = sys.maxsize


def _size_once_computed(x: Array) -> int:
    """A worker asks for the size of each result, on the task's own thread."""
    evaluate(x)
    return x.nbytes


def _arrays_in(result: object) -> Iterator[Array]:
    """A chunk, or the parts of a partial reduction."""
    parts = result.values() if type(result) is dict else result if type(result) in (list, tuple) else [result]
    return (part for part in parts if isinstance(part, Array))


def _after_local_task(key: object, result: object, *_: object) -> None:
    if arrays := list(_arrays_in(result)):
        evaluate(arrays)


def _token(x: Array) -> Any:
    from dask.hashing import hash_buffer_hex

    values = operands.to_host(x).ravel().view("uint8")
    return "shadowarray", x.dtype.name, x.shape, str(x.device), hash_buffer_hex(values)


def register_with_schedulers() -> None:
    from dask.callbacks import Callback
    from dask.sizeof import sizeof
    from dask.tokenize import normalize_token

    sizeof.register(Array, _size_once_computed)
    normalize_token.register(Array, _token)
    # The threaded and the synchronous scheduler ask for no sizes.
    Callback(posttask=_after_local_task).register()


def register_chunk_type() -> None:
    from dask.array import register_chunk_type

    register_chunk_type(Array)


def cap_threads_on_workers() -> None:
    from distributed.worker import thread_state

    def threads_of_worker() -> int:
        """A process runs one kernel at a time, so a task's kernel may use all of its worker's threads."""
        state = getattr(thread_state, "execution_state", None)
        return _NO_CAP if state is None else int(state["worker"].state.nthreads)

    settings.thread_cap = threads_of_worker
