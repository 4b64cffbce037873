"""Which floating-point errors a call of `shadowarray.numpy` warns of, and having NumPy warn at the user's line."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from .._runtime.evaluate import evaluate_storages
from .._runtime.float_errors import TEXTS, Warns, users_frame
from .._runtime.run_now import runs_numpy
from .array_likes import is_library

# NumPy's error state. It holds a new object after every change.
ERROR_STATE = import_module("numpy._core.umath")._extobj_contextvar
_verdict: tuple[object, bool] = (None, False)
_wanted: tuple[object, list[Any], int] = (None, [], 0)


def errors_are_watched() -> bool:
    """Whether `errstate` asks for more than a warning, which only NumPy can give."""
    global _verdict
    state, (known, verdict) = ERROR_STATE.get(), _verdict
    if state is not known:
        verdict = not {"ignore", "warn"}.issuperset(np.geterr().values())
        _verdict = state, verdict
    return verdict


def _action(text: str) -> str:
    """What the filters do with the warnings that start with some text. One for a single operation counts for all."""
    for action, message, category, module, line in warnings.filters:
        is_general = not line and (module is None or re.match(module, "__main__"))
        is_about = message is None or message.match(text) or message.pattern.lower().startswith(text)
        if is_general and is_about and issubclass(RuntimeWarning, category):
            return action
    return "default"


def by_settings() -> int:
    """The bits of `Warns` that `errstate` and the filters ask for now."""
    global _wanted
    state, (known, filters, wanted) = ERROR_STATE.get(), _wanted
    if state is not known or filters != warnings.filters:
        modes, wanted = np.geterr(), 0
        for kind, text in TEXTS.items():
            action = _action(text) if modes[str(kind.name).lower()] == "warn" else "ignore"  # type: ignore[literal-required]
            wanted |= 0 if action == "ignore" else kind | Warns.AT_CALL * (action == "error")
        _wanted = state, list(warnings.filters), int(wanted)
    return int(wanted)


def wanted_warnings() -> int:
    """None for an installed library, which uses `errstate` only if its arrays are NumPy's."""
    return 0 if is_library(users_frame().f_code.co_filename) else by_settings()


def marked(x: Any) -> Any:
    """A fresh result, whose last operation warns as a call that is made now should."""
    if (node := x._storage.node) is not None and runs_numpy(x._storage.backend):
        node.warns = wanted_warnings()
        if node.warns & Warns.AT_CALL:
            evaluate_storages([x._storage])
    return x


_RELAY = "<at the user's line>"


def is_relay(code: CodeType) -> bool:
    """Whether code that has the user's file and line is only that of `at_users_line`."""
    return code.co_qualname == _RELAY


@lru_cache(maxsize=1024)
def _relay_at(filename: str, line: int, name: str) -> CodeType:
    code = compile("lambda work: work()", filename, "eval").co_consts[0]
    placed: CodeType = code.replace(co_firstlineno=line, co_name=name, co_qualname=_RELAY)
    return placed


def at_users_line(work: Callable[[], Any]) -> Any:
    """Call NumPy from a frame that has the place and the globals of the user's, which its warnings then name."""
    frame = users_frame()
    code = _relay_at(frame.f_code.co_filename, frame.f_lineno or 1, frame.f_code.co_name)
    try:
        return FunctionType(code, frame.f_globals)(work)
    except BaseException as error:
        here = error.__traceback__
        if here is not None and here.tb_next is not None and here.tb_next.tb_frame.f_code is code:
            here.tb_next = here.tb_next.tb_next
        raise
