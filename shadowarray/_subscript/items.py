"""`x[key]` and `x[key] = value`: choosing between a view and a selection."""

from __future__ import annotations

from typing import Any

from .._calls import operands
from .._runtime import record
from .._runtime.handle import Array
from .._runtime.tracking import is_tracked
from .._standard import conversion
from . import advanced, tracked
from .basic import assign_to_view, basic_view, is_foreign_array


def _with_known_arrays(x: Array, keys: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([conversion.asarray(key, device=x.device) if is_foreign_array(key) else key for key in keys])


def get_item(x: Array, key: Any) -> Array:
    keys = key if isinstance(key, tuple) else (key,)
    selected = basic_view(x, keys)
    if selected is None:
        return (tracked.get_item if is_tracked(x) else advanced.get_item)(x, _with_known_arrays(x, keys))
    # By identity, since `==` on a key that is an array of ours would be an operation.
    return selected if selected._shape or id(...) in map(id, keys) else record.cast(selected, selected._dtype)


def set_item(x: Array, key: Any, value: Any) -> None:
    operands.check_writable(x, "assignment")
    keys = key if isinstance(key, tuple) else (key,)
    target = basic_view(x, keys)
    if target is None:
        keys, value = _with_known_arrays(x, keys), operands.assignable(value, x, "assignment")
        (tracked if is_tracked(x, value) else advanced).set_item(x, keys, value)
        return
    assign_to_view(target, operands.assignable(value, x, "assignment"))
