"""Which core runs."""

import os
from importlib import import_module


def _chosen(wanted: str) -> str:
    if wanted not in ("auto", "native", "python"):
        raise ValueError(f"SHADOWARRAY_CORE: the core must be 'auto', 'native' or 'python', got {wanted!r}.")
    if wanted == "python":
        return wanted
    try:
        import_module("._native", __package__)
    except ImportError as error:
        if wanted == "auto":
            return "python"
        raise ImportError(
            f"SHADOWARRAY_CORE: the native core is not built ({error}). Install shadowarray again where "
            "there is GCC or Clang and Python's headers."
        ) from error
    return "native"


NAME = _chosen(os.environ.get("SHADOWARRAY_CORE", "").strip().lower() or "auto")
