"""Making something happen at a chosen line of the library, as a signal would."""

import itertools
import linecache
import sys
from pathlib import Path
from types import SimpleNamespace

import shadowarray as xp

PACKAGE = str(Path(xp.__file__).parent)
# These change nothing, so one of their many lines is like the line that calls them.
PURE = str(Path(PACKAGE, "_compiler"))


def run_with(event, number, code, scope):
    """Run some code, with an event before one of the library's lines. False if there were not so many lines."""
    lines = itertools.count()
    state = SimpleNamespace(happened=False)

    def trace(frame, kind, _):
        if not frame.f_code.co_filename.startswith(PACKAGE) or frame.f_code.co_filename.startswith(PURE):
            return None
        # Python delivers no signal between the body of a `with` and an `__exit__` that is written in C.
        is_lock = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip().startswith("with LOCK")
        if kind == "line" and not is_lock and next(lines) == number:
            state.happened = True
            event()
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        exec(code, scope)
    finally:
        sys.settrace(previous)
    return state.happened
