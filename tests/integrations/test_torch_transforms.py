"""`shadowarray.torch.function` under PyTorch's transforms and tracers, against the same function in PyTorch."""

import subprocess
import sys

import pytest
import torch
from torch import func, vmap
from torch.autograd import forward_ad, functional
from torch.fx.experimental.proxy_tensor import make_fx

import shadowarray as xp
from tests.integrations.torch_models import gated_norm, plain_gated_norm, tensor

H, W = tensor(3, 4).detach(), tensor(2, seed=1).detach()


class Model(torch.nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f = f

    def forward(self, h, w):
        return self.f(h, w) + 1


def loss(f):
    return lambda h, w: f(h, w).sin().sum()


def by_weight(f):
    w = W.clone().requires_grad_()
    return torch.autograd.grad(f(H, w).sum(), w)


def with_tangent(f):
    with forward_ad.dual_level():
        return f(forward_ad.make_dual(H, H), W)


def traced_gradient(f):
    graph = make_fx(lambda h, w: torch.autograd.grad(f(h, w).sum(), h))(H.clone().requires_grad_(), W)
    return graph(H * 2, W)


WORKING = {
    "vmap": lambda f: vmap(f, (1, None))(H.T, W),
    "vmap twice": lambda f: vmap(vmap(f, (0, None)), (None, 0))(H, torch.stack([W, W * 3])),
    "backward through vmap": lambda f: by_weight(vmap(f, (0, None))),
    "grad": lambda f: func.grad(loss(f), (0, 1))(H, W),
    "vmap of grad": lambda f: vmap(func.grad(loss(f), 1), (0, None))(H, W),
    "grad of vmap": lambda f: func.grad(loss(vmap(f, (0, None))), 1)(H, W),
    "jacrev": lambda f: func.jacrev(f, (0, 1))(H, W),
    "jacrev twice": lambda f: func.jacrev(func.jacrev(loss(f)))(H, W),
    "vectorized jacobian": lambda f: functional.jacobian(f, (H, W), vectorize=True),
    "vectorized hessian": lambda f: functional.hessian(loss(f), (H, W), vectorize=True),
    "meta": lambda f: (*(y := f(H.to("meta"), W.to("meta"))).shape, y.is_meta, y.dtype.itemsize),
    "make_fx": lambda f: make_fx(Model(f))(H, W)(H * 2, W),
    "symbolic make_fx": lambda f: make_fx(Model(f), tracing_mode="symbolic")(H, W)(H * 2, W),
    "make_fx of a gradient": traced_gradient,
    "strict export": lambda f: torch.export.export(Model(f), (H, W), strict=True).module()(H * 2, W),
    "export": lambda f: torch.export.export(Model(f), (H, W), strict=False).module()(H * 2, W),
}
REFUSED = {
    "jvp": ("forward-mode", lambda f: func.jvp(f, (H, W), (H, W))),
    "hessian": ("forward-mode", lambda f: func.hessian(loss(f))(H, W)),
    "dual tensors": ("forward-mode", with_tangent),
    "jit.trace": ("jit.trace", lambda f: torch.jit.trace(Model(f), (H, W))),
    "make_fx of grad": ("cannot be compiled or traced", lambda f: make_fx(func.grad(loss(f)))(H, W)),
}
# PyTorch warns of its own old interfaces.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.mark.parametrize("name", WORKING)
def test_it_gives_pytorchs_result(name):
    torch.testing.assert_close(WORKING[name](gated_norm), WORKING[name](plain_gated_norm))


@pytest.mark.parametrize("name", REFUSED)
def test_the_error_names_the_limit(name):
    with pytest.raises(NotImplementedError, match=REFUSED[name][0]):
        REFUSED[name][1](gated_norm)


def test_the_function_runs_once_a_sample_so_a_gradient_has_its_random_numbers():
    rng = xp.random.default_rng(0)
    noisy = xp.torch.function(lambda h: xp.sum(h * rng.normal(size=4)))
    gradient, value = vmap(func.grad_and_value(noisy))(H)
    torch.testing.assert_close(value, (gradient * H).sum(1))
    assert len(gradient.unique()) == H.numel()


def test_a_keyword_of_pytorchs_is_named_as_the_fault():
    with pytest.raises(TypeError, match="unexpected keyword argument 'dim'"):
        xp.torch.function(lambda x: x.sum(dim=1))(tensor(2, 2))


LOADING = """
import sys, torch, shadowarray.torch
x = torch.ones(3, 4, dtype=torch.float64)
other = shadowarray.torch.function(lambda h, w: h[:, :2] + 100)
torch.compile(other, backend="eager", fullgraph=True)(x, x[0, :2])
torch.export.load(sys.argv[1]).module()(x, x[0, :2])
"""


def test_an_exported_graph_never_calls_the_function_of_another_process(tmp_path):
    torch.export.save(torch.export.export(Model(gated_norm), (H, W), strict=True), tmp_path / "model.pt2")
    run = subprocess.run(
        [sys.executable, "-c", LOADING, tmp_path / "model.pt2"], capture_output=True, text=True
    )
    assert "Export the model again in this process" in run.stderr
