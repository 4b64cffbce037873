"""Waves through a double slit, by finite differences. Plain NumPy: run it with `python` or `python -m shadowarray`."""

import argparse

import matplotlib.pyplot as plt
import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, default=800, help="cells along each side")
parser.add_argument("--output", default="ripple_tank.png")
options = parser.parse_args()

n = options.size
y, x = np.mgrid[-1 : 1 : n * 1j, -1 : 1 : n * 1j]
is_wall = (np.abs(x + 0.5) < 0.02) & (np.abs(np.abs(y) - 0.15) > 0.04)
# A beach around the tank swallows the waves that would come back.
beach = np.clip(np.maximum(np.abs(x), np.abs(y)) - 0.85, 0, None)
kept = np.where(is_wall, 0, 1 - beach * 300 / n)[1:-1, 1:-1]

before, now, exposure = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n))
for step in range(2 * n):
    centre = now[1:-1, 1:-1]
    curvature = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * centre
    before[1:-1, 1:-1] = kept * (centre + kept * (centre - before[1:-1, 1:-1]) + 0.25 * curvature)
    before, now = now, before
    now[1:-1, n // 8] = np.sin(step * 80 / n)
    exposure += now**2

screen = exposure[:, int(0.85 * n)]
print(f"energy {np.sum(now**2):.6g}, brightest fringe {screen.max():.6g}")

figure, (tank, fringes) = plt.subplots(1, 2, figsize=(9, 6), width_ratios=[3, 1], layout="constrained")
tank.imshow(np.ma.masked_where(is_wall, now), cmap="RdBu", vmin=-0.4, vmax=0.4, extent=(-1, 1, -1, 1))
tank.set(title="height of the water", facecolor="black")
fringes.plot(screen, y[:, 0])
fringes.set(title="exposure on the screen", ylim=(-1, 1))
figure.savefig(options.output)
