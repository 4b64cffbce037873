"""opt_einsum takes its functions from the package of an array's class, which for `ndarray` is the wrong namespace."""

from __future__ import annotations

import functools
import sys

from .._array.ndarray import ndarray


def register() -> None:
    # The package's attribute of this name is a function.
    contract = vars(sys.modules["opt_einsum.contract"])
    original = contract["infer_backend"]

    @functools.wraps(original)
    def infer_backend(x: object) -> object:
        return "shadowarray.numpy" if type(x) is ndarray else original(x)

    contract["infer_backend"] = infer_backend
