"""NumPy's arithmetic that is no ufunc, its products, and its sorting and searching."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._calls import dispatch, operands, outputs
from ..._calls.operands import in_dtype
from ..._ir.dtypes import KIND
from ..._runtime.handle import Array
from ..._standard import elementwise, joining, linear_algebra, manipulation, searching, sorting, utility
from ..._standard.products import are_long_vectors, has_own_way
from ..entry import Entry, Trait, Use
from ..layouts import always_c, c_from_c, c_unless_fortran, of_copy, of_operands, of_stacks
from . import contraction, positions

_NO_BOUND = object()
# The greatest power of ten that a float64 holds exactly.
_MOST_DECIMALS = 22


def _round(a: Array, decimals: int = 0) -> Any:
    if type(decimals) is not int or abs(decimals) > (_MOST_DECIMALS if KIND[a.dtype] == "f" else 0):
        return NotImplemented
    rint, scale = elementwise.round, 10.0 ** abs(decimals)
    return rint(a) if not decimals else rint(a * scale) / scale if decimals > 0 else rint(a / scale) * scale


def _of_rounding(arrays: Sequence[Any], given: Mapping[str, Any]) -> Any:
    return (c_unless_fortran if given.get("decimals") else of_operands)(arrays, given)


def _clip(
    a: Array,
    a_min: Any = _NO_BOUND,
    a_max: Any = _NO_BOUND,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    """Unlike the standard's, NumPy's result has the dtype that all three promote to."""
    if a_min is a_max is _NO_BOUND:
        a_min, a_max = min, max
    elif a_min is _NO_BOUND or a_max is _NO_BOUND or min is not None or max is not None:
        return NotImplemented
    _, (_, *bounds) = operands.as_operands([a, *(b for b in (a_min, a_max) if b is not None)], "clip")
    dtype = operands.promoted_dtype([a, *bounds])
    if (
        KIND[dtype] not in "iuf"
        or isinstance(out, np.ndarray)
        or not all(operands.fits(b, dtype) for b in bounds)
    ):
        return NotImplemented
    a = in_dtype(a, dtype)
    if KIND[dtype] == "f" and sum(not isinstance(b, Array) and b == b for b in bounds) == 2:
        # Between two numbers NumPy keeps the sign of a zero.
        raised = searching.where(a < a_min, a_min, a)
        clipped = searching.where(raised > a_max, a_max, raised)
    else:
        clipped = elementwise.clip(a, a_min, a_max)
    if out is None:
        return clipped
    outputs.check_out(out, "clip")
    outputs.check_fits(clipped.shape, dtype, out, "clip")
    return outputs.written(clipped, out)


def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return _nonzero(condition)
    if len(choices) != 2:
        return NotImplemented
    _, (_, *values) = operands.as_operands((condition, *choices), "where")
    dtype = operands.promoted_dtype(values)
    return (
        dispatch.where(condition, *values)
        if all(operands.fits(each, dtype) for each in values)
        else NotImplemented
    )


def _diff(a: Array, n: int = 1, axis: int = -1, prepend: Any = _NO_BOUND, append: Any = _NO_BOUND) -> Any:
    if n == 0:
        return NotImplemented
    before, after = (None if each is _NO_BOUND else each for each in (prepend, append))
    return utility.diff(a, n=n, axis=axis, prepend=before, append=after)


def _of_differences(arrays: Sequence[Any], given: Mapping[str, Any]) -> Any:
    return (c_from_c if given.keys() & {"prepend", "append"} else of_operands)(arrays, given)


def _dot(a: Any, b: Any) -> Any:
    a, b = operands.as_arrays((a, b), "dot")
    if not a.ndim or not b.ndim:
        return a * b
    if b.ndim <= 2:
        return linear_algebra.matmul(a, b)
    return linear_algebra.tensordot(a, b, axes=([a.ndim - 1], [b.ndim - 2]))


def _inner(a: Any, b: Any, /) -> Any:
    a, b = operands.as_arrays((a, b), "inner")
    return _dot(a, b if b.ndim < 2 or not a.ndim else b.mT)


def _vdot(a: Any, b: Any, /) -> Any:
    a, b = (manipulation.reshape(x, (-1,)) for x in operands.as_arrays((a, b), "vdot"))
    return linear_algebra.matmul(elementwise.conj(a) if KIND[a.dtype] == "c" else a, b)


def _are_long_vectors(a: Any, b: Any) -> bool:
    """Either may be NumPy's."""
    return all(isinstance(x, Array | np.ndarray) for x in (a, b)) and are_long_vectors(a, b)


def _has_own_product(a: Any, b: Any) -> bool:
    return (
        all(isinstance(x, Array) and x._shape for x in (a, b)) and has_own_way(a, b)
    ) or _are_long_vectors(a, b)


def _has_own_dot(a: Any, b: Any) -> bool:
    return _has_own_product(a, b) and max(a.ndim, b.ndim) <= 2


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    # To NumPy, a negative count is none.
    return linear_algebra.tensordot(a, b, axes=max(axes, 0) if isinstance(axes, int) else axes)


def _outer(a: Any, b: Any) -> Array:
    a, b = operands.as_arrays((a, b), "outer")
    return elementwise.multiply(manipulation.reshape(a, (a.size, 1)), manipulation.reshape(b, (b.size,)))


def _kron(a: Any, b: Any) -> Array:
    a, b = operands.as_arrays((a, b), "kron")
    ndim = max(a.ndim, b.ndim)
    sizes = list(zip(*[(1,) * (ndim - x.ndim) + x.shape for x in (a, b)]))
    a = manipulation.reshape(a, tuple([each for size, _ in sizes for each in (size, 1)]))
    b = manipulation.reshape(b, tuple([each for _, size in sizes for each in (1, size)]))
    return manipulation.reshape(a * b, tuple([first * second for first, second in sizes]))


def _einsum(
    *options: Any,
    out: Any = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = True,
) -> Any:
    arrays = options[1:] if isinstance(options[0], str) else options[: len(options) // 2 * 2 : 2]
    if not all(operands.is_numeric(each, "einsum") for each in arrays):
        return NotImplemented
    return contraction.einsum(*options, out=out, dtype=dtype, order=order, casting=casting, optimize=optimize)


def _sorted(
    function: Callable[..., Array],
    a: Array,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool | None = None,
) -> Any:
    kinds = ["stable", "quicksort", "heapsort", "mergesort"] if stable is descending is None else []
    if not a.ndim or kind not in (None, *kinds):
        return NotImplemented
    if not descending or KIND[a.dtype] not in "fc":
        return function(a, axis=axis, descending=bool(descending))
    # The NaNs stay last.
    return -function(-a, axis=axis) if function is sorting.sort else function(-a, axis=axis)


def _nonzero(a: Array) -> Any:
    """As in NumPy, the results are the columns of one array."""
    found = searching.nonzero(a)
    return found if len(found) == 1 else manipulation.unstack(joining.stack(found, axis=1), axis=1)


def _argwhere(a: Array) -> Any:
    return joining.stack(searching.nonzero(a), axis=1) if a.ndim else NotImplemented


_on_device = partial(Entry, use=Use.DEVICE)
_product = partial(Entry, use=Use.LARGE, kinds=None)
_TEMPLATE = Trait.TEMPLATE | Trait.ANY_LENGTH
ENTRIES: dict[Any, Entry] = {
    np.clip: Entry(_clip, Use.ALWAYS, of_operands, _TEMPLATE),
    np.diff: Entry(_diff, Use.LARGE, _of_differences, _TEMPLATE),
    np.kron: Entry(_kron, Use.ALWAYS, always_c, _TEMPLATE, kinds=None),
    np.outer: Entry(_outer, Use.ALWAYS, always_c, _TEMPLATE, kinds=None),
    **dict.fromkeys([np.round, np.around], Entry(_round, Use.LARGE, _of_rounding, _TEMPLATE, kinds="iufc")),
    np.where: Entry(
        _where, Use.LARGE, of_operands, Trait.NO_SCALARS, kinds=None, native=("elementwise", None)
    ),
    np.dot: _product(_dot, layout=always_c, pays=_has_own_dot, native=("dot", np.matmul)),
    np.inner: _product(_inner, layout=always_c, pays=_are_long_vectors, native=("of_vectors", None)),
    np.matmul: _product(
        linear_algebra.matmul, layout=of_stacks, pays=_has_own_product, native=("product", np.matmul)
    ),
    np.vdot: _product(_vdot, pays=_are_long_vectors, native=("of_vectors", None)),
    np.einsum: _on_device(_einsum, layout=c_from_c, kinds=None),
    np.tensordot: _on_device(_tensordot, layout=always_c, traits=Trait.NO_SCALARS, kinds=None),
    np.vecdot: _on_device(linear_algebra.vecdot, layout=c_from_c, kinds=None),
    np.argsort: _on_device(partial(_sorted, sorting.argsort)),
    np.argwhere: _on_device(_argwhere, layout=lambda *_: (1, 0)),
    np.bincount: _on_device(positions.bincount, kinds=None),
    np.flatnonzero: _on_device(lambda a: searching.nonzero(manipulation.reshape(a, (-1,)))[0]),
    np.nonzero: _on_device(_nonzero),
    np.sort: _on_device(partial(_sorted, sorting.sort), layout=of_copy),
}
