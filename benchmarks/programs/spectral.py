"""A condensate sloshing in a trap: the 2-D Gross-Pitaevskii equation by split-step Fourier."""

import numpy as np

n, length, steps = 256, 20.0, 270
dt, g = 0.002, 50.0

x = np.linspace(-length / 2, length / 2, n, endpoint=False)
dx = x[1] - x[0]
X, Y = np.meshgrid(x, x)
k = 2 * np.pi * np.fft.fftfreq(n, d=dx)
KX, KY = np.meshgrid(k, k)
K2 = KX**2 + KY**2

trap = 0.5 * (X**2 + 1.5 * Y**2)
kinetic_step = np.exp(-0.5j * dt * K2)
psi = np.exp(-((X - 1) ** 2 + Y**2) / 4 + 0.5j * Y)
psi /= np.sqrt(np.sum(np.abs(psi) ** 2) * dx**2)

centre = []
for step in range(steps):
    psi = psi * np.exp(-0.5j * dt * (trap + g * np.abs(psi) ** 2))
    psi = np.fft.ifft2(kinetic_step * np.fft.fft2(psi))
    psi = psi * np.exp(-0.5j * dt * (trap + g * np.abs(psi) ** 2))
    if step % 10 == 0:
        centre.append(np.sum(X * np.abs(psi) ** 2) * dx**2)

density = np.abs(psi) ** 2
kinetic = 0.5 * np.sum(K2 * np.abs(np.fft.fft2(psi)) ** 2) * dx**2 / n**2
print(f"energy {kinetic + np.sum(trap * density + 0.5 * g * density**2) * dx**2:.12e}")
print(f"centre of mass {centre[-1]:.12e}")
print(f"peak density {density.max():.12e}")
