"""`numpy.linalg`. The factorisations are the standard's, with NumPy's arguments and defaults."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import numpy as np

from ..._calls import operands
from ..._ir.dtypes import KIND, float16
from ..._runtime.handle import Array
from ..._runtime.tracking import is_tracked
from ..._standard import elementwise, linalg_factors, linalg_fused, utility
from ..._standard.searching import where
from ..entry import Entry, Trait, Use
from ..layouts import Layout, c_from_c, of_stacks
from ..numpy_source import from_source, namespace
from ..policy import NUMPYS
from .composites import composite, from_sources

_numpys_norm = from_source(np.linalg.norm)
# Until NumPy 2.5, eigenvalues that are all real have a real dtype.
_NARROWS_EIGENVALUES = np.linalg.eigvals(np.eye(1)).dtype.kind == "f"


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if not isinstance(x, Array):
        return NotImplemented
    kind, axes = KIND[x.dtype], x.ndim if axis is None else np.size(axis)
    is_plain = ord is None or (ord, axes) in ((2, 1), ("fro", 2))
    if (
        is_tracked(x)
        and (is_plain or (axes == 1 and not isinstance(ord, str)))
        and (axis is None or axes <= 2)
    ):
        # At zero its gradient is 0, where that of a root is NaN.
        return NUMPYS.result(
            linalg_fused.vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if is_plain else ord)
        )
    if axis is None and ord == np.inf and x.ndim == 1 and kind in "fc":
        # NumPy's `initial=0` would be one more step, which no template takes.
        return abs(x).max(keepdims=keepdims)
    if axis is not None or not is_plain:
        return _numpys_norm(x, ord, axis, keepdims)
    # NumPy takes a dot product, which would have to store its operand.
    x = x if kind in "fc" else x.astype(float)
    squares = x.real * x.real + x.imag * x.imag if kind == "c" else x * x
    return namespace().sqrt(squares.sum(keepdims=True)) if keepdims else np.sqrt(squares.sum())


def _hermitian(function: Callable[[Array], Any], a: Array, UPLO: str = "L") -> Any:
    triangle = str(UPLO).upper()
    return function(a if triangle == "L" else a.mT.conj()) if triangle in ("L", "U") else NotImplemented


def _eigen(function: Callable[[Array], Any], a: Array) -> Any:
    if function is linalg_factors.eig and is_tracked(a):
        return NotImplemented  # Its gradient would ignore the phase that LAPACK gives each vector.
    result = function(a)
    values = result[0] if isinstance(result, tuple) else result
    if not _NARROWS_EIGENVALUES or KIND[a.dtype] == "c" or utility.any(elementwise.imag(values)):
        return result
    return (
        type(result)(*[each.real.copy() for each in result])
        if isinstance(result, tuple)
        else result.real.copy()
    )


def _svd(a: Array, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return linalg_factors.svd(a, full_matrices=full_matrices) if compute_uv else linalg_factors.svdvals(a)


def _qr(a: Array, mode: Any = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        return NotImplemented
    return linalg_factors.qr(a).R if mode == "r" else linalg_factors.qr(a, mode=mode)


def _pinv(a: Array, rcond: Any = None, *, rtol: Any = ...) -> Any:
    if rcond is not None and rtol is not ...:
        return NotImplemented
    return linalg_factors.pinv(a, rtol=rtol if rtol is not ... else 1e-15 if rcond is None else rcond)


def _lstsq(a: Array, b: Any, rcond: Any = None) -> Any:
    a, b = operands.as_arrays((a, b), "lstsq")
    if (
        a.ndim != 2
        or b.ndim not in (1, 2)
        or b.shape[0] != a.shape[0]
        or (rcond is not None and not 0 <= rcond < 1)
    ):
        return NotImplemented
    dtype, (rows, columns) = np.result_type(*map(linalg_factors.floating_dtype, (a.dtype, b.dtype))), a.shape
    # Like NumPy, it works in double precision.
    a, sides = (x.astype(np.result_type(dtype, float)) for x in (a, b if b.ndim == 2 else b[:, None]))
    u, values, vh = linalg_factors.svd(a, full_matrices=False)
    counts = values > values[:1] * (np.finfo(float).eps * max(rows, columns) if rcond is None else rcond)
    x = vh.mT.conj() @ (where(counts, 1 / values, 0)[:, None] * (u.mT.conj() @ sides))
    rank, real = int(counts.sum()), np.finfo(dtype).dtype
    residuals = (abs(a @ x - sides) ** 2).sum(axis=0) if rank == columns < rows else values[:0]
    return (
        (x if b.ndim == 2 else x[:, 0]).astype(dtype),
        residuals.astype(real),
        np.int32(rank),
        values.astype(real),
    )


def _of_matrices(name: str, function: Callable[..., Any], layout: Layout = of_stacks) -> tuple[Any, Entry]:
    theirs = getattr(np.linalg, name)
    fields = cache(lambda: type(theirs(np.eye(1))))

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        if given[0].ndim < 2 or any(getattr(x, "dtype", None) is float16 for x in given):
            return NotImplemented
        result = function(*args, **kwargs)
        return fields()(*result) if hasattr(result, "_fields") else result

    return theirs, Entry(checked, Use.DEVICE, layout)


_AS_THEY_ARE = ("cholesky", "det", "inv", "matrix_rank", "slogdet", "solve", "svdvals")
_FACTORISATIONS = [
    *[_of_matrices(name, getattr(linalg_factors, name)) for name in _AS_THEY_ARE],
    *[_of_matrices(name, partial(_eigen, getattr(linalg_factors, name))) for name in ("eig", "eigvals")],
    *[
        _of_matrices(name, partial(_hermitian, getattr(linalg_factors, name)))
        for name in ("eigh", "eigvalsh")
    ],
    _of_matrices("matrix_power", lambda a, n: a if n == 1 else linalg_factors.matrix_power(a, n)),
    _of_matrices("lstsq", _lstsq),
    _of_matrices("pinv", _pinv),
    _of_matrices("qr", _qr, c_from_c),
    _of_matrices("svd", _svd),
]
ENTRIES: dict[Any, Entry] = {
    **dict(_FACTORISATIONS),
    np.linalg.norm: composite(_norm, Use.ALWAYS, Trait.TEMPLATE | Trait.ANY_LENGTH),
    **from_sources(np.linalg, "vector_norm", Use.ALWAYS, Trait.TEMPLATE | Trait.ANY_LENGTH),
    **from_sources(
        np.linalg,
        "cond cross diagonal matmul matrix_norm matrix_transpose multi_dot outer tensordot tensorinv "
        "trace vecdot",
        Use.DEVICE,
    ),
}
