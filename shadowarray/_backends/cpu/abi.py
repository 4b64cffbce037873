"""How the launcher, the thread pool and a kernel talk to one another.

A kernel computes one task: a tile of ROW and COLUMN, and of a reduction a range of chunks. A chunk is a
tile of RUN and ELEMENT in which no accumulator takes more than `MAX_STEPS` steps. Each chunk's state goes
to scratch memory, and if `finish` is set, all the states there are merged pairwise. So the tree is the
same whether one task makes every chunk or several threads share them.
"""

from enum import IntEnum

KERNEL_PARAMETERS = (
    "ptr %items, ptr %config, i64 %row0, i64 %row1, i64 %column0, i64 %column1, "
    "i64 %chunk0, i64 %chunk1, i1 %finish, ptr %scratch"
)

# Native code reads its arguments out of a tuple of NumPy arrays, since asking Python for each address
# would cost more than a small kernel does. The driver checks these offsets.
TUPLE_ITEMS = tuple.__basicsize__
ARRAY_DATA = object.__basicsize__


class Field(IntEnum):
    """The int64 fields of a launch's configuration. The kernel's own parameters follow them."""

    KERNEL = 0
    ROWS = 1
    COLUMNS = 2
    RUNS = 3
    ELEMENTS = 4
    TILE_ROWS = 5
    TILE_COLUMNS = 6
    COLUMN_TILES = 7
    TILES = 8
    CHUNK_RUNS = 9
    CHUNK_ELEMENTS = 10
    CHUNKS = 11
    # Above 1, each tile's chunks are split among this many tasks, and a second round finishes the tiles.
    SPLITS = 12
    CHUNKS_PER_SPLIT = 13
    # Of each thread, or of each tile if the chunks are split.
    SCRATCH_BYTES = 14
    # The steps that an outer reduction takes in registers before it moves on to the next columns.
    BLOCK = 15
    ONE = 16
    # Whether the outputs are too large to be worth caching.
    STREAMS = 17
    PARAMS = 18
