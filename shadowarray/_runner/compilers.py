"""A user's function as plain Python would have made it, for Numba, which reads bytecode and globals."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from . import sides
from .handover import for_good


def is_compiler(function: object) -> bool:
    return "numba" in sys.modules and sides.package_of(function) == "numba"


class _Globals(dict[str, Any]):
    """A live view of a module's globals, since Numba reads them only when it compiles."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__(
            {name: namespace[name] for name in ("__name__", "__builtins__") if name in namespace}
        )
        self.namespace = namespace

    def __missing__(self, name: str) -> Any:
        return for_good(self.namespace[name])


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
        return CellType(for_good(cell.cell_contents))
    except ValueError:  # It is filled later.
        return cell


def unguarded(target: Any) -> Any:
    """A user's function without guards and on the real NumPy. A class has its methods replaced."""
    if isinstance(target, type):
        for name, method in list(vars(target).items()):
            if (plain := method if isinstance(method, type) else unguarded(method)) is not method:
                setattr(target, name, plain)
    elif type(target) is property:
        return property(*map(unguarded, (target.fget, target.fset, target.fdel)), target.__doc__)  # type: ignore[call-arg]
    elif type(target) is staticmethod:
        return staticmethod(unguarded(target.__func__))
    if type(target) is not FunctionType or isinstance(target.__globals__, _Globals):
        return target
    if not sides.is_users_file(target.__code__.co_filename):
        return target
    closure = target.__closure__ and tuple(map(_plain_cell, target.__closure__))
    defaults = for_good(target.__defaults__)
    plain = FunctionType(_plain_code(target.__code__), _Globals(target.__globals__), None, defaults, closure)
    plain.__kwdefaults__, plain.__annotations__ = target.__kwdefaults__, target.__annotations__
    vars(plain).update(vars(target))
    return plain
