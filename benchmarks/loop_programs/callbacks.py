"""Kepler's equation by Newton's method, in a callback for each element."""

import math

import numpy as np


def for_each(function, values):
    results = np.empty_like(values)
    for at, value in enumerate(values):
        results[at] = function(value)
    return results


def anomaly(mean, eccentricity=0.6):
    x = mean
    while abs(step := (x - eccentricity * math.sin(x) - mean) / (1 - eccentricity * math.cos(x))) > 1e-12:
        x -= step
    return x


def main():
    means = np.linspace(0.0, 6.0, 600_000)
    print(for_each(lambda mean: math.cos(anomaly(mean)) - 0.6, means).sum())
