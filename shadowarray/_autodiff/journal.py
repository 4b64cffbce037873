"""The operations of a run, in a form that costs little to write and tells whether an earlier run was the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import Storage
from .._runtime.handle import Array
from .values import Variable, Version, copy_of_view, whole_of

# A longer run goes on the tape, which cuts it into stretches.
MOST_OPERATIONS = 48
_ndarray = np.ndarray
_NO_VARIABLE = Variable((), np.dtype(float))


class Journal:
    """It holds a run's operations back from the tape, until one comes that it cannot hold, or a write.

    Attributes
    ----------
    wholes, numbers
        An array that fills each storage met: the inputs, and then constants and results as they came.
    lines
        For each of those, a tuple that starts with its shape and dtype. A result's goes on with its kind, the identity
        of its attr, its operands' dtypes and their places. A place is a number and a geometry, or a dtype and bytes.
    held
        The arguments of `note` for each operation, with a copy for each operand that could change unnoticed.
    mark
        The version of every result, which says no more than that it is on the tape.
    """

    __slots__ = ("backend", "held", "lines", "mark", "numbers", "wholes")

    def __init__(self, tape: int, inputs: Sequence[Array]) -> None:
        self.backend = inputs[0]._storage.backend
        self.wholes = list(inputs)
        self.numbers: dict[Storage, int] = {x._storage: at for at, x in enumerate(inputs)}
        self.lines: list[tuple[Any, ...]] = [(x._shape, x._dtype) for x in inputs]
        self.held: list[tuple[Any, ...]] = []
        self.mark = Version(_NO_VARIABLE, (tape,))

    def add(self, kind: str, detail: Any, operands: Sequence[Any], result: Array) -> bool:
        """Hold an operation, unless the tape must have it."""
        storage, numbers = result._storage, self.numbers
        if len(self.held) == MOST_OPERATIONS or storage.backend is not self.backend:
            return False
        places: list[Any] = []
        steady = []
        for x in operands:
            if type(x) is _ndarray:
                x = x.copy()
                places.append((x.dtype, x.tobytes()))
            else:
                if (number := numbers.get(x._storage)) is None:
                    if x._storage.version is not None or x._storage.backend is not self.backend:
                        return False
                    x, number = copy_of_view(x), len(self.wholes)
                    self._add_constant(x)
                places.append((number, x._shape, x._strides, x._offset, x._dtype))
            steady.append(x)
        numbers[storage] = len(self.wholes)
        self.wholes.append(result)
        self.lines.append((result._shape, result._dtype, kind, id(detail[0]), tuple(detail[1]), *places))
        self.held.append((kind, detail, steady, result))
        storage.version = self.mark
        return True

    def _add_constant(self, x: Array) -> None:
        variable = Variable(x._storage.shape, x._storage.dtype)
        self.wholes.append(whole_of(x, variable))
        self.lines.append((variable.shape, variable.dtype))

    def unmark(self) -> None:
        for storage in self.numbers:
            if storage.version is self.mark:
                storage.version = None
