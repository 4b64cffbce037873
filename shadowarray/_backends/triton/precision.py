"""Running a PyTorch routine at full precision, whatever the program around us has switched on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np
import torch

_LOCK = RLock()
_PRODUCT_SETTINGS: dict[str, Any] = {"cuda": torch.backends.cuda.matmul, "cpu": torch.backends.mkldnn.matmul}  # type: ignore[attr-defined]


def _old_precision() -> str:
    """What `set_float32_matmul_precision` was given. PyTorch refuses to say while a newer setting disagrees."""
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:
        for setting in _PRODUCT_SETTINGS.values():
            setting.fp32_precision = "ieee"
        return torch.get_float32_matmul_precision()


@contextmanager
def _ieee_products() -> Iterator[None]:
    """Keep float32 products out of TF32 and bfloat16. The caller holds the lock.

    PyTorch has an old and a new setting, both for the whole process. They move together, since reading
    `allow_tf32` raises while they disagree.
    """
    before = [(setting, setting.fp32_precision) for setting in _PRODUCT_SETTINGS.values()]
    old = "highest"
    try:
        old = _old_precision()
        torch.set_float32_matmul_precision("highest")
        yield
    finally:
        torch.set_float32_matmul_precision(old)
        for setting, precision in before:
            # A value that came from a wider setting must go on following that one.
            for value in ("none", precision):
                if setting.fp32_precision != precision:
                    setting.fp32_precision = value


def run(kind: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function on one kind of device, and raise what NumPy would."""
    if torch.is_autocast_enabled(kind):
        with torch.autocast(kind, enabled=False):
            return run(kind, function, *arguments)
    try:
        with _LOCK:
            if _PRODUCT_SETTINGS[kind].fp32_precision in ("none", "ieee"):
                return function(*arguments)
            with _ieee_products():
                return function(*arguments)
    except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
        raise np.linalg.LinAlgError(str(error).split(": ", 1)[-1]) from None
