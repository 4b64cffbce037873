"""The functions of `shadowarray.numpy`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, update_wrapper
from inspect import ismethod
from types import FunctionType, MethodType
from typing import Any

from .._backends.cpu.lines import in_threads
from .._numpy import shortcuts
from .._numpy.call import attempt
from .._numpy.entry import Trait
from .._numpy.fallback import joined, run_with
from .._numpy.policy import NUMPYS
from .._numpy.table import entry_for


def function_for(theirs: Callable[..., Any], name: str) -> Any:
    """Ours for one of NumPy's functions, whose full name is given."""
    entry, threaded = entry_for(theirs), in_threads(theirs, name)
    on_numpy = partial(run_with, name, threaded)
    if entry is not None:
        on_numpy = shortcuts.on_numpy(on_numpy, threaded, shortcuts.Calls.ALL)
    joins = entry is not None and Trait.JOINS in entry.traits

    def function(*args: Any, **kwargs: Any) -> Any:
        result = joined(name, theirs, args, kwargs) if joins else NotImplemented
        if result is NotImplemented and entry is not None:
            result = attempt(NUMPYS, theirs, args, kwargs)
        return on_numpy(*args, **kwargs) if result is NotImplemented else result

    return shortcuts.of_function(named(function, theirs, name), theirs, name)


def named(wrapper: Callable[..., Any], function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Give a wrapper NumPy's docstring and signature, and the name by which `pickle` finds it."""
    update_wrapper(wrapper, function, updated=())
    module, _, wrapper.__qualname__ = name.rpartition(".")
    wrapper.__module__ = f"shadowarray.{module}"
    return wrapper if hasattr(type(function), "__get__") and not ismethod(function) else Unbound(wrapper)


class Unbound:
    """Like a built-in function, such as `array`, it does not become a method as an attribute of a class."""

    __slots__ = ("__call__", "__dict__")
    __call__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__call__ = function
        update_wrapper(self, function, updated=())

    def __reduce__(self) -> str:
        return self.__call__.__qualname__

    def __deepcopy__(self, memo: object) -> Unbound:
        return self

    def __repr__(self) -> str:
        return repr(self.__call__)


class Binding(Unbound):
    """Passes for a Python function. Unlike one, it can be pickled under another name than its own."""

    __slots__ = ()
    __class__ = FunctionType  # type: ignore[assignment]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__call__, name)


def as_object(function: Any) -> Any:
    return Binding(function) if type(function) is FunctionType else function
