"""The one table for NumPy's functions and our methods: a call is ours if its route serves it, or else NumPy's."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._calls.fallback import call_numpy
from .._ir import dtypes
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged
from . import arranging, computing, creating, inspecting, reducing

ROUTES = arranging.ROUTES | computing.ROUTES | creating.ROUTES | inspecting.ROUTES | reducing.ROUTES
_NOT_GIVEN = inspect.signature(np.sum).parameters["keepdims"].default


def routed(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], like: Array) -> Any:
    """Our result for a call of a NumPy function, or `NotImplemented`."""
    route = ROUTES.get(function)
    if route is None:
        route, args = creating.LIKE_ROUTES.get(function), (like, *args)
    if kwargs:
        kwargs = {
            name: value
            for name, value in kwargs.items()
            if value is not _NOT_GIVEN and not (name in ("out", "device") and value is None)
        }
    if route is None or not route.serves(args, kwargs):
        return NotImplemented
    with Unchanged():
        return route.function(*args, **kwargs)


def call(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], like: Array) -> Any:
    """A NumPy function on arguments among which `like` is, or that has it as `like=`."""
    result = routed(function, args, kwargs, like)
    if result is not NotImplemented:
        return result
    # Without its dispatcher, which would come back here for an array inside some other container.
    implementation = getattr(function, "__wrapped__", function)
    return call_numpy(f"{function.__module__}.{function.__name__}", implementation, args, kwargs, like)


def array_function(
    like: Array, function: Callable[..., Any], types: Collection[type], args: Any, kwargs: dict[str, Any]
) -> Any:
    """NumPy's `__array_function__` protocol."""
    if not all(issubclass(each, Array | np.ndarray) for each in types):
        return NotImplemented
    if function is np.empty_like and dtypes.parse(kwargs.get("dtype")).names:
        # Dask's `argmax` takes this error as its cue to keep the chunks' type, instead of going on in NumPy.
        raise TypeError("numpy.empty_like: shadowarray has no records. Use numpy.empty for a NumPy array.")
    return call(function, args, kwargs, like)
