"""A function of our arrays under `torch.vmap` and the transforms of `torch.func`.

The function runs once for each sample of a batch. Each run gives a ticket beside its results, which the transforms
batch like any tensor, and by which a backward pass finds its sample's run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import torch
from torch._C import _functorch

from .._core import LOCK
from .._runtime.handle import Array
from .torch_runs import Run

Tensor = torch.Tensor
are_active = torch._C._are_functorch_transforms_active
# PyTorch's older batches, which `is_grads_batched` and `vectorize=True` make of cotangents, have so many levels.
_OLD_LEVELS = 64


def refuse_forward_mode(ctx: Any, *tangents: Any) -> NoReturn:
    raise NotImplementedError(
        "torch.function: forward-mode differentiation is not supported. Use torch.func.vjp or jacrev."
    )


def _needs_gradient(x: Tensor) -> bool:
    """At any level of the transforms."""
    while not x.requires_grad and _functorch.is_functorch_wrapped_tensor(x):
        x = _functorch.get_unwrapped(x)
    return x.requires_grad and torch.is_grad_enabled()


class _Stage:
    """The runs of one call. `begin` makes one, and its function, from the ticket of the stage before."""

    def __init__(self, begin: Callable[[Tensor], tuple[Run, Callable[[list[Array]], list[Array]]]]) -> None:
        self.begin = begin
        self.runs: list[Run] = []


class _Sample(torch.autograd.Function):
    @staticmethod
    def forward(stage: _Stage, ticket: Tensor, *tensors: Tensor) -> Any:
        run, f = stage.begin(ticket)
        # Two threads must not have one tape open.
        with LOCK:
            results, _ = run.forward(f, tensors, saves=False)
            stage.runs.append(run)
            return torch.tensor(len(stage.runs) - 1, device="cpu"), *results

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.stage = inputs[0]
        ctx.save_for_backward(output[0], *inputs[2:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, _: Any, *cotangents: Tensor | None) -> Any:
        if has_old_batch(cotangents):
            return over_old_batch(partial(_Sample.backward, ctx, None), cotangents)
        ticket, *saved = ctx.saved_tensors
        runs = ctx.stage.runs
        found = iter(pulled_back(runs, ticket, saved, cotangents))
        return None, None, *[next(found) if is_wanted else None for is_wanted in runs[0].wanted]

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], stage: _Stage, *tensors: Tensor) -> Any:
        if not info.batch_size:
            raise ValueError("torch.function: under vmap, the batch must have at least one sample.")
        columns = [
            [x] * info.batch_size if axis is None else x.unbind(axis) for x, axis in zip(tensors, axes[1:])
        ]
        results = tuple(map(torch.stack, zip(*[_applied(stage, *sample) for sample in zip(*columns)])))
        return results, (0,) * len(results)

    jvp = staticmethod(refuse_forward_mode)


_applied: Callable[..., Sequence[Tensor]] = _Sample.apply


def apply(f: Callable[[list[Array]], list[Array]], tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    wanted = list(map(_needs_gradient, tensors))
    return _applied(_Stage(lambda _: (Run(wanted), f)), torch.tensor(0, device="cpu"), *tensors)[1:]


def pulled_back(
    runs: Sequence[Run], ticket: Tensor, saved: Sequence[Tensor], cotangents: Sequence[Tensor | None]
) -> Sequence[Tensor]:
    """The gradients of the wanted inputs, from a backward pass that can itself be followed."""
    wanted = [None if g is None else _needs_gradient(g) for g in cotangents]
    stage = _Stage(lambda number: runs[int(number)].followed(wanted))
    return _applied(stage, ticket, *saved, *[g for g in cotangents if g is not None])[1:]


def has_old_batch(cotangents: Sequence[Tensor | None]) -> bool:
    return any(g is not None and _functorch.is_legacy_batchedtensor(g) for g in cotangents)


def over_old_batch(
    backward: Callable[..., Sequence[Tensor | None]], cotangents: Sequence[Tensor | None]
) -> tuple[Tensor | None, ...]:
    """A backward pass for each sample. Asked for a level that it lacks, a tensor is repeated as often as it is told."""
    batch = next(g for g in cotangents if g is not None and has_old_batch([g]))
    sizes = ((level, len(torch._remove_batch_dim(batch, level, 0, 0))) for level in range(_OLD_LEVELS))
    level, size = max(sizes, key=lambda pair: pair[1])
    columns = [[None] * size if g is None else torch._remove_batch_dim(g, level, size, 0) for g in cotangents]
    samples = [backward(*[column[at] for column in columns]) for at in range(size)]
    return tuple(
        None if each[0] is None else torch._add_batch_dim(torch.stack(each), 0, level)
        for each in zip(*samples)
    )
