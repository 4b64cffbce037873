"""A back end for `einops.rearrange` and its kin."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

from .._array.array import Array
from .._array.ndarray import ndarray
from .._ir.dtypes import KIND, Shape
from .._numpy.functions.contraction import einsum
from .._standard import joining, manipulation


class _Operations:
    """What einops does not do through `reshape`, `transpose` and the reducing methods."""

    framework_name = "shadowarray"

    def is_appropriate_type(self, tensor: object) -> bool:
        return type(tensor) is Array

    def is_float_type(self, x: Array) -> bool:
        return KIND[x.dtype] == "f"

    def to_numpy(self, x: Array) -> Any:
        return x.__array__()

    def stack_on_zeroth_dimension(self, tensors: list[Array]) -> Array:
        return joining.stack(tensors)

    def add_axis(self, x: Array, new_position: int) -> Array:
        return manipulation.expand_dims(x, new_position)

    def tile(self, x: Array, repeats: Shape) -> Array:
        return joining.tile(x, repeats)

    def concat(self, tensors: Sequence[Array], axis: int) -> Array:
        return joining.concat(list(tensors), axis=axis)

    def einsum(self, pattern: str, *x: Array) -> Array:
        return einsum(pattern, *x)


class _NdarrayOperations:
    """In place of NumPy's module, its back end gets `shadowarray.numpy`."""

    framework_name = "shadowarray.numpy"

    def __init__(self) -> None:
        self.np = import_module("shadowarray.numpy")

    def is_appropriate_type(self, tensor: object) -> bool:
        return type(tensor) is ndarray

    def to_numpy(self, x: ndarray) -> Any:
        return x.__array__()


# einops finds back ends as subclasses, which Python holds only weakly. The cache keeps ours alive.
@cache
def register() -> tuple[type, type]:
    from einops._backends import AbstractBackend, NumpyBackend

    return (
        type("ShadowarrayBackend", (_Operations, AbstractBackend), {}),
        type("ShadowarrayNumpyBackend", (_NdarrayOperations, NumpyBackend), {}),
    )
