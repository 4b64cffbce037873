"""What a loop's machine code and its caller agree on. A run that finds the code on disk needs no translator."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

Place = tuple[str, int]
DONE, PAUSED, FIRST_EXIT = 0, 1, 2
# The reasons for an exit that the caller tells apart.
ENDS = "it ends the loop"
TOO_LONG = "one trip is too long"
NOT_FINITE = "a result is not finite"
LARGE = "its arrays are large enough for kernels"
# How results that NumPy may warn of are checked: not at all, by whether they are finite, or by whether the operation
# made them so, which takes more code and is kept for loops that meet NaN or infinities often.
QUIET, STRICT, CAREFUL = "quiet", "strict", "careful"
MOST_AXES = 6
# From here on a statement gains more from a kernel, with its threads, than it loses by the call.
MOST_ELEMENTS = 1 << 14
# The same for the operand of a reduction, which is never stored.
MOST_TERMS = 1 << 15
# An array in the arena starts with its rank and its shape, which end where its elements begin.
HEADER = 8 * (MOST_AXES + 2)
FROM_PYTHON = (
    "Py_DecRef", "Py_IncRef", "PyList_Append", "PyErr_Clear", "PyType_GenericAlloc", "PyFloat_FromDouble",
    "PyLong_FromLongLong", "PyLong_AsLongLongAndOverflow", "PyObject_CallOneArg",
)  # fmt: skip


class Control(IntEnum):
    """The int64 fields that a call shares with Python."""

    POSITION = 0
    # The work that may be done, in instructions, and how much of it is kept for finishing a trip.
    FUEL = 1
    RESERVE = 2
    # Whether the arrays that may be written are logged whole at the start, so that an exit undoes all the call's trips.
    LOGS_ONCE = 3
    LOG = 4
    LOG_END = 5
    OBJECT_LOG = 6
    OBJECT_LOG_END = 7
    ARENA = 8
    ARENA_END = 9


class Refused(Exception):
    """The arguments are the place and the reason."""


class TooSoon(Exception):
    """The loop has not yet cost what translating and compiling it would."""


class Output(NamedTuple):
    """A variable that the loop assigns. Its tag is at `word`, and `kinds` has the kind and first word for each tag."""

    space: int
    name: str
    word: int
    kinds: dict[int, tuple[Any, int]]
    # The input that has its value at entry, if the loop may read that.
    entered: int | None


class Translation(NamedTuple):
    """It holds no address, so another process can use it.

    Attributes
    ----------
    constants
        For each pointer that the code needs, a function that gives it, and that function's arguments.
    targets
        The inputs that are arrays and may be written.
    changes_more
        Whether it changes anything but those and variables.
    """

    text: str
    checks: str
    reader: Any
    constants: list[tuple[Any, ...]]
    outputs: list[Output]
    words: int
    pointers: list[int]
    exits: dict[int, tuple[Place, str]]
    targets: list[int]
    changes_more: bool
    makes_arrays: bool
