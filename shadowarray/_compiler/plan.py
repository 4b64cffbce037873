"""What the planner takes and gives. Both hold structure alone, so a plan serves every graph like its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from .._ir.dtypes import DType, Shape
from .._ir.kernel import Launch


class Entry(NamedTuple):
    """A node, with positions for its inputs. It is `wanted` if anything outside this graph may ask for it.

    `attr` is the node's, but the strides of a load or an iota, `(strides, offset)` of a view, and
    `(Reduction, axes, Order, number of elements)` of a reduction. Sizes may be traced: see `sizes.py`.
    """

    kind: str
    dtype: DType
    shape: Shape
    inputs: tuple[int, ...]
    attr: Any
    wanted: bool
    runs: int


Graph: TypeAlias = tuple[Entry, ...]


@dataclass(eq=False)
class Lowered:
    """One kernel, with entries for what it touches.

    Attributes
    ----------
    arguments
        The entry behind each argument of the kernel.
    inlined
        For each entry that the kernel computes, the number of its elements that it evaluates.
    unaligned
        The entries read at other positions than the one that the last output is written at.
    """

    launch: Launch
    passes: int
    outputs: tuple[int, ...]
    reads: tuple[int, ...]
    arguments: tuple[int, ...]
    inlined: dict[int, int]
    unaligned: frozenset[int]


@dataclass(eq=False)
class Plan:
    """Kernels in the order to run them, and why each of their outputs is stored."""

    kernels: list[Lowered]
    reasons: dict[int, str]


class Cut(Exception):
    """An entry cannot be computed inside the kernel that reads it, or should not be."""

    def __init__(self, entry: int, reason: str) -> None:
        self.entry = entry
        self.reason = reason
