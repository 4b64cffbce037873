"""What another library's object asks of an array that meets it, by NEP 13 and the older `__array_priority__`."""

from __future__ import annotations

from typing import Any

import numpy as np

_INHERITED = np.ndarray.__array_ufunc__


def overrides_ufuncs(value: Any) -> bool:
    return getattr(type(value), "__array_ufunc__", None) not in (None, _INHERITED)


def outranks_arrays(value: Any) -> bool:
    """Whether an ndarray's operator would leave the work to this right operand."""
    if hasattr(type(value), "__array_ufunc__"):
        return type(value).__array_ufunc__ is None
    priority = getattr(value, "__array_priority__", 0)
    return isinstance(priority, int | float) and priority > 0


def may_hold_ours(value: Any) -> bool:
    """False for what is built on ndarrays alone, and would take our array for a list or a single object."""
    return not isinstance(value, np.ndarray) and not any(
        each.__module__.startswith(("pandas.", "scipy.sparse.")) for each in type(value).__mro__
    )
