"""How `shadowarray.numpy.ndarray` stands for NumPy's in `isinstance` and in a `class` statement."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._numpy.fallback import run
from .._numpy.policy import NUMPYS


class Subclassed(np.ndarray[Any, Any]):
    """What a user's subclass is built on. Its code says `self.view(np.ndarray)`, and means NumPy's class."""

    __slots__ = ()

    def view(self, *args: Any, **kwargs: Any) -> Any:
        def numpys(value: Any) -> Any:
            return np.ndarray if value is NUMPYS.cls else value

        return super().view(*map(numpys, args), **{name: numpys(each) for name, each in kwargs.items()})


class _Overriding(Subclassed):
    """For a subclass that takes over ufuncs, and may pass our arrays on to `super()`, which would decline them."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **kwargs: Any) -> Any:
        arguments = self, getattr(ufunc, "_original", ufunc), method, *inputs
        return run("numpy.ndarray", np.ndarray.__array_ufunc__, arguments, kwargs, keep_results=True)


class StandsForNumpys(type):
    def __new__(mcs, name: str, bases: tuple[type, ...], body: dict[str, Any], **options: Any) -> Any:
        if not any(type(base) is mcs for base in bases):
            return super().__new__(mcs, name, bases, body, **options)
        theirs = _Overriding if body.get("__array_ufunc__") else Subclassed
        return type(name, tuple([theirs if type(base) is mcs else base for base in bases]), body, **options)

    def __instancecheck__(cls, value: object) -> bool:
        return value.__class__ is cls or isinstance(value, np.ndarray)

    def __subclasscheck__(cls, other: type) -> bool:
        return other is cls or issubclass(other, np.ndarray)
