"""Calls that the flavour leaves to NumPy, when a gradient is being taken through their arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from .._calls import operands
from .._core import Handle
from .._extensions import contraction, medians
from .._runtime.tracking import lost_gradient
from .._standard import fourier, joining, linalg_factors, linalg_fused, linear_algebra, sorting
from .edge import entered, left

# No gradient flows through their results, so NumPy may have a copy of the values.
WITHOUT_GRADIENT = frozenset(
    f"numpy.{name}"
    for name in [
        "allclose",
        "argpartition",
        "argsort",
        "argwhere",
        "array2string",
        "array_equal",
        "array_repr",
        "array_str",
        "digitize",
        "flatnonzero",
        "isclose",
        "isin",
        "lexsort",
        "linalg.matrix_rank",
        "ndarray.argpartition",
        "ndarray.argsort",
        "nonzero",
        "searchsorted",
    ]
)


def _along_axis(ours: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    return ours(a, n=n, axis=axis, norm=norm)


def _over_axes(ours: Any, usual: Any, a: Any, s: Any = None, axes: Any = ..., norm: Any = None) -> Any:
    return ours(a, s=s, axes=usual if axes is ... else axes, norm=norm)


def _dot(a: Any, b: Any) -> Any:
    a, b = operands.as_arrays((a, b), "dot")
    if not a.ndim or not b.ndim:
        return a * b
    return linear_algebra.tensordot(a, b, axes=([a.ndim - 1], [max(b.ndim - 2, 0)]))


def _inner(a: Any, b: Any) -> Any:
    a, b = operands.as_arrays((a, b), "inner")
    return linear_algebra.tensordot(a, b, axes=([-1], [-1])) if a.ndim and b.ndim else a * b


def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return a.diagonal(offset, axis1, axis2).sum(axis=-1)


def _array(object: Any, dtype: Any = None) -> Any:
    return object if dtype is None else left(object, scalars=False).astype(dtype)


def _standards(module: Any, prefix: str, names: str) -> dict[str, Callable[..., Any]]:
    return {prefix + name: getattr(module, name) for name in names.split()}


_OURS: dict[str, Callable[..., Any]] = {
    **_standards(
        linalg_factors, "linalg.", "cholesky det eigh eigvalsh inv matrix_power slogdet solve svdvals"
    ),
    **_standards(linalg_fused, "linalg.", "cross diagonal matrix_norm outer trace"),
    **_standards(linear_algebra, "linalg.", "matmul matrix_transpose tensordot vecdot"),
    **_standards(linear_algebra, "", "vecdot"),
    **_standards(medians, "", "median nanmedian"),
    **{
        f"fft.{name}": partial(_along_axis, getattr(fourier, name))
        for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
    },
    **{
        f"fft.{name}{suffix}": partial(_over_axes, getattr(fourier, f"{name}n"), axes)
        for name in ("fft", "ifft", "rfft", "irfft")
        for suffix, axes in (("n", None), ("2", (-2, -1)))
    },
    "fft.fftshift": lambda x, axes=None: fourier.fftshift(x, axes=axes),
    "fft.ifftshift": lambda x, axes=None: fourier.ifftshift(x, axes=axes),
    "sort": lambda a, axis=-1, kind=None, *, stable=None: sorting.sort(a, axis=axis),
    "einsum": contraction.einsum,
    **dict.fromkeys(["array", "asanyarray", "asarray"], _array),
    **dict.fromkeys(["dot", "ndarray.dot"], _dot),
    **dict.fromkeys(["trace", "ndarray.trace"], _trace),
    "inner": _inner,
}


def _holds_arrays(value: Any) -> bool:
    return any(map(_holds_arrays, value)) if type(value) in (list, tuple) else isinstance(value, Handle)


def _operand(value: Any, name: str) -> Any:
    if type(value) in (list, tuple) and _holds_arrays(value):
        return joining.stack_nested(value, name)
    return entered(value) if isinstance(value, Handle) else value


def on_engine(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The result of the standard's function in place of NumPy's, whose full name is given. Without one, it raises."""
    ours = _OURS.get(name.removeprefix("numpy."))
    if ours is None or (ours is _array and not (args and type(args[0]) in (list, tuple))):
        raise lost_gradient(name)
    args = [_operand(each, name) for each in args]
    try:
        inspect.signature(ours).bind(*args, **kwargs)
    except TypeError:
        raise lost_gradient(name) from None
    result = ours(*args, **kwargs)
    return result._make(map(left, result)) if isinstance(result, tuple) else left(result)  # type: ignore[attr-defined]
