"""What a module's source alone shows about its expressions, so that most of them need no guard.

A variable has the facts that all its bindings share, in whatever order they run. If another module rebinds it, an
array may cross the edge as ours, which is what happens without the runner.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from enum import Flag, auto
from importlib import import_module

from . import sides


class Fact(Flag):
    NONE = 0
    PLAIN = auto()  # It is no array, and can never hold one.
    KEEPS = auto()  # Its subscripts and methods run inside.
    RUNS_INSIDE = auto()
    SCALAR = PLAIN | KEEPS
    ALL = PLAIN | KEEPS | RUNS_INSIDE


_CREATORS = "arange array empty empty_like eye full full_like linspace ones ones_like zeros zeros_like"
_RESULTS = {
    **{
        f"builtins.{name}": Fact.SCALAR
        for name in ("bool", "chr", "float", "int", "len", "ord", "range", "str")
    },
    **{f"builtins.{name}": Fact.KEEPS for name in ("dict", "list", "set", "sorted", "tuple")},
    **{f"collections.{name}": Fact.KEEPS for name in ("Counter", "OrderedDict", "defaultdict", "deque")},
    **{f"numpy.{name}": Fact.KEEPS for name in _CREATORS.split()},
}
_CONTAINER_CLASSES = {name for name, fact in _RESULTS.items() if fact is Fact.KEEPS and "numpy" not in name}
_CHANGES = frozenset(
    {
        "append",
        "appendleft",
        "clear",
        "extend",
        "insert",
        "pop",
        "popitem",
        "popleft",
        "remove",
        "setdefault",
        "update",
    }
)
_LIKE_ARGUMENTS = {f"builtins.{name}" for name in ("abs", "divmod", "max", "min", "pow", "reversed", "round")}
_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# Modules whose contents are looked at while rewriting. They are the same in every run.
_FIXED = frozenset({"bisect", "builtins", "collections", "functools", "heapq", "itertools", "math", "numpy"})
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class _Variable:
    def __init__(self, instance_of: ast.ClassDef | None = None) -> None:
        # Each is an expression that was assigned, a dotted name that was imported, or a fact.
        self.bindings: list[ast.expr | str | Fact] = []
        self.facts = Fact.ALL
        self.escapes = False
        self.is_parameter = False
        self.instance_of = instance_of


class _Scope:
    def __init__(self, node: ast.AST, parent: _Scope | None) -> None:
        self.node = node
        self.parent = parent
        self.variables: dict[str, _Variable] = {}
        self.declared: dict[str, bool] = {}  # True for `global`, and False for `nonlocal`.


class Facts:
    """The facts of one module. `earlier` has the globals of a notebook, of which nothing is known."""

    def __init__(self, tree: ast.Module, earlier: Collection[str] | None = None) -> None:
        self._module = _Scope(tree, None)
        self._scopes: dict[ast.AST, _Scope] = {}
        self._called: set[ast.AST] = set()
        self._bound: list[tuple[_Scope, str, ast.expr | str | Fact]] = []
        self._targets: dict[ast.AST, ast.expr | Fact] = {}
        self._parameters: list[tuple[_Scope, str]] = []
        self._has_star = False
        self._collect(tree, self._module)
        if earlier is not None:
            here = [
                name for scope, name, _ in self._bound if scope is self._module or scope.declared.get(name)
            ]
            self._bound += [(self._module, name, Fact.NONE) for name in (*earlier, *here)]
        self._settle()

    def _collect(self, node: ast.AST, scope: _Scope) -> None:
        self._scopes[node] = scope
        self._note(node, scope)
        inner: list[ast.AST] = []
        if isinstance(node, Function | ast.ClassDef):
            inner = list(node.body) if isinstance(node.body, list) else [node.body]
        elif isinstance(node, _COMPREHENSIONS):
            inner = list(ast.iter_child_nodes(node))
        nested = _Scope(node, scope) if inner else scope
        if isinstance(node, Function):
            self._bind_parameters(node, nested)
        inner_nodes = set(inner)
        for child in ast.iter_child_nodes(node):
            self._collect(child, nested if child in inner_nodes else scope)
        if isinstance(node, _COMPREHENSIONS):
            self._scopes |= {
                each: scope for each in ast.walk(node.generators[0].iter) if self._scopes[each] is nested
            }

    def _bind_parameters(self, function: Function, scope: _Scope) -> None:
        given = function.args
        positional = [*given.posonlyargs, *given.args]
        for each in (*positional, *given.kwonlyargs, given.vararg, given.kwarg):
            if each is not None:
                self._bound.append((scope, each.arg, Fact.NONE))
                self._parameters.append((scope, each.arg))
        owner = scope.parent and scope.parent.node
        if isinstance(owner, ast.ClassDef) and positional and not getattr(function, "decorator_list", True):
            scope.variables[positional[0].arg] = _Variable(instance_of=owner)

    def _note(self, node: ast.AST, scope: _Scope) -> None:
        """Record what a node binds. An assignment is seen before its targets."""
        match node:
            case ast.Name(name, ast.Store()):
                self._bound.append((scope, name, self._targets.get(node, Fact.NONE)))
            case ast.Call(function):
                self._called.add(function)
            case ast.Assign(targets, value):
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target, _, value) | ast.AugAssign(target, _, value) if value is not None:
                self._assign(target, value)
            case ast.For(target, values) | ast.comprehension(target, values):
                self._iterate(target, values, scope)
            case ast.NamedExpr(target):
                while isinstance(scope.node, _COMPREHENSIONS) and scope.parent:
                    scope = scope.parent
                self._bound.append((scope, target.id, Fact.NONE))
            case ast.Global(names) | ast.Nonlocal(names):
                scope.declared |= dict.fromkeys(names, isinstance(node, ast.Global))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._bound.append((scope, node.name, Fact.NONE if node.decorator_list else Fact.RUNS_INSIDE))
            case ast.ClassDef():
                is_bare = not (node.bases or node.keywords or node.decorator_list)
                self._bound.append((scope, node.name, Fact.RUNS_INSIDE if is_bare else Fact.NONE))
            case ast.Import(aliases):
                for alias in aliases:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._bound.append((scope, alias.asname or module, module))
            case ast.ImportFrom(module, aliases, level):
                for alias in aliases:
                    self._import(scope, "." * level + (module or ""), alias)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                self._bound.append((scope, name, Fact.NONE))
            case ast.MatchMapping(rest=str(name)):
                self._bound.append((scope, name, Fact.NONE))

    def _import(self, scope: _Scope, module: str, alias: ast.alias) -> None:
        if alias.name != "*":
            self._bound.append((scope, alias.asname or alias.name, f"{module}.{alias.name}"))
        elif (found := _resolved(module)) is not None:
            self._bound += [
                (scope, name, f"{module}.{name}") for name in getattr(found, "__all__", dir(found))
            ]
        else:
            self._has_star = True

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            self._targets[target] = value
        elif isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts):
            if not any(isinstance(each, ast.Starred) for each in (*target.elts, *value.elts)):
                for part, each in zip(target.elts, value.elts):
                    self._assign(part, each)
        else:
            for part in target.elts:
                self._assign(part, _element_of(value))

    def _iterate(self, target: ast.expr, values: ast.expr, scope: _Scope) -> None:
        self._assign(target, _element_of(values))
        match target, values:
            case ast.Tuple([ast.Name() as count, _]), ast.Call(ast.Name("enumerate")):
                self._targets[count] = Fact.SCALAR

    def _settle(self) -> None:
        for scope, name, _ in self._bound:
            if name not in scope.declared:
                scope.variables.setdefault(name, _Variable())
            elif scope.declared[name]:
                self._module.variables.setdefault(name, _Variable())
        for scope, name in self._parameters:
            scope.variables[name].is_parameter = True
        variables: dict[_Variable, None] = {}
        for scope, name, binding in self._bound:
            if (variable := self._find(scope, name)) is not None:
                # A class's body falls back on the globals, and a star may import any name.
                is_open = isinstance(scope.node, ast.ClassDef) or (self._has_star and scope is self._module)
                variable.bindings += [binding, Fact.NONE] if is_open else [binding]
                variables[variable] = None
        for node in self._scopes:
            if isinstance(node, ast.Name) and node not in self._called and (variable := self._variable(node)):
                variable.escapes = True
        changed = True
        while changed:
            changed = False
            for variable in variables:
                before = variable.facts
                for binding in variable.bindings:
                    variable.facts &= variable.facts and self._of_binding(binding)
                changed |= variable.facts != before

    def _find(self, start: _Scope, name: str) -> _Variable | None:
        scope: _Scope | None = self._module if start.declared.get(name) else start
        while scope is not None:
            if name in scope.variables and (scope is start or not isinstance(scope.node, ast.ClassDef)):
                return scope.variables[name]
            scope = self._module if scope.declared.get(name) and scope.parent else scope.parent
        return None

    def _variable(self, node: ast.expr) -> _Variable | None:
        return self._find(self._scopes[node], node.id) if isinstance(node, ast.Name) else None

    def _of_binding(self, binding: ast.expr | str | Fact) -> Fact:
        if isinstance(binding, str):
            return _of_import(binding)
        return binding if isinstance(binding, Fact) else self.of(binding)

    def imported_name(self, node: ast.expr) -> str | None:
        """The dotted name of what an expression always is, such as "numpy.linalg.norm" or "builtins.len"."""
        if isinstance(node, ast.Attribute):
            return (base := self.imported_name(node.value)) and f"{base}.{node.attr}"
        if not isinstance(node, ast.Name):
            return None
        if (variable := self._variable(node)) is None:
            return (
                None if self._has_star and node.id not in ("len", "range", "type") else f"builtins.{node.id}"
            )
        first, *others = variable.bindings
        return first if isinstance(first, str) and all(each == first for each in others) else None

    def of_all(self, nodes: Collection[ast.expr] | Iterator[ast.expr]) -> Fact:
        facts = Fact.SCALAR
        for node in nodes:
            facts &= facts and self.of(node)
        return facts

    def of(self, node: ast.expr) -> Fact:
        """What is sure of an expression's value."""
        match node:
            case ast.Constant(bytes()):
                return Fact.PLAIN
            case (
                ast.Constant()
                | ast.JoinedStr()
                | ast.Slice()
                | ast.UnaryOp(ast.Not())
                | ast.Attribute(_, "shape")
            ):
                return Fact.SCALAR
            case ast.Name() if variable := self._variable(node):
                return variable.facts
            case ast.Name() | ast.Attribute() if name := self.imported_name(node):
                return _of_import(name)
            case ast.Attribute(value, name):
                return Fact.RUNS_INSIDE if self._is_own_method(value, name) else Fact.NONE
            case ast.BinOp(ast.List(), ast.Mult()):
                return Fact.KEEPS
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                return self.of_all((right, left))
            case ast.UnaryOp(_, value):
                return self.of_all((value,))
            case ast.BoolOp(_, values):
                return self.of_all(values)
            case ast.Compare(left, _, others):
                return self.of_all((left, *others))
            case ast.Tuple(parts):
                return self.of_all(parts) | Fact.KEEPS
            case ast.Subscript(value):
                return self.of(value) & Fact.SCALAR if Fact.PLAIN in self.of(value) else Fact.NONE
            case ast.Call(function, arguments, keywords):
                called = self.imported_name(function) or ""
                if called in _LIKE_ARGUMENTS and not keywords:
                    return Fact.SCALAR if self.of_all(arguments) is Fact.SCALAR else Fact.NONE
                is_math = called.startswith("math.") and "prod" not in called
                return Fact.SCALAR if is_math else _RESULTS.get(called, Fact.NONE)
        return Fact.KEEPS if isinstance(node, _DISPLAYS) else Fact.NONE

    def class_of_self(self, node: ast.expr) -> ast.ClassDef | None:
        """The class, if an expression is the first parameter of one of its methods."""
        variable = self._variable(node)
        return variable.instance_of if variable and len(variable.bindings) == 1 else None

    def _is_own_method(self, receiver: ast.expr, name: str) -> bool:
        cls = self.class_of_self(receiver)
        methods = (each for each in cls.body if isinstance(each, ast.FunctionDef)) if cls else ()
        return any(each.name == name and not each.decorator_list for each in methods)

    def is_only_called(self, function: Function, *, is_script: bool) -> bool:
        """Whether a function's name is used for nothing but calls, so that no outside code can get hold of it."""
        scope = self._scopes[function]
        if (
            isinstance(function, ast.Lambda)
            or function.decorator_list
            or isinstance(scope.node, ast.ClassDef)
        ):
            return False
        variable = self._find(scope, function.name)
        is_private = is_script or (scope is not self._module and function.name not in scope.declared)
        return is_private and variable is not None and not variable.escapes

    def _is_container(self, binding: ast.expr | str | Fact) -> bool:
        if isinstance(binding, ast.Call):
            return self.imported_name(binding.func) in _CONTAINER_CLASSES
        return isinstance(binding, _DISPLAYS) or isinstance(getattr(binding, "left", None), ast.List)

    def may_share_container(self, function: Function) -> bool:
        """Whether a function changes a container that it did not make, or reads one of an outer scope by name."""
        body = function.body if isinstance(function.body, list) else [function.body]
        own = self._scopes[body[0]].variables.values()
        for node in (each for statement in body for each in ast.walk(statement)):
            match node:
                case ast.Name() if (variable := self._variable(node)) and variable not in own:
                    if any(map(self._is_container, variable.bindings)):
                        return True
                case ast.Subscript(target, _, ast.Store() | ast.Del()) | ast.Attribute(target):
                    if isinstance(node, ast.Attribute) and node.attr not in _CHANGES:
                        continue
                    while isinstance(target, ast.Subscript):
                        target = target.value
                    if (
                        (variable := self._variable(target))
                        and variable.is_parameter
                        and not variable.instance_of
                    ):
                        return True
        return False


def _element_of(values: ast.expr) -> ast.expr:
    return ast.Subscript(values, ast.Constant(0), ast.Load())


def _resolved(name: str) -> object:
    package, *path = name.split(".")
    if package not in _FIXED:
        return None
    original: object = import_module(package)
    found: object = import_module("shadowarray.numpy") if package == "numpy" else original
    for part in path:
        # What NumPy makes only on demand is a heavy submodule, or a warning.
        if part not in getattr(original, "__dict__", ()):
            return None
        original, found = getattr(original, part), getattr(found, part, None)
    return found


def _of_import(name: str) -> Fact:
    found = _resolved(name)
    if isinstance(found, int | float):
        return Fact.SCALAR
    return Fact.RUNS_INSIDE if callable(found) and sides.runs_inside(found) else Fact.NONE
