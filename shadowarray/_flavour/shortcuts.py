"""Which of the flavour's calls the native core answers. Each gives what the function behind it would."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np

from .._backends.cpu.lines import in_threads
from .._calls.checks import MAX_AXES
from .._core import connect, shortcut
from . import templates  # noqa: F401  It connects itself.
from .edge import ERROR_STATE, errors_are_watched
from .lending import KEEP_RESULTS, taken_back
from .rule import Use
from .table import RULES


class Calls(IntEnum):
    """The calls of a function that are NumPy's to run."""

    ALL = 0
    # Those on small, computed arrays.
    SMALL = 1
    # Those with no element of ours.
    WITHOUT_OURS = 2
    # All, of a method of some object, unless a library is calling.
    OF_METHOD = 3
    # All, which write no argument.
    READING = 4
    # Those on computed arrays, of which they only make views.
    VIEWING = 5
    # Those on arrays too small to repay a way through Python.
    NOT_WORTH_RECORDING = 6
    # Added to another, it keeps complex arrays from NumPy.
    WITHOUT_COMPLEX = 8
    # Added to another, it takes only calls with `where=`.
    WITH_WHERE = 16
    # Added to another, it takes only a reduction of bools or integers with no more than an axis, which is exact.
    OF_INTEGERS = 32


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
    "dot": ("dot", np.matmul),
    "matmul": ("product", np.matmul),
    **dict.fromkeys(["inner", "vdot"], ("of_vectors", None)),
    "flip": ("flip", None),
    **{
        name: ("new_array", fill)
        for name, fill in [("empty", None), ("zeros", 0), ("ones", 1), ("full", ...)]
    },
    **{
        f"{name}_like": ("new_like", fill)
        for name, fill in [("empty", None), ("zeros", 0), ("ones", 1), ("full", ...)]
    },
    "arange": ("new_range", np.arange),
    "linspace": ("spaced", np.linspace),
    "item": ("item", None),
    "ravel": ("reshape", 0),
    "reshape": ("reshape", 1),
    "where": ("elementwise", None),
}
# These record the same graph whenever their arguments are alike, and never warn.
_TRACED = frozenset(
    "angle append around average clip column_stack concatenate cross cumulative_prod cumulative_sum diff "  # noqa: SIM905
    "dstack gradient hstack isclose kron linalg.norm linalg.vector_norm nan_to_num nancumprod nancumsum nanmax "
    "nanmean nanmin nanprod nanstd nansum nanvar outer pad ptp ravel repeat reshape roll round select sinc "
    "stack tile trapezoid tril triu vstack".split()
)
# These views may be copies, have another dtype, or refuse a write that NumPy's take.
_UNUSUAL_VIEWS = (np.ravel, np.reshape, np.real, np.imag, np.broadcast_arrays)
# The engine rounds complex products and magnitudes in its own way.
_INEXACT_IF_COMPLEX = (np.allclose, np.cross, np.gradient, np.isclose, np.polyval, np.around, np.round)
_EXACT_ON_INTEGERS = ("amax", "amin", "cumprod", "cumsum", "max", "min", "prod", "ptp", "sum")
_EXACT_UFUNCS = (np.add, np.divide, np.multiply, np.negative, np.sqrt, np.subtract)
_EXACT_METHODS = {
    **dict.fromkeys(["astype", "conj", "conjugate", "fill", "view"], Calls.SMALL),
    **dict.fromkeys(["copy", "flatten"], Calls.NOT_WORTH_RECORDING),
}


def lending(ours: Any, theirs: Any, calls: int) -> Any:
    return shortcut(ours, "on_numpy", (theirs, calls))


def _routed(ours: Any, name: str) -> Any:
    return shortcut(ours, *_KINDS[name], True) if name in _KINDS else ours


def _by_rule(ours: Any, theirs: Any, function: Any, name: str) -> Any:
    """NumPy gets the calls that the rule of `function` leaves to it. A template answers others, if there is one."""
    use, python = RULES[function].use, ours
    kinds = Calls.WITHOUT_COMPLEX * (function in _INEXACT_IF_COMPLEX)
    if use is Use.LARGE:
        ours = lending(ours, theirs, Calls.NOT_WORTH_RECORDING | kinds)
    if name in _EXACT_ON_INTEGERS:
        ours = lending(ours, theirs, Calls.SMALL | Calls.OF_INTEGERS)
    # A stand-in's complex parts are copies, where an array's are views.
    if name in _TRACED or (use is Use.VIEW and function not in (np.real, np.imag)):
        ours = shortcut(ours, "from_template", python, True)
    calls = Calls.VIEWING if use is Use.VIEW and function not in _UNUSUAL_VIEWS else _CALLS.get(use)
    return ours if calls is None else lending(ours, theirs, calls | kinds)


def of_function(ours: Any, theirs: Any, name: str) -> Any:
    """For one of NumPy's functions, whose full name is given."""
    short = name.removeprefix("numpy.")
    if theirs in (np.array, np.ascontiguousarray, np.asfortranarray, np.copy):
        ours = lending(ours, theirs, Calls.SMALL)
    elif (threaded := in_threads(theirs, name)) is not theirs:
        ours = lending(lending(ours, threaded, Calls.ALL), theirs, Calls.NOT_WORTH_RECORDING)
    elif theirs in RULES:
        ours = _by_rule(ours, theirs, theirs, short)
    elif not name.startswith(KEEP_RESULTS):
        ours = lending(ours, theirs, Calls.ALL)
    return _routed(ours, short)


def of_method(ours: Any, name: str, is_numpys: bool) -> Any:
    """For a method of the array, which may have nothing of our own in it."""
    if name.startswith("_"):
        return ours
    if is_numpys:
        ours = lending(ours, getattr(np.ndarray, name), Calls.ALL)
    elif (function := getattr(np, name, None)) in RULES and name not in ("astype", "copy"):
        ours = _by_rule(ours, getattr(np.ndarray, name), function, name)
    elif name in _EXACT_METHODS:
        ours = lending(ours, getattr(np.ndarray, name), _EXACT_METHODS[name])
    return shortcut(ours, "reshape", MAX_AXES, True) if name == "reshape" else _routed(ours, name)


def of_ufunc(ours: Any, theirs: np.ufunc, fuses: bool) -> Any:
    if theirs is np.matmul:
        return _routed(ours, "matmul")
    if not fuses:
        return lending(ours, theirs, Calls.WITHOUT_OURS if theirs in RULES else Calls.ALL)
    if theirs in _EXACT_UFUNCS:
        ours = lending(ours, theirs, Calls.NOT_WORTH_RECORDING | Calls.WITHOUT_COMPLEX | Calls.WITH_WHERE)
    return shortcut(lending(ours, theirs, Calls.WITHOUT_OURS), "elementwise", theirs.nin, True)


connect(taken_back=taken_back, error_state=ERROR_STATE, errors_are_watched=errors_are_watched)
connect(getitem=np.ndarray.__getitem__, setitem=np.ndarray.__setitem__)
