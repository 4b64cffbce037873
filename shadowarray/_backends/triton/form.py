"""What decides a kernel's source text, and what the host must know of that text to launch it.

Generated code sees two axes, each a pair of the description's axes flattened: *outputs* (ROW, COLUMN) and
*elements* (RUN, ELEMENT). So neither a short COLUMN nor a short ELEMENT leaves lanes idle.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ..._ir.body import Body
from ..._ir.dtypes import DType
from ..._ir.kernel import COLUMN, ELEMENT, ROW, RUN, Access, Kernel

# How many kernels each of this back end's in-memory caches holds.
CACHED_KERNELS = 1024

Pair = tuple[int, int]
OUTPUTS: Pair = (ROW, COLUMN)
ELEMENTS: Pair = (RUN, ELEMENT)

body_of = lru_cache(maxsize=64)(Body)


class Form(NamedTuple):
    """All that the source depends on. Block sizes are not here: they are arguments of the source.

    Attributes
    ----------
    counter
        The dtype of flat indices, which may need 64 bits when offsets do not.
    nested
        The pairs whose outer axis is longer than 1, so that a flat index must be divided.
    flat
        The accesses that are dense across both axes of a pair, and take its flat index as it is.
    dense
        The pair along the last axis of a block, where vector accesses are possible.
    two_phases
        Several programs share the elements of an output, and pass their states through memory.
    chunks, whole_chunks
        For a row kept in registers, how many steps are written out, and how many of them end inside the row.
        0 for a loop.
    unroll
        How many steps a trip of a loop takes.
    skewed
        The accesses whose rows start inside a vector, all at the same place. See `triton_kernels/skews.py`.
    bundled, bundle
        The accesses of short rows whose vectors each serve `bundle` steps. See `triton_kernels/short_rows.py`.
    """

    kernel: Kernel
    counter: DType
    nested: frozenset[Pair]
    flat: frozenset[tuple[Access, Pair]]
    dense: Pair
    two_phases: bool
    chunks: int
    whole_chunks: int
    unroll: int
    skewed: tuple[Access, ...]
    bundled: tuple[Access, ...]
    bundle: int
    has_slow_float64: bool
    takes_ptx: bool


class Pointer(NamedTuple):
    """A pointer argument. Each access has its own, so that each has its own alignment.

    The host adds the access's offset when `includes_offset`. It points `GROUP - 1` elements lower when
    `mirrored`, where the load is a descending one done as ascending vectors.
    """

    access: Access
    includes_offset: bool
    mirrored: bool


class Entry(NamedTuple):
    """A kernel function. Its parameters are the module's shared ones, these integers and these constexprs."""

    name: str
    integers: tuple[tuple[str, DType], ...]
    constexprs: tuple[str, ...]


class Source(NamedTuple):
    """A generated module, whose entries are launched in order.

    Each entry's first parameters are the `pointers`, then a pointer for each of the `partials` (the states
    that pass between phases), then the bits of each part of each scalar. `shared` has their names and types.
    """

    definitions: str
    entries: tuple[Entry, ...]
    pointers: tuple[Pointer, ...]
    partials: tuple[DType, ...]
    shared: tuple[tuple[str, str], ...]
