"""A run like an earlier one walks no tape, and has the bits that a tape gives."""

import gc
import sys
import threading

import numpy as np
import pytest
import torch

import shadowarray as xp
import shadowarray.numpy as snp
import shadowarray.torch
from shadowarray._autodiff import backward, repeats
from shadowarray._core import NATIVE, pending_count
from tests.autodiff.support import values
from tests.autodiff.test_programs import SHAPES, run_program
from tests.integrations.torch_models import gated_norm, plain_gated_norm, tensor


@pytest.fixture
def walked(monkeypatch):
    """The steps that backward passes have taken in Python."""
    steps, take = [], backward._Walk.take
    monkeypatch.setattr(backward._Walk, "take", lambda *given: (steps.append(1), take(*given)))
    repeats._RECORDS.clear()
    return steps


def by_vjp(f, arrays):
    results, pull_back = xp.vjp(f, *map(xp.asarray, arrays))
    seeds = [xp.asarray(values(*y.shape, seed=at).astype(y.dtype)) for at, y in enumerate(results)]
    return [np.asarray(each) for each in (*results, *pull_back(seeds))]


def by_torch(f, arrays):
    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    results = xp.torch.function(f)(*tensors)
    total = sum(y.sum() if at % 2 else (y * y).sum() for at, y in enumerate(results) if at % 5)
    return [each.detach().numpy() for each in (*results, *torch.autograd.grad(total, tensors))]


def bits(arrays):
    return [(each.shape, each.dtype, each.tobytes()) for each in arrays]


def check_program(seed, way, walked, ns=xp, rows=1):
    state = {}

    def f(*arrays):
        named = run_program(seed, ns, list(map(ns.asarray, arrays)), 7, 8)
        last = named[-1] * state["scale"]
        return [*named, ns.exp(last) if xp.sum(arrays[1]) > 0 else last / ns.max(ns.abs(last) + 1)]

    def step(turn):
        state["scale"] = [0.5, 0.5, 3.0, 0.5][turn]
        shapes = [(shape[0] * rows + (turn == 3), *shape[1:]) for shape in SHAPES]
        dtype = np.float32 if seed % 2 else np.float64
        arrays = [values(*shape, seed=seed).astype(dtype) for shape in shapes]
        return bits(way(f, [arrays[0], abs(arrays[1]) * (-1 if turn == 1 else 1), arrays[2]]))

    first = []
    for turn in range(4):
        repeats._RECORDS.clear()
        first.append(step(turn))
    assert [step(turn) for turn in range(4)] == first
    walked.clear()
    assert [step(turn) for turn in range(4)] == first
    return not walked


@pytest.mark.parametrize("way", [by_vjp, by_torch])
def test_random_programs_whose_shapes_scalars_and_branches_change(way, walked):
    are_kept = [check_program(seed, way, walked, snp if seed % 4 == 3 else xp) for seed in range(16)]
    # The backward pass of a slice with a step writes, and is not kept.
    assert sum(are_kept) >= (6 if NATIVE else 0)


@pytest.mark.parametrize("way", [by_vjp, by_torch])
def test_random_programs_on_large_arrays(way, walked):
    for seed in range(3):
        check_program(seed, way, walked, rows=700)


@pytest.mark.parametrize("way", [by_vjp, by_torch])
@pytest.mark.parametrize("seed", range(6))
def test_a_write_or_a_product_after_a_run_without_one(seed, way, walked):
    def f(*arrays):
        named = run_program(seed, xp, [x * 1 for x in arrays], 9, kinds)
        return [*named, named[0] @ named[1]] if kinds == 9 else named

    arrays, found = [values(*shape, seed=seed) for shape in SHAPES], {}
    for kinds in (13, 9):
        repeats._RECORDS.clear()
        found[kinds] = bits(way(f, arrays))
    for kinds in (8, 13, 9):
        assert found.setdefault(kinds, result := bits(way(f, arrays))) == result


@pytest.mark.parametrize("size", [5, 100_000])
def test_a_constant_is_read_as_it_was_in_each_run(size, walked):
    weights, theirs, x = xp.ones(size), np.ones(size), xp.full(size, 3.0)
    for step in range(1, 5):
        _, pull_back = xp.vjp(lambda x: x * x * weights * theirs, x)  # noqa: B023
        weights += 1
        theirs += 1
        assert np.all(np.asarray(pull_back(xp.ones(size))[0]) == 6 * step**2)


def test_a_repeated_pull_back_can_be_differentiated():
    x = xp.asarray([1.0, 2.0])
    for _ in range(3):
        _, pull_back = xp.vjp(lambda x: x * xp.sum(x), x)
        assert xp.grad(lambda g: xp.sum(pull_back(g)[0] ** 2))(x).tolist() == [86, 142]  # noqa: B023


@pytest.mark.parametrize("rows", [3, 9000])
def test_a_repeated_step_has_higher_derivatives(rows):
    h, w = tensor(rows, 4), tensor(2)

    def second(f):
        (g,) = torch.autograd.grad(f(h, w).sin().sum(), h, create_graph=True)
        return torch.autograd.grad((g * g).sum(), (h, w))

    for _ in range(3):
        torch.testing.assert_close(second(gated_norm), second(plain_gated_norm))


def test_a_repeated_step_walks_no_tape_and_leaves_nothing_behind(walked):
    h, w = tensor(2, 8), tensor(4)

    def steps(count):
        for _ in range(count):
            walked.clear()
            torch.autograd.grad(gated_norm(h, w).sum(), (h, w))
        gc.collect()

    steps(3)
    assert not walked or NATIVE is None
    before = len(gc.get_objects()), pending_count()
    steps(300)
    assert len(gc.get_objects()) - before[0] < 30 and pending_count() == before[1]


def test_scalars_that_never_repeat_are_soon_not_traced():
    repeats._place_for.cache_clear()
    for step in range(200):
        assert float(xp.grad(lambda x: x * (step + 0.5))(xp.asarray(1.0))) == step + 0.5  # noqa: B023
    assert repeats._place_for.cache_info().currsize <= 8


def test_a_tape_leaves_another_threads_calls_to_the_core():
    x, calls = xp.ones(4), []

    def other():
        sys.setprofile(lambda _, event, __: calls.append(event == "call"))
        x + x
        sys.setprofile(None)

    def f(y):
        thread = threading.Thread(target=other)
        thread.start()
        thread.join()
        return xp.sum(y)

    x + x
    xp.grad(f)(x)
    assert any(calls) == (NATIVE is None)
