"""Lists of weak references, in constant time for each entry."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import ref


def remember(readers: list[Any], load: object, kind: Callable[[Any], ref[Any]] = ref) -> None:
    """Add a weak reference to a list, which sheds its dead ones each time that it has doubled."""
    count = len(readers)
    if count >= 16 and count & (count - 1) == 0:
        alive = [reader for reader in readers if reader()]
        if len(alive) <= count // 2:
            readers[:] = alive
    readers.append(kind(load))


def live_loads(readers: list[Any] | None) -> list[Any]:
    """The loads that still read the memory. The list sheds the others."""
    if not readers:
        return []
    count = len(readers)
    loads = [load for reader in readers[:count] if (load := reader()) is not None and load.owner is not None]
    readers[:count] = map(ref, loads)
    return loads
