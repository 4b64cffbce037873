"""`__array_ufunc__`: a ufunc is recorded if we have it and get NumPy's dtype, and otherwise NumPy runs it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from .._array.array import OPERANDS, Array
from .._calls import dispatch, operands
from .._calls.fallback import call_numpy
from .._ir import dtypes
from .._ir.dtypes import DType
from .._runtime.sharing import Unchanged
from .._standard import elementwise, linear_algebra
from .table import REFUSALS, is_plain

_RENAMED = {"pow": "power", "round": "rint"}
_OURS: dict[np.ufunc, Callable[..., Any]] = {
    ufunc: getattr(elementwise, name)
    for name in elementwise.__all__
    if isinstance(ufunc := getattr(np, _RENAMED.get(name, name), None), np.ufunc)
}
_OURS |= {np.fabs: elementwise.abs, np.matmul: linear_algebra.matmul}
# Unlike these functions, the ufuncs' methods work along axis 0 by default.
_FOLDS: dict[tuple[np.ufunc, str], Callable[..., Any]] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}


def _counterpart(ufunc: np.ufunc) -> Callable[..., Any] | None:
    found = _OURS.get(ufunc)
    if found is None and getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc:
        found = getattr(sys.modules["shadowarray.special"], ufunc.__name__, None)
    return found


@lru_cache(maxsize=4096)
def _numpy_result_dtype(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> DType:
    return ufunc.resolve_dtypes((*inputs, None))[-1]


def _has_numpys_dtype(result: Array, ufunc: np.ufunc, inputs: list[Any]) -> bool:
    kinds = tuple([dtypes.bool_ if type(x) is bool else operands.scalar_type(x) or x.dtype for x in inputs])
    # NumPy has no rules for bfloat16, and `ndarray + x` must agree with `x + ndarray`.
    return any(kind is dtypes.bfloat16 for kind in kinds) or result.dtype == _numpy_result_dtype(ufunc, kinds)


def _record(ufunc: np.ufunc, inputs: tuple[Any, ...], out: Any) -> Any:
    """The result, or None if NumPy must work it out."""
    ours = _counterpart(ufunc)
    if ours is None or not all(isinstance(x, OPERANDS) for x in inputs):
        return None
    if not isinstance(out, Array | np.ndarray | None):
        return None
    _, (_, *values) = operands.as_operands(
        (out if isinstance(out, Array) else 0, *inputs), f"numpy.{ufunc.__name__}"
    )
    if not any(isinstance(x, Array) for x in values):
        return None
    with Unchanged():
        result = ours(*values)
        if not _has_numpys_dtype(result, ufunc, values) or (out is not None and out.shape != result.shape):
            return None
        if isinstance(out, Array):
            operands.check_writable(out, ufunc.__name__)
            dispatch.write_result(out, result, ufunc.__name__)
    if isinstance(out, np.ndarray):
        with np.errstate(all="ignore"):
            np.copyto(out, operands.to_host(result))
    return result if out is None else out


def handle_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    outputs = kwargs.get("out", (None,))
    types = {type(x) for x in (*inputs, *outputs, kwargs.get("where"))}
    own_protocols = (None, np.ndarray.__array_ufunc__, Array.__array_ufunc__)
    if any(getattr(each, "__array_ufunc__", None) not in own_protocols for each in types):
        return NotImplemented
    if is_plain(types):
        if method == "__call__" and kwargs.keys() <= {"out"}:
            try:
                result = _record(ufunc, inputs, outputs[0])
            except REFUSALS:
                result = None
            if result is not None:
                return result
        elif (fold := _FOLDS.get((ufunc, method))) and kwargs.keys() <= {"axis", "keepdims"}:
            is_one_axis = isinstance(kwargs.get("axis", 0), int)
            if inputs[0].ndim and (method == "reduce" or is_one_axis):
                return fold(*inputs, **{"axis": 0, **kwargs})
    name = f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    return call_numpy(name, getattr(ufunc, method), inputs, kwargs)
