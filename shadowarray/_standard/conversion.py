"""`asarray`: arrays from whatever people have."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._backends.base import Backend
from .._backends.devices import Device, backend_for
from .._calls import checks, imports, library, operands
from .._calls.routes import native
from .._core import State
from .._ir.dtypes import DType
from .._runtime import record
from .._runtime.handle import Array
from .._runtime.tracking import is_tracked
from .joining import stack_nested


@native("convert")
def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: Device | str | None = None, copy: bool | None = None
) -> Array:
    """Convert to an array, sharing memory where that is possible.

    Parameters
    ----------
    obj
        An array of ours, NumPy's or PyTorch's, a buffer, anything with `__array__` or `__dlpack__`, a
        scalar, or nested sequences of these.
    dtype, device
        By default those of `obj`. Host data goes to the default device.
    copy
        True always copies. False never does, and raises `ValueError` if it would have to.

    Notes
    -----
    While another library can still write the memory, operations on it run at once. Pass `copy=True`, drop
    your own reference, or use `assume_unchanged` to let them fuse.

    Examples
    --------
    >>> xp.asarray([[1, 2], [3, 4]], dtype=xp.float32).shape
    (2, 2)
    """
    wanted = None if dtype is None else checks.as_dtype(dtype, "asarray")
    if isinstance(obj, Array):
        backend = obj._storage.backend if device is None else backend_for(device, "asarray")
        return converted(operands.as_standard(obj), wanted, backend, copy, "asarray")
    if isinstance(obj, int | float | complex | list | tuple | range | np.generic):
        if copy is False:
            raise ValueError(f"asarray: a {type(obj).__name__} must be copied. Leave out copy=False.")
        backend = _backend_inside(obj) if device is None else backend_for(device, "asarray")
        if State.tapes and isinstance(obj, list | tuple) and _holds_tracked(obj):
            return converted(stack_nested(obj, "asarray"), wanted, backend, None, "asarray")
        if wanted is not None and operands.scalar_type(obj):
            return operands.own_host(backend, operands.as_scalar(obj, wanted, "asarray").copy())
        return operands.own_host(backend, operands.parse_nested(obj, wanted, "asarray"))
    if not isinstance(obj, np.ndarray):
        if imports.prefers_dlpack(obj):
            imported = imports.from_dlpack(obj, device=device, copy=False if copy is False else None)
            return asarray(imported, dtype=wanted, device=device, copy=copy)
        obj = _through_numpy(obj, copy)
    backend = backend_for(device, "asarray")
    converts = wanted is not None and wanted is not checks.as_dtype(obj.dtype, "asarray")
    imported = operands.from_host(backend, obj, "asarray", copy=None if converts and copy else copy)
    return converted(imported, wanted, backend, copy, "asarray") if converts else imported


def _holds_tracked(values: Any, depth: int = checks.MAX_AXES) -> bool:
    if isinstance(values, list | tuple):
        return depth > 0 and any(_holds_tracked(each, depth - 1) for each in values)
    return is_tracked(values)


def _backend_inside(values: Any) -> Backend:
    """The device of the first element of nested sequences, if that is an array, or else the default."""
    for _ in range(checks.MAX_AXES):
        if not (isinstance(values, list | tuple) and values):
            break
        values = values[0]
    return operands.common_backend([values], "asarray")


def _through_numpy(obj: Any, copy: bool | None) -> Any:
    try:
        return np.asanyarray(
            memoryview(obj) if isinstance(obj, bytes) else obj, copy=copy is not False and None
        )
    except ValueError as error:
        raise ValueError(f"asarray: cannot convert this {type(obj).__name__}: {error}") from None


def converted(x: Array, dtype: DType | None, backend: Backend, copy: bool | None, function: str) -> Array:
    """An array in another dtype or on another device, or `x` itself if that serves and `copy` allows."""
    # A movable array is on its GPU already, but a copy that is asked for stays there.
    own, casts = x._storage.backend, dtype is not None and dtype is not x._dtype
    moves = backend is not own and (backend.name != own.name or bool(copy) or own.symbolic)
    if copy is False and (moves or casts):
        change = f"Moving to {backend.name}" if moves else f"Converting {x._dtype} to {dtype}"
        raise ValueError(f"{function}: {change} takes a copy. Leave out copy=False.")
    if moves:
        source, x = x, operands.from_host(backend, operands.inspected(x), function, copy=True)
        library.note(function, (source,), x, "to_device", source._storage.backend)
    return record.cast(x, dtype or x._dtype) if casts or (copy and not moves) else x
