"""Counts of the work done, for `xp.profile`."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, TypeVar

_Result = TypeVar("_Result")

# The end of the label of a "kernel" of movable arrays that did not run on the host.
ON_GPU = " on the GPU"
# The labels of a "transfer".
UPLOAD, DOWNLOAD, ELEMENT_READ = "an array to the GPU", "an array to the host", "one element to the host"


@dataclass
class Tally:
    """How often each piece of work ran and for how many seconds, by its kind and label."""

    rows: dict[tuple[str, str], tuple[int, float]] = field(default_factory=dict)
    waits: int = 0
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0

    def add(self, kind: str, label: str, seconds: float) -> None:
        calls, total = self.rows.get((kind, label), (0, 0.0))
        self.rows[kind, label] = calls + 1, total + seconds

    def add_bytes(self, label: str, nbytes: int) -> None:
        """Those of a "transfer" that has just been added."""
        if label == UPLOAD:
            self.uploaded_bytes += nbytes
        else:
            self.downloaded_bytes += nbytes

    def count(self, kind: str) -> int:
        return sum(calls for (row_kind, _), (calls, _) in self.rows.items() if row_kind == kind)


# The tallies of the `profile` blocks that we are inside.
ACTIVE: ContextVar[tuple[Tally, ...]] = ContextVar("shadowarray_profiles", default=())


def report(kind: str, label: str, seconds: float) -> None:
    """Count one "kernel" launch, "compile", call of a GPU "library", "transfer" of data or NumPy "fallback"."""
    for tally in ACTIVE.get():
        tally.add(kind, label, seconds)


def fallback(label: str, function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Have NumPy do some work for us, and count it."""
    if not ACTIVE.get():
        return function(*arguments)
    start = perf_counter()
    result = function(*arguments)
    report("fallback", label, perf_counter() - start)
    return result


def on_device(
    kind: str, label: str, wait: Callable[[], None], function: Callable[..., _Result], *arguments: Any
) -> _Result:
    """Start some work on a device, and count it. To be timed it must be waited for."""
    if not ACTIVE.get():
        return function(*arguments)
    start = perf_counter()
    result = function(*arguments)
    wait()
    report(kind, label, perf_counter() - start)
    return result


def count_wait() -> None:
    """Count that the host waits for a device with separate memory."""
    for tally in ACTIVE.get():
        tally.waits += 1


def upload(nbytes: int, wait: Callable[[], None], copy: Callable[..., _Result], *arguments: Any) -> _Result:
    result = on_device("transfer", UPLOAD, wait, copy, *arguments)
    for tally in ACTIVE.get():
        tally.add_bytes(UPLOAD, nbytes)
    return result


def download(size: int, itemsize: int, copy: Callable[[], _Result]) -> _Result:
    """Count a copy to the host, which itself waits for the device."""
    label = ELEMENT_READ if size * itemsize <= 16 else DOWNLOAD
    result = on_device("transfer", label, count_wait, copy)
    for tally in ACTIVE.get():
        tally.add_bytes(label, size * itemsize)
    return result
