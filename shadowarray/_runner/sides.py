"""Which code is inside the edge, where our arrays stay ours: the user's, our own, and Python's containers.

Handing an array over is always safe, so whatever is not known to be inside is outside.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

# The files that were loaded with guards, and tests for such code that has no file.
REWRITTEN: set[str] = set()
CELL_TESTS: list[Callable[[str], object]] = []

STANDARD_LIBRARY = os.path.dirname(functools.__file__)
PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

# These hold, compare or print a value, or hand it back, and never ask for its buffer.
_KEEPERS = frozenset(
    {
        "abc", "asyncio", "bisect", "builtins", "cmath", "collections", "collections_abc", "contextlib", "copy",
        "dataclasses", "enum", "functools", "heapq", "itertools", "logging", "math", "operator", "pickle", "pprint",
        "queue", "random", "time", "types", "typing", "weakref",
    }
)  # fmt: skip
_BUFFER_READERS = (bytes, bytearray, memoryview, pickle.PickleBuffer)
# The modules whose iterators give out what they were given, and classes whose attributes are all the user's.
_ITERATOR_MODULES = frozenset({"builtins", "collections", "_collections", "itertools"})
_NAMESPACES = frozenset(
    {"types.SimpleNamespace", "argparse.Namespace", "collections.UserDict", "collections.UserList"}
)
_IMMUTABLE, _HAS_REFERENCES = 1 << 8, 1 << 14
# These pass values on to a function among their arguments, so they are on that function's side.
_RELAYS = (map, functools.partial, itertools.starmap)
# `singledispatch` and `contextmanager` are on the side of what they decorate.
_WRAPPERS = frozenset(
    {functools.singledispatch.__code__.co_filename, contextlib.contextmanager.__code__.co_filename}
)
# The parts of `asyncio` that call a function for the user.
_RELAY_FILES = tuple(os.path.join("asyncio", name) for name in ("base_events.py", "threads.py"))
_RELAY_PACKAGES = frozenset({"asyncio", "concurrent", "multiprocessing", "threading"})


def package_of(thing: object) -> str:
    """The top-level package that a function or a class names as its own."""
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def is_users_file(filename: str) -> bool:
    return filename in REWRITTEN or any(test(filename) for test in CELL_TESTS)


def is_inside_file(filename: str) -> bool:
    if is_users_file(filename) or filename.startswith(PACKAGE):
        return True
    if filename.endswith(_RELAY_FILES):
        return False
    if filename.startswith(STANDARD_LIBRARY + os.sep):
        module = PurePath(filename).relative_to(STANDARD_LIBRARY).parts[0].removesuffix(".py")
    else:
        module = filename.removeprefix("<frozen ").removesuffix(">")
    return module.lstrip("_") in _KEEPERS


def is_inside_caller(filename: str) -> bool:
    """Our `fromfunction` runs NumPy's own code, and gives the user whatever their function returned."""
    return is_inside_file(filename) or filename == np.fromfunction.__code__.co_filename


def _is_users_module(name: str) -> bool:
    # A notebook's cells run in `__main__`, which has no file.
    return name == "__main__" or getattr(sys.modules.get(name), "__file__", None) in REWRITTEN


def is_users_class(cls: type) -> bool:
    return _is_users_module(str(cls.__module__))


def has_users_attributes(cls: type) -> bool:
    """Whether the attributes of a class's instances were set with no guard."""
    is_data = not issubclass(cls, np.ndarray | BaseException)
    return is_data and (is_users_class(cls) or f"{cls.__module__}.{cls.__name__}" in _NAMESPACES)


def relays_items(cls: type) -> bool:
    """Whether a class is that of generators, or of one of Python's iterators over containers and other iterators."""
    if cls.__module__ == "shadowarray._core":
        return hasattr(cls, "__next__")
    if hasattr(cls, "send"):
        return cls is GeneratorType
    # A range's iterator refers to no object.
    is_holder = cls.__flags__ & _HAS_REFERENCES
    return bool(is_holder) and cls.__module__ in _ITERATOR_MODULES and hasattr(cls, "__next__")


def is_returning(frame: FrameType) -> bool:
    """Whether a frame is that of a user's plain function, whose variables end when it gives its result."""
    flags = frame.f_code.co_flags
    resumes = flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
    return bool(flags & inspect.CO_OPTIMIZED) and not resumes and is_users_file(frame.f_code.co_filename)


def _is_inside_module(name: str, is_compiled: bool) -> bool:
    """Compiled code often names a Python module of its package as its own, and is outside even if that is inside."""
    package = name.partition(".")[0]
    is_users = not is_compiled and _is_users_module(name)
    return is_users or package == "shadowarray" or package.lstrip("_") in _KEEPERS


def _is_inside_class(cls: type) -> bool:
    is_special = any(cls is each for each in (*_BUFFER_READERS, *_RELAYS))
    # An extension's class that names no module is said to be in `builtins`.
    is_stray = cls.__module__ == "builtins" and not any(cls is each for each in _builtin_classes())
    is_compiled = bool(cls.__flags__ & _IMMUTABLE)
    return not is_special and not is_stray and _is_inside_module(str(cls.__module__), is_compiled)


@functools.cache
def _builtin_classes() -> list[type]:
    named = [each for name in ("builtins", "types") for each in vars(sys.modules[name]).values()]
    return [each for each in named if isinstance(each, type)]


def _owner(cls: type, name: str) -> type | None:
    return next((base for base in cls.__mro__ if name in vars(base)), None)


def has_inside(cls: type, name: str) -> bool:
    """Whether the method `name` of a class's instances is known, from the class alone, to run inside."""
    if name == "__setattr__":
        # What is set on an object is read by the methods of all its classes.
        return all(map(_is_inside_class, cls.__mro__))
    owner = _owner(cls, name)
    if owner is None or name == "from_bytes":
        return False
    method = vars(owner)[name]
    if isinstance(method, staticmethod | classmethod):
        return runs_inside(method.__func__)
    if isinstance(method, FunctionType):
        return runs_inside(method)
    is_compiled = getattr(method, "__objclass__", None) is owner and callable(method)
    return (is_compiled or package_of(owner) == "shadowarray") and _is_inside_class(owner)


def runs_inside(function: Any) -> bool:
    """Whether a call stays inside. So does one that fails, so that the error names what was called."""
    if type(function) is MethodType:
        return runs_inside(function.__func__)
    if type(function) is FunctionType:
        if function.__code__.co_filename in _WRAPPERS and "__wrapped__" in vars(function):
            return runs_inside(vars(function)["__wrapped__"])
        return is_inside_file(function.__code__.co_filename)
    if issubclass(type(function), type):
        owners = _owner(type(function), "__call__"), _owner(function, "__new__"), _owner(function, "__init__")
        return all(owner is not None and _is_inside_class(owner) for owner in owners)
    if type(function) is MethodDescriptorType:
        return _is_inside_class(function.__objclass__)
    if issubclass(type(function), BuiltinFunctionType):
        bound_to = function.__self__
        if function is pickle.loads or function.__name__ == "from_bytes":
            return False
        if bound_to is None or isinstance(bound_to, ModuleType):
            return _is_inside_module(str(function.__module__), is_compiled=True)
        owner = _owner(bound_to if isinstance(bound_to, type) else type(bound_to), function.__name__)
        return owner is not None and _is_inside_class(owner)
    # A slot's wrapper, such as `tensor.__add__`, has one class whatever it is bound to.
    is_slot = type(function).__module__ == "builtins"
    return not callable(function) or (not is_slot and has_inside(type(function), "__call__"))


def side_of(function: Any) -> int:
    """`runs_inside` for the core, which keeps one answer for a file. 2 has it ask about what the function wraps."""
    inner = function.__func__ if type(function) is MethodType else function
    return (
        2 if type(inner) is FunctionType and inner.__code__.co_filename in _WRAPPERS else runs_inside(inner)
    )


def is_ours(function: Any) -> bool:
    """Whether a module or a callable may be one of ours that stands for NumPy's."""
    if issubclass(type(function), ModuleType):
        return str(getattr(function, "__name__", "")).startswith("shadowarray.numpy")
    if type(function) is MethodType:
        return is_ours(function.__func__)
    if type(function) is FunctionType:
        return function.__code__.co_filename.startswith(PACKAGE)
    return package_of(function if issubclass(type(function), type) else type(function)) == "shadowarray"


def may_relay(function: Any) -> bool:
    """Whether `relays_inside` could hold for a function, or for another of its file or class."""
    is_partial = type(function) is functools.partial
    return is_partial or any(function is each for each in _RELAYS) or package_of(function) in _RELAY_PACKAGES


def relays_inside(function: Any, arguments: list[Any]) -> bool:
    """Whether a call only passes its arguments on, to no outside function."""
    if type(function) is functools.partial:
        return runs_inside(function.func) or relays_inside(function.func, [*function.args, *arguments])
    is_relay = may_relay(function) and getattr(function, "__name__", "") != "send_bytes"
    return is_relay and all(runs_inside(each) or relays_inside(each, []) for each in arguments)
