"""RK4 on the Lorenz system."""

import numpy as np


def lorenz(t, state, sigma=10.0, rho=28.0, beta=8 / 3):
    x, y, z = state
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - beta * z])


def integrate(f, y, h, steps):
    path = np.empty((steps, len(y)))
    for step in range(steps):
        t = step * h
        k1 = f(t, y)
        k2 = f(t + h / 2, y + h / 2 * k1)
        k3 = f(t + h / 2, y + h / 2 * k2)
        k4 = f(t + h, y + h * k3)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path[step] = y
    return path


def main():
    print(*integrate(lorenz, np.array([1.0, 1.0, 1.0]), 0.001, 100_000)[-1])
