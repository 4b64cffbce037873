"""What libraries that go by the Array API standard expect of a namespace, and array-api-compat adds to NumPy's."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._calls.operands import as_array
from .._numpy.array_likes import is_library
from .._numpy.policy import NUMPYS
from .._numpy.table import entry_for

_Function = Callable[..., Any]


def _for_sorting(theirs: _Function) -> Callable[[_Function], _Function]:
    entry = entry_for(theirs)
    has_descending = "descending" in inspect.signature(theirs).parameters  # From NumPy 2.6.

    def adapter(function: _Function) -> _Function:
        def sort(*args: Any, descending: bool | None = None, **kwargs: Any) -> Any:
            if not kwargs.keys() & {"kind", "stable"} and len(args) == 1 and _is_for_library():
                kwargs["stable"] = True
            if descending is not None and has_descending:
                return function(*args, descending=descending, **kwargs)
            if descending and entry is not None:
                x = as_array(args[0], theirs.__name__)
                return NUMPYS.result(entry.function(x, *args[1:], descending=True, **kwargs))
            return function(*args, **kwargs)

        return sort

    return adapter


def _is_for_library() -> bool:
    return is_library(sys._getframe(2).f_code.co_filename)


def _in_order(function: _Function) -> _Function:
    """scikit-learn counts on sorted values, which NumPy no longer gives."""

    def unique_values(x: Any, /) -> Any:
        values = function(x)
        if _is_for_library():
            values.sort()
        return values

    return unique_values


ADAPTERS: dict[str, Callable[[_Function], _Function]] = {
    "numpy.argsort": _for_sorting(np.argsort),
    "numpy.sort": _for_sorting(np.sort),
    "numpy.unique_values": _in_order,
}
