"""A call of one of NumPy's functions: on the engine if its entry serves it, and otherwise on NumPy."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.cpu.lines import in_threads
from .._backends.devices import MOVABLE, MOVES, backend_for, moving
from .._calls import operands
from .._core import Handle, State
from .._ir import dtypes
from .._ir.dtypes import CANONICAL, KIND
from .._runtime.placement import is_far, is_for_gpu, suits_gpu
from .._runtime.run_now import is_small, runs_numpy
from .._runtime.sharing import Unchanged
from .._runtime.tracking import is_tracked
from .._standard.joining import stack_nested
from . import casts
from .entry import Entry, Trait, Use
from .fallback import WITHOUT_GRADIENT, run
from .nesting import leaves, mapped
from .numpy_source import namespace
from .order import laid_out
from .ownership import as_ours, is_data, shared
from .policy import REFUSALS, STANDARD, Policy, as_class, is_traced, policy_of
from .table import entry_for

_NOT_GIVEN = inspect.signature(np.sum).parameters["keepdims"].default
_OPTIONS = (type(None), str, type, np.dtype)


def _needs_engine(arrays: Sequence[Any], function: Any) -> bool:
    """NumPy would need a copy from a GPU, lose a gradient, or misorder the NaN of bfloat16."""
    if any(not runs_numpy(x._storage.backend) or dtypes.is_bfloat16(x._dtype) for x in arrays):
        return True
    return is_tracked(*arrays) and function.__name__ not in WITHOUT_GRADIENT


def _is_worthwhile(
    policy: Policy, function: Any, entry: Entry, arrays: Sequence[Any], args: Any, kwargs: Any
) -> bool:
    use = entry.use
    if not arrays and use is Use.DEVICE and not entry.is_checked and not entry.is_composite:
        backend = backend_for(kwargs.get("device"), function.__name__)
        # The first argument is a matrix's side, or a vector's length.
        size = args[0] ** 2 if args and type(args[0]) is int else 0
        return not runs_numpy(backend) or is_for_gpu(backend, size, size)
    if use is Use.NEW or not arrays:
        return use is Use.NEW
    if use is Use.VIEW or (is_tracked(*arrays) and _needs_engine(arrays, function)):
        return True
    is_scalar_work = policy.follows_numpy and not any(x._shape for x in arrays)
    if is_scalar_work or any(0 in x._shape for x in arrays) or policy.watches_errors():
        return False
    if _needs_engine(arrays, function) or (MOVABLE and entry.pays is None and any(map(suits_gpu, arrays))):
        return True
    if State.mirrors and any(map(is_far, arrays)):
        return True
    if use is Use.LARGE and not any(x._storage.node is not None or not is_small(CPU, x.size) for x in arrays):
        return Trait.ROUNDS_COMPLEX in entry.traits and any(KIND[x._dtype] == "c" for x in arrays)
    return use is not Use.DEVICE and (entry.pays is None or entry.pays(*args, **kwargs))


def _casts_plainly(arrays: Sequence[Handle], given: Mapping[str, Any]) -> bool:
    """False if `dtype=` or `out=` may ask for a cast that the engine makes in its own way."""
    dtype, out = given.get("dtype"), given.get("out")
    steps = [CANONICAL[np.dtype(each)] for each in (dtype, getattr(out, "dtype", None)) if each is not None]
    return all(casts.is_plain(x._dtype, each) for x in arrays for each in steps) and (
        len(steps) < 2 or casts.is_plain(*steps)
    )


def _numpys_order(entry: Entry, every: Sequence[Any], given: Mapping[str, Any]) -> Any:
    """The order of NumPy's result, or `NotImplemented` if only NumPy can give that result."""
    assert entry.layout is not None
    out, ours = given.get("out"), [x for x in every if isinstance(x, Handle)]
    arrays = [x for x in ours if x is not out] or ours
    if (
        not (entry.result_kinds == "i" or _casts_plainly(arrays, given))
        or {"ddof", "correction"} <= given.keys()
    ):
        return NotImplemented
    theirs = [shared(STANDARD.cls, x, CPU) for x in every if type(x) is np.ndarray and x.ndim > 1]
    order = entry.layout([*arrays, *theirs], given) if out is None else None
    # NumPy would lose a gradient, which matters more than the layout.
    return None if order is NotImplemented and is_tracked(*arrays) else order


def _stacked(value: Any) -> Any:
    """A list with tracked arrays, which NumPy would take for one array."""
    return (
        stack_nested(value, "numpy") if type(value) in (list, tuple) and is_tracked(*leaves(value)) else value
    )


def _served(
    policy: Policy, function: Any, entry: Entry, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    if State.tapes and Trait.JOINS not in entry.traits and not entry.is_composite:
        args = list(map(_stacked, args))
    every = leaves((*args, *kwargs.values()))
    originals = list({id(x): x for x in every if isinstance(x, Handle)}.values())
    if not originals and Trait.ROUNDS in entry.traits and args and is_data(args[0]):
        # One call gives one value, whoever's its operands are.
        first = np.asarray(args[0])
        if first.dtype.kind in "fc" and first.ndim and policy.follows_numpy:
            return _served(policy, function, entry, (as_ours(first), *args[1:]), kwargs)
    if entry.is_composite and not all(isinstance(each, _OPTIONS) or is_data(each) for each in every):
        return NotImplemented
    if not entry.serves(args, kwargs) or not _is_worthwhile(policy, function, entry, originals, args, kwargs):
        return NotImplemented
    if not originals:
        return policy.result(entry.function(*args, **kwargs), entry.has_scalars)
    has_layout = policy.follows_numpy and entry.layout is not None
    order = _numpys_order(entry, every, entry.by_name(args, kwargs)) if has_layout else None
    if order is NotImplemented:
        return order
    cls = namespace().ndarray if entry.is_composite else policy.cls if entry.use is Use.NEW else STANDARD.cls
    given = {id(x): as_class(cls, x) for x in originals}
    if any(type(x) is not cls for x in originals):
        args, kwargs = mapped(lambda x: given.get(id(x), x), (tuple(args), dict(kwargs)))
    # NumPy returns a new view, where the engine may return the operand itself.
    keeps = entry.use is not Use.NEW and (
        entry.use is not Use.VIEW or entry.is_composite or function is np.real
    )

    def finished(result: Any) -> Any:
        if isinstance(result, np.generic) and not policy.follows_numpy:
            return operands.own_host(originals[0]._storage.backend, np.array(result))
        if not isinstance(result, Handle):
            return result
        for x in originals:
            if result._storage is x._storage:
                if keeps and result is given[id(x)]:
                    return x
                return policy.view(result, x, entry.has_scalars)
        if len(order or ()) == len(result._shape) or (entry.is_composite and not policy.follows_numpy):
            result = laid_out(result, order)
        return policy.result(result, entry.has_scalars)

    with Unchanged():
        result = entry.function(*args, **kwargs)
        if isinstance(result, tuple | list):
            result = getattr(result, "_make", type(result))(map(finished, result))
        else:
            result = finished(result)
    return result


def attempt(policy: Policy, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The engine's result for a call of one of NumPy's functions, or `NotImplemented`."""
    if (entry := entry_for(function)) is None:
        return NotImplemented
    if kwargs:
        kwargs = {
            name: value
            for name, value in kwargs.items()
            if value is not _NOT_GIVEN and not (value is None and name in ("out", "device", "like"))
        }
    may_move = policy.follows_numpy and (MOVABLE or not State.creates_on_cpu or "device" in kwargs)
    try:
        if may_move and MOVES.get() is None:
            # Beside an array that stays on a GPU, so do new ones.
            moves = all(x._storage.backend.is_host for x in leaves(args) if isinstance(x, Handle))
            return moving(_served, policy, function, entry, args, kwargs, moves=moves)
        return _served(policy, function, entry, args, kwargs)
    except REFUSALS as error:
        # A composite's errors are NumPy's own, or come of new arrays on another device than the operands'.
        if not (policy.follows_numpy or entry.is_composite):
            raise
        # NumPy cannot be given such arrays, so it has no better error to give.
        if is_traced(args) or (is_tracked(*args) and not isinstance(error, TypeError)):
            raise
        return NotImplemented


def call(
    policy: Policy, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], like: Any = None
) -> Any:
    """A call of one of NumPy's functions. With no array among the arguments, the result goes where `like` is."""
    placed, entry = kwargs, entry_for(function)
    if like is not None and entry is not None and not any(isinstance(x, Handle) for x in leaves(args)):
        placed = (
            {"device": like.device, **kwargs} if entry.has_parameters_for((), {"device": None}) else kwargs
        )
    result = attempt(policy, function, args, placed)
    if result is not NotImplemented:
        return result
    name = f"{function.__module__}.{function.__name__}"
    # Without its dispatcher, which would come back here for an array inside some other container.
    return run(
        name, in_threads(getattr(function, "__wrapped__", function), name), args, kwargs, policy, like=like
    )


def array_function(
    x: Handle, function: Callable[..., Any], types: Collection[type], args: Any, kwargs: Any
) -> Any:
    """NumPy's `__array_function__` protocol."""
    if not all(issubclass(each, Handle | np.ndarray) for each in types):
        return NotImplemented
    policy = policy_of(x)
    if function is np.empty_like and policy is STANDARD and dtypes.parse(kwargs.get("dtype")).names:
        # Dask's `argmax` takes this error as its cue to keep the chunks' type, instead of going on in NumPy.
        raise TypeError("numpy.empty_like: shadowarray has no records. Use numpy.empty for a NumPy array.")
    return call(policy, function, args, kwargs, x)
