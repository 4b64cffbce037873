"""The arguments of a call that need no copy, going by what the library's function does with them."""

from __future__ import annotations

import ast
import inspect
import textwrap
from functools import lru_cache
from types import CodeType, FunctionType, MethodType
from typing import Any

from .sides import is_ours, runs_inside

Places = set[int | str]


def _code_of(function: Any, *, unwraps: bool) -> tuple[CodeType | None, tuple[str, ...], tuple[str, ...]]:
    """Of a Python function, method or class: its code, its positional parameters, and all that have names."""
    is_bound = isinstance(function, MethodType | type)
    inner = getattr(function, "__init__" if isinstance(function, type) else "__func__", function)
    while unwraps and type(inner) is FunctionType and "__wrapped__" in vars(inner):
        inner = vars(inner)["__wrapped__"]
    if type(inner) is not FunctionType:
        return None, (), ()
    code = inner.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return code, names[is_bound : code.co_argcount], names


def passed_to_callback(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Places:
    """The positions and keywords of a call that are meant for the user's function in it, as SciPy's `args` is."""
    callback = next(filter(callable, (*args, *kwargs.values())), None)
    if callback is None or isinstance(callback, type) or is_ours(callback) or not runs_inside(callback):
        return set()
    (_, positional, own), wanted = _code_of(function, unwraps=True), _code_of(callback, unwraps=True)[2]
    positions: Places = {at for at, name in enumerate(positional) if name.endswith("args")}
    return positions | {
        name for name in kwargs if name.endswith("args") or (name in wanted and name not in own)
    }


def _harmless_uses(node: ast.AST) -> list[ast.expr]:
    """The operands of a node whose exact class cannot matter to it, and which it does not read in full."""
    match node:
        case ast.Subscript(value) | ast.Call(ast.Name("len"), [value]):
            return [value]
        case ast.Call(ast.Attribute(value, "append" | "get" | "pop" | "setdefault")) | ast.UnaryOp(
            ast.Not(), value
        ):
            return [value]
        case ast.If(value) | ast.IfExp(value) | ast.Compare(value, [ast.Is() | ast.IsNot()]):
            return [value]
    return []


@lru_cache(256)
def _names_needed_whole(code: CodeType) -> frozenset[str]:
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(code)))))
    except (OSError, SyntaxError):
        return frozenset(code.co_varnames)
    harmless = {operand for node in nodes for operand in _harmless_uses(node)}
    names = frozenset(node.id for node in nodes if isinstance(node, ast.Name) and node not in harmless)
    return frozenset(code.co_varnames) if names & {"locals", "vars"} else names


def read_in_part(function: Any) -> Places:
    """The positions and keywords of which a function only takes some items or the length."""
    code, positional, names = _code_of(function, unwraps=False)
    if code is None or (isinstance(function, type) and function.__new__ is not object.__new__):  # type: ignore[comparison-overlap]
        return set()
    whole = _names_needed_whole(code)
    positions: Places = {at for at, name in enumerate(positional) if name not in whole}
    return positions | (set(names) - whole)
