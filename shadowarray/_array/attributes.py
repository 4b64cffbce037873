"""The objects behind an array's `flags` and `flat`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._calls.fallback import call_numpy
from .._ir import layout
from .._runtime.handle import Handle, strides_of


class Flags:
    """How an array is laid out, and whether it can be written."""

    __slots__ = ("_array",)

    def __init__(self, array: Handle) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return layout.is_c_contiguous(self._array._shape, strides_of(self._array))

    @property
    def f_contiguous(self) -> bool:
        return layout.is_c_contiguous(self._array._shape[::-1], strides_of(self._array)[::-1])

    @property
    def writeable(self) -> bool:
        return self._array._writable

    @writeable.setter
    def writeable(self, value: bool) -> None:
        if value and not self.writeable:
            raise ValueError("flags: a read-only array cannot be made writeable. Write to a copy.")
        self._array._writable = bool(value)

    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, name.lower()))

    def __repr__(self) -> str:
        names = "c_contiguous", "f_contiguous", "writeable"
        return f"Flags({', '.join(f'{name}={self[name]}' for name in names)})"


class Flat:
    """An array's elements by their numbers in C order. Reading copies, and writing reaches the array."""

    __slots__ = ("_array",)

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return int(self._array.size)

    def __iter__(self) -> Iterator[Any]:
        yield from self._array.reshape(-1)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._array.reshape(-1).__array__(dtype, copy)

    def __eq__(self, other: object) -> Any:
        return self._array.reshape(-1) == other

    def __ne__(self, other: object) -> Any:
        return self._array.reshape(-1) != other

    def __getitem__(self, key: Any) -> Any:
        return self._array.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, values: Any) -> None:
        call_numpy("numpy.ndarray.flat", _assign_flat, (self._array, key, values), {})


def _assign_flat(array: np.ndarray[Any, Any], key: Any, values: Any) -> None:
    array.flat[key] = values
