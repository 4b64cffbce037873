"""Reduce more data than a cluster's workers can hold: the mean and spread of a signal, chunk by chunk.

Run it as `python examples/dask_larger_than_memory.py`, with the `dask` extra installed.
"""

import argparse

import dask
import dask.array as da
from distributed import Client, LocalCluster

import shadowarray as xp

WORKERS = 2
CHUNK = 1 << 21


def load(block_id):
    """Stands in for reading one chunk of 16 MiB from a file."""
    start = block_id[0] * CHUNK
    return xp.arange(start, start + CHUNK, dtype=xp.float64)


def signal(t):
    """Ordinary array code, which runs as one kernel on each chunk."""
    return 3.0 + 2.0 * xp.sin(0.001 * t) * xp.cos(0.001 * t)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=float, default=8, help="how much data to reduce")
    parser.add_argument("--limit", type=float, default=0.75, help="each worker's memory limit, in GiB")
    arguments = parser.parse_args()

    chunks = round(arguments.gib * 2**30 / (8 * CHUNK))
    times = da.map_blocks(load, chunks=((CHUNK,) * chunks,), meta=xp.empty(0))
    values = times.map_blocks(signal)
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=f"{arguments.limit} GiB",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with cluster, Client(cluster):
        mean, std = dask.compute(values.mean(), values.std())
    print(f"{values.nbytes / 2**30:g} GiB of data in {WORKERS * arguments.limit:g} GiB of memory")
    print(f"mean {mean:.4f}, standard deviation {std:.4f}")


if __name__ == "__main__":
    main()
