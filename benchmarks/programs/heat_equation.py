"""A block with a hot face and a heater inside: the 3-D heat equation by explicit Euler steps."""

import numpy as np

n, steps = 80, 450
alpha, h = 1.0e-4, 0.01
dt = 0.15 * h**2 / alpha

z, y, x = np.mgrid[0:n, 0:n, 0:n] * h
heater = 0.5 * np.exp(-((x - 0.4) ** 2 + (y - 0.3) ** 2 + (z - 0.5) ** 2) / 0.005)
T = np.full((n, n, n), 20.0)
T[0] = 100.0


def laplacian(f):
    return (
        f[2:, 1:-1, 1:-1]
        + f[:-2, 1:-1, 1:-1]
        + f[1:-1, 2:, 1:-1]
        + f[1:-1, :-2, 1:-1]
        + f[1:-1, 1:-1, 2:]
        + f[1:-1, 1:-1, :-2]
        - 6.0 * f[1:-1, 1:-1, 1:-1]
    ) / h**2


for step in range(steps):
    previous = T.copy()
    T[1:-1, 1:-1, 1:-1] += dt * (alpha * laplacian(T) + heater[1:-1, 1:-1, 1:-1])
    T[-1] = T[-2]  # an insulated face
    if step % 25 == 0:
        change = np.max(np.abs(T - previous))
        if change < 1e-6:
            break

print(f"mean temperature {T.mean():.12e}")
print(f"at the centre {T[n // 2, n // 2, n // 2]:.12e}")
print(f"last change {change:.12e}")
