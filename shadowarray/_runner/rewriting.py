"""A user's syntax tree, with our NumPy in its imports and with guards where a value may cross the edge.

A guard wraps the callable or the receiver, and the operation itself stays in the user's frame and on its line.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Collection
from copy import copy, deepcopy
from typing import Any, TypeVar

from .facts import Fact, Facts, Function
from .guards import IS_NATIVE

_Node = TypeVar("_Node", bound=ast.AST)
# Generated formulas nest thousands deep, and each level takes a few frames.
_EXTRA_DEPTH = 20_000
_NOT_SIMPLE = (ast.Call, ast.Subscript, ast.Compare, ast.Lambda, ast.NamedExpr, ast.Yield, ast.comprehension)


def _is_numpy(module: str | None) -> bool:
    return module is not None and module.partition(".")[0] == "numpy"


def _at(place: ast.AST, node: _Node) -> _Node:
    return ast.copy_location(node, place)


class _Rewriter(ast.NodeTransformer):
    """Each method asks for its facts first, since they are known only of nodes that are not yet rewritten."""

    def __init__(self, facts: Facts, refer: Callable[[str], ast.expr], is_script: bool) -> None:
        self.facts = facts
        self.refer = refer
        self.is_script = is_script
        self.result_guard: str | None = None

    def guard(self, name: str, value: ast.expr, *constants: str) -> ast.Call:
        call = ast.Call(self.refer(name), [value, *map(ast.Constant, constants)], [])
        for node in (call, *ast.walk(call.func), *call.args[1:]):
            _at(value, node)
        return call

    def is_plain(self, *nodes: ast.expr) -> bool:
        return Fact.PLAIN in self.facts.of_all(nodes)

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for alias in node.names:
            ours = f"shadowarray.{alias.name}"
            if not _is_numpy(alias.name):
                aliases = [alias]
            elif alias.asname:
                aliases = [ast.alias(ours, alias.asname)]
            else:
                aliases = [ast.alias(each, "numpy") for each in dict.fromkeys([ours, "shadowarray.numpy"])]
            statements.append(_at(node, ast.Import([_at(alias, each) for each in aliases])))
        return statements

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if not node.level and _is_numpy(node.module):
            node.module = f"shadowarray.{node.module}"
        return node

    def answer(self, table: str, name: ast.Name) -> ast.expr:
        """`TABLE[type(name)]`, which costs a fraction of a call of Python's."""
        lookup = ast.Subscript(self.refer(table), self.guard("type", copy(name)), ast.Load())
        for node in (lookup, *ast.walk(lookup.value)):
            _at(name, node)
        return lookup

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = node.func
        is_method = isinstance(function, ast.Attribute) and not self.facts.imported_name(function)
        doubtful = [
            each for each in (*node.args, *(k.value for k in node.keywords)) if not self.is_plain(each)
        ]
        stays = (
            not doubtful
            or Fact.RUNS_INSIDE in self.facts.of(function)
            or (isinstance(function, ast.Attribute) and Fact.KEEPS in self.facts.of(function.value))
        )
        unpacks = any(keyword.arg is None for keyword in node.keywords)
        names = [each for each in doubtful if isinstance(each, ast.Name) and not unpacks]
        if stays or names != doubtful or not _can_repeat(node):
            self.generic_visit(node)
            return node if stays else self.guarded_call(node, is_method)
        # A look at a few variables is quicker, and leaves the call as Python specialises it.
        tests = [
            self.guard("is_clear", copy(each)) if IS_NATIVE else self.answer("CLEAR", each) for each in names
        ]
        test = _at(node, ast.BoolOp(ast.And(), tests)) if len(tests) > 1 else tests[0]
        return _at(node, ast.IfExp(test, deepcopy(node), self.guarded_call(node, is_method)))

    def guarded_call(self, node: ast.Call, is_method: bool) -> ast.expr:
        function = node.func
        if is_method and isinstance(function, ast.Attribute):
            is_super = (
                isinstance(function.value, ast.Call) and getattr(function.value.func, "id", "") == "super"
            )
            if IS_NATIVE and not is_super and not function.attr.startswith("__"):
                # Python then calls the method without binding it first.
                function.value = self.guard("receiver", function.value, function.attr)
                return node
            _start_at_method(node, function)
        if IS_NATIVE:
            node.func = self.guard("callee", node.func)
            return node
        prepared = self.guard("deferred", node.func)
        prepared.args += node.args
        prepared.keywords = node.keywords
        return _at(node, ast.Call(_at(node, prepared), [], []))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        is_store = isinstance(node.ctx, ast.Store)
        stays = Fact.KEEPS in self.facts.of(node.value) or (not is_store and self.is_plain(node.slice))
        self.generic_visit(node)
        if not stays:
            container, node.value = node.value, self.guard("subscripted", node.value)
            if not IS_NATIVE and isinstance(container, ast.Name):
                node.value = _at(
                    container, ast.IfExp(self.answer("KEEPS", container), copy(container), node.value)
                )
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        is_plain = self.is_plain(node.value)
        for target in node.targets:
            if isinstance(target, ast.Subscript) and is_plain and self.is_plain(target.slice):
                self.generic_visit(target)
            elif (
                isinstance(target, ast.Attribute)
                and not is_plain
                and not self.facts.class_of_self(target.value)
            ):
                target.value = self.guard("receiver", self.visit(target.value), "__setattr__")
            else:
                self.visit(target)
        node.value = self.visit(node.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """`type(x) is np.ndarray` must hold for NumPy's arrays and for ours."""
        operands = [node.left, *node.comparators]
        asks = [_asks_for_class(each) for each in operands]
        names = (
            getattr(part, "attr", getattr(part, "id", "")) for each in operands for part in ast.walk(each)
        )
        compares_classes = sum(asks) > 1 or (any(asks) and "ndarray" in names)
        self.generic_visit(node)
        if compares_classes:
            operands = [node.left, *node.comparators]
            node.left, *node.comparators = [
                self.guard("one_class", each) if ask else each for each, ask in zip(operands, asks)
            ]
        return node

    def result(self, value: ast.expr) -> ast.expr:
        guard = None if self.is_plain(value) else self.result_guard
        visited: ast.expr = self.visit(value)
        return self.guard(guard, visited) if guard else visited

    def visit_Return(self, node: ast.Return | ast.Yield) -> ast.AST:
        node.value = node.value and self.result(node.value)
        return node

    def visit_Yield(self, node: ast.Yield) -> ast.AST:
        # A generator can be passed on, though its function is not.
        outer, self.result_guard = self.result_guard, "returned"
        self.visit_Return(node)
        self.result_guard = outer
        return node

    def visit_function(self, node: Function) -> ast.AST:
        self.visit(node.args)
        outer = self.result_guard
        if getattr(node, "name", "") == "__array__":
            self.result_guard = "for_good"
        else:
            self.result_guard = (
                None if self.facts.is_only_called(node, is_script=self.is_script) else "returned"
            )
        if isinstance(node, ast.Lambda):
            node.body = self.result(node.body)
        else:
            node.body = self.visit(ast.Module(node.body, [])).body
            node.decorator_list = [self.guard("decorator", self.visit(each)) for each in node.decorator_list]
        self.result_guard = outer
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_function

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self.generic_visit(node)
        node.decorator_list = [self.guard("decorator", each) for each in node.decorator_list]
        return node

    # Annotations are left as they are, since Python may keep them as text.
    def visit_arg(self, node: ast.arg) -> ast.AST:
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target = self.visit(node.target)
        node.value = node.value and self.visit(node.value)
        return node


def _can_repeat(call: ast.Call) -> bool:
    """Whether a call is short and has nothing in it to rewrite, so that it can be written twice."""
    parts = [*ast.walk(call)][1:]
    is_simple = not any(isinstance(each, _NOT_SIMPLE) for each in parts)
    return is_simple and call.lineno == call.end_lineno and len(call.args) + len(call.keywords) <= 4


def _asks_for_class(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("type"), [_]) | ast.Attribute(_, "__class__"):
            return True
    return False


def _start_at_method(call: ast.Call, method: ast.Attribute) -> None:
    """Python puts a call in a chain of several lines at its method's name."""
    if method.end_lineno and method.end_col_offset and call.lineno != method.end_lineno:
        call.lineno, call.col_offset = method.end_lineno, max(method.end_col_offset - len(method.attr), 0)


def with_room(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function that recurses as deep as a syntax tree goes."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _EXTRA_DEPTH)
    try:
        return function(*arguments)
    finally:
        sys.setrecursionlimit(limit)


def rewrite(
    tree: ast.Module,
    refer: Callable[[str], ast.expr],
    is_script: bool,
    earlier: Collection[str] | None = None,
) -> ast.Module:
    """Change a tree in place. `refer` gives an expression for a guard, from its name in `guards.GUARDS`."""
    _Rewriter(Facts(tree, earlier), refer, is_script).visit(tree)
    return tree
