"""A function of our arrays as one node of PyTorch's autograd."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from .._autodiff import trees
from .._autodiff.backward import gradients
from .._autodiff.tape import Tape, track
from .._autodiff.values import Variable, Version, geometry_of
from .._autodiff.views import zeros_beside
from .._backends.devices import moving
from .._backends.settings import settings
from .._calls import operands
from .._core import LOCK, State, Storage
from .._runtime import record
from .._runtime.handle import Array, Default, from_data
from .._standard.manipulation import broadcast_view
from .torch_memory import TensorMemory

Tensor = torch.Tensor
# Smaller values stay on the tape: handing one to autograd and back takes longer than a kernel on this much.
_SAVED_FROM_BYTES = 1 << 16


class Call:
    """A function with its arguments, as a function from the arrays of its tensors to a list of arrays."""

    def __init__(self, f: Callable[..., Any], outline: Any, leaves: Sequence[Any]) -> None:
        """Among the leaves, the class `Tensor` stands for each tensor."""
        self.f, self.outline, self.leaves = f, outline, leaves
        self.result_outline: Any = None
        self.results: list[Any] = []

    def __call__(self, arrays: list[Array]) -> list[Array]:
        remaining = iter(arrays)
        leaves = [next(remaining) if each is Tensor else each for each in self.leaves]
        args, kwargs = (leaves, {}) if self.outline is None else trees.rebuilt(self.outline, iter(leaves))
        results: list[Any] = []
        self.result_outline = trees.flatten(
            _staying_with(arrays[0], partial(self.f, *args, **kwargs)), results
        )
        if any(isinstance(each, Tensor) for each in results):
            raise TypeError(
                "torch.function: the function returned a tensor. It must return shadowarray arrays."
            )
        self.results = [
            Tensor if isinstance(each, Array | np.ndarray | np.generic) else each for each in results
        ]
        backend = arrays[0]._storage.backend
        return [
            operands.as_array(x, "torch.function", backend)
            for x, each in zip(results, self.results)
            if each is Tensor
        ]

    def returned(self, tensors: Sequence[Tensor]) -> Any:
        remaining = iter(tensors)
        return trees.rebuilt(
            self.result_outline, iter([next(remaining) if x is Tensor else x for x in self.results])
        )


def _staying_with(x: Array, call: Callable[[], Any]) -> Any:
    """Beside a GPU's tensors, new arrays of `shadowarray.numpy` stay there, where a CUDA graph can capture them."""
    if x._storage.backend.shares_host_memory or State.creates_on_cpu:
        return call()
    try:
        State.home = None
        return moving(call, moves=False)
    finally:
        settings.on_change()


class Run:
    """One run of a function on tensors, and what its backward pass needs beside the saved ones.

    Attributes
    ----------
    versions
        What each saved tensor is on the tape: the inputs, and then the large values that cannot be computed again.
    places
        The variable and geometry of each result, or None if no gradient flows through it.
    """

    def __init__(self, wanted: Sequence[bool], earlier: Run | None = None) -> None:
        """With `earlier`, this runs its backward pass, and the first tensors are its saved ones."""
        self.wanted = wanted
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
            kept = [
                each for watch in self.tape.kept if (each := watch()) is not None and each.array is not None
            ]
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
        results = f(arrays)
        for x in results:
            version = x._storage.version
            is_followed = version is not None and tape.number in version.tapes and 0 not in x._shape
            self.places.append((version.variable, geometry_of(x, version.variable)) if is_followed else None)
        return results

    def pull_back(self, saved: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array]:
        """The gradient of each wanted input."""
        given = {version.variable: x for version, x in zip(self.versions, saved)}
        seeds = [
            (place[0], place[1], g) for place, g in zip(self.places, cotangents) if place and g is not None
        ]
        wanted = [version.variable for version, is_wanted in zip(self.versions, self.wanted) if is_wanted]
        inputs = [given[variable] for variable in wanted]
        found = gradients(self.tape.steps.copy(), seeds, wanted, given)
        return [
            broadcast_view(zeros_beside(x, ()), x._shape) if g is None else g for x, g in zip(inputs, found)
        ]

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


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Run, f: Callable[[list[Array]], list[Array]], *tensors: Tensor) -> Any:
        results, kept = run.forward(f, tensors)
        if any(run.wanted):
            ctx.run = run
            ctx.save_for_backward(*tensors, *kept)
            ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        run, saved = ctx.run, ctx.saved_tensors
        if torch.is_grad_enabled():
            found = iter(_followed_backward(run, saved, cotangents))
        else:
            found = iter(run.backward(saved, cotangents, fresh=False))
        return None, None, *[next(found) if is_wanted else None for is_wanted in run.wanted]


def _followed_backward(
    run: Run, saved: Sequence[Tensor], cotangents: Sequence[Tensor | None]
) -> Sequence[Tensor]:
    """The backward pass as a node of its own, on a tape that goes on from the forward one."""
    present = [g for g in cotangents if g is not None]
    kept = [False] * (len(saved) - len(run.wanted))
    later = Run([*run.wanted, *kept, *[g.requires_grad for g in present]], run)

    def pull_back(arrays: list[Array]) -> list[Array]:
        remaining = iter(arrays[len(saved) :])
        return run.pull_back(
            arrays[: len(saved)], [None if g is None else next(remaining) for g in cotangents]
        )

    # Two threads must not have one tape open.
    with LOCK:
        found: Sequence[Tensor] = _Node.apply(later, pull_back, *saved, *present)  # type: ignore[no-untyped-call]
    return found


def run_eagerly(f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    leaves: list[Any] = []
    if not kwargs and all(isinstance(each, Tensor) for each in args):
        outline, leaves = None, list(args)
    else:
        outline = trees.flatten((args, kwargs), leaves)
    tensors = [each for each in leaves if isinstance(each, Tensor)]
    if not tensors:
        return f(*args, **kwargs)
    call = Call(f, outline, [Tensor if isinstance(each, Tensor) else each for each in leaves])
    return call.returned(apply(call, tensors))


def apply(call: Call, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    wanted = [each.requires_grad for each in tensors] if torch.is_grad_enabled() else ()
    results: Sequence[Tensor] = _Node.apply(Run(wanted), call, *tensors)  # type: ignore[no-untyped-call]
    return results
