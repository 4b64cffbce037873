"""An unedited program knows only NumPy, so what it prints or pickles names NumPy and not us."""

from __future__ import annotations

import copyreg
import operator
import pickle
from types import FunctionType
from typing import Any

import numpy as np

from .._calls.operands import inspected
from .._namespace.classes import AlsoOriginal, Indexer
from .._namespace.functions import Binding, Unbound
from .._namespace.ufuncs import ufunc, ufunc_for
from .._runtime.placement import is_away
from .handover import numpys_own
from .stand_ins import ndarray

_OUR_REDUCE_EX = ndarray.__reduce_ex__
_METACLASSES: list[Any] = [type(ndarray), type(ufunc), AlsoOriginal]
# The classes of what stands for something that NumPy has under a name. The last two may be the native core's.
NAMED = {*_METACLASSES, ufunc, Binding, Indexer, Unbound, type(ndarray.sum), type(ufunc_for(np.add))} - {
    FunctionType
}


def _reduce_array(x: Any, protocol: Any) -> Any:
    if type(x) is ndarray:
        # Saving an array must not move it, and a pickle may keep what it is shown.
        x = inspected(x).copy("A") if x._storage.has_gpu_copy or is_away(x._storage) else np.asarray(x)
    return np.ndarray.__reduce_ex__(x, protocol)


def _reduce_named(ours: Any) -> Any:
    """A pickle gives only the object itself by name, so NumPy's function, ufunc or class is wrapped in a call."""
    theirs = numpys_own(ours)
    if theirs is ours and str(getattr(ours, "__qualname__", "")).startswith("ndarray."):
        theirs = getattr(np.ndarray, ours.__name__, ours)
    return reduce_as_ours(ours) if theirs is ours else (operator.getitem, ((theirs,), 0))


def reduce_as_ours(ours: Any) -> Any:
    return ours.__qualname__ if isinstance(ours, type) else ours.__reduce_ex__(pickle.DEFAULT_PROTOCOL)


def _show_class(cls: type) -> str:
    return type.__repr__(numpys_own(cls))


def put_on() -> None:
    ndarray.__reduce_ex__ = _reduce_array  # type: ignore[assignment,method-assign]
    copyreg.dispatch_table.update(dict.fromkeys(NAMED, _reduce_named))
    for metaclass in _METACLASSES:
        metaclass.__repr__ = _show_class


def take_off() -> None:
    ndarray.__reduce_ex__ = _OUR_REDUCE_EX  # type: ignore[method-assign]
    for cls in NAMED:
        copyreg.dispatch_table.pop(cls, None)
    for metaclass in _METACLASSES:
        metaclass.__repr__ = type.__repr__
