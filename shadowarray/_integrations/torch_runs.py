"""One run of a function of our arrays on tensors, and its backward pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._autodiff.backward import gradients
from .._autodiff.repeats import Record, Repeat
from .._autodiff.tape import Tape, track
from .._autodiff.values import Variable, Version, geometry_of
from .._autodiff.views import zeros_beside
from .._core import Storage
from .._runtime import record
from .._runtime.handle import Array, Default, from_data
from .._standard.manipulation import broadcast_view
from .torch_memory import TensorMemory

Tensor = torch.Tensor
# Smaller values stay on the tape: handing one to autograd and back takes longer than a kernel on this much.
_SAVED_FROM_BYTES = 1 << 16


class Run:
    """One run of a function on tensors, and what its backward pass needs beside the saved ones.

    Attributes
    ----------
    versions
        What each saved tensor is on the tape: the inputs, and then the large values that cannot be computed again.
    places
        The variable and geometry of each result, or None if no gradient flows through it.
    repeat
        It stands for the tape and the places, if the run was like an earlier one of the function with this `record`.
    """

    def __init__(
        self, wanted: Sequence[bool], earlier: Run | None = None, record: Record | None = None
    ) -> None:
        """With `earlier`, this runs its backward pass, and the first tensors are its saved ones."""
        self.wanted, self.record = wanted, record
        self.repeat: Repeat | None = None
        self.tape: Tape = Tape(None if earlier is None else earlier.tape)
        self.versions: list[Version] = [] if earlier is None else earlier.versions.copy()
        self.places: list[Any] = []

    def forward(
        self, f: Callable[[list[Array]], list[Array]], tensors: Sequence[Tensor], saves: bool = True
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The results, and what to save after the inputs. Without `saves`, all of that stays on the tape."""
        with TensorMemory() as memory:
            if not any(self.wanted):
                return memory.as_tensors(f(list(map(memory.whole, tensors)))), []
            try:
                results = self.tape.follow(self._on_tape, f, list(map(memory.whole, tensors)))
            finally:
                for version in self.versions:
                    version.array = None
            if self.repeat is not None:
                kept = self.repeat.kept
            else:
                kept = [each for watch in self.tape.kept if (each := watch()) and each.array is not None]
            large = [each for each in kept if each.tapes and _take_over(each) >= _SAVED_FROM_BYTES and saves]
            count, self.versions = len(results), self.versions + large
            for each in large:
                assert each.array is not None
                results.append(each.array)
                each.array = None
            # A constant that is made from the inputs is computed now, and any other stays pending.
            others: list[Storage] = [
                each.array._storage for each in kept if each.tapes and each.array is not None
            ]
            if not all(each.tapes for each in kept):
                ours = {id(x._storage) for x in results}
                others += [storage for storage in memory.waiting() if id(storage) not in ours]
            found = memory.as_tensors(results, others)
            return found[:count], found[count:]

    def _on_tape(self, f: Callable[[list[Array]], list[Array]], arrays: list[Array]) -> list[Array]:
        tape, versions = self.tape, self.versions
        for x, version in zip(arrays, versions):
            version.array = x
            track(x, version)
        for x, is_wanted in list(zip(arrays, self.wanted))[len(versions) :]:
            versions.append(tape.watch(x, x) if is_wanted else Version(Variable(x._shape, x._dtype), (), x))
        tape.constants = {x._storage: each for x, each in zip(arrays, versions) if not each.tapes}
        if self.record is not None:
            self.record.start(tape, arrays)
        results = f(arrays)
        self.repeat = None if self.record is None else self.record.finish(tape, versions, results)
        for x in () if self.repeat else results:
            version = x._storage.version
            is_followed = version is not None and tape.number in version.tapes and 0 not in x._shape
            self.places.append((version.variable, geometry_of(x, version.variable)) if is_followed else None)
        return results

    def pull_back(self, saved: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array]:
        """The gradient of each wanted input."""
        given = {version.variable: x for version, x in zip(self.versions, saved)}
        wanted = [version.variable for version, is_wanted in zip(self.versions, self.wanted) if is_wanted]
        inputs = [given[variable] for variable in wanted]
        if self.repeat is not None:
            found = self.repeat.gradients(cotangents, given)
        else:
            reached = zip(self.places, cotangents)
            seeds = [(place[0], place[1], g) for place, g in reached if place and g is not None]
            found = gradients(self.tape.steps.copy(), seeds, wanted, given)
        return [
            broadcast_view(zeros_beside(x, ()), x._shape) if g is None else g for x, g in zip(inputs, found)
        ]

    def followed(self, wanted: Sequence[bool | None]) -> tuple[Run, Callable[[list[Array]], list[Array]]]:
        """The backward pass as a run of its own, on a tape that goes on from this one, and its function.

        That takes the saved tensors and the cotangents. `wanted` is None for each cotangent that is missing.
        """
        count = len(self.versions)

        def pull_back(arrays: list[Array]) -> list[Array]:
            remaining = iter(arrays[count:])
            return self.pull_back(
                arrays[:count], [None if each is None else next(remaining) for each in wanted]
            )

        kept = [False] * (count - len(self.wanted))
        return Run([*self.wanted, *kept, *[each for each in wanted if each is not None]], self), pull_back

    def with_tape(self, saved: Sequence[Tensor]) -> Run:
        """The same run, made again from its repeat, for a backward pass that is to be followed."""
        repeat, count, run = self.repeat, len(self.wanted), Run(self.wanted)
        assert repeat is not None
        with TensorMemory() as memory:
            kept = repeat.leaves({each.variable: memory.whole(x) for each, x in zip(self.versions, saved)})[
                count:
            ]

        def again(arrays: list[Array]) -> list[Array]:
            return [
                zeros_beside(arrays[0], ()) if x is None else x for x in repeat.structure.again(arrays + kept)
            ]

        run.forward(again, saved[:count], saves=False)
        return run

    def backward(
        self, saved: Sequence[Tensor], cotangents: Sequence[Tensor | None], *, fresh: bool
    ) -> list[Tensor]:
        with TensorMemory() as memory:
            found = self.pull_back(
                list(map(memory.whole, saved)),
                [None if g is None else memory.array(g) for g in cotangents],
            )
            return memory.as_tensors(found) if fresh else memory.as_gradients(found)


def _take_over(version: Version) -> int:
    """Spare a kept value its pending copy, if nothing else has the memory any more. This gives its bytes."""
    x = version.array
    assert x is not None
    load = record.load_under_copy(x._storage)
    if load is not None and load.storage is None:
        version.array = from_data(Default.cls, x._storage.backend, load.data, x._shape, x._dtype)
    return x.size * x._dtype.itemsize
