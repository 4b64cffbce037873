"""Giving pandas ndarrays in the few places where it would take our array for a list. It has no hook for these."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._array.array import Array


def _as_numpy(value: Any) -> Any:
    if isinstance(value, Array):
        return np.asarray(value)[()]
    # pandas finds no match for an element that it cannot hash, such as `x[0]`, and raises nothing.
    if type(value) in (list, tuple) and any(issubclass(each, Array) for each in set(map(type, value))):
        return type(value)(map(_as_numpy, value))
    return value


def _converting(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def converted(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return method(self, *map(_as_numpy, args), **{name: _as_numpy(each) for name, each in kwargs.items()})

    return converted


def register() -> None:
    import pandas

    for cls, name in [
        (pandas.Series, "isin"),
        (pandas.Index, "isin"),
        (pandas.DataFrame, "isin"),
        (pandas.DataFrame, "_align_for_op"),
    ]:
        setattr(cls, name, _converting(getattr(cls, name)))
