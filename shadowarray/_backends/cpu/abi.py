"""How the launcher, the thread pool and a kernel talk to one another.

A kernel computes one task: a tile of ROW and COLUMN, and of a reduction a range of chunks. A chunk is a
tile of RUN and ELEMENT in which no accumulator takes more than `MAX_STEPS` steps. Each chunk's state goes
to scratch memory, and if `finish` is set, all the states there are merged pairwise. So the tree is the
same whether one task makes every chunk or several threads share them.

A long vector's scan takes two rounds over its chunks. The first finds their totals, and the second scans each from
the merged totals of those before it.
"""

import struct
from array import array
from enum import IntEnum, IntFlag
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


class Fault(IntFlag):
    """What a kernel has made of finite operands, or for a NaN of any others."""

    NAN = 1
    INFINITY = 2
    # A sum or a product is infinite, as one of its terms may have been.
    INFINITE_TOTAL = 4


# The bits of `Fault` that kernels have set. They run one at a time, so they can share it.
FAULTS = array("q", [0])


class Field(IntEnum):
    """The int64 fields of a launch's configuration. The kernel's own parameters follow them."""

    # The native core knows some by their numbers, and settles THREADS and STREAMS at each launch.
    # How many threads may take part, or 0 for a launch so brief that it keeps the GIL.
    THREADS = 0
    # Whether the outputs are too large to be worth caching.
    STREAMS = 1
    # Of each thread, or of each tile if the chunks are split.
    SCRATCH_BYTES = 2
    # Above 1, each tile's chunks are split among this many tasks, and a second round finishes the tiles.
    SPLITS = 3
    TILES = 4
    # The address of `FAULTS`.
    FAULTS = 5
    KERNEL = 6
    ROWS = 7
    COLUMNS = 8
    RUNS = 9
    ELEMENTS = 10
    TILE_ROWS = 11
    TILE_COLUMNS = 12
    COLUMN_TILES = 13
    CHUNK_RUNS = 14
    CHUNK_ELEMENTS = 15
    CHUNKS = 16
    CHUNKS_PER_SPLIT = 17
    # The steps that an outer reduction takes in registers before it moves on to the next columns.
    BLOCK = 18
    ONE = 19
    # The tasks of a tile in the second round. Those of a scan go through their chunks again.
    FINISHING_SPLITS = 20
    PARAMS = 21


LINE = 8  # Words in a cache line.
_MAX_HELPERS = 1023


class Word(IntEnum):
    """The int64 words that the threads share.

    After them each thread has two lines: `asleep` and its lock, and then the next and the end of its share of tasks.
    """

    OPEN_JOB = 0  # The number of the job that may be joined, or 0.
    HELPING = LINE
    LAST_JOB = 2 * LINE
    POINTERS = LAST_JOB + 1
    CONFIG = LAST_JOB + 2
    SCRATCH = LAST_JOB + 3
    FINISHING = LAST_JOB + 4
    THREADS = LAST_JOB + 5
    FLOAT_MODE = LAST_JOB + 6
    BLAS_SPIN_TIME = LAST_JOB + 7  # An address, or 0.
    HELPERS = 4 * LINE


WORDS = Word.HELPERS + 2 * LINE * (_MAX_HELPERS + 1)
