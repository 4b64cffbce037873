"""What runs generated source: a GPU, or the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from .form import Source
from .memory import Data
from .schedule import Phase

# The numbers of some pointers, each with a power of two that divides its address.
Alignments: TypeAlias = tuple[tuple[int, int], ...]


class Loaded(NamedTuple):
    """A phase that is ready to run.

    Attributes
    ----------
    start
        It takes the values of the source's shared parameters, and the memory that they point into.
    direct
        How the native core can start it without Python, if it can: the addresses of `cuLaunchKernel` and of the
        function, the programs, their threads and shared bytes, and the parameters that follow the shared ones.
    """

    start: Callable[[Sequence[int], Sequence[Data]], None]
    direct: tuple[int, ...] | None = None


class Engine(Protocol):
    def load(self, source: Source, phase: Phase, alignments: Alignments) -> Loaded:
        """Find or compile a phase."""

    def context(self) -> tuple[int, ...] | None:
        """For direct launches: the GPU's context, and the driver's functions that get, push and pop the current one."""
