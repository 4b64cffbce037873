"""Doing LLVM's work, and imports that were put off, on another thread. The caller waits, unless it is a `Job`.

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
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Work that has begun always ends. Other work, an interrupt, a fork and the exit wait for it.
_BUSY = _thread.RLock()
# The same for a job. Whoever needs both locks takes this one second.
_COMPILING = _thread.allocate_lock()
_QUEUE: deque[Job] = deque()
_is_exiting = False
# While jobs have a thread: the program's threshold for collections and its switch interval, and our interval.
_displaced: tuple[int, float, float] | None = None
# A collection on this thread would run the program's finalisers there. Unlike `gc.disable`, a program that
# saves this threshold and restores it later loses little.
_FEW_COLLECTIONS = 1 << 20
# A compile makes some 25 calls of LLVM, and after each it waits this long for the GIL.
_SWITCH_SECONDS = 0.0002


@atexit.register
def _finish() -> None:
    global _is_exiting
    _is_exiting = True
    with _BUSY, _COMPILING:
        pass


def _make_way_for_thread() -> None:
    global _displaced
    threshold, interval = gc.get_threshold()[0], sys.getswitchinterval()
    gc.set_threshold(_FEW_COLLECTIONS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    _displaced = threshold, interval, sys.getswitchinterval()


def _lose_thread() -> None:
    """A collection is overdue by now, so that thread must allocate nothing after this."""
    global _displaced
    if _displaced is not None:
        threshold, interval, ours = _displaced
        if sys.getswitchinterval() == ours:
            # It is rounded down to microseconds.
            sys.setswitchinterval(interval + 1e-7)
        if gc.get_threshold()[0] == _FEW_COLLECTIONS:
            gc.set_threshold(threshold)
        _displaced = None


if hasattr(os, "register_at_fork"):
    for _lock in (_COMPILING, _BUSY):
        os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
    os.register_at_fork(after_in_child=_lose_thread)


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
        with _BUSY:
            raise
    if errors:
        raise errors.pop()
    return results[0]


@cache
def imported(name: str) -> ModuleType:
    """One of our modules. A second try after an interrupt would define its ops twice."""
    return uninterrupted(import_module, name)


class Job:
    """LLVM's share of a compile, which it does without the GIL. Call its methods through `uninterrupted`."""

    def __init__(self, work: Callable[[], list[bytes]]) -> None:
        self._work = work
        self._parts: list[bytes] | None = None
        self._is_queued = self._has_had_turn = False

    def wait(self) -> list[bytes]:
        with _COMPILING:
            if self._parts is None:
                self._parts = self._work()
            return self._parts

    def poll(self) -> list[bytes] | None:
        if self._has_had_turn:
            # If it failed there, it fails again here, where the error is seen.
            return self._parts or self.wait()
        if not self._is_queued:
            self._is_queued = True
            _QUEUE.append(self)
        if _displaced is None and not _is_exiting:
            _make_way_for_thread()
            try:
                _thread.start_new_thread(_work_off, ())
            except RuntimeError:  # The system has no thread to spare.
                _lose_thread()
                return self.wait()
        return None

    def _take_turn(self) -> None:
        with _COMPILING:
            if _is_exiting:
                return
            with suppress(Exception):
                self._parts = self._parts or self._work()
            self._has_had_turn = True
            _QUEUE.popleft()


def _work_off() -> None:
    while _QUEUE and not _is_exiting:
        _QUEUE[0]._take_turn()
    _lose_thread()
