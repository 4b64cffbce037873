"""Normal and exponential draws, which now and then take more than one word of the stream.

So nobody knows where a thread's part starts. Each thread draws from a little before that place. It
soon falls into step with the true stream, and what it has drawn until the place is dropped.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..._backends import profiling
from ..._backends.base import Backend
from ..._backends.cpu.lines import share_out
from ..._backends.settings import settings
from ..._core import window
from ..._core.choice import NATIVE
from ..._ir import pcg64
from ..._ir.dtypes import NDArray, Shape, float64
from ..._numpy.policy import NUMPYS
from ..._runtime.handle import allocate

# With fewer draws, a thread gains no more than it takes to start and to join.
_LEAST_SHARE = 1 << 18
# The mean number of words that a draw takes. Their standard deviation is under 0.3.
_WORDS = {"standard_normal": 1.02206, "standard_exponential": 1.03351}
# A thread starts early by this many times the root of the draws before it, which is five standard deviations.
_MARGIN = 1.5
# It fills an array from a PCG64 with this increment and state, and gives the state afterwards.
_Fill = Callable[[int, int, NDArray], int]


def _by_numpy(method: str, increment: int, state: int, out: NDArray) -> int:
    bits = np.random.PCG64(0)
    bits.state = {**bits.state, "state": {"state": state, "inc": increment}}
    getattr(np.random.Generator(bits), method)(out=out)
    return bits.state["state"]["state"]


@cache
def _fill_for(method: str) -> _Fill:
    """The core's way if it agrees with NumPy's, which may change its method in any release."""
    by_numpy = partial(_by_numpy, method)
    try:
        library = ctypes.CDLL(np.random._generator.__file__)
        address = ctypes.cast(library[f"random_{method}"], ctypes.c_void_p).value
    except (AttributeError, OSError):
        return by_numpy
    if NATIVE is None:
        return by_numpy
    fill = NATIVE.fill_from_ziggurat

    def by_core(increment: int, state: int, out: NDArray) -> int:
        high, low = fill(
            out, method == "standard_normal", address, *pcg64.words(state), *pcg64.words(increment)
        )
        return int(high << 64 | low)

    ours, theirs = np.empty((2, 4096))
    return by_core if by_core(1, 1, ours) == by_numpy(1, 1, theirs) and (ours == theirs).all() else by_numpy


def _in_parts(method: str, increment: int, first: int, out: NDArray) -> int:
    run, threads = partial(_fill_for(method), increment), min(settings.num_threads, len(out) // _LEAST_SHARE)
    if threads < 2:
        return run(first, out)

    def run_part(number: int) -> None:
        ends[number] = run(starts[number], parts[number])

    share = len(out) // threads
    step = int(share * _WORDS[method] - _MARGIN * math.sqrt(share))
    parts = [out[a:b] for a, b in pairwise([*range(0, threads * share, share), len(out)])]
    starts = [pcg64.advanced(first, increment, number * step) for number in range(threads)]
    ends = starts.copy()
    share_out([partial(run_part, number) for number in range(threads)])

    done, position = share, ends[0]
    for part, start, end in zip(parts[1:], starts[1:], ends[1:]):
        # An equal draw suggests where the streams meet, and an equal state proves it.
        equal = np.flatnonzero(part[: int(4 * _MARGIN * math.sqrt(share))] == out[done - 1])
        early = int(equal[0]) + 1 if len(equal) else 0
        if not early or run(start, part[:early]) != position:
            position = run(position, out[done : done + share])
            done += share
            continue
        # Unlike NumPy's assignment, this never copies the source first.
        out.data[done : done + len(part) - early] = part[early:].data
        done, position = done + len(part) - early, end
    return run(position, out[done:])


def drawn(name: str, method: str, bits: Any, backend: Backend, shape: Shape) -> Any:
    """The float64 draws of a method of `Generator` on the CPU, or None if they are left to NumPy."""
    if type(bits) is not np.random.PCG64 or (NATIVE is None and math.prod(shape) < 2 * _LEAST_SHARE):
        return None
    result = allocate(NUMPYS.cls, backend, shape, float64)
    with bits.lock:
        whole, out = bits.state, window(result).reshape(-1)
        stream = whole["state"]
        stream["state"] = profiling.fallback(name, _in_parts, method, stream["inc"], stream["state"], out)
        bits.state = whole
    return result
