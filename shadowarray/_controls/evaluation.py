"""Seeing and steering evaluation."""

from __future__ import annotations

import operator
import os
from contextlib import AbstractContextManager
from contextvars import Token
from pathlib import Path

from .._array.array import Array
from .._backends import profiling
from .._backends.devices import Device, backend_for, opened_backends
from .._backends.settings import settings
from .._runtime import sharing
from .._runtime.evaluate import evaluate_storages

__all__ = [
    "Device",
    "Profile",
    "assume_unchanged",
    "evaluate",
    "get_cache_dir",
    "get_default_device",
    "get_fusion",
    "get_num_threads",
    "profile",
    "release_memory",
    "set_cache_dir",
    "set_default_device",
    "set_fusion",
    "set_num_threads",
]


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
    for storage in storages:
        storage.backend.synchronize()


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


class Profile:
    """The work done inside a `with xp.profile()` block. Printing it gives a table with times."""

    __module__ = "shadowarray"

    def __init__(self) -> None:
        self._tally = profiling.Tally()
        self._tokens: list[Token[tuple[profiling.Tally, ...]]] = []

    def __enter__(self) -> Profile:
        others = (tally for tally in profiling.ACTIVE.get() if tally is not self._tally)
        self._tokens.append(profiling.ACTIVE.set((*others, self._tally)))
        return self

    def __exit__(self, *_: object) -> None:
        profiling.ACTIVE.reset(self._tokens.pop())

    @property
    def kernels(self) -> int:
        """Kernel launches."""
        return self._tally.count("kernel")

    @property
    def compiles(self) -> int:
        """Kernels that were found in no cache."""
        return self._tally.count("compile")

    @property
    def fallbacks(self) -> int:
        """Operations that NumPy ran."""
        return self._tally.count("fallback")

    def __repr__(self) -> str:
        lines = [f"kernels: {self.kernels}, compiles: {self.compiles}, fallbacks: {self.fallbacks}"]
        rows = sorted(self._tally.rows.items(), key=lambda row: -row[1][1])
        if rows:
            lines.append(f"{'ms':>10} {'calls':>7}  {'kind':<9} what")
        for (kind, label), (calls, seconds) in rows:
            lines.append(f"{1e3 * seconds:10.3f} {calls:7}  {kind:<9} {label}")
        return "\n".join(lines)


def profile() -> Profile:
    """Count the kernels, compiles and NumPy fallbacks of a `with` block, in this thread or task.

    Work counts where it runs, not where it is recorded. On a GPU, each kernel is waited for, to time it.
    """
    return Profile()


def release_memory() -> None:
    """Hand the free buffers that are kept for reuse back to the system."""
    for backend in opened_backends():
        backend.release_memory()


def get_default_device() -> Device:
    """The device of new arrays. It starts as `SHADOWARRAY_DEVICE`, or `"cpu"`."""
    return Device(backend_for(None, "get_default_device").name)


def set_default_device(device: Device | str) -> None:
    """Choose the device of new arrays, for the whole process."""
    settings.device = backend_for(device, "set_default_device").name


def get_fusion() -> str:
    """The fusion mode. It starts as `SHADOWARRAY_FUSION`, or `"auto"`."""
    return settings.fusion


def set_fusion(mode: str) -> None:
    """Choose the fusion mode, for the whole process.

    `"auto"` fuses large arrays, `"always"` fuses at every size, and `"off"` runs one operation at a time,
    which on the CPU is plain NumPy with NumPy's accuracy.
    """
    settings.set_fusion(mode, "set_fusion")


def get_num_threads() -> int:
    """The threads that a CPU kernel may use. It starts as `SHADOWARRAY_NUM_THREADS`, or one for each core."""
    return settings.num_threads


def set_num_threads(count: int) -> None:
    """Choose how many threads a CPU kernel may use. Results do not depend on it."""
    whole = hasattr(count, "__index__") and not isinstance(count, bool)
    settings.set_num_threads(operator.index(count) if whole else count, "set_num_threads")
    settings.threads_chosen = True


def get_cache_dir() -> Path:
    """The folder of compiled CPU kernels. It starts as `SHADOWARRAY_CACHE_DIR`, or is in the user's cache."""
    return settings.cache_dir


def set_cache_dir(path: str | os.PathLike[str]) -> None:
    """Choose the folder of compiled CPU kernels. One that other users can write is not used."""
    settings.set_cache_dir(path, "set_cache_dir")
