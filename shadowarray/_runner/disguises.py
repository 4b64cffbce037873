"""An unedited program knows only NumPy, so what it prints or pickles names NumPy and not us."""

from __future__ import annotations

import copyreg
import operator
from typing import Any

import numpy as np

from .handover import numpys_own
from .stand_ins import ndarray

_OUR_REDUCE_EX = ndarray.__reduce_ex__


def _reduce_array(x: Any, protocol: Any) -> Any:
    return np.ndarray.__reduce_ex__(np.asarray(x) if type(x) is ndarray else x, protocol)


def _reduce_class(cls: type) -> Any:
    theirs = numpys_own(cls)
    # A pickle can give only the object itself by name, so another is wrapped in a call.
    return cls.__qualname__ if theirs is cls else (operator.getitem, ((theirs,), 0))


def _show_class(cls: type) -> str:
    return type.__repr__(numpys_own(cls))


def put_on() -> None:
    ndarray.__reduce_ex__ = _reduce_array  # type: ignore[assignment,method-assign]
    copyreg.pickle(type(ndarray), _reduce_class)
    type(ndarray).__repr__ = _show_class  # type: ignore[assignment,method-assign]


def take_off() -> None:
    ndarray.__reduce_ex__ = _OUR_REDUCE_EX  # type: ignore[method-assign]
    copyreg.dispatch_table.pop(type(ndarray), None)
    type(ndarray).__repr__ = type.__repr__  # type: ignore[method-assign]
