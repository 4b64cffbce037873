"""Statements, inner loops, and calls of the user's own functions, which are written out in place."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from . import arrays, calls, draws, lookups, numbers, views
from .abi import ENDS
from .code import Dead, Join, joined
from .expressions import OPERATORS, Expressions, Scope
from .lookups import MISSING
from .sites import SOURCES
from .values import FLOAT, Either, Held, Items, Unsupported, Value, integer, is_array, items_of

_UNUSUAL = CO_ASYNC_GENERATOR | CO_COROUTINE | CO_GENERATOR | CO_VARARGS | CO_VARKEYWORDS
_DEEPEST_CALL = 8


class Hopeless(Exception):
    """No trip of a loop can be finished."""


class Series(NamedTuple):
    """What a `for` goes through. A list's length may change meanwhile, so both parts emit code."""

    length: Callable[[], str]
    item: Callable[[str], Any]


@lru_cache(maxsize=8)
def parsed(source: bytes | str | ast.Module) -> list[ast.AST]:
    """The loops and functions of a module."""
    # Python has warned of this source before. `catch_warnings` would make it forget which warnings it has shown.
    filters: Any = warnings.filters
    filters.insert(0, quiet := ("ignore", None, Warning, re.compile("<loop>"), 0))
    try:
        tree = source if isinstance(source, ast.Module) else ast.parse(source, "<loop>")
    finally:
        filters.remove(quiet)
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.For | ast.While | ast.FunctionDef | ast.Lambda)
    ]


def _tree_of(code: CodeType) -> Any:
    if id(code) not in SOURCES or code.co_flags & _UNUSUAL:
        return None
    found = []
    for node in parsed(SOURCES[id(code)].text):
        if (
            isinstance(node, ast.FunctionDef | ast.Lambda)
            and getattr(node, "name", "<lambda>") == code.co_name
        ):
            first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
            found += [node] * (first == code.co_firstlineno)
    if len(found) > 1:
        # Lambdas on one line differ in their columns.
        places = set(code.co_positions())
        found = [
            node
            for node, body in ((node, node.body) for node in found if isinstance(node, ast.Lambda))
            if (body.lineno, body.end_lineno, body.col_offset, body.end_col_offset) in places
            and not any(isinstance(each, ast.Lambda) for other in found for each in ast.walk(other.body))  # type: ignore[arg-type]
        ]
    return found[0] if len(found) == 1 else None


def _with_own_names(source: ast.GeneratorExp, prefix: str) -> tuple[ast.expr, list[ast.comprehension]]:
    """A copy of its parts, whose variables cannot be taken for those around it."""
    source = deepcopy(source)
    own = {x.id for clause in source.generators for x in ast.walk(clause.target) if isinstance(x, ast.Name)}
    outside = set(ast.walk(source.generators[0].iter))
    for each in ast.walk(source):
        if isinstance(each, ast.Name) and each.id in own and each not in outside:
            each.id = prefix + each.id
    return source.elt, source.generators


class Statements(Expressions):
    def block(self, statements: Sequence[ast.stmt]) -> None:
        code = self.code
        for node in statements:
            code.line = self.scope.code.co_filename, node.lineno
            if not code.attempt(partial(self.statement, node)):
                raise Dead

    def statement(self, node: ast.stmt) -> None:
        code, method = self.code, getattr(self, f"do_{type(node).__name__}", None)
        if method is None:
            raise Unsupported(f"it has `{ast.unparse(node).split()[0].strip(':')}`")
        mark, kept = code.get(code.arena), self.kept_arrays
        method(node)
        if self.kept_arrays == kept:
            code.put(code.arena, mark)

    def do_Pass(self, node: ast.stmt) -> None:
        pass

    do_Global = do_Nonlocal = do_Pass

    def do_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.value(node.value)

    def do_Assert(self, node: ast.Assert) -> None:
        if __debug__:
            self.code.require(self.test(node.test), "an assertion fails")

    def assign(self, target: ast.expr, value: Any) -> None:
        code = self.code
        match target:
            case ast.Name(name):
                self.write(name, value)
            case ast.Subscript(container, subscript):
                value = self.computed(value) if self.may_write(target) else value
                x, (key,) = self.value(container), self.key(subscript)
                code.cases(partial(self.set_item, key), x, value)
            case ast.Attribute(owner, name):
                value = self.computed(value)
                code.cases(partial(self.set_attribute, name), self.value(owner), value)
            case ast.Tuple(targets) | ast.List(targets):
                code.cases(partial(self.unpack, targets), self.computed(value))
            case _:
                raise Unsupported("it unpacks with a star")

    def unpack(self, targets: Sequence[ast.expr], value: Any) -> None:
        if (parts := items_of(value)) is None:
            length = calls.length(self, value).texts[0]
            self.code.require(
                self.code.i64("icmp eq", length, len(targets)), "it unpacks another number of values"
            )
            parts = [self.item(value, integer(at)) for at in range(len(targets))]
        if len(parts) != len(targets):
            raise Unsupported("it unpacks another number of values")
        for target, part in zip(targets, parts):
            self.assign(target, part)

    def do_Assign(self, node: ast.Assign) -> None:
        value = self.lazy(node.value)
        value = self.computed(value) if len(node.targets) > 1 else value
        for target in node.targets:
            self.assign(target, value)

    def do_AnnAssign(self, node: ast.AnnAssign) -> None:
        if self.scope.code.co_name == "<module>" or node.value is None:
            raise Unsupported("it has an annotation")
        self.assign(node.target, self.lazy(node.value))

    def do_AugAssign(self, node: ast.AugAssign) -> None:
        code, target = self.code, node.target
        store: Callable[[Any], Any]
        if isinstance(target, ast.Subscript):
            x, (key,) = self.value(target.value), self.key(target.slice)
            if not isinstance(key, views.Slice) and (isinstance(key, Either) or is_array(key)):
                key = integer(numbers.as_index(code, key))
            old, store = (
                code.cases(lambda x: self.item(x, key), x),
                partial(code.cases, partial(self.set_item, key), x),
            )
        elif isinstance(target, ast.Attribute):
            x = self.value(target.value)
            old = code.cases(partial(self.attribute, target), x)
            store = partial(code.cases, partial(self.set_attribute, target.attr), x)
        else:
            old, store = self.value(target), partial(self.assign, target)

        def one(old: Any, value: Any) -> None:
            if not is_array(old):
                store(self.operate(node.op, old, value))
            elif isinstance(target, ast.Attribute) and not self.is_plain_attribute(x, target.attr):
                raise Unsupported(f"`{target.attr}` is no plain attribute")
            elif isinstance(target, ast.Subscript) and not all(map(is_array, getattr(x, "options", [x]))):
                raise Unsupported("it updates an array in a container")
            else:
                arrays.update(code, OPERATORS[type(node.op)][1], old, value)

        code.cases(one, old, self.lazy(node.value))

    def do_If(self, node: ast.If) -> None:
        self.code.branches(
            self.test(node.test), partial(self.block, node.body), partial(self.block, node.orelse)
        )

    def do_Break(self, node: ast.Break) -> None:
        self.leave(self.scope.loops[-1][0])

    def do_Continue(self, node: ast.Continue) -> None:
        self.leave(self.scope.loops[-1][1])

    def do_Return(self, node: ast.Return) -> None:
        self.leave(
            self.scope.returns, lambda: self.value(node.value) if node.value else self.inputs.literal(None)
        )

    def leave(self, join: Join | None, value: Callable[[], Any] = lambda: None) -> None:
        if join is None:
            # Python makes the last trip, and leaves by itself.
            self.code.jump(self.code.exit_label(ENDS))
        else:
            join.arrive(value())
        raise Dead

    def series(self, node: ast.expr) -> Series:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
            function, given = self.held(self.value(node.func)), node.args
            if function is range and 1 <= len(given) <= 3:
                return self.range_of(*[numbers.as_index(self.code, self.value(each)) for each in given])
            if function is zip and given:
                return self.zipped(list(map(self.series, given)))
            if function is enumerate and 1 <= len(given) <= 2:
                inner = self.series(given[0])
                return self.enumerated(
                    inner, numbers.as_index(self.code, self.value(given[1])) if given[1:] else "0"
                )
            if (
                function is reversed
                and len(given) == 1
                and not self.is_called(given[0], zip, enumerate, reversed)
            ):
                return self.backwards(self.series(given[0]))
        return self.series_of(self.value(node))

    def is_called(self, node: ast.expr, *functions: Any) -> bool:
        is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        return is_call and self.held(self.value(node.func)) in functions  # type: ignore[attr-defined]

    def series_of(self, value: Any) -> Series:
        cases = self.code.cases
        # It must outlast the statements in the loop.
        self.kept_arrays += 1
        return Series(
            lambda: cases(partial(calls.length, self), value).texts[0],
            lambda at: cases(lambda x: self.item(x, integer(at)), value),
        )

    def range_of(self, *given: str) -> Series:
        code = self.code
        start, stop, step = ("0", *given, "1") if len(given) == 1 else (*given, "1")[:3]
        for each in (start, stop, step):
            if not each.lstrip("-").isdecimal() or abs(int(each)) > 1 << 61:
                numbers.require_within(
                    code, integer(each).registers[0], -(1 << 61), 1 << 61, "a range is huge"
                )
        length = code.i64("sub", stop, start)
        if step != "1":
            code.fail_if(code.i64("icmp eq", step, 0), "a range has no step")
            sign = code.choose(code.i64("icmp slt", step, 0), -1, 1)
            size = code.i64("mul", step, sign)
            length = code.i64(
                "sdiv", code.i64("add", code.i64("mul", length, sign), code.i64("sub", size, 1)), size
            )
        length = code.most(length, 0)
        return Series(
            lambda: length, lambda at: integer(code.i64("add nsw", start, code.i64("mul nsw", at, step)))
        )

    def backwards(self, inner: Series) -> Series:
        length = inner.length()
        last = self.code.i64("sub", length, 1)
        return Series(lambda: length, lambda at: inner.item(self.code.i64("sub", last, at)))

    def zipped(self, parts: Sequence[Series]) -> Series:
        def length() -> str:
            least, *others = [each.length() for each in parts]
            for other in others:
                least = self.code.least(least, other)
            return least

        return Series(length, lambda at: Items([each.item(at) for each in parts]))

    def enumerated(self, inner: Series, start: str) -> Series:
        return Series(
            inner.length,
            lambda at: Items([self.operate(ast.Add(), integer(start), integer(at)), inner.item(at)]),
        )

    def loop(
        self, node: ast.For | ast.While, series: Series | None, counter: str, outermost: Any = None
    ) -> None:
        """`outermost` emits what ends a trip of the site's own loop, and gives the label that follows the last."""
        code, lessons, key = self.code, self.lessons, (self.scope.path, node.lineno, node.col_offset)
        code.flow = head = joined(lessons.heads.get(key), code.flow)
        top, start = code.label(), code.length
        ended, broken, continued = Join(code), Join(code), Join(code)
        code.enter(top)
        code.flow, position, changes = dict(head), code.get(counter), code.changes
        goes_on = code.i64("icmp slt", position, series.length()) if series else self.test(node.test)  # type: ignore[union-attr]
        inside, out = code.label(), code.label()
        # Python tests a `while` once more, so what the test has changed is undone.
        code.branch(goes_on, inside, code.exit_label(ENDS) if outermost and code.changes > changes else out)
        code.begin(out)
        ended.arrive()
        code.begin(inside)

        def trip() -> None:
            if series and isinstance(node, ast.For):
                self.assign(node.target, series.item(position))
            self.block(node.body)
            continued.arrive()

        self.scope.loops.append((None if outermost else broken, continued))
        try:
            code.attempt(trip)
        finally:
            self.scope.loops.pop()
        if continued.flow is not None:
            continued.finish()
            code.put(counter, code.i64("add nsw", position, 1))
            code.spend(code.length - start)
            if outermost:
                outermost()
            code.jump(top)
            widened = joined(head, code.flow)
            lessons.are_new |= any(
                len(kinds) > len(head.get(each, (None,))) for each, kinds in widened.items()
            )
            lessons.heads[key] = widened
            # So the loops around this one learn in the same pass.
            ended.flow = joined(ended.flow, widened) if lessons.are_new else ended.flow
        elif outermost or broken.flow is None:
            returns = self.scope.returns
            if outermost or returns is None or returns.flow is None:
                raise Hopeless
        ended.finish()
        if not outermost:
            code.attempt(lambda: (self.block(node.orelse), broken.arrive()))  # type: ignore[func-returns-value]
            broken.finish()

    def do_For(self, node: ast.For | ast.While) -> None:
        code = self.code
        series = self.series(node.iter) if isinstance(node, ast.For) else None
        code.put(counter := code.cell("i64"), 0)
        try:
            self.loop(node, series, counter)
        except Hopeless:
            code.line, reason = code.refusals[-1] if code.refusals else (code.line, ENDS)
            raise Unsupported(reason) from None

    do_While = do_For

    def on_Call(self, node: ast.Call) -> Any:
        code, function = self.code, node.func
        if any(each.arg is None for each in node.keywords):
            raise Unsupported("it unpacks keywords")
        if len(node.args) == 1 and not node.keywords and self.is_called(node, sum):
            return self.total(node.args[0])
        is_method = isinstance(function, ast.Attribute)
        first = self.lazy(function.value if isinstance(function, ast.Attribute) else function)
        if node.args or node.keywords:
            first = self.computed(first)
        given = self.operands([*node.args, *[each.value for each in node.keywords]])
        values = given[: len(node.args)]
        keywords = {
            str(each.arg): self.computed(value) for each, value in zip(node.keywords, given[len(values) :])
        }
        return code.cases(
            partial(self.call_attribute if is_method else self.call, node, values, keywords), first
        )

    def total(self, source: ast.expr) -> Any:
        """Python's `sum`, as the loop that it stands for."""
        prefix = f".{source.lineno}.{source.col_offset}."
        if isinstance(source, ast.GeneratorExp):
            term, clauses = _with_own_names(source, prefix)
        else:
            term = ast.Name(prefix + "term")
            clauses = [ast.comprehension(term, source, [], 0)]
        total = ast.Name(prefix)
        body: Any = ast.Assign([total], ast.BinOp(total, ast.Add(), term))
        ast.copy_location(body, source)
        for clause in reversed(clauses):
            for test in reversed(clause.ifs):
                body = ast.copy_location(ast.If(test, [body], []), test)
            body = ast.copy_location(ast.For(clause.target, clause.iter, [body], []), clause.iter)
        self.write(prefix, numbers.literal_number(0))
        self.do_For(body)
        if sys.version_info >= (3, 12) and FLOAT in self.code.flow[self.key_of(prefix)]:
            raise Unsupported("it calls `sum` on floats, which Python compensates")
        return self.read(prefix)

    def may_write(self, node: ast.expr) -> bool:
        for each in ast.walk(node):
            if isinstance(each, ast.Call | ast.Attribute):
                root = each.func if isinstance(each, ast.Call) else each
                root = root.value if isinstance(root, ast.Attribute) else root
                value = self.read(root.id) if isinstance(root, ast.Name) else None
                known = MISSING if value is None else self.held(value)
                is_library = known is not MISSING and getattr(known, "__name__", "") in (
                    "shadowarray.numpy",
                    "math",
                )
                if not (
                    is_library or known in (abs, len, min, max) or (value is not None and is_array(value))
                ):
                    return True
        return False

    def call_attribute(self, node: Any, values: list[Any], keywords: dict[str, Any], x: Any) -> Any:
        name = node.func.attr
        if (drawn := draws.method(self, x, name, values, keywords)) is not None:
            return drawn
        cls = self.instance_class(x)
        if cls is not None and (method := self.method_of(x, cls, name)) is not None:
            return self.call_function(method, [x, *values], keywords, node)
        if cls is None and not isinstance(self.held(x), ModuleType):
            return calls.call_method(self, x, name, values, keywords)
        if cls is not None and type(self.inputs.samples[self.of_class(cls, name)]) is property:
            raise Unsupported("it calls a property's value")
        return self.code.cases(partial(self.call, node, values, keywords), self.attribute(node.func, x))

    def call(self, node: Any, values: list[Any], keywords: dict[str, Any], function: Any) -> Any:
        inputs, text = self.inputs, f"`{ast.unparse(node.func)[:40]}`"
        sample = inputs.samples[function.kind.number] if isinstance(function.kind, Held) else None
        if (drawn := draws.function(self, function, values, keywords)) is not None:
            return drawn
        if type(sample) is FunctionType and id(sample.__code__) in SOURCES:
            return self.call_function(function, values, keywords, node)
        if type(sample) is MethodType:
            owner, plain = (
                self.found(inputs.add(function.kind.number, getattr, n)) for n in ("__self__", "__func__")
            )
            return self.call(node, [owner, *values], keywords, plain)
        if (cls := self.instance_class(function)) is not None and isinstance(function.kind, Held):
            return self.call(node, [function, *values], keywords, self.found(self.of_class(cls, "__call__")))
        if self.held(function) is MISSING:
            raise Unsupported(f"it calls {text}")
        return calls.call(self, sample, values, keywords, text)

    def parameters(self, number: int, values: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        code = self.inputs.samples[number].__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        by_name = names[max(len(values), code.co_posonlyargcount) :]
        if len(values) > code.co_argcount or not keywords.keys() <= set(by_name):
            raise Unsupported("its arguments do not suit the function")
        given = dict(zip(names, values)) | keywords
        return {
            name: self.computed(given[name])
            if name in given
            else self.found(self.inputs.add(number, lookups.default, name))
            for name in names
        }

    def call_function(
        self, function: Value, arguments: list[Any], keywords: dict[str, Any], node: Any
    ) -> Any:
        code, caller, sample = self.code, self.scope, self.inputs.samples[function.kind.number]
        tree = _tree_of(sample.__code__) if type(sample) is FunctionType else None
        if tree is None:
            raise Unsupported(
                "it calls a generator, a function with `*args`, or one that is not the program's own"
            )
        if len(caller.path) >= _DEEPEST_CALL or any(step[0] == function.kind.number for step in caller.path):  # type: ignore[index]
            raise Unsupported("it calls a function that calls itself")
        given = self.parameters(function.kind.number, arguments, keywords)
        assigned = {
            each.id for each in ast.walk(tree) if isinstance(each, ast.Name) and type(each.ctx) is ast.Store
        }
        path = (*caller.path, (function.kind.number, node.lineno, node.col_offset, node.end_col_offset))
        self.scope = scope = Scope(
            sample.__code__, tree, path, function.kind.number, returns=(join := Join(code))
        )
        line = code.line
        try:
            for name, value in given.items():
                if name in assigned or getattr(value, "is_list", False):
                    self.write(name, value)
                else:
                    scope.fixed[name] = value
            # A variable must not keep its value from an earlier call.
            for name in sorted(assigned - given.keys()):
                self.forget(name)
            is_lambda = isinstance(tree, ast.Lambda)
            body = [ast.Return(tree.body)] if is_lambda else [*tree.body, ast.Return(None)]
            body[-1].lineno = tree.end_lineno
            code.attempt(partial(self.block, body))
        finally:
            self.scope, code.line = caller, line
        result = join.finish()
        code.flow = {key: kinds for key, kinds in code.flow.items() if key[0] != path}  # type: ignore[index]
        return result

    def forget(self, name: str) -> None:
        if (key := self.key_of(name))[0] == self.scope.path:
            self.code.put(self.slot(key).tag, 0, "i8")
