"""Doing LLVM's work, and imports that were put off, on another thread, while the caller waits.

Signals go to the main thread. There an interrupt could leave a module half imported or vanish in one of llvmlite's
finalisers, and a signal handler could find LLVM in the middle of a call.
"""

from __future__ import annotations

import _thread
import atexit
import contextvars
import ctypes
import gc
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Work that has begun always ends. Other work, an interrupt, a fork and the exit wait for it.
_BUSY = _thread.RLock()


@atexit.register
def _wait() -> None:
    with _BUSY:
        pass


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_BUSY.acquire, after_in_parent=_BUSY.release, after_in_child=_BUSY.release)


def keep_forever(thing: object) -> None:
    """Spare something from the interpreter's shutdown, while native threads may still be running its code."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


def _start(work: Callable[[], None]) -> None:
    try:
        _thread.start_new_thread(work, ())
    except RuntimeError:  # The interpreter is exiting, or the system has no thread to spare.
        work()


def uninterrupted(function: Callable[..., _Result], *arguments: Any) -> _Result:
    # In either case a new thread would wait for ever.
    if sys.is_finalizing() or _BUSY._is_owned():  # type: ignore[attr-defined]
        return function(*arguments)
    results: list[_Result] = []
    errors: list[BaseException] = []
    done, context = _thread.allocate_lock(), contextvars.copy_context()
    is_wanted = True

    def work() -> None:
        # A collection here would run the program's finalisers, which may need a lock that the caller holds.
        # So nothing is allocated while the collector is on, not even by a `with`.
        _BUSY.acquire()
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            if is_wanted:
                results.append(context.run(function, *arguments))
        except BaseException as error:
            errors.append(error)
        if was_collecting:
            gc.enable()
        _BUSY.release()
        done.release()

    done.acquire()
    try:
        _start(work)
        done.acquire()
    except KeyboardInterrupt:
        # A later `eval` there, as in any `NamedTuple`, would make Python forget to end the process by its signal.
        is_wanted = False
        _wait()
        raise
    if errors:
        raise errors.pop()
    return results[0]


@cache
def imported(name: str) -> ModuleType:
    """One of our modules. A second try after an interrupt would define its ops twice."""
    return uninterrupted(import_module, name)
