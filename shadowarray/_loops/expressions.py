"""Expressions: variables, operators, subscripts and attributes."""

from __future__ import annotations

import ast
import dis
import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from . import arrays, lookups, numbers, objects, views
from .code import KEPT, Code, Join, Slot
from .inputs import BUILTINS, GLOBALS, LOCALS, Inputs, is_fixed, is_instance_of_plain_class
from .lookups import MISSING
from .values import (
    CHARACTER,
    FLOAT,
    INT,
    Boxed,
    Held,
    Items,
    Kind,
    Lazy,
    Number,
    Strided,
    Tuple,
    Unsupported,
    Value,
    integer,
    is_array,
    items_of,
    merged,
    number,
)  # fmt: skip

OPERATORS: dict[type, tuple[Callable[..., Any], np.ufunc]] = {
    ast.Add: (operator.add, np.add), ast.Sub: (operator.sub, np.subtract), ast.Mult: (operator.mul, np.multiply),
    ast.Div: (operator.truediv, np.divide), ast.FloorDiv: (operator.floordiv, np.floor_divide),
    ast.Mod: (operator.mod, np.remainder), ast.Pow: (operator.pow, np.power), ast.MatMult: (operator.matmul, np.matmul),
    ast.BitAnd: (operator.and_, np.bitwise_and), ast.BitOr: (operator.or_, np.bitwise_or),
    ast.BitXor: (operator.xor, np.bitwise_xor), ast.LShift: (operator.lshift, np.left_shift),
    ast.RShift: (operator.rshift, np.right_shift), ast.USub: (operator.neg, np.negative),
    ast.UAdd: (operator.pos, np.positive), ast.Invert: (operator.invert, np.invert), ast.Eq: (operator.eq, np.equal),
    ast.NotEq: (operator.ne, np.not_equal), ast.Lt: (operator.lt, np.less), ast.LtE: (operator.le, np.less_equal),
    ast.Gt: (operator.gt, np.greater), ast.GtE: (operator.ge, np.greater_equal),
}  # fmt: skip
ITEMS = "[]"
_BY_NAME = {f"{verb}_{space}" for verb in ("LOAD", "STORE") for space in ("GLOBAL", "NAME")}


@dataclass
class Scope:
    """The loop's own frame, or a call that is written out in it. `function` is the number of that input.

    `fixed` has the parameters that are never assigned.
    """

    code: CodeType
    tree: Any
    path: tuple[Hashable, ...] = ()
    function: int | None = None
    fixed: dict[str, Any] = field(default_factory=dict)
    returns: Join | None = None
    # For each loop that is open: where `break` and `continue` lead.
    loops: list[tuple[Join | None, Join]] = field(default_factory=list)

    @cached_property
    def locals(self) -> set[str]:
        code = self.code
        names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        if sys.version_info >= (3, 12):
            # A comprehension's variables are listed too, though outside it their names may be those of globals.
            names -= {each.argval for each in dis.get_instructions(code) if each.opname in _BY_NAME}
        return names


@dataclass
class Lessons:
    """What one pass over a loop has found out for the next. The last pass adds nothing.

    `heads` has the variables' kinds at the top of each loop, and `stored` those put in lists and attributes.
    """

    heads: dict[Hashable, dict[Hashable, tuple[Any, ...]]] = field(default_factory=dict)
    stored: dict[str, tuple[Kind, ...]] = field(default_factory=dict)
    are_new: bool = True


class Expressions:
    def __init__(self, code: Code, inputs: Inputs, lessons: Lessons, scope: Scope) -> None:
        self.code, self.inputs, self.lessons, self.scope = code, inputs, lessons, scope
        self.slots: dict[Hashable, Slot] = {}
        self.entered: dict[Hashable, tuple[Kind, ...]] = {}
        self.assigned: dict[Hashable, tuple[Kind, ...]] = {}
        # The names that callees read from cells, which the loop's frame might share.
        self.captured: set[str] = set()
        self.kept_arrays = 0

    def key_of(self, name: str) -> tuple[Any, str]:
        """A variable belongs to the frame's locals or globals, to a call, or with None to another namespace.

        One whose name starts with a dot belongs to a generator expression.
        """
        scope = self.scope
        code = scope.code
        if name.startswith("."):
            return (*scope.path, "."), name
        if name.startswith("__") and not name.endswith("__"):
            raise Unsupported("it uses a private name")
        if name in scope.locals:
            if scope.function is None:
                return LOCALS, name
            return None if name in code.co_freevars else scope.path, name
        if scope.function is None or self.shares_globals(scope.function, getattr, "__globals__"):
            return GLOBALS, name
        return None, name

    def shares_globals(self, owner: int, *lookup: Any) -> bool:
        namespace = self.inputs.add(owner, *lookup, guard=type)
        return self.inputs.are_same(namespace, GLOBALS)

    def input_for(self, key: tuple[Any, str]) -> int:
        (space, name), inputs, function = key, self.inputs, self.scope.function
        if space is None and function is not None:
            if name not in self.scope.code.co_freevars:
                return inputs.add(function, lookups.of_function, name)
            self.captured.add(name)
            return inputs.add(function, lookups.of_closure, self.scope.code.co_freevars.index(name))
        found = inputs.add(space, lookups.entry, name)
        return (
            inputs.add(BUILTINS, lookups.entry, name)
            if space == GLOBALS and inputs.samples[found] is MISSING
            else found
        )

    def slot(self, key: Hashable) -> Slot:
        if key not in self.slots:
            self.slots[key] = Slot(self.code)
        return self.slots[key]

    def read(self, name: str) -> Any:
        if name in self.scope.fixed:
            return self.scope.fixed[name]
        code, key = self.code, self.key_of(name)
        kinds = code.flow.get(key, (KEPT,))
        at_entry = None
        if KEPT in kinds and not isinstance(key[0], tuple):
            found = self.input_for(key)
            at_entry = None if self.inputs.samples[found] is MISSING else self.inputs.value(code, found)
        if kinds == (KEPT,):
            if at_entry is None:
                raise Unsupported(f"`{name}` has no value")
            return at_entry
        if at_entry is not None and key not in self.entered:
            with code.at_entry():
                self.entered[key] = self.slot(key).set(at_entry)
        own = [each for each in kinds if each is not KEPT]
        return self.slot(key).get(
            merged(own, [at_entry.kind] if at_entry else []), KEPT in kinds and not at_entry
        )

    def write(self, name: str, value: Any) -> None:
        key = self.key_of(name)
        if key[0] is None:
            raise Unsupported("it assigns to a variable of another module or function")
        self.code.flow[key] = kinds = self.slot(key).set(self.code.settled(value))
        self.assigned[key] = merged(self.assigned.get(key, ()), kinds)
        self.kept_arrays += any(isinstance(kind, Strided | Tuple) for kind in kinds)

    def value(self, node: ast.expr) -> Any:
        """Pending work on arrays is done, but a display stays one."""
        return self.computed(self.lazy(node))

    def computed(self, value: Any) -> Any:
        return self.code.settled(value) if isinstance(value, Lazy) else value

    def lazy(self, node: ast.expr) -> Any:
        method = getattr(self, f"on_{type(node).__name__}", None)
        if method is None:
            raise Unsupported(f"it has `{ast.unparse(node)[:40]}`")
        return method(node)

    def operands(self, nodes: Sequence[ast.expr]) -> list[Any]:
        """Work on arrays may wait, unless a later operand could change them."""
        values: list[Any] = []
        for node in nodes:
            if any(isinstance(each, Lazy) for each in values) and self.may_write(node):
                values = list(map(self.computed, values))
            values.append(self.lazy(node))
        return values

    def may_write(self, node: ast.expr) -> bool:
        raise NotImplementedError

    def held(self, value: Any) -> Any:
        """The object, if it is the same one at every entry, and otherwise `MISSING`."""
        sample = self.inputs.samples[value.kind.number] if isinstance(value.kind, Held) else MISSING
        if type(sample) is str:
            return self.inputs.samples[self.inputs.add(value.kind.number, str, guard=str)]
        return sample if is_fixed(sample) else MISSING

    def on_Constant(self, node: ast.Constant) -> Value:
        if type(node.value) in (bool, int, float, complex):
            return numbers.literal_number(node.value)
        if type(node.value) is str and len(node.value) == 1:
            return Value(CHARACTER, (str(ord(node.value)),))
        return self.inputs.literal(node.value)

    def on_Name(self, node: ast.Name) -> Any:
        return self.read(node.id)

    def on_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.write(node.target.id, value := self.value(node.value))
        return value

    def on_Tuple(self, node: ast.Tuple | ast.List) -> Items:
        return Items(list(map(self.value, node.elts)), isinstance(node, ast.List))

    on_List = on_Tuple

    def operate(self, op: ast.AST, *values: Any) -> Any:
        python, ufunc = OPERATORS[type(op)]
        return self.code.cases(partial(self.applied, python, ufunc), *values)

    def applied(self, python: Callable[..., Any], ufunc: np.ufunc, *values: Any) -> Any:
        if ufunc is np.matmul:
            return arrays.product(self.code, *values, is_dot=False)
        if any(map(is_array, values)):
            return arrays.elementwise(self.code, ufunc, *values)
        return numbers.operate(self.code, python, ufunc, *values)

    def on_BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node.op, *self.operands([node.left, node.right]))

    def on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return number(bool, [self.code.negated(self.test(node.operand))])
        value = self.lazy(node.operand)
        if isinstance(node.op, ast.USub) and value.kind in (INT, FLOAT) and value.known is not None:
            return numbers.literal_number(-value.known)
        return self.operate(node.op, value)

    def truth(self, value: Any) -> str:
        code = self.code

        def one(value: Any) -> Value:
            if isinstance(value.kind, Number) and value.kind != CHARACTER:
                return number(bool, [numbers.is_not_zero(code, value.registers)])
            if self.is_none(value):
                return number(bool, ["false"])
            if isinstance(value.kind, Boxed):
                return number(bool, [code.i64("icmp ne", objects.length(code, value), 0)])
            raise Unsupported("it tests what is no number")

        return str(code.cases(one, value).texts[0])

    def test(self, node: ast.expr) -> str:
        """The truth of an expression, whose value is not needed."""
        if isinstance(node, ast.BoolOp):
            steps = [partial(lambda each: number(bool, [self.test(each)]), each) for each in node.values]
            return self.truth(self.short_circuit(steps, isinstance(node.op, ast.And)))
        return self.truth(self.value(node))

    def short_circuit(self, steps: Sequence[Callable[[], Any]], while_true: bool) -> Any:
        value = steps[0]()
        if len(steps) == 1:
            return value
        value = self.code.settled(value)
        arms: list[Any] = [partial(self.short_circuit, steps[1:], while_true), lambda: value]
        return self.code.branches(self.truth(value), *(arms if while_true else arms[::-1]))

    def on_BoolOp(self, node: ast.BoolOp) -> Any:
        return self.short_circuit(
            [partial(self.value, each) for each in node.values], isinstance(node.op, ast.And)
        )

    def on_IfExp(self, node: ast.IfExp) -> Any:
        return self.code.branches(
            self.test(node.test), partial(self.value, node.body), partial(self.value, node.orelse)
        )

    def is_none(self, value: Any) -> bool:
        return self.held(value) is None or value.kind == Boxed(type(None))

    def address(self, value: Any) -> str | None:
        if isinstance(value.kind, Held):
            return self.inputs.pointer(self.code, value.kind)
        return value.texts[0] if isinstance(value.kind, Boxed) else None

    def are_identical(self, a: Any, b: Any) -> Value:
        if self.is_none(a) or self.is_none(b):
            return numbers.literal_number(self.is_none(a) and self.is_none(b))
        if None in map(self.instance_class, (a, b)):
            raise Unsupported("it asks for the identity of a number, an array or a container")
        return number(bool, [self.code.let(f"icmp eq ptr {self.address(a)}, {self.address(b)}")])

    def contains(self, x: Any, values: Any) -> Value:
        # A NaN would be found by its identity.
        parts = items_of(values)
        if not parts or not all(each.kind in (INT, CHARACTER) for each in parts):
            raise Unsupported("it uses `in`, other than with a few integers or characters")
        steps = [partial(self.operate, ast.Eq(), each, x) for each in parts]
        return number(bool, [self.truth(self.short_circuit(steps, False))])

    def compared(self, op: ast.cmpop, a: Any, b: Any) -> Any:
        if isinstance(op, ast.In | ast.NotIn):
            found = self.code.cases(partial(self.contains, self.computed(a)), self.computed(b))
            return found if isinstance(op, ast.In) else number(bool, [self.code.negated(found.texts[0])])
        if not isinstance(op, ast.Is | ast.IsNot):
            return self.operate(op, a, b)
        same = self.code.cases(self.are_identical, self.computed(a), self.computed(b))
        return same if isinstance(op, ast.Is) else number(bool, [self.code.negated(same.texts[0])])

    def on_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) == 1:
            return self.compared(node.ops[0], *self.operands([node.left, *node.comparators]))
        values = [self.value(node.left)]

        def step(op: ast.cmpop, right: ast.expr) -> Any:
            values.append(self.value(right))
            return self.compared(op, *values[-2:])

        return self.short_circuit([partial(step, *pair) for pair in zip(node.ops, node.comparators)], True)

    def key(self, node: ast.expr) -> list[Any]:
        """The parts of a subscript: slices, and values."""
        parts = []
        for each in node.elts if isinstance(node, ast.Tuple) else [node]:
            if isinstance(each, ast.Slice):
                bounds = [bound and self.value(bound) for bound in (each.lower, each.upper, each.step)]
                texts: Any = [bound and numbers.as_index(self.code, bound) for bound in bounds]
                parts.append(
                    views.Slice(
                        texts[0], texts[1], texts[2], tuple(getattr(bound, "known", None) for bound in bounds)
                    )
                )
            else:
                parts.append(self.value(each))
        return [Items(parts)] if isinstance(node, ast.Tuple) else parts

    def located(self, x: Value, key: Any) -> Value | str:
        given = None if isinstance(key, views.Slice) or getattr(key, "is_list", False) else items_of(key)
        parts = []
        for part in [key] if given is None else given:
            if not isinstance(part, views.Slice):
                special = {None: views.NEW_AXIS, ...: views.ELLIPSIS}.get(self.held(part))
                part = special or views.Position(numbers.as_index(self.code, part))
            parts.append(part)
        return views.locate(self.code, x, parts)

    def kinds_in(self, x: Value) -> tuple[Kind, ...]:
        return merged(x.kind.items, self.lessons.stored.get(ITEMS, ()) if x.kind.cls is list else ())

    def learn(self, name: str, value: Value) -> None:
        if value.kind not in self.lessons.stored.get(name, ()) and isinstance(value.kind, Number):
            self.lessons.stored[name] = (*self.lessons.stored.get(name, ()), value.kind)
            self.lessons.are_new = True

    def index_of(self, key: Any) -> str:
        if isinstance(key, views.Slice):
            raise Unsupported("it slices a list, a tuple or a string")
        return numbers.as_index(self.code, key, takes_bool=True)

    def item(self, x: Any, key: Any) -> Any:
        code, is_slice = self.code, isinstance(key, views.Slice)
        if isinstance(x.kind, Strided):
            if not is_slice and is_array(key):
                return arrays.gather(code, x, key)
            found = self.located(x, key)
            return views.element(code, x, found) if isinstance(found, str) else found
        if isinstance(x.kind, Boxed):
            return objects.item(code, x, self.index_of(key), self.kinds_in(x))
        if (parts := items_of(x)) is not None:
            return self.part_of(parts, key)
        if isinstance(x.kind, Held) and type(self.inputs.samples[x.kind.number]) is dict and not is_slice:
            name = (
                chr(int(key.texts[0]))
                if key.kind == CHARACTER and key.texts[0].isdecimal()
                else self.held(key)
            )
            if type(name) is str and not self.inputs.are_same(x.kind.number, GLOBALS):
                return self.found(self.inputs.add(x.kind.number, lookups.entry, name))
        raise Unsupported("it takes an item of what is no array, list or tuple")

    def part_of(self, parts: list[Any], key: Any) -> Any:
        code, index = self.code, self.index_of(key)
        if type(getattr(key, "known", None)) is int and -len(parts) <= key.known < len(parts):
            return parts[key.known]
        position, join = views.within(code, index, str(len(parts))), Join(code)
        for at, part in enumerate(parts):
            yes, no = code.label(), code.label()
            code.branch(code.i64("icmp eq", position, at), yes, no)
            code.begin(yes)
            join.arrive(part)
            code.begin(no)
        code.do("unreachable")
        return join.finish()

    def on_Subscript(self, node: ast.Subscript) -> Any:
        x, (key,) = self.value(node.value), self.key(node.slice)
        return self.code.cases(lambda x: self.item(x, key), x)

    def set_item(self, key: Any, x: Any, value: Any) -> None:
        code = self.code
        if isinstance(x.kind, Boxed) and x.kind.cls is list:
            self.learn(ITEMS, value)
            objects.set_item(code, x, self.index_of(key), value, self.kinds_in(x))
        elif not isinstance(x.kind, Strided):
            raise Unsupported("it sets an item of what is no array or list")
        elif isinstance(found := self.located(x, key), str):
            views.set_element(code, x, found, value)
        else:
            arrays.assign(code, found, value)

    def found(self, number: int) -> Value:
        if self.inputs.samples[number] is MISSING:
            raise Unsupported("an attribute or a key is missing")
        return self.inputs.value(self.code, number)

    def instance_class(self, x: Any) -> type | None:
        if isinstance(x.kind, Boxed):
            return x.kind.cls if x.kind.cls in self.inputs.instances and not self.is_none(x) else None
        sample = self.inputs.samples[x.kind.number] if isinstance(x.kind, Held) else None
        if is_fixed(sample):
            return None
        return type(sample) if is_instance_of_plain_class(sample) or type(sample) is SimpleNamespace else None

    def of_class(self, cls: type, name: str) -> int:
        if name.startswith("__") and not name.endswith("__"):
            raise Unsupported("it uses a private name")
        return self.inputs.add(self.inputs.literal(cls).kind.number, lookups.of_plain_class, name)

    def kinds_of_attribute(self, x: Value, cls: type, name: str) -> tuple[Kind, ...]:
        inputs = self.inputs
        instances = (
            [inputs.samples[x.kind.number]] if isinstance(x.kind, Held) else inputs.instances[cls][:32]
        )
        return merged(
            inputs.kinds_in([lookups.own(each, name) for each in instances], 0),
            self.lessons.stored.get(name, ()),
        )

    def place(self, x: Value, cls: type, name: str) -> str:
        return objects.attribute_place(self.code, self.address(x) or "", self.place_in(cls, name))

    def place_in(self, cls: type, name: str) -> Any:
        inputs = self.inputs
        return inputs.samples[inputs.add(inputs.literal(cls).kind.number, lookups.place_of, name, guard=repr)]

    def method_of(self, x: Value, cls: type, name: str) -> Value | None:
        """The function, if `x.name` is a method."""
        found = self.of_class(cls, name)
        if type(self.inputs.samples[found]) is not FunctionType:
            return None
        if isinstance(x.kind, Held):
            if not self.inputs.pin(x.kind.number, lookups.is_inherited, name):
                raise Unsupported("an object hides a method of its class")
        elif cls.__dictoffset__:
            objects.require_unset(self.code, x.texts[0], self.place_in(cls, name))
        return Value(Held(found))

    def call_function(
        self, function: Value, arguments: list[Any], keywords: dict[str, Any], node: ast.AST
    ) -> Any:
        raise NotImplementedError

    def attribute_of_instance(self, x: Value, cls: type, node: ast.Attribute) -> Any:
        inputs, name = self.inputs, node.attr
        inherited = inputs.samples[found := self.of_class(cls, name)]
        if type(inherited) is property:
            return self.call_function(Value(Held(inputs.add(found, getattr, "fget"))), [x], {}, node)
        if inherited is property or (
            hasattr(type(inherited), "__get__") and type(inherited) is not MemberDescriptorType
        ):
            raise Unsupported(f"`{name}` is no plain attribute")
        if isinstance(x.kind, Held) and name not in self.lessons.stored:
            return self.found(inputs.add(x.kind.number, lookups.own, name))
        return objects.attribute(self.code, self.place(x, cls, name), self.kinds_of_attribute(x, cls, name))

    def is_plain_attribute(self, x: Any, name: str) -> bool:
        """Whether assigning to it runs none of the user's code."""
        inputs, cls = self.inputs, self.instance_class(x)
        if cls is None:
            return False
        inherited = inputs.samples[self.of_class(cls, name)]
        setter = inputs.pin(inputs.literal(cls).kind.number, lookups.of_class, "__setattr__")
        is_descriptor = hasattr(type(inherited), "__set__") and type(inherited) is not MemberDescriptorType
        return setter is object.__setattr__ and inherited is not property and not is_descriptor

    def set_attribute(self, name: str, x: Any, value: Any) -> None:
        if (cls := self.instance_class(x)) is None or not self.is_plain_attribute(x, name):
            raise Unsupported(f"`{name}` is no plain attribute")
        objects.set_attribute(
            self.code, self.place(x, cls, name), value, self.kinds_of_attribute(x, cls, name)
        )
        self.learn(name, value)

    def attribute(self, node: ast.Attribute, x: Any) -> Any:
        code, name, kind = self.code, node.attr, x.kind
        if isinstance(kind, Strided):
            match name:
                case "shape":
                    return Items(list(map(integer, x.shape)))
                case "size":
                    return integer(views.size_of(code, x.shape))
                case "ndim":
                    return numbers.literal_number(len(x.shape))
                case "dtype":
                    return self.inputs.literal(kind.dtype)
                case "T":
                    return views.transposed(code, x)
        elif isinstance(kind, Number) and kind.dtype.kind == "c" and name in ("real", "imag"):
            part = x.registers[name == "imag"]
            return number(float if kind.is_pythons else part.dtype.type, [part])
        elif isinstance(self.held(x), ModuleType) and not self.shares_globals(kind.number, lookups.names_in):
            return self.found(self.inputs.add(kind.number, lookups.of_module, name))
        elif (cls := self.instance_class(x)) is not None:
            return self.attribute_of_instance(x, cls, node)
        raise Unsupported(f"it uses the attribute `{name}`")

    def on_Attribute(self, node: ast.Attribute) -> Any:
        return self.code.cases(partial(self.attribute, node), self.value(node.value))
