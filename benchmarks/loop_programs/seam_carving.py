"""Narrowing an image by its seams of least energy."""

import numpy as np


def cheapest_seam(energy):
    rows, columns = energy.shape
    cost, back = energy.copy(), np.zeros(energy.shape, dtype=int)
    for i in range(1, rows):
        for j in range(columns):
            left = max(j - 1, 0)
            back[i, j] = left + np.argmin(cost[i - 1, left : j + 2])
            cost[i, j] += cost[i - 1, back[i, j]]
    seam = [np.argmin(cost[-1])]
    for i in range(rows - 1, 0, -1):
        seam.append(back[i, seam[-1]])
    return seam[::-1]


def main():
    image = np.random.default_rng(2).random((200, 300))
    for _ in range(15):
        energy = np.abs(np.roll(image, 1, 0) - image) + np.abs(np.roll(image, 1, 1) - image)
        keep = np.ones(image.shape, dtype=bool)
        keep[np.arange(len(image)), cheapest_seam(energy)] = False
        image = image[keep].reshape(len(image), -1)
    print(image.sum())
