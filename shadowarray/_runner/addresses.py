"""Bare addresses, which outlive the view that they came from. Their memory counts as shared for good."""

from __future__ import annotations

import linecache
import re
import sys
from contextlib import suppress
from functools import cache
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from .._runtime import sharing
from . import sides
from .stand_ins import STAND_INS, ndarray, numpys_view

# The attributes that give an object's address, and the functions that take their argument's.
ATTRIBUTES = frozenset({"__array_interface__", "ctypes", "data_ptr"})
FUNCTIONS = frozenset({"as_ctypes", "from_buffer"})
_MENTION = re.compile(rf"\.({'|'.join(sorted(ATTRIBUTES | FUNCTIONS))})\b|\bndpointer\b")
_FOREIGN_CALLS = frozenset({"ctypes", "_ctypes", "cffi", "_cffi_backend"})


@cache
def _mentions_addresses(filename: str) -> bool:
    return bool(_MENTION.search("".join(linecache.updatecache(filename))))


def may_keep_address(function: Any) -> bool:
    """Whether an outside function, or another of its file or class, may keep the address of an argument."""
    if type(function) is MethodType:
        function = function.__func__
    if isinstance(function, type):
        function = function.__init__  # type: ignore[misc]
    elif type(function) is not FunctionType:
        owner = getattr(function, "__self__", None) if type(function) is type(len) else None
        if {sides.package_of(type(function)), sides.package_of(type(owner))} & _FOREIGN_CALLS:
            return True
        function = type(function).__call__
    if type(function) is not FunctionType:
        return False
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    if package in _FOREIGN_CALLS or package in sharing.KEEP_NO_ADDRESS:
        return package in _FOREIGN_CALLS
    return _mentions_addresses(function.__code__.co_filename)


def _address_in(value: Any) -> int | None:
    if isinstance(value, np.ndarray):
        return int(np.ndarray.__array_interface__.__get__(value)["data"][0])
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor | torch.UntypedStorage | torch.TypedStorage):
        # Some tensors have no memory, and the user's own call will say so.
        with suppress(RuntimeError):
            return int(value.data_ptr())
    return None


def address_taken(value: Any) -> Any:
    """Keep any array of ours shared whose memory a value has."""
    source = (
        numpys_view(value) if type(value) is ndarray else value.obj if type(value) is memoryview else value
    )
    while isinstance(source, np.ndarray) and source.base is not None and id(source) not in STAND_INS:
        source = source.base
    if isinstance(source, sharing.Lease):
        sharing.share_for_good(source.storage)
    elif id(source) in STAND_INS and type(source) is np.ndarray:
        sharing.share_for_good(STAND_INS[id(source)].original._storage)
    elif not isinstance(source, np.ndarray) and (address := _address_in(value)) is not None:
        for entry in list(STAND_INS.values()):
            if (view := entry.view() if hasattr(entry, "view") else None) is not None:
                low, high = np.lib.array_utils.byte_bounds(view)
                if low <= address < high:
                    sharing.share_for_good(entry.original._storage)
    return value
