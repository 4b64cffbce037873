"""Debuggers, profilers and coverage under the runner get the script with our NumPy, and show no frames of ours."""

from __future__ import annotations
import __future__

import ast
import builtins
import os
import sys
from types import FrameType
from typing import Any

from .._numpy.warning import is_relay
from .compiling import compile_script
from .sides import PACKAGE, is_users_file

_FUTURES = sum(getattr(__future__, name).compiler_flag for name in ("annotations", "barry_as_FLUFL"))


def runs_scripts(module: str, arguments: list[str]) -> bool:
    """Whether `-m module` reads and compiles a script itself. Coverage's reports must see the plain bytecode."""
    return module in ("cProfile", "pdb", "profile", "trace") or (module == "coverage" and "run" in arguments)


def rewrite_scripts_among(arguments: list[str]) -> None:
    """These tools share no function but the builtin `compile`."""
    scripts, plain = {os.path.realpath(each) for each in arguments if os.path.isfile(each)}, builtins.compile

    def compile(
        source: Any,
        filename: Any,
        mode: str,
        flags: int = 0,
        dont_inherit: bool = False,
        *rest: Any,
        **named: Any,
    ) -> Any:
        is_code = mode == "exec" and not flags & ast.PyCF_ONLY_AST and isinstance(source, str | bytes)
        if is_code and isinstance(filename, str) and os.path.realpath(filename) in scripts:
            return compile_script(source, filename)
        inherited = 0 if dont_inherit else sys._getframe(1).f_code.co_flags & _FUTURES
        return plain(source, filename, mode, flags | inherited, True, *rest, **named)

    builtins.compile = compile


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(PACKAGE) or is_relay(frame.f_code)


def _is_hidden(frame: FrameType) -> bool:
    """Whether a frame is ours, or one that we called on the way from the user's code."""
    is_in_our_call = False
    caller: FrameType | None = frame
    while caller is not None and (_is_ours(caller) or not is_users_file(caller.f_code.co_filename)):
        is_in_our_call = is_in_our_call or _is_ours(caller)
        caller = caller.f_back
    if caller is not None:
        return is_in_our_call
    # Only `python -m shadowarray` itself lies below our lowest frame.
    return _is_ours(frame) or (frame.f_globals.get("__name__") == "runpy" and not is_in_our_call)


def hide_from_debuggers() -> None:
    cls: Any = sys.modules["bdb"].Bdb
    stop_here, get_stack = cls.stop_here, cls.get_stack
    if get_stack.__module__ == __name__:
        return

    def stop_unless_hidden(debugger: Any, frame: FrameType) -> bool:
        return stop_here(debugger, frame) and not _is_hidden(frame)

    def get_shown_stack(debugger: Any, frame: Any, traceback: Any) -> Any:
        stack, at = get_stack(debugger, frame, traceback)
        shown = [place for place, (each, _) in enumerate(stack) if not _is_hidden(each)]
        if not shown:
            return stack, at
        return [stack[place] for place in shown], max(sum(place <= at for place in shown) - 1, 0)

    cls.stop_here, cls.get_stack = stop_unless_hidden, get_shown_stack
