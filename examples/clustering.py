"""k-means on a cloud of points. Plain NumPy: run it with `python` or `python -m shadowarray`."""

import argparse

import matplotlib.pyplot as plt
import numpy as np


def make_points(count, clusters, rng):
    middles = rng.uniform(-10, 10, (clusters, 2))
    return middles[rng.integers(clusters, size=count)] + rng.standard_normal((count, 2))


def squared_distances(points, centres):
    return np.sum((points[:, None, :] - centres) ** 2, axis=2)


def spread_out(points, clusters, rng):
    """First centres, each drawn with a preference for points that are far from the earlier ones."""
    centres = points[:1]
    while len(centres) < clusters:
        weights = squared_distances(points, centres).min(axis=1)
        centres = np.vstack([centres, points[rng.choice(len(points), p=weights / weights.sum())]])
    return centres


def k_means(points, centres, rounds):
    for _ in range(rounds):
        labels = squared_distances(points, centres).argmin(axis=1)
        sums = np.column_stack([np.bincount(labels, axis, len(centres)) for axis in points.T])
        centres = sums / np.bincount(labels, minlength=len(centres))[:, None]
    return centres, labels


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=300_000, help="number of points")
    parser.add_argument("--output", default="clustering.png")
    options = parser.parse_args()

    rng = np.random.default_rng(3)
    points = make_points(options.size, 12, rng)
    centres, labels = k_means(points, spread_out(points, 12, rng), rounds=25)
    print(f"mean distance to the centre {np.linalg.norm(points - centres[labels], axis=1).mean():.6g}")
    print("cluster sizes", np.bincount(labels))

    plt.scatter(*points[:20_000].T, c=labels[:20_000], s=2, cmap="Paired")
    plt.plot(*centres.T, "k+", markersize=12)
    plt.gca().set(aspect="equal", title="k-means")
    plt.savefig(options.output)


if __name__ == "__main__":
    main()
