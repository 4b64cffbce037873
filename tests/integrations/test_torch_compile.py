"""Our code under `torch.compile`: a decorated function is one node of the graph, and any other call breaks it."""

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils.checkpoint import checkpoint

import shadowarray as xp
from shadowarray._integrations import torch_graph
from shadowarray.torch import function
from tests.integrations.torch_models import gated_norm, plain_gated_norm, tensor


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def compiled(f, backend="aot_eager", **options):
    counter = CompileCounterWithBackend(backend)
    return torch.compile(f, backend=counter, fullgraph=True, **options), counter


def assert_same(ours, theirs, *inputs):
    tensors = [x for x in inputs if getattr(x, "requires_grad", False)]
    got, want = ours(*inputs), theirs(*inputs)
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(*[torch.autograd.grad(y.sin().sum(), tensors) for y in (got, want)])


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
def test_changing_shapes_compile_twice(backend):
    def model(f):
        return lambda h, w: f(h.transpose(0, 1) * 2, w).flatten(0, 1) + 1

    ours, counter = compiled(model(gated_norm), backend)
    for step in range(12):
        assert_same(ours, model(plain_gated_norm), tensor(3 + step, 20 + 7 * step, 16), tensor(8))
    assert counter.frame_count == 2
    assert len(torch_graph._TICKETS) == 0


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[1:-1, ::3],
        lambda x: xp.reshape(x, (-1,)),
        lambda x: xp.concat([x[0], x[:, 0]]),
        lambda x: x @ x.T,
        lambda x: x[:6],
        lambda x: xp.reshape(x @ x.T, (-1,)),
    ],
    ids=["slices", "product of sizes", "sum of sizes", "matmul", "clamped", "square of a size"],
)
def test_shapes_that_follow_the_arguments(f):
    ours, _ = compiled(function(f), dynamic=True)
    for shape in [(5, 7), (9, 4), (4, 4), (40, 11)]:
        assert_same(ours, function(f), tensor(*shape))


def test_plain_arguments_and_several_functions_in_one_graph():
    @function
    def head(x, count, *, scale, activation, dtype):
        y = xp.astype(activation(x[:count] * scale), dtype)
        return {"y": y, "at": xp.argmax(y), "none": None}

    def model(x, count, scale, activation):
        found = head(x, count, scale=scale, activation=activation, dtype=xp.float32)
        assert found["none"] is None
        return gated_norm(found["y"], x[0, :2]) + found["at"]

    def shifted(by):
        return lambda x: xp.tanh(x + by)

    ours, counter = compiled(model)
    first, second = shifted(1), shifted(2)
    for count in range(2, 12):
        assert_same(ours, model, tensor(20, 4), count, 0.5, first)
    assert counter.frame_count == 2
    assert_same(ours, model, tensor(20, 4), 5, 0.25, first)
    assert_same(ours, model, tensor(20, 4), 5, 0.25, second)


def test_no_grad_and_checkpointing():
    ours, _ = compiled(lambda h, w: checkpoint(gated_norm, h * 2, w, use_reentrant=False))
    inputs = tensor(5, 8), tensor(4)
    assert_same(ours, lambda h, w: plain_gated_norm(h * 2, w), *inputs)
    with torch.no_grad():
        torch.testing.assert_close(ours(*inputs), plain_gated_norm(inputs[0] * 2, inputs[1]))


def test_the_backward_pass_sees_the_draws_of_the_forward_one():
    generator = xp.random.default_rng(0)
    ours, _ = compiled(function(lambda x: x * generator.random(x.shape)))
    x = torch.ones(20, dtype=torch.float64, requires_grad=True)
    first, second = ours(x), ours(x)
    assert not torch.equal(first, second)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


def test_a_shape_that_depends_on_values_raises():
    ours, _ = compiled(function(lambda x: x[x > 0]))
    with pytest.raises(RuntimeError, match="must not depend on values"):
        ours(tensor(20))


@pytest.mark.filterwarnings("ignore:Dynamo does not know how to trace")
@pytest.mark.parametrize("size", [10, 50_000])
def test_plain_code_breaks_the_graph(size):
    def ours(t):
        x = xp.from_dlpack(t)
        with xp.assume_unchanged():
            y = xp.sort(xp.exp(x[1:])) / xp.sum(x) + x.shape[0]
        return torch.from_dlpack(y)

    def step(t):
        return ours(t * 2).sin()

    counter = CompileCounterWithBackend("aot_eager")
    t = tensor(size).detach()
    assert torch.equal(torch.compile(step, backend=counter)(t), step(t))
    assert (counter.frame_count, counter.op_count) == (2, 2)
