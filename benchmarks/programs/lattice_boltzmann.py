"""Slow flow past a cylinder: a D2Q9 lattice Boltzmann model with BGK collisions."""

import numpy as np

nx, ny, steps = 400, 100, 400
tau, inflow = 0.8, 0.05

cxs = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
cys = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
weights = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
opposite = [0, 3, 4, 1, 2, 7, 8, 5, 6]

X, Y = np.meshgrid(np.arange(nx), np.arange(ny), indexing="ij")
cylinder = (X - nx / 4) ** 2 + (Y - ny / 2) ** 2 < (ny / 8) ** 2


def equilibrium(rho, ux, uy):
    feq = np.empty((9, nx, ny))
    usq = ux**2 + uy**2
    for i in range(9):
        cu = cxs[i] * ux + cys[i] * uy
        feq[i] = weights[i] * rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * usq)
    return feq


rng = np.random.default_rng(3)
f = equilibrium(1 + 0.001 * rng.standard_normal((nx, ny)), np.full((nx, ny), inflow), np.zeros((nx, ny)))

for _ in range(steps):
    for i in range(9):
        f[i] = np.roll(np.roll(f[i], cxs[i], axis=0), cys[i], axis=1)
    bounced = f[:, cylinder][opposite]

    rho = f.sum(axis=0)
    ux = np.sum(f * cxs[:, None, None], axis=0) / rho
    uy = np.sum(f * cys[:, None, None], axis=0) / rho
    f += (equilibrium(rho, ux, uy) - f) / tau
    f[:, cylinder] = bounced

ux[cylinder] = 0
uy[cylinder] = 0
vorticity = (np.roll(uy, -1, axis=0) - np.roll(uy, 1, axis=0)) - (
    np.roll(ux, -1, axis=1) - np.roll(ux, 1, axis=1)
)
print(f"mass {rho.sum():.12e}")
print(f"mean flow {ux.mean():.12e}")
print(f"enstrophy {np.sum(vorticity**2):.12e}")
