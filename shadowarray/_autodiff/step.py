"""An operation on the tape, and the form of a rule for its derivative."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._ir.dtypes import DType, Shape
from .values import Geometry, Read, Variable

WRITE = "write"
RESULT = -1
_POSITIONS = {"x": 0, "a": 0, "b": 1, "y": RESULT}


class Partial(NamedTuple):
    """The gradient of one operand, and the positions of the values that it takes."""

    function: Callable[..., Any]
    needs: tuple[int, ...]


class Rule:
    """An operation's derivative by each operand, or None where it has none. The last serves any further ones.

    Each function takes the step, the result's gradient, and then by name the values that it needs: the operands `x` or
    `a`, and `b`, and the result `y`. With `rest`, it gets all operands but the first. Where there are several
    results, `y` and the gradient are lists, and a gradient that nothing reached is None. What a function returns is
    summed and cast to fit.

    `spread` takes a mask of the result in place of the gradient, and gives those of the operand that they depend on.
    """

    def __init__(
        self,
        *functions: Callable[..., Any] | None,
        spread: Callable[..., Any] | None = None,
        rest: bool = False,
    ) -> None:
        self.partials = [None if each is None else Partial(each, _needs(each)) for each in functions]
        self.spread = spread
        self.takes_rest = rest
        self.is_flat = not any(functions)


def _needs(function: Callable[..., Any]) -> tuple[int, ...]:
    code = function.__code__
    return tuple([_POSITIONS[name] for name in code.co_varnames[2 : code.co_argcount]])


class Source(NamedTuple):
    """An operand that a gradient flows to, and what its `Partial` reads."""

    position: int
    variable: Variable
    geometry: Geometry
    function: Callable[..., Any]
    reads: Sequence[tuple[int, Read]]


class Operation:
    """An operation on the tape.

    Attributes
    ----------
    attr
        The node's, or a routine's detail. For a write to part of a variable, that part.
    shapes, dtypes
        The operands', after any cast.
    position, shared
        While the rule runs, the operand that it is asked about, and what it has found for the one before.
    """

    __slots__ = ("attr", "dtypes", "kind", "position", "results", "rule", "shapes", "shared", "sources")
    position: int
    shared: Any

    def __init__(
        self,
        kind: str,
        rule: Rule,
        attr: Any,
        shapes: Sequence[Shape],
        dtypes: Sequence[DType],
        sources: list[Source],
        results: Sequence[Variable],
    ) -> None:
        self.kind = kind
        self.rule = rule
        self.attr = attr
        self.shapes = shapes
        self.dtypes = dtypes
        self.sources = sources
        self.results = results
