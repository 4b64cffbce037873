"""Asian and barrier options under Heston's stochastic volatility, by antithetic Monte Carlo."""

import numpy as np

paths, steps = 200_000, 252
spot, strike, barrier, rate, maturity = 100.0, 100.0, 130.0, 0.03, 1.0
kappa, theta, xi, rho = 2.0, 0.04, 0.3, -0.7
dt = maturity / steps

rng = np.random.default_rng(7)
S = np.full(paths, spot)
v = np.full(paths, theta)
total = np.zeros(paths)
alive = np.ones(paths, dtype=bool)

for _ in range(steps):
    z = rng.standard_normal((2, paths // 2))
    z1, z2 = np.concatenate([z, -z], axis=1)
    z2 = rho * z1 + np.sqrt(1 - rho**2) * z2
    positive = np.maximum(v, 0.0)
    S = S * np.exp((rate - 0.5 * positive) * dt + np.sqrt(positive * dt) * z1)
    v = v + kappa * (theta - positive) * dt + xi * np.sqrt(positive * dt) * z2
    total += S
    alive &= barrier > S

discount = np.exp(-rate * maturity)
asian = discount * np.maximum(total / steps - strike, 0.0)
knock_out = discount * np.where(alive, np.maximum(S - strike, 0.0), 0.0)
print(f"Asian call {asian.mean():.12e} +- {asian.std() / np.sqrt(paths):.12e}")
print(f"up-and-out call {knock_out.mean():.12e} +- {knock_out.std() / np.sqrt(paths):.12e}")
print(f"fifth percentile {np.percentile(S, 5):.12e}")
