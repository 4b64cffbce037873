"""Block sizes. They follow from shapes and dtypes, never from timing, so results repeat."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from ..._ir.reduction import MAX_STEPS, Walk
from ..base import Limits

_MOST_LANES = 1024
LIMITS = Limits(
    longest_row=_MOST_LANES * MAX_STEPS, longest_lone_row=1 << 14, fewest_long_rows=256, fewest_columns=1
)
# Spans are whole multiples of this many steps, so that how far a loop is unrolled cannot move them.
_MOST_UNROLLED = 4
# A scan carries its state from step to step. In float64, this many roundings and those of the trees are below
# 2**-25 of a sum that has cancelled to 1e-5 of its terms.
MOST_SCAN_STEPS = 2048
# The compute capabilities with float64 at half the rate of float32. The others have a 32nd of it, or less.
_FAST_FLOAT64 = (60, 70, 80, 90, 100)


class Tree(NamedTuple):
    """The order in which elements combine: `splits` programs an output, each `steps` times over `lanes`."""

    lanes: int
    steps: int
    splits: int


class Block(NamedTuple):
    """One program's share: its outputs and warps, the steps in a trip of its loop, and whether to load vectors."""

    outputs: int
    warps: int = 1
    unroll: int = 1
    vectors: bool = True


class Weight(NamedTuple):
    """What block sizes, but never a `Tree`, may know of a kernel.

    `scans_columns` is for real numbers whose outputs, and not elements, are neighbours in memory.
    """

    instructions: int
    accesses: int
    widest_itemsize: int
    has_vectors: bool
    scans_columns: bool


class Card(NamedTuple):
    """What kernels know of the GPU. The defaults are those of NVIDIA's cards for data centres."""

    warp_size: int = 32
    has_slow_float64: bool = False
    takes_ptx: bool = True

    @classmethod
    def of(cls, target: Any) -> Card:
        """From Triton's `GPUTarget`."""
        is_fast = target.arch in _FAST_FLOAT64 if target.backend == "cuda" else target.arch.startswith("gfx9")
        return cls(target.warp_size, not is_fast, target.backend == "cuda")


def ceil_div(numerator: int, divisor: int) -> int:
    return -(-numerator // divisor)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def _first_holding(size: int, classes: tuple[int, ...]) -> int:
    return next((bound for bound in classes if size <= bound), classes[-1])


def _tree(lanes: int, count: int, most_steps: int) -> Tree:
    chunks = ceil_div(count, lanes)
    steps = ceil_div(min(chunks, most_steps), _MOST_UNROLLED) * _MOST_UNROLLED
    return Tree(lanes, steps, ceil_div(chunks, steps))


class Geometry(ABC):
    """How a device divides the work."""

    # The widest access worth arranging for.
    vector_bytes: int

    def __init__(self, card: Card | None = None) -> None:
        self.card = card or Card()

    @abstractmethod
    def map_block(self, outputs: int, weight: Weight) -> Block: ...

    @abstractmethod
    def tile(self, rows: int, columns: int, weight: Weight) -> tuple[Block, int]:
        """A transposing map's block, and how many columns wide it is."""

    @abstractmethod
    def tree(self, walk: Walk, outputs: int, count: int) -> Tree:
        """For `count` elements an output. A row within `LIMITS` is never split, so fusion cannot show."""

    @abstractmethod
    def block(self, walk: Walk, outputs: int, count: int, lanes: int, weight: Weight) -> Block: ...

    @abstractmethod
    def finish_block(self, outputs: int, splits: int) -> tuple[Block, int]:
        """The block that merges the splits' states, and its lanes. They are part of the tree."""

    @abstractmethod
    def chunks_in_registers(self, walk: Walk, chunks: int, words_kept: int, weight: Weight) -> int:
        """How many steps of a row kernel to write out, at least `chunks`, or 0 for a loop."""


class GpuGeometry(Geometry):
    """For cards of 100 to 200 multiprocessors. Worked out from their specifications, and not yet timed."""

    vector_bytes = 16
    _WARPS = 4
    _THREADS = 32 * _WARPS
    # Enough programs for every multiprocessor to have several in flight.
    _PROGRAMS = 2048
    # Fewer steps than this do not repay a program's tree and the trip of its state through memory.
    _FEWEST_STEPS = 16
    # Above this, arithmetic hides the latency of memory, and a second vector a thread only costs registers.
    _LIGHT_INSTRUCTIONS = 160
    _LIGHT_ACCESSES = 8
    # As for a sum of squares. Four times the lanes of `var` or a layer norm would take all the registers.
    _FEW_INSTRUCTIONS = 16
    # Of a thread's 255 registers, those that may hold a row. More would halve the programs in flight.
    _ROW_REGISTERS = 64
    _MOST_INSTRUCTIONS_WRITTEN = 4000

    def _is_light(self, weight: Weight) -> bool:
        return weight.instructions <= self._LIGHT_INSTRUCTIONS and weight.accesses <= self._LIGHT_ACCESSES

    def _lanes_a_thread(self, weight: Weight) -> int:
        """One vector. Bytes get only half of one, since their states are wide."""
        return min(max(self.vector_bytes // weight.widest_itemsize, 2), 8)

    def map_block(self, outputs: int, weight: Weight) -> Block:
        vector = self.vector_bytes // weight.widest_itemsize
        return Block(
            self._THREADS * (min(2 * vector, 16) if self._is_light(weight) else min(vector, 8)), self._WARPS
        )

    def tile(self, rows: int, columns: int, weight: Weight) -> tuple[Block, int]:
        area, sides = 1024, (4, 32)
        width = _first_holding(columns, sides) if columns <= rows else area // _first_holding(rows, sides)
        roomy = self._is_light(weight) and weight.widest_itemsize <= 8
        return Block(area, self._WARPS if roomy else 2 * self._WARPS), width

    def _nominal_outputs(self, walk: Walk, lanes: int) -> int:
        return max(1, (1024 if walk is Walk.SCAN else 512) // lanes)

    def tree(self, walk: Walk, outputs: int, count: int) -> Tree:
        if walk is Walk.SHORT:
            return _tree(1, count, count)
        if walk is Walk.INNER:
            # Up to eight steps a lane keep most merging out of the costlier shuffles.
            lanes = min(max(_power_of_two(count) // 8, 16), _MOST_LANES)
            is_busy = count <= LIMITS.longest_lone_row or outputs >= LIMITS.fewest_long_rows
            if is_busy and count <= LIMITS.longest_row:
                return _tree(lanes, count, count)
        elif walk is Walk.OUTER:
            lanes = 128 if outputs <= 4 else 32 if outputs <= 16 else 8 if outputs < 1 << 18 else 1
        else:
            lanes = 1024 if outputs < 4 else 128 if outputs < 64 else 32
            lanes = min(lanes, _first_holding(count, (8, 32, 128, 1024)))
        blocks = ceil_div(outputs, self._nominal_outputs(walk, lanes))
        if walk is Walk.SCAN and blocks >= LIMITS.fewest_long_rows and count <= lanes * MOST_SCAN_STEPS:
            # A second phase would read the input again.
            return _tree(lanes, count, count)
        steps = ceil_div(count, lanes * max(1, self._PROGRAMS // blocks))
        return _tree(lanes, count, min(max(steps, self._FEWEST_STEPS), MAX_STEPS))

    def block(self, walk: Walk, outputs: int, count: int, lanes: int, weight: Weight) -> Block:
        each = self._lanes_a_thread(weight)
        if walk is Walk.SHORT and not weight.has_vectors:
            each = 1
        size = max(1, self._THREADS * each // lanes)
        if walk in (Walk.OUTER, Walk.SCAN):
            size = self._nominal_outputs(walk, lanes)
        if (
            weight.scans_columns
            and lanes <= 32 <= outputs
            and self._is_light(weight)
            and weight.accesses <= 3
        ):
            # A thread takes a column. With vectors its lanes would lie in many warps, which meet at each level.
            return Block(size, size // 32, vectors=False)
        is_lean = weight.instructions <= self._FEW_INSTRUCTIONS and weight.widest_itemsize == 4
        if walk is Walk.INNER and count <= 2 * lanes and is_lean and outputs >= 4 * size * self._PROGRAMS:
            # With so few steps, most of a thread's instructions would only set it up.
            return Block(4 * size, self._WARPS)
        unrolls = self._is_light(weight) and walk is not Walk.SCAN and count > 2 * lanes
        return Block(size, size * lanes // (32 * each), _MOST_UNROLLED if unrolls else 1)

    def finish_block(self, outputs: int, splits: int) -> tuple[Block, int]:
        lanes = _first_holding(ceil_div(splits, 8), (1, 16, 256))
        return Block(256 // lanes, 8), lanes

    def chunks_in_registers(self, walk: Walk, chunks: int, words_kept: int, weight: Weight) -> int:
        if walk is Walk.INNER:
            chunks = next((size for size in (1, 2, 4, 6, 8, 9) if chunks <= size), 0)
        fits = chunks * words_kept * self._lanes_a_thread(weight) <= self._ROW_REGISTERS
        return chunks if fits and chunks * weight.instructions <= self._MOST_INSTRUCTIONS_WRITTEN else 0


class HostGeometry(Geometry):
    """For the interpreter, where each instruction of each program costs as much as some 10,000 lanes."""

    vector_bytes = 1
    _AREA = 1 << 16

    def _outputs_beside(self, outputs: int, lanes: int) -> int:
        return min(_power_of_two(outputs), self._AREA // lanes)

    def map_block(self, outputs: int, weight: Weight) -> Block:
        return Block(self._outputs_beside(outputs, 1))

    def tile(self, rows: int, columns: int, weight: Weight) -> tuple[Block, int]:
        width = self._outputs_beside(columns, min(_power_of_two(rows), 256))
        return Block(width * self._outputs_beside(rows, width)), width

    def tree(self, walk: Walk, outputs: int, count: int) -> Tree:
        neighbours = min(_power_of_two(outputs), 1024) if walk is Walk.OUTER else 1
        return _tree(self._outputs_beside(count, neighbours), count, MAX_STEPS)

    def block(self, walk: Walk, outputs: int, count: int, lanes: int, weight: Weight) -> Block:
        return Block(self._outputs_beside(outputs, lanes))

    def finish_block(self, outputs: int, splits: int) -> tuple[Block, int]:
        lanes = self._outputs_beside(splits, 1)
        return Block(self._outputs_beside(outputs, lanes)), lanes

    def chunks_in_registers(self, walk: Walk, chunks: int, words_kept: int, weight: Weight) -> int:
        return int(chunks == 1)
