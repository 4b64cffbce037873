"""A user's syntax tree, with our NumPy in its imports and with guards where a value may cross the edge.

A guard wraps the callable or the receiver, and the operation itself stays in the user's frame and on its line.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Collection
from copy import copy, deepcopy
from itertools import takewhile
from typing import Any, TypeVar

from . import addresses, loops
from .facts import Fact, Facts, Function
from .formula_sites import fused_form
from .guards import IS_NATIVE

_Node = TypeVar("_Node", bound=ast.AST)
# Generated formulas nest thousands deep, and each level takes a few frames.
_EXTRA_DEPTH = 20_000
_NOT_SIMPLE = (ast.Call, ast.Subscript, ast.Compare, ast.Lambda, ast.NamedExpr, ast.Yield, ast.comprehension)
# These call their argument at this position, and any `key`, with the user's values.
_CALLS_ARGUMENT = {
    **dict.fromkeys(["builtins.filter", "builtins.map", "functools.reduce", "operator.call"], 0),
    **{f"itertools.{name}": 0 for name in ("dropwhile", "filterfalse", "starmap", "takewhile")},
    **dict.fromkeys(["itertools.accumulate", "itertools.groupby"], 1),
}
_STORES = {"builtins.setattr": "__setattr__", "operator.setitem": "__setitem__"}
_CALLS_KEY = ("builtins.max", "builtins.min", "builtins.sorted", "bisect.", "heapq.", "itertools.")
_WATCHED = addresses.ATTRIBUTES | {"__class__", "__module__"}
_SCALAR_CLASSES = {
    f"builtins.{name}" for name in ("bool", "bytes", "complex", "float", "int", "str", "tuple")
}


def _is_numpy(module: str | None) -> bool:
    return module is not None and module.partition(".")[0] == "numpy"


def _at(place: ast.AST, node: _Node) -> _Node:
    return ast.copy_location(node, place)


class _Rewriter(ast.NodeTransformer):
    """Each method asks for its facts first, since they are known only of nodes that are not yet rewritten."""

    def __init__(
        self, facts: Facts, refer: Callable[[str], ast.expr], is_script: bool, sites: loops.Sites
    ) -> None:
        self.sites = sites
        self.facts = facts
        self.refer = refer
        self.is_script = is_script
        self.result_guard: str | None = None
        # The calls of `type` whose answer is right as it is.
        self.exact: set[ast.AST] = set()
        self.is_in_formula = False

    def visit(self, node: ast.AST) -> Any:
        if self.is_in_formula or (form := fused_form(node, self.facts, self.guard, self.gate)) is None:
            return super().visit(node)
        self.is_in_formula = True
        plain = super().visit(node)
        self.is_in_formula = False
        return _at(node, ast.IfExp(*form, plain))

    def guard(self, name: str, value: ast.expr, *constants: str) -> ast.Call:
        call = ast.Call(self.refer(name), [value, *map(ast.Constant, constants)], [])
        for node in (call, *ast.walk(call.func), *call.args[1:]):
            _at(value, node)
        return call

    def gate(self, name: str, place: ast.AST) -> ast.expr:
        """One of the guards' tables, whose truth says whether there is anything to do."""
        table = ast.Attribute(self.refer(name), "itself", ast.Load())
        for node in ast.walk(table):
            _at(place, node)
        return table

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
            # A copy, for the fields of later versions of Python, such as that of `lazy import`.
            statement = copy(node)
            statement.names = [_at(alias, each) for each in aliases]
            statements.append(statement)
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
        called = self.facts.imported_name(function) or ""
        if called in ("builtins.type", "builtins.id") and len(node.args) == 1 and not node.keywords:
            return self.question_about(node, called)
        is_method = isinstance(function, ast.Attribute) and not called
        doubtful = [
            each for each in (*node.args, *(k.value for k in node.keywords)) if not self.is_plain(each)
        ]
        keeps = isinstance(function, ast.Attribute) and Fact.KEEPS in self.facts.of(function.value)
        stays = (
            not doubtful
            or _called_argument(node, called) is not None
            or Fact.RUNS_INSIDE in self.facts.of(function)
            or (keeps and getattr(function, "attr", "") != "from_bytes")
        )
        guards = self.argument_guards(node, called)
        unpacks = any(keyword.arg is None for keyword in node.keywords)
        names = [each for each in doubtful if isinstance(each, ast.Name) and not unpacks]
        is_simple = not stays and names == doubtful and not guards and _can_repeat(node)
        plain = deepcopy(node) if is_simple and not IS_NATIVE else None

        def rewritten(argument: ast.expr) -> ast.expr:
            visited: ast.expr = self.visit(argument)
            name, *constants = guards.get(argument, [""])
            return self.guard(name, visited, *constants) if name else visited

        node.func, node.args = self.visit(function), list(map(rewritten, node.args))
        for keyword in node.keywords:
            keyword.value = rewritten(keyword.value)
        if stays:
            return node
        # A look at a few variables is quicker, and leaves the call as Python specialises it.
        guarded = self.guarded_call(node, is_method, names if is_simple else [])
        if plain is None:
            return guarded
        tests = [self.answer("CLEAR", each) for each in names]
        test = _at(node, ast.BoolOp(ast.And(), tests)) if len(tests) > 1 else tests[0]
        return _at(node, ast.IfExp(test, plain, guarded))

    def argument_guards(self, node: ast.Call, called: str) -> dict[ast.expr, list[str]]:
        """The arguments through which an inside function reaches outside, each with a guard and its constants."""
        name = getattr(node.func, "attr", called.rpartition(".")[2])
        callbacks = [_called_argument(node, called)]
        if called.startswith(_CALLS_KEY) or name == "sort":
            callbacks += [each.value for each in node.keywords if each.arg in ("key", "func")]
        guards = {each: ["as_argument"] for each in callbacks if each and not self.stays_inside(each)}
        if not node.args or isinstance(first := node.args[0], ast.Starred):
            return guards
        if name in addresses.FUNCTIONS:
            guards |= {each: ["address_taken"] for each in node.args if not isinstance(each, ast.Starred)}
        elif called in _STORES and not self.is_plain(node.args[-1]):
            guards[first] = ["receiver", _STORES[called]]
        elif called == "builtins.str" and len(node.args) + len(node.keywords) > 1:
            # With an encoding, it reads a buffer.
            guards[first] = ["for_good"]
        return guards

    def stays_inside(self, function: ast.expr) -> bool:
        if self.facts.imported_name(function) == "builtins.type":
            return False
        return isinstance(function, ast.Lambda | ast.Constant) or Fact.RUNS_INSIDE in self.facts.of(function)

    def question_about(self, node: ast.Call, called: str) -> ast.expr:
        """`type(x)` and `id(x)` answer for the user's object, if `x` stands in for one."""
        (value,) = node.args
        if node in self.exact or self.is_own(value) or isinstance(value, ast.Starred):
            self.generic_visit(node)
        elif called == "builtins.type":
            return _at(node, self.guard("type_of", self.visit(value)))
        else:
            return self.with_originals(node, [value], lambda each: ast.Call(copy(node.func), [each], []))
        return node

    def is_own(self, node: ast.expr) -> bool:
        return self.is_plain(node) or self.facts.class_of_self(node) is not None

    def with_originals(
        self, node: ast.expr, operands: list[ast.expr], build: Callable[..., ast.expr]
    ) -> ast.expr:
        """An expression about identity, with the user's objects in place of any stand-ins among its operands."""
        parts = [each for operand in operands for each in ast.walk(operand)]
        can_repeat = not any(isinstance(each, _NOT_SIMPLE) for each in parts)
        visited = list(map(self.visit, operands))
        looked_up = [self.guard("original_of", deepcopy(each) if can_repeat else each) for each in visited]
        careful, plain = _at(node, build(*looked_up)), _at(node, build(*visited))
        return _at(node, ast.IfExp(self.gate("STAND_INS", node), careful, plain)) if can_repeat else careful

    def guarded_call(self, node: ast.Call, is_method: bool, names: list[ast.Name]) -> ast.expr:
        """`names` are all the arguments that could hold an array, or none."""
        function = node.func
        if is_method and isinstance(function, ast.Attribute):
            is_super = (
                isinstance(function.value, ast.Call) and getattr(function.value.func, "id", "") == "super"
            )
            if IS_NATIVE and not is_super and not function.attr.startswith("__"):
                # Python then calls the method without binding it first.
                function.value = guard = self.guard("receiver", function.value, function.attr)
                guard.args += map(copy, names)
                return node
            _start_at_method(node, function)
        if IS_NATIVE:
            node.func = guard = self.guard("callee", node.func)
            guard.args += map(copy, names)
            return node
        prepared = self.guard("deferred", node.func)
        prepared.args += node.args
        prepared.keywords = node.keywords
        return _at(node, ast.Call(_at(node, prepared), [], []))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        is_own = self.is_own(node.value) or self.facts.imported_name(node.value) is not None
        is_of_self = self.facts.class_of_self(node.value) is not None
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store) and not is_of_self:
            node.value = self.guard("receiver", node.value, "__setattr__")
        elif not isinstance(node.ctx, ast.Load):
            pass
        elif node.attr == "__module__":
            return self.guard("numpys_name", node)
        elif node.attr == "__class__" and not is_own:
            return self.guard("one_class", node)
        elif node.attr in addresses.ATTRIBUTES and not is_own:
            node.value = self.guard("address_taken", node.value)
        return node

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
        may_be_outside = isinstance(node.value, ast.Call) and not self.stays_inside(node.value.func)
        for target in node.targets:
            is_item = isinstance(target, ast.Subscript) and self.is_plain(target.slice)
            if is_plain and (is_item or isinstance(target, ast.Attribute)):
                self.generic_visit(target)
            else:
                self.visit(target)
        node.value = self.visit(node.value)
        if may_be_outside and not is_plain:
            node.value = self.guard("taken", node.value)
        if any(getattr(each, "id", getattr(each, "attr", "")) == "__array__" for each in node.targets):
            node.value = self.guard("array_method", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        # An attribute mostly gets back what it had.
        (self.generic_visit if isinstance(node.target, ast.Attribute) else self.visit)(node.target)
        node.value = self.visit(node.value)
        return node

    def visit_For(self, node: ast.For) -> ast.stmt:
        if node not in self.sites:
            self.generic_visit(node)
            return node
        site, form, sequences = self.sites[node]
        place, node.iter = node.iter, ast.Constant(None)
        self.generic_visit(node)
        node.iter = loops.iterated(self.refer(site), form, list(map(self.visit, sequences)), place)
        return node

    def visit_While(self, node: ast.While) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        if node not in self.sites:
            return node
        site = self.sites[node][0]
        is_on, begin = loops.test_and_call(self.refer(site), "begin_while")
        still_on, tick = (_on_first_line(node.test, x) for x in loops.test_and_call(self.refer(site), "tick"))
        if loops.is_brief(node):
            # One test for each trip would show, so a site that gives up hands over to a copy without it.
            # Not `while True`: Python 3.11 would join instructions sooner, which can move an error up a line.
            plain, ends = deepcopy(node), _at(node.test, ast.BoolOp(ast.Or(), [tick, node.test]))
            check = ast.If(ast.UnaryOp(ast.Not(), ends), [ast.Break()], [])
            node.body.insert(0, ast.fix_missing_locations(_at(ends, check)))
            node.test, node.orelse = still_on, [plain]
        else:
            ticks = _at(node.test, ast.BoolOp(ast.And(), [still_on, tick]))
            node.test = _at(node.test, ast.BoolOp(ast.Or(), [ticks, node.test]))
        return [_on_first_line(node, ast.If(is_on, [ast.Expr(begin)], [])), node]

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operands = [node.left, *node.comparators]
        if any(self.facts.imported_name(each) in _SCALAR_CLASSES for each in operands):
            self.exact.update(operands)
        attributes = [getattr(each, "attr", "") for each in operands]
        is_identity = all(isinstance(each, ast.Is | ast.IsNot) for each in node.ops)
        if is_identity and not any(map(self.is_never_handed_over, operands)):
            return self.with_originals(
                node, operands, lambda left, *rest: ast.Compare(left, node.ops, [*rest])
            )
        named = (self.facts.imported_name(operands[-1]) or "") if is_identity and len(operands) == 2 else ""
        is_function = Fact.RUNS_INSIDE in self.facts.of(operands[-1]) and named != "numpy.ndarray"
        self.generic_visit(node)
        if _is_numpy(named) and is_function:
            node.left = guard = self.guard("ours_if_same", node.left)
            guard.args.append(deepcopy(operands[-1]))
        if "__module__" in attributes:
            # As in `type(x).__module__ == np.__name__`.
            node.left, *node.comparators = [
                self.guard("numpys_name", each) if name == "__name__" else each
                for each, name in zip([node.left, *node.comparators], attributes)
            ]
        return node

    def is_never_handed_over(self, node: ast.expr) -> bool:
        """Whether an operand of `is` is surely no array and no container."""
        is_named = self.facts.imported_name(node) is not None and Fact.RUNS_INSIDE in self.facts.of(node)
        asks_type = isinstance(node, ast.Call) and self.facts.imported_name(node.func) == "builtins.type"
        return is_named or asks_type or self.is_own(node)

    def visit_MatchValue(self, node: ast.pattern) -> ast.AST:
        """A pattern's dotted names are no expressions."""
        return node

    visit_MatchClass = visit_MatchMapping = visit_MatchValue

    def result(self, value: ast.expr) -> ast.expr:
        guard = None if self.is_plain(value) else self.result_guard
        visited: ast.expr = self.visit(value)
        return self.guard(guard, visited) if guard else visited

    def visit_Return(self, node: ast.Return | ast.Yield | ast.YieldFrom) -> ast.AST:
        node.value = node.value and self.result(node.value)
        return node

    def visit_Yield(self, node: ast.Yield | ast.YieldFrom) -> ast.AST:
        # A generator can be passed on, though its function is not.
        outer, self.result_guard = self.result_guard, "returned"
        self.visit_Return(node)
        self.result_guard = outer
        return node

    visit_YieldFrom = visit_Yield

    def visit_function(self, node: Function) -> ast.AST:
        is_only_called = self.facts.is_only_called(node, is_script=self.is_script)
        shares = not is_only_called and self.facts.may_share_container(node)
        self.visit(node.args)
        outer, self.result_guard = self.result_guard, None if is_only_called else "returned"
        if getattr(node, "name", "") == "__array__":
            self.result_guard = "for_good"
        if isinstance(node, ast.Lambda):
            node.body = self.result(node.body)
            if shares:
                node.body = _at(node.body, ast.BoolOp(ast.Or(), [self.going_live(node.body), node.body]))
        else:
            node.body = self.visit(ast.Module(node.body, [])).body
            parameters = [*node.args.posonlyargs, *node.args.args]
            if node.name in ("__array_function__", "__array_ufunc__") and len(parameters) > 1:
                # NumPy passes its own function, and the user compares that with ours.
                at = sum(1 for _ in takewhile(_is_declaration, node.body[:-1]))
                first = node.body[at]
                ours = ast.Call(self.refer("our_function"), [ast.Name(parameters[1].arg, ast.Load())], [])
                node.body.insert(
                    at, _on_first_line(first, ast.Assign([ast.Name(parameters[1].arg, ast.Store())], ours))
                )
            if shares:
                at, first = next((at, each) for at, each in enumerate(node.body) if not _is_declaration(each))
                test, call = self.going_live(first).values
                node.body.insert(at, _on_first_line(first, ast.If(test, [ast.Expr(call)], [])))
            node.decorator_list = list(map(self.visit, node.decorator_list))
        self.result_guard = outer
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_function

    def going_live(self, place: ast.expr | ast.stmt) -> ast.BoolOp:
        """`OPEN_CALLS and go_live()`, which is never true."""
        call = ast.Call(self.refer("go_live"), [], [])
        return _on_first_line(place, ast.BoolOp(ast.And(), [self.gate("OPEN_CALLS", place), call]))

    # Annotations are left as they are, since Python may keep them as text.
    def visit_arg(self, node: ast.arg) -> ast.AST:
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is not None:
            node.target = self.visit(node.target)
        node.value = node.value and self.visit(node.value)
        return node


def _can_repeat(call: ast.Call) -> bool:
    """Whether a call is short and has nothing in it to rewrite, so that it can be written twice."""
    parts = [*ast.walk(call)][1:]
    is_simple = not any(
        isinstance(each, _NOT_SIMPLE) or getattr(each, "attr", "") in _WATCHED for each in parts
    )
    return is_simple and call.lineno == call.end_lineno and len(call.args) + len(call.keywords) <= 4


def _called_argument(call: ast.Call, called: str) -> ast.expr | None:
    """The function among the arguments of `map` and the like."""
    position = _CALLS_ARGUMENT.get(called, len(call.args))
    is_known = not any(isinstance(each, ast.Starred) for each in call.args[: position + 1])
    return call.args[position] if is_known and position < len(call.args) else None


def _is_declaration(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Global | ast.Nonlocal)


def _on_first_line(place: ast.expr | ast.stmt, node: _Node) -> _Node:
    start = ast.Pass(lineno=place.lineno, end_lineno=place.lineno, col_offset=0, end_col_offset=0)
    for each in ast.walk(node):
        _at(start, each)
    return node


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
    with_sites: bool = False,
) -> ast.Module:
    """Change a tree in place. `refer` gives an expression for a guard, from its name in `guards.GUARDS`."""
    facts = Facts(tree, earlier)
    _Rewriter(facts, refer, is_script, loops.sites_in(tree, facts) if with_sites else {}).visit(tree)
    return tree
