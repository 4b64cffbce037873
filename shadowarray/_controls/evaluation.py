"""Steering evaluation."""

from __future__ import annotations

from contextlib import AbstractContextManager

from .. import _core
from .._backends import profiling
from .._backends.devices import opened_backends
from .._calls.routes import native
from .._runtime import sharing
from .._runtime.evaluate import evaluate_storages, finish_postponed
from .._runtime.handle import Array


@native("evaluate")
def evaluate(*arrays: Array | tuple[Array, ...] | list[Array]) -> None:
    """Compute arrays now, sharing passes over memory between them, and wait until they are done.

    Examples
    --------
    >>> x = xp.arange(100_000.0)
    >>> low, high = xp.min(x), xp.max(x)
    >>> with xp.profile() as work:
    ...     xp.evaluate(low, high)
    >>> work.kernels
    1
    """
    storages = []
    for each in arrays:
        for x in each if isinstance(each, (tuple, list)) else (each,):
            if not isinstance(x, Array):
                raise TypeError(f"evaluate: expected arrays, got {type(x).__name__}.")
            storages.append(x._storage)
    evaluate_storages(storages)
    for backend in {storage.backend for storage in storages}:
        if not backend.shares_host_memory or any(
            each.is_away and each.backend is backend for each in storages
        ):
            backend.synchronize()
            profiling.count_wait()


def assume_unchanged() -> AbstractContextManager[None]:
    """A block in which you promise that no other library writes memory that it shares with ours.

    Operations on shared memory normally run at once. Inside the block they fuse like any others, and
    leaving it computes whatever still reads shared memory.

    Examples
    --------
    >>> held = np.ones(100_000)
    >>> with xp.profile() as work, xp.assume_unchanged():
    ...     total = xp.sum(2 * xp.asarray(held) + 1)
    >>> work.kernels
    1
    """
    return sharing.Unchanged()


def release_memory() -> None:
    """Hand the free buffers that are kept for reuse back to the system."""
    finish_postponed()
    _core.release_memory()
    for backend in opened_backends():
        backend.release_memory()
