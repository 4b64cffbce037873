"""NumPy's classes whose instances make arrays, extended so that those arrays are ours."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from pathlib import PurePath
from types import ModuleType
from typing import Any

import numpy as np

from .._core import connect
from .borrowing import namespace
from .edge import left
from .grids import dense_grid
from .lending import on_numpy, run
from .shortcuts import Calls, lending


class _AlsoOriginal(type):
    def __instancecheck__(cls, value: object) -> bool:
        original = vars(cls).get("_original")
        return isinstance(value, original) if original else super().__instancecheck__(value)


@cache
def is_library(filename: str) -> bool:
    """Whether a file is an installed library's or our own, whose compiled code may insist on NumPy's arrays."""
    path = PurePath(filename)
    is_ours = path.is_relative_to(PurePath(__file__).parents[1])
    if is_ours or {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return is_ours
    # An installed program that imports our namespace wants our arrays.
    scopes = [vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType]
    names = [value for scope in scopes if scope.get("__file__") == filename for value in list(scope.values())]
    return not any(each is namespace() for each in names)


connect(is_library=lambda code: is_library(code.co_filename))


def _method(original: Callable[..., Any], name: str) -> Callable[..., Any]:
    @wraps(original)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_library(sys._getframe(1).f_code.co_filename):
            return run(name, original, (self, *args), kwargs, keep_results=True)
        return run(name, original, (self, *args), kwargs)

    # `vectorize` runs the user's function.
    return method if name.startswith("numpy.vectorize") else lending(method, original, Calls.OF_METHOD)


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
    return _AlsoOriginal(original.__name__, (original,), body)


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
        self._on_numpy = lending(on_numpy(theirs, self._name), theirs, Calls.ALL)

    def __getitem__(self, key: Any) -> Any:
        if self._original is np.mgrid and type(key) is tuple and all(type(each) is slice for each in key):
            grid = dense_grid(np.ogrid[key])
            if grid is not NotImplemented:
                return left(grid)
        return self._on_numpy(key)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_original"], name)
