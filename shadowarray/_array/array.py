"""The array object."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, cast

import numpy as np

from .._backends.devices import Device
from .._calls import checks, operands
from .._calls.dispatch import binary, in_place, unary
from .._calls.routes import native
from .._core import with_slots
from .._ir import dtypes, ops
from .._ir.dtypes import DType, Shape
from .._runtime import record
from .._runtime.handle import Default
from .._standard import conversion, linear_algebra, manipulation
from .._standard.constants import API_VERSIONS
from .._subscript import items
from .export import Exports
from .methods import NumpyMethods
from .operators import PLAIN, augmented, forward, reflected
from .shuffling import refuse_shuffle


@with_slots
class Array(NumpyMethods, Exports):
    """An N-dimensional array whose values may still be pending. Make one with `asarray`, `zeros` and the like.

    Shape, dtype and device are always known. Values are computed when something needs them.
    """

    __slots__ = ()
    __module__ = "shadowarray"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("Array: make arrays with a function such as asarray or zeros.")

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def device(self) -> Device:
        """Where the elements live."""
        return Device(self._storage.backend.name)

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return manipulation.permute_dims(self, tuple(reversed(range(self.ndim))))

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
        items.set_item(self, key, value)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len: a 0-d array has no length.")
        if len(self._shape) > 1:
            refuse_shuffle(sys._getframe().f_back)
        return self._shape[0]

    def __iter__(self) -> Iterator[Array]:
        if not self._shape:
            raise TypeError("iter: a 0-d array cannot be iterated over.")
        return map(self.__getitem__, range(self._shape[0]))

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

    def __abs__(self, /) -> Array:
        return unary(ops.ABS, self)

    def __neg__(self, /) -> Array:
        return unary(ops.NEGATIVE, self)

    def __pos__(self, /) -> Array:
        checks.check_kind(self._dtype, "iufc", "positive")
        return record.cast(self, self._dtype)

    def __invert__(self, /) -> Array:
        return unary(ops.BITWISE_INVERT, self)

    def __eq__(self, other: Any, /) -> Array:  # type: ignore[override]
        return binary(ops.EQUAL, self, other) if type(other) in PLAIN else forward("eq", self, other)

    def __ne__(self, other: Any, /) -> Array:  # type: ignore[override]
        return binary(ops.NOT_EQUAL, self, other) if type(other) in PLAIN else forward("ne", self, other)

    def __lt__(self, other: Any, /) -> Array:
        return binary(ops.LESS, self, other) if type(other) in PLAIN else forward("lt", self, other)

    def __le__(self, other: Any, /) -> Array:
        return binary(ops.LESS_EQUAL, self, other) if type(other) in PLAIN else forward("le", self, other)

    def __gt__(self, other: Any, /) -> Array:
        return binary(ops.GREATER, self, other) if type(other) in PLAIN else forward("gt", self, other)

    def __ge__(self, other: Any, /) -> Array:
        return binary(ops.GREATER_EQUAL, self, other) if type(other) in PLAIN else forward("ge", self, other)

    def __add__(self, other: Any, /) -> Array:
        return binary(ops.ADD, self, other) if type(other) in PLAIN else forward("add", self, other)

    def __radd__(self, other: Any, /) -> Array:
        return binary(ops.ADD, other, self) if type(other) in PLAIN else reflected("add", self, other)

    def __iadd__(self, other: Any, /) -> Array:
        return in_place(ops.ADD, self, other) if type(other) in PLAIN else augmented("add", self, other)

    def __sub__(self, other: Any, /) -> Array:
        return binary(ops.SUBTRACT, self, other) if type(other) in PLAIN else forward("sub", self, other)

    def __rsub__(self, other: Any, /) -> Array:
        return binary(ops.SUBTRACT, other, self) if type(other) in PLAIN else reflected("sub", self, other)

    def __isub__(self, other: Any, /) -> Array:
        return in_place(ops.SUBTRACT, self, other) if type(other) in PLAIN else augmented("sub", self, other)

    def __mul__(self, other: Any, /) -> Array:
        return binary(ops.MULTIPLY, self, other) if type(other) in PLAIN else forward("mul", self, other)

    def __rmul__(self, other: Any, /) -> Array:
        return binary(ops.MULTIPLY, other, self) if type(other) in PLAIN else reflected("mul", self, other)

    def __imul__(self, other: Any, /) -> Array:
        return in_place(ops.MULTIPLY, self, other) if type(other) in PLAIN else augmented("mul", self, other)

    def __truediv__(self, other: Any, /) -> Array:
        return binary(ops.DIVIDE, self, other) if type(other) in PLAIN else forward("truediv", self, other)

    def __rtruediv__(self, other: Any, /) -> Array:
        return binary(ops.DIVIDE, other, self) if type(other) in PLAIN else reflected("truediv", self, other)

    def __itruediv__(self, other: Any, /) -> Array:
        return (
            in_place(ops.DIVIDE, self, other) if type(other) in PLAIN else augmented("truediv", self, other)
        )

    def __floordiv__(self, other: Any, /) -> Array:
        return (
            binary(ops.FLOOR_DIVIDE, self, other)
            if type(other) in PLAIN
            else forward("floordiv", self, other)
        )

    def __rfloordiv__(self, other: Any, /) -> Array:
        return (
            binary(ops.FLOOR_DIVIDE, other, self)
            if type(other) in PLAIN
            else reflected("floordiv", self, other)
        )

    def __ifloordiv__(self, other: Any, /) -> Array:
        return (
            in_place(ops.FLOOR_DIVIDE, self, other)
            if type(other) in PLAIN
            else augmented("floordiv", self, other)
        )

    def __mod__(self, other: Any, /) -> Array:
        return binary(ops.REMAINDER, self, other) if type(other) in PLAIN else forward("mod", self, other)

    def __rmod__(self, other: Any, /) -> Array:
        return binary(ops.REMAINDER, other, self) if type(other) in PLAIN else reflected("mod", self, other)

    def __imod__(self, other: Any, /) -> Array:
        return in_place(ops.REMAINDER, self, other) if type(other) in PLAIN else augmented("mod", self, other)

    def __pow__(self, other: Any, /) -> Array:
        return binary(ops.POW, self, other) if type(other) in PLAIN else forward("pow", self, other)

    def __rpow__(self, other: Any, /) -> Array:
        return binary(ops.POW, other, self) if type(other) in PLAIN else reflected("pow", self, other)

    def __ipow__(self, other: Any, /) -> Array:
        return in_place(ops.POW, self, other) if type(other) in PLAIN else augmented("pow", self, other)

    def __and__(self, other: Any, /) -> Array:
        return binary(ops.BITWISE_AND, self, other) if type(other) in PLAIN else forward("and", self, other)

    def __rand__(self, other: Any, /) -> Array:
        return binary(ops.BITWISE_AND, other, self) if type(other) in PLAIN else reflected("and", self, other)

    def __iand__(self, other: Any, /) -> Array:
        return (
            in_place(ops.BITWISE_AND, self, other) if type(other) in PLAIN else augmented("and", self, other)
        )

    def __or__(self, other: Any, /) -> Array:
        return binary(ops.BITWISE_OR, self, other) if type(other) in PLAIN else forward("or", self, other)

    def __ror__(self, other: Any, /) -> Array:
        return binary(ops.BITWISE_OR, other, self) if type(other) in PLAIN else reflected("or", self, other)

    def __ior__(self, other: Any, /) -> Array:
        return in_place(ops.BITWISE_OR, self, other) if type(other) in PLAIN else augmented("or", self, other)

    def __xor__(self, other: Any, /) -> Array:
        return binary(ops.BITWISE_XOR, self, other) if type(other) in PLAIN else forward("xor", self, other)

    def __rxor__(self, other: Any, /) -> Array:
        return binary(ops.BITWISE_XOR, other, self) if type(other) in PLAIN else reflected("xor", self, other)

    def __ixor__(self, other: Any, /) -> Array:
        return (
            in_place(ops.BITWISE_XOR, self, other) if type(other) in PLAIN else augmented("xor", self, other)
        )

    def __lshift__(self, other: Any, /) -> Array:
        return (
            binary(ops.BITWISE_LEFT_SHIFT, self, other)
            if type(other) in PLAIN
            else forward("lshift", self, other)
        )

    def __rlshift__(self, other: Any, /) -> Array:
        return (
            binary(ops.BITWISE_LEFT_SHIFT, other, self)
            if type(other) in PLAIN
            else reflected("lshift", self, other)
        )

    def __ilshift__(self, other: Any, /) -> Array:
        return (
            in_place(ops.BITWISE_LEFT_SHIFT, self, other)
            if type(other) in PLAIN
            else augmented("lshift", self, other)
        )

    def __rshift__(self, other: Any, /) -> Array:
        return (
            binary(ops.BITWISE_RIGHT_SHIFT, self, other)
            if type(other) in PLAIN
            else forward("rshift", self, other)
        )

    def __rrshift__(self, other: Any, /) -> Array:
        return (
            binary(ops.BITWISE_RIGHT_SHIFT, other, self)
            if type(other) in PLAIN
            else reflected("rshift", self, other)
        )

    def __irshift__(self, other: Any, /) -> Array:
        return (
            in_place(ops.BITWISE_RIGHT_SHIFT, self, other)
            if type(other) in PLAIN
            else augmented("rshift", self, other)
        )

    @native("product", np.matmul)
    def __matmul__(self, other: Any, /) -> Array:
        return linear_algebra.matmul(self, other) if type(other) in PLAIN else forward("matmul", self, other)

    def __rmatmul__(self, other: Any, /) -> Array:
        return reflected("matmul", self, other)

    def __imatmul__(self, other: Any, /) -> Array:
        return augmented("matmul", self, other)

    def __divmod__(self, other: Any, /) -> tuple[Array, Array]:
        return cast("tuple[Array, Array]", forward("divmod", self, other))

    def __rdivmod__(self, other: Any, /) -> tuple[Array, Array]:
        return cast("tuple[Array, Array]", reflected("divmod", self, other))


PLAIN.add(Array)
Default.cls = Array
