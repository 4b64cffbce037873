"""Converting the arguments of another library's function, where it has no hook for arrays like ours."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.handle import Array


def as_numpy(value: Any) -> Any:
    """NumPy's array or scalar for an array of ours. Anything else stays as it is."""
    return np.asarray(value)[()] if isinstance(value, Array) else value


def as_numpy_inside(value: Any) -> Any:
    """`as_numpy`, of the elements of a list or tuple too."""
    if type(value) in (list, tuple) and any(issubclass(each, Array) for each in set(map(type, value))):
        return type(value)(map(as_numpy, value))
    return as_numpy(value)


def convert_arguments(
    owner: Any, name: str, convert: Callable[[Any], Any], when: Callable[..., bool] | None = None
) -> None:
    """Have a module's function or a class's method convert its arguments, in the calls that `when` accepts."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def converting(*args: Any, **kwargs: Any) -> Any:
        if when is not None and not when(*args, **kwargs):
            return function(*args, **kwargs)
        return function(*map(convert, args), **{key: convert(each) for key, each in kwargs.items()})

    setattr(owner, name, staticmethod(converting) if name == "__new__" else converting)
