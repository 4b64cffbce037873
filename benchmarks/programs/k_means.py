"""Lloyd's algorithm on overlapping Gaussian clusters, started by k-means++."""

import numpy as np

n, dimensions, k, iterations = 60_000, 8, 16, 35

rng = np.random.default_rng(0)
true_centres = rng.uniform(-3, 3, (k, dimensions))
points = true_centres[rng.integers(k, size=n)] + 1.5 * rng.standard_normal((n, dimensions))
points = (points - points.mean(axis=0)) / points.std(axis=0)

centres = [points[0]]
nearest = np.full(n, np.inf)
for _ in range(k - 1):
    nearest = np.minimum(nearest, np.sum((points - centres[-1]) ** 2, axis=1))
    centres.append(points[rng.choice(n, p=nearest / nearest.sum())])
centres = np.array(centres)

for _ in range(iterations):
    distances = np.sqrt(((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2))
    labels = distances.argmin(axis=1)
    centres = np.array([points[labels == j].mean(axis=0) for j in range(k)])

print(f"inertia {np.sum(distances.min(axis=1) ** 2):.12e}")
print(f"spread of the centres {centres.std():.12e}")
print(f"largest cluster {np.bincount(labels).max()}")
