"""Finding the formulas of a user's module, and writing each a second time for `formulas.py` to fuse.

`np.exp(a * b)` becomes `fused if CREDITS[site] and can_fuse(site, a, b) else np.exp(a * b)`, where `fused` is
`computed(np.exp(ours(operand(operation(operand(a), "__mul__", operand(b))()))))`.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from copy import copy, deepcopy
from itertools import islice
from zlib import crc32

import numpy as np

from .facts import Fact, Facts
from .formulas import SITES

# One operation alone saves no pass over memory.
_FEWEST_OPERATIONS, _MOST_NODES = 2, 1000
_REDUCTIONS = frozenset({"all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "var"})
# With so many arguments these return a new array, and write none.
_ARGUMENTS = {"numpy.clip": 3, "numpy.where": 3, "numpy.linalg.norm": 1}
_ARGUMENTS |= {f"numpy.{name}": 1 for name in _REDUCTIONS}
_ARGUMENTS |= {
    f"numpy.{name}": each.nin for name, each in vars(np).items() if type(each) is np.ufunc and each.nout == 1
}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "__add__", ast.Sub: "__sub__", ast.Mult: "__mul__", ast.Div: "__truediv__"},
    **{ast.FloorDiv: "__floordiv__", ast.Mod: "__mod__", ast.Pow: "__pow__", ast.MatMult: "__matmul__"},
    **{ast.BitAnd: "__and__", ast.BitOr: "__or__", ast.BitXor: "__xor__", ast.Invert: "__invert__"},
    **{ast.LShift: "__lshift__", ast.RShift: "__rshift__", ast.USub: "__neg__"},
    **{ast.Lt: "__lt__", ast.LtE: "__le__", ast.Gt: "__gt__", ast.GtE: "__ge__"},
    **{ast.Eq: "__eq__", ast.NotEq: "__ne__"},
}
_ON_NUMBERS = ("math.", "builtins.float", "builtins.int", "builtins.len")
_SIMPLE = (
    ast.Name,
    ast.Constant,
    ast.Slice,
    ast.Tuple,
    ast.UnaryOp,
    ast.BinOp,
    ast.operator,
    ast.unaryop,
    ast.Load,
)


class _NoFormula(Exception):
    pass


def _is_simple(node: ast.expr) -> bool:
    return all(isinstance(each, _SIMPLE) for each in ast.walk(node))


def _may_be_element(operand: ast.expr) -> bool:
    """Whether it looks like `a[i, j]`, as in a loop over elements, which should run as plain bytecode."""
    kinds = set(map(type, ast.walk(operand.slice))) if isinstance(operand, ast.Subscript) else set()
    return ast.Name in kinds and ast.Slice not in kinds


class _Formula:
    """An expression of operators and NumPy's pure functions, on operands that can be looked at beforehand."""

    def __init__(self, facts: Facts, guard: Callable[..., ast.Call]) -> None:
        self.facts, self.guard = facts, guard
        self.operands: dict[str, ast.expr] = {}
        self.operations = 0
        self.has_array = False

    def is_number(self, node: ast.expr) -> bool:
        if self.facts.of(node) is not Fact.SCALAR:
            return False
        return all(
            (self.facts.imported_name(each.func) or "").startswith(_ON_NUMBERS)
            if isinstance(each, ast.Call)
            else isinstance(each, (*_SIMPLE, ast.Attribute, ast.Subscript))
            for each in ast.walk(node)
        )

    def is_option(self, keyword: ast.keyword) -> bool:
        return keyword.arg in ("axis", "ddof", "keepdims") and _is_simple(keyword.value)

    def fused(self, node: ast.expr) -> ast.expr:
        if self.is_number(node):
            return deepcopy(node)
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            self.operands.setdefault(ast.dump(node), self.preview(node))
            self.has_array |= not _may_be_element(node)
            return self.operand(node)
        self.operations += 1
        match node:
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                return self.operation(node, _OPERATORS[type(op)], [left, right])
            case ast.UnaryOp(op, value) if type(op) in _OPERATORS:
                return self.operation(node, _OPERATORS[type(op)], [value])
            case ast.Call(function, arguments, keywords) if all(map(self.is_option, keywords)):
                called = self.facts.imported_name(function)
                if called == "builtins.abs" and len(arguments) == 1 and not keywords:
                    return self.operation(node, "__abs__", arguments)
                if _ARGUMENTS.get(called or "") == len(arguments):
                    arguments = [self.guard("ours", self.fused(each)) for each in arguments]
                    return ast.copy_location(
                        ast.Call(deepcopy(function), arguments, deepcopy(keywords)), node
                    )
                if isinstance(function, ast.Attribute) and function.attr in _REDUCTIONS and not arguments:
                    return self.operation(node, function.attr, [function.value])
        raise _NoFormula

    def operation(self, node: ast.expr, name: str, operands: list[ast.expr]) -> ast.expr:
        call = self.guard("operation", self.fused(operands[0]), name)
        call.args += map(self.fused, operands[1:])
        call.keywords = deepcopy(node.keywords) if isinstance(node, ast.Call) else []
        return self.guard("operand", ast.copy_location(ast.Call(call, [], []), node))

    def operand(self, node: ast.expr) -> ast.expr:
        other = deepcopy(node)
        if isinstance(other, ast.Subscript):
            # A view of a whole array is made sooner than an array on strided memory.
            other.value = self.guard("operand", other.value)
        return self.guard("operand", other)

    def preview(self, node: ast.expr) -> ast.expr:
        """An expression for an operand's value that has no effect, and gives None where there could be one."""
        match node:
            case ast.Name():
                return copy(node)
            case ast.Attribute(owner, name) if not name.startswith("__"):
                return self.guard("attribute_of", self.preview(owner), name)
            case ast.Subscript(container, key) if _is_simple(key):
                call = self.guard("item_of", self.preview(container))
                call.args.append(deepcopy(key))
                return call
        raise _NoFormula


def fused_form(
    node: ast.AST, facts: Facts, guard: Callable[..., ast.Call], gate: Callable[[str, ast.AST], ast.expr]
) -> tuple[ast.expr, ast.expr] | None:
    """If a node is a formula, the test for its fused form, and that form."""
    if not isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call):
        return None
    if any(islice(ast.walk(node), _MOST_NODES, None)):
        return None
    formula = _Formula(facts, guard)
    try:
        fused = formula.fused(node)
    except _NoFormula:
        return None
    if formula.operations < _FEWEST_OPERATIONS or not formula.has_array:
        return None
    # Two sites that get one number only share their credit.
    number = crc32(repr([node.lineno, node.col_offset, *formula.operands]).encode()) % SITES
    site = ast.copy_location(ast.Constant(number), node)
    credit = ast.copy_location(ast.Subscript(gate("CREDITS", node), site, ast.Load()), node)
    look = guard("can_fuse", copy(site))
    look.args += formula.operands.values()
    return ast.copy_location(ast.BoolOp(ast.And(), [credit, look]), node), guard("computed", fused)
