"""NumPy's own function runs on our arrays, on any device. Its writes reach them, and its results become ours."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from inspect import ismethoddescriptor, signature
from typing import Any

import numpy as np

from .._backends import profiling
from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.devices import backend_for, movable_for
from .._backends.movable import Movable
from .._calls import operands
from .._core import Handle, State, window
from .._ir.dtypes import CANONICAL, NDArray
from .._runtime import placement, sharing, writes
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import strides_of
from .._runtime.record import MAX_PIECES
from .._runtime.tracking import is_tracked, lost_gradient, refuse_tracked
from . import array_likes
from .nesting import ATOMS, SHORT, leaves, mapped
from .order import is_fortran
from .ownership import same_view, taken_over
from .policy import NUMPYS, Policy
from .warning import at_users_line

# The exceptions to the rule that results become ours, by the start of the function's full name.
# These work with NumPy's subclasses or with memory that is not ours, or only compare.
KEEP_RESULTS = (
    "numpy.ma.", "numpy.rec.", "numpy.testing.", "numpy.ctypeslib.", "numpy.lib.recfunctions.", "numpy.matlib.",
    "numpy.nested_iters", "numpy.ndarray.__array_wrap__",
)  # fmt: skip
# No gradient flows through their results, so NumPy may have a copy of a tracked array's values.
WITHOUT_GRADIENT = frozenset((
    "allclose", "argpartition", "argsort", "argwhere", "array2string", "array_equal", "array_repr", "array_str",
    "digitize", "flatnonzero", "isclose", "isin", "lexsort", "matrix_rank", "nonzero", "searchsorted",
))  # fmt: skip
# These print or save, which must not change where later work runs.
_LOOKERS = frozenset((
    "array2string", "array_repr", "array_str", "dump", "dumps", "save", "savetxt", "savez", "savez_compressed",
    "tofile",
))  # fmt: skip
# Of the functions in these modules, only the next write an array that is not named by one of the options.
_PLAIN_MODULES = re.compile(r"numpy(\.fft|\.linalg)?")
_WRITERS = frozenset(("copyto", "fill_diagonal", "nan_to_num", "place", "put", "put_along_axis", "putmask"))
_WRITING_OPTIONS = frozenset(("out", "overwrite_input"))
_INERT = (Handle, int, float, complex, str, type(None), type, np.generic, np.dtype)


def _only_reads(name: str, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether a call is sure to write none of its arguments."""
    (module, _, last), given = name.rpartition("."), leaves((*args, *kwargs.values()))
    if last in _LOOKERS:
        return not any(map(callable, given))
    named = getattr(sys.modules[module], last, None) if _PLAIN_MODULES.fullmatch(module) else None
    if named is None or isinstance(named, type) or last in _WRITERS or _WRITING_OPTIONS & kwargs.keys():
        return False
    # Any other object could bring code of its own.
    if not all(type(each) is np.ndarray or isinstance(each, _INERT) for each in given):
        return False
    # A name is only a label: `x += y` has that of `add`.
    if isinstance(named, np.ufunc):
        return (function is named or function == named.__call__) and len(args) == named.nin
    try:
        positional = list(inspect.signature(named).parameters)[: len(args)]
    except (TypeError, ValueError):
        return False
    return inspect.unwrap(function) is inspect.unwrap(named) and _WRITING_OPTIONS.isdisjoint(positional)


def in_its_layout(x: Handle, read: Callable[[Handle], NDArray] = operands.to_host) -> NDArray:
    """`to_host`, with as much of the layout as `order="K"` and `order="A"` can see."""
    values = read(x)
    if x._storage.backend.shares_host_memory:
        return values
    order = sorted(range(len(x._shape)), key=lambda axis: -abs(strides_of(x)[axis]))
    values = np.asarray(values.transpose(order), order="C").transpose(np.argsort(order))
    if values.flags.fnc and not is_fortran(x):
        spaced = np.empty((len(values) + 1, *values.shape[1:]), values.dtype, order="F")[1:]
        spaced[...] = values
        return spaced
    return values


class _Call:
    """One call of NumPy's. It sees our arrays as views where the host can reach them, or else as copies."""

    def __init__(self, policy: Policy, arguments: Sequence[Any]) -> None:
        self.policy = policy
        self.backend: Backend = CPU
        every = leaves(arguments)
        self.ours = {id(x): x for x in every if isinstance(x, Handle)}
        self.theirs = [x for x in every if isinstance(x, np.ndarray)]
        self.shown: dict[int, NDArray] = {}
        self.before: dict[int, bytes] = {}

    def show_all(self, only_reads: bool = False) -> None:
        evaluate_storages([x._storage for x in self.ours.values()])
        for key, x in self.ours.items():
            if is_direct := x._storage.backend.shares_host_memory:
                values = sharing.export_host(x, only_reads)
            else:
                values = in_its_layout(x)
                values.flags.writeable = x._writable
            if x._writable and not (is_direct and x._storage.on_write is None):
                self.before[key] = values.tobytes()
            self.shown[key] = values

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, Handle):
            return self.shown[id(value)]
        return np.ndarray if value is not None and value is NUMPYS.cls else array_likes.for_numpy(value)

    def write_back(self) -> None:
        """Comparing finds every argument that NumPy wrote, without a list of the functions that write."""
        for key, before in self.before.items():
            x, values = self.ours[key], self.shown[key]
            if before == values.tobytes():
                continue
            if x._storage.backend.shares_host_memory and x._storage.on_write is not None:
                x._storage.on_write()
            else:
                writes.assign(x, operands.from_host(x._storage.backend, values, "numpy"))

    def result(self, box: list[Any]) -> Any:
        """What the user gets for the result that is alone in a list."""
        kind, has_scalars = type(box[0]), self.policy.follows_numpy
        if kind is np.ndarray:
            return self._array(box)
        if kind is list or kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            if has_scalars and {np.ndarray, list, tuple}.isdisjoint(map(type, box[0][:SHORT])):
                return box[0]
            boxes = [[each] for each in box.pop()]
            return getattr(kind, "_make", kind)([self.result(each) for each in boxes])
        if not has_scalars and issubclass(kind, np.generic) and box[0].dtype in CANONICAL:
            return operands.own_host(self.backend, np.array(box[0]))
        return array_likes.original(box[0])

    def _array(self, box: list[Any]) -> Any:
        cls, viewed = self.policy.cls, None
        for key, x in self.ours.items():
            if box[0] is self.shown[key]:
                return x
        for each in self.theirs:
            # The user's subclass has rules for its own memory, which may hand this view back to NumPy.
            if box[0] is each or (type(each) is not np.ndarray and np.may_share_memory(box[0], each)):
                return box[0]
        if box[0].base is not None:
            for key, x in self.ours.items():
                if (found := same_view(cls, x, self.shown[key], box[0])) is not None:
                    return self.policy.view(found, x)
                viewed = x if np.may_share_memory(box[0], self.shown[key]) else viewed
        if not self.policy.follows_numpy and sharing.owned_chain(box[0]) is not None:
            is_view = any(np.may_share_memory(box[0], each) for each in (*self.theirs, *self.shown.values()))
            box[0] = box[0] if is_view else np.require(box[0], requirements=["C", "A", "W"])
        result = taken_over(cls, box, self.backend)
        if viewed is not None and isinstance(result, Handle):
            result._base = viewed if viewed._base is None else viewed._base
        return result


def taken_back(box: list[Any], args: Sequence[Any], shown: Sequence[NDArray]) -> Any:
    """What the user gets for the result of a call that the native core has made, with these views of our arrays."""
    call = _Call(NUMPYS, args)
    call.shown = dict(zip(call.ours, shown))
    call.backend = operands.common_backend([*call.ours.values()], "numpy", movable_for)
    return call.result(box)


def _is_trivial(function: Callable[..., Any], args: Sequence[Any]) -> bool:
    """Whether a call is not worth a line in a profile: it works on single numbers, or reads a list of them."""
    first = args[0] if args else None
    if function is np.array or function is np.asarray or function is np.asanyarray:
        first = first[0] if type(first) in (list, tuple) and first else first
        return type(first) in ATOMS
    is_arithmetic = function is np.all or isinstance(getattr(function, "__self__", None), np.ufunc)
    return is_arithmetic and all(map(np.isscalar, args))


def _check_keywords(name: str, function: Callable[..., Any], kwargs: Mapping[str, Any]) -> None:
    """A keyword that NumPy lacks, such as PyTorch's `dim`, is what keeps a call from the engine."""
    namesake = getattr(np, name.rpartition(".")[2], None) if ismethoddescriptor(function) else function
    with suppress(ValueError):
        if kwargs and callable(namesake):
            try:
                signature(namesake).bind_partial(**kwargs)
            except TypeError as error:
                raise TypeError(f"{name}: {error}.") from None


def run(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    policy: Policy = NUMPYS,
    *,
    like: Handle | None = None,
    keep_results: bool = False,
) -> Any:
    """`function(*args, **kwargs)`, counted under a name. Results go to the arguments' device, or that of `like`."""
    if State.tapes and is_tracked(*leaves([*args, *kwargs.values()])):
        if name.rpartition(".")[2] not in WITHOUT_GRADIENT:
            _check_keywords(name, function, kwargs)
            raise lost_gradient(name)
        like = next(filter(is_tracked, leaves([*args, *kwargs.values()])))
        args, kwargs = mapped(
            lambda x: operands.inspected(x) if is_tracked(x) else x, [list(args), dict(kwargs)]
        )
    call = _Call(policy, (*args, *kwargs.values()))
    find = movable_for if policy.follows_numpy else backend_for
    call.backend = operands.common_backend([*call.ours.values(), like], name, find)
    if kwargs.get("device") is not None:
        call.backend, kwargs = find(kwargs["device"], name), {**kwargs, "device": "cpu"}
    if type(call.backend) is not Movable or not call.ours:
        if call.ours:
            call.show_all()
        return _made(call, name, function, args, kwargs, keep_results)
    only_reads = _only_reads(name, function, args, kwargs)
    flag = "only_looks" if only_reads and name.rpartition(".")[2] in _LOOKERS else "for_host"
    try:
        placement.with_flag(flag, call.show_all, only_reads)
        return _made(call, name, function, args, kwargs, keep_results)
    finally:
        call.shown.clear()
        # Whoever has kept a view may write through it.
        for x in call.ours.values():
            if x._storage.has_gpu_copy and x._storage.is_shared():
                x._storage.move_to_host()


def _made(
    call: _Call,
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    keep_results: bool,
) -> Any:
    policy = call.policy
    args = [mapped(call.stand_in, each) for each in args]
    work = partial(function, *args, **{key: mapped(call.stand_in, each) for key, each in kwargs.items()})
    work = partial(at_users_line, work) if policy.follows_numpy else np.errstate(all="ignore")(work)
    try:
        box = [work() if _is_trivial(function, args) else profiling.fallback(name, work)]
    finally:
        call.write_back()
    del work
    return box[0] if keep_results or name.startswith(KEEP_RESULTS) else call.result(box)


def run_with(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`run`, in a form for `partial`."""
    return run(name, function, args, kwargs)


def read(name: str, function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """`run` for an exact function that only reads and keeps nothing, so that other readers may go on waiting."""
    refuse_tracked(args, name)
    backend = operands.common_backend(args, name)
    values = mapped(lambda x: in_its_layout(x) if isinstance(x, Handle) else x, list(args))
    box = [profiling.fallback(name, function, *values)]
    return taken_over(NUMPYS.cls, box, backend) if type(box[0]) is np.ndarray else box[0]


def joined(name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`read` for a copy of many arrays on the CPU, too many to fuse. Any other call gives `NotImplemented`."""
    pieces: Any = args[0] if args else None
    if type(pieces) not in (list, tuple) or len(pieces) <= MAX_PIECES or type(pieces[0]) is not NUMPYS.cls:
        return NotImplemented
    if set(map(type, pieces)) != {NUMPYS.cls} or len(args) > 2 or not kwargs.keys() <= {"axis", "dtype"}:
        return NotImplemented
    storages = [x._storage for x in pieces]
    dtype = kwargs.get("dtype", args[-1] if len(args) > 1 and function in (np.array, np.asarray) else None)
    # An array of objects could keep the pieces.
    backend, *others = {each.backend for each in storages}
    if others or not backend.is_host or np.dtype(dtype).hasobject or is_tracked(*pieces):
        return NotImplemented
    if State.mirrors and any(map(placement.is_far, pieces)):
        return NotImplemented
    evaluate_storages([each for each in storages if each.node is not None])
    box = [profiling.fallback(name, lambda: function(list(map(window, pieces)), *args[1:], **kwargs))]
    return taken_over(NUMPYS.cls, box, backend)
