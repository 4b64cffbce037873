"""The built-in reducers. Each function here traces one for an element dtype."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from . import casts, dtypes, ops
from .dtypes import KIND, DType, NDArray, Shape, bool_, complex128, float64, int64
from .math.basic import isfinite, isnan, minimum, signbit, two_sum
from .op import Op
from .reduction import Reduction, ScalarReducer, State, trace_reducer
from .scalar import Complex, Element, Value, constant, fma, from_parts, parts, register_dtypes, select


def _zero() -> Value:
    return constant(0, float64)


def _plain_sum(dtype: DType) -> ScalarReducer:
    return ScalarReducer(
        init=lambda: (constant(0, dtype),),
        step=lambda state, x: (state[0] + x.to(dtype),),
        merge=lambda a, b: (a[0] + b[0],),
        finish=lambda state: state[0],
    )


def _usable(residual: Value) -> Value:
    """A residual is NaN once its sum has met an infinity, and is then dropped."""
    return select(isfinite(residual), residual, 0)


def _compensated_step(state: State, x: Value) -> State:
    total, error = two_sum(state[0], x.to(float64))
    return total, state[1] + error


def _compensated_merge(a: State, b: State) -> State:
    total, error = two_sum(a[0], b[0])
    return total, (a[1] + b[1]) + error


# The state is a sum and what must be added to it to undo its rounding errors.
_COMPENSATED_SUM = ScalarReducer(
    init=lambda: (_zero(), _zero()),
    step=_compensated_step,
    merge=_compensated_merge,
    finish=lambda state: state[0] + _usable(state[1]),
)


def _add_residual(state: State) -> Value:
    """The sum, keeping the -0 that a running sum of -0 has."""
    return select(_usable(state[1]) != 0, state[0] + state[1], state[0])


def _renormalising_merge(a: State, b: State) -> State:
    merged = _compensated_merge(a, b)
    return _add_residual(merged), two_sum(merged[0], _usable(merged[1]))[1]


# A scan cannot merge pairwise, so every dtype is compensated, and each merge keeps the residual small.
_RUNNING_SUM = ScalarReducer(
    lambda: (constant(-0.0, float64), _zero()), _compensated_step, _renormalising_merge, _add_residual
)


def _compensated_mean(state: State, count: Value) -> Value:
    total, residual = two_sum(state[0], _usable(state[1]))
    rough = total / count
    return rough + _usable((fma(-rough, count, total) + residual) / count)


def _by_parts(real: ScalarReducer) -> ScalarReducer:
    """Apply a reducer to the real and imaginary parts separately."""
    n = len(real.init())
    return ScalarReducer(
        init=lambda: real.init() * 2,
        step=lambda state, z: real.step(state[:n], z.re) + real.step(state[n:], z.im),
        merge=lambda a, b: real.merge(a[:n], b[:n]) + real.merge(a[n:], b[n:]),
        finish=lambda state, *rest: Complex(
            *parts(real.finish(state[:n], *rest)), *parts(real.finish(state[n:], *rest))
        ),
    )


def _for_kind(real: ScalarReducer, dtype: DType) -> ScalarReducer:
    return _by_parts(real) if KIND[dtype] == "c" else real


def is_double(dtype: DType) -> bool:
    return dtype in (float64, complex128)


def on_numpy(function: Callable[..., Any], dtype: DType) -> Callable[..., Any]:
    """NumPy's own reduction, except that halves accumulate wide."""
    accumulator = float64 if dtype in dtypes.HALVES else dtype
    return lambda x, axis, *_: function(x, axis=axis, dtype=accumulator)


@cache
def total(dtype: DType, compensates: bool = True) -> Reduction:
    exact = KIND[dtype] in "iu"
    real = _COMPENSATED_SUM if is_double(dtype) and compensates else _plain_sum(dtype if exact else float64)
    numpy = on_numpy(np.add.reduce, dtype)
    return trace_reducer("sum", _for_kind(real, dtype), [dtype], dtype, order_free=exact, numpy=numpy)


@cache
def mean(dtype: DType) -> Reduction:
    """Its parameter is the count, as float64."""
    if is_double(dtype):
        real = _COMPENSATED_SUM._replace(finish=_compensated_mean)
    else:
        real = _plain_sum(float64)._replace(finish=lambda state, count: state[0] / count)
    add = on_numpy(np.add.reduce, dtype)

    def numpy(x: NDArray, axes: Shape, count: NDArray) -> Any:
        sums = np.asarray(add(x, axes))
        if KIND[dtype] != "c":
            return sums / count
        # Complex division would turn an infinite part into NaNs.
        return (sums[..., None].view(dtypes.COMPONENT[dtype]) / count).view(complex128)[..., 0]

    return trace_reducer("mean", _for_kind(real, dtype), [dtype], dtype, parameters=[float64], numpy=numpy)


@cache
def running_total(dtype: DType) -> Reduction:
    exact = KIND[dtype] in "iu"
    reducer = _for_kind(_plain_sum(dtype) if exact else _RUNNING_SUM, dtype)
    numpy = on_numpy(np.add.accumulate, dtype)
    return trace_reducer("cumulative_sum", reducer, [dtype], dtype, order_free=exact, numpy=numpy)


def _product(name: str, dtype: DType, numpy: Callable[..., Any]) -> Reduction:
    wide = {"f": float64, "c": complex128}.get(KIND[dtype], dtype)

    def times(a: State, b: State) -> State:
        product = parts(ops.MULTIPLY.apply([from_parts(a), from_parts(b)], wide, wide))
        if KIND[dtype] != "c":
            return product
        # Multiplying by 1 + 0j would give an infinity a NaN part, so it would be no identity.
        a_is_one, b_is_one = ((z[0] == 1) & (z[1] == 0) for z in (a, b))
        return tuple(select(a_is_one, y, select(b_is_one, x, xy)) for x, y, xy in zip(a, b, product))

    reducer = ScalarReducer(
        init=lambda: parts(casts.cast(constant(1, int64), wide)),
        step=lambda state, x: times(state, parts(casts.cast(x, wide))),
        merge=times,
        finish=from_parts,
    )
    exact = KIND[dtype] in "iu"
    return trace_reducer(name, reducer, [dtype], dtype, order_free=exact, numpy=on_numpy(numpy, dtype))


@cache
def product(dtype: DType) -> Reduction:
    return _product("prod", dtype, np.multiply.reduce)


@cache
def running_product(dtype: DType) -> Reduction:
    return _product("cumulative_prod", dtype, np.multiply.accumulate)


def _flipped(x: Value, greatest: bool) -> Value:
    """A value whose minimum is the wanted extreme of `x`. Applying it twice gives `x` back."""
    if not greatest:
        return x
    return -x if x.dtype.kind == "f" else ~x


def _top(dtype: DType) -> Value:
    (register,) = register_dtypes(dtype)
    return constant({"f": math.inf, "b": 1}.get(register.kind) or np.iinfo(register).max, register)


def _numpy_extreme(x: NDArray, axes: Shape, greatest: bool) -> Any:
    found = (np.maximum if greatest else np.minimum).reduce(x, axis=axes)
    if KIND[x.dtype] != "f" or not (found == 0).any():
        return found
    winning_zero = np.array(0.0 if greatest else -0.0, x.dtype)
    has_winner = ((x == 0) & (np.signbit(x) != greatest)).any(axis=axes)
    return np.where((found == 0) & has_winner, winning_zero, found)


@cache
def extreme(dtype: DType, greatest: bool) -> Reduction:
    """`max` or `min`, which for bool are `any` and `all`."""
    reducer = ScalarReducer(
        init=lambda: (_top(dtype),),
        step=lambda state, x: (minimum(state[0], _flipped(x, greatest)),),
        merge=lambda a, b: (minimum(a[0], b[0]),),
        finish=lambda state: _flipped(state[0], greatest),
    )
    name = "max" if greatest else "min"
    return trace_reducer(
        name,
        reducer,
        [dtype],
        dtype,
        order_free=True,
        numpy=lambda x, axes: _numpy_extreme(x, axes, greatest),
    )


@cache
def running(ufunc: np.ufunc, op: Op, dtype: DType, identity: float) -> Reduction:
    """The scan of an exact op whose order does not matter."""

    def step(state: State, x: Any) -> State:
        return parts(op.apply([state[0], x], dtype, dtype))

    init = constant(identity, register_dtypes(dtype)[0])
    reducer = ScalarReducer(
        init=lambda: (init,), step=step, merge=lambda a, b: step(a, b[0]), finish=from_parts
    )
    # Of two zeros, NumPy keeps one by their order.
    is_exact = KIND[dtype] != "f"
    return trace_reducer(
        f"running_{op.name}", reducer, [dtype], dtype, order_free=is_exact, numpy=ufunc.accumulate
    )


@cache
def logical(any_suffices: bool) -> Reduction:
    """`any` or `all`, of bool."""

    def combine(a: State, b: State) -> State:
        return (a[0] | b[0] if any_suffices else a[0] & b[0],)

    reducer = ScalarReducer(
        lambda: (constant(not any_suffices, bool_),),
        lambda state, x: combine(state, (x,)),
        combine,
        from_parts,
    )
    name, ufunc = ("any", np.logical_or) if any_suffices else ("all", np.logical_and)
    return trace_reducer(name, reducer, [bool_], bool_, order_free=True, numpy=ufunc.reduce)


def _rank(x: Value, greatest: bool) -> Value:
    """An integer or bool that is least for the wanted extreme. NaN comes first, and the two zeros are equal.

    A step must wait for the comparison before it, which is quicker for integers.
    """
    if x.dtype.kind != "f":
        return _flipped(x, greatest)
    size = abs(x).bits()
    signed = select(signbit(x), size, -size) if greatest else select(signbit(x), -size, size)
    return select(isnan(x), np.iinfo(size.dtype).min, signed)


@cache
def position_of_extreme(dtype: DType, greatest: bool, position: DType) -> Reduction:
    """`argmax` or `argmin`, of elements and their positions. The first NaN wins, or else the first extreme."""
    rank = _rank(_top(dtype), greatest).dtype

    def better(a: State, b: State) -> State:
        take = (b[0] < a[0]) | ((b[0] == a[0]) & (b[1] < a[1]))
        return select(take, b[0], a[0]), select(take, b[1], a[1])

    def later(state: State, x: Value, at: Value) -> State:
        new = _rank(x, greatest)
        return minimum(state[0], new), select(new < state[0], at, state[1])

    def numpy(x: NDArray, axes: Shape) -> Any:
        # ml_dtypes passes over NaN.
        comparable = x.astype(dtypes.float32) if dtypes.is_bfloat16(dtype) else x
        return (np.argmax if greatest else np.argmin)(comparable, axis=axes[0] if len(axes) == 1 else None)

    def finish(state: State) -> Element:
        return state[1]

    reducer = ScalarReducer(
        # This stays the best only if every element ties with it, and then the first is the answer.
        lambda: (_top(rank), constant(0, position)),
        lambda state, x, at: better(state, (_rank(x, greatest), at)),
        better,
        finish,
    )
    name = "argmax" if greatest else "argmin"
    general, ascending = (
        trace_reducer(name, each, [dtype, position], int64, order_free=True, numpy=numpy)
        for each in (reducer, reducer._replace(step=later))
    )
    return replace(general, ascending=ascending)
