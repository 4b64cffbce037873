"""Floating-point warnings, for the nodes that `shadowarray.numpy` has marked with what `errstate` asked at the call.

A kernel only tells that it made a NaN or an infinity. NumPy then runs the graph once, to tell which operation did.
"""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from enum import IntFlag
from functools import lru_cache
from types import FrameType
from typing import Any

import numpy as np

from .._backends.cpu.abi import Fault
from .._core import Node, State, connect, graph_under
from .._ir.dtypes import KIND, NDArray
from .._ir.kinds import APPLY, LOAD, REDUCE, SCALAR
from .._ir.op import CAST
from . import unfused

_PACKAGE = __name__.partition(".")[0] + "."
# After this many searches of one graph have found nothing, only every 2^k-th of its kernels is followed by one.
_FREE_SEARCHES = 8


class Warns(IntFlag):
    """The errors that an operation warns of, by NumPy's numbers."""

    DIVIDE = 1
    OVER = 2
    INVALID = 8
    # A filter makes the warning an error, so the operation cannot wait.
    AT_CALL = 16


TEXTS = {Warns.DIVIDE: "divide by zero", Warns.OVER: "overflow", Warns.INVALID: "invalid value"}


def users_frame() -> FrameType:
    """The innermost frame that is not ours, nor of NumPy's source running on our names."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((_PACKAGE, "numpy.")):
        frame = frame.f_back
    return frame


def _run_on_numpy(node: Node, operands: list[NDArray]) -> tuple[str, int]:
    """The name of NumPy's operation for a node, and its errors."""
    name, function = "", None
    if node.kind is APPLY and node.attr is CAST:
        name, function = "cast", lambda x: x.astype(node.dtype) if KIND[x.dtype] != "c" else x
    elif node.kind is APPLY and (
        ufunc := getattr(np, _UFUNC_NAMES.get(node.attr.name, node.attr.name), None)
    ):
        name, function = ufunc.__name__, lambda *values: ufunc(*values[: getattr(ufunc, "nin", 0)])
    elif node.kind is REDUCE and (fold := _FOLDS.get(node.attr[0].name)):
        name, function = "reduce", lambda x, *_: fold.reduce(x, node.attr[1])
    errors = [0]
    if function is not None and (node.kind is not APPLY or name != "where"):
        with np.errstate(all="call", call=lambda _, flags: errors.append(flags)):
            function(*operands)
    return name, errors[-1]


def _messages(nodes: Sequence[Node], wanted: int, change: Callable[[NDArray], NDArray]) -> Iterator[str]:
    """NumPy's warnings for a graph, whose loads first go through a function."""
    values: dict[Node, NDArray] = {}
    last_use = {operand: node for node in nodes for operand in node.inputs}
    for node in nodes:
        if node.kind is LOAD or node.kind is SCALAR:
            values[node] = change(node.data) if node.kind is LOAD else node.data
            continue
        operands = [values[each] for each in node.inputs]
        if node.warns & wanted:
            name, errors = _run_on_numpy(node, operands)
            yield from (
                f"{text} encountered in {name}"
                for kind, text in TEXTS.items()
                if errors & node.warns & wanted & kind
            )
        if node in last_use:
            values[node] = unfused.value_of(node, operands)
        for each in node.inputs:
            if last_use[each] is node:
                values.pop(each, None)


def _search(nodes: Sequence[Node], wanted: int, overwritten: bool) -> Iterator[str]:
    yield from _messages(nodes, wanted, lambda data: data)
    # The kernel has written over the operands of its faults, so the usual culprits stand in for them.
    for culprit in (0.0, 1.0, -2.0, math.inf) if overwritten else ():

        def restored(data: NDArray, culprit: float = culprit) -> NDArray:
            is_float = data.dtype.kind in "fc"
            return (
                np.where(np.isfinite(data), data, min(culprit, np.finfo(data.dtype).max))
                if is_float
                else data
            )

        yield from _messages(nodes, wanted, restored)


class _Findings:
    """What has been learnt of the graphs with one list of operations."""

    def __init__(self) -> None:
        self.message: str | None = None
        self.kernels = 0


@lru_cache(maxsize=1024)
def _findings(*key: Any) -> _Findings:
    return _Findings()


def warn_of(roots: Sequence[Node], faults: int, overwritten: bool) -> None:
    """A kernel has made the values of some nodes, which are not yet loads, with these bits of `Fault`."""
    nodes = graph_under(roots)
    marked = [node for node in nodes if node.warns and node.kind is not LOAD]
    if not marked:
        return
    wanted = Warns.INVALID * bool(faults & Fault.NAN) | (Warns.DIVIDE | Warns.OVER) * bool(
        faults & ~Fault.NAN
    )
    is_at_call = any(node.warns & Warns.AT_CALL for node in marked)
    if (
        len(marked) == 1
        and not overwritten
        and (is_at_call or max(math.prod(x.shape) for x in nodes) < State.small)
    ):
        messages = list(_messages(nodes, ~0, lambda data: data))
    else:
        found = _findings(faults, *[(node.attr, node.warns) for node in marked])
        found.kernels += 1
        message = found.message
        if message is None and (found.kernels <= _FREE_SEARCHES or found.kernels.bit_count() == 1):
            message = next(_search(nodes, wanted, overwritten), None)
            # An infinite total may have come from its terms, so the next one says nothing new.
            if message is not None:
                found.kernels, found.message = 0, None if faults == Fault.INFINITE_TOTAL else message
        messages = [message] if message else []
    for message in messages:
        _warn(message, is_at_call)


def _warn(message: str, may_raise: bool) -> None:
    frame = users_frame()
    place, scope = (frame.f_code.co_filename, frame.f_lineno), frame.f_globals
    registry = scope.setdefault("__warningregistry__", {})
    try:
        warnings.warn_explicit(message, RuntimeWarning, *place, scope.get("__name__", "<string>"), registry)
    except RuntimeWarning:
        if may_raise:
            raise
        # The filter came after the call, and only a `MemoryError` may come later than that.
        warnings.showwarning(message, RuntimeWarning, *place)


_UFUNC_NAMES = {
    "pow": "power", "pow_half": "power", "complex_abs": "absolute", "complex_divide": "divide",
    "floored_quotient": "floor_divide",
}  # fmt: skip
_FOLDS = {"sum": np.add, "mean": np.add, "prod": np.multiply}
connect(warn=warn_of)
