"""`shadowarray.torch.function` in eager PyTorch."""

import gc
import runpy
import tracemalloc
import weakref
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint

import shadowarray as xp
import shadowarray.torch
from tests.integrations.torch_models import gated_norm, plain_gated_norm, tensor
from tests.support import peak_memory

function = shadowarray.torch.function


@function
def layer(x, weight, scale=2.0):
    hidden = xp.tanh(x @ weight)
    hidden[:, 0] *= scale
    return hidden / xp.sum(hidden**2, axis=1, keepdims=True), xp.max(hidden)


def plain_layer(x, weight, scale=2.0):
    hidden = torch.tanh(x @ weight)
    hidden = torch.cat([hidden[:, :1] * scale, hidden[:, 1:]], 1)
    return hidden / (hidden**2).sum(1, keepdim=True), hidden.amax()


def results_and_gradients(f, *inputs):
    results = f(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    total = sum((y.double() * tensor(*y.shape, seed=9).detach()).sum() for y in results)
    return results, torch.autograd.grad(total, [x for x in inputs if x.requires_grad])


def assert_same(ours, theirs, *inputs, **tolerances):
    torch.testing.assert_close(
        results_and_gradients(ours, *inputs), results_and_gradients(theirs, *inputs), **tolerances
    )


def test_results_and_gradients_are_pytorchs(device):
    assert_same(gated_norm, plain_gated_norm, tensor(3, 5, 40), tensor(20))
    assert_same(layer, plain_layer, tensor(6, 4), tensor(4, 3))
    assert_same(layer, plain_layer, tensor(6, 4).detach(), tensor(4, 3))


def test_large_values_go_through_autograd_to_second_order():
    def penalty(f):
        def of(x, weight):
            (slope,) = torch.autograd.grad(f(x, weight)[0].sin().sum(), x, create_graph=True)
            return slope * slope

        return of

    assert_same(penalty(layer), penalty(plain_layer), tensor(300, 20) / 4, tensor(20, 64))


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_gradcheck_and_gradgradcheck(mode):
    xp.set_fusion(mode)
    cases = [(gated_norm, (tensor(2, 6), tensor(3))), (layer, (tensor(3, 2), tensor(2, 3)))]
    if mode == "auto":
        spectrum = function(lambda z, at: xp.abs(xp.fft.fft(z * xp.conj(z[at]))) + z)
        cases += [(spectrum, (tensor(4, dtype=torch.complex128), torch.tensor([0, 0, 3, 1])))]
        cases += [(function(lambda a, b: (a + b, a, xp.floor(b))), (tensor(3), tensor(2, 1)))]
    for f, inputs in cases:
        assert gradcheck(f, inputs)
        assert gradgradcheck(f, inputs)


def test_a_third_derivative():
    x = tensor(5)
    y = function(lambda x: xp.sin(x) * xp.sum(x[:1] * 0 + 1))(x)
    for _ in range(3):
        (y,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    torch.testing.assert_close(y, -x.cos())


class Pair(NamedTuple):
    low: object
    high: object


def test_nested_and_plain_arguments_and_results():
    @function
    def bounds(parts, *, axis, name):
        x = xp.concat(parts["pieces"], axis=axis) * parts["scale"]
        return {name: Pair(xp.min(x, axis=axis), xp.max(x, axis=axis)), "at": xp.argmax(x), "nothing": None}

    a, b = tensor(2, 3), tensor(4, 3, seed=1)
    got = bounds({"pieces": [a, b], "scale": 3}, axis=0, name="range")
    whole = torch.cat([a, b]) * 3
    torch.testing.assert_close(got["range"], Pair(whole.amin(0), whole.amax(0)))
    assert (got["at"], got["at"].requires_grad, got["nothing"]) == (whole.argmax(), False, None)
    torch.testing.assert_close(
        torch.autograd.grad(got["range"].high.sum(), [a, b]), torch.autograd.grad(whole.amax(0).sum(), [a, b])
    )


def test_a_decorated_function_may_call_another():
    twice = function(lambda h, w: gated_norm(h, w) * 2)
    assert_same(twice, lambda h, w: plain_gated_norm(h, w) * 2, tensor(3, 8), tensor(4))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision(dtype):
    inputs = tensor(70, 64, dtype=dtype), tensor(32, dtype=dtype)
    (result,), gradients = results_and_gradients(gated_norm, *inputs)
    (exact,), exact_gradients = results_and_gradients(plain_gated_norm, *[x.double() for x in inputs])
    for got, want in zip((result, *gradients), (exact, *exact_gradients), strict=True):
        assert got.dtype == dtype
        assert (got - want).norm() < 3 * torch.finfo(dtype).eps * want.norm()


@pytest.mark.parametrize("rows", [4, 600])
def test_tensors_that_are_not_contiguous(rows):
    def of_views(f):
        return lambda h, w: f(h.T[::2, 1:], w.expand(4))

    assert_same(of_views(gated_norm), of_views(plain_gated_norm), tensor(9, rows), tensor(1))
    conjugated = function(lambda z: z * z)(tensor(rows, dtype=torch.complex128).conj())
    torch.testing.assert_close(conjugated, tensor(rows, dtype=torch.complex128).conj() ** 2)


def test_memory_is_shared_both_ways_and_each_pass_fuses():
    h, w = tensor(512, 1024, dtype=torch.float32), tensor(512, dtype=torch.float32)
    g = torch.ones(512, 512)
    torch.autograd.grad(gated_norm(h, w), (h, w), g)
    with xp.profile() as work, peak_memory() as peak:
        y = gated_norm(h, w)
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert y.nbytes < peak.bytes < 1.2 * y.nbytes
    with xp.profile() as work:
        torch.autograd.grad(y, (h, w), g)
    assert work.kernels <= 3
    addresses = []
    function(lambda x: addresses.append(np.asarray(x).ctypes.data))(h.detach())
    assert addresses == [h.data_ptr()]


@pytest.mark.parametrize("size", [5, 50_000])
def test_a_later_change_of_an_input_raises_but_one_of_a_result_is_harmless(size):
    x = tensor(size) * 1
    y = function(xp.exp)(x)
    y *= 2
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x, retain_graph=True)[0], 2 * x.exp())
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("size", [5, 50_000])
def test_no_memory_stays_tied_to_the_function(size):
    escaped, own = [], xp.zeros(size)

    @function
    def leaky(x):
        y = x + 1
        escaped.extend([x * 2, y])
        return x, y, y, own

    x = torch.ones(size, dtype=torch.float64)
    results = leaky(x)
    for number, each in enumerate((x, *results)):
        each += 10 * number + 10
    assert [float(each[-1]) for each in (x, *results)] == [11, 21, 32, 42, 50]
    assert [float(each[-1]) for each in (*escaped, own)] == [2, 2, 0]


def test_a_write_to_an_argument_is_refused():
    x = torch.ones(3)
    with pytest.raises(ValueError, match="read-only"):
        function(lambda x: x.__iadd__(1))(x)
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("size", [50, 50_000])
def test_the_backward_pass_sees_the_draws_of_the_forward_one(size):
    generator = xp.random.default_rng(0)
    x = torch.ones(size, dtype=torch.float64, requires_grad=True)
    y = function(lambda x: xp.where(generator.random(x.shape) < 0.5, x, 0) * xp.where(x > 0, 3, 4))(x)
    y.sum().backward()
    assert 0 < y.count_nonzero() < size
    assert torch.equal(x.grad, y)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode):
    w = tensor(4)
    with mode():
        h = tensor(3, 8) * 1
        result = gated_norm(h, w)
        torch.testing.assert_close(result, plain_gated_norm(h, w))
    assert not result.requires_grad


def test_autocast():
    def model(f):
        def run(x, first, w):
            with torch.autocast("cpu", dtype=torch.bfloat16):
                return f(x @ first, w) @ first[:, :4].T

        return run

    inputs = [tensor(*shape, dtype=torch.float32) for shape in [(5, 6), (6, 8), (4,)]]
    (result,), gradients = results_and_gradients(model(gated_norm), *inputs)
    # Autocast leaves float64 alone.
    (exact,), exact_gradients = results_and_gradients(model(plain_gated_norm), *[x.double() for x in inputs])
    assert [each.dtype for each in (result, *gradients)] == [torch.bfloat16, *[torch.float32] * 3]
    for got, want in zip((result, *gradients), (exact, *exact_gradients), strict=True):
        assert (got - want).norm() < 3 * torch.finfo(torch.bfloat16).eps * want.norm()


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_frees_what_the_function_keeps(reentrant):
    x, weight = tensor(2048, 8), tensor(8, 64)

    def loss(x, weight):
        return layer(x * 1, weight)[0].sum()

    def bytes_held(run):
        with peak_memory() as peak:
            total = run(x, weight)
            xp.release_memory()
            held = tracemalloc.get_traced_memory()[0]
        assert peak.bytes > 1 << 20
        x.grad = None
        total.backward()
        return held, x.grad

    def checkpointed(*args):
        return checkpoint(loss, *args, use_reentrant=reentrant)

    # The first call compiles, and PyTorch imports megabytes of modules in it.
    checkpointed(x, weight).backward()
    (usual, want), (held, got) = bytes_held(loss), bytes_held(checkpointed)
    assert held < 1 << 18 < 1 << 20 < usual
    assert torch.equal(got, want)


def test_nothing_outlives_the_graph_or_needs_the_collector():
    gc.disable()
    try:
        x = tensor(2048, 8) * 1
        watch = weakref.ref(x.untyped_storage())
        (slope,) = torch.autograd.grad(layer(x, tensor(8, 64))[0].sum(), x, create_graph=True)
        del x, slope
        assert watch() is None
    finally:
        gc.enable()


def test_errors_name_their_cause_and_close_the_tape():
    x = tensor(3)
    with pytest.raises(TypeError, match=r"spacing: a gradient"):
        function(np.spacing)(x)
    with pytest.raises(TypeError, match="returned a tensor"):
        function(lambda _: x)(x)
    with pytest.raises(BufferError, match="requires grad"):
        function(lambda y: y * xp.asarray(x))(x)
    with pytest.raises(TypeError, match="expected a function"):
        function(3)
    assert function(np.spacing)(x.detach()).tolist() == np.spacing(x.detach().numpy()).tolist()


def test_the_example_trains_to_plain_pytorchs_loss():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gated_network.py"))
    plain, _ = example["train"](example["plain_gated_norm"], 300, 80)
    with xp.profile() as work:
        fused, _ = example["train"](example["fused_gated_norm"], 300, 80)
    assert plain[-1] < plain[0] / 4
    assert fused == pytest.approx(plain, rel=1e-4)
    assert 2 * 80 <= work.kernels <= 4 * 80
