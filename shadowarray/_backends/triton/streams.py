"""Keeping one GPU's work in order when the program uses several streams.

Lazy work starts later than its call, and perhaps on another stream, so the program's own events do not cover it.
Each allocation therefore remembers the streams that have used it, and a new user waits for those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

_USES = "_shadowarray_uses"


@dataclass
class _Uses:
    """The streams of one allocation, by their handles.

    Attributes
    ----------
    users
        Those that have waited for the last write, the writer's among them.
    known
        Those that PyTorch's allocator will wait for before it gives the memory out again.
    callers
        Those on which another library may go on using the memory, unaware that we have yet to read it.
    """

    writer: int
    users: set[int]
    known: set[int]
    callers: set[int] = field(default_factory=set)


class Streams:
    """`current` gives the handle of PyTorch's current stream. Nothing is kept until a second one is seen."""

    def __init__(self, device: torch.device, current: Callable[[], int]) -> None:
        self.current = current
        self.first = current()
        self.are_several = False
        self._device = device
        self._streams: dict[int, Any] = {}
        if device.type != "cpu":
            self._streams[self.first] = torch.cuda.current_stream(device)

    def _handle_among_several(self) -> int | None:
        handle = self.current()
        if handle == self.first and not self.are_several:
            return None
        self.are_several = True
        if handle not in self._streams:
            self._streams[handle] = torch.cuda.current_stream(self._device)
        return handle

    def only(self) -> int | None:
        """The current stream's handle, if there has never been another."""
        if not self.are_several and self.current() == self.first:
            return self.first
        self._handle_among_several()
        return None

    def on_first(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.current() == self.first:
            return function(*arguments)
        with torch.cuda.stream(self._streams[self.first]):
            return function(*arguments)

    def _uses(self, owner: torch.Tensor) -> _Uses:
        uses: _Uses = vars(owner).setdefault(_USES, _Uses(self.first, {self.first}, {self.first}))
        return uses

    def _wait(self, waiting: int, awaited: Iterable[int]) -> None:
        # A CUDA graph may not wait for what is outside it, and PyTorch has let that finish.
        if (others := set(awaited) - {waiting}) and not torch.cuda.is_current_stream_capturing():
            for other in others:
                self._streams[waiting].wait_stream(self._streams[other])

    def made(self, owner: torch.Tensor) -> None:
        """Note that some memory comes from the current stream."""
        if (handle := self._handle_among_several()) is not None:
            vars(owner)[_USES] = _Uses(handle, {handle}, {handle})

    def join(self, read: Iterable[torch.Tensor], written: Iterable[torch.Tensor] = ()) -> None:
        """Make the current stream wait until it may read some memory, and write some."""
        if (handle := self._handle_among_several()) is None:
            return
        reads, writes = ([(owner, self._uses(owner)) for owner in owners] for owners in (read, written))
        awaited = [uses.writer for _, uses in reads if handle not in uses.users]
        self._wait(handle, awaited + [user for _, uses in writes for user in uses.users])
        for owner, uses in (*reads, *writes):
            uses.users.add(handle)
            if handle not in uses.known:
                owner.record_stream(self._streams[handle])
                uses.known.add(handle)
        for _, uses in writes:
            uses.writer, uses.users = handle, {handle}

    def defer(self, owner: torch.Tensor) -> None:
        """Note that a read of shared memory, which belongs here on the current stream, will start later."""
        self.join((), [owner])
        self._uses(owner).callers.add(self.current())

    def catch_up(self, read: Iterable[torch.Tensor]) -> None:
        """After a launch, make the streams on which its reads were deferred wait for it."""
        for caller in {caller for owner in read for caller in self._uses(owner).callers}:
            self._wait(caller, [self.current()])
