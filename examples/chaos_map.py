"""Where a driven logistic map is chaotic. Plain NumPy: run it with `python` or `python -m shadowarray`."""

import argparse

import matplotlib.pyplot as plt
import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, default=1000, help="pixels along each side")
parser.add_argument("--output", default="chaos_map.png")
options = parser.parse_args()

# Each pixel is a population whose growth rate switches between two values.
a, b = np.meshgrid(np.linspace(2.5, 3.99, options.size), np.linspace(2.5, 3.99, options.size))
rates = [a, a, b, a, b] * 40
population = np.full_like(a, 0.4)
for rate in rates:
    population = rate * population * (1 - population)

# The Lyapunov exponent is the mean rate at which two close populations drift apart.
exponent = np.zeros_like(a)
for rate in rates:
    population = rate * population * (1 - population)
    exponent += np.log(np.abs(rate * (1 - 2 * population)) + 1e-12) / len(rates)
print(f"chaotic share {np.mean(exponent > 0):.4f}, mean exponent {exponent.mean():.6g}")

plt.imshow(exponent, origin="lower", extent=(2.5, 3.99, 2.5, 3.99), cmap="RdGy_r", vmin=-0.8, vmax=0.8)
plt.colorbar(label="Lyapunov exponent")
plt.gca().set(xlabel="first rate", ylabel="second rate")
plt.savefig(options.output)
