"""`x[key]` and `x[key] = value`: choosing between a view and a selection."""

from __future__ import annotations

from typing import Any

from .._backends.cpu.backend import CPU
from .._backends.profiling import ACTIVE
from .._calls import operands
from .._ir.dtypes import float64
from .._runtime import record
from .._runtime.handle import Array, from_data
from .._runtime.run_now import small_values
from .._runtime.tracking import is_tracked
from .._standard import conversion
from . import advanced, tracked
from .basic import assign_to_view, basic_view, is_foreign_array


def _with_known_arrays(x: Array, keys: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([conversion.asarray(key, device=x.device) if is_foreign_array(key) else key for key in keys])


def _element(x: Array, key: Any) -> Any:
    """NumPy's 0-d view of one element of a small array, for a key of Python ints that are within bounds."""
    keys = (key,) if type(key) is int else key
    if (
        type(keys) is tuple
        and len(keys) == len(x._shape)
        and set(map(type, keys)) == {int}
        and not ACTIVE.get()
    ):
        data = small_values(x)
        if data is not None and all(-size <= each < size for each, size in zip(keys, x._shape)):
            return data[(*keys, ...)]
    return None


def get_item(x: Array, key: Any) -> Array:
    if type(key) is not slice and (element := _element(x, key)) is not None:
        return from_data(type(x), CPU, element.copy(), (), x._dtype)
    keys = key if isinstance(key, tuple) else (key,)
    selected = basic_view(x, keys)
    if selected is None:
        return (tracked.get_item if is_tracked(x) else advanced.get_item)(x, _with_known_arrays(x, keys))
    # By identity, since `==` on a key that is an array of ours would be an operation.
    return selected if selected._shape or id(...) in map(id, keys) else record.cast(selected, selected._dtype)


def set_item(x: Array, key: Any, value: Any) -> None:
    operands.check_writable(x, "assignment")
    is_plain = type(value) is float and x._dtype is float64 and not (x._storage.readers or x._storage.sharers)
    if is_plain and (element := _element(x, key)) is not None:
        element[...] = value
        return
    keys = key if isinstance(key, tuple) else (key,)
    target = basic_view(x, keys)
    if target is None:
        keys, value = _with_known_arrays(x, keys), operands.assignable(value, x, "assignment")
        (tracked if is_tracked(x, value) else advanced).set_item(x, keys, value)
        return
    assign_to_view(target, operands.assignable(value, x, "assignment"))
