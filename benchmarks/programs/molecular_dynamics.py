"""A cold Lennard-Jones crystal in a periodic box, by velocity Verlet with all pairs."""

import numpy as np

cells, density, steps = 5, 1.0, 85
dt, cutoff = 0.002, 2.5

basis = np.array([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
corners = np.array([[i, j, k] for i in range(cells) for j in range(cells) for k in range(cells)])
n = 4 * cells**3
box = (n / density) ** (1 / 3)
positions = (corners[:, None, :] + basis).reshape(-1, 3) * box / cells

rng = np.random.default_rng(1)
velocities = 0.3 * rng.standard_normal((n, 3))
velocities -= velocities.mean(axis=0)


def forces(positions):
    d = positions[:, None, :] - positions[None, :, :]
    d -= box * np.round(d / box)
    r2 = np.sum(d**2, axis=-1)
    np.fill_diagonal(r2, np.inf)
    inv2 = np.where(r2 < cutoff**2, 1.0 / r2, 0.0)
    inv6 = inv2**3
    potential = 2.0 * np.sum(inv6 * (inv6 - 1.0))
    strength = 24.0 * inv2 * inv6 * (2.0 * inv6 - 1.0)
    return np.sum(strength[:, :, None] * d, axis=1), potential


force, potential = forces(positions)
temperatures = []
for _ in range(steps):
    velocities += 0.5 * dt * force
    positions = (positions + dt * velocities) % box
    force, potential = forces(positions)
    velocities += 0.5 * dt * force
    temperatures.append(np.sum(velocities**2) / (3 * n))

print(f"potential energy per atom {potential / n:.12e}")
print(f"mean temperature {np.mean(temperatures):.12e}")
print(f"largest force {np.linalg.norm(force, axis=1).max():.12e}")
