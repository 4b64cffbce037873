"""Smith-Waterman alignment of two random strands."""

import numpy as np


def align(first, second, match=2, mismatch=-1, gap=-2):
    table = np.zeros((len(first) + 1, len(second) + 1), dtype=int)
    best, end = 0, (0, 0)
    for i in range(1, len(first) + 1):
        for j in range(1, len(second) + 1):
            score = match if first[i - 1] == second[j - 1] else mismatch
            table[i, j] = max(0, table[i - 1, j - 1] + score, table[i - 1, j] + gap, table[i, j - 1] + gap)
            if table[i, j] > best:
                best, end = table[i, j], (i, j)
    return best, end


def main():
    rng = np.random.default_rng(0)
    first, second = ("".join("ACGT"[each] for each in rng.integers(4, size=1000).tolist()) for _ in range(2))
    print(*align(first, second))
