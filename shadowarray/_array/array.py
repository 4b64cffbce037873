"""The array object."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, SupportsIndex

import numpy as np

from .._backends.devices import Device
from .._calls import checks, operands
from .._ir import dtypes, layout
from .._numpy import shortcuts, ufuncs
from .._numpy.policy import STANDARD
from .._runtime.handle import Default, view
from .._standard import conversion, linear_algebra
from .._standard.constants import API_VERSIONS
from .._subscript import items
from .methods import Methods, array_class
from .pickling import reduce_array
from .shuffling import check_assignment


@array_class(STANDARD)
class Array(Methods):
    """An N-dimensional array whose values may still be pending. Make one with `asarray`, `zeros` and the like.

    Shape, dtype and device are always known. Values are computed when something needs them.
    """

    __slots__ = ()
    __module__ = "shadowarray"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("Array: make arrays with a function such as asarray or zeros.")

    @property
    def base(self) -> Array | None:
        """The whole memory that this is a view of, or None if this is all of it, in C order."""
        if self._strides is None:
            return None
        shape, dtype = self._storage.shape, dtypes.CANONICAL[self._storage.dtype]
        return view(self, shape, layout.c_strides(shape), 0, dtype=dtype)

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return linear_algebra.matrix_transpose(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        """The `shadowarray` module, which serves every version of the standard from 2021.12 to 2025.12."""
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"__array_namespace__: no version {api_version!r}. Use one of {API_VERSIONS}.")
        return sys.modules["shadowarray"]

    def to_device(self, device: Device | str, /, *, stream: int | Any | None = None) -> Array:
        """The same values on a device: this array if it is there already, and otherwise a copy."""
        if stream is not None:
            raise ValueError("to_device: copies use PyTorch's current stream, so stream must be None.")
        return conversion.asarray(self, device=device)

    def __getitem__(self, key: Any, /) -> Array:
        return items.get_item(self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        check_assignment(self, value, sys._getframe().f_back)
        items.set_item(self, key, value)

    __array_function__ = shortcuts.of_array_function(Methods.__array_function__)

    @shortcuts.of_array_ufunc
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return ufuncs.array_ufunc(STANDARD, ufunc, method, inputs, kwargs)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return reduce_array(self, int(protocol))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self.item()) if ndigits is None else self.round(ndigits)

    def _number(self, function: str, kinds: str) -> Any:
        if self._shape:
            raise TypeError(f"{function}: only a 0-d array is a number, got shape {self._shape}.")
        checks.check_kind(self._dtype, kinds, function)
        return (operands.inspected if function == "int" else operands.to_host)(self).item()

    def __bool__(self, /) -> bool:
        if self.size != 1:
            raise ValueError(
                f"bool: an array of shape {self._shape} is neither true nor false. Use any or all."
            )
        return bool(operands.inspected(self).item())

    def __int__(self, /) -> int:
        return int(self._number("int", "biuf"))

    def __float__(self, /) -> float:
        return float(self._number("float", "biuf"))

    def __complex__(self, /) -> complex:
        return complex(self._number("complex", "biufc"))

    def __index__(self, /) -> int:
        return int(self._number("index", "iu"))

    def _printable(self) -> np.ndarray[Any, Any]:
        values = operands.inspected(self)
        return values.astype(dtypes.float32) if dtypes.is_bfloat16(self._dtype) else values

    def __str__(self) -> str:
        return repr(self) if self._storage.backend.symbolic else str(self._printable())

    def __repr__(self) -> str:
        backend = self._storage.backend
        if backend.symbolic:
            return f"Array(<traced>, dtype={self._dtype})"
        summarised = (self.size == 0 and self.ndim > 1) or self.size > np.get_printoptions()["threshold"]
        notes = [f"shape={self._shape}"] * summarised + [f"dtype={self._dtype}"]
        notes += [f"device={backend.name!r}"] * (backend.name != "cpu")
        values = np.array2string(self._printable(), separator=", ", prefix="Array(", suffix=",")
        return f"Array({values}, {', '.join(notes)})"

    def __format__(self, spec: str) -> str:
        if spec and self._shape:
            raise TypeError(f"format: only a 0-d array takes the format {spec!r}, got shape {self._shape}.")
        return str(self) if self._shape else format(operands.inspected(self).item(), spec)


Default.cls = Array
