"""Reading and changing the settings."""

from __future__ import annotations

import operator
import os
from pathlib import Path

from .._backends.devices import Device, movable_for
from .._backends.settings import settings


def get_default_device() -> Device:
    """The device of new arrays. It starts as `SHADOWARRAY_DEVICE`, or `"cpu"`."""
    return Device(movable_for(None, "get_default_device").name)


def set_default_device(device: Device | str) -> None:
    """Choose the device of new arrays, for the whole process."""
    settings.set_device(movable_for(device, "set_default_device").name)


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
    """The threads that a CPU kernel may use. It starts as `SHADOWARRAY_NUM_THREADS`, or fits the process's limits."""
    return settings.num_threads


def set_num_threads(count: int) -> None:
    """Choose how many threads a CPU kernel may use. Results do not depend on it."""
    whole = hasattr(count, "__index__") and not isinstance(count, bool)
    settings.set_num_threads(operator.index(count) if whole else count, "set_num_threads")


def get_cache_dir() -> Path | None:
    """The folder of compiled kernels, if any. It starts as `SHADOWARRAY_CACHE_DIR`, or is in the user's cache."""
    return settings.cache_dir


def set_cache_dir(path: str | os.PathLike[str] | None) -> None:
    """Choose the folder of compiled kernels, or None to keep none. One that other users can write is not used."""
    settings.set_cache_dir(path, "set_cache_dir")
