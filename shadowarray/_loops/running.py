"""Entering a compiled loop from the user's frame, and giving that frame its variables back."""

from __future__ import annotations

import _thread
import ctypes
import math
import mmap
import struct
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from inspect import CO_OPTIMIZED
from operator import call
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

import numpy as np

from .._array.ndarray import ndarray
from .._backends.cpu import loading
from .._backends.cpu.backend import CPU
from .._backends.cpu.loading import Compile
from .._backends.devices import MOVABLE, movable_for
from .._backends.movable import Movable
from .._core import LOCK, State, from_data, view_of
from .._numpy import warning
from .._runtime import hazards
from .._runtime.evaluate import finish_postponed
from .._runtime.placement import must_move
from .._uninterrupted import imported
from . import saved
from .abi import (
    CAREFUL,
    DONE,
    ENDS,
    FROM_PYTHON,
    HEADER,
    LARGE,
    MOST_TERMS,
    NOT_FINITE,
    PAUSED,
    QUIET,
    STRICT,
    TOO_LONG,
    Control,
    Place,
    Refused,
    TooSoon,
    Translation,
)  # fmt: skip
from .inputs import GLOBALS, LOCALS, address_of, layout_of
from .sites import HAS_SNAPSHOTS, Site, clock, drop_snapshot
from .values import CHARACTER, Boxed, Held, Kind, Number, Tuple

_MOST_VARIANTS = 8
# A call returns about this often, for signals and other threads. One trip may take a few times as long.
_SECONDS_PER_CALL, _CALLS_PER_TRIP = 0.002, 4
_FIRST_FUEL, _LEAST_FUEL, _MOST_FUEL = 1 << 23, 1 << 19, 1 << 28
# The bytes of the log, of the log of references, and of the arena. Only the pages that are used take memory.
ROOM = [16 << 20, 4 << 20, 32 << 20]
# Logging this many bytes for each second of a call takes about a tenth of it. Each row counts as some more.
_BYTES_A_SECOND, _BYTES_A_ROW = 2e9, 64
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4)
# Objects are read in place, as a release build of CPython with a GIL lays them out.
_WORKS_HERE = (
    sys.implementation.name == "cpython" and object.__basicsize__ == 16 and sys.byteorder == "little"
)


class _Memory:
    """The logs, the arena and the control block of one call at a time."""

    def __init__(self) -> None:
        self.pages = mmap.mmap(-1, sum(ROOM), access=mmap.ACCESS_COPY)
        self.start = start = ctypes.addressof(ctypes.c_char.from_buffer(self.pages))
        self.control = control = (ctypes.c_int64 * len(Control))()
        for field, nbytes in zip((Control.LOG, Control.OBJECT_LOG, Control.ARENA), ROOM):
            control[field], control[field + 1] = start, start + nbytes
            start += nbytes


SPARE_MEMORY: list[_Memory] = []
_last_state: tuple[object, bool] = (None, False)


def _checks_wanted() -> bool | None:
    """Whether NumPy would warn of a fault, or None if the code cannot do what `errstate` asks.

    It does not see an underflow. And for more than a warning NumPy does the work, with its own last bits.
    """
    global _last_state
    if (state := warning.ERROR_STATE.get()) is not _last_state[0]:
        _last_state = state, np.geterr()["under"] == "ignore"
    return bool(warning.by_settings()) if _last_state[1] and not warning.errors_are_watched() else None


def _default_backend() -> Any:
    """That of new arrays, if small ones are made on the host."""
    if State.creates_on_cpu:
        return CPU
    with suppress(RuntimeError):
        backend = movable_for(None, "a loop", opens=False)
        return backend if type(backend) is Movable and State.large >= MOST_TERMS else None
    return None


def _obstacle(own: CodeType, roots: Sequence[Any], checks_wanted: bool | None) -> str:
    """Why no machine code may run in a frame now, if so."""
    if checks_wanted is None or State.tapes:
        return "a gradient is being taken, or `errstate` asks for an error or for underflow"
    if not _WORKS_HERE or not State.may_wait:
        return "fusion is off, or this Python lays out its objects in another way"
    if not own.co_flags & CO_OPTIMIZED and roots[LOCALS] is not roots[GLOBALS]:
        return "its module has locals of its own"
    return ""


class _Variant:
    """The machine code for one set of types. Code that is on disk is loaded when its types first turn up."""

    def __init__(
        self, translation: Translation, helpers: Sequence[Any] = (), how: Compile = Compile.NO
    ) -> None:
        self.translation, self.helpers, self.how = translation, helpers, how
        self.entry: Any = None
        self.error: Exception | None = None
        self.fuel, self.next_look = _FIRST_FUEL, 0.0
        # About how long its latest calls ran, since the last one that left a trip to Python.
        self.lasts = 0.0

    def is_on_its_way(self) -> bool:
        """Load the code if it is ready. If this is false and there is no `entry`, there never will be."""
        if self.entry is None and self.error is None and perf_counter() >= self.next_look:
            try:
                self._load()
            except Exception as error:
                self.error = error
            self.next_look = perf_counter() + _SECONDS_PER_CALL
        return self.entry is None and self.error is None and self.how is not Compile.NO

    def _load(self) -> None:
        self.library = loading.loop(self.translation.text, self.helpers, FROM_PYTHON, self.how)
        if self.library is not None:
            pointers = [function(*arguments) for function, *arguments in self.translation.constants]
            self.constants = struct.pack(f"{len(pointers)}Q", *pointers)
            self.entry = _ENTRY(self.library["loop"])

    def logs_once(self, values: Sequence[Any]) -> bool:
        targets = [values[at] for at in self.translation.targets]
        nbytes = sum([x.nbytes + _BYTES_A_ROW * math.prod(x.shape[:-1]) for x in targets])
        return not self.translation.changes_more and 0 < nbytes < self.lasts * _BYTES_A_SECOND

    def shares_variables(self, own: CodeType) -> bool:
        is_function = own.co_flags & CO_OPTIMIZED
        outputs = self.translation.outputs
        return any(
            (is_function and each.space == GLOBALS) or each.name in own.co_freevars for each in outputs
        )


# The latest compile. No loop is translated meanwhile, since that one may take over the loops inside it.
_COMPILING: list[_Variant] = []


class _Results:
    """Makes objects of a call's outputs. Variables that showed one array still do."""

    def __init__(self, words: Any, values: list[Any], memory: _Memory) -> None:
        self.words, self.values, self.memory = words, values, memory
        self.arrays: dict[int, Any] = {}

    def value(self, kind: Kind, word: int) -> Any:
        if isinstance(kind, Held):
            return self.values[kind.number]
        if isinstance(kind, Tuple):
            parts = []
            for part in kind.parts:
                parts.append(self.value(part, word))
                word += len(part.types)
            return tuple(parts)
        found = struct.unpack_from("=" + layout_of(kind), self.words, 8 * word)
        if isinstance(kind, Number):
            return chr(*found) if kind == CHARACTER else kind.cls(complex(*found) if found[1:] else found[0])
        if isinstance(kind, Boxed):
            return ctypes.cast(found[0], ctypes.py_object).value
        address, owner, serial, *axes = found
        whole = self.values[owner] if owner < len(self.values) else self.made(owner, kind.dtype)
        if serial == owner:
            return whole
        if serial not in self.arrays:
            size, ndim = kind.dtype.itemsize, len(kind.ones)
            offset = (
                whole._offset + (address - (address_of(whole) if owner < len(self.values) else owner)) // size
            )
            strides = tuple([each // size for each in axes[ndim:]])
            view = view_of(
                ndarray, whole._storage, tuple(axes[:ndim]), strides, offset, kind.dtype, whole._writable
            )
            view._base = whole if whole._base is None else whole._base
            self.arrays[serial] = view
        return self.arrays[serial]

    def made(self, address: int, dtype: Any) -> Any:
        if address not in self.arrays:
            pages, start = self.memory.pages, address - self.memory.start
            ndim, *lengths = struct.unpack_from(f"{HEADER // 8}q", pages, start - HEADER)
            data = CPU.allocate(shape := tuple(lengths[:ndim]), dtype)
            data[...] = np.ndarray(shape, dtype, pages, start)
            self.arrays[address] = from_data(ndarray, _default_backend(), data, shape, dtype)
        return self.arrays[address]


def _is_unchanged(old: Any, new: Any) -> bool:
    """Then a signal handler or another thread may have given the variable a newer value."""
    if type(old) is not type(new) or not isinstance(new, int | float | complex | np.generic):
        return old is new
    return old == new and (type(new) is int or repr(old) == repr(new))


def _hand_back(frame: FrameType, translation: Translation, results: _Results) -> None:
    changed: tuple[dict[str, Any], ...] = {}, {}
    for space, name, word, kinds, entered in translation.outputs:
        if (found := kinds.get(results.words[word] & 0xFF)) is not None:
            value = results.value(*found)
            if entered is None or not _is_unchanged(results.values[entered], value):
                changed[space][name] = value
    frame.f_globals.update(changed[GLOBALS])
    if not changed[LOCALS]:
        return
    if not HAS_SNAPSHOTS:
        frame.f_locals.update(changed[LOCALS])
        return
    # In one step of C, since the snapshot has the cells of closures too, which others may change.
    steps = (
        partial(getattr, frame, "f_locals"),
        partial(results.values[LOCALS].update, changed[LOCALS]),
        partial(ctypes.pythonapi.PyFrame_LocalsToFast, ctypes.py_object(frame), 0),
    )
    list(map(call, steps))


class Loop:
    """The variants of one site's loop, and what has become of it."""

    def __init__(self, site: Site, key: str, entries: Sequence[bytes]) -> None:
        line, self.column, _, _, self.form, _ = site.facts
        self.place, self.key, self.is_eager = (site.path, line), key, site.is_eager
        self.variants = list(map(_Variant, saved.loaded(entries)))
        self.checks = STRICT
        self.was_too_long = self.has_restarted = False
        self.translations = self.trips = 0
        self.seconds = 0.0
        self.refusal: tuple[Place, str] | None = None
        self.exits: Counter[tuple[Place, str]] = Counter()

    def must_wait(self) -> bool:
        return not self.is_eager and any(each.is_on_its_way() for each in _COMPILING)

    def add_variant(self, frame: FrameType, sequences: Sequence[Any], stake: float) -> bool:
        """If not, either there is a `refusal` or it is too soon."""
        own, place, wanted = frame.f_code, self.place, _checks_wanted()
        roots = frame.f_locals, frame.f_globals, frame.f_builtins, sequences
        obstacle = _obstacle(own, roots, wanted)
        try:
            if obstacle:
                raise Refused(place, obstacle)
            if self.translations >= _MOST_VARIANTS:
                raise Refused(place, "its variables keep changing their types")
            translation, helpers = imported("shadowarray._loops.translation").translate(
                own, place[1], self.column, self.form, roots, self.checks if wanted else QUIET, stake
            )
            if translation.makes_arrays and _default_backend() is None:
                raise Refused(place, "it makes arrays on a GPU")
            variant = _Variant(translation, helpers, Compile.NOW if self.is_eager else Compile.IN_BACKGROUND)
            _COMPILING[:] = [variant] * variant.is_on_its_way()
            if variant.error is not None:
                raise variant.error
        except (TooSoon, Refused) as refusal:
            self.refusal = refusal.args or None
            if not (obstacle or self.variants or self.is_eager or self.has_restarted):
                saved.write(self.key, [])
            return False
        except Exception as error:
            # A fault of the translator's must not stop a program that Python can run.
            if self.is_eager:
                raise
            self.refusal = place, f"translating it failed with {error!r}"
            return False
        finally:
            drop_snapshot(frame, roots[LOCALS])
        self.translations += 1
        self.variants = [variant, *self.variants[: _MOST_VARIANTS - 1]]
        saved.write(self.key, [each.translation for each in self.variants])
        return True

    def start_afresh(self) -> bool:
        """Once, since what was seen at the first translation may no longer be the rule."""
        if self.has_restarted or not self.exits:
            return False
        if any(reason == NOT_FINITE for _, reason in self.exits):
            self.checks = CAREFUL
        self.has_restarted, self.variants = True, []
        return True

    def give_up(self) -> None:
        self.refusal = self.exits.most_common(1)[0][0] if self.exits else (self.place, "Python is as quick")
        self.variants = []

    def run(self, frame: FrameType, sequences: Sequence[Any], position: int) -> int | None:
        """How many trips it made, or None if no variant suits."""
        start, status, first = clock(), PAUSED, position
        self.was_too_long = False
        while status == PAUSED:
            outcome = self._call(frame, sequences, position)
            if outcome is None:
                if position == first:
                    return None
                break
            self.trips += outcome[1] - position
            status, position = outcome
        self.seconds += clock() - start
        return position - first

    def _call(self, frame: FrameType, sequences: Sequence[Any], position: int) -> tuple[int, int] | None:
        if not self.variants:
            return None
        own, wanted = frame.f_code, _checks_wanted()
        roots = frame.f_locals, frame.f_globals, frame.f_builtins, sequences
        try:
            for variant in () if _obstacle(own, roots, wanted) else self.variants:
                translation = variant.translation
                # Another thread's update of a shared variable must not be lost.
                if (translation.checks != QUIET) != wanted or (
                    _thread._count() and variant.shares_variables(own)
                ):
                    continue
                if (values := translation.reader.find(roots)) is None:
                    continue
                # Then a new array has the same device, whether it comes from an operand or from nothing.
                backend = _default_backend() if translation.makes_arrays else CPU
                arrays = translation.reader.arrays if translation.makes_arrays else ()
                if backend is None or any(values[at]._storage.backend is not backend for at in arrays):
                    continue
                if variant.entry is not None:
                    return self._enter(frame, variant, values, position)
                if variant.is_on_its_way():
                    return None
                if variant.entry is None:
                    self.variants = [each for each in self.variants if each is not variant]
                # Other threads have run meanwhile.
                return PAUSED, position
            return None
        finally:
            drop_snapshot(frame, roots[LOCALS])

    def _enter(
        self, frame: FrameType, variant: _Variant, values: list[Any], position: int
    ) -> tuple[int, int]:
        translation = variant.translation
        reader = translation.reader
        if reader.arrays:
            finish_postponed()
            # Python's trips bring an array from the GPU, by a rule that reads no clock.
            if MOVABLE and any(must_move(values[at], at in translation.targets) for at in reader.arrays):
                return DONE, position
            reader.compute(values)
            if translation.targets:
                with LOCK:
                    for at in reader.arrays:
                        if values[at]._storage.readers or State.shared_reads:
                            hazards.release_readers(values[at])
                    # Only now, since computing one array's readers may send another to the GPU.
                    for at in reader.arrays if State.mirrors else ():
                        if at in translation.targets:
                            values[at]._storage.move_to_host()
        memory = SPARE_MEMORY.pop() if SPARE_MEMORY else _Memory()
        control, words, fuel = memory.control, (ctypes.c_int64 * translation.words)(), variant.fuel
        logs_once = variant.logs_once(values)
        control[:4] = [position, fuel * (1 + _CALLS_PER_TRIP), fuel * _CALLS_PER_TRIP, logs_once]
        packed, start = reader.words(values), clock()
        results = _Results(words, values, memory)
        try:
            status = variant.entry(control, packed, words, variant.constants)
            seconds, reached = clock() - start, control[Control.POSITION]
            if reached != position:
                _hand_back(frame, translation, results)
        except BaseException:
            # An interrupt must find the variables as far along as the arrays.
            if control[Control.POSITION] != position:
                _hand_back(frame, translation, results)
            raise
        for word in translation.pointers:
            ctypes.pythonapi.Py_DecRef(ctypes.c_void_p(words[word]))
        used = fuel * (1 + _CALLS_PER_TRIP) - control[Control.FUEL]
        SPARE_MEMORY.append(memory)
        if used >= fuel:
            variant.fuel = min(
                max(int(used * _SECONDS_PER_CALL / max(seconds, 1e-6)), _LEAST_FUEL), _MOST_FUEL
            )
        variant.lasts = max(seconds, variant.lasts / 2) if status in (DONE, PAUSED) else 0.0
        if logs_once and status not in (DONE, PAUSED):
            # All its trips have been undone. The next call makes those that can be made.
            return PAUSED, position
        if status not in (DONE, PAUSED) and (exit := translation.exits[status])[1] != ENDS:
            self.exits[exit] += 1
            self.was_too_long = exit[1] in (TOO_LONG, LARGE)
        return status, reached
