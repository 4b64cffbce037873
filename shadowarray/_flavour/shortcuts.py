"""Which of the flavour's calls the native core answers. Each gives what the function behind it would."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np

from .._calls.checks import MAX_AXES
from .._core import connect, shortcut
from .edge import ERROR_STATE, errors_are_watched
from .lending import KEEP_RESULTS, taken_back
from .rule import Use
from .table import RULES


class Calls(IntEnum):
    """The calls of a function that are NumPy's to run."""

    ALL = 0
    # Those on small, computed arrays.
    SMALL = 1
    WITHOUT_OURS = 2
    # All, of a method of some object, unless a library is calling.
    OF_METHOD = 3


_CALLS = {
    Use.VIEW: Calls.SMALL,
    Use.LARGE: Calls.SMALL,
    Use.DEVICE: Calls.ALL,
    Use.ALWAYS: Calls.WITHOUT_OURS,
}
_ROUTED = (
    "all amax amin any argmax argmin astype copy count_nonzero cumprod cumsum max mean min prod std sum var"
)
# The kind of shortcut and its detail, by the name of a function or method.
_KINDS: dict[str, tuple[str, object]] = {
    **dict.fromkeys(_ROUTED.split(), ("with_options", None)),
    **dict.fromkeys(["array", "asanyarray", "asarray"], ("convert", None)),
    **dict.fromkeys(["dot", "matmul"], ("product", np.matmul)),
    **{
        name: ("new_array", fill)
        for name, fill in [("empty", None), ("zeros", 0), ("ones", 1), ("full", ...)]
    },
    **{
        f"{name}_like": ("new_like", fill)
        for name, fill in [("empty", None), ("zeros", 0), ("ones", 1), ("full", ...)]
    },
    "arange": ("new_range", None),
    "item": ("item", None),
    "ravel": ("reshape", 0),
    "where": ("elementwise", None),
}
_EXACT_METHODS = {
    "reshape",
    "transpose",
    "view",
    "astype",
    "copy",
    "flatten",
    "fill",
    "conj",
    "conjugate",
}


def lending(ours: Any, theirs: Any, calls: Calls) -> Any:
    return shortcut(ours, "on_numpy", (theirs, calls))


def _routed(ours: Any, name: str) -> Any:
    return shortcut(ours, *_KINDS[name], True) if name in _KINDS else ours


def of_function(ours: Any, theirs: Any, name: str) -> Any:
    """For one of NumPy's functions, whose full name is given."""
    rule = RULES.get(theirs)
    calls = Calls.ALL if rule is None else _CALLS.get(rule.use)
    calls = Calls.SMALL if theirs is np.array else calls
    if calls is not None and not name.startswith(KEEP_RESULTS):
        ours = lending(ours, theirs, calls)
    return _routed(ours, name.removeprefix("numpy."))


def of_method(ours: Any, name: str, is_numpys: bool) -> Any:
    """For a method of the array, which may have nothing of our own in it."""
    rule = RULES.get(getattr(np, name, None))
    calls = None if rule is None else _CALLS.get(rule.use)
    calls = Calls.ALL if is_numpys else Calls.SMALL if name in _EXACT_METHODS else calls
    if calls is not None and not name.startswith("_"):
        ours = lending(ours, getattr(np.ndarray, name), calls)
    return shortcut(ours, "reshape", MAX_AXES, True) if name == "reshape" else _routed(ours, name)


def of_ufunc(ours: Any, theirs: np.ufunc, fuses: bool) -> Any:
    if theirs is np.matmul:
        return _routed(ours, "matmul")
    if not fuses:
        return lending(ours, theirs, Calls.WITHOUT_OURS if theirs in RULES else Calls.ALL)
    return shortcut(lending(ours, theirs, Calls.WITHOUT_OURS), "elementwise", "out", True)


connect(taken_back=taken_back, error_state=ERROR_STATE, errors_are_watched=errors_are_watched)
