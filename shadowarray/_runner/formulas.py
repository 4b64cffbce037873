"""Fusing a formula, such as `a * np.exp(-b)`, whose operands are NumPy's own arrays or shared with a library.

`formula_sites.py` writes the calls. Once `can_fuse` has seen that all operands are arrays and numbers, nothing but
their arithmetic runs until `computed`. So nothing can write meanwhile, and their memory may be read as if it were ours.

Whether a formula fuses depends on sizes and on its earlier runs, so it must give the bits that it gives unfused.
"""

from __future__ import annotations

import operator
import sys
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any
from weakref import getweakrefcount

import numpy as np

from .._backends.cpu.backend import CPU
from .._core import State, private_view
from .._ir.dtypes import OF_SCALAR_TYPE, NDArray
from .._numpy.ownership import our_dtype, owned
from .._runtime import sharing
from .._runtime.evaluate import data_of, evaluate_for_host
from .stand_ins import Table, ndarray, other_references

SITES = 1 << 16
# A look at the operands takes as long as a small operation. A site stops looking when it has used up its credit.
_MOST_CREDIT, _REWARD = 64, 8
_NUMBERS = frozenset({bool, int, float, complex, *OF_SCALAR_TYPE})
_KEY_PARTS = frozenset({int, str, slice, type(None), type(...), np.intp})
_FIELDS = (MemberDescriptorType, type(vars(namedtuple("Pair", "first"))["first"]))
_PLAIN_LOOKUPS: list[Any] = [cls.__getattribute__ for cls in (object, tuple, ModuleType, SimpleNamespace)]
_EXACT_OPERATORS = (
    "abs add and eq floordiv ge gt invert le lshift lt mod mul ne neg or rshift sub truediv xor"
)
# The dtype kinds for which ours has the bits of NumPy's. A float's `max` may pick the other zero.
_EXACT_KINDS = {f"__{name}__": "biuf" for name in _EXACT_OPERATORS.split()}
_EXACT_KINDS |= dict.fromkeys(("all", "any", "argmax", "argmin"), "biuf")
_EXACT_KINDS |= dict.fromkeys(("max", "min", "prod", "sum"), "biu")
_OPERATORS = {name: function for name, function in vars(operator).items() if name.startswith("__")}
_EXACT_POWERS = {(int, 2): "iuf", (float, 2.0): "f", (float, 0.5): "f", (int, -1): "f"}

CREDITS = Table("CREDITS")
# Python has an instruction of its own for an item of an exact list.
_credits = CREDITS.itself = [_MOST_CREDIT] * SITES


def attribute_of(owner: Any, name: str) -> Any:
    """An attribute, or None unless it is stored, so that reading it runs no code."""
    cls = type(owner)
    if cls is ndarray or cls is np.ndarray:
        return getattr(owner, name) if name in ("T", "size") else None
    if cls.__getattribute__ not in _PLAIN_LOOKUPS:
        return None
    if cls is ModuleType:
        return vars(owner).get(name)
    for base in cls.__mro__:
        if name in base.__dict__:
            kind = type(base.__dict__[name])
            if kind not in _FIELDS and hasattr(kind, "__get__"):
                return None
            break
    try:
        return object.__getattribute__(owner, name)
    except AttributeError:
        return None


def item_of(container: Any, key: Any) -> Any:
    """An item or a view, or None if getting it could run code or take long."""
    cls = type(container)
    if not _KEY_PARTS.issuperset(map(type, key if type(key) is tuple else [key])):
        return None
    if cls is ndarray and container._storage.node is not None:
        # Reading an element would compute it.
        return container
    try:
        return container[key] if cls in (ndarray, np.ndarray, dict, list, tuple) else None
    except (LookupError, TypeError, ValueError):
        return None


def _can_share(array: NDArray) -> bool:
    flags = array.flags
    return our_dtype(array.dtype) is not None and ((flags.forc and flags.aligned) or sharing.can_share(array))


def _gains(values: tuple[Any, ...]) -> bool:
    found = False
    for value in values:
        cls = type(value)
        if cls is np.ndarray:
            if not _can_share(value):
                return False
            found = found or (value.size >= State.small_alone and value.ndim > 0)
        elif cls is ndarray:
            storage = value._storage
            if not storage.backend.is_host:
                return False
            found = found or bool(storage.sharers and value.size >= State.small_alone and storage.is_shared())
        elif cls not in _NUMBERS:
            return False
    return found and State.home is not None and not State.tapes


def can_fuse(site: int, *operands: Any) -> bool:
    """Whether all operands are arrays and numbers, and a large one would stop fusion."""
    gains = _gains(operands)
    credit = min(_credits[site] + _REWARD, _MOST_CREDIT) if gains else _credits[site] - 1
    # Python tests `False` sooner than 0.
    _credits[site] = credit > 0 and credit
    return gains


def _as_private(array: NDArray) -> ndarray | None:
    """An array that passes for private, on the memory of one that is not. It must not outlive the formula."""
    x: ndarray | None = private_view(ndarray, State.home or CPU, array)
    if x is None and array.size and array.ndim and _can_share(array):
        x = sharing.on_new_storage(ndarray, State.home or CPU, array)
        x._storage.sharers = None
    return x


class _ForNumpy:
    """Our array in the place of one that is NumPy's own when the formula does not fuse."""

    __slots__ = ("array", "original")

    def __init__(self, array: ndarray, original: NDArray | None = None) -> None:
        self.array, self.original = array, original

    def __getitem__(self, key: Any) -> Any:
        assert self.original is not None
        part = self.original[key]
        return _ForNumpy(self.array[key], part) if type(part) is np.ndarray else part


def operand(value: Any) -> Any:
    cls = type(value)
    if cls is np.ndarray:
        return value if (x := _as_private(value)) is None else _ForNumpy(x, value)
    if cls is ndarray and value._storage.sharers and value._storage.backend.is_host:
        return value if (x := _as_private(data_of(value))) is None else x
    return value


def ours(value: Any) -> Any:
    """An argument for one of our functions, which have the same bits on anybody's array."""
    return value.array if type(value) is _ForNumpy else value


def computed(value: Any) -> Any:
    """A value in memory, and of the class that it has unfused, which decides the bits of what is done with it next."""
    if type(value) is _ForNumpy and value.original is not None:
        return value.original
    x = ours(value)
    if x is not value and (flags := x.flags).forc:
        # As NumPy's result would, it owns its memory, and so `taken` treats the two alike.
        result = np.empty(x.shape, x.dtype, "C" if flags.c_contiguous else "F")
        if result.size:
            backend = x._storage.backend
            target = private_view(ndarray, backend, result) if backend is CPU else None
            (sharing.on_new_storage(ndarray, backend, result) if target is None else target)[...] = x
        return result
    if type(x) is ndarray and x._storage.node is not None:
        evaluate_for_host([x._storage])
    return x if x is value else sharing.export_host(x)


def _has_numpys_bits(name: str, first: Any, last: Any) -> bool:
    kinds = _EXACT_KINDS.get(name, "")
    if name == "__pow__":
        kinds = _EXACT_POWERS.get((type(last), last), "") if type(last) in (int, float) else ""
    for each in (first, last):
        if each.dtype.kind not in kinds if hasattr(each, "dtype") else type(each) is complex:
            return False
    return bool(kinds)


def operation(first: Any, name: str, *others: Any, **options: Any) -> Callable[[], Any]:
    """An operator, or a method without arguments. One that NumPy would have run is left to it, unless we give its bits.

    The user's frame makes the call, so that NumPy's warnings name the user's line.
    """
    last = others[0] if others else first
    classes, operands = (type(first), type(last)), (ours(first), ours(last)) if others else (ours(first),)
    function = _OPERATORS.get(name) or operator.methodcaller(name, **options)
    if ndarray in classes:
        return partial(function, *operands)
    if _ForNumpy not in classes or not _has_numpys_bits(name, operands[0], operands[-1]):
        return partial(function, *map(computed, (first, *others)))
    result = function(*operands)
    return partial(_ForNumpy, result) if type(result) is ndarray else lambda: result


def _taken(value: Any) -> Any:
    if type(value) is not np.ndarray or not State.may_wait or not value.size or not value.ndim:
        return value
    flags, dtype = value.flags, our_dtype(value.dtype)
    is_usual = flags.owndata and flags.writeable and flags.forc and flags.aligned and dtype is not None
    is_ours = is_usual and State.home is not None and not getweakrefcount(value)
    return owned(ndarray, State.home, value, dtype) if is_ours else value  # type: ignore[arg-type]


def taken(result: Any) -> Any:
    """A call's result, with ours for each array of NumPy's that owns its memory and has no other holder.

    Small ones too, or else the bits of `x ** 3` and `x.sum()` would depend on the size.
    """
    probe = object()
    if type(result) not in (np.ndarray, tuple) or sys.getrefcount(result) > sys.getrefcount(probe):
        return result
    if type(result) is not tuple:
        return _taken(result)
    if np.ndarray not in map(type, result):
        return result
    counts = other_references(result)
    return tuple([item if count else _taken(item) for item, count in zip(result, counts)])
