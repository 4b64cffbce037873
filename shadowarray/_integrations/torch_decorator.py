"""`shadowarray.torch.function`. `torch.compile` traces this module, and no other of ours but `trees`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any
from weakref import WeakValueDictionary

import torch

from .._autodiff import trees
from . import torch_graph
from .imports import after_import
from .torch_autograd import run_eagerly

# By name, since the compiler would take two closures of one code for the same function.
_DECORATED: WeakValueDictionary[str, Any] = WeakValueDictionary()
_NUMBERS = itertools.count()


def _site(name: str, outline: Any, *leaves: Any) -> str:
    return torch_graph.add_site(_DECORATED[name].__wrapped__, outline, leaves)


def _in_graph(key: str, tensors: list[torch.Tensor], integers: list[int]) -> Sequence[torch.Tensor]:
    return torch_graph.in_graph(key, tensors, integers)


def _tell_compiler() -> None:
    torch.compiler.assume_constant_result(_site)  # type: ignore[no-untyped-call]
    torch.compiler.allow_in_graph(_in_graph)  # type: ignore[no-untyped-call]


def _traced(f: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    leaves: list[Any] = []
    outline = trees.flatten((args, kwargs), leaves)
    tensors, integers = [], []
    fixed: list[Any] = []
    for each in leaves:
        if isinstance(each, torch.Tensor):
            tensors.append(each)
            fixed.append(torch.Tensor)
        elif isinstance(each, int) and not isinstance(each, bool):
            integers.append(each)
            fixed.append(torch_graph.AnInteger)
        elif isinstance(each, float):
            fixed.append(torch.fx.experimental.symbolic_shapes.guard_scalar(each))
        else:
            if callable(each):
                id(each)  # This makes the compiler check which object it is, and not only its code.
            fixed.append(each)
    if not tensors:
        return f(*args, **kwargs)
    key = _site(name, outline, *fixed)
    results = iter(_in_graph(key, tensors, integers))
    result_outline, are_tensors = getattr(torch_graph.FORMS, key)
    return trees.rebuilt(result_outline, iter([next(results) if each else None for each in are_tensors]))


def _called(f: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    outline, leaves = None, [*args]
    tensors = [each for each in args if isinstance(each, torch.Tensor)]
    if kwargs or len(tensors) < len(args):
        leaves.clear()
        outline = trees.flatten((args, kwargs), leaves)
        tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
    if not tensors:
        return f(*args, **kwargs)
    if torch._C._is_tracing():
        raise NotImplementedError(
            "torch.function: torch.jit.trace cannot follow a Python function. Use torch.compile or torch.export."
        )
    if torch_graph.are_shapes_or_traced(tensors):
        return _traced(f, name, args, kwargs)
    return run_eagerly(f, outline, leaves, tensors)


def function(f: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function of our arrays into a differentiable function of tensors.

    Each tensor among the arguments, in any tuples, lists and dicts, arrives as a read-only array on its memory, and
    each array that `f` returns becomes a tensor. Other arguments are passed on. Called with no tensor, it is `f`.

    Examples
    --------
    >>> import torch
    >>> softplus = xp.torch.function(lambda x: xp.log1p(xp.exp(x)))
    >>> t = torch.zeros(2, requires_grad=True)
    >>> softplus(t).sum().backward()
    >>> t.grad
    tensor([0.5000, 0.5000])
    """
    if not callable(f):
        raise TypeError(f"torch.function: expected a function to decorate, got {type(f).__name__}.")
    name = str(next(_NUMBERS))

    def decorated(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return _traced(f, name, args, kwargs)
        return _called(f, name, args, kwargs)

    # `torch.compile` limits how often it compiles one code object.
    decorated.__code__ = decorated.__code__.replace(co_name=getattr(f, "__name__", "decorated"))
    _DECORATED[name] = decorated
    return wraps(f, updated=())(decorated)


after_import("torch._dynamo", _tell_compiler)
