"""From a `Launch` to a call: finding the compiled kernel, and cutting its work into tasks."""

from __future__ import annotations

import math
import os
from array import array
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ..._ir import dtypes
from ..._ir.kernel import Launch
from ..._ir.reduction import MAX_STEPS, Walk
from ..base import Runner
from ..settings import settings
from . import loading, pool, threads
from .abi import REDUCTION_LANES, Field, Needs

# Work is counted in instructions times elements. A task of this much takes a few microseconds.
_TASK_WORK = 1 << 15
# Enough tasks to even out the threads, and few enough that each streams through memory.
_FEWEST_TASKS = 2 * (os.cpu_count() or 1)
_MOST_TASKS = max(32, 2 * _FEWEST_TASKS)
_TRANSPOSED_TILE = 64
# From here on a second thread repays a second round. This decides bits, so it must not depend on the machine.
_LONG_SCAN = 1 << 15
# The states of this many columns stay in the first-level cache.
_MOST_TILE_COLUMNS = 1024
_SMALL_SCRATCH_BYTES = 1 << 18
# Streaming stores gained 10 to 30% on kernels that move more than this, and lost as much on those that fit in
# the last-level cache.
_STREAM_FROM_BYTES = 32 << 20


def _ceil(a: int, b: int) -> int:
    return -(-a // b)


def _round_up(a: int, multiple: int) -> int:
    return _ceil(a, multiple) * multiple


def _tile(rows: int, columns: int, tasks: int, grain: int) -> tuple[int, int]:
    """The rows and columns of a tile, such that there are about `tasks`. Rows are split last."""
    return _ceil(rows, tasks), _round_up(_ceil(columns, max(tasks // rows, 1)), grain)


def _configure(launch: Launch, needs: Needs, tasks: int) -> dict[Field, int]:
    rows, columns, runs, elements = launch.sizes
    walk = launch.kernel.walk if needs.passes else Walk.NONE
    chunk_runs, chunk_elements, chunks, splits, scratch = runs, elements, 1, 1, 0
    along_rows = walk is Walk.INNER and not launch.kernel.transposes
    tile_rows, tile_columns = _tile(rows, columns, tasks, 1 if along_rows or needs.lanes == 1 else 64)
    if walk is Walk.INNER:
        chunk_elements = MAX_STEPS * REDUCTION_LANES
        chunk_runs = max(MAX_STEPS // _ceil(elements, REDUCTION_LANES), 1)
        chunks = _ceil(runs, chunk_runs) * _ceil(elements, chunk_elements)
    if along_rows:
        scratch = chunks * needs.state_bytes + 8 * needs.kept_values * runs * _round_up(elements, needs.lanes)
        if needs.passes == 1 and 2 * rows * columns <= tasks and chunks > 1:
            tile_rows, tile_columns, splits = 1, 1, tasks // (rows * columns)
    elif walk in (Walk.INNER, Walk.OUTER):
        chunks = chunks if walk is Walk.INNER else _ceil(elements, MAX_STEPS)
        widest = _round_up(_ceil(columns, _ceil(columns, _MOST_TILE_COLUMNS)), needs.lanes)
        splits = min(tasks // (rows * _ceil(columns, widest)), chunks)
        # Narrow tiles read memory in short stretches, so they are only as narrow as the threads require.
        enough = max(min(tasks, _FEWEST_TASKS) // (rows * max(splits, 1)), 1)
        tile_rows = 1 if splits > 1 else tile_rows
        tile_columns = min(_round_up(_ceil(columns, enough), 64), widest)
        scratch = chunks * tile_columns * needs.state_bytes * (REDUCTION_LANES if walk is Walk.INNER else 1)
    elif needs.splits_scan and elements >= _LONG_SCAN:
        chunk_elements = MAX_STEPS * REDUCTION_LANES
        chunks, splits = _ceil(elements, chunk_elements), max(tasks, 2)
        scratch = chunks * needs.state_bytes
    elif walk is Walk.SCAN:
        tile_columns = min(tile_columns, _MOST_TILE_COLUMNS if needs.lanes > 1 else 16)
        scratch = tile_columns * needs.state_bytes
    elif walk is Walk.SHORT:
        scratch = 8 * needs.kept_values * needs.lanes * elements
    elif launch.kernel.transposes:
        tile_rows, tile_columns = max(_TRANSPOSED_TILE, min(tile_rows, 512)), _TRANSPOSED_TILE
    chunks_per_split = _ceil(chunks, max(splits, 1))
    splits = _ceil(chunks, chunks_per_split)
    return {
        **dict(zip((Field.ROWS, Field.COLUMNS, Field.RUNS, Field.ELEMENTS), launch.sizes)),
        Field.ONE: 1,
        Field.TILE_ROWS: tile_rows,
        Field.TILE_COLUMNS: tile_columns,
        Field.COLUMN_TILES: _ceil(columns, tile_columns),
        Field.TILES: _ceil(rows, tile_rows) * _ceil(columns, tile_columns),
        Field.CHUNK_RUNS: chunk_runs,
        Field.CHUNK_ELEMENTS: chunk_elements,
        Field.CHUNKS: chunks,
        Field.SPLITS: splits,
        Field.FINISHING_SPLITS: splits if needs.splits_scan else 1,
        Field.CHUNKS_PER_SPLIT: chunks_per_split,
        Field.SCRATCH_BYTES: _round_up(scratch, pool.ALIGNMENT),
        Field.BLOCK: 8 if needs.lanes > 1 and columns > 4 * needs.lanes else 64,
    }


@cache
def _small_scratch() -> memoryview:
    """Kernels run one at a time, so they can share it."""
    return pool.allocate((_SMALL_SCRATCH_BYTES,), dtypes.uint8).data


def start() -> None:
    threads.driver()


def configure(launch: Launch, needs: Needs) -> list[int]:
    """A launch's fields and parameters, but for the addresses in KERNEL and FAULTS. The sizes may be traced.

    THREADS is the most that could take part. STREAMS is the bytes that the kernel must move to stream, or 0.
    """
    size = math.prod(launch.sizes)
    tasks = min(size * needs.work // _TASK_WORK, _MOST_TASKS)
    tasks = tasks if tasks > 1 else 1
    fields = _configure(launch, needs, tasks)
    fields[Field.FAULTS] = fields[Field.KERNEL] = 0
    fields[Field.THREADS] = 0 if tasks == 1 else fields[Field.TILES] * fields[Field.SPLITS]
    fields[Field.STREAMS] = 0 if launch.kernel.transposes or size < 1 << 18 else _STREAM_FROM_BYTES
    return [*(fields[field] for field in sorted(fields)), *launch.params]


def enlist(most: int) -> int:
    """How many threads a launch gets. They have been started."""
    count, driver = min(settings.num_threads, most), threads.driver()
    if driver.threads < count:
        driver.grow(count)
    return count


def prepare(launch: Launch) -> Runner:
    code, run, small_scratch = loading.compiled(launch.kernel), threads.driver().run, _small_scratch()
    fields = configure(launch, code.needs)
    config, buffers = array("q", fields), launch.kernel.buffers
    config[Field.KERNEL], config[Field.FAULTS] = code.addresses
    most, streams_from, scratch_bytes, splits, tiles = fields[: Field.FAULTS]
    if not most and not streams_from and scratch_bytes <= _SMALL_SCRATCH_BYTES:
        return partial(partial, run, config, small_scratch, code)

    def bind(arguments: tuple[Any, ...]) -> Callable[[], object]:
        config[Field.THREADS] = count = enlist(most or 1)
        needed = scratch_bytes * (tiles if splits > 1 else count)
        scratch = small_scratch if needed <= _SMALL_SCRATCH_BYTES else pool.allocate((needed,), dtypes.uint8)
        if streams_from:
            moved = sum([each.nbytes for each in arguments[:buffers]])
            # What is updated in place has just been read into the cache.
            in_place = len(set(map(id, arguments[:buffers]))) < buffers
            config[Field.STREAMS] = moved >= streams_from and not in_place
        return partial(run, config, scratch, code, arguments)

    return bind
