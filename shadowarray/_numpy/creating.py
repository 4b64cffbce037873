"""NumPy's copies and new arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._calls import checks, operands
from .._extensions import (
    spellings,
)
from .._ir import dtypes
from .._ir.dtypes import DType
from .._ir.layout import is_c_contiguous
from .._runtime import record
from .._runtime.handle import Array, strides_of
from .._standard import (
    conversion,
    creation,
)
from .route import Route


def in_order(x: Array, dtype: DType, order: str | None, copy: bool) -> Array:
    """An array in a dtype. A copy is in C order unless `order` is "F"."""
    order = order.upper() if isinstance(order, str) else order
    if order not in ("C", "F", "A", "K", None):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', got {order!r}.")
    step = -1 if order == "F" else 1
    is_in_order = order not in ("C", "F") or is_c_contiguous(x._shape[::step], strides_of(x)[::step])
    if not copy and dtype is x._dtype and is_in_order:
        return x
    return (
        spellings.transpose(record.cast(spellings.transpose(x), dtype))
        if order == "F"
        else record.cast(x, dtype)
    )


def _created(
    create: Callable[..., Array], like: Array, shape: Any, dtype: Any = None, order: str = "C"
) -> Array:
    x = create(shape, dtype=dtype, device=like.device)
    return in_order(x, x._dtype, order, copy=False)


def _like(
    create: Callable[..., Array],
    a: Array,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Array:
    return _created(
        create, a, a.shape if shape is None else shape, a.dtype if dtype is None else dtype, order
    )


def _full_like(
    a: Array, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Any:
    if not operands.fits(fill_value, a.dtype if dtype is None else dtypes.parse(dtype)):
        return NotImplemented
    return _like(partial(creation.full, fill_value=fill_value), a, dtype, order, subok, shape)


def _asarray(like: Array, a: Any, dtype: Any = None) -> Any:
    return conversion.asarray(a, dtype=dtype, device=like.device) if isinstance(a, Array) else NotImplemented


ROUTES: dict[Any, Route] = {
    np.astype: Route(
        lambda x, dtype, /, *, copy=True: in_order(x, checks.as_dtype(dtype, "astype"), "K", copy)
    ),
    np.copy: Route(lambda a, order="K": in_order(a, a._dtype, order, copy=True)),
    np.empty_like: Route(partial(_like, creation.empty)),
    np.full_like: Route(_full_like),
    np.ones_like: Route(partial(_like, creation.ones)),
    np.zeros_like: Route(partial(_like, creation.zeros)),
}
# What `like=` reaches. These get that array first.
LIKE_ROUTES: dict[Any, Route] = {
    np.asanyarray: Route(_asarray),
    np.asarray: Route(_asarray),
    np.empty: Route(partial(_created, creation.empty)),
    np.ones: Route(partial(_created, creation.ones)),
    np.zeros: Route(partial(_created, creation.zeros)),
}
