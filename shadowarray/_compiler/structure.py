"""A graph as the key of its plan: flat, hashable, and without its data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from .._ir.dtypes import Shape
from .._ir.kernel import LITERALS

# A node with this many uses is taken to be wanted outside its graph.
MANY_USES = 16
# Runs are counted up to here.
MAX_RUNS = 12
# The plans of one skeleton, each for the sizes that its guards let through.
MOST_VARIANTS = 32
# For each node `(kind, dtype, shape, strides, offset, attr)`, with its uses and runs if it has inputs, and then the
# positions of those.
Structure: TypeAlias = tuple[Any, ...]


def renumbered(
    structure: Structure, target: Shape | None, new: Callable[[int], Any]
) -> tuple[Structure, Any]:
    """A structure and a target with each size, stride and offset replaced, but for the literals."""

    def each_of(numbers: Any) -> Any:
        return numbers and tuple([number if number in LITERALS else new(number) for number in numbers])

    items = [
        item
        if type(item) is int
        else (*item[:2], each_of(item[2]), each_of(item[3]), *each_of(item[4:5]), *item[5:])
        for item in structure
    ]
    return tuple(items), each_of(target)


def skeleton_of(structure: Structure, target: Shape | None) -> tuple[tuple[Structure, Any], list[int]]:
    """What structures share if one plan can serve them, and this one's own numbers."""
    names: dict[int, int] = {}
    skeleton = renumbered(structure, target, lambda number: names.setdefault(number, len(names) + 2))
    return skeleton, list(names)
