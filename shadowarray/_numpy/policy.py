"""All that differs between the two array classes when they meet NumPy's functions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._calls.operands import to_host
from .._core import Handle, view_of
from .._ir.dtypes import DType
from .._runtime import record
from .._runtime.handle import Default, strides_of
from . import casts
from .order import Order, named_order, permuted, restored
from .warning import errors_are_watched

# What the engine raises for arguments that it does not take.
REFUSALS = (TypeError, ValueError, IndexError, OverflowError)


class Policy:
    """The rules of one class. `_array` binds `cls` when it has defined that class.

    | | `Array` | with `follows_numpy` |
    | --- | --- | --- |
    | a result with no axes | a 0-d array, which can wait | NumPy's scalar |
    | the layout of a result | C order | NumPy's |
    | a float beyond an integer dtype | saturates | what NumPy makes of it |
    | a call that the engine refuses | raises our error | goes to NumPy, for its answer or its error |
    | `errstate` | is ignored | is obeyed |
    """

    cls: Any = None

    def __init__(self, follows_numpy: bool) -> None:
        self.follows_numpy = follows_numpy
        self.refusals = REFUSALS if follows_numpy else ()

    def result(self, result: Any, scalars: bool = True) -> Any:
        """The engine's result as the user gets it. Without `scalars`, one with no axes stays an array."""
        if isinstance(result, Handle):
            if scalars and self.follows_numpy and not result._shape and not result._storage.backend.symbolic:
                return _scalar(result)
            return as_class(self.cls, result)
        if isinstance(result, tuple | list):
            return getattr(result, "_make", type(result))([self.result(each, scalars) for each in result])
        return result

    def view(self, result: Any, x: Handle, scalars: bool = False) -> Any:
        """`result` for a view of `x`, whose `base` then is that of `x`, or else `x` itself."""
        result = self.result(result, scalars)
        if (
            self.follows_numpy
            and type(result) is type(x)
            and result is not x
            and result._storage is x._storage
        ):
            result._base = x if x._base is None else x._base
        return result

    def order(self, name: Any, x: Handle | None, ndim: int) -> Order:
        """What `order=` asks of a copy of `x`, or of a new array with so many axes."""
        order = named_order(name, x, ndim)
        return order if self.follows_numpy or name in ("F", "f") else None

    def cast(self, x: Any, dtype: DType, order: Order = None) -> Any:
        """A copy in a dtype and an order, or `NotImplemented` if only NumPy can make it."""
        turned = x if order is None else permuted(x, order)
        copy = (casts.as_numpy_does if self.follows_numpy else record.cast)(turned, dtype)
        return copy if copy is NotImplemented else restored(copy, order)

    def watches_errors(self) -> bool:
        return self.follows_numpy and errors_are_watched()


STANDARD, NUMPYS = Policy(follows_numpy=False), Policy(follows_numpy=True)


class Uncounted:
    """Marks the class of `selected.py`, which is loaded by its first use. Asking an instance anything counts it."""

    __slots__ = ()
    _called: Any
    _written: Any


def policy_of(x: object) -> Policy:
    return STANDARD if isinstance(x, Default.cls) else NUMPYS


def as_class(cls: Any, x: Handle) -> Any:
    """The same array in one of our two classes, with no copy and no evaluation."""
    if type(x) is cls:
        return x
    return view_of(cls, x._storage, x._shape, strides_of(x), x._offset, x._dtype, x._writable)


def _scalar(x: Any) -> Any:
    if x._storage.version is not None:
        # NumPy's scalar would lose the gradient. Like one, this shares no memory and cannot be changed.
        scalar = as_class(NUMPYS.cls, record.cast(x, x._dtype))
        scalar._writable = False
        return scalar
    # One element of a pending array is computed on its own.
    is_part = x._strides is not None and x._storage.node is not None
    return to_host(record.cast(x, x._dtype) if is_part else x)[()]


def stands_for_scalar(x: Handle) -> bool:
    return not x._shape and not x._writable and x._storage.version is not None


def is_traced(values: Iterable[Any]) -> bool:
    """Whether there is a stand-in among some values, which NumPy cannot be given."""
    return any(isinstance(each, Handle) and each._storage.backend.symbolic for each in values)
