"""Programs whose cost could grow faster than the job, each at one size and at ten times that."""

import os
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

import shadowarray as xp
from benchmarks.harness import table

N = 1 << 16


def shuffled(x):
    batch, _, *image = x.shape
    return x.reshape(batch, 4, -1, *image).transpose(0, 2, 1, 3, 4).reshape(x.shape)


def channel_shuffles(count):
    x = xp.arange(8 * 24 * 14 * 14).reshape(8, 24, 14, 14)
    for _ in range(count):
        x = shuffled(x)
    xp.evaluate(x)


def exported_rows(count):
    x = xp.asarray(np.ones((count, 8)), copy=True)
    return [np.asarray(x[i]) for i in range(count)]


def writes_beside_pending_readers(count):
    x = xp.asarray(np.ones(N + count), copy=True)
    kept = [xp.sum(x[:N]) for _ in range(count)]
    for i in range(count):
        x[N + i] = 2.0
    return kept


def reads_of_a_costly_slice(count):
    x = xp.asarray(np.ones(4 * N), copy=True)
    costly = xp.sin(xp.exp(x)) ** x
    return [float(xp.max(costly[1:])) for _ in range(count)]


JOBS = {
    "channel shuffles": (channel_shuffles, 16),
    "exported rows": (exported_rows, 500),
    "writes beside as many pending readers": (writes_beside_pending_readers, 150),
    "reads of a costly array through a slice": (reads_of_a_costly_slice, 20),
}


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _milliseconds(work):
    start = perf_counter()
    work()
    return 1e3 * (perf_counter() - start)


def _zeros_megabytes(size):
    before = resident_bytes()
    x = xp.zeros(size)
    x[0] = 1
    return (resident_bytes() - before) / 1e6


def growth() -> str:
    rows = []
    for name, (work, count) in JOBS.items():
        small, large = (min(_milliseconds(partial(work, n)) for _ in range(4)) for n in (count, 10 * count))
        rows.append([f"{name}, ms", count, small, large, large / small])
    rows.append(["zeros with one element written, MB", 10**8, *map(_zeros_megabytes, (10**8, 10**9)), None])
    return table(["job", "size", "at that size", "at ten times", "ratio"], rows)
