"""Running one function on our arrays and on tensors, and comparing its gradients with those of PyTorch's autograd."""

import numpy as np
import torch
from array_api_compat import torch as torch_namespace

import shadowarray as xp


def values(*shape, seed=0, low=-2.0, high=2.0, complex=False):
    rng = np.random.default_rng([seed, *shape])
    real = rng.uniform(low, high, shape)
    return np.asarray(real + 1j * rng.uniform(-2, 2, shape) if complex else real)


def as_list(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def weights_for(arrays, seed):
    return [
        values(*x.shape, seed=seed + at, low=0.5, complex="complex" in str(x.dtype))
        for at, x in enumerate(arrays)
    ]


def our_gradients(f, arrays):
    results, pull_back = xp.vjp(lambda *args: as_list(f(*args)), *arrays)
    return pull_back([xp.asarray(each, copy=True) for each in weights_for(results, 10)])


def their_gradients(f, tensors):
    results = as_list(f(*tensors))
    total = sum(
        (y * torch.from_numpy(w).conj()).real.sum()
        for y, w in zip(results, weights_for(results, 10), strict=True)
    )
    if not total.requires_grad:
        return [torch.zeros_like(each) for each in tensors]
    return torch.autograd.grad(total, tensors, create_graph=True, materialize_grads=True)


def assert_agrees(f, *inputs, theirs=None, order=1, tolerance=1e-11):
    """`f` takes a namespace and the inputs. `theirs` takes tensors, where PyTorch spells the function otherwise."""

    def ours(*arrays):
        return f(xp, *arrays)

    def reference(*tensors):
        return f(torch_namespace, *tensors) if theirs is None else theirs(*tensors)

    for _ in range(order):
        got = our_gradients(ours, [xp.asarray(each, copy=True) for each in inputs])
        want = their_gradients(reference, [torch.tensor(each, requires_grad=True) for each in inputs])
        for x, a, b in zip(inputs, got, want, strict=True):
            assert (a.shape, a.dtype) == (x.shape, x.dtype)
            np.testing.assert_allclose(np.asarray(a), b.numpy(force=True), rtol=tolerance, atol=tolerance)
        ours = lambda *arrays, f=ours: our_gradients(f, arrays)  # noqa: E731
        reference = lambda *tensors, f=reference: their_gradients(f, tensors)  # noqa: E731
