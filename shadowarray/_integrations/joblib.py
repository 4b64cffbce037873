"""joblib stores and hashes NumPy's arrays apart from the pickle around them, and knows them by their class."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from .._array.ndarray import ndarray


def _show_numpys(pickler: Any) -> None:
    plain = pickler.save

    def save(self: Any, value: Any) -> Any:
        return plain(self, np.asarray(value) if type(value) is ndarray else value)

    pickler.save = save


def register() -> None:
    _show_numpys(import_module("joblib.numpy_pickle").NumpyPickler)
    _show_numpys(import_module("joblib.hashing").NumpyHasher)
