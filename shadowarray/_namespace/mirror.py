"""Modules that have every name of one of NumPy's. A name is made when it is first used."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from .._numpy.numpy_source import from_source
from . import classes, functions, standard, ufuncs
from .draws.methods import with_own_draws
from .functions import as_object, named

_PREFIX = "shadowarray."
# These take no arrays to work on, or pass them on to the user's function, or look at their caller.
_UNWRAPPED = (
    "numpy.dtypes.", "numpy.exceptions.", "numpy.f2py.", "numpy.typing.", "numpy.testing.assert_raises",
    "numpy.testing.assert_warns", "numpy.testing.assert_no_", "numpy.testing.measure", "numpy.testing.rundocs",
    "numpy.isscalar", "numpy.iterable", "numpy.issubdtype", "numpy.isdtype", "numpy.promote_types", "numpy.seterr",
    "numpy.geterr", "numpy.printoptions", "numpy.set_printoptions", "numpy.get_", "numpy.broadcast_shapes",
)  # fmt: skip
_EXTENDED = ("numpy.random.Generator", "numpy.random.RandomState", "numpy.vectorize")
_INDEXERS = ("numpy.c_", "numpy.mgrid", "numpy.ogrid", "numpy.r_")
_RENAMED = ("numpy.emath",)
_made: dict[Any, Any] = {}
# What each full name, such as "numpy.random.rand", has been made as. The program may have rebound it since.
FIRST_BOUND: dict[str, Any] = {}


def _is_public(module: str) -> bool:
    return module.startswith("numpy.") and "._" not in module and not module.startswith("numpy.core")


def _counterpart(value: Any, name: str) -> Any:
    """Our object for NumPy's, which has this full name."""
    if value is np.ufunc or isinstance(value, np.ufunc):
        return ufuncs.ufunc if value is np.ufunc else ufuncs.ufunc_for(value)
    if isinstance(value, ModuleType):
        is_inside = value.__name__ == name or name in _RENAMED
        return import_module(_PREFIX + name) if is_inside and _is_public(name) else value
    if name in _EXTENDED:
        return classes.extended(value, name)
    if name in _INDEXERS:
        return classes.Indexer(name.removeprefix("numpy."))
    if name == "numpy.random.default_rng":
        return as_object(named(classes.default_rng, value, name))
    if name == "numpy.fromfunction":
        # The user's function gets our arrays, and must not be called twice.
        return as_object(named(from_source(value), value, name))
    is_function = inspect.isroutine(value) or hasattr(value, "_implementation")
    if not is_function or isinstance(value, type) or name.startswith(_UNWRAPPED) or "._" in name:
        return value
    # One function may have several names, such as `concat` and `concatenate`.
    key = name.rpartition(".")[0], value
    return _made.get(key) or _made.setdefault(key, as_object(_function(value, name)))


def _function(theirs: Callable[..., Any], name: str) -> Any:
    ours = with_own_draws(theirs, name) or functions.function_for(theirs, name)
    return named(standard.ADAPTERS[name](ours), theirs, name) if name in standard.ADAPTERS else ours


def numpys_module(name: str) -> Any:
    """NumPy's module of a name. `numpy.emath` is only an attribute of its parent."""
    parent, _, last = name.rpartition(".")
    found = vars(import_module(parent)).get(last) if parent else None
    return found if isinstance(found, ModuleType) else import_module(name)


class _Mirror(ModuleType):
    """A module whose `vars` has every name, though each is made only when it is first needed."""

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        scope: dict[str, Any] = vars(ModuleType)["__dict__"].__get__(self)
        for name in list(vars(numpys_module(self.__name__.removeprefix(_PREFIX)))):
            if name not in scope and not name.startswith("_"):
                getattr(self, name)
        return scope

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.__name__,)


def mirror(scope: dict[str, Any]) -> None:
    """Make the module with these globals answer for the NumPy module whose name it ends in."""
    name = scope["__name__"].removeprefix(_PREFIX)
    original = numpys_module(name)

    def lookup(attribute: str) -> Any:
        if attribute in ("__path__", "__file__", "__wrapped__"):
            raise AttributeError(f"module {scope['__name__']!r} has no attribute {attribute!r}")
        full = f"{name}.{attribute}"
        FIRST_BOUND[full] = scope.setdefault(attribute, _counterpart(getattr(original, attribute), full))
        return FIRST_BOUND[full]

    public = [each for each in dir(original) if not each.startswith("_")]
    scope["__all__"] = list(getattr(original, "__all__", public))
    scope["__getattr__"] = lookup
    scope["__dir__"] = lambda: dir(original)
    if hasattr(original, "__path__"):
        scope.setdefault("__path__", [])
    sys.modules[scope["__name__"]].__class__ = _Mirror


class _Finder:
    """Imports the submodules, such as `shadowarray.numpy.polynomial.chebyshev`. Editors see stubs."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(f"{_PREFIX}numpy."):
            return None
        parent, _, last = name.removeprefix(_PREFIX).rpartition(".")
        exists = isinstance(vars(import_module(parent)).get(last), ModuleType) or find_spec(
            f"{parent}.{last}"
        )
        return ModuleSpec(name, self) if exists else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        mirror(vars(module))


sys.meta_path.append(_Finder())
