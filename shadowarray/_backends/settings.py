"""Settings, from the environment or from Python."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

FUSION_MODES = ("auto", "always", "off")
_MAX_THREADS = 1024


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _default_cache_dir() -> Path:
    if sys.platform == "darwin":
        return Path(os.path.expanduser("~/Library/Caches/shadowarray"))
    base = (
        os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    )
    return Path(base, "shadowarray")


def _from_environment(name: str) -> str:
    return os.environ.get(name, "").strip()


class Settings:
    """The current values. `source` names the variable or function that an error should blame."""

    def __init__(self) -> None:
        self.device = _from_environment("SHADOWARRAY_DEVICE") or "cpu"
        self.set_fusion(_from_environment("SHADOWARRAY_FUSION") or "auto", "SHADOWARRAY_FUSION")
        threads = _from_environment("SHADOWARRAY_NUM_THREADS")
        # A host such as a Dask worker may cap the thread count, unless the user chose one.
        self.thread_cap: Callable[[], int] | None = None
        self.threads_chosen = bool(threads)
        count = int(threads) if threads.isdecimal() else threads or _available_cores()
        self.set_num_threads(count, "SHADOWARRAY_NUM_THREADS")
        cache_dir = _from_environment("SHADOWARRAY_CACHE_DIR")
        self.set_cache_dir(cache_dir or _default_cache_dir(), "SHADOWARRAY_CACHE_DIR")

    def set_fusion(self, mode: object, source: str) -> None:
        if not isinstance(mode, str) or mode.strip().lower() not in FUSION_MODES:
            raise ValueError(f"{source}: the fusion mode must be 'auto', 'always' or 'off', got {mode!r}.")
        self.fusion = mode.strip().lower()

    def set_num_threads(self, count: object, source: str) -> None:
        if not isinstance(count, int) or isinstance(count, bool) or not 1 <= count <= _MAX_THREADS:
            raise ValueError(
                f"{source}: the thread count must be a whole number from 1 to {_MAX_THREADS}, got {count!r}."
            )
        self._num_threads = count

    @property
    def num_threads(self) -> int:
        if self.thread_cap is None or self.threads_chosen:
            return self._num_threads
        return min(self._num_threads, self.thread_cap())

    def set_cache_dir(self, path: str | os.PathLike[str], source: str) -> None:
        folder = Path(os.path.abspath(os.path.expanduser(path)))
        if os.path.isfile(folder):
            raise ValueError(f"{source}: the kernel cache needs a folder, but {str(folder)!r} is a file.")
        self.cache_dir = folder


settings = Settings()
