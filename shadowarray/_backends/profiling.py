"""Counts of the work done, for `xp.profile`."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Tally:
    """How often each piece of work ran and for how many seconds, by its kind and label."""

    rows: dict[tuple[str, str], tuple[int, float]] = field(default_factory=dict)

    def count(self, kind: str) -> int:
        return sum(calls for (row_kind, _), (calls, _) in self.rows.items() if row_kind == kind)


# The tallies of the `profile` blocks that we are inside.
ACTIVE: ContextVar[tuple[Tally, ...]] = ContextVar("shadowarray_profiles", default=())


def report(kind: str, label: str, seconds: float) -> None:
    """Count one "kernel" launch, "compile" or NumPy "fallback"."""
    for tally in ACTIVE.get():
        calls, total = tally.rows.get((kind, label), (0, 0.0))
        tally.rows[kind, label] = calls + 1, total + seconds
