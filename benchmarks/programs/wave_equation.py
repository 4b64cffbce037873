"""A pulse in a two-layer medium: the 2-D wave equation by leapfrog, with a sponge at the walls."""

import numpy as np

n, steps = 600, 650
dx = 1.0 / n
x = np.linspace(0.0, 1.0, n)
X, Y = np.meshgrid(x, x, indexing="ij")

speed = np.where(Y > 0.6, 1.5, 1.0)
dt = 0.4 * dx / speed.max()
courant2 = (speed * dt / dx) ** 2
wall = np.minimum(np.minimum(X, 1 - X), np.minimum(Y, 1 - Y))
sponge = 1.0 - 0.02 * np.exp(-((wall / 0.04) ** 2))

u = np.exp(-((X - 0.5) ** 2 + (Y - 0.4) ** 2) / 0.001)
u_old = u.copy()
trace = []

for step in range(steps):
    laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    u_new = np.zeros_like(u)
    u_new[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - u_old[1:-1, 1:-1] + courant2[1:-1, 1:-1] * laplacian
    u_new *= sponge
    u_old, u = u, u_new
    if step % 10 == 0:
        trace.append(u[n // 2, n // 2])

print(f"kinetic energy {0.5 * np.sum(((u - u_old) / dt) ** 2) * dx**2:.12e}")
print(f"largest amplitude {np.abs(u).max():.12e}")
print(f"peak at the receiver {max(trace):.12e}")
