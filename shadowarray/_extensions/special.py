"""Special functions, with SciPy's signatures and edge values."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from .._backends import profiling
from .._backends.cpu.numpy import silently
from .._calls import dispatch, operands
from .._calls.outputs import check_fits, check_out, written
from .._ir import ops
from .._ir.dtypes import KIND
from .._ir.op import Op
from .._ir.special import ops as special_ops
from .._runtime.handle import Array
from .._runtime.sharing import Unchanged

_LOGARITHMS = {special_ops.XLOGY: ops.LOG, special_ops.XLOG1PY: ops.LOG1P}
_COMPLEX_IN_SCIPY = (
    special_ops.ERF,
    special_ops.ERFC,
    special_ops.NDTR,
    special_ops.LOG_NDTR,
    special_ops.DIGAMMA,
)


def _on_scipy(name: str, z: Array) -> Array:
    try:
        function = getattr(importlib.import_module("scipy.special"), name)
    except ImportError:
        raise TypeError(f"{name}: complex numbers need SciPy. Install it, or pass real numbers.") from None
    result = np.array(profiling.fallback(name, silently, function, operands.to_host(z)), z.dtype, order="C")
    return operands.own_host(z._storage.backend, result)


def _result(op: Op, arguments: tuple[Any, ...]) -> Array:
    backend, values = operands.as_operands(arguments, op.name)
    dtype = operands.promoted_dtype(values)
    if KIND[dtype] == "c" and op in _COMPLEX_IN_SCIPY:
        return _on_scipy(op.name, operands.as_array(values[0], op.name))
    if KIND[dtype] == "c" and op in _LOGARITHMS:
        x, y = values
        logarithm = dispatch.apply_as(_LOGARITHMS[op], backend, (y,), (dtype,), dtype, op.name)
        product = dispatch.apply(ops.MULTIPLY, (x, logarithm), op.name)
        return dispatch.where((x == 0) & (y == y), 0, product)
    operand, result = dispatch.signature(op, dtype, op.name)
    return dispatch.apply_as(op, backend, values, (operand,) * len(values), result, op.name)


def _apply(op: Op, out: Array | None, *arguments: Any) -> Array:
    if out is None and op.arity == 1 and isinstance(x := arguments[0], Array) and x._dtype in op.signatures:
        return dispatch.unary(op, x)
    if out is not None:
        check_out(out, op.name)
    with Unchanged():
        result = _result(op, arguments)
        if out is None:
            return result
        operands.common_backend((result, out), op.name)
        check_fits(result.shape, result.dtype, out, op.name)
        return written(result, out)


def erf(z: Array | complex, /, out: Array | None = None) -> Array:
    """The error function: the integral of `2 exp(-t**2) / sqrt(pi)` from 0 to `z`.

    Examples
    --------
    >>> xp.special.erf(xp.asarray([0.0, 1.0, -xp.inf]))
    Array([ 0.        ,  0.84270079, -1.        ], dtype=float64)
    """
    return _apply(special_ops.ERF, out, z)


def erfc(x: Array | complex, /, out: Array | None = None) -> Array:
    """`1 - erf(x)`, accurate far into the tail."""
    return _apply(special_ops.ERFC, out, x)


def erfinv(y: Array | float, /, out: Array | None = None) -> Array:
    """The inverse of `erf`. It is infinite at -1 and 1, and NaN beyond."""
    return _apply(special_ops.ERFINV, out, y)


def ndtr(x: Array | complex, /, out: Array | None = None) -> Array:
    """The probability that a standard normal variable is below `x`."""
    return _apply(special_ops.NDTR, out, x)


def ndtri(p: Array | float, /, out: Array | None = None) -> Array:
    """The inverse of `ndtr`. It is infinite at 0 and 1, and NaN beyond."""
    return _apply(special_ops.NDTRI, out, p)


def log_ndtr(x: Array | complex, /, out: Array | None = None) -> Array:
    """`log(ndtr(x))`, accurate where `ndtr` underflows or rounds to 1."""
    return _apply(special_ops.LOG_NDTR, out, x)


def expit(x: Array | float, /, out: Array | None = None) -> Array:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return _apply(special_ops.EXPIT, out, x)


def logit(x: Array | float, /, out: Array | None = None) -> Array:
    """`log(x / (1 - x))`, the inverse of `expit`. It is infinite at 0 and 1, and NaN beyond."""
    return _apply(special_ops.LOGIT, out, x)


def gammaln(x: Array | float, /, out: Array | None = None) -> Array:
    """The logarithm of the gamma function's magnitude. It is infinite at 0 and the negative integers."""
    return _apply(special_ops.GAMMALN, out, x)


def digamma(z: Array | complex, /, out: Array | None = None) -> Array:
    """The derivative of `gammaln`, also named `psi`. It is NaN at the negative integers."""
    return _apply(special_ops.DIGAMMA, out, z)


def xlogy(x: Array | complex, y: Array | complex, /, out: Array | None = None) -> Array:
    """`x * log(y)`, which is 0 where `x` is 0 unless `y` is NaN."""
    return _apply(special_ops.XLOGY, out, x, y)


def xlog1py(x: Array | complex, y: Array | complex, /, out: Array | None = None) -> Array:
    """`x * log1p(y)`, which is 0 where `x` is 0 unless `y` is NaN."""
    return _apply(special_ops.XLOG1PY, out, x, y)


def entr(x: Array | float, /, out: Array | None = None) -> Array:
    """`-x * log(x)`, a term of the entropy. It is 0 at 0, and -inf below."""
    return _apply(special_ops.ENTR, out, x)


def rel_entr(x: Array | float, y: Array | float, /, out: Array | None = None) -> Array:
    """`x * log(x / y)` for positive operands. It is 0 where `x == 0` and `y >= 0`, and otherwise infinite."""
    return _apply(special_ops.REL_ENTR, out, x, y)
