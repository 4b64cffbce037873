"""What a loop takes from its frame: how each input is found, the guard on it, and its words for the machine code."""

from __future__ import annotations

import struct
from abc import ABCMeta
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from .._array.ndarray import ndarray
from .._backends.cpu.backend import CPU
from .._backends.movable import Movable
from .._core import State, window
from .._ir.dtypes import CANONICAL
from .._ir.scalar import register_dtypes
from .._runtime.evaluate import evaluate_storages
from .._runtime.handle import strides_of
from . import lookups
from .abi import MOST_AXES, MOST_TERMS
from .lookups import MISSING
from .sites import SOURCES
from .values import DTYPES, Boxed, Held, Kind, Number, Strided, Tuple, Value, merged

if TYPE_CHECKING:
    from .code import Code

# The first inputs are these, and the rest are found from them.
LOCALS, GLOBALS, BUILTINS, SEQUENCES = range(4)
_LONGEST_TUPLE = 8
_SAMPLES, _DEEPEST_SAMPLE = 16, 3
_CAN_DIE = 1 << 9
# A pointer to its elements follows the header of NumPy's array.
_DATA = object.__basicsize__
_FIXED = (ModuleType, type, BuiltinFunctionType, np.dtype, type(None), type(...))


def address_of(array: Any) -> int:
    return lookups.word_at(id(array if type(array) is np.ndarray else window(array)) + _DATA).value


def _stays_on_host(storage: Any) -> bool:
    """Whether small work on a movable array runs on the host, once that has its bytes."""
    return type(storage.backend) is Movable and State.large >= MOST_TERMS


def _signature_of_array(x: Any) -> Any:
    if type(x) is np.ndarray:
        dtype, shape, is_writable = x.dtype, x.shape, x.flags.writeable
        is_dense = x.strides[-1:] == (x.itemsize,)
        # NumPy warns of a write to the result of `broadcast_arrays`.
        if not (dtype.isnative and x.flags.aligned) or 0 in x.strides:
            return np.ndarray
    else:
        storage = x._storage
        if storage.version is not None or not (storage.backend is CPU or _stays_on_host(storage)):
            return ndarray
        dtype, shape, strides = x._dtype, x._shape, x._strides
        is_dense = strides is None or strides[-1:] == (1,)
        is_writable = x._writable and storage.on_write is None
    if dtype.type not in DTYPES or not 0 < len(shape) <= MOST_AXES:
        return type(x)
    ones = tuple([size == 1 for size in shape]) if len(shape) > 1 else (False,)
    return dtype.type, ones, is_dense, is_writable, type(x) is ndarray


def signature(value: Any) -> Any:
    """All that the code for an input may depend on."""
    cls = type(value)
    if cls is int:
        return cls if -(1 << 63) <= value < 1 << 63 else "a big integer"
    if cls is str:
        return str if len(value) == 1 else "text" if value.isascii() else "wide text"
    if cls in DTYPES or cls is list:
        return cls
    if cls is ndarray or cls is np.ndarray:
        return _signature_of_array(value)
    if cls is FunctionType and id(value.__code__) in SOURCES:
        return SOURCES[id(value.__code__)].name
    if cls is tuple:
        return min(len(value), _LONGEST_TUPLE + 1)
    return _Same(value) if is_fixed(value) else [_Same(cls)]


def is_fixed(value: Any) -> bool:
    """Whether an input is guarded by its identity, and not by its class."""
    cls = type(value)
    if cls is FunctionType:
        return id(value.__code__) not in SOURCES
    return (
        value is MISSING
        or issubclass(cls, _FIXED)
        or (str(cls.__module__).startswith("shadowarray.") and callable(value))
    )


class _Same:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is _Same and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


def is_instance_of_plain_class(value: Any) -> bool:
    cls = type(value)
    return (
        type(cls) in (type, ABCMeta)
        and all(each.__flags__ & _CAN_DIE for each in cls.__mro__[:-1])
        and cls is not object
    )


@dataclass
class Input:
    parent: int
    find: Callable[..., Any]
    arguments: tuple[Any, ...]
    guard: Callable[[Any], Any]
    expected: Any
    kind: Kind
    # Where its words are, if the code reads them.
    offset: int = -1


class Inputs:
    """`samples` are the inputs' values during the translation. `instances` has some of each class that was seen."""

    def __init__(self, roots: Sequence[Any]) -> None:
        self.samples = list(roots)
        self.found: list[Input] = []
        self.numbers: dict[Any, int] = {}
        self.instances: dict[type, list[Any]] = {}
        self.pairs: dict[tuple[int, int], bool] = {}
        self.nbytes = 0
        self.roots = len(roots)

    def add(
        self, parent: int, find: Callable[..., Any], *arguments: Any, guard: Callable[[Any], Any] = signature
    ) -> int:
        """The number of the input that is `find(parent, *arguments)`."""
        key = parent, find, tuple((type(each), each) for each in arguments), guard
        if key not in self.numbers:
            self.numbers[key] = number = len(self.samples)
            self.samples.append(sample := find(self.samples[parent], *arguments))
            entry = Input(parent, find, arguments, guard, guard(sample), Held(number))
            self.found.append(entry)
            if guard is signature:
                entry.kind = self._kind(number, sample, entry.expected)
        return self.numbers[key]

    def pin(self, parent: int, find: Callable[..., Any], *arguments: Any) -> Any:
        """An answer that must be the same object at every entry."""
        return self.samples[self.add(parent, find, *arguments, guard=_Same)]

    def are_same(self, first: int, second: int) -> bool:
        answer = self.samples[first] is self.samples[second]
        self.pairs[first, second] = answer
        return answer

    def literal(self, value: Any) -> Value:
        return Value(Held(self.add(LOCALS, _given, value, guard=_nothing)))

    def kind(self, number: int) -> Kind:
        return self.found[number - self.roots].kind

    def _kind(self, number: int, sample: Any, found: Any) -> Kind:
        cls = type(sample)
        if type(found) is tuple:
            return Strided(CANONICAL[np.dtype(found[0])], *found[1:])
        if found is cls and cls in DTYPES:
            return Number(cls)
        if cls is tuple and len(sample) <= _LONGEST_TUPLE:
            return Tuple(
                tuple(self.kind(self.add(number, tuple.__getitem__, at)) for at in range(len(sample)))
            )
        if cls in (list, tuple, bytes) or found == "text":
            return Boxed(cls, self.kinds_in(sample, 1) if cls in (list, tuple) else ())
        return Held(number)

    def kinds_in(self, values: Sequence[Any], depth: int) -> tuple[Kind, ...]:
        """The kinds of some of the items. The code checks each item that it reads."""
        step = max(len(values) // _SAMPLES, 1)
        kinds: list[Kind] = []
        nested: dict[type, list[Any]] = {}
        for value in (*values[:2], *values[::step], *values[-1:]):
            cls = type(value)
            if cls in (list, tuple):
                nested.setdefault(cls, []).extend(
                    [*value[:2], *value[:: max(len(value) // 4, 1)], *value[-1:]]
                )
            elif cls in DTYPES and cls is not str:
                kinds.append(Number(cls))
            elif value is None or is_instance_of_plain_class(value):
                self.instances.setdefault(cls, []).append(value)
                kinds.append(Boxed(cls))
        if depth < _DEEPEST_SAMPLE:
            kinds += [Boxed(cls, self.kinds_in(items, depth + 1)) for cls, items in nested.items()]
        return tuple(sorted(merged(kinds), key=repr))

    def _words(self, code: Code, number: int, types: Sequence[str]) -> tuple[str, ...]:
        entry = self.found[number - self.roots]
        if entry.offset < 0:
            entry.offset, self.nbytes = self.nbytes, self.nbytes + 8 * len(types)
        with code.at_entry():
            return tuple(
                code.get(code.at("%inputs", entry.offset + 8 * at), type) for at, type in enumerate(types)
            )

    def value(self, code: Code, number: int) -> Value:
        kind = self.kind(number)
        if isinstance(kind, Tuple):
            parts = [self.add(number, tuple.__getitem__, at) for at in range(len(kind.parts))]
            return Value(kind, sum((self.value(code, each).texts for each in parts), ()))
        if isinstance(kind, Held):
            return Value(kind)
        if not isinstance(kind, Strided):
            return Value(kind, self._words(code, number, kind.types))
        address, *axes = self._words(code, number, kind.types[2:])
        return Value(kind, (address, str(number), str(number), *axes), self.samples[number].shape)

    def pointer(self, code: Code, held: Held) -> str:
        return self._words(code, held.number, ["ptr"])[0]

    def reader(self) -> Reader:
        steps = [(e.parent, e.find, e.arguments, e.guard, e.expected) for e in self.found]
        used = sorted((e.offset, at, e.kind) for at, e in enumerate(self.found, self.roots) if e.offset >= 0)
        return Reader(steps, [each[1:] for each in used], list(self.pairs.items()))


def _given(_: Any, value: Any) -> Any:
    return value


def _nothing(value: Any) -> None:
    return None


@cache
def layout_of(kind: Kind) -> str:
    """A kind's words, in the notation of `struct`."""
    if isinstance(kind, Number):
        parts = register_dtypes(kind.dtype)
        letters = [{"i8": "q", "u8": "Q"}.get(each.str[1:], each.char) for each in parts]
        return "".join(f"{letter}{8 - each.itemsize}x" for letter, each in zip(letters, parts))
    return "q" * max(len(kind.types), 1)


class Reader:
    """Finds, checks and packs the inputs at each entry. It keeps none of the values that it was made from."""

    def __init__(self, steps: list[Any], used: list[tuple[int, Kind]], pairs: list[Any]) -> None:
        self.steps, self.kinds, self.pairs = steps, used, pairs
        # The one object that passes each guard, where there is one.
        self.usual = [step[-1].value if type(step[-1]) is _Same else object() for step in steps]
        self.used = [(at, _words_for(kind)) for at, kind in used]
        self.arrays = [at for at, kind in used if isinstance(kind, Strided) and kind.is_ours]
        # An input's number is its owner and its serial number.
        layouts = [layout_of(kind)[2 * isinstance(kind, Strided) :] for _, kind in used]
        self.pack = struct.Struct("=" + "".join(layouts)).pack

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.steps, self.kinds, self.pairs)

    def find(self, roots: Sequence[Any]) -> list[Any] | None:
        values = list(roots)
        for (parent, find, arguments, guard, expected), usual in zip(self.steps, self.usual):
            value = find(values[parent], *arguments)
            if value is not usual and guard(value) != expected:
                return None
            values.append(value)
        for (first, second), are_same in self.pairs:
            if (values[first] is values[second]) is not are_same:
                return None
        return values

    def compute(self, values: list[Any]) -> None:
        if pending := [values[at]._storage for at in self.arrays if values[at]._storage.node is not None]:
            evaluate_storages(pending)

    def words(self, values: list[Any]) -> bytes:
        words: list[Any] = []
        for at, words_of in self.used:
            words += words_of(values[at])
        return self.pack(*words)


def _words_for(kind: Kind) -> Callable[[Any], Sequence[Any]]:
    if isinstance(kind, Number):
        if kind.cls is str:
            return lambda value: (ord(value),)
        if kind.dtype.kind == "c":
            return lambda value: (value.real, value.imag)
        return lambda value: (value,)
    if not isinstance(kind, Strided):
        return lambda value: (id(value),)
    if not kind.is_ours:
        return lambda x: (address_of(x), *x.shape, *x.strides)
    size = kind.dtype.itemsize
    return lambda x: (address_of(x), *x._shape, *[size * each for each in strides_of(x)])
