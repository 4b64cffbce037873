"""`profile`: the work that a block did."""

from __future__ import annotations

from contextvars import Token

from .._backends import profiling
from .._core import State
from .._runtime.evaluate import finish_postponed


class Profile:
    """The work done inside a `with xp.profile()` block. Printing it gives a table with times."""

    __module__ = "shadowarray"

    def __init__(self) -> None:
        self._tally = profiling.Tally()
        self._tokens: list[Token[tuple[profiling.Tally, ...]]] = []

    def __enter__(self) -> Profile:
        finish_postponed()
        State.has_profiled = True
        others = (tally for tally in profiling.ACTIVE.get() if tally is not self._tally)
        self._tokens.append(profiling.ACTIVE.set((*others, self._tally)))
        return self

    def __exit__(self, *_: object) -> None:
        try:
            finish_postponed()
        finally:
            profiling.ACTIVE.reset(self._tokens.pop())

    @property
    def kernels(self) -> int:
        """Kernel launches."""
        return self._tally.count("kernel")

    @property
    def compiles(self) -> int:
        """Kernels that were found in no cache."""
        return self._tally.count("compile")

    @property
    def fallbacks(self) -> int:
        """Operations that NumPy ran."""
        return self._tally.count("fallback")

    @property
    def waits(self) -> int:
        """How often the host waited for a GPU's results. The waits that only time a kernel do not count."""
        return self._tally.waits

    @property
    def uploaded_bytes(self) -> int:
        """Bytes copied from the host to a GPU."""
        return self._tally.uploaded_bytes

    @property
    def downloaded_bytes(self) -> int:
        """Bytes copied from a GPU to the host."""
        return self._tally.downloaded_bytes

    def __repr__(self) -> str:
        lines = [f"kernels: {self.kernels}, compiles: {self.compiles}, fallbacks: {self.fallbacks}"]
        if self.waits or self.uploaded_bytes:
            lines.append(
                f"waits: {self.waits}, uploaded bytes: {self.uploaded_bytes}, downloaded bytes: {self.downloaded_bytes}"
            )
        rows = sorted(self._tally.rows.items(), key=lambda row: -row[1][1])
        if rows:
            lines.append(f"{'ms':>10} {'calls':>7}  {'kind':<9} what")
        for (kind, label), (calls, seconds) in rows:
            lines.append(f"{1e3 * seconds:10.3f} {calls:7}  {kind:<9} {label}")
        return "\n".join(lines)


def profile() -> Profile:
    """Count the kernels, compiles and NumPy fallbacks of a `with` block, in this thread or task.

    Work counts where it runs, not where it is recorded. On a GPU, `waits`, `uploaded_bytes` and
    `downloaded_bytes` count too, and each kernel is waited for, to time it.
    """
    return Profile()
