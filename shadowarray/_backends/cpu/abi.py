"""How the launcher, the thread pool and a kernel talk to one another.

A kernel computes one task: a tile of ROW and COLUMN, and of a reduction a range of chunks. A chunk is a
tile of RUN and ELEMENT in which no accumulator takes more than `MAX_STEPS` steps. Each chunk's state goes
to scratch memory, and if `finish` is set, all the states there are merged pairwise. So the tree is the
same whether one task makes every chunk or several threads share them.

A long vector's scan takes two rounds over its chunks. The first finds their totals, and the second scans each from
the merged totals of those before it.
"""

import struct
from enum import IntEnum
from typing import NamedTuple

# Part of the combining tree, so it depends on neither the kernel nor the processor.
REDUCTION_LANES = 8
KERNEL_PARAMETERS = (
    "ptr %pointers, ptr %config, i64 %row0, i64 %row1, i64 %column0, i64 %column1, "
    "i64 %chunk0, i64 %chunk1, i1 %finish, ptr %scratch"
)


class Needs(NamedTuple):
    """What the launcher must know of a compiled kernel."""

    lanes: int
    passes: int
    work: int  # For each element, in simple instructions.
    state_bytes: int  # For each lane of each chunk.
    kept_values: int  # Each takes 8 bytes for each element of a row.
    splits_scan: int  # Whether it scans one vector, and can do so in chunks.


NEEDS_FORMAT = struct.Struct(f"<{len(Needs._fields)}q")


class Field(IntEnum):
    """The int64 fields of a launch's configuration. The kernel's own parameters follow them."""

    # The native core knows the first five by their numbers, and settles THREADS and STREAMS at each launch.
    # How many threads may take part, or 0 for a launch so brief that it keeps the GIL.
    THREADS = 0
    # Whether the outputs are too large to be worth caching.
    STREAMS = 1
    # Of each thread, or of each tile if the chunks are split.
    SCRATCH_BYTES = 2
    # Above 1, each tile's chunks are split among this many tasks, and a second round finishes the tiles.
    SPLITS = 3
    TILES = 4
    KERNEL = 5
    ROWS = 6
    COLUMNS = 7
    RUNS = 8
    ELEMENTS = 9
    TILE_ROWS = 10
    TILE_COLUMNS = 11
    COLUMN_TILES = 12
    CHUNK_RUNS = 13
    CHUNK_ELEMENTS = 14
    CHUNKS = 15
    CHUNKS_PER_SPLIT = 16
    # The steps that an outer reduction takes in registers before it moves on to the next columns.
    BLOCK = 17
    ONE = 18
    # The tasks of a tile in the second round. Those of a scan go through their chunks again.
    FINISHING_SPLITS = 19
    PARAMS = 20
