"""Running a program in this process with its loops compiled and without, and all that can be seen of a run."""

import dis
import itertools
import random
import sys
import textwrap
import traceback
import types
import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np

from shadowarray._array.ndarray import ndarray
from shadowarray._backends.cpu.loading import Compile
from shadowarray._loops import running, sites, translation
from shadowarray._runner.compiling import compile_script

PATH = "<loops>"


def described(value, seen):
    """Types, bits and layouts, and which arrays are the same one or views of it. A NaN's sign does not count."""
    cls = type(value)
    if cls in (ndarray, np.ndarray):
        if id(value) in seen:
            return "the same as", seen[id(value)][0]
        seen[id(value)] = len(seen), value
        strides = [stride for stride, size in zip(value.strides, value.shape) if size > 1 and value.size]
        base = None if value.base is None or cls is np.ndarray else described(value.base, seen)
        return (
            cls.__module__,
            str(value.dtype),
            str(value.device),
            value.shape,
            strides,
            repr(value.tolist()),
            base,
        )
    if cls in (list, tuple):
        return cls.__name__, [described(each, seen) for each in value]
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return repr([np.asarray(each).tolist() for each in value.get_state()])
    if isinstance(value, random.Random):
        return value.getstate()
    if cls.__module__ == "program" and not callable(value):
        return [(name, described(getattr(value, name, None), seen)) for name in dir(value) if name[0] != "_"]
    if cls is int:
        return hex(value)
    return (
        (cls.__name__, repr(value))
        if isinstance(value, float | complex | str | bool | np.generic)
        else cls.__name__
    )


@contextmanager
def cramped(room):
    """With little fuel and short logs, trips are undone at any store and any inner trip, and calls pause at each."""
    fuel, nbytes = room
    limits = dict.fromkeys(["_FIRST_FUEL", "_LEAST_FUEL", "_MOST_FUEL"], fuel)
    with mock.patch.multiple(running, ROOM=[nbytes, nbytes, 4 * nbytes], SPARE_MEMORY=[], **limits):
        yield


def _line_of(raised, frame, line):
    """Once a function is warm, Python 3.11 may blame a variable with no value on the instruction before its load."""
    if (
        type(raised) is not UnboundLocalError
        or frame is not list(traceback.walk_tb(raised.__traceback__))[-1][0]
    ):
        return line
    name, later = str(raised).split("'")[1], dis.get_instructions(frame.f_code)
    return next(x.positions.lineno for x in later if x.offset >= frame.f_lasti and name in _names_in(x))


def _names_in(instruction):
    names = instruction.argval if type(instruction.argval) is tuple else [instruction.argval]
    return names if "LOAD" in instruction.opname or "DELETE" in instruction.opname else ()


@contextmanager
def logging_once():
    """Each call that may logs its arrays once, unless it follows one that was undone."""

    def logs_once(variant, values):
        is_new = not hasattr(variant, "has_run")
        variant.has_run = True
        return not variant.translation.changes_more and (is_new or variant.lasts > 0)

    with mock.patch.object(running._Variant, "logs_once", logs_once):
        yield


@contextmanager
def impatient(calls):
    """In `auto`, a loop is hot after so many looks at the clock, and is compiled at once."""
    ticks = itertools.count()
    at_once = types.SimpleNamespace(NO=Compile.NO, IN_BACKGROUND=Compile.NOW)
    with (
        mock.patch.multiple(sites, _own_time=lambda: next(ticks) / 10_000, _TIMED_ONE_IN=2),
        mock.patch.multiple(sites, **dict.fromkeys(["_WORTH_LOOKING", "_WORTH_ANOTHER"], calls / 10_000)),
        mock.patch.multiple(sites, _WORTH_TRANSLATING=calls / 10_000, _WORTH_A_RETRY=calls / 10_000),
        mock.patch.object(translation, "_WORTH_A_LINE", 1e-12),
        mock.patch.object(running, "Compile", at_once),
    ):
        yield


def outcome(source, mode, action="always"):
    """The globals, the warnings, and the error with its lines and its frames' variables. Then the loops that ran."""
    with mock.patch.object(sites, "MODE", mode):
        code = compile_script(textwrap.dedent(source).encode(), PATH)
    # A saved translation finds the program's classes by their module.
    module, error, seen = types.ModuleType("program"), None, {}
    namespace = vars(sys.modules.setdefault("program", module))
    namespace.clear()
    namespace["__name__"] = "program"
    sites.HOT.clear()
    # Beside other threads a loop that assigns a global stays in Python, and other tests leave idle ones.
    alone = mock.patch.object(running, "_thread", mock.Mock(_count=int))
    with warnings.catch_warnings(record=True) as caught, alone:
        warnings.simplefilter(action)
        try:
            exec(code, namespace)
        except Exception as raised:
            frames = list(traceback.walk_tb(raised.__traceback__))
            if any("_loops" in frame.f_code.co_filename[-30:] for frame, _ in frames):
                raise
            error = [type(raised).__name__, str(raised)] + [
                (
                    _line_of(raised, frame, line),
                    {name: described(value, seen) for name, value in sorted(frame.f_locals.items())},
                )
                for frame, line in frames
                if frame.f_code.co_filename == PATH
            ]
        state = {name: described(value, seen) for name, value in sorted(namespace.items())}
    # Python makes this for a warning that it then ignores.
    state.pop("__warningregistry__", None)
    state["the warnings"] = [(str(each.message), each.lineno) for each in caught]
    state["the error"] = error
    return state, [site.loop for site in sites.HOT]


def compare(source, action="always", mode="always"):
    """The loops of a program that does exactly what it does without them."""
    (expected, _), (got, loops) = outcome(source, "off", action), outcome(source, mode, action)
    is_same = got == expected
    assert is_same, f"{source}\n{_first_difference(got, expected)}"
    return loops


def _first_difference(got, expected):
    if type(got) is dict:
        key = next(key for key in got | expected if got.get(key) != expected.get(key))
        return f"{key}: {_first_difference(got.get(key), expected.get(key))}"
    if type(got) is type(expected) and type(got) in (list, tuple) and len(got) == len(expected):
        at = next(at for at, pair in enumerate(zip(got, expected)) if pair[0] != pair[1])
        return f"[{at}] {_first_difference(got[at], expected[at])}"
    return f"{str(got)[:200]}, and not {str(expected)[:200]}"
