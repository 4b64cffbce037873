"""Our threads under `threadpoolctl.threadpool_limits`."""

from __future__ import annotations

from importlib import import_module

from .._backends.settings import settings
from .._version import VERSION


class _Threads:
    user_api = internal_api = "shadowarray"
    # threadpoolctl finds a pool by a loaded library. NumPy's is the one that is always there.
    filename_prefixes = ("_multiarray_umath",)

    def get_num_threads(self) -> int:
        return settings.num_threads

    def set_num_threads(self, num_threads: int) -> None:
        settings.override_threads(int(num_threads))

    def get_version(self) -> str:
        return VERSION


def register() -> None:
    threadpoolctl = import_module("threadpoolctl")
    threadpoolctl.register(type("ShadowarrayController", (_Threads, threadpoolctl.LibController), {}))
