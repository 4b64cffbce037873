"""Checking and normalising arguments. Errors name the public `function` that was called."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

from .._ir import dtypes
from .._ir.dtypes import CANONICAL, KIND, DType, Shape

Axes: TypeAlias = int | tuple[int, ...] | None
MAX_AXES = 64
# No processor addresses more.
_MAX_BYTES = 1 << 48
_KIND_NAMES = {
    "b": "bool",
    "i": "signed integer",
    "u": "unsigned integer",
    "f": "real floating",
    "c": "complex",
}
_UNSUPPORTED = {
    "O": "Python objects (a ragged list, None, or an integer beyond 64 bits gives these)",
    "U": "strings",
    "T": "strings",
    "S": "byte strings",
    "M": "datetimes",
    "m": "timedeltas",
    "V": "records",
}


def as_dtype(dtype: Any, function: str) -> DType:
    """One of our fifteen dtypes, from a dtype, its name, or a NumPy or Python scalar type."""
    if isinstance(dtype, np.dtype) and dtype in CANONICAL:
        return CANONICAL[dtype]
    try:
        if dtype is None:
            raise TypeError
        found = dtypes.parse(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{function}: {dtype!r} is not a dtype. Use one such as xp.float32.") from None
    native = found if found.isnative else found.newbyteorder("=")
    if native not in CANONICAL:
        holds = f", which holds {_UNSUPPORTED[found.kind]}," if found.kind in _UNSUPPORTED else ""
        raise TypeError(
            f"{function}: the dtype {found}{holds} is not supported. Make a new array of bool, an integer, "
            "a float of up to 64 bits or a complex number of up to 128."
        )
    return CANONICAL[native]


def wrong_dtype(function: str, dtype: DType, kinds: str) -> TypeError:
    accepted = ", ".join(name for kind, name in _KIND_NAMES.items() if kind in kinds)
    return TypeError(f"{function}: got dtype {dtype}, but takes only these: {accepted}. Convert with astype.")


def check_kind(dtype: DType, kinds: str, function: str) -> None:
    if KIND[dtype] not in kinds:
        raise wrong_dtype(function, dtype, kinds)


def as_integer(value: Any, name: str, function: str) -> int:
    try:
        if isinstance(value, bool):
            raise TypeError
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{function}: {name} must be an integer, got {value!r}.") from None


def as_integers(values: Any, name: str, function: str) -> Shape:
    """A tuple of integers, from one of them or a sequence."""
    if type(values) is int:
        return (values,)
    if isinstance(values, tuple | list | range) or getattr(values, "ndim", 0) == 1:
        return tuple([each if type(each) is int else as_integer(each, name, function) for each in values])
    return (as_integer(values, name, function),)


def check_size(shape: Shape, dtype: DType, function: str) -> None:
    if len(shape) > MAX_AXES:
        raise ValueError(f"{function}: an array has at most {MAX_AXES} axes, got {len(shape)}.")
    if (math.prod(shape) or math.prod(filter(None, shape))) * dtype.itemsize >= 1 << 63:
        raise ValueError(f"{function}: an array of shape {shape} and dtype {dtype} is too big to address.")


def as_shape(shape: Any, function: str) -> Shape:
    sizes = as_integers(shape, "each size in a shape", function)
    if any(size < 0 for size in sizes):
        raise ValueError(f"{function}: sizes cannot be negative, got shape {sizes}.")
    check_size(sizes, dtypes.bool_, function)
    return sizes


def check_storable(shape: Shape, dtype: DType, function: str) -> None:
    """Refuse a new array that could never be stored, though it might start out pending."""
    check_size(shape, dtype, function)
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes >= _MAX_BYTES:
        raise MemoryError(
            f"{function}: an array of shape {shape} and dtype {dtype} needs {nbytes:.3g} bytes."
        )


def as_axis(axis: Any, ndim: int, function: str) -> int:
    number = axis if type(axis) is int else as_integer(axis, "axis", function)
    if not -ndim <= number < ndim:
        raise AxisError(number, ndim, function)
    return number % ndim


def as_axes(axis: Any, ndim: int, function: str) -> Shape:
    """Distinct axes in the order given. None stands for all."""
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    axes = tuple([as_axis(each, ndim, function) for each in as_integers(axis, "axis", function)])
    if len(set(axes)) != len(axes):
        raise ValueError(f"{function}: an axis is repeated in {axis}.")
    return axes


def broadcast_shape(shapes: Iterable[Shape], function: str) -> Shape:
    shapes = list(shapes)
    result: Shape = ()
    for shape in shapes:
        if not result or shape == result:
            result = shape
        elif shape:
            gap = len(result) - len(shape)
            pairs = list(zip((1,) * -gap + result, (1,) * gap + shape))
            if any(a != b and a != 1 and b != 1 for a, b in pairs):
                raise ValueError(
                    f"{function}: shapes {' and '.join(map(str, shapes))} cannot be broadcast together. "
                    "Counting from the last axis, sizes must be equal or 1."
                )
            result = tuple([b if a == 1 else a for a, b in pairs])
            check_size(result, dtypes.bool_, function)
    return result


def check_broadcasts_to(shape: Shape, target: Shape, function: str) -> None:
    fits = len(shape) <= len(target) and all(a in (1, b) for a, b in zip(shape[::-1], target[::-1]))
    if not fits:
        raise ValueError(f"{function}: cannot broadcast shape {shape} to shape {target}.")
