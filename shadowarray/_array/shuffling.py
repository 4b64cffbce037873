"""Refusing NumPy's `shuffle`, which would overwrite rows.

It exchanges the rows of anything but an ndarray with `x[i], x[j] = x[j], x[i]`, and those are views. It asks no
protocol first and its class cannot be extended, so the only sign of it is the call that is taking our length.
"""

from __future__ import annotations

import dis
from functools import lru_cache
from types import CodeType, FrameType

from .._core import connect


@lru_cache(maxsize=64)
def _shuffle_calls(code: CodeType) -> frozenset[int]:
    """The offsets of the instructions that call something named `shuffle`."""
    placed = [(each, each.positions) for each in dis.get_instructions(code) if each.positions]
    # A call starts where its callee does in the source. A call among its arguments starts later.
    callees = [span for each, span in placed if each.opname.startswith("LOAD") and each.argval == "shuffle"]
    starts = {(span.lineno, span.col_offset) for span in callees}
    return frozenset(
        each.offset
        for each, span in placed
        if "CALL" in each.opname and span.col_offset is not None and (span.lineno, span.col_offset) in starts
    )


def _names_shuffle(code: CodeType) -> bool:
    return "shuffle" in code.co_names or "shuffle" in code.co_varnames


def refuse_shuffle(caller: FrameType | None) -> None:
    if caller and _names_shuffle(caller.f_code) and caller.f_lasti in _shuffle_calls(caller.f_code):
        raise TypeError(
            "shuffle: NumPy would overwrite rows of an array that is not its own. "
            "Use x[...] = x[rng.permutation(len(x))], which gives the same order."
        )


connect(suspects=_names_shuffle)
