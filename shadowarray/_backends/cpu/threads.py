"""The native driver of `driver.py` in this process, and the threads that help it."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from ..._uninterrupted import keep_forever
from . import loading, openblas
from .abi import LINE, WORDS, Word

if TYPE_CHECKING:
    from .builder import Target

_METH_FASTCALL = 0x80


def _text(target: Target) -> str:
    from .driver import driver_text

    return driver_text(target)


def _python_function(name: str, returns: type | None, *arguments: type) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(returns, *arguments)((name, ctypes.pythonapi))


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Driver:
    """What runs a launch: the native core calls `address` with plain pointers, and Python calls `run` with arrays.

    `run(config, scratch, code, arrays)` is a built-in function, since a ctypes call would cost more than a small
    kernel. It ignores `code`, which is passed to keep the kernel loaded.
    """

    def __init__(self) -> None:
        names = (
            "PyThread_acquire_lock", "PyThread_release_lock", "Py_IncRef", "PyTuple_Size", "PyTuple_GetItem",
            "PyObject_GetBuffer", "PyBuffer_Release", "PyEval_SaveThread", "PyEval_RestoreThread",
        )  # fmt: skip
        self._library = loading.driver(_text, ("run", "run_arrays", "help", "shared"), names)
        self.address: int = self._library["run"]
        method = _MethodDefinition(b"kernel", self._library["run_arrays"], _METH_FASTCALL, None)
        keep_forever(method)
        bind = _python_function(
            "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p
        )
        self.run: Callable[..., None] = bind(ctypes.addressof(method), id(None), None)
        self._shared = (ctypes.c_int64 * WORDS).from_address(self._library["shared"])
        self.threads = 1
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_helpers)

    def _forget_helpers(self) -> None:
        ctypes.memset(self._shared, 0, ctypes.sizeof(self._shared))
        self.threads = 1

    def grow(self, threads: int) -> None:
        """Start helpers. If the system refuses one, the others do its share."""
        pointer = ctypes.c_void_p
        if self.threads == 1:
            self._shared[Word.BLAS_SPIN_TIME] = openblas.spin_time_address()
        while self.threads < threads:
            # Counted first: after an interrupt, a missing helper is harmless, and two of one number are not.
            self.threads = (number := self.threads) + 1
            lock = _python_function("PyThread_allocate_lock", pointer)()
            _python_function("PyThread_acquire_lock", ctypes.c_int, pointer, ctypes.c_int)(lock, 1)
            self._shared[Word.HELPERS + 2 * LINE * number + 1] = lock
            _python_function("PyThread_start_new_thread", ctypes.c_ulong, pointer, pointer)(
                self._library["help"], number
            )


@cache
def driver() -> Driver:
    return Driver()
