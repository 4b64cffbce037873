"""Acting once a framework has been imported, without importing it and whichever of us comes first."""

from __future__ import annotations

import importlib.util
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_WAITING: dict[str, list[Callable[[], object]]] = {}


def _act(name: str) -> None:
    for action in _WAITING.pop(name, ()):
        try:
            action()
        except (ImportError, AttributeError) as error:
            # A release that has moved what we use must still import.
            warnings.warn(f"shadowarray cannot register with this version of {name}: {error}", stacklevel=1)


class _ActingLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _act(self._spec.name)


class _Watcher(threading.local):
    """A finder that lets the other finders do the work."""

    is_asking = False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _WAITING or self.is_asking:
            return None
        self.is_asking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_asking = False
        if spec is not None and spec.loader is not None:
            spec.loader = _ActingLoader(spec)
        found: ModuleSpec | None = spec
        return found


_WATCHER = _Watcher()


def after_import(name: str, action: Callable[[], object]) -> None:
    """Call `action` once the module `name` has been imported, which may be now."""
    _WAITING.setdefault(name, []).append(action)
    if sys.modules.get(name) is not None:
        _act(name)
    elif _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)
