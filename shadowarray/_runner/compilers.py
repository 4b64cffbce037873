"""A user's function as plain Python would have made it, for Numba, which reads bytecode and globals."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from . import sides
from .handover import for_good


def _plain(value: Any) -> Any:
    """Numba takes a global for a constant, so a container is given as a copy."""
    if type(value) is ModuleType and sides.is_users_file(str(vars(value).get("__file__"))):
        module = ModuleType(value.__name__)
        vars(module)["__getattr__"] = lambda name: _plain(getattr(value, name))
        return module
    return for_good(value, 0)


class _Globals(dict[str, Any]):
    """A live view of a module's globals, since Numba reads them only when it compiles."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__(
            {name: namespace[name] for name in ("__name__", "__builtins__") if name in namespace}
        )
        self.namespace = namespace

    def __missing__(self, name: str) -> Any:
        return _plain(self.namespace[name])


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)


def _plain_code(code: CodeType) -> CodeType:
    source = "".join(linecache.getlines(code.co_filename))
    module = compile(source, code.co_filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)

    def identity(each: CodeType) -> object:
        return each.co_qualname, each.co_firstlineno, each.co_freevars

    def columns(each: CodeType) -> set[object]:
        return set(each.co_positions())

    # Lambdas on one line differ only in their columns.
    alike = [each for each in _codes_in(module) if identity(each) == identity(code)]
    return max(alike, key=lambda each: len(columns(each) & columns(code)), default=code)


def _plain_cell(cell: CellType) -> CellType:
    try:
        return CellType(_plain(cell.cell_contents))
    except ValueError:  # It is filled later.
        return cell


def unguarded(target: Any) -> Any:
    """A user's function without guards and on the real NumPy."""
    if type(target) is not FunctionType or isinstance(target.__globals__, _Globals):
        return target
    if not sides.is_users_file(target.__code__.co_filename):
        return target
    closure = target.__closure__ and tuple(map(_plain_cell, target.__closure__))
    defaults = _plain(target.__defaults__)
    plain = FunctionType(_plain_code(target.__code__), _Globals(target.__globals__), None, defaults, closure)
    plain.__kwdefaults__, plain.__annotations__ = target.__kwdefaults__, target.__annotations__
    vars(plain).update(vars(target))
    return plain


def serve_numba() -> None:
    """Whoever hands Numba a function, it reads the bytecode through one class."""
    identity = sys.modules["numba.core.bytecode"].FunctionIdentity
    plain = identity.from_function
    identity.from_function = staticmethod(lambda function: plain(unguarded(function)))
