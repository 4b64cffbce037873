"""Random programs with views and writes have PyTorch's gradients.

PyTorch refuses a write to what it has saved, so its side gives every operation copies of its operands.
"""

import math
import random

import pytest
import torch
from array_api_compat import torch as torch_namespace

import shadowarray as xp
import shadowarray.numpy as snp
from tests.autodiff.support import assert_agrees, values

SHAPES = [(4, 6), (6,), (2, 4, 6)]


def _random_key(rng, shape):
    def part(size):
        start, step = rng.randrange(size), rng.choice([1, 1, 2])
        return rng.choice([slice(None), slice(start, rng.randint(start + 1, size), step), start])

    return (*map(part, shape), ...)


def _key_for(rng, shape, wanted):
    """Slices of a shape that give one which broadcasts to `wanted`."""
    extra = max(len(shape) - len(wanted), 0)
    lengths = [length if length <= size else 1 for size, length in zip(shape[::-1], wanted[::-1])][::-1]
    starts = [rng.randint(0, size - length) for size, length in zip(shape[extra:], lengths)]
    return (*map(rng.randrange, shape[:extra]), *[slice(a, a + n) for a, n in zip(starts, lengths)], ...)


def run_program(seed, ns, arrays, length=14, kinds=13):
    """The same statements for any namespace. It gives every array that it has named. Kinds from 8 on write."""
    rng, is_torch = random.Random(seed), isinstance(arrays[0], torch.Tensor)
    own = (lambda x: x.clone(memory_format=torch.contiguous_format)) if is_torch else (lambda x: x)
    copy = own if is_torch else lambda x: ns.asarray(x).copy()
    named = [copy(x) if is_torch else x for x in arrays]

    def operand(shape):
        other = rng.choice(named)
        return own(other[_key_for(rng, other.shape, shape)])

    for _ in range(length):
        x, kind = rng.choice(named), rng.randrange(kinds)
        axis = rng.randrange(x.ndim) if x.ndim else None
        if kind == 0:
            named.append(x[_random_key(rng, x.shape)])
        elif kind == 1:
            named.append(ns.permute_dims(x, tuple(rng.sample(range(x.ndim), x.ndim))))
        elif kind == 2:
            named.append(ns.reshape(copy(x), (-1, 2) if math.prod(x.shape) % 2 == 0 else (-1,)))
        elif kind == 3:
            named.append(copy(getattr(ns, rng.choice(["sin", "tanh", "atan"]))(own(x))))
        elif kind == 4:
            named.append(copy(own(x) * operand(x.shape) + 0.5))
        elif kind == 5:
            named.append(copy(ns.where(own(x) > 0.123, ns.cos(own(x)), operand(x.shape))))
        elif kind == 6 and x.ndim:
            named.append(
                copy(getattr(ns, rng.choice(["sum", "mean", "max"]))(own(x), axis=axis, keepdims=True))
            )
        elif kind == 7 and x.ndim:
            named.append(copy(ns.concat([own(x), ns.flip(own(x), axis=axis)], axis=axis)))
        elif kind == 8:
            target = x[_random_key(rng, x.shape)]
            target[...] = operand(target.shape) if rng.random() < 0.8 else 0.75
        elif kind == 9:
            target = x[_random_key(rng, x.shape)]
            target += ns.sin(operand(target.shape))
        elif kind == 10:
            factor = ns.tanh(operand(x.shape))
            x.copy_(own(x) * factor) if is_torch else x.__imul__(factor)
        elif kind == 11 and x.ndim:
            rows = rng.sample(range(x.shape[0]), rng.randint(1, x.shape[0]))
            x[rows] = own(x[rows[::-1]]) * 0.5
        elif kind == 12 and x.ndim:
            x[own(x) < -0.321] = -0.25
        if rng.random() < 0.1 and not is_torch:
            xp.evaluate(x)
    return named


def _check(seed, namespace=xp, **options):
    def ours(_, *arrays):
        return run_program(seed, namespace, [namespace.asarray(x) for x in arrays])

    def theirs(*tensors):
        return run_program(seed, torch_namespace, tensors)

    assert_agrees(
        ours, *[values(*shape, seed=seed) for shape in SHAPES], theirs=theirs, tolerance=1e-10, **options
    )


@pytest.mark.parametrize("seed", range(40))
def test_to_second_order(seed):
    _check(seed, order=2)


@pytest.mark.parametrize("seed", range(40, 60))
def test_in_the_drop_in(seed):
    _check(seed, snp)


@pytest.mark.parametrize("seed", range(60, 66))
def test_when_fused(seed, fusing_device):
    _check(seed)
