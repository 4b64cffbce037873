"""What runs generated source: a GPU, or the interpreter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

from .form import Source
from .memory import Data
from .schedule import Phase

# Starts a phase, given the values of its source's shared parameters and the memory that they point into.
Launcher: TypeAlias = Callable[[Sequence[int], Sequence[Data]], None]


class Engine(Protocol):
    def load(self, source: Source, phase: Phase, aligned: tuple[int, ...]) -> Launcher:
        """Find or compile a phase, for calls where the pointers numbered in `aligned` are multiples of 16."""
