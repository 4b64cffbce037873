"""Reducers that users write, and the built-in ones as objects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from .._calls import dispatch, operands
from .._calls.checks import Axes
from .._ir import ops
from .._runtime import record
from .._runtime.handle import Array, Default
from .._runtime.sharing import Unchanged
from .._standard import statistics
from .user_reduction import Functions, UserReduction


def _unchanged(state: Any) -> Any:
    return state


class Reducer:
    """A reduction written as four Python functions, which `reduce` turns into a fused kernel.

    The state is a number or a flat tuple of them. The functions may use operators, Python numbers and any
    elementwise function of `shadowarray`. They are traced, so they choose with `where` and not with `if`.

    Parameters
    ----------
    init
        The state of no elements: a value, a function with no arguments, or a function of the elements' dtype.
    step
        `step(state, x)` is the state with one more element.
    merge
        `merge(a, b)` is the state of the elements of two states. Elements are shared out among many states
        in no particular order, so the grouping and the order must not matter, beyond rounding.
    finish
        `finish(state)` is the result, or a tuple of results. By default it is the state.

    Attributes
    ----------
    sum, max, min
        The reducers of the functions with these names. Each has `partial_grad(result, source)`.

    Examples
    --------
    >>> norm = xp.Reducer(0.0, lambda total, x: total + x * x, xp.add, xp.sqrt)
    >>> xp.reduce(norm, xp.asarray([[3.0, 4.0], [5.0, 12.0]]), axis=1)
    Array([ 5., 13.], dtype=float64)
    """

    __module__ = "shadowarray"
    sum: ClassVar[_BuiltIn]
    max: ClassVar[_BuiltIn]
    min: ClassVar[_BuiltIn]

    def __init__(
        self,
        init: Any,
        step: Callable[[Any, Array], Any],
        merge: Callable[[Any, Any], Any],
        finish: Callable[[Any], Any] | None = None,
    ) -> None:
        self._functions = Functions(init, step, merge, _unchanged if finish is None else finish)
        for role, function in zip(Functions._fields[1:], self._functions[1:]):
            if not callable(function):
                raise TypeError(f"Reducer: {role} must be a function, got {function!r}.")

    def _reduce(self, x: Array, axis: Axes, keepdims: bool) -> Any:
        axes = statistics.reduced_axes(x, axis, "reduce")
        traced = UserReduction(self._functions, x.dtype, x._storage.backend.name)
        reductions = [traced.reduction(result) for result in traced.finish.results]
        with Unchanged():
            results = [
                statistics.reduce_with(each, x, axes, keepdims, cast_to=traced.element) for each in reductions
            ]
        return tuple(results) if traced.finish.is_tuple else results[0]


class _BuiltIn(Reducer):
    """A reducer whose four functions are written for each dtype, in `_ir.reducers`."""

    def __init__(self, function: Callable[..., Array]) -> None:
        self._function = function

    def _reduce(self, x: Array, axis: Axes, keepdims: bool) -> Array:
        return self._function(x, axis=axis, keepdims=keepdims)

    def partial_grad(self, result: Array | complex, source: Array) -> Array:
        """The derivative of a result by each element of its source, in the source's dtype.

        For `sum` it is 1. For `max` and `min` it is 1 where `source == result`, so at every tie, and 0
        elsewhere. `result` must broadcast against `source`, so reduce with `keepdims=True`.

        Examples
        --------
        >>> x = xp.asarray([1.0, 3.0, 3.0])
        >>> xp.Reducer.max.partial_grad(xp.reduce(xp.Reducer.max, x), x)
        Array([0., 1., 1.], dtype=float64)
        """
        function = "partial_grad"
        backend, (result, _) = operands.as_operands((result, source), function)
        source = operands.as_array(source, function, backend)
        if self is Reducer.sum:
            return record.full(
                Default.cls, backend, operands.as_scalar(1, source.dtype, function), source.shape
            )
        with Unchanged():
            return record.cast(dispatch.apply(ops.EQUAL, (source, result), function), source.dtype)

    def __repr__(self) -> str:
        return f"Reducer.{self._function.__name__}"

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (Reducer, self._function.__name__)


Reducer.sum, Reducer.max, Reducer.min = map(_BuiltIn, (statistics.sum, statistics.max, statistics.min))


def reduce(reducer: Reducer, x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Any:
    """Reduce along some axes, by default all. It gives an array, or a tuple of them if `finish` does.

    The reducer is traced at each call, and the numbers that it uses become part of the kernel. Half-precision
    elements arrive as float32, and a float32 result is rounded back to their dtype.

    Examples
    --------
    >>> positives = xp.Reducer(0, lambda count, x: count + (x > 0), xp.add)
    >>> xp.reduce(positives, xp.asarray([2.0, -1.0, 5.0]))
    Array(2, dtype=int64)
    """
    if not isinstance(reducer, Reducer):
        raise TypeError(
            f"reduce: the first argument must be a Reducer, got {type(reducer).__name__}. "
            "Make one with xp.Reducer(init, step, merge, finish)."
        )
    return reducer._reduce(operands.as_array(x, "reduce"), axis, keepdims)
