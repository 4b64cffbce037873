"""A decorated function inside a graph of `torch.compile`: one opaque operator forward, and one backward."""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from types import SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from .._autodiff.repeats import record_of
from .._controls.profiles import profile
from .._ir import dtypes
from .._ir.dtypes import KIND, Shape
from .._runtime import record
from .._runtime.handle import Array
from .._standard import creation
from .._standard.manipulation import broadcast_view
from . import torch_transforms
from .torch_autograd import Call, apply
from .torch_runs import Run
from .torch_shapes import Outcome, predict

Tensor = torch.Tensor
# `is_fake` takes as long as several operations.
_REAL = (Tensor, torch.nn.Parameter)


class AnInteger:
    """Among a site's leaves, it stands for an integer, as `Tensor` does for a tensor."""


class _Site:
    """A call in a graph, but for its tensors and integers, which may change."""

    def __init__(self, f: Callable[..., Any], outline: Any, leaves: Sequence[Any]) -> None:
        self.f, self.outline, self.leaves = f, outline, leaves
        self.outcome_of = lru_cache(maxsize=256)(self._outcome_of)

    def call(self, integers: Sequence[int]) -> Call:
        remaining = iter(integers)
        return Call(
            self.f, self.outline, [next(remaining) if each is AnInteger else each for each in self.leaves]
        )

    def _outcome_of(self, kinds: tuple[Any, ...], sizes: tuple[int, ...]) -> Outcome:
        remaining = iter(sizes)
        arrays = [_stand_in(tuple(itertools.islice(remaining, ndim)), *others) for ndim, *others in kinds]
        call = self.call(list(remaining))
        with profile() as work:
            results = call(arrays)
        if any(each is not Tensor and each is not None for each in call.results):
            raise TypeError(
                "torch.function: under torch.compile, the function may return only arrays and None."
            )
        described = ",".join(f"{x._dtype}:{x.ndim}" for x in results)
        form = call.result_outline, tuple([each is Tensor for each in call.results])
        all_sizes = tuple([size for x in results for size in x._shape])
        return Outcome((described, form), all_sizes, work.kernels + work.fallbacks == 0)


_SITES: dict[str, _Site] = {}
# For each site, the outline of its results and which are tensors. The compiler would read a dict only once.
FORMS = SimpleNamespace()


def _stand_in(shape: Shape, name: str, device: str) -> Array:
    """Zeros are valid positions. Floats are positive, and as matrices they have full rank."""
    dtype = dtypes.named(name)
    if dtype is None:
        raise TypeError(f"torch.function: tensors of dtype {name} are not supported.")
    place = None if device in ("cpu", "meta") else device
    if KIND[dtype] in "fc" and len(shape) > 1:
        x = record.cast(
            broadcast_view(creation.eye(*shape[-2:], dtype=dtype, device=place) * 0.5 + 0.25, shape), dtype
        )
    else:
        x = creation.full(shape, 0 if KIND[dtype] in "iu" else 0.5, dtype=dtype, device=place)
    x._writable = False
    return x


def add_site(f: Callable[..., Any], outline: Any, leaves: Sequence[Any]) -> str:
    # A graph that can be saved must not find another process's function. The compiler's cache needs a steady key.
    is_for_keeps = torch.compiler.is_exporting() or get_proxy_mode() is not None
    key = f"call_{uuid.uuid4().hex if is_for_keeps else len(_SITES)}"
    _SITES[key] = _Site(f, outline, leaves)
    return key


def _predicted(key: str, tensors: Sequence[Tensor], integers: Sequence[Any]) -> tuple[str, list[Any]]:
    site = _SITES[key]
    kinds = tuple([(x.ndim, str(x.dtype).removeprefix("torch."), str(x.device)) for x in tensors])
    sizes: list[Any] = [*[size for x in tensors for size in x.shape], *integers]
    hints = [size if type(size) is int else size.node.hint for size in sizes]
    if None in hints:
        raise TypeError("torch.function: under torch.compile, no size of an argument may depend on values.")
    remaining = iter(hints)
    elements = sum(math.prod(itertools.islice(remaining, x.ndim)) for x in tensors)
    # The modes that make tensors fake belong to this thread.
    with ThreadPoolExecutor(1) as pool:

        def tried(others: tuple[int, ...]) -> Outcome | None:
            trial = pool.submit(site.outcome_of, kinds, others)
            return None if trial.exception() else trial.result()

        usual = pool.submit(site.outcome_of, kinds, tuple(hints)).result()
        described, form = usual.kinds
        setattr(FORMS, key, form)
        return described, predict(sizes, hints, elements, tried, usual)


def _kinds(described: str, sizes: Sequence[Any]) -> list[tuple[torch.dtype, tuple[Any, ...]]]:
    remaining, pairs = iter(sizes), [each.split(":") for each in described.split(",") if each]
    return [(getattr(torch, name), tuple(itertools.islice(remaining, int(ndim)))) for name, ndim in pairs]


class _Ticket(np.ndarray[Any, Any]):
    """The memory of a tensor that the graph saves for the backward pass, which so keeps the run alive."""

    run: Run


_TICKETS: WeakValueDictionary[int, _Ticket] = WeakValueDictionary()
_TICKET_NUMBERS = itertools.count()


@torch.library.custom_op("shadowarray::forward", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,))
def _forward(
    key: str, tensors: list[Tensor], integers: list[int], wanted: list[bool], described: str, sizes: list[int]
) -> list[Tensor]:
    if key not in _SITES:
        raise RuntimeError(
            "torch.function: this graph calls a Python function of the process that exported it, which was not "
            "saved with it. Export the model again in this process."
        )
    run = Run(wanted, None, record_of(_SITES[key].f))
    results, _ = run.forward(_SITES[key].call(integers), tensors, saves=False)
    found, expected = [(x.dtype, tuple(x.shape)) for x in results], _kinds(described, sizes)
    if found != expected:
        raise RuntimeError(
            f"torch.function: {_SITES[key].f} gave {found}, where torch.compile was told {expected}. Its "
            "shapes must not depend on values. If they depend on sizes in an unusual way, pass dynamic=False."
        )
    ticket, number = _Ticket((1,), np.int64), next(_TICKET_NUMBERS)
    ticket[0], ticket.run, _TICKETS[number] = number, run, ticket
    return [*results, torch.from_numpy(ticket)]


@_forward.register_fake
def _(
    key: str, tensors: list[Tensor], integers: Any, wanted: Any, described: str, sizes: Any
) -> list[Tensor]:
    results = [tensors[0].new_empty(shape, dtype=dtype) for dtype, shape in _kinds(described, sizes)]
    return [*results, torch.empty(1, dtype=torch.int64, device="cpu")]


@torch.library.custom_op("shadowarray::backward", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,))
def _backward(
    ticket: Tensor, tensors: list[Tensor], wanted: list[bool], cotangents: list[Tensor]
) -> list[Tensor]:
    original = _TICKETS.get(int(ticket))
    if original is None:
        raise RuntimeError(
            "torch.function: a hook has replaced the tensors that torch.compile saved, and the tape went with them. "
            "Call the function outside the compiled code, or without the hook."
        )
    return original.run.backward(tensors, cotangents, fresh=True)


@_backward.register_fake
def _(ticket: Tensor, tensors: list[Tensor], wanted: list[bool], cotangents: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x, is_wanted in zip(tensors, wanted) if is_wanted]


class _Operators(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, key: str, facts: Any, *tensors: Tensor) -> Any:
        integers, ctx.wanted, described, sizes = facts
        *results, ticket = _forward(key, list(tensors), integers, ctx.wanted, described, sizes)
        ctx.save_for_backward(ticket, *tensors)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> Any:
        ticket, *tensors = ctx.saved_tensors
        found = iter(_backward(ticket, tensors, ctx.wanted, list(cotangents)))
        return None, None, *[next(found) if is_wanted else None for is_wanted in ctx.wanted]


def are_shapes_or_traced(tensors: Sequence[Tensor]) -> bool:
    return get_proxy_mode() is not None or any(
        x.is_meta or (type(x) not in _REAL and is_fake(x)) for x in tensors
    )


def in_graph(key: str, tensors: list[Tensor], integers: list[int]) -> tuple[Tensor, ...]:
    """What the first stage of `torch.compile` puts in its graph. Later ones trace it, or else run it."""
    if torch_transforms.are_active() and (get_proxy_mode() is not None or any(map(is_fake, tensors))):
        raise NotImplementedError(
            "torch.function: vmap and torch.func cannot be compiled or traced through it. Use them in eager mode."
        )
    if not are_shapes_or_traced(tensors):
        return tuple(apply(_SITES[key].call(integers), tensors))
    wanted = [x.requires_grad and torch.is_grad_enabled() for x in tensors]
    facts = list(integers), wanted, *_predicted(key, tensors, integers)
    results: tuple[Tensor, ...] = _Operators.apply(key, facts, *tensors)  # type: ignore[no-untyped-call]
    return results
