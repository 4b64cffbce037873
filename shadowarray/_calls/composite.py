"""For functions that are made of several operations."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from .._runtime.sharing import Unchanged

P = ParamSpec("P")
R = TypeVar("R")


def fused(function: Callable[P, R]) -> Callable[P, R]:
    """Run inside `Unchanged`, which outlives the function's variables and so need not compute them."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with Unchanged():
            return function(*args, **kwargs)

    return wrapper
