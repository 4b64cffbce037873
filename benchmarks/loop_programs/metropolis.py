"""The Ising model, one spin flip at a time."""

import numpy as np


def sweep(spins, beta, rng):
    n = len(spins)
    for _ in range(n * n):
        i, j = rng.integers(n), rng.integers(n)
        around = spins[(i + 1) % n, j] + spins[i - 1, j] + spins[i, (j + 1) % n] + spins[i, j - 1]
        cost = 2 * spins[i, j] * around
        if cost <= 0 or rng.random() < np.exp(-beta * cost):
            spins[i, j] *= -1


def main():
    rng = np.random.default_rng(1)
    spins, magnetisation = np.ones((32, 32), dtype=int), []
    for _ in range(300):
        sweep(spins, 0.42, rng)
        magnetisation.append(abs(spins.sum()) / spins.size)
    print(np.mean(magnetisation))
