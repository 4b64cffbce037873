"""How a loop's inputs and pointers are found. A saved translation names these, and none runs the user's code."""

from __future__ import annotations

import ctypes
import sys
from contextlib import suppress
from functools import cache
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._ir.dtypes import DType
from .values import Unsupported


class _Missing:
    def __reduce__(self) -> str:
        return "MISSING"


MISSING = _Missing()
_NAMES = vars(ModuleType)["__dict__"]
word_at = ctypes.c_size_t.from_address


def entry(mapping: Any, key: Any) -> Any:
    return mapping.get(key, MISSING)


def of_function(function: Any, name: str) -> Any:
    found = function.__globals__.get(name, MISSING)
    return function.__builtins__.get(name, MISSING) if found is MISSING else found


def of_closure(function: FunctionType, at: int) -> Any:
    with suppress(ValueError):
        return function.__closure__[at].cell_contents  # type: ignore[index]
    return MISSING


def names_in(module: ModuleType | None) -> dict[str, Any]:
    """Not `vars`, for which one of ours would make all its names."""
    return {} if module is None else _NAMES.__get__(module)


def of_module(module: ModuleType, name: str) -> Any:
    found = names_in(module).get(name, MISSING)
    is_put_off = found is MISSING and module.__name__.startswith("shadowarray.numpy") and name in dir(module)
    return getattr(module, name) if is_put_off else found


def own(instance: Any, name: str) -> Any:
    try:
        return object.__getattribute__(instance, name)
    except AttributeError:
        return MISSING


def is_inherited(instance: Any, name: str) -> bool:
    return getattr(own(instance, name), "__self__", None) is instance and (
        own(instance, name).__func__ is of_class(type(instance), name)
    )


def of_plain_class(cls: type, name: str) -> Any:
    return of_class(cls, name) if is_plain(cls) else property


def default(function: FunctionType, name: str) -> Any:
    code, defaults = function.__code__, function.__defaults__ or ()
    at = code.co_varnames.index(name) - code.co_argcount
    if at >= 0:
        return (function.__kwdefaults__ or {}).get(name, MISSING)
    return defaults[at] if -at <= len(defaults) else MISSING


def of_class(cls: type, name: str) -> Any:
    """What the class has under a name, found without running anything."""
    for base in cls.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING


def is_plain(cls: type) -> bool:
    """Whether its instances' attributes are found and set in the usual way."""
    is_usual = cls is SimpleNamespace or of_class(cls, "__getattribute__") is object.__getattribute__
    return is_usual and of_class(cls, "__del__") is MISSING


# Python 3.11 keeps the values of an instance's attributes in an array, whose address is four words before it, until
# something asks for `__dict__`.
VALUES = -32
# The class's table of names is full for good, so only an instance with a dict can have this attribute.
NO_ROOM = False, -1
_HAS_MANAGED_DICT = 1 << 4
_PLACES: WeakKeyDictionary[type, dict[str, tuple[bool, int] | None]] = WeakKeyDictionary()


def _probed(cls: type, name: str) -> tuple[bool, int] | None:
    """Whether an attribute is in the instance itself or in its array of values, and at which word."""
    found = of_class(cls, name)
    is_member = type(found) is MemberDescriptorType
    if not is_member and not (sys.version_info < (3, 12) and cls.__flags__ & _HAS_MANAGED_DICT):
        return None
    try:
        probe: Any = object.__new__(cls)
    except TypeError:  # A base is written in C.
        return None
    mark = object()
    object.__setattr__(probe, name, mark)
    start = id(probe) if is_member else word_at(id(probe) + VALUES).value
    if not start:
        return NO_ROOM
    # The byte two before the values counts those in use, and the bytes before that say which they are.
    places = range(cls.__basicsize__ // 8) if is_member else [ctypes.c_uint8.from_address(start - 3).value]
    return next(((is_member, at) for at in places if word_at(start + 8 * at).value == id(mark)), None)


def place_of(cls: type, name: str) -> tuple[bool, int] | None:
    known = _PLACES.setdefault(cls, {})
    if name not in known:
        known[name] = _probed(cls, name)
    return known[name]


def bits_of(generator: Any) -> Any:
    return generator._bit_generator


def interface_of(bits: Any) -> Any:
    """The address of its `bitgen_t`, unless another thread is drawing from it."""
    if not bits.lock.acquire(False):
        return None
    bits.lock.release()
    return bits.ctypes.bit_generator.value


def global_generator(_: Any) -> Any:
    return np.random.mtrand._rand


@cache
def c_function(name: str) -> int:
    """The address of a function of the C library, which is the one that Python and NumPy's scalars call."""
    try:
        return ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value or 0
    except (AttributeError, OSError, TypeError):
        raise Unsupported(f"the C library's {name} cannot be found") from None


@cache
def in_numpy(name: str) -> int:
    """NumPy exports its distributions for the sake of cffi and Numba."""
    try:
        library = ctypes.CDLL(sys.modules["numpy.random._generator"].__file__)
        return ctypes.cast(library[name], ctypes.c_void_p).value or 0
    except (AttributeError, OSError):
        raise Unsupported(f"NumPy's {name} cannot be found") from None


class _Ufunc(ctypes.Structure):
    """The start of NumPy's public `PyUFuncObject`."""

    _fields_ = (
        ("header", ctypes.c_char * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.POINTER(ctypes.c_size_t)),
    )


@cache
def matmul_loop(dtype: DType, wants_data: bool) -> int:
    ufunc, at = (
        _Ufunc.from_address(id(np.matmul)),
        np.matmul.types.index(f"{dtype.char}{dtype.char}->{dtype.char}"),
    )
    return int((ufunc.data[at] if ufunc.data else 0) if wants_data else ufunc.functions[at])


@cache
def dot_of_doubles() -> int:
    """What `matmul` calls for two vectors. The numbers are places in NumPy's C API and in its `PyArray_ArrFuncs`."""
    capsule = sys.modules["numpy._core._multiarray_umath"]._ARRAY_API
    opened = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_void_p)
    table = opened(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    functions = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object)(word_at(table + 8 * 365).value)
    return word_at(functions(np.dtype(np.float64)) + 8 * 27).value


def of_truth(cls: type, truth: bool) -> int:
    return id(cls(truth))


def of_pythons_draw() -> int:
    return id(sys.modules["_random"].Random.random)
