"""Settings, from the environment or from Python."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from .cores import available_cores

FUSION_MODES = ("auto", "always", "off")
COMPILING_MODES = ("auto", "wait")
_MAX_THREADS = 1024


def _default_cache_dir() -> Path | None:
    """None for a user without a home, for whom old releases of platformdirs give "~" and the others raise."""
    try:
        # Importing platformdirs takes a tenth of our start-up, and Linux's rule is short.
        if sys.platform == "linux":
            named = Path(_from_environment("XDG_CACHE_HOME"))
            folder = (named if named.is_absolute() else Path.home() / ".cache") / "shadowarray"
        else:
            import platformdirs

            folder = platformdirs.user_cache_path("shadowarray", appauthor=False, opinion=False)
    except RuntimeError:
        return None
    return folder if folder.is_absolute() else None


def _from_environment(name: str) -> str:
    return os.environ.get(name, "").strip()


class Settings:
    """The current values. `source` names the variable or function that an error should blame."""

    def __init__(self) -> None:
        # Told when the device, a mode or the number of threads has changed.
        self.on_change: Callable[[], None] = lambda: None
        self.device = _from_environment("SHADOWARRAY_DEVICE") or "cpu"
        self.set_fusion(_from_environment("SHADOWARRAY_FUSION") or "auto", "SHADOWARRAY_FUSION")
        self.set_compiling(_from_environment("SHADOWARRAY_COMPILING") or "auto")
        self._cores = min(available_cores(), _MAX_THREADS)
        # It lists a count for each level of nesting. It is not ours, so a bad value is no error here.
        openmp = _from_environment("OMP_NUM_THREADS").partition(",")[0].strip()
        self._default_threads = min(int(openmp) if openmp.isdecimal() else 0, self._cores) or self._cores
        # The threads of the host, such as a Dask worker, whose task the calling thread is running.
        self.host_threads: Callable[[], int | None] | None = None
        self.chosen_threads: int | None = None
        self.overriding_threads: int | None = None
        if threads := _from_environment("SHADOWARRAY_NUM_THREADS"):
            self.set_num_threads(int(threads) if threads.isdecimal() else threads, "SHADOWARRAY_NUM_THREADS")
        self.cache_dir = _default_cache_dir()
        if cache_dir := _from_environment("SHADOWARRAY_CACHE_DIR"):
            self.set_cache_dir(cache_dir, "SHADOWARRAY_CACHE_DIR")

    def set_fusion(self, mode: object, source: str) -> None:
        if not isinstance(mode, str) or mode.strip().lower() not in FUSION_MODES:
            raise ValueError(f"{source}: the fusion mode must be 'auto', 'always' or 'off', got {mode!r}.")
        self.fusion = mode.strip().lower()
        self.on_change()

    def set_compiling(self, mode: str) -> None:
        if mode.lower() not in COMPILING_MODES:
            raise ValueError(f"SHADOWARRAY_COMPILING: the mode must be 'auto' or 'wait', got {mode!r}.")
        self.compiling = mode.lower()
        self.on_change()

    def set_device(self, name: str) -> None:
        self.device = name
        self.on_change()

    def set_num_threads(self, count: object, source: str) -> None:
        if not isinstance(count, int) or isinstance(count, bool) or not 1 <= count <= _MAX_THREADS:
            raise ValueError(
                f"{source}: the thread count must be a whole number from 1 to {_MAX_THREADS}, got {count!r}."
            )
        self.chosen_threads, self.overriding_threads = count, None
        self.on_change()

    def follow_host(self, threads: Callable[[], int | None]) -> None:
        self.host_threads = threads
        self.on_change()

    def _own_threads(self) -> int:
        # A host comes before OMP_NUM_THREADS, which Dask sets to 1 for libraries that run in all tasks at once.
        of_host = self.host_threads() if self.host_threads else None
        return self.chosen_threads or min(of_host or self._default_threads, self._cores)

    @property
    def num_threads(self) -> int:
        return self.overriding_threads or self._own_threads()

    def override_threads(self, count: int) -> None:
        """Take another library's count. It restores the old one by setting it, which ends the override."""
        ends = count < 1 or count == self._own_threads()
        self.overriding_threads = None if ends else min(count, _MAX_THREADS)
        self.on_change()

    def set_cache_dir(self, path: str | os.PathLike[str] | None, source: str) -> None:
        folder = None if path is None else Path(os.path.abspath(os.path.expanduser(path)))
        if folder is not None and os.path.isfile(folder):
            raise ValueError(f"{source}: the kernel cache needs a folder, but {str(folder)!r} is a file.")
        self.cache_dir = folder


settings = Settings()
