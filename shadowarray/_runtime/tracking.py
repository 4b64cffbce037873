"""Where work on a tracked array, one whose gradient is being taken, is reported to the tape or else refused.

An array is tracked while its storage has a `version`. The native core then reports the calls that it answers and
leaves the rest to Python, and `data_of` raises. So its values only go through code that calls these hooks.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._core import Handle, State

_PACKAGE = __name__.partition(".")[0] + "._"
_CALLERS_OF_USERS = (_PACKAGE + "autodiff", _PACKAGE + "integrations.torch")
# The kind of an operation that is no node, since NumPy or PyTorch has run it.
LIBRARY = "library"


class Hooks:
    """`_autodiff` binds these. Call them only while `State.tapes` is not 0. They ignore what is not tracked."""

    # After an operation, with its kind, what else its rule needs, its operands and its result, which may be a tuple.
    note: Callable[[str, Any, Sequence[Any], Any], None]
    # In place of a write, with its target, its value, and what carries it out.
    write: Callable[[Handle, Any, Callable[[], None]], None]


def is_tracked(*values: object) -> bool:
    """Whether a gradient is being taken through any of some values."""
    return State.tapes > 0 and any(isinstance(x, Handle) and x._storage.version is not None for x in values)


def lost_gradient(function: str | None = None) -> TypeError:
    """The error for values that are about to leave the tape, by default through the function that the user called."""
    frame, called = sys._getframe(), ""
    while (
        (module := frame.f_globals.get("__name__", "")).startswith(_PACKAGE)
        and not module.startswith(_CALLERS_OF_USERS)
        and frame.f_back is not None
    ):
        frame, called = frame.f_back, frame.f_code.co_name
    return TypeError(
        f"{function or called}: a gradient is being taken through this array, and this call would lose it. "
        "Use functions that have a derivative, or return the array and convert it afterwards."
    )


def refuse_tracked(values: Iterable[object], function: str) -> None:
    if State.tapes and is_tracked(*values):
        raise lost_gradient(function)
