"""New arrays and conversions, in the order that NumPy would give them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._backends.devices import backend_for
from .._calls import checks
from .._core import Handle
from .._ir.dtypes import DType
from .._numpy.route import Route
from .._runtime.handle import Array
from .._standard import conversion, creation, manipulation
from . import casts
from .adoption import our_dtype, shared
from .edge import errors_are_watched
from .order import is_c, is_fortran, named_order, restored
from .rule import Rule, Use


class Unchecked(Route):
    """A route whose function looks at the values of its own arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, None)

    def serves(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        return self.has_parameters_for(args, kwargs)


def chosen_dtype(dtype: Any, default: Any) -> DType:
    found = our_dtype(np.dtype(default if dtype is None else dtype))
    if found is None:
        raise TypeError(f"numpy: the engine has no dtype {dtype}.")
    return found


def _new(
    create: Callable[..., Array], shape: Any, dtype: DType, order: Any, like: Array | None, device: Any
) -> Any:
    if isinstance(shape, bool) or (isinstance(shape, tuple | list) and bool in map(type, shape)):
        return NotImplemented
    sizes = checks.as_integers(shape, "each size in a shape", "numpy")
    axes = named_order(order or ("C" if like is None else "K"), like, len(sizes))
    device = like.device if device is None and like is not None else device
    return restored(
        create(sizes if axes is None else tuple([sizes[k] for k in axes]), dtype=dtype, device=device), axes
    )


def _of_shape(
    create: Callable[..., Array], shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None
) -> Any:
    return _new(create, shape, chosen_dtype(dtype, float), order, None, device)


def _like(
    create: Callable[..., Array],
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    if not isinstance(a, Array):
        return NotImplemented
    return _new(create, a.shape if shape is None else shape, chosen_dtype(dtype, a.dtype), order, a, device)


def _filling(value: Any, dtype: Any) -> Callable[..., Array]:
    """`full` for a single number, which NumPy converts."""
    if not isinstance(value, int | float | complex | np.number | np.bool_):
        raise TypeError("full: the engine fills with one number.")
    element: Any = np.full((), value, dtype)[()]
    return partial(creation.full, fill_value=element)


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
    if isinstance(fill_value, Array):
        spread = manipulation.broadcast_to(
            fill_value, checks.as_integers(shape, "each size in a shape", "full")
        )
        is_usual = device is None and order in ("C", "F")
        return converted(spread, dtype, order, True) if is_usual else NotImplemented
    dtype = chosen_dtype(dtype, np.asarray(fill_value).dtype)
    return _new(_filling(fill_value, dtype), shape, dtype, order, None, device)


def _full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    if not isinstance(a, Array):
        return NotImplemented
    return _like(
        _filling(fill_value, chosen_dtype(dtype, a.dtype)), a, dtype, order, subok, shape, device=device
    )


def _is_in_order(x: Handle, order: Any) -> bool:
    letter = order.upper() if isinstance(order, str) else order
    return is_c(x) if letter == "C" else is_fortran(x) if letter == "F" else letter in ("A", "K", None)


def converted(x: Array, dtype: Any, order: Any, copy: Any, device: Any = None) -> Any:
    """`x` in a dtype and an order. `copy` is that of `numpy.array`."""
    dtype = chosen_dtype(dtype, x._dtype)
    if not (copy is None or isinstance(copy, bool)):
        return NotImplemented
    if device is not None and backend_for(device, "asarray") is not x._storage.backend:
        x, copy = conversion.asarray(x, device=device, copy=copy), None
    if not copy and dtype is x._dtype and _is_in_order(x, order):
        return x
    if copy is False or (dtype is not x._dtype and errors_are_watched()):
        return NotImplemented
    if dtype is not x._dtype and order in ("A", "a"):
        order = "K"  # NumPy's "A" makes C order only where the dtype stays.
    return casts.cast(x, dtype, named_order(order or "K", x, x.ndim))


def _array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", subok: bool = False, ndmin: int = 0
) -> Any:
    result = converted(object, dtype, order, copy) if isinstance(object, Array) else NotImplemented
    return (
        result
        if result is NotImplemented or ndmin <= result.ndim
        else result[(None,) * (ndmin - result.ndim)]
    )


def _asarray(a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None) -> Any:
    if type(a) is np.ndarray and our_dtype(a.dtype) is not None and not copy:
        backend = backend_for(device, "asarray")
        if np.asarray(a, dtype, order, copy=False) is not a or not backend.shares_host_memory:
            return NotImplemented
        return shared(a, backend)
    return converted(a, dtype, order, copy, device) if isinstance(a, Array) else NotImplemented


def _dense(order: str, a: Any, dtype: Any = None) -> Any:
    return _asarray(a, dtype, order) if getattr(a, "shape", ()) else NotImplemented


def _astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    is_usual = isinstance(x, Array) and dtype is not None
    return converted(x, dtype, "K", bool(copy) or None, device) if is_usual else NotImplemented


def _copy(a: Any, order: Any = "K", subok: bool = False) -> Any:
    return converted(a, None, order, True) if isinstance(a, Array) else NotImplemented


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.array: _array,
    np.asanyarray: _asarray,
    np.asarray: _asarray,
    np.ascontiguousarray: partial(_dense, "C"),
    np.asfortranarray: partial(_dense, "F"),
    np.astype: _astype,
    np.copy: _copy,
    np.empty: partial(_of_shape, creation.empty),
    np.empty_like: partial(_like, creation.empty),
    np.full: _full,
    np.full_like: _full_like,
    np.ones: partial(_of_shape, creation.ones),
    np.ones_like: partial(_like, creation.ones),
    np.zeros: partial(_of_shape, creation.zeros),
    np.zeros_like: partial(_like, creation.zeros),
}
RULES = {
    function: Rule(Unchecked(ours), Use.NEW, None, scalars=False) for function, ours in _FUNCTIONS.items()
}
