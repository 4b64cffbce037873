"""Which of a module's loops become sites, at which machine code may take over."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from .facts import Facts

SITE = "loop:"
# For each loop: its site's name, and for a `for` its form and its sequences, as `_loops.sites` has them.
Sites = dict[ast.AST, tuple[str, Any, list[ast.expr]]]
# With these a frame's variables can be seen, or changed, other than by name.
_SEE_VARIABLES = {f"builtins.{name}" for name in ("eval", "exec", "locals", "vars")}
_NEVER_COMPILED = (
    ast.Try,
    ast.With,
    ast.Import,
    ast.ImportFrom,
    ast.FunctionDef,
    ast.ClassDef,
    ast.Delete,
    ast.Match,
)
_NEVER_COMPUTED = (
    ast.Yield,
    ast.YieldFrom,
    ast.Await,
    ast.JoinedStr,
    ast.Dict,
    ast.Set,
    ast.ListComp,
    ast.DictComp,
    ast.SetComp,
)
_BRIEF = 8
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def _form(node: ast.expr, facts: Facts, sequences: list[ast.expr]) -> Any:
    if (
        isinstance(node, ast.Call)
        and not node.keywords
        and not any(isinstance(x, ast.Starred) for x in node.args)
    ):
        match facts.imported_name(node.func), node.func, node.args:
            case "builtins.zip", ast.Name("zip"), [_, *_]:
                return ("zip", *[_form(each, facts, sequences) for each in node.args])
            case "builtins.enumerate", ast.Name("enumerate"), [inner]:
                return "enumerate", _form(inner, facts, sequences), 0
            case "builtins.enumerate", ast.Name("enumerate"), [inner, ast.Constant(int(start))]:
                return "enumerate", _form(inner, facts, sequences), start
            case "builtins.reversed", ast.Name("reversed"), [
                ast.Call(ast.Name("range") as called) as inner
            ] if facts.imported_name(called) == "builtins.range":
                return "reversed", _form(inner, facts, sequences)
    sequences.append(node)
    return len(sequences) - 1


def _is_hopeless(loop: ast.For | ast.While, facts: Facts) -> bool:
    """Whether each trip has something that is always left to Python."""
    for statement in loop.body:
        if isinstance(statement, _NEVER_COMPILED):
            return True
        if isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign):
            for node in ast.walk(statement):
                is_print = isinstance(node, ast.Name) and facts.imported_name(node) == "builtins.print"
                if is_print or isinstance(node, _NEVER_COMPUTED):
                    return True
        elif any(isinstance(node, ast.Continue) for node in ast.walk(statement)):
            break
    return False


def _uses(loop: ast.For | ast.While) -> Iterator[tuple[int, str, str]]:
    """What each trip does with a variable that may hold a container: the line, the variable and the method."""
    stack: list[ast.AST] = []
    for statement in loop.body:
        if isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign | ast.If):
            stack.append(statement)
        if any(isinstance(node, ast.Continue) for node in ast.walk(statement)):
            break
    while stack:
        match node := stack.pop():
            case ast.If(first) | ast.IfExp(first) | ast.BoolOp(_, [first, *_]):
                stack.append(first)
                continue
            case ast.Call(ast.Attribute(ast.Name(name), method)):
                yield node.lineno, name, method
            case ast.Subscript(ast.Name(name), _, ast.Store()):
                yield node.lineno, name, "__setitem__"
            case ast.Compare(_, [ast.In() | ast.NotIn()], [ast.Name(name)]):
                yield node.lineno, name, "__contains__"
        stack += () if isinstance(node, ast.Lambda | ast.GeneratorExp) else ast.iter_child_nodes(node)


def sites_in(scope: ast.AST, facts: Facts) -> Sites:
    sites: Sites = {}
    inner: Sites = {}
    sees_variables = False
    stack = [(each, 0) for each in ast.iter_child_nodes(scope)]
    while stack:
        node, depth = stack.pop()
        if isinstance(node, _SCOPES):
            inner |= sites_in(node, facts)
            continue
        if isinstance(node, ast.Name) and facts.imported_name(node) in _SEE_VARIABLES:
            sees_variables = not isinstance(scope, ast.Module)
        if isinstance(node, ast.For | ast.While) and not _is_hopeless(node, facts):
            sequences: list[ast.expr] = []
            form = _form(node.iter, facts, sequences) if isinstance(node, ast.For) else None
            may_end_early = any(isinstance(each, ast.Break | ast.Return) for each in ast.walk(node))
            sites[node] = (
                SITE + repr((node.lineno, node.col_offset, depth, may_end_early, form, list(_uses(node)))),
                form,
                sequences,
            )
            depth += 1
        stack += [(each, depth) for each in ast.iter_child_nodes(node)]
    return inner if sees_variables or isinstance(scope, ast.ClassDef) else inner | sites


def is_brief(loop: ast.While) -> bool:
    """Whether a `while` has only a few simple statements, so that it can be written twice."""
    inside = [each for each in ast.walk(loop) if isinstance(each, ast.stmt)][1:]
    is_simple = not any(
        isinstance(each, (ast.For, ast.While, ast.Global, ast.Nonlocal, *_SCOPES)) for each in inside
    )
    return is_simple and len(inside) <= _BRIEF and not loop.orelse


def test_and_call(site: ast.expr, method: str) -> list[ast.expr]:
    """`site.is_on`, and `site.method()`, which gives None."""
    call = ast.Call(ast.Attribute(site, method, ast.Load()), [], [])
    return [ast.Attribute(deepcopy(site), "is_on", ast.Load()), call]


def _written_out(form: Any, sequences: list[ast.expr]) -> ast.expr:
    if type(form) is int:
        return sequences[form]
    if form[0] != "enumerate":
        arguments = [_written_out(each, sequences) for each in form[1:]]
    else:
        arguments = [_written_out(form[1], sequences), *[ast.Constant(form[2])] * bool(form[2])]
    return ast.Call(ast.Name(form[0], ast.Load()), arguments, [])


def _builtins_in(form: Any) -> set[str]:
    if not isinstance(form, tuple):
        return set()
    return {form[0], *["range"] * (form[0] == "reversed")}.union(*map(_builtins_in, form[1:]))


def iterated(site: ast.expr, form: Any, sequences: list[ast.expr], place: ast.expr) -> ast.expr:
    """`site.over(xs) if site.is_on else xs`. A later cell or another module may rebind the names in the form."""
    over = ast.Call(ast.Attribute(site, "over", ast.Load()), deepcopy(sequences), [])
    test: ast.expr = ast.Attribute(deepcopy(site), "is_on", ast.Load())
    for name in sorted(_builtins_in(form)):
        usual = ast.Attribute(deepcopy(site), f"usual_{name}", ast.Load())
        test = ast.BoolOp(ast.And(), [test, ast.Compare(ast.Name(name, ast.Load()), [ast.Is()], [usual])])
    choice = ast.IfExp(test, over, _written_out(form, sequences))
    return ast.fix_missing_locations(ast.copy_location(choice, place))
