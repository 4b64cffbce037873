"""Which core runs."""

import os
from importlib import import_module
from types import ModuleType


def _native_core(wanted: str) -> ModuleType | None:
    if wanted not in ("auto", "native", "python"):
        raise ValueError(f"SHADOWARRAY_CORE: the core must be 'auto', 'native' or 'python', got {wanted!r}.")
    try:
        return None if wanted == "python" else import_module("._native", __package__)
    except ImportError as error:
        if wanted == "auto":
            return None
        raise ImportError(
            f"SHADOWARRAY_CORE: the native core is not built ({error}). Install shadowarray again where "
            "there is GCC or Clang and Python's headers."
        ) from error


NATIVE = _native_core(os.environ.get("SHADOWARRAY_CORE", "").strip().lower() or "auto")
NAME = "python" if NATIVE is None else "native"
