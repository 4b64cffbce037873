"""The objects behind `flags` and `flat` of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._calls.operands import to_host
from .._core import Handle
from .._ir.layout import may_overlap_itself
from .._numpy.fallback import run
from .._numpy.order import is_c, is_fortran
from .._numpy.policy import policy_of
from .._numpy.shortcuts import Calls, on_numpy
from .._runtime.handle import strides_of

_SHORT_NAMES = {
    "C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "O": "owndata", "A": "aligned",
    "X": "writebackifcopy", "B": "behaved", "CA": "carray", "FA": "farray",
}  # fmt: skip
_SHOWN = ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA", "WRITEABLE", "ALIGNED", "WRITEBACKIFCOPY")


class Flags:
    """All of NumPy's flags, from the layout alone."""

    __slots__ = ("_array",)
    aligned, writebackifcopy = True, False

    def __init__(self, array: Handle) -> None:
        self._array = array

    c_contiguous = contiguous = property(lambda self: is_c(self._array))
    f_contiguous = fortran = property(lambda self: is_fortran(self._array))
    owndata = property(lambda self: self._array.base is None)
    forc = property(lambda self: self.c_contiguous or self.f_contiguous)
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    behaved = property(lambda self: self.writeable)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: self.writeable and self.fnc)

    @property
    def num(self) -> int:
        bits = {1: self.c_contiguous, 2: self.f_contiguous, 4: self.owndata, 256: True, 1024: self.writeable}
        return sum(bit for bit, is_set in bits.items() if is_set)

    @property
    def writeable(self) -> bool:
        return self._array._writable

    @writeable.setter
    def writeable(self, value: Any) -> None:
        x = self._array
        if value and not x._writable:
            is_locked = x._storage.sharers and not to_host(x).flags.writeable
            if is_locked or not policy_of(x).follows_numpy or may_overlap_itself(x._shape, strides_of(x)):
                raise ValueError("cannot set WRITEABLE flag to True of this array. Write to a copy.")
        x._writable = bool(value)

    def __getitem__(self, name: str) -> bool:
        if not (name.isupper() and hasattr(self, _SHORT_NAMES.get(name, name.lower()))):
            raise KeyError(f"Unknown flag {name!r}")
        return bool(getattr(self, _SHORT_NAMES.get(name, name.lower())))

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in ("W", "WRITEABLE"):
            raise KeyError(f"flags: only WRITEABLE can be set, not {name!r}.")
        self.writeable = value

    def __eq__(self, other: object) -> bool:
        return self.num == getattr(other, "num", None)

    def __repr__(self) -> str:
        return "".join(f"  {name} : {self[name]}\n" for name in _SHOWN)


def _of_iterator(name: str) -> Any:
    def theirs(x: Any, *args: Any) -> Any:
        return getattr(x.flat, name)(*args)

    def ours(x: Any, *args: Any) -> Any:
        return run("numpy.ndarray.flat", theirs, (x, *args), {}, policy_of(x))

    native = on_numpy(ours, theirs, Calls.ALL)

    def method(self: FlatIterator, /, *args: Any) -> Any:
        return (native if policy_of(self.base).follows_numpy else ours)(self.base, *args)

    return method


class FlatIterator:
    """`numpy.flatiter` for our array."""

    __slots__ = ("base", "index")

    def __init__(self, array: Any) -> None:
        self.base, self.index = array, 0

    @property
    def coords(self) -> tuple[int, ...]:
        rest, found = self.index, []
        for size in reversed(self.base.shape[1:]):
            rest, position = divmod(rest, size or 1)
            found.append(position)
        return (rest, *reversed(found))[: self.base.ndim]

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> FlatIterator:
        return self

    def __next__(self) -> Any:
        if self.index >= self.base.size:
            raise StopIteration
        element = self.base[self.index if self.base.ndim == 1 else self.coords]
        self.index += 1
        return element

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.base.ravel(), dtype, copy=copy)

    __getitem__, __setitem__, copy = map(_of_iterator, ("__getitem__", "__setitem__", "copy"))
    __eq__, __ne__, __lt__ = map(_of_iterator, ("__eq__", "__ne__", "__lt__"))
    __le__, __gt__, __ge__ = map(_of_iterator, ("__le__", "__gt__", "__ge__"))
