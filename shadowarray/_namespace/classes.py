"""NumPy's classes whose instances make arrays, extended so that those arrays are ours."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import numpy as np

from .._core import connect
from .._numpy.array_likes import is_library
from .._numpy.fallback import run, run_with
from .._numpy.functions.grids import dense_grid
from .._numpy.policy import NUMPYS
from .._numpy.shortcuts import Calls, on_numpy
from .draws.methods import with_own_draws


class AlsoOriginal(type):
    def __instancecheck__(cls, value: object) -> bool:
        original = vars(cls).get("_original")
        return isinstance(value, original) if original else super().__instancecheck__(value)


connect(is_library=lambda code: is_library(code.co_filename))


def _method(original: Callable[..., Any], name: str) -> Any:
    @wraps(original)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_library(sys._getframe(1).f_code.co_filename):
            return run(name, original, (self, *args), kwargs, keep_results=True)
        return run(name, original, (self, *args), kwargs)

    # `vectorize` runs the user's function.
    if name.startswith("numpy.vectorize"):
        return method
    return with_own_draws(original, name) or on_numpy(method, original, Calls.OF_METHOD)


@cache
def extended(original: type, name: str) -> Any:
    """A subclass whose public methods take and give our arrays. `isinstance` holds for the original's instances too."""
    names = [each for each in dir(original) if not each.startswith("_") or each == "__call__"]
    body: dict[str, Any] = {
        each: _method(getattr(original, each), f"{name}.{each}")
        for each in names
        if callable(getattr(original, each))
    }
    module = f"shadowarray.{name.rpartition('.')[0]}"
    body |= {"_original": original, "__module__": module, "__doc__": original.__doc__}
    return AlsoOriginal(original.__name__, (original,), body)


def default_rng(seed: Any = None) -> Any:
    """A `Generator` with the stream that NumPy's has for this seed."""
    made = run("numpy.random.default_rng", np.random.default_rng, (seed,), {})
    return (
        made if made is seed else extended(np.random.Generator, "numpy.random.Generator")(made.bit_generator)
    )


class Indexer:
    """`r_`, `c_`, `mgrid` or `ogrid`, whose results are ours."""

    def __init__(self, name: str) -> None:
        self._name, self._original = f"numpy.{name}", getattr(np, name)
        self.__doc__ = self._original.__doc__
        theirs = self._original.__getitem__
        self._on_numpy = on_numpy(partial(run_with, self._name, theirs), theirs, Calls.ALL)

    def __getitem__(self, key: Any) -> Any:
        if self._original is np.mgrid and type(key) is tuple and all(type(each) is slice for each in key):
            grid = dense_grid(np.ogrid[key])
            if grid is not NotImplemented:
                return NUMPYS.result(grid)
        return self._on_numpy(key)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_original"], name)
