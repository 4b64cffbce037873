"""Copies between the host's pageable memory and a GPU, a piece at a time through pinned memory.

The driver's own copy of pageable memory runs on one thread. Here PyTorch's threads copy one piece while the bus moves
another. Its allocator of pinned memory gives a piece out again only when the copy that used it has ended.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import torch

PIECE_BYTES = 8 << 20
_IN_FLIGHT = 2


def _pinned(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)


def _pieces(first: torch.Tensor, second: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    if len(first) <= PIECE_BYTES:
        return iter([(first, second)])
    return zip(first.split(PIECE_BYTES), second.split(PIECE_BYTES))  # type: ignore[no-untyped-call]


def send(host: torch.Tensor, device: torch.Tensor, stream: Any) -> None:
    """Of two vectors of bytes, on the current stream. The host's may change as soon as this returns."""
    events: deque[Any] = deque()
    for source, target in _pieces(host, device):
        if len(events) == _IN_FLIGHT:
            events.popleft().synchronize()
        target.copy_(_pinned(len(source)).copy_(source), non_blocking=True)
        if len(host) > _IN_FLIGHT * PIECE_BYTES:
            events.append(stream.record_event())


def fetch(device: torch.Tensor, host: torch.Tensor, stream: Any) -> None:
    """The other way. It waits for the stream."""
    started: deque[tuple[Any, torch.Tensor, torch.Tensor]] = deque()

    def finish_oldest() -> None:
        event, staged, target = started.popleft()
        event.synchronize()
        target.copy_(staged)

    for source, target in _pieces(device, host):
        staged = _pinned(len(source)).copy_(source, non_blocking=True)
        started.append((stream.record_event(), staged, target))
        if len(started) == _IN_FLIGHT:
            finish_oldest()
    while started:
        finish_oldest()
