"""A ufunc or an operator on the engine: NumPy picks the loop, and the result takes its operands' order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._calls import checks, dispatch, operands, outputs
from .._core import Handle
from .._ir import dtypes
from .._ir.dtypes import CANONICAL, DType
from .._runtime import record, writes
from .._runtime.sharing import Unchanged
from .adoption import our_dtype
from .edge import REFUSALS, entered, errors_are_watched, is_traced, left
from .order import operands_order, permuted, restored

_WEAK = (int, float, complex)
_SCALARS: dict[type, DType] = {bool: dtypes.bool_}
dtypes.for_each(lambda dtype: _SCALARS.setdefault(dtype.type, dtype))


def is_data(value: Any) -> bool:
    """Whether the engine reads a value as NumPy does: an array, a number, or nested lists of those."""
    kind = type(value)
    if kind in _WEAK or kind in _SCALARS or isinstance(value, Handle):
        return True
    if kind is np.ndarray:
        return our_dtype(value.dtype) is not None
    return kind in (list, tuple) and operands.is_numeric(value, "numpy")


# Typed, since `float` equals a dtype.
@lru_cache(maxsize=4096, typed=True)
def _loop(ufunc: np.ufunc, wanted: DType | None, *kinds: Any) -> tuple[DType, ...] | None:
    """The dtypes of the operands and results in NumPy's loop, if we have them all."""
    signature = (None,) * ufunc.nin + (wanted,) * ufunc.nout
    found = ufunc.resolve_dtypes(kinds + (None,) * ufunc.nout, signature=signature)
    return tuple([CANONICAL[each] for each in found]) if all(each in CANONICAL for each in found) else None


def _operands(inputs: Sequence[Any], name: str) -> list[Any]:
    """Each as an `Array`, or as the scalar that it is."""
    values = [entered(x) if isinstance(x, Handle) else x for x in inputs]
    for at, value in enumerate(values):
        if type(value) in (np.ndarray, list, tuple):
            values[at] = operands.as_array(value, name, operands.common_backend(inputs, name))
    return values


def _computed(ufunc: np.ufunc, function: Callable[..., Any], values: list[Any], wanted: DType | None) -> Any:
    kinds: Any = tuple(
        [x._dtype if isinstance(x, Handle) else _SCALARS.get(type(x), type(x)) for x in values]
    )
    loop = _loop(ufunc, wanted, *kinds)
    if loop is None:
        return NotImplemented
    for at, (x, kind, dtype) in enumerate(zip(values, kinds, loop)):
        if isinstance(x, Handle):
            values[at] = x if kind is dtype else record.cast(x, dtype)
        elif wanted is not None or (kind is not dtype and type(x) not in _WEAK):
            values[at] = operands.as_scalar(x, dtype, ufunc.__name__)[()]
    result = function(*values)
    first = result[0] if type(result) is tuple else result
    return result if isinstance(first, Handle) and first._dtype is loop[ufunc.nin] else NotImplemented


def applied(
    ufunc: np.ufunc,
    function: Callable[..., Any],
    inputs: Sequence[Any],
    out: Handle | None = None,
    where: Any = True,
    dtype: DType | None = None,
) -> Any:
    """The flavour's result for operands that pass `is_data`, or `NotImplemented` if the call is NumPy's."""
    if errors_are_watched():
        return NotImplemented
    try:
        with Unchanged():
            values = _operands(inputs, ufunc.__name__)
            if out is not None:
                return _written(ufunc, _computed(ufunc, function, values, dtype), out, where, inputs)
            if (order := operands_order(values)) is None:
                return left(_computed(ufunc, function, values, dtype))
            values = [permuted(x, order) if isinstance(x, Handle) else x for x in values]
            result = _computed(ufunc, function, values, dtype)
            del values
            if type(result) is tuple:
                return tuple([left(restored(each, order)) for each in result])
            return result if result is NotImplemented else left(restored(result, order))
    except REFUSALS:
        if is_traced(inputs):
            raise
        return NotImplemented


def _written(ufunc: np.ufunc, result: Any, out: Handle, where: Any, held: Sequence[Any]) -> Any:
    if result is NotImplemented:
        return result
    if out._storage.backend.symbolic:
        return left(result)
    target, name = entered(out), ufunc.__name__
    operands.check_writable(target, name)
    operands.common_backend((result, target), name)
    outputs.check_fits(result._shape, result._dtype, target, name)
    if where is True:
        writes.assign(target, result, given_up=True, held=held)
        return out
    (mask,) = _operands((where, out), name)[:1]
    if getattr(mask, "_dtype", None) is not dtypes.bool_ or target._storage.is_shared():
        return NotImplemented
    checks.check_broadcasts_to(mask._shape, target._shape, name)
    dispatch.write_where(target, mask, result)
    return out
