"""Turning what users pass into arrays and scalars on one device."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._backends.base import Backend
from .._backends.cpu import numpy as numpy_backend
from .._backends.cpu import pool
from .._backends.cpu.backend import CPU
from .._backends.devices import backend_for
from .._backends.movable import Movable
from .._core import view_of, window
from .._ir import dtypes
from .._ir.dtypes import DEFAULT_OF_SCALAR, KIND, DType, NDArray
from .._runtime import placement, record, sharing
from .._runtime.evaluate import data_of, data_off_tape, evaluate_storages
from .._runtime.handle import Array, Default, Handle, from_data, strides_of
from . import checks


def scalar_type(value: object) -> type | None:
    """bool, int, float or complex for a Python scalar, whose dtype yields to an array's. Otherwise None."""
    kind = type(value)
    if kind in DEFAULT_OF_SCALAR:
        return kind
    if isinstance(value, Handle | np.generic):
        return None
    return next((base for base in (int, float, complex) if isinstance(value, base)), None)


def as_scalar(value: Any, dtype: DType, function: str) -> NDArray:
    """A Python scalar or a 0-d NumPy value, rounded to a dtype."""
    kind = scalar_type(value)
    if kind is None:
        source = np.asarray(value)
        return numpy_backend.cast(source.astype(checks.as_dtype(source.dtype, function), copy=False), dtype)
    if kind is complex and KIND[dtype] not in "cb":
        raise TypeError(f"{function}: cannot convert the complex number {value} to {dtype}.")
    try:
        return numpy_backend.rounded_scalar(kind(value), dtype)
    except (OverflowError, ValueError) as error:
        shown = (
            value
            if kind is not int or value.bit_length() < 200
            else f"an integer of {value.bit_length()} bits"
        )
        raise type(error)(f"{function}: {shown} does not fit in {dtype}. Use a wider dtype.") from None


def own_host(backend: Backend, fresh: NDArray) -> Array:
    """An array of a C-contiguous NumPy array in one of our dtypes, which nobody else may refer to."""
    return from_data(Default.cls, backend, backend.upload(fresh), fresh.shape, dtypes.CANONICAL[fresh.dtype])


def from_host(backend: Backend, source: NDArray, function: str, *, copy: bool | None = None) -> Array:
    """An array of a NumPy array, which shares its memory if it can and `copy` allows."""
    _refuse_masked(type(source), function)
    dtype = checks.as_dtype(source.dtype, function)
    if not copy and backend.shares_host_memory and sharing.can_share(source):
        return sharing.import_host(
            Default.cls, backend, source if type(source) is np.ndarray else np.asarray(source)
        )
    if copy is False:
        reason = (
            "is byte-swapped or misaligned" if backend.shares_host_memory else f"is not on {backend.name}"
        )
        raise ValueError(f"{function}: the data {reason}, so it must be copied. Leave out copy=False.")
    if not backend.shares_host_memory:
        return own_host(backend, np.asarray(source, dtype, order="C"))
    fresh = pool.allocate(source.shape, dtype)
    fresh[...] = source
    return own_host(backend, fresh)


def to_host(x: Handle) -> NDArray:
    """An array's values, to be read at once: the result may or may not share its memory."""
    return x._storage.backend.download(data_of(x))


def inspected(x: Handle) -> NDArray:
    """`to_host` for what has no gradient to lose: text, a truth value or an integer. Nothing moves for it."""
    if x._storage.node is not None:
        evaluate_storages([x._storage])
    if x._storage.is_away:
        return placement.with_flag("only_looks", window, x)  # type: ignore[no-any-return]
    return x._storage.backend.download(data_off_tape(x))


def parse_nested(values: Any, dtype: DType | None, function: str) -> NDArray:
    """A fresh NumPy array of a scalar or nested sequence."""
    if isinstance(values, range):
        checks.check_storable((len(values),), dtypes.int64, function)
    types = _nested_types(values, function)
    for each in types:
        _refuse_masked(each, function)
    if any(issubclass(each, Handle) for each in types):
        values = _on_host(values)
    # ml_dtypes would round twice, and NumPy would not saturate the floats of arrays into integers.
    has_arrays = any(issubclass(each, Handle | np.ndarray | np.floating) for each in (*types, type(values)))
    cast_later = dtypes.is_bfloat16(dtype) or (
        has_arrays and dtype is not None and KIND[dtype] in "iu" and int not in types
    )
    try:
        parsed: NDArray = numpy_backend.silently(np.array, values, None if cast_later else dtype)
    except (TypeError, ValueError, OverflowError) as error:
        kind = next(base for base in (OverflowError, TypeError, ValueError) if isinstance(error, base))
        raise kind(f"{function}: cannot make an array of this {type(values).__name__}: {error}") from None
    found = checks.as_dtype(parsed.dtype, function)
    parsed = np.asarray(parsed, found, order="C")
    return parsed if dtype is None or dtype is found else numpy_backend.cast(parsed, dtype)


def _nested_types(values: Any, function: str) -> set[type]:
    """The types inside nested lists. NumPy would take forever on a list that contains itself twice."""
    found: set[type] = set()
    level = [values] if isinstance(values, list | tuple) else []
    for _ in range(checks.MAX_AXES + 1):
        types = set(map(type, itertools.chain.from_iterable(level)))
        found |= types
        if not any(issubclass(each, list | tuple) for each in types):
            return found
        level = list(
            {id(each): each for row in level for each in row if isinstance(each, list | tuple)}.values()
        )
    raise ValueError(f"{function}: the list contains itself, or is nested more than {checks.MAX_AXES} deep.")


def _on_host(values: Any) -> Any:
    if isinstance(values, list | tuple):
        return [_on_host(each) for each in values]
    return to_host(values) if isinstance(values, Handle) else values


def is_masked(kind: type) -> bool:
    # The first two tests spare importing `numpy.ma`.
    return kind is not np.ndarray and issubclass(kind, np.ndarray) and issubclass(kind, np.ma.MaskedArray)


def is_numeric(value: Any, function: str) -> bool:
    """Whether a value is plain data in one of our dtypes: an array, a number, or nested lists of those."""
    kind = type(value)
    if kind is np.ndarray or isinstance(value, np.generic):
        return value.dtype in dtypes.CANONICAL or value.dtype.newbyteorder("=") in dtypes.CANONICAL
    if isinstance(value, list | tuple):
        # Walking the elements is slow, and needless if they are plain numbers.
        if not _nested_types(value, function) <= {list, tuple, bool, int, float, complex}:
            return all(is_numeric(each, function) for each in value)
        return True
    return isinstance(value, Handle | range) or scalar_type(value) is not None


def _refuse_masked(kind: type, function: str) -> None:
    if is_masked(kind):
        raise TypeError(
            f"{function}: a masked array would lose its mask. Fill it first, with x.filled(value)."
        )


def as_standard(x: Handle) -> Array:
    """An array of `shadowarray.numpy` as an `Array`, whose operators follow the standard, as the engine expects."""
    if not isinstance(x, Default.cls) and type(x) is not Handle:
        return view_of(Default.cls, x._storage, x._shape, strides_of(x), x._offset, x._dtype, x._writable)
    return x  # type: ignore[return-value]


def as_array(value: Any, function: str, backend: Backend | None = None) -> Array:
    """An array as it is. A NumPy array, a scalar or a list becomes one, on `backend` or the default device."""
    if isinstance(value, Array):
        return value if type(value) is Default.cls else as_standard(value)
    if not isinstance(value, OPERANDS):
        raise TypeError(
            f"{function}: expected an array, got {type(value).__name__}. Convert it with asarray."
        )
    backend = backend or backend_for(None, function)
    if isinstance(value, np.ndarray):
        return from_host(backend, value, function)
    return own_host(backend, parse_nested(value, None, function))


def common_backend(
    values: Sequence[Any], function: str, default: Callable[[None, str], Backend] = backend_for
) -> Backend:
    """The device of the arrays among `values`, or the default if there are none."""
    found = None
    for value in values:
        if isinstance(value, Handle):
            backend = value._storage.backend
            if backend.symbolic:
                return backend
            found = backend if found is None or backend is found else _of_both(found, backend, function)
    return found or default(None, function)


def _of_both(first: Backend, second: Backend, function: str) -> Backend:
    """A movable array goes with the CPU's arrays, and with those that stay on its GPU."""
    for own, other in ((first, second), (second, first)):
        if type(own) is Movable and (other is CPU or other.name == own.name):
            return own if other is CPU else other
    raise ValueError(
        f"{function}: the arrays are on different devices, {first.name} and {second.name}. Move one with to_device."
    )


def as_arrays(values: Sequence[Any], function: str) -> list[Array]:
    """Arrays on one device."""
    backend = common_backend(values, function)
    return [as_array(value, function, backend) for value in values]


def as_operands(values: Sequence[Any], function: str) -> tuple[Backend, list[Any]]:
    """The device, and each value as an array there, a Python scalar or a 0-d NumPy array."""
    backend = common_backend(values, function)
    operands = []
    for value in values:
        if isinstance(value, Handle):
            if value._storage.backend is not backend and backend.symbolic:
                value = _traced_constant(value, function)
            elif type(value) is not Default.cls:
                value = as_standard(value)
        elif scalar_type(value) is None:
            plain = isinstance(value, np.generic) or (type(value) is np.ndarray and value.ndim == 0)
            if plain:
                value = np.array(value, checks.as_dtype(value.dtype, function))
            else:
                value = as_array(value, function, backend)
        operands.append(value)
    return backend, operands


def _traced_constant(x: Handle, function: str) -> NDArray:
    if x._shape:
        raise ValueError(f"{function}: a traced function works on single elements, got shape {x._shape}.")
    return to_host(x).copy()


def promoted_dtype(operands: Sequence[Any]) -> DType:
    """The common dtype of what `as_operands` gives."""
    dtype = None
    scalars = []
    for operand in operands:
        if isinstance(operand, Handle | np.ndarray):
            own = operand._dtype if isinstance(operand, Handle) else operand.dtype
            dtype = own if dtype is None or dtype is own else dtypes.promote(dtype, own)
        else:
            scalars.append(scalar_type(operand) or float)
    dtype = dtypes.bool_ if dtype is None else dtypes.CANONICAL[dtype]
    for kind in scalars:
        dtype = dtypes.promote_with_scalar(dtype, kind)
    return dtype


def assignable(value: Any, target: Handle, function: str) -> record.Operand:
    """A value to write to an array: a scalar of its dtype, or an array on its device of any shape."""
    if isinstance(value, np.integer) and KIND[target._dtype] == "i":
        value = int(value)  # So that one out of range is refused, as in NumPy.
    if isinstance(value, list | tuple | range):
        return own_host(target._storage.backend, parse_nested(value, target._dtype, function))
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
        value = np.asarray(value)  # As in NumPy, a mask or a unit is ignored.
    if not isinstance(value, Handle) and not is_numeric(value, function):
        value = _as_numpy_assigns(value, target._dtype, function)
    _, (_, operand) = as_operands((target, value), function)
    if KIND.get(getattr(operand, "dtype", target._dtype)) == "c" and KIND[target._dtype] not in "cb":
        warnings.warn(
            f"{function}: the imaginary part is dropped.", np.exceptions.ComplexWarning, stacklevel=4
        )
    if not isinstance(operand, Handle):
        return as_scalar(operand, target._dtype, function)
    return operand if operand._storage.version else record.brought_to(target._storage.backend, operand)


def _as_numpy_assigns(value: Any, dtype: DType, function: str) -> NDArray:
    """The numbers in another library's array, a date, a string or the like."""
    try:
        values = np.empty(np.shape(value), dtype)
        numpy_backend.silently(values.__setitem__, ..., value)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{function}: cannot write this {type(value).__name__} as {dtype}: {error}") from None
    return values


def check_writable(x: Handle, function: str) -> None:
    if not x._writable:
        raise ValueError(
            f"{function}: the array is read-only, being a broadcast view or a read-only import. "
            "Write to a copy: xp.asarray(x, copy=True)."
        )


def in_dtype(x: Array, dtype: DType) -> Array:
    return x if x._dtype is dtype else record.cast(x, dtype)


def working_dtype(dtype: DType) -> DType:
    """What a function of several steps computes in, so that a half result is rounded only once."""
    return dtypes.float32 if dtype in dtypes.HALVES else dtype


# What a function takes in place of an array.
OPERANDS: tuple[type[Any], ...] = (Handle, int, float, complex, np.ndarray, np.generic, list, tuple, range)


def class_of(values: Sequence[Any]) -> type[Array]:
    """The class of a result: that of the first of its operands that is ours."""
    return next((type(value) for value in values if isinstance(value, Array)), Default.cls)


def fits(value: Any, dtype: DType) -> bool:
    """False for a Python number that `as_scalar` would refuse in this dtype."""
    kind = scalar_type(value)
    if kind is None or KIND[dtype] in "cb":
        return True
    if KIND[dtype] == "f":
        return kind is not complex and (kind is not int or value.bit_length() < 1024)
    limits = np.iinfo(dtype)
    return kind is not complex and bool(limits.min <= value <= limits.max)
