"""What libraries that go by the Array API standard expect of a namespace, and array-api-compat adds to NumPy's."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .._calls.operands import as_array
from .._numpy.array_likes import is_library
from .._numpy.policy import NUMPYS
from .._standard import sorting

_Function = Callable[..., Any]


def _with_descending(ours: _Function) -> Callable[[_Function], _Function]:
    def adapter(function: _Function) -> _Function:
        def sort(*args: Any, descending: bool | None = None, **kwargs: Any) -> Any:
            if descending:
                return NUMPYS.result(
                    ours(as_array(args[0], ours.__name__), *args[1:], descending=True, **kwargs)
                )
            if not kwargs.keys() & {"kind", "stable"} and len(args) == 1 and _is_for_library():
                kwargs["stable"] = True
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
    "numpy.argsort": _with_descending(sorting.argsort),
    "numpy.sort": _with_descending(sorting.sort),
    "numpy.unique_values": _in_order,
}
