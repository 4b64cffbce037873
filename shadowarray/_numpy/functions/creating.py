"""New arrays and conversions, in the order that NumPy would give them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._backends.devices import backend_for
from ..._calls import checks
from ..._core import Handle, State
from ..._ir import dtypes
from ..._ir.dtypes import DType
from ..._runtime.handle import Array
from ..._runtime.placement import is_remote
from ..._runtime.tracking import is_tracked
from ..._standard import conversion, creation, joining, manipulation
from ..entry import Entry, Trait, Use
from ..nesting import leaves
from ..order import is_c, is_fortran, restored
from ..ownership import our_dtype, owned, shared
from ..policy import STANDARD, as_class, policy_of


def chosen_dtype(dtype: Any, default: Any) -> DType | None:
    return our_dtype(dtypes.parse(default if dtype is None else dtype))


def _new(
    create: Callable[..., Array], shape: Any, dtype: DType | None, order: Any, like: Array | None, device: Any
) -> Any:
    if (
        dtype is None
        or isinstance(shape, bool)
        or (isinstance(shape, tuple | list) and bool in map(type, shape))
    ):
        return NotImplemented
    sizes = checks.as_integers(shape, "each size in a shape", "numpy")
    axes = policy_of(like).order(order or ("C" if like is None else "K"), like, len(sizes))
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


def _filled(shape: Any, value: Any, dtype: DType | None, order: Any, like: Array | None, device: Any) -> Any:
    """`full` for a single number, which NumPy converts."""
    if dtype is None or not isinstance(value, int | float | complex | np.number | np.bool_):
        return NotImplemented
    element: Any = np.full((), value, dtype)[()]
    return _new(partial(creation.full, fill_value=element), shape, dtype, order, like, device)


def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
    if not isinstance(fill_value, Array):
        return _filled(
            shape, fill_value, chosen_dtype(dtype, np.asarray(fill_value).dtype), order, None, device
        )
    spread = manipulation.broadcast_to(fill_value, checks.as_integers(shape, "each size in a shape", "full"))
    is_usual = device is None and order in ("C", "F")
    return converted(as_class(type(fill_value), spread), dtype, order, True) if is_usual else NotImplemented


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
    return _filled(
        a.shape if shape is None else shape, fill_value, chosen_dtype(dtype, a.dtype), order, a, device
    )


def _eye(
    N: Any, M: Any = None, k: Any = 0, dtype: Any = float, order: Any = "C", *, device: Any = None
) -> Any:
    dtype = chosen_dtype(dtype, float)
    return (
        NotImplemented
        if dtype is None or order != "C"
        else creation.eye(N, M, k=k, dtype=dtype, device=device)
    )


def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    ones = _of_shape(creation.ones, (N, N if M is None else M), dtype)
    return ones if ones is NotImplemented else creation.tril(ones, k=k)


def _is_in_order(x: Handle, order: Any) -> bool:
    letter = order.upper() if isinstance(order, str) else order
    return is_c(x) if letter == "C" else is_fortran(x) if letter == "F" else letter in ("A", "K", None)


def converted(x: Array, dtype: Any, order: Any, copy: Any, device: Any = None) -> Any:
    """`x` in a dtype and an order. `copy` is that of `numpy.array`."""
    dtype, policy = chosen_dtype(dtype, x._dtype), policy_of(x)
    if dtype is None or not (copy is None or isinstance(copy, bool)):
        return NotImplemented
    if device is not None and backend_for(device, "asarray").name != x._storage.backend.name:
        x, copy = conversion.asarray(x, device=device, copy=copy), None
    if not copy and dtype is x._dtype and _is_in_order(x, order):
        return x
    if copy is False or (dtype is not x._dtype and policy.watches_errors()):
        return NotImplemented
    if dtype is not x._dtype and order in ("A", "a"):
        order = "K"  # NumPy's "A" makes C order only where the dtype stays.
    return policy.cast(x, dtype, policy.order(order or "K", x, x.ndim))


def _of_pieces(value: Any) -> Any:
    """Nested lists as one array, if NumPy would lose a gradient through their elements, or fetch them from a GPU."""
    if type(value) not in (list, tuple) or not value:
        return value
    if State.tapes and (tracked := [*filter(is_tracked, leaves(value))]):
        return as_class(type(tracked[0]), joining.stack_nested(value, "array"))
    are_remote = all(isinstance(x, Array) and x._shape and is_remote(x) for x in value)
    return (
        as_class(type(value[0]), joining.stack(value))
        if are_remote and len({x.shape for x in value}) == 1
        else value
    )


def _array(
    object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", subok: bool = False, ndmin: int = 0
) -> Any:
    object = _of_pieces(object)
    result = converted(object, dtype, order, copy) if isinstance(object, Array) else NotImplemented
    return (
        result
        if result is NotImplemented or ndmin <= result.ndim
        else result[(None,) * (ndmin - result.ndim)]
    )


def _asarray(a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None) -> Any:
    # As in NumPy, its own array is returned as it is, unless a device is named.
    if type(a) is np.ndarray and device is not None and our_dtype(a.dtype) is not None and not copy:
        backend = backend_for(device, "asarray")
        if np.asarray(a, dtype, order, copy=False) is not a:
            return NotImplemented
        if backend.shares_host_memory:
            return shared(STANDARD.cls, a, backend)
        return NotImplemented if copy is False else owned(STANDARD.cls, backend, a, dtypes.CANONICAL[a.dtype])
    a = _of_pieces(a)
    return converted(a, dtype, order, copy, device) if isinstance(a, Array) else NotImplemented


def _dense(order: str, a: Any, dtype: Any = None) -> Any:
    return _asarray(a, dtype, order) if getattr(a, "shape", ()) else NotImplemented


def _astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    is_usual = isinstance(x, Array) and dtype is not None
    return converted(x, dtype, "K", bool(copy) or None, device) if is_usual else NotImplemented


def _copy(a: Any, order: Any = "K", subok: bool = False) -> Any:
    return converted(a, None, order, True) if isinstance(a, Array) else NotImplemented


def _entry(
    function: Callable[..., Any], kind: str = "", detail: object = None, traits: Trait = Trait.NONE
) -> Entry:
    traits |= Trait.UNCHECKED | Trait.NO_SCALARS
    return Entry(function, Use.NEW, None, traits, native=(kind, detail) if kind else None)


ENTRIES: dict[Any, Entry] = {
    np.array: _entry(_array, "convert", traits=Trait.JOINS),
    np.asanyarray: _entry(_asarray, "convert", traits=Trait.JOINS),
    np.asarray: _entry(_asarray, "convert", traits=Trait.JOINS),
    np.ascontiguousarray: _entry(partial(_dense, "C")),
    np.asfortranarray: _entry(partial(_dense, "F")),
    np.astype: _entry(_astype, "with_options"),
    np.copy: _entry(_copy, "with_options"),
    np.empty: _entry(partial(_of_shape, creation.empty), "new_array"),
    np.empty_like: _entry(partial(_like, creation.empty), "new_like"),
    np.full: _entry(_full, "new_array", ...),
    np.full_like: _entry(_full_like, "new_like", ...),
    np.ones: _entry(partial(_of_shape, creation.ones), "new_array", 1),
    np.ones_like: _entry(partial(_like, creation.ones), "new_like", 1),
    np.zeros: _entry(partial(_of_shape, creation.zeros), "new_array", 0),
    np.zeros_like: _entry(partial(_like, creation.zeros), "new_like", 0),
    np.eye: Entry(_eye, Use.DEVICE, None, Trait.UNCHECKED),
    np.identity: Entry(lambda n, dtype=None: _eye(n, dtype=dtype), Use.DEVICE, None, Trait.UNCHECKED),
    np.tri: Entry(_tri, Use.DEVICE, None, Trait.UNCHECKED),
}
