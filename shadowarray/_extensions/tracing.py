"""Running a user's function on stand-in arrays, to learn what it does to single elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._backends.symbolic import Symbolic
from .._calls import operands
from .._core import Node, from_node, graph_under
from .._ir.dtypes import DType, NDArray
from .._ir.kinds import APPLY, PLACEHOLDER, SCALAR
from .._ir.scalar import Element, constant, from_parts, register_dtypes
from .._runtime.handle import Array, Default
from .._runtime.record import Recording, converted


class Tracer(Symbolic):
    """Where a reducer's functions are traced."""

    def placeholder(self, dtype: DType) -> tuple[Array, Node]:
        """An argument for the function. Its node stays the same even if the function writes to the array."""
        node = Node(PLACEHOLDER, dtype, ())
        return from_node(Default.cls, self, node), node

    def checked(self, value: Any, role: str) -> Any:
        """What a function returned, as a traced array, a Python number or a 0-d NumPy array."""
        if not isinstance(value, Array | np.ndarray | np.generic) and not operands.scalar_type(value):
            raise TypeError(
                f"reduce: {role} must give a number or a flat tuple of numbers, but gave {value!r}."
            )
        if getattr(value, "shape", ()):
            raise ValueError(f"reduce: {role} must give single numbers, but gave shape {value.shape}.")
        return operands.as_operands((self.placeholder(np.dtype(bool))[0], value), "reduce")[1][1]

    def node(self, value: Any, dtype: DType) -> Node:
        """The node of a `checked` value, converted to a dtype."""
        operand = value if isinstance(value, Array) else operands.as_scalar(value, dtype, "reduce")
        return converted(Recording(self).node(operand), dtype)


def _constant(scalar: NDArray, dtype: DType) -> Element:
    registers = register_dtypes(dtype)
    number = scalar.item()
    numbers = (number.real, number.imag) if len(registers) == 2 else (number,)
    return from_parts(tuple(map(constant, numbers, registers)))


def replay(results: Sequence[Node], placeholders: Sequence[Node], given: Sequence[Element]) -> list[Element]:
    """Traced results in the scalar language, with an element given for each placeholder."""
    elements = dict(zip(placeholders, given))
    for node in graph_under(results):
        if node.kind is SCALAR:
            elements[node] = _constant(node.data, node.dtype)
        elif node.kind is APPLY and not node.shape:
            arguments = [elements[operand] for operand in node.inputs]
            elements[node] = node.attr.apply(arguments, node.inputs[-1].dtype, node.dtype)
        elif node.kind is not PLACEHOLDER:
            raise TypeError(
                "reduce: a reducer's functions work on single numbers, so they can call only elementwise "
                f"functions, but one made a {node.kind} of shape {node.shape}."
            )
        elif node not in elements:
            raise ValueError(
                "reduce: a function used a value from another call. Pass values through the state."
            )
    return [elements[node] for node in results]
