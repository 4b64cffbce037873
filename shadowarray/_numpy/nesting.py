"""Looking into the lists, tuples and dicts among a call's arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

# A long list that starts with one of these is not searched. NumPy converts any of our arrays that it meets there.
ATOMS = frozenset((bool, int, float, complex, str, np.float64, np.int64))
SHORT = 16
_CONTAINERS = (list, tuple, dict)
_DEEPEST = 8


def mapped(function: Callable[[Any], Any], value: Any, depth: int = _DEEPEST) -> Any:
    """Apply a function to what is inside lists, tuples and dicts. One in which nothing changes is kept."""
    kind = type(value)
    if kind is dict and depth:
        return dict(zip(value, parts)) if (parts := _changed(function, [*value.values()], depth)) else value
    if (kind is list or kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make"))) and depth:
        if len(value) > SHORT and type(value[0]) in ATOMS:
            return value
        return getattr(kind, "_make", kind)(parts) if (parts := _changed(function, value, depth)) else value
    return value if kind in ATOMS else function(value)


def leaves(values: Sequence[Any]) -> Sequence[Any]:
    """Some values, with what `mapped` finds in place of each list, tuple or dict."""
    if not any(map(issubclass, map(type, values), repeat(_CONTAINERS))):
        return values
    found: list[Any] = []

    def note(value: Any) -> Any:
        found.append(value)
        return value

    for each in values:
        mapped(note, each)
    return found


def _changed(function: Callable[[Any], Any], values: Sequence[Any], depth: int) -> list[Any] | None:
    parts = [mapped(function, each, depth - 1) for each in values]
    return parts if any(a is not b for a, b in zip(parts, values)) else None
