"""NumPy's reductions and scans."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from ..._calls import checks, operands
from ..._calls.operands import in_dtype
from ..._calls.outputs import delivered
from ..._ir import dtypes, reducers
from ..._ir.dtypes import KIND
from ..._ir.op import OPS, Op
from ..._runtime import record
from ..._runtime.handle import Array
from ..._standard import creation, elementwise, searching, statistics
from ..entry import Entry, Trait, Use
from ..layouts import Layout, along_axis, always_c, c_from_c, of_copy, of_kept_axes, of_stacks
from . import medians, nan_reductions, reductions, spellings
from .arranging import rearranged

_REAL = "biuf"


def _floating(a: Array, dtype: Any, out: Any) -> Any:
    """The dtype to average in, or None where NumPy would truncate or drop imaginary parts on the way."""
    found = reductions.accumulated_dtype(a, dtype, out, "mean")
    found = dtypes.parse(found or (a.dtype if KIND[a.dtype] in "fc" else dtypes.float64))
    kinds = "c" if KIND[a.dtype] == "c" else "fc"
    return (
        dtypes.CANONICAL[found] if KIND[found] in kinds and (out is None or KIND[out.dtype] in "fc") else None
    )


def _mean(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    if (dtype := _floating(a, dtype, out)) is None:
        return NotImplemented
    if (present := reductions.mask_of(a, where, "mean")) is None:
        mean = statistics.mean(
            a if KIND[a.dtype] in "biu" and dtype is dtypes.float64 else in_dtype(a, dtype),
            axis=axis,
            keepdims=keepdims,
        )
    else:
        mean = in_dtype(
            reductions.mean_of(reductions.averaged(a, dtype, "mean")[0], present, axis, keepdims), dtype
        )
    return delivered(mean, out, "mean")


def _spread(
    function: str,
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float = 0,
) -> Any:
    ddof, wide = reductions.one_correction(ddof, correction, function), _floating(a, dtype, out)
    # With no degrees of freedom NumPy gives inf, and the standard NaN.
    is_free = statistics.count_along(a, statistics.reduced_axes(a, axis, function)) > ddof
    if wide is None or not is_free or (dtype is not None and KIND[wide] == "c"):
        return NotImplemented
    if mean is not None and dtype is None:
        wide = dtypes.promote(wide, operands.promoted_dtype(operands.as_operands((a, mean), function)[1]))
    present = reductions.mask_of(a, where, function)
    if present is None and mean is None:
        x = a if dtype is out is None else in_dtype(a, dtypes.promote(a.dtype, wide))
        spread = getattr(statistics, function)(x, axis=axis, correction=ddof, keepdims=keepdims)
    else:
        present = creation.ones_like(a, dtype=dtypes.bool_) if present is None else present
        spread = reductions.variance_of(
            reductions.averaged(a, wide, function)[0], present, axis, ddof, keepdims, mean, 0
        )
        spread = elementwise.sqrt(spread) if function == "std" else spread
    return delivered(in_dtype(spread, dtypes.COMPONENT.get(wide, wide)), out, function)


def _nan_spread(function: str) -> Callable[..., Any]:
    """Where there can be no NaN, NumPy's is plain `var` or `std`, which differs with no degrees of freedom left."""
    skipping = getattr(nan_reductions, f"nan{function}")

    @wraps(skipping)
    def spread(a: Array, *args: Any, **kwargs: Any) -> Any:
        return (skipping if KIND[a.dtype] in "fc" else partial(_spread, function))(a, *args, **kwargs)

    return spread


def _median(
    find: Callable[..., Array],
    a: Array,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    axes = statistics.reduced_axes(a, axis, find.__name__)
    if out is not None and out.shape != statistics.reduced_shape(a.shape, axes, bool(keepdims)):
        return NotImplemented  # NumPy broadcasts in some cases.
    return find(a, axis, out, overwrite_input, keepdims)


def _position(
    find: Callable[..., Array], a: Array, axis: Any = None, out: Any = None, *, keepdims: bool = False
) -> Array:
    return delivered(find(a, axis=axis, keepdims=keepdims), out, find.__name__)


def _range(a: Array, axis: Any = None, out: Any = None, keepdims: bool = False) -> Array:
    greatest, least = (each(a, axis=axis, keepdims=keepdims) for each in (statistics.max, statistics.min))
    return delivered(greatest - least, out, "ptp")


def _cumulative(
    scan: Callable[..., Array],
    x: Array,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    if isinstance(axis, tuple):
        return NotImplemented
    dtype = reductions.accumulated_dtype(x, dtype, out, scan.__name__)
    return delivered(scan(x, axis=axis, dtype=dtype, include_initial=include_initial), out, scan.__name__)


class _Along(Entry):
    """A function of an array, an axis and perhaps a dtype and `out`, whose results lie in `result_kinds`."""

    def __init__(
        self,
        function: Callable[..., Any],
        layout: Layout = of_kept_axes,
        traits: Trait = Trait.NONE,
        kinds: str = "biufc",
        result_kinds: str = "biufc",
        use: Use = Use.ALWAYS,
    ) -> None:
        # Without a template, the core tries whether it is a single operation.
        native = None if Trait.TEMPLATE in traits or use is Use.DEVICE else ("with_options", None)
        traits |= Trait.ROUNDS if use is Use.ALWAYS and kinds == "biufc" else Trait.NONE
        super().__init__(function, use, layout, traits, kinds=kinds, native=native)
        self.result_kinds = result_kinds

    def serves(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        if not super().serves(args, kwargs):
            return False
        if len(args) == 1 and not kwargs:
            return True
        given = self.by_name(args, kwargs)
        x, dtype, out = given[self._parameters[0][0]], given.get("dtype"), given.get("out")
        chosen = out.dtype if dtype is None and out is not None else dtype
        if chosen is not None and KIND[dtypes.parse(chosen)] not in self.result_kinds:
            return False
        # NumPy wraps a float that an integer `dtype` cannot hold, and may fill a larger `out` from no elements.
        wraps_floats = dtype is not None and KIND[x.dtype] == "f" and KIND[dtypes.parse(dtype)] in "iu"
        if wraps_floats or (out is not None and not x.size):
            return False
        # NumPy warns of imaginary parts that it drops, and lets a 0-d array have an axis or fill a larger `out`.
        drops = (
            dtype is not None
            and KIND[x.dtype] == "c"
            and self.result_kinds == "fc"
            and dtypes.parse(dtype).kind != "c"
        )
        return not drops and (x.ndim > 0 or (given.get("axis") is None and not getattr(out, "ndim", 0)))


def _trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    diagonal = rearranged(np.diagonal, a, offset, axis1, axis2)
    return diagonal if diagonal is NotImplemented else reductions.sum(diagonal, -1, dtype, out)


def _accumulate(ufunc: np.ufunc, op: Op, array: Array, axis: int = 0) -> Any:
    x = in_dtype(array, dtypes.bool_) if ufunc.__name__.startswith("logical") else array
    if not x.ndim or x.dtype not in op.signatures:
        return NotImplemented
    low, high = (-np.inf, np.inf) if KIND[x.dtype] == "f" else (0, 1)
    low, high = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if KIND[x.dtype] in "iu" else (low, high)
    all_bits = -1 if KIND[x.dtype] == "i" else high
    identities: dict[Any, Any] = {
        np.maximum: low,
        np.minimum: high,
        np.bitwise_and: all_bits,
        np.logical_and: 1,
    }
    identity = identities.get(ufunc, 0)
    return record.scan(
        reducers.running(ufunc, op, x.dtype, identity), x, checks.as_axis(axis, x.ndim, "accumulate")
    )


def _count(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return searching.count_nonzero(a, axis=axis, keepdims=keepdims)


_LOGICAL = np.logical_and, np.logical_or, np.logical_xor
_EXACT, _TEMPLATE = Trait.EXACT_ON_INTEGERS, Trait.TEMPLATE | Trait.ANY_LENGTH
# NumPy replaces the NaNs in a copy.
_OF_COPY, _ALONG_COPY = partial(of_kept_axes, copied="fc"), partial(along_axis, copied="fc")
_extreme = partial(_Along, traits=_EXACT, kinds=_REAL)
_index = partial(_Along, layout=always_c, kinds=_REAL, result_kinds="i", use=Use.LARGE)
_scan = partial(_Along, result_kinds="iufc")
ENTRIES: dict[Any, Entry] = {
    **{
        ufunc.accumulate: Entry(
            partial(_accumulate, ufunc, OPS[ufunc.__name__]), Use.DEVICE, of_copy, kinds=_REAL
        )
        for ufunc in (np.maximum, np.minimum, np.bitwise_and, np.bitwise_or, np.bitwise_xor, *_LOGICAL)
    },
    np.all: _Along(reductions.all, use=Use.LARGE),
    np.any: _Along(reductions.any, use=Use.LARGE),
    np.argmax: _index(partial(_position, searching.argmax)),
    np.argmin: _index(partial(_position, searching.argmin)),
    np.count_nonzero: _Along(_count, partial(of_kept_axes, copied="iufc"), use=Use.LARGE),
    np.cumprod: _scan(spellings.cumprod, along_axis, _EXACT),
    np.cumsum: _scan(spellings.cumsum, along_axis, _EXACT),
    np.cumulative_prod: _scan(partial(_cumulative, statistics.cumulative_prod), c_from_c, _TEMPLATE),
    np.cumulative_sum: _scan(partial(_cumulative, statistics.cumulative_sum), c_from_c, _TEMPLATE),
    **dict.fromkeys([np.max, np.amax], _extreme(partial(reductions.extreme, "max"))),
    **dict.fromkeys([np.min, np.amin], _extreme(partial(reductions.extreme, "min"))),
    np.mean: _Along(_mean),
    np.median: _Along(partial(_median, medians.median), c_from_c, kinds=_REAL, use=Use.DEVICE),
    np.nanargmax: _index(nan_reductions.nanargmax),
    np.nanargmin: _index(nan_reductions.nanargmin),
    np.nancumprod: _scan(nan_reductions.nancumprod, _ALONG_COPY, _TEMPLATE),
    np.nancumsum: _scan(nan_reductions.nancumsum, _ALONG_COPY, _TEMPLATE),
    np.nanmax: _extreme(nan_reductions.nanmax, traits=_TEMPLATE),
    np.nanmean: _Along(nan_reductions.nanmean, _OF_COPY, _TEMPLATE, result_kinds="fc"),
    np.nanmedian: _Along(partial(_median, medians.nanmedian), c_from_c, kinds=_REAL, use=Use.DEVICE),
    np.nanmin: _extreme(nan_reductions.nanmin, traits=_TEMPLATE),
    np.nanprod: _Along(nan_reductions.nanprod, _OF_COPY, _TEMPLATE),
    np.nanstd: _Along(_nan_spread("std"), _OF_COPY, _TEMPLATE, result_kinds="fc"),
    np.nansum: _Along(nan_reductions.nansum, _OF_COPY, _TEMPLATE),
    np.nanvar: _Along(_nan_spread("var"), _OF_COPY, _TEMPLATE, result_kinds="fc"),
    np.prod: _Along(reductions.prod, traits=_EXACT),
    np.ptp: _Along(_range, traits=_EXACT | _TEMPLATE, kinds="iuf"),
    np.std: _Along(partial(_spread, "std")),
    np.sum: _Along(reductions.sum, traits=_EXACT),
    np.trace: _Along(_trace, of_stacks, use=Use.DEVICE),
    np.var: _Along(partial(_spread, "var")),
}
