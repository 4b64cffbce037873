"""The way into the engine and out again. Inside, every array is an `Array` and follows the standard."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np

from .._calls.operands import to_host
from .._core import Handle, view_of
from .._runtime import record
from .._runtime.handle import Array, Default, strides_of

# What the engine raises for arguments that it does not take. NumPy then gives its own answer, or its own error.
REFUSALS = (TypeError, ValueError, IndexError, OverflowError)
# NumPy's error state. It holds a new object after every change.
ERROR_STATE = import_module("numpy._core.umath")._extobj_contextvar
_verdict: tuple[object, bool] = (None, False)


class Flavour:
    """The class `shadowarray.numpy.ndarray`, which `_array` binds once that is loaded."""

    cls: Any = None


def as_class(cls: Any, x: Handle) -> Any:
    """The same array in one of our two classes, with no copy and no evaluation."""
    if type(x) is cls:
        return x
    return view_of(cls, x._storage, x._shape, strides_of(x), x._offset, x._dtype, x._writable)


def entered(x: Handle) -> Array:
    result: Array = as_class(Default.cls, x)
    return result


def left(result: Any, scalars: bool = True) -> Any:
    """The engine's result as the user gets it. With `scalars`, a 0-d one becomes NumPy's scalar."""
    if isinstance(result, Handle):
        if scalars and not result._shape and not result._storage.backend.symbolic:
            if result._storage.version is not None:
                return _tracked_scalar(result)
            # One element of a pending array is computed on its own.
            is_part = result._strides is not None and result._storage.node is not None
            return to_host(record.cast(result, result._dtype) if is_part else result)[()]
        return as_class(Flavour.cls, result)
    if type(result) in (tuple, list):
        return type(result)([left(each, scalars) for each in result])
    return result


def _tracked_scalar(x: Handle) -> Any:
    """NumPy's scalar would lose the gradient. Like one, this shares no memory and cannot be changed."""
    scalar = as_class(Flavour.cls, record.cast(x, x._dtype))
    scalar._writable = False
    return scalar


def stands_for_scalar(x: Handle) -> bool:
    return not x._shape and not x._writable and x._storage.version is not None


def errors_are_watched() -> bool:
    """Whether `errstate` asks for more than a warning, which only NumPy can give."""
    global _verdict
    state, (known, verdict) = ERROR_STATE.get(), _verdict
    if state is not known:
        verdict = not {"ignore", "warn"}.issuperset(np.geterr().values())
        _verdict = state, verdict
    return verdict


def is_traced(values: Iterable[Any]) -> bool:
    """Whether there is a stand-in among some values, which NumPy cannot be given."""
    return any(isinstance(each, Handle) and each._storage.backend.symbolic for each in values)
