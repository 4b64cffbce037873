"""`z[m] = f(z[m])` on a GPU as one `where`, so that nobody waits for the count of `m`.

In a statement that ends by writing through its mask, `z[m]` is left uncounted: it holds all of `z`, and elementwise
operations apply to all. Any other use first makes it, in place, the array that it stands for. So the look at the
statement decides only the speed.
"""

from __future__ import annotations

import dis
import math
from collections.abc import Callable, Sequence
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from .._calls import dispatch
from .._core import LOCK, Handle, State, graph_under, view_of
from .._ir import dtypes
from .._ir.kinds import LOAD
from .._runtime import record
from .._runtime.evaluate import finish_postponed
from .._runtime.float_errors import Warns
from .._runtime.handle import allocate
from .._runtime.placement import is_for_gpu
from . import casts, operators, ufuncs, warning
from .policy import NUMPYS, Uncounted

_SCALARS = (bool, int, float, complex)
_MOST_PLACES = 1024
# By a subscript's code and offset. The code is kept, so that its `id` stays its own.
_places: dict[tuple[int, int], tuple[CodeType, bool]] = {}
_FIELD: Any = vars(Handle)["_base"]


class _Whole(NamedTuple):
    """`values` has the mask's shape. `chosen` is a pending copy of `mask`, which the program may go on to change."""

    values: Any
    mask: Handle
    chosen: Any


def _ends_in_masked_write(code: CodeType, offset: int) -> bool:
    """Whether the statement of a subscript stores through a key of the same name."""
    read: object = None
    last: object = None
    for each in dis.get_instructions(code):
        if each.offset <= offset:
            read = last
        elif each.opname.startswith(("STORE_", "POP_TOP", "RETURN_")):
            return each.opname == "STORE_SUBSCR" and read is not None and last in (read, ...)
        if each.opname in ("COPY", "SWAP"):
            # `z[m] += 1` has its key on the stack.
            last = ...
        elif each.opname != "EXTENDED_ARG":
            name = each.argval[-1] if type(each.argval) is tuple and each.argval else each.argval
            last = name if each.opname.startswith("LOAD_") and type(name) is str else None
    return False


def _is_in_masked_write(code: CodeType, offset: int) -> bool:
    if (found := _places.get((id(code), offset))) is None:
        if len(_places) >= _MOST_PLACES:
            _places.clear()
        found = _places[id(code), offset] = code, _ends_in_masked_write(code, offset)
    return found[1]


def _is_bound_for_gpu(x: Handle) -> bool:
    if (node := x._storage.node) is None:
        return x._storage.has_gpu_copy
    loads = [
        each for each in graph_under([node]) if each.kind is LOAD and math.prod(each.shape) >= State.large
    ]
    return not loads or any(each.is_away or (each.storage and each.storage.has_gpu_copy) for each in loads)


def _may_drop_errors() -> bool:
    """Whether operations wait, so that `where` can drop their faults."""
    return not (State.tapes or warning.errors_are_watched() or warning.by_settings() & Warns.AT_CALL)


def _uncounted(whole: _Whole) -> Any:
    empty = allocate(NUMPYS.cls, whole.chosen._storage.backend, (0,), dtypes.bool_)
    result = view_of(_uncounted_class(), empty._storage, (0,), (1,), 0, dtypes.bool_)
    _FIELD.__set__(result, whole)
    return result


def read(x: Handle, mask: Handle, caller: FrameType | None) -> Any:
    """`x[mask]` for a large mask of the same shape, or None if it is to be counted now."""
    if caller is None or not _is_in_masked_write(caller.f_code, caller.f_lasti) or not _may_drop_errors():
        return None
    if x._storage.is_shared() or mask._storage.is_shared() or not any(map(_is_bound_for_gpu, (x, mask))):
        return None
    if not is_for_gpu(x._storage.backend, math.prod(x._shape), 0):
        return None
    return _uncounted(_Whole(record.cast(x, x._dtype), mask, record.cast(mask, dtypes.bool_)))


def _whole_of(x: object) -> _Whole | None:
    found = _FIELD.__get__(x) if issubclass(type(x), Uncounted) else None
    return found if type(found) is _Whole else None


def _is_through(whole: _Whole, mask: Any) -> bool:
    """Whether it was chosen by this mask as that is now. A write would have cut the copy off from it."""
    finish_postponed()
    if mask is not whole.mask or (node := whole.chosen._storage.node) is None:
        return False
    is_alike = (mask._shape, mask._dtype) == (node.shape, node.dtype)
    return is_alike and node.inputs[0].storage is mask._storage


def _count(x: Any) -> None:
    """Make it a plain array. One that an operation took its class from is so in all but that."""
    with LOCK:
        if (whole := _whole_of(x)) is not None:
            # What the mask drops must give no warning.
            chosen = whole.chosen
            Handle._become(
                x, dispatch.where(chosen, whole.values, np.zeros((), whole.values._dtype)[()])[chosen]
            )
            _FIELD.__set__(x, None)
        object.__setattr__(x, "__class__", NUMPYS.cls)


def _applied(
    ufunc: np.ufunc, inputs: Sequence[Any], apply: Callable[[tuple[Any, ...]], Any]
) -> _Whole | None:
    """The whole result, if the operands are numbers and selections by one mask, and no element can be an error."""
    wholes = [_whole_of(x) for x in inputs]
    first = next(filter(None, wholes), None)
    if first is None or ufunc.nout > 1 or ufunc.signature or not _may_drop_errors():
        return None
    for x, whole in zip(inputs, wholes):
        is_number = type(x) in _SCALARS or issubclass(type(x), np.number | np.bool_)
        if not (is_number or (whole and (whole.chosen is first.chosen or _are_alike(whole, first)))):
            return None
    values = tuple([whole.values if whole else x for x, whole in zip(inputs, wholes)])
    is_whole_power = (
        ufunc is np.power and np.result_type(*[getattr(x, "dtype", x) for x in values]).kind in "iu"
    )
    if is_whole_power and (wholes[1] or values[1] < 0):
        return None
    result = apply(values)
    return first._replace(values=result) if type(result) is NUMPYS.cls else None


def _are_alike(first: _Whole, second: _Whole) -> bool:
    return _is_through(first, first.mask) and _is_through(second, first.mask)


def _called(ufunc: np.ufunc, inputs: Sequence[Any]) -> Any:
    """A ufunc's uncounted result, or None."""
    is_ours = ufuncs.implementation(ufunc) is not None and len(inputs) == ufunc.nin
    whole = _applied(ufunc, inputs, lambda values: ufuncs.applied(NUMPYS, ufunc, values)) if is_ours else None
    return whole and _uncounted(whole)


def _written(x: Any, key: Any, value: Any) -> bool:
    """Do `x[key] = value`, if that needs no count."""
    whole = _whole_of(value)
    if whole is None or type(x) is not NUMPYS.cls or not _is_through(whole, key) or not _may_drop_errors():
        return False
    storage, values = x._storage, whole.values
    if not x._writable or x._shape != values._shape or storage.backend is not values._storage.backend:
        return False
    if storage.is_shared() or not casts.is_plain(values._dtype, x._dtype):
        return False
    dispatch.write_where(x, whole.chosen, values)
    return True


def _counting(name: str) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        _count(self)
        return getattr(NUMPYS.cls, name)(self, *args, **kwargs)

    return method


def _operator(name: str, form: str) -> Callable[..., Any]:
    ufunc, counting = operators.OPERATORS[name][0], _counting(f"__{form}{name}__")

    def method(self: Any, /, *others: Any) -> Any:
        inputs = (*others, self) if form == "r" else (self, *others)
        own = _whole_of(self)
        whole = own and _applied(ufunc, inputs, lambda values: operators.fused(name, own.values, values))
        if whole is None or (own and form == "i" and whole.values._dtype != own.values._dtype):
            return counting(self, *others)
        if form != "i":
            return _uncounted(whole)
        _FIELD.__set__(self, whole)
        return self

    return method


@cache
def _uncounted_class() -> Any:
    plain = NUMPYS.cls
    left_alone = {
        "__new__",
        "__init__",
        "__init_subclass__",
        "__subclasshook__",
        "__class_getitem__",
        "__class__",
    }
    special = [name for name in dir(plain) if name.startswith("__") and name not in left_alone]
    body: dict[str, Any] = {name: _counting(name) for name in special if callable(getattr(plain, name))}
    for name in operators.OPERATORS:
        body |= {
            key: _operator(name, form) for form in ("", "r", "i") if (key := f"__{form}{name}__") in body
        }
    body |= {"__slots__": (), "__module__": plain.__module__, "__hash__": None}
    body |= {"__array_ufunc__": plain.__array_ufunc__, "_called": _called, "_written": _written}
    return type.__new__(type(plain), plain.__name__, (plain, Uncounted), body)
