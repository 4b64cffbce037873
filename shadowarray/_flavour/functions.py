"""A call of one of NumPy's functions: on the engine if its rule serves it, and otherwise on NumPy."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.cpu.lines import in_threads
from .._core import Handle
from .._ir.dtypes import CANONICAL, KIND
from .._runtime.run_now import is_small
from .._runtime.sharing import Unchanged
from .._runtime.tracking import is_tracked
from . import casts
from .adoption import shared
from .edge import REFUSALS, Flavour, entered, errors_are_watched, is_traced, left
from .elementwise import is_data
from .lending import joined, leaves, mapped, named, on_numpy, run
from .order import laid_out
from .rule import Composite, Rule, Use
from .shortcuts import Calls, lending
from .table import RULES

_NOT_GIVEN = inspect.signature(np.sum).parameters["keepdims"].default
_JOINERS = (np.array, np.asarray, np.column_stack, np.concatenate, np.dstack, np.hstack, np.stack, np.vstack)
_OPTIONS = (type(None), str, type, np.dtype, type(_NOT_GIVEN))


def _is_worthwhile(use: Use, arrays: Collection[Any]) -> bool:
    if use is Use.NEW or not arrays:
        return use is Use.NEW
    if use is Use.VIEW or is_tracked(*arrays):
        return True
    has_axes = is_large = False
    for x in arrays:
        if 0 in x._shape:
            return False
        has_axes = has_axes or bool(x._shape)
        if x._storage.backend is not CPU:
            is_large = True
        elif use is Use.LARGE:
            is_large = is_large or x._storage.node is not None or not is_small(CPU, x.size)
    return has_axes and (is_large or use is Use.ALWAYS) and not errors_are_watched()


def _composed(rule: Composite, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    arrays: list[Any] = []
    use, is_shared = rule.use, False
    for value in leaves((*args, *kwargs.values())):
        if type(value) is Flavour.cls:
            arrays.append(value)
            is_shared = is_shared or bool(value._storage.sharers)
            # The engine rounds complex products and magnitudes in its own way.
            use = Use.ALWAYS if use is Use.LARGE and KIND[value._dtype] == "c" else use
        elif not isinstance(value, _OPTIONS) and (isinstance(value, Handle) or not is_data(value)):
            return NotImplemented
    if not _is_worthwhile(use, arrays):
        return NotImplemented
    if not is_shared:
        return rule.function(*args, **kwargs)
    with Unchanged():
        return rule.function(*args, **kwargs)


def _casts_plainly(arrays: Sequence[Handle], given: Mapping[str, Any]) -> bool:
    """False if `dtype=` or `out=` may ask for a cast that the engine makes in its own way."""
    dtype, out = given.get("dtype"), given.get("out")
    steps = [CANONICAL[np.dtype(each)] for each in (dtype, getattr(out, "dtype", None)) if each is not None]
    return all(casts.is_plain(x._dtype, each) for x in arrays for each in steps) and (
        len(steps) < 2 or casts.is_plain(*steps)
    )


def _served(rule: Rule, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if rule.use is Use.NEW and not any(isinstance(each, Handle) for each in (*args, *kwargs.values())):
        is_served = rule.route.has_parameters_for(args, kwargs)
        return left(rule.route.function(*args, **kwargs), rule.scalars) if is_served else NotImplemented
    ours: dict[int, Any] = {}
    originals: dict[int, Any] = {}
    theirs: list[Any] = []

    def enter(value: Any) -> Any:
        if isinstance(value, Handle):
            if id(value) not in ours:
                ours[id(value)] = x = entered(value)
                originals[id(x)] = value
            return ours[id(value)]
        if type(value) is np.ndarray and value.ndim > 1:
            theirs.append(value)
        return value

    args = [mapped(enter, each) for each in args]
    kwargs = {
        name: mapped(enter, value)
        for name, value in kwargs.items()
        if value is not _NOT_GIVEN and not (value is None and name in ("out", "device", "like"))
    }
    if not _is_worthwhile(rule.use, ours.values()) or not rule.route.serves(args, kwargs):
        return NotImplemented
    order = None
    if rule.layout is not None:
        given = rule.route.by_name(args, kwargs)
        out = given.get("out")
        arrays = [x for x in ours.values() if x is not out] or [*ours.values()]
        if not _casts_plainly(arrays, given) or {"ddof", "correction"} <= given.keys():
            return NotImplemented
        if out is None:
            order = rule.layout([*arrays, *[shared(each, CPU) for each in theirs]], given)
        if order is NotImplemented:
            if not is_tracked(*arrays):
                return order
            # NumPy would lose the gradient, which matters more than the layout.
            order = None
    with Unchanged():
        result = rule.route.function(*args, **kwargs)
        if id(result) in originals and (rule.use is not Use.VIEW or rule is RULES[np.real]):
            original = originals[id(result)]
            # `asarray` of the standard's array must change its class.
            return left(original, scalars=False) if rule.use is Use.NEW else original
        if order is not None and isinstance(result, Handle) and len(order) == len(result._shape):
            result = laid_out(result, order)
    return left(result, rule.scalars)


def attempt(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The engine's result for a call of one of NumPy's functions, or `NotImplemented`."""
    rule = RULES.get(function)
    if rule is None:
        return NotImplemented
    try:
        return _composed(rule, args, kwargs) if isinstance(rule, Composite) else _served(rule, args, kwargs)
    except REFUSALS:
        if is_traced(args):
            raise
        return NotImplemented


def flavoured(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The flavour's function for one of NumPy's, whose full name is given."""
    theirs = on_numpy(function, name)
    if function not in RULES:
        return theirs
    theirs = lending(theirs, in_threads(function, name), Calls.ALL)
    joins = function in _JOINERS

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = joined(name, function, args, kwargs) if joins else NotImplemented
        if result is NotImplemented:
            result = attempt(function, args, kwargs)
        return theirs(*args, **kwargs) if result is NotImplemented else result

    return named(wrapper, function, name)


def array_function(function: Callable[..., Any], types: Collection[type], args: Any, kwargs: Any) -> Any:
    """NumPy's `__array_function__` protocol."""
    if not all(issubclass(each, Handle | np.ndarray) for each in types):
        return NotImplemented
    result = attempt(function, args, kwargs)
    if result is not NotImplemented:
        return result
    # Without its dispatcher, which would come back here for an array inside some other container.
    implementation = getattr(function, "__wrapped__", function)
    return run(f"{function.__module__}.{function.__name__}", implementation, args, kwargs)
