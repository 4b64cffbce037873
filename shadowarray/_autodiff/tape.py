"""The tape: the operations that lead from some arguments to a result, written down as they are recorded."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from weakref import ref

import numpy as np

from .._core import LOCK, State, Storage, connect
from .._core.weak_lists import remember
from .._ir.dtypes import KIND
from .._ir.kinds import APPLY
from .._ir.op import CAST
from .._numpy.order import order_of_strides, permuted, restored
from .._runtime import record
from .._runtime.handle import Array, Default, Handle
from .._runtime.tracking import LIBRARY, Hooks
from . import rules
from .journal import Journal
from .step import RESULT, WRITE, Operation, Rule, Source
from .values import RECOMPUTED, Read, Variable, Version, copy_of_storage, copy_of_view, geometry_of

# A longer chain of cheap operations is cut by a kept value, so that the backward pass repeats one stretch at a time.
_MOST_DEPTH = 48
_NUMBERS = itertools.count()
_ndarray = np.ndarray
_Result = TypeVar("_Result")
OPEN: dict[int, Tape] = {}


class Tape:
    """During `follow`, it follows the arrays that it has been told to watch.

    Attributes
    ----------
    kept
        The versions on it that hold an array, weakly.
    constants
        The versions of read-only storages that it does not follow, and whose values the backward pass will be given.
    journal
        It has the operations that are not yet among the steps.
    """

    def __init__(self, earlier: Tape | None = None) -> None:
        """With `earlier`, it goes on from where that ended, so that its backward pass can be followed too."""
        self.number: int = next(_NUMBERS) if earlier is None else earlier.number
        self.steps: list[Operation] = [] if earlier is None else earlier.steps.copy()
        self.kept: list[ref[Version]] = []
        self.constants: dict[Storage, Version] = {}
        self.storages: list[ref[Storage]] = []
        self.journal: Journal | None = None

    def follow(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        """An interrupt in the `__enter__` or `__exit__` of a `with` block would leave the tape open for good."""
        try:
            with LOCK:
                OPEN[self.number] = self
                State.tapes = len(OPEN)
            result = work(*arguments)
            self._close()
        except BaseException:
            self._close()
            raise
        return result

    def _close(self) -> None:
        with LOCK:
            OPEN.pop(self.number, None)
            if self.journal is not None:
                self.journal.unmark()
                self.journal = None
            for each in self.storages:
                storage = each()
                if storage is None or (version := storage.version) is None:
                    continue
                if not OPEN or OPEN.keys().isdisjoint(version.tapes):
                    storage.version = None
            self.storages, self.constants = [], {}
            State.tapes = len(OPEN)

    def catch_up(self) -> None:
        """Turn the journal into steps, and go on without one."""
        with LOCK:
            journal, self.journal = self.journal, None
            if journal is not None:
                try:
                    for operation in journal.held:
                        note(*operation)
                finally:
                    journal.unmark()

    def watch(self, whole: Array, kept: Array) -> Version:
        """Follow an array that fills a storage of its own. `kept` has its values, and is never written."""
        if whole._storage.version is not None:
            _catch_up([whole])
        outer = whole._storage.version
        variable = Variable(whole._shape, whole._dtype, True) if outer is None else outer.variable
        version = Version(variable, (self.number,) if outer is None else (*outer.tapes, self.number), kept)
        track(whole, version)
        return version

    def argument(self, x: Array) -> tuple[Array, Variable, Callable[[Array], Array]]:
        """A followed copy of an array in the same order in memory, and what turns its gradient into that of `x`."""
        order = None if x._strides is None or 0 in x._strides else order_of_strides(x._strides)
        turned = x if order is None else permuted(x, order)
        kept = record.copy_off_tape(Default.cls, turned)
        is_followed = x._storage.version is not None
        whole = record.cast(turned, x._dtype) if is_followed else record.copy_off_tape(Default.cls, kept)
        return restored(whole, order), self.watch(whole, kept).variable, lambda g: restored(g, order)


def track(x: Handle, version: Version) -> None:
    """Make a storage stand for a version, until the last of its tapes is closed."""
    storage = x._storage
    for number in version.tapes:
        if (tape := OPEN.get(number)) is not None:
            remember(tape.storages, storage)
            storage.version = version


def _tapes_of(operands: Sequence[Any]) -> tuple[int, ...]:
    found: tuple[int, ...] = ()
    for x in operands:
        if type(x) is not _ndarray and (version := x._storage.version) is not None and version.tapes != found:
            found = tuple({*found, *version.tapes}) if found else version.tapes
    return found if len(found) < 2 else tuple([number for number in found if number in OPEN])


def _catch_up(operands: Sequence[Any]) -> None:
    for number in _tapes_of(operands):
        if (tape := OPEN.get(number)) is not None and tape.journal is not None:
            tape.catch_up()


def keep(version: Version, array: Array) -> None:
    """Give a version its values, in place of any recipe."""
    version.array, version.recipe, version.node, version.depth = array, None, None, 0
    for number in version.tapes:
        if number in OPEN:
            remember(OPEN[number].kept, version)


def _read(x: Any, tapes: tuple[int, ...]) -> Read:
    """What gives the present values of an operand again."""
    if type(x) is _ndarray:
        return x.copy()
    storage = x._storage
    version = storage.version
    if version is None:
        version = OPEN[tapes[0]].constants.get(storage) if len(tapes) == 1 else None
        if version is None:
            return Version(Variable(x._shape, x._dtype), (), copy_of_view(x)), None
    elif version.array is None and (version.recipe is None or storage.node is None):
        if 2 * math.prod(x._shape) <= math.prod(version.variable.shape):
            return _read_part(x)
        keep(version, copy_of_storage(x, version.variable))
    return version, geometry_of(x, version.variable)


def _read_part(x: Handle) -> Read:
    """A loop that fills an array row by row would otherwise keep a copy of all of it for every row."""
    part = Version(Variable(x._shape, x._dtype), _tapes_of([x]))
    keep(part, record.copy_off_tape(Default.cls, x))
    _add_steps(APPLY, rules.of_op(CAST), CAST, (x._dtype,), (x,), [part], part.tapes, {})
    return part, None


def _add_steps(
    kind: str,
    rule: Rule,
    attr: Any,
    dtypes: Sequence[Any],
    operands: Sequence[Any],
    results: list[Version],
    tapes: tuple[int, ...],
    reads: dict[int, Read],
    result: Any = None,
) -> None:
    """Put an operation on some tapes. `reads` has any of its operands that have been read already."""
    shapes = () if kind is APPLY else [x.shape if type(x) is _ndarray else x._shape for x in operands]
    partials, variables = rule.partials, [each.variable for each in results]
    for number in tapes:
        sources = []
        for position, x in enumerate(operands):
            if type(x) is _ndarray or (version := x._storage.version) is None or number not in version.tapes:
                continue
            partial = partials[position if position < len(partials) else -1]
            if partial is None or 0 in x._shape:
                continue
            needs = range(1, len(operands)) if rule.takes_rest else partial.needs
            for at in needs:
                if at not in reads:
                    wanted = result if at == RESULT else operands[at]
                    reads[at] = (
                        [_read(y, tapes) for y in wanted] if type(wanted) is tuple else _read(wanted, tapes)
                    )
            variable = version.variable
            sources.append(
                Source(
                    position,
                    variable,
                    geometry_of(x, variable),
                    partial.function,
                    [(at, reads[at]) for at in needs],
                )
            )
        OPEN[number].steps.append(Operation(kind, rule, attr, shapes, dtypes, sources, variables))


def _give_recipe(
    version: Version, like: Handle, kind: str, attr: Any, dtypes: Any, reads: list[Read]
) -> None:
    depth = 0
    for each in reads:
        if type(each) is tuple and each[0].depth > depth:
            depth = each[0].depth
    if depth < _MOST_DEPTH:
        version.recipe, version.depth = (like._storage.backend, kind, attr, dtypes, reads), depth + 1


def note(kind: str, detail: Any, operands: Sequence[Any], result: Any) -> None:
    tapes = _tapes_of(operands)
    if not tapes:
        return
    results = result if type(result) is tuple else (result,)
    if KIND[results[0]._dtype] not in "fc" or (len(results) == 1 and 0 in result._shape):
        return
    if kind is LIBRARY:
        rule, attr, dtypes = rules.of_routine(detail[0], detail[2]), detail[1], [x._dtype for x in operands]
    else:
        attr, dtypes = detail
        rule = rules.of_op(attr) if kind is APPLY else rules.of_node(kind, attr)
    if rule.is_flat:
        return
    journal = OPEN[tapes[0]].journal if len(tapes) == 1 and kind is not LIBRARY else None
    if journal is not None and journal.add(kind, detail, operands, result):
        return
    _catch_up(operands)
    versions = [Version(Variable(x._shape, x._dtype), tapes) for x in results]
    reads: dict[int, Read] = {}
    if kind in RECOMPUTED and (node := result._storage.node) is not None:
        inputs = [_read(x, tapes) for x in operands]
        reads.update(enumerate(inputs))
        _give_recipe(versions[0], result, kind, attr, dtypes, inputs)
        versions[0].node = ref(node)
    for x, version in zip(results, versions):
        track(x, version)
    _add_steps(kind, rule, attr, dtypes, operands, versions, tapes, reads, result)


def write(target: Handle, value: Any, carry_out: Callable[[], None]) -> None:
    """A write ends the version of a storage, and starts another."""
    storage = target._storage
    if KIND[target._dtype] not in "fc":
        carry_out()
        return
    if storage.is_shared():
        raise TypeError(
            "assignment: a gradient is being taken through this value, and it would be lost in memory that another "
            "library shares. Write into an array of your own, such as xp.asarray(x, copy=True)."
        )
    _catch_up([value, target])
    is_whole = target._strides is None
    tapes = _tapes_of([value] if is_whole else [value, target])
    old = storage.version and storage.version.variable
    shape = target._shape if is_whole else storage.shape if old is None else old.shape
    new = Version(Variable(shape, storage.dtype), tapes)
    dtypes = (target._dtype,)
    if is_whole and tapes:
        if storage.node is not None:
            _give_recipe(new, target, APPLY, CAST, dtypes, [_read(value, tapes)])
        _add_steps(APPLY, rules.of_op(CAST), CAST, dtypes, (value,), [new], tapes, {})
    elif tapes:
        _add_steps(
            WRITE,
            rules.of_op(CAST),
            (geometry_of(target, new.variable), old),
            dtypes,
            (value,),
            [new],
            tapes,
            {},
        )
    previous = storage.version
    if previous is not None and previous.array is not None:
        # Unless a step needs them, the old values must die now, or the write would copy them.
        previous = Version(previous.variable, previous.tapes)
    storage.version = previous
    carry_out()
    storage.version = None
    track(target, new)


Hooks.note, Hooks.write = note, write
connect(note=note)
