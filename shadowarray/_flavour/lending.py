"""The generic wrapper: NumPy's own function runs on our memory, and its results become ours."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import update_wrapper, wraps
from inspect import isfunction, ismethod
from typing import Any

import numpy as np

from .._backends import profiling
from .._backends.base import Backend
from .._backends.cpu.backend import CPU
from .._backends.cpu.lines import in_threads
from .._backends.devices import backend_for
from .._calls import operands
from .._calls.fallback import Loan
from .._core import Handle, State, view_of, window
from .._ir.dtypes import COMPONENT, NDArray
from .._ir.layout import may_overlap_itself
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import strides_of
from .._runtime.record import MAX_PIECES
from .._runtime.tracking import is_tracked, refuse_tracked
from .adoption import adopted, our_dtype, owned
from .edge import Flavour, entered

# A long list that starts with one of these is not searched. NumPy converts any of our arrays that it meets there.
_ATOMS = frozenset((bool, int, float, complex, str, np.float64, np.int64))
_CONTAINERS = frozenset((list, tuple, dict))
_SHORT = 16
_DEEPEST = 8
# The exceptions to the rule that results become ours, by the start of the function's full name.
# These work with NumPy's subclasses or with memory that is not ours, or only compare.
KEEP_RESULTS = (
    "numpy.ma.", "numpy.rec.", "numpy.testing.", "numpy.ctypeslib.", "numpy.lib.recfunctions.", "numpy.matlib.",
    "numpy.nested_iters", "numpy.ndarray.__array_wrap__",
)  # fmt: skip


def mapped(function: Callable[[Any], Any], value: Any, depth: int = _DEEPEST) -> Any:
    """Apply a function to what is inside lists, tuples and dicts. One in which nothing changes is kept."""
    kind = type(value)
    if kind is dict and depth:
        return dict(zip(value, parts)) if (parts := _changed(function, [*value.values()], depth)) else value
    if (kind is list or kind is tuple or (isinstance(value, tuple) and hasattr(kind, "_make"))) and depth:
        if len(value) > _SHORT and type(value[0]) in _ATOMS:
            return value
        return getattr(kind, "_make", kind)(parts) if (parts := _changed(function, value, depth)) else value
    return value if kind in _ATOMS else function(value)


def leaves(values: Sequence[Any]) -> Sequence[Any]:
    """Some values, with what `mapped` finds in place of each list, tuple or dict."""
    if _CONTAINERS.isdisjoint(map(type, values)):
        return values
    found: list[Any] = []

    def note(value: Any) -> Any:
        found.append(value)
        return value

    for each in values:
        mapped(note, each)
    return found


def _changed(function: Callable[[Any], Any], values: Sequence[Any], depth: int) -> list[Any] | None:
    parts = [mapped(function, each, depth - 1) for each in values]
    return parts if any(a is not b for a, b in zip(parts, values)) else None


class _Call:
    """One call of NumPy's, with the arrays that it was given."""

    def __init__(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], device: Any) -> None:
        self.ours: dict[int, Handle] = {}
        self.theirs: list[NDArray] = []
        for each in (*args, *kwargs.values()):
            mapped(self._note, each)
        self.standard = {key: entered(x) for key, x in self.ours.items()}
        self.backend = operands.common_backend([*self.standard.values()], name)
        self.loan = Loan(self.backend, [*self.standard.values()], name) if self.ours else None
        if device is not None:
            self.backend = backend_for(device, name)

    def _note(self, value: Any) -> Any:
        if isinstance(value, Handle):
            self.ours[id(value)] = value
        elif isinstance(value, np.ndarray):
            self.theirs.append(value)
        return value

    def stand_in(self, value: Any) -> Any:
        if self.loan is not None and isinstance(value, Handle):
            return self.loan.stand_in(self.standard[id(value)])
        return np.ndarray if value is Flavour.cls else value

    def result(self, box: list[Any]) -> Any:
        """What the user gets for the result that is alone in a list."""
        kind = type(box[0])
        if kind is np.ndarray:
            return self._array(box)
        if kind is list or kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            if not box[0] or not {np.ndarray, list, tuple}.intersection(map(type, box[0][:_SHORT])):
                return box[0]
            boxes = [[each] for each in box.pop()]
            return getattr(kind, "_make", kind)([self.result(each) for each in boxes])
        return box[0]

    def _array(self, box: list[Any]) -> Any:
        for x in self.ours.values():
            if box[0] is self.stand_in(x):
                return x
        for each in self.theirs:
            # The user's subclass has rules for its own memory, which may hand this view back to NumPy.
            if box[0] is each or (type(each) is not np.ndarray and np.may_share_memory(box[0], each)):
                return box[0]
        if box[0].base is not None:
            for x in self.ours.values():
                if (found := _view(x, self.stand_in(x), box[0])) is not None:
                    return found
        return adopted(box, self.backend)


class _NativeCall(_Call):
    """A call that the native core has made. It lent our arrays in the order in which they come."""

    def __init__(self, args: Sequence[Any], lent: Sequence[NDArray]) -> None:
        self.ours, self.theirs, self.backend = {}, [], CPU
        for each in args:
            mapped(self._note, each)
        self.lent = dict(zip(self.ours, lent))

    def stand_in(self, value: Any) -> Any:
        return self.lent[id(value)]


def taken_back(box: list[Any], args: Sequence[Any], lent: Sequence[NDArray]) -> Any:
    """What the user gets for the result of a call that the native core has made."""
    return _NativeCall(args, lent).result(box)


def _view(x: Handle, lent: NDArray, result: NDArray) -> Any:
    """Our view for a result on the memory that was lent for `x`. None if it has other memory, or only NumPy can."""
    source = lent.base if isinstance(lent.base, np.ndarray) else lent
    if result.base is not source and result.base is not lent and not np.may_share_memory(result, lent):
        return None
    dtype, backend = our_dtype(result.dtype), x._storage.backend
    if dtype is None:
        return None
    size = dtype.itemsize
    in_bytes = [stride * x._dtype.itemsize for stride in strides_of(x)]
    is_alike = all(a == b or n == 1 for a, b, n in zip(in_bytes, lent.strides, x._shape))
    start, is_read_only = result.__array_interface__["data"]
    moved = start - lent.__array_interface__["data"][0]
    is_whole = not any(each % size for each in (moved, *result.strides))
    strides = tuple([stride // size for stride in result.strides])
    is_usual = is_read_only or not may_overlap_itself(result.shape, strides)
    if is_alike and is_whole and is_usual and dtype in (x._dtype, COMPONENT.get(x._dtype, x._dtype)):
        offset = (x._offset * x._dtype.itemsize + moved) // size if result.size else 0
        if _is_inside(x, result, start - moved):
            return view_of(Flavour.cls, x._storage, result.shape, strides, offset, dtype, not is_read_only)
    return None if backend.shares_host_memory else _read_only_copy(backend, result)


def _is_inside(x: Handle, result: NDArray, address: int) -> bool:
    """Whether a result stays within the storage of `x`, whose first element is at an address."""
    low, high = np.lib.array_utils.byte_bounds(result)
    start, storage = address - x._offset * x._dtype.itemsize, x._storage
    return not result.size or start <= low <= high <= start + storage.dtype.itemsize * int(
        np.prod(storage.shape)
    )


def _read_only_copy(backend: Backend, result: NDArray) -> Handle:
    """A write to it would not reach the array that it should be a view of."""
    copy = owned(backend, result, result.dtype)
    copy._writable = False
    return copy


def _is_trivial(function: Callable[..., Any], args: Sequence[Any]) -> bool:
    """Whether a call is not worth a line in a profile: it works on single numbers, or reads a list of them."""
    first = args[0] if args else None
    if function is np.array or function is np.asarray or function is np.asanyarray:
        first = first[0] if type(first) in (list, tuple) and first else first
        return type(first) in _ATOMS
    is_arithmetic = function is np.all or isinstance(getattr(function, "__self__", None), np.ufunc)
    return is_arithmetic and all(map(np.isscalar, args))


def _called(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except ValueError as error:
        if "__array__ method not producing an array" not in str(error) or not _adapted(
            [*args, *kwargs.values()]
        ):
            raise
    return function(*args, **kwargs)


def _adapted(arguments: list[Any]) -> bool:
    """Have the user's `__array__` methods, which make our arrays, give NumPy's: it insists on those."""
    owners = {
        next(base for base in cls.__mro__ if "__array__" in vars(base))
        for cls in map(type, leaves(arguments))
        if isfunction(getattr(cls, "__array__", None))
    }
    for cls in (owners := {each for each in owners if not hasattr(vars(each)["__array__"], "gives_numpys")}):
        cls.__array__ = _giving_numpys(vars(cls)["__array__"])  # type: ignore[attr-defined]
    return bool(owners)


def _giving_numpys(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def converting(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        return np.asarray(result) if isinstance(result, Handle) else result

    converting.gives_numpys = True  # type: ignore[attr-defined]
    return converting


def run(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    keep_results: bool = False,
) -> Any:
    """`function(*args, **kwargs)` on NumPy's arrays, counted under a name. Its writes reach our arrays."""
    if State.tapes and is_tracked(*leaves([*args, *kwargs.values()])):
        from . import tracked

        if name not in tracked.WITHOUT_GRADIENT:
            return tracked.on_engine(name, args, kwargs)
        args, kwargs = mapped(
            lambda x: operands.inspected(x) if is_tracked(x) else x, [list(args), dict(kwargs)]
        )
    device = kwargs.get("device")
    if device is not None:
        kwargs = {**kwargs, "device": "cpu"}
    call = _Call(name, args, kwargs, device)
    args = [mapped(call.stand_in, each) for each in args]
    kwargs = {key: mapped(call.stand_in, each) for key, each in kwargs.items()}
    try:
        if _is_trivial(function, args):
            box = [_called(function, args, kwargs)]
        else:
            box = [profiling.fallback(name, _called, function, args, kwargs)]
    finally:
        if call.loan is not None:
            call.loan.write_back()
    return box[0] if keep_results or name.startswith(KEEP_RESULTS) else call.result(box)


def on_numpy(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """The flavour's function for one of NumPy's, whose full name is given."""
    threaded = in_threads(function, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return run(name, threaded, args, kwargs)

    return named(wrapper, function, name)


def named(wrapper: Callable[..., Any], function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Give a wrapper NumPy's docstring and signature, and the name by which `pickle` finds it."""
    update_wrapper(wrapper, function, updated=())
    module, _, wrapper.__qualname__ = name.rpartition(".")
    wrapper.__module__ = f"shadowarray.{module}"
    return wrapper if hasattr(type(function), "__get__") and not ismethod(function) else _Unbound(wrapper)


class _Unbound:
    """Like a built-in function, such as `array`, it does not become a method as an attribute of a class."""

    __slots__ = ("__call__", "__dict__")
    __call__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__call__ = function
        update_wrapper(self, function, updated=())

    def __reduce__(self) -> str:
        return self.__call__.__qualname__

    def __repr__(self) -> str:
        return repr(self.__call__)


def read(name: str, function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """`run` for an exact function that only reads and keeps nothing, so that other readers may go on waiting."""
    refuse_tracked(args, name)
    backend = operands.common_backend(args, name)
    values = mapped(lambda x: operands.to_host(x) if isinstance(x, Handle) else x, list(args))
    box = [profiling.fallback(name, function, *values)]
    return adopted(box, backend) if type(box[0]) is np.ndarray else box[0]


def joined(name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`read` for a copy of many arrays on the CPU, too many to fuse. Any other call gives `NotImplemented`."""
    pieces: Any = args[0] if args else None
    if type(pieces) not in (list, tuple) or len(pieces) <= MAX_PIECES or type(pieces[0]) is not Flavour.cls:
        return NotImplemented
    if set(map(type, pieces)) != {Flavour.cls} or len(args) > 2 or not kwargs.keys() <= {"axis", "dtype"}:
        return NotImplemented
    storages = [x._storage for x in pieces]
    dtype = kwargs.get("dtype", args[-1] if len(args) > 1 and function in (np.array, np.asarray) else None)
    # An array of objects could keep the pieces.
    if {each.backend for each in storages} != {CPU} or np.dtype(dtype).hasobject or is_tracked(*pieces):
        return NotImplemented
    evaluate_storages([each for each in storages if each.node is not None])
    box = [profiling.fallback(name, lambda: function(list(map(window, pieces)), *args[1:], **kwargs))]
    return adopted(box, CPU)
