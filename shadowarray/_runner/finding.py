"""Which modules are the user's own, and the finder that gives them our loader."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from .compiling import Loader
from .sides import PACKAGE, STANDARD_LIBRARY

# The installed packages that count as the user's own code.
INCLUDED: set[str] = set()


def include(package: str) -> None:
    """Load a package as the user's own code from now on. It raises `ValueError` if that cannot be done."""
    top = package.partition(".")[0]
    if not all(map(str.isidentifier, package.split("."))):
        raise ValueError(f"cannot include {package!r}: give the name that you would import.")
    if top in ("numpy", "shadowarray", "llvmlite") or top in sys.stdlib_module_names:
        raise ValueError(f"cannot include {package}: shadowarray itself runs on it.")
    if package in sys.modules and package not in INCLUDED:
        raise ValueError(f"cannot include {package}: it is imported already. Include it before its import.")
    if top not in sys.modules and find_spec(top) is None:
        raise ValueError(
            f"cannot include {package}: it is not installed. Give the name that you would import."
        )
    INCLUDED.add(package)


@cache
def _installed_in(folder: Path) -> frozenset[str]:
    """The top-level names that pip has put in a folder, as `pip install --target` does."""
    records = (record.read_text(encoding="utf-8") for record in folder.glob("*.dist-info/RECORD"))
    return frozenset(line.split(",")[0].split("/")[0] for text in records for line in text.splitlines())


def _is_users(name: str, origin: str) -> bool:
    if origin.startswith((PACKAGE, STANDARD_LIBRARY + os.sep)) or name.partition(".")[0] in (
        "numpy",
        "shadowarray",
    ):
        return False
    if any(f"{name}.".startswith(f"{package}.") for package in INCLUDED):
        return True
    path = Path(origin)
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return False
    depth = name.count(".") + (path.stem == "__init__")
    top = [path, *path.parents][min(depth, len(path.parents))]
    return top.name not in _installed_in(top.parent)


class _Finder:
    """Lets the finders after it do the work."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)) is not None:
                if type(spec.loader) is SourceFileLoader and spec.origin and _is_users(name, spec.origin):
                    spec.loader = Loader(name, spec.origin)
                return spec
        return None


_FINDER = _Finder()


def start() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)


def stop() -> None:
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
