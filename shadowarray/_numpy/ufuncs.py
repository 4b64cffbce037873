"""A call of a ufunc or of its methods: NumPy picks the loop, and the engine runs it if it has that loop."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._backends.cpu.numpy import silently
from .._calls import checks, dispatch, operands, outputs
from .._core import Handle
from .._ir import dtypes
from .._ir.dtypes import CANONICAL, KIND, DType
from .._ir.op import OPS
from .._runtime import record, writes
from .._runtime.float_errors import Warns
from .._runtime.run_now import runs_numpy
from .._runtime.sharing import Unchanged
from .._uninterrupted import imported
from . import array_likes, call, others
from .entry import Trait, is_mask
from .fallback import run
from .functions.elementwise import FOLDS
from .order import operands_order, permuted, restored
from .ownership import as_ours, is_data, our_dtype
from .policy import Policy, is_traced
from .table import entry_for
from .warning import at_users_line, marked, wanted_warnings

_WEAK = (int, float, complex)
_SCALAR_TYPES = (bool, *_WEAK, *np.sctypeDict.values())


def implementation(ufunc: np.ufunc) -> Callable[..., Any] | None:
    """The engine's function for an elementwise ufunc of NumPy's or SciPy's."""
    if ufunc.signature:
        return None
    if (entry := entry_for(ufunc)) is not None:
        return entry.function
    if getattr(sys.modules.get("scipy.special"), ufunc.__name__, None) is not ufunc:
        return None
    special = imported("shadowarray._extensions.special")
    return getattr(special, "digamma" if ufunc.__name__ == "psi" else ufunc.__name__, None)


# Typed, since `float` equals a dtype.
@lru_cache(maxsize=4096, typed=True)
def loop_for(ufunc: np.ufunc, wanted: DType | None, *kinds: Any) -> tuple[DType, ...] | None:
    """The dtypes of the operands and results in NumPy's loop, if we have them all."""
    signature = (None,) * ufunc.nin + (wanted,) * ufunc.nout
    try:
        found = ufunc.resolve_dtypes(kinds + (None,) * ufunc.nout, signature=signature)
    except TypeError:
        return None
    return tuple([CANONICAL[each] for each in found]) if all(each in CANONICAL for each in found) else None


@lru_cache(maxsize=1024)
def has_own_rounding(ufunc: np.ufunc, *kinds: DType) -> bool:
    """Whether our bits may differ from NumPy's, for operands of some dtypes."""
    if not all(each in CANONICAL for each in kinds) or (loop := loop_for(ufunc, None, *kinds)) is None:
        return False
    entry = entry_for(ufunc)
    return entry is not None and bool(
        entry.traits & {"f": Trait.ROUNDS, "c": Trait.ROUNDS_COMPLEX}.get(KIND[loop[0]], Trait.NONE)
    )


def _kind(x: Any) -> Any:
    return (
        x._dtype if isinstance(x, Handle) else type(x) if type(x) in _WEAK else CANONICAL[np.dtype(type(x))]
    )


def _computed(policy: Policy, ufunc: np.ufunc, values: list[Any], wanted: DType | None) -> Any:
    function, kinds = implementation(ufunc), tuple(map(_kind, values))
    assert function is not None
    # NumPy has no rules for bfloat16, and `ndarray + x` must agree with the standard's `x + ndarray`.
    if not policy.follows_numpy and wanted is None and any(map(dtypes.is_bfloat16, kinds)):
        return function(*values)
    if (loop := loop_for(ufunc, wanted, *kinds)) is None:
        return NotImplemented
    if (op := OPS.get(getattr(function, "__name__", ""))) is not None and loop[0] not in op.signatures:
        return NotImplemented
    for at, (x, kind, dtype) in enumerate(zip(values, kinds, loop)):
        if isinstance(x, Handle):
            values[at] = x if kind is dtype else record.cast(x, dtype)
        elif wanted is not None or (kind is not dtype and type(x) not in _WEAK):
            values[at] = operands.as_scalar(x, dtype, ufunc.__name__)[()]
    result = function(*values)
    first = result[0] if type(result) is tuple else result
    return result if isinstance(first, Handle) and first._dtype is loop[ufunc.nin] else NotImplemented


def _warn_or_mark(ufunc: np.ufunc, values: Sequence[Any], result: Any) -> None:
    """A result that waits is marked. For any other NumPy repeats the call, if that may give a warning."""
    first = result[0] if type(result) is tuple else result
    if not runs_numpy(first._storage.backend) or not (wanted := wanted_warnings()):
        return
    if first._storage.node is not None and not wanted & Warns.AT_CALL:
        marked(first)
        return
    is_division = ufunc in (np.floor_divide, np.remainder, np.divmod)
    if is_division or (KIND[first._dtype] in "fc" and not np.isfinite(operands.inspected(first)).all()):
        at_users_line(
            partial(ufunc, *[operands.inspected(x) if isinstance(x, Handle) else x for x in values])
        )


def applied(
    policy: Policy,
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    out: Any = None,
    where: Any = True,
    dtype: DType | None = None,
) -> Any:
    """The result of a ufunc that we have, for operands that pass `is_data`, or `NotImplemented` if it is NumPy's."""
    if policy.watches_errors():
        return NotImplemented
    name = ufunc.__name__
    try:
        with Unchanged():
            backend = operands.common_backend((*inputs, out), name)
            values = [
                operands.as_array(x, name, backend)
                if isinstance(x, Handle | np.ndarray | list | tuple)
                else x
                for x in inputs
            ]
            order = operands_order(values) if policy.follows_numpy and out is None else None
            if order is not None:
                values = [permuted(x, order) if isinstance(x, Handle) else x for x in values]
            result = _computed(policy, ufunc, values, dtype)
            if result is NotImplemented:
                return result
            if policy.follows_numpy and where is True:
                _warn_or_mark(ufunc, values, result)
            del values
            if out is not None:
                return _written(policy, result, out, where, inputs, name)
            if type(result) is tuple:
                return tuple([policy.result(restored(each, order)) for each in result])
            return policy.result(restored(result, order))
    except policy.refusals:
        if is_traced(inputs):
            raise
        return NotImplemented


def _written(policy: Policy, result: Any, out: Any, where: Any, held: Sequence[Any], name: str) -> Any:
    if not isinstance(out, Handle):
        silently(np.copyto, out, operands.to_host(result), "same_kind", np.asarray(where))
        return out
    if out._storage.backend.symbolic:
        return policy.result(result)
    target = operands.as_standard(out)
    operands.check_writable(target, name)
    outputs.check_fits(result._shape, result._dtype, target, name)
    if where is True:
        writes.assign(target, result, given_up=True, held=held)
        return out
    if target._storage.is_shared():
        return NotImplemented
    mask = operands.as_arrays((target, where), name)[1]
    checks.check_broadcasts_to(mask._shape, target._shape, name)
    dispatch.write_where(target, mask, result)
    return out


def _called(policy: Policy, ufunc: np.ufunc, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    count = ufunc.nin
    inputs = args[:count]
    outs = args[count:] or kwargs.get("out")
    out = outs[0] if type(outs) is tuple and len(outs) == 1 else outs
    if len(args) < count or not all(map(is_data, inputs)):
        return NotImplemented
    if not any(isinstance(x, Handle) or (isinstance(out, Handle) and np.ndim(x)) for x in inputs):
        # One call gives one value, whoever's its operands are.
        if not policy.follows_numpy or not has_own_rounding(
            ufunc, *[np.result_type(np.asarray(x)) for x in inputs]
        ):
            return NotImplemented
        at = max(range(count), key=lambda at: (np.ndim(inputs[at]), type(inputs[at]) not in _WEAK))
        inputs = (*inputs[:at], as_ours(inputs[at]), *inputs[at + 1 :])
    if len(args) == count and not kwargs:
        return applied(policy, ufunc, inputs)
    if is_traced([out]):
        raise TypeError(f"{ufunc.__name__}: a traced function cannot write.")
    where, dtype = kwargs.get("where", True), kwargs.get("dtype")
    is_array = isinstance(out, Handle) or (type(out) is np.ndarray and is_data(out))
    if (
        not kwargs.keys() <= {"where", "dtype", *["out"] * (len(args) == count)}
        or not (is_array or (out is None and where is True))
        or not is_mask(where)
        or ufunc.nout > 1
    ):
        return NotImplemented
    if dtype is not None:
        is_named = isinstance(dtype, str | np.dtype) or dtype in _SCALAR_TYPES
        if not is_named or (dtype := our_dtype(dtypes.parse(dtype))) is None:
            return NotImplemented
    return applied(policy, ufunc, inputs, out, where, dtype)


def _folded(
    policy: Policy, function: Any, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Unlike `function`, a ufunc's method works along axis 0 by default."""
    if not 1 <= len(args) <= 2 - ("axis" in kwargs) or not isinstance(args[0], Handle) or not args[0]._shape:
        return NotImplemented
    options = {"axis": args[1] if len(args) == 2 else 0, **kwargs}
    if type(options.get("out")) is tuple and len(options["out"]) == 1:
        options["out"] = options["out"][0]
    if options.keys() == {"axis"} and type(options["axis"]) is int and type(args[0]) is policy.cls:
        return getattr(args[0], function.__name__)(options["axis"])  # The native core answers the method.
    is_usual = method == "reduce" or type(options["axis"]) is int
    return call.attempt(policy, function, args[:1], options) if is_usual else NotImplemented


def outer_operands(ufunc: np.ufunc, args: Sequence[Any]) -> tuple[Any, Any] | None:
    """Those on which a plain call gives `ufunc.outer(*args)`, if both are ours."""
    if len(args) != 2 or ufunc.nin != 2 or not (isinstance(args[0], Handle) and isinstance(args[1], Handle)):
        return None
    a, b = args
    return (
        (a[(..., *[None] * b.ndim)], b)
        if a.ndim + b.ndim <= checks.MAX_AXES and not ufunc.signature
        else None
    )


def attempt(
    policy: Policy, ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """The engine's result for a ufunc's method, such as `__call__`, or `NotImplemented`."""
    if (ufunc, method) in FOLDS:
        return _folded(policy, FOLDS[ufunc, method], method, args, kwargs)
    if method in ("accumulate", "at", "reduceat"):
        return call.attempt(policy, getattr(ufunc, method), args, kwargs)
    if implementation(ufunc) is None:
        return call.attempt(policy, ufunc, args, kwargs) if method == "__call__" else NotImplemented
    if method == "outer" and (pair := outer_operands(ufunc, args)):
        return _called(policy, ufunc, pair, kwargs)
    return _called(policy, ufunc, args, kwargs) if method == "__call__" else NotImplemented


def offered(ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The result of the first other library, such as xarray, that takes our arrays as they are.

    Declining would give each its turn too, but leave none for those that only know ndarrays.
    """
    rival: Any
    for rival in (*inputs, *kwargs.get("out", ()), kwargs.get("where")):
        if not isinstance(rival, Handle) and others.overrides_ufuncs(rival) and others.may_hold_ours(rival):
            result = array_likes.for_numpy(rival).__array_ufunc__(ufunc, method, *inputs, **kwargs)
            if result is not NotImplemented:
                return result
    return NotImplemented


def full_name(ufunc: np.ufunc, method: str) -> str:
    return f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")


def array_ufunc(
    policy: Policy, ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """NumPy's `__array_ufunc__` protocol."""
    result = attempt(policy, ufunc, method, inputs, kwargs)
    if result is NotImplemented:
        result = offered(ufunc, method, inputs, kwargs)
    if result is NotImplemented:
        return run(full_name(ufunc, method), getattr(ufunc, method), inputs, kwargs, policy)
    return result
