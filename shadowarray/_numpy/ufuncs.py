"""`__array_ufunc__`: a ufunc is recorded if we have the loop that NumPy would pick, and otherwise NumPy runs it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from .._backends.cpu.numpy import silently
from .._calls import checks, dispatch, operands, outputs
from .._calls.fallback import call_numpy
from .._calls.routes import native
from .._extensions import reductions
from .._ir import dtypes, ops
from .._ir.dtypes import DType
from .._ir.op import OPS
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged
from .._standard import elementwise, linear_algebra
from .._uninterrupted import imported
from . import others, table
from .route import is_mask

_RENAMED = {"pow": "power", "round": "rint"}
OURS: dict[np.ufunc, Callable[..., Any]] = {
    ufunc: function
    for name, function in vars(elementwise).items()
    if isinstance(ufunc := getattr(np, _RENAMED.get(name, name), None), np.ufunc)
}
OURS |= {np.fabs: elementwise.abs, np.matmul: linear_algebra.matmul}
# The functions that are no op, each with an op that takes and gives the same dtypes.
_TYPED_LIKE = {"positive": ops.NEGATIVE, "matmul": ops.MULTIPLY}
# Unlike these functions, the ufuncs' methods work along axis 0 by default.
FOLDS: dict[tuple[np.ufunc, str], Callable[..., Any]] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}


def counterpart(ufunc: np.ufunc) -> Callable[..., Any] | None:
    found = OURS.get(ufunc)
    if found is None and getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is ufunc:
        special = imported("shadowarray._extensions.special")
        found = getattr(special, "digamma" if ufunc.__name__ == "psi" else ufunc.__name__, None)
    return found


@lru_cache(maxsize=4096)
def _loop(
    ufunc: np.ufunc, name: str, kinds: tuple[Any, ...], promoted: DType, wanted: DType | None
) -> tuple[DType | None, DType] | None:
    """The dtype to cast the operands to, if any, and that of the result. None if our op gives another."""
    signatures = (_TYPED_LIKE.get(name) or OPS[name]).signatures
    # NumPy has no rules for bfloat16, and `ndarray + x` must agree with `x + ndarray`.
    if wanted is None and any(dtypes.is_bfloat16(kind) for kind in kinds):
        return (None, signatures[promoted][1]) if promoted in signatures else None
    if promoted not in signatures:
        return None
    *inputs, result = ufunc.resolve_dtypes((*kinds, None), signature=(*[None] * len(kinds), wanted))
    if wanted is None:
        return (None, signatures[promoted][1]) if signatures[promoted][1] == result else None
    is_ours = len(set(inputs)) == 1 and signatures.get(inputs[0]) == (inputs[0], result)
    return signatures[inputs[0]] if is_ours else None


def _call(
    ufunc: np.ufunc, inputs: tuple[Any, ...], out: Any = (None,), where: Any = True, dtype: Any = None
) -> Any:
    ours, name, out = counterpart(ufunc), f"numpy.{ufunc.__name__}", out[0]
    data = inputs if out is None else (*inputs, out)
    if ours is None or not is_mask(where) or not all(operands.is_numeric(each, name) for each in data):
        return NotImplemented
    if (dtype is not None and dtypes.parse(dtype) not in dtypes.CANONICAL) or (
        where is not True and (not isinstance(out, Array) or out._storage.is_shared())
    ):
        return NotImplemented
    _, (_, *values) = operands.as_operands((out if isinstance(out, Array) else 0, *inputs), name)
    kinds = tuple([dtypes.bool_ if type(x) is bool else operands.scalar_type(x) or x.dtype for x in values])
    wanted = None if dtype is None else checks.as_dtype(dtype, name)
    loop = _loop(ufunc, ours.__name__, kinds, operands.promoted_dtype(values), wanted)
    if loop is None or not any(isinstance(x, Array) for x in values):
        return NotImplemented
    operand, result_dtype = loop
    if operand is not None:
        values = [
            operands.in_dtype(x, operand) if isinstance(x, Array) else operands.as_scalar(x, operand, name)
            for x in values
        ]
    if out is None:
        with Unchanged():
            return ours(*values)
    if isinstance(out, np.ndarray):
        silently(np.copyto, out, operands.to_host(ours(*values)))
        return out
    operands.check_writable(out, name)
    outputs.check_same_kind(result_dtype, out._dtype, name)
    with Unchanged():
        _write(ours(*values), out, reductions.mask_of(out, where, name), name)
    return out


def _write(result: Array, out: Array, mask: Array | None, name: str) -> None:
    checks.check_broadcasts_to(result._shape, out._shape, name)
    if mask is None:
        outputs.written(result, out)
    else:
        dispatch.write_where(out, mask, result)


def _fold(function: Callable[..., Any], method: str, x: Any, kwargs: dict[str, Any]) -> Any:
    kwargs = {"axis": 0, **kwargs, "out": kwargs.get("out", (None,))[0]}
    if (
        not isinstance(x, Array)
        or not x.ndim
        or (method == "accumulate" and not isinstance(kwargs["axis"], int))
    ):
        return NotImplemented
    return table.routed(function, (x,), kwargs, x)


def offered(
    rivals: list[Any], ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """The result of the first other library that takes our arrays as they are.

    Declining would give each its turn too, but leave none for those that only know ndarrays.
    """
    for rival in filter(others.may_hold_ours, rivals):
        result = type(rival).__array_ufunc__(rival, ufunc, method, *inputs, **kwargs)
        if result is not NotImplemented:
            return result
    return NotImplemented


def array_ufunc(
    like: Array, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """NumPy's `__array_ufunc__` protocol."""
    every = (*inputs, *kwargs.get("out", ()), kwargs.get("where"))
    rivals = [each for each in every if not isinstance(each, Array) and others.overrides_ufuncs(each)]
    result = NotImplemented
    if rivals:
        result = offered(rivals, ufunc, method, inputs, kwargs)
    elif method == "__call__" and kwargs.keys() <= {"out", "where", "dtype"}:
        result = _call(ufunc, inputs, **kwargs)
    elif (ufunc, method) in FOLDS:
        result = _fold(FOLDS[ufunc, method], method, inputs[0], kwargs)
    if result is not NotImplemented:
        return result
    name = f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    return call_numpy(name, getattr(ufunc, method), inputs, kwargs, like)


def _plain_call(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda *inputs: _call(ufunc, inputs)


# What the native core does for a ufunc with no keyword but `out`.
SHORTCUTS = {
    ufunc: native("elementwise", "out")(_plain_call(ufunc)) for ufunc in OURS if ufunc.signature is None
}
SHORTCUTS[np.matmul] = linear_algebra.matmul
