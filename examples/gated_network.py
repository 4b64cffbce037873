"""Train a small PyTorch model twice: as it is, and with its gated activation and RMS norm as one fused operation."""

import argparse
import time

import torch

import shadowarray as xp
import shadowarray.torch

WIDTH = 512


def plain_gated_norm(hidden, weight):
    gate, value = hidden.chunk(2, dim=-1)
    y = value * torch.nn.functional.silu(gate)
    return y / torch.sqrt(torch.mean(y * y, dim=-1, keepdim=True) + 1e-6) * weight


@shadowarray.torch.function
def fused_gated_norm(hidden, weight):
    gate, value = hidden[..., :WIDTH], hidden[..., WIDTH:]
    y = value * gate / (1 + xp.exp(-gate))
    return y / xp.sqrt(xp.mean(y * y, axis=-1, keepdims=True) + 1e-6) * weight


class Model(torch.nn.Module):
    def __init__(self, gated_norm):
        super().__init__()
        self.first, self.last = torch.nn.Linear(2, 2 * WIDTH), torch.nn.Linear(WIDTH, 3)
        self.weight = torch.nn.Parameter(torch.ones(WIDTH))
        self.gated_norm = gated_norm

    def forward(self, points):
        return self.last(self.gated_norm(self.first(points), self.weight))


def spirals(count):
    """Points on three noisy arms, and the arm of each."""
    arms, radius = torch.arange(count) % 3, torch.rand(count)
    angle = 2 * torch.pi * arms / 3 + 5 * radius + 0.2 * torch.randn(count)
    return 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1), arms


def train(gated_norm, count, steps):
    """The loss and the seconds of each step."""
    torch.manual_seed(0)
    points, arms = spirals(count)
    model = Model(gated_norm)
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    losses, seconds = [], []
    for _ in range(steps):
        start = time.perf_counter()
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(points), arms)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    return losses, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=4096)
    parser.add_argument("--steps", type=int, default=150)
    options = parser.parse_args()
    for gated_norm in (plain_gated_norm, fused_gated_norm):
        losses, seconds = train(gated_norm, options.points, options.steps)
        median = sorted(seconds)[len(seconds) // 2]
        print(
            f"{gated_norm.__name__}: loss {losses[0]:.5f} -> {losses[-1]:.5f}, {1e3 * median:.1f} ms a step"
        )
