"""Refusing NumPy's `shuffle`, which would overwrite rows.

It exchanges the rows of anything but an ndarray with `x[i], x[j] = x[j], x[i]`, and those are views. It asks no
protocol first and its class cannot be extended. So the sign of it, under whatever name, is that one call takes an
array's length and then assigns one of its rows to another.
"""

from __future__ import annotations

from types import FrameType
from typing import NoReturn

from .._core import Handle, connect

_measured: object = None


def _place(x: Handle, caller: FrameType | None) -> object:
    return caller and (id(x), id(caller), caller.f_code, caller.f_lasti)


def note_length(x: Handle, caller: FrameType | None) -> None:
    global _measured
    _measured = _place(x, caller)


def check_assignment(x: Handle, value: object, caller: FrameType | None) -> None:
    if (
        isinstance(value, Handle)
        and value._storage is x._storage
        and caller
        and _measured == _place(x, caller)
    ):
        _refuse()


def _refuse() -> NoReturn:
    raise TypeError(
        "shuffle: NumPy would overwrite rows of an array that is not its own. "
        "Use x[...] = x[rng.permutation(len(x))], which gives the same order."
    )


connect(refuse_shuffle=_refuse)
