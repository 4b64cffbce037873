"""A driven, damped chain of twelve stiffening springs, by classical RK4."""

import numpy as np

n, steps, dt = 12, 35_000, 0.005
damping, stiffening, frequency = 0.2, 0.3, 1.1
masses = np.linspace(1.0, 2.0, n)


def derivative(t, state):
    position, velocity = state[:n], state[n:]
    ends = np.zeros(n + 2)
    ends[0] = 0.3 * np.sin(frequency * t)
    ends[1:-1] = position
    stretch = ends[1:] - ends[:-1]
    tension = stretch + stiffening * stretch * stretch * stretch
    acceleration = (tension[1:] - tension[:-1] - damping * velocity) / masses
    return np.concatenate([velocity, acceleration])


state = np.zeros(2 * n)
state[:n] = 0.1 * np.random.default_rng(2).standard_normal(n)
history = np.empty((steps, 2 * n))

for step in range(steps):
    t = step * dt
    k1 = derivative(t, state)
    k2 = derivative(t + dt / 2, state + dt / 2 * k1)
    k3 = derivative(t + dt / 2, state + dt / 2 * k2)
    k4 = derivative(t + dt, state + dt * k3)
    state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    history[step] = state

settled = history[steps // 2 :]
print(f"amplitude of the last mass {np.abs(settled[:, n - 1]).max():.12e}")
print(f"mean kinetic energy {np.mean(0.5 * settled[:, n:] ** 2 @ masses):.12e}")
