"""The functions of NumPy's that the flavour runs on the engine. The generic wrapper takes all others."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._calls.operands import as_arrays, common_backend
from .._core import Handle
from .._numpy.route import Route
from .._numpy.table import ROUTES
from .._runtime.record import MAX_PIECES
from .._runtime.tracking import is_tracked
from .._standard import joining, linear_algebra
from .._standard.manipulation import broadcast_arrays
from .._standard.products import are_long_vectors, has_own_way
from . import composites, creation, grids, histograms
from .rule import (
    Composite,
    Layout,
    Rule,
    Use,
    along_axis,
    always_c,
    c_from_c,
    of_kept_axes,
    of_operands,
    of_pieces,
    of_roll,
    of_tile,
)


def _shared(names: str, use: Use, layout: Layout | None, scalars: bool = True) -> dict[Any, Rule]:
    """Rules for routes that serve `Array` too."""
    return {
        getattr(np, name): Rule(ROUTES[getattr(np, name)], use, layout, scalars) for name in names.split()
    }


def _concatenate(arrays: Any, /, axis: Any = 0, *, dtype: None = None, casting: str = "same_kind") -> Any:
    if type(arrays) not in (list, tuple) or dtype is not None or casting != "same_kind":
        return NotImplemented
    # The engine would launch a kernel for each of many pieces.
    if len(arrays) > MAX_PIECES and common_backend(arrays, "concatenate") is CPU and not is_tracked(*arrays):
        return NotImplemented
    return joining.concat(arrays, axis=axis)


def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    """The table may be NumPy's."""
    return ROUTES[np.take].function(as_arrays((a, indices), "take")[0], indices, axis)


def _of_vectors(a: Any, b: Any, /) -> Any:
    """Either may be NumPy's."""
    are_arrays = all(isinstance(x, Handle) or type(x) is np.ndarray for x in (a, b))
    return linear_algebra.matmul(a, b) if are_arrays and are_long_vectors(a, b) else NotImplemented


def _product(function: Callable[..., Any]) -> Route:
    def served(a: Any, b: Any, /) -> Any:
        if common_backend((a, b), "matmul") is not CPU or is_tracked(a, b):
            return function(a, b)
        are_ours = all(isinstance(x, Handle) and x._shape for x in (a, b))
        return function(a, b) if are_ours and has_own_way(a, b) else _of_vectors(a, b)

    return Route(served, None)


def _of_product(arrays: Sequence[Handle], given: Mapping[str, Any]) -> Any:
    """The axes of a stack keep their order."""
    return c_from_c([x for x in arrays if len(x._shape) > 2 and x._storage.backend is CPU], given)


def _broadcast_arrays(*arrays: Any, subok: bool = False) -> Any:
    return tuple(broadcast_arrays(*arrays))


_WINDOWS = np.lib.stride_tricks.sliding_window_view
RULES: dict[Any, Rule | Composite] = {
    **_shared(
        "array_split broadcast_to diagonal dsplit expand_dims fliplr "
        "flipud hsplit imag matrix_transpose moveaxis ravel real reshape rollaxis rot90 split squeeze swapaxes "
        "transpose vsplit can_cast iscomplexobj isrealobj may_share_memory ndim result_type shape shares_memory size",
        Use.VIEW, None, scalars=False,
    ),
    **_shared("flip unstack", Use.VIEW, None),
    _WINDOWS: Rule(ROUTES[_WINDOWS], Use.VIEW, None),
    **_shared("amax amin max mean min nanmax nanmin prod ptp std sum var", Use.ALWAYS, of_kept_axes),
    **_shared("nanmean nanprod nanstd nansum nanvar", Use.ALWAYS, partial(of_kept_axes, copied="fc")),
    **_shared("all any", Use.LARGE, of_kept_axes),
    **_shared("count_nonzero", Use.LARGE, partial(of_kept_axes, copied="iufc")),
    **_shared("argmax argmin nanargmax nanargmin", Use.LARGE, always_c),
    **_shared("cumprod cumsum", Use.ALWAYS, along_axis),
    **_shared("nancumprod nancumsum", Use.ALWAYS, partial(along_axis, copied="fc")),
    **_shared("cumulative_prod cumulative_sum", Use.ALWAYS, c_from_c),
    np.concatenate: Rule(Route(_concatenate, None), Use.LARGE, of_pieces),
    **_shared("where", Use.LARGE, of_operands, scalars=False),
    **_shared("repeat", Use.LARGE, always_c),
    np.take: Rule(Route(_take, None), Use.LARGE, always_c),
    np.broadcast_arrays: Rule(Route(_broadcast_arrays, None), Use.VIEW, None, scalars=False),
    **_shared("diff pad take_along_axis tril triu", Use.LARGE, c_from_c),
    **_shared("roll", Use.LARGE, of_roll),
    **_shared("tile", Use.LARGE, of_tile),
    **_shared(
        "argsort bincount diag einsum median nanmedian nonzero put_along_axis searchsorted sort",
        Use.DEVICE, c_from_c,
    ),
    **_shared("tensordot", Use.DEVICE, always_c, scalars=False),
    np.dot: Rule(_product(ROUTES[np.dot].function), Use.LARGE, _of_product),
    np.matmul: Rule(_product(linear_algebra.matmul), Use.LARGE, _of_product),
    **dict.fromkeys([np.inner, np.vdot], Rule(Route(_of_vectors, None), Use.LARGE, None)),
    **composites.RULES,
    **creation.RULES,
    **grids.RULES,
    **histograms.RULES,
}  # fmt: skip
