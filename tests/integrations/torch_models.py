"""A function in both spellings, and tensors for it."""

import torch

import shadowarray as xp
import shadowarray.torch


def tensor(*shape, seed=0, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed), requires_grad=True)


@shadowarray.torch.function
def gated_norm(hidden, weight):
    half = hidden.shape[-1] // 2
    gate, value = hidden[..., :half], hidden[..., half:]
    y = value * gate / (1 + xp.exp(-gate))
    return y / xp.sqrt(xp.mean(y * y, axis=-1, keepdims=True) + 1e-6) * weight


def plain_gated_norm(hidden, weight):
    gate, value = hidden.chunk(2, dim=-1)
    y = value * torch.nn.functional.silu(gate)
    return y * (y.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight
