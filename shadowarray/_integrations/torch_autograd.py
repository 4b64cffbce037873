"""A function of our arrays as one node of PyTorch's autograd."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from .._autodiff import trees
from .._autodiff.repeats import record_of
from .._backends.devices import moving
from .._backends.settings import settings
from .._calls import operands
from .._core import State
from .._runtime.handle import Array
from . import torch_transforms
from .torch_runs import Run

Tensor = torch.Tensor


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
        if torch_transforms.has_old_batch(cotangents):
            return torch_transforms.over_old_batch(partial(_Node.backward, ctx), cotangents)
        run, saved = ctx.run, ctx.saved_tensors
        if torch.is_grad_enabled() or torch_transforms.are_active():
            tape, inputs = (
                (run, saved) if run.repeat is None else (run.with_tape(saved), saved[: len(run.wanted)])
            )
            found = iter(
                torch_transforms.pulled_back([tape], torch.tensor(0, device="cpu"), inputs, cotangents)
            )
        else:
            found = iter(run.backward(saved, cotangents, fresh=False))
        return None, None, *[next(found) if is_wanted else None for is_wanted in run.wanted]

    jvp = staticmethod(torch_transforms.refuse_forward_mode)


def run_eagerly(f: Callable[..., Any], outline: Any, leaves: Sequence[Any], tensors: Sequence[Tensor]) -> Any:
    call = Call(f, outline, [Tensor if isinstance(each, Tensor) else each for each in leaves])
    return call.returned(apply(call, tensors))


def apply(call: Call, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if torch_transforms.are_active():
        return torch_transforms.apply(call, tensors)
    wanted = [each.requires_grad for each in tensors] if torch.is_grad_enabled() else ()
    results: Sequence[Tensor] = _Node.apply(Run(wanted, None, record_of(call.f)), call, *tensors)  # type: ignore[no-untyped-call]
    return results
