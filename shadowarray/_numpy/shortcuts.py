"""Which of NumPy's calls the native core answers, by their entries. Each gives what the function behind it would."""

from __future__ import annotations

import warnings
from enum import IntEnum
from functools import wraps
from typing import Any

import numpy as np

from .._backends.cpu.lines import in_threads
from .._calls.checks import MAX_AXES
from .._core import connect, shortcut
from .._standard.linear_algebra import matmul
from . import ufuncs
from .call import attempt
from .entry import Entry, Trait, Use
from .fallback import KEEP_RESULTS, taken_back
from .functions import elementwise
from .policy import NUMPYS, STANDARD, Policy
from .table import entry_for
from .warning import ERROR_STATE, by_settings, errors_are_watched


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
    # Added to another, it leaves large movable arrays to Python, since a GPU has a routine for them.
    UNLESS_FOR_GPU = 64


_CALLS = {
    Use.VIEW: Calls.SMALL,
    Use.LARGE: Calls.SMALL,
    Use.DEVICE: Calls.ALL | Calls.UNLESS_FOR_GPU,
    Use.ALWAYS: Calls.WITHOUT_OURS,
}
_EXACT_UFUNCS = (np.add, np.divide, np.multiply, np.negative, np.sqrt, np.subtract)
# The methods that are more than NumPy's function of their name: the calls that are NumPy's, and their shortcut.
_METHODS: dict[str, tuple[Calls | None, tuple[str, object] | None]] = {
    **dict.fromkeys(["conj", "conjugate", "fill", "view"], (Calls.SMALL, None)),
    "astype": (Calls.SMALL, ("with_options", None)),
    "copy": (Calls.NOT_WORTH_RECORDING, ("with_options", None)),
    "flatten": (Calls.NOT_WORTH_RECORDING, None),
    # Their chapters of the table are not loaded with the classes.
    **dict.fromkeys(["choose", "compress", "searchsorted"], (Calls.NOT_WORTH_RECORDING, None)),
    **dict.fromkeys(["argpartition", "partition", "put"], (Calls.ALL, None)),
    "item": (None, ("item", None)),
}
# Functions that only move elements, with the most arguments by position that `protocol.c` may pass on.
_MOVING = {
    **dict.fromkeys([np.column_stack, np.flatnonzero, np.hstack, np.nonzero, np.vstack], 1),
    **dict.fromkeys([np.concatenate, np.stack], 2),
    **dict.fromkeys([np.append, np.take, np.where], 3),
}
# The shortcuts of methods that the other class leaves to NumPy.
_METHODS_OF_ARRAY: dict[str, tuple[str, object]] = {
    **dict.fromkeys(["conj", "conjugate"], ("elementwise", None)),
    "take": ("moving", (np.ndarray.take, _MOVING[np.take], False)),
    "transpose": ("transpose", None),
}


def on_numpy(ours: Any, theirs: Any, calls: int) -> Any:
    """`ours`, but for some calls that the core passes straight to `theirs`."""
    return shortcut(ours, "on_numpy", (theirs, calls))


def _by_entry(ours: Any, theirs: Any, entry: Entry) -> Any:
    """NumPy gets the calls that an entry leaves to it. A template answers others, if there is one."""
    use, traits, python = entry.use, entry.traits, ours
    kinds = Calls.WITHOUT_COMPLEX * (Trait.ROUNDS_COMPLEX in traits)
    if use is Use.LARGE:
        ours = on_numpy(ours, theirs, Calls.NOT_WORTH_RECORDING | kinds)
    if Trait.EXACT_ON_INTEGERS in traits:
        ours = on_numpy(ours, theirs, Calls.SMALL | Calls.OF_INTEGERS)
    if Trait.TEMPLATE in traits:
        ours = shortcut(ours, "from_template", (python, Trait.ANY_LENGTH in traits), True)
    calls = Calls.VIEWING if use is Use.VIEW and Trait.UNUSUAL_VIEW not in traits else _CALLS.get(use)
    return ours if calls is None else on_numpy(ours, theirs, calls | kinds)


def of_array_ufunc(method: Any) -> Any:
    """For `Array.__array_ufunc__`, whose usual calls have no keyword but `out`."""

    def plain_call(ufunc: np.ufunc) -> Any:
        return shortcut(
            lambda *inputs: ufuncs.attempt(STANDARD, ufunc, "__call__", inputs, {}), "elementwise", "out"
        )

    return shortcut(method, "ufunc", {**{u: plain_call(u) for u in elementwise.ENTRIES}, np.matmul: matmul})


def of_array_function(method: Any) -> Any:
    """For `Array.__array_function__`. A function's first call finds its shortcuts, since the table loads by parts."""
    known: dict[Any, tuple[Any, ...]] = {}

    @wraps(method)
    def learning(self: Any, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if func not in known and (entry := entry_for(func)) is not None:
            kinds: list[Any] = [("moving", (func, _MOVING[func], False))] if func in _MOVING else []
            if entry.native and entry.native[0] in ("elementwise", "with_options"):
                kinds.append(entry.native)
            known[func] = tuple(
                [shortcut(lambda *a, **k: attempt(STANDARD, func, a, k), *each) for each in kinds]
            )
        return method(self, func, types, args, kwargs)

    return shortcut(learning, "array_function", known)


def of_function(ours: Any, theirs: Any, name: str) -> Any:
    """For a function of `shadowarray.numpy`, whose full name is given."""
    entry = entry_for(theirs)
    if entry is None:
        return ours if name.startswith(KEEP_RESULTS) else on_numpy(ours, theirs, Calls.ALL)
    if theirs in (np.array, np.ascontiguousarray, np.asfortranarray, np.copy):
        ours = on_numpy(ours, theirs, Calls.SMALL)
    elif theirs in (np.asarray, np.asanyarray):
        ours = on_numpy(ours, theirs, Calls.WITHOUT_OURS)
    elif (threaded := in_threads(theirs, name)) is not theirs:
        ours = on_numpy(
            on_numpy(ours, threaded, Calls.ALL | Calls.UNLESS_FOR_GPU), theirs, Calls.NOT_WORTH_RECORDING
        )
    else:
        ours = _by_entry(ours, theirs, entry)
    ours = shortcut(ours, *entry.native, True) if entry.native else ours
    return shortcut(ours, "as_ours", 1) if Trait.ROUNDS in entry.traits else ours


def of_method(ours: Any, name: str, policy: Policy) -> Any:
    """For a method of an array class that stands for `ours.__wrapped__`, which is NumPy's."""
    entry = None if name in _METHODS or name == "resize" else entry_for(getattr(np, name, None))
    calls, native = _METHODS.get(name, (None if ours.own_way else Calls.ALL, entry and entry.native))
    if policy is NUMPYS and calls is not None:
        ours = on_numpy(ours, ours.__wrapped__, calls)
    elif policy is NUMPYS and entry is not None:
        ours = _by_entry(ours, ours.__wrapped__, entry)
    elif policy is STANDARD:
        native = _METHODS_OF_ARRAY.get(name, native)
    native = ("reshape", MAX_AXES) if name == "reshape" else native
    return shortcut(ours, *native, policy is NUMPYS) if native else ours


def of_ufunc(ours: Any, theirs: np.ufunc) -> Any:
    entry = entry_for(theirs)
    if entry is not None and entry.native:
        return shortcut(ours, *entry.native, True)
    if entry is None or theirs.signature:
        return on_numpy(ours, theirs, Calls.ALL)
    if theirs in _EXACT_UFUNCS:
        ours = on_numpy(ours, theirs, Calls.NOT_WORTH_RECORDING | Calls.WITHOUT_COMPLEX | Calls.WITH_WHERE)
    if Trait.ROUNDS in entry.traits:
        return shortcut(shortcut(ours, "elementwise", theirs.nin, True), "as_ours", theirs.nin)
    calls = Calls.WITHOUT_OURS | Calls.WITHOUT_COMPLEX * (Trait.ROUNDS_COMPLEX in entry.traits)
    return shortcut(on_numpy(ours, theirs, calls), "elementwise", theirs.nin, True)


connect(taken_back=taken_back, error_state=ERROR_STATE, errors_are_watched=errors_are_watched)
connect(wanted_warnings=by_settings, warning_settings=vars(warnings))
connect(getitem=np.ndarray.__getitem__, setitem=np.ndarray.__setitem__)
