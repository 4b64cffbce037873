"""From a launch to its source, grids, block sizes and integer arguments: all that sizes decide.

The sizes may be traced, as in `_compiler/sizes.py`. What selects code is made an int, which pins it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..._ir import dtypes
from ..._ir.body import Body
from ..._ir.divisor import magic_and_shift
from ..._ir.kernel import COLUMN, ELEMENT, ROW, RUN, Access, Launch, Param
from ..._ir.program import Instruction
from ..._ir.reduction import Walk
from .form import CACHED_KERNELS, ELEMENTS, OUTPUTS, Entry, Form, Pair, Source, body_of
from .geometry import Block, Geometry, Tree, Weight, ceil_div
from .maps import write_map, write_tiled_map
from .reductions import words_kept, write_reduction
from .scans import write_scan
from .translate import Translation

# Flat indices run past their end by up to a block.
_INT32_COUNTS_BELOW = (1 << 31) - (1 << 20)
# In a shorter row, too many of the vectors are cut by its ends.
_SHORTEST_SKEWED_ROW = 64


class Phase(NamedTuple):
    """One launch of an entry.

    Attributes
    ----------
    integers, constexprs
        The values of the entry's parameters of each kind.
    divisors
        For each integer, a power of two that the compiler may assume divides it.
    vector_pointers
        The numbers of the pointers whose alignment allows wider accesses.
    """

    entry: Entry
    programs: int
    warps: int
    integers: tuple[int, ...]
    constexprs: tuple[int, ...]
    divisors: tuple[int, ...]
    vector_pointers: tuple[int, ...]


class Schedule(NamedTuple):
    """`pointers` has a buffer's number and the bytes to add to it. Each partial has `states` elements."""

    source: Source
    phases: tuple[Phase, ...]
    pointers: tuple[tuple[int, int], ...]
    states: int


@lru_cache(maxsize=CACHED_KERNELS)
def _source_of(form: Form) -> Source:
    translation = Translation(form)
    if form.kernel.walk is Walk.SCAN:
        write_scan(translation)
    elif translation.body.passes:
        write_reduction(translation)
    elif form.kernel.transposes:
        write_tiled_map(translation)
    else:
        write_map(translation)
    return translation.source()


def _size(instructions: Sequence[Instruction]) -> int:
    """How many instructions an element takes, with those of rare cases, loops and reducers' steps."""
    programs = [attr for op, _, _, attr in instructions if op == "rarely"]
    programs += [attr[1] for op, _, _, attr in instructions if op == "loop"]
    programs += [attr.step for op, _, _, attr in instructions if op in ("reduce", "scan")]
    return len(instructions) + sum(_size(program.instructions) for program in programs)


def _signed(number: int, dtype: dtypes.DType) -> int:
    half = 1 << (8 * dtype.itemsize - 1)
    # A traced size has 64 bits at the most.
    if type(number) is not int and dtype.itemsize == 8:
        return number
    return (number + half) % (2 * half) - half


def _common_power(number: int, power_of_two: int) -> int:
    """Their greatest common divisor. For a traced size, this leaves guards on nothing more."""
    while number % power_of_two != 0:
        power_of_two //= 2
    return power_of_two


class _Scheduler:
    def __init__(self, launch: Launch, geometry: Geometry) -> None:
        self.launch = launch
        self.geometry = geometry
        self.kernel = kernel = launch.kernel
        self.body: Body = body_of(kernel)
        self.accesses = [step.attr[0] for step in kernel.steps if step.kind == "load"]
        self.accesses += [access for access, _, _ in kernel.stores]
        self.is_map = kernel.walk is not Walk.SCAN and not self.body.passes
        self.is_tiled = self.is_map and kernel.transposes
        self.outputs = launch.sizes[ROW] * launch.sizes[COLUMN]
        self.count = launch.sizes[RUN] * launch.sizes[ELEMENT]
        self.tree = Tree(1, 1, 1) if self.is_map else geometry.tree(kernel.walk, self.outputs, self.count)
        self.dense = self._dense_pair()
        # The accesses that can be vectors, and the longest such vector.
        axes = OUTPUTS if self.is_tiled else self.dense[1:]
        self.vectors = [a for a in self.accesses if any(a.strides[axis] in (1, -1) for axis in axes)]
        longest = max([1, *(geometry.vector_bytes // access.dtype.itemsize for access in self.vectors)])
        varying = [a for a in self.accesses if self.is_map or a.strides[ELEMENT] != 0] or self.accesses
        widest = max(access.dtype.itemsize for access in varying)
        has_vectors = any(access in self.vectors for access in varying)
        is_real = not any(step.dtype in dtypes.COMPONENT for step in kernel.steps)
        columns = kernel.walk is Walk.SCAN and self.dense == OUTPUTS and is_real
        # Where no two outputs are known to be neighbours, Triton 3.6 lays its threads along the lanes.
        columns &= launch.sizes[ROW] == 1 or launch.sizes[COLUMN] % 2 == 0
        self.weight = Weight(_size(self.body.instructions), len(self.accesses), widest, has_vectors, columns)
        self.block, self.block_values = self._blocks()
        # No vector is longer than a thread's share of the block, or than the block's last axis.
        each = max(1, self.block.outputs * self.tree.lanes // (32 * self.block.warps))
        self.width = min(longest, each, self.tree.lanes if self.dense == ELEMENTS else self.block.outputs)
        self.form = self._form()

    def _value(self, number: int | Param) -> int:
        return self.launch.params[number.number] if isinstance(number, Param) else number

    def _dense_pair(self) -> Pair:
        if self.kernel.walk is Walk.SCAN:
            along, across = (
                sum(a.strides[axis] in (1, -1) for a in self.accesses) for axis in (ELEMENT, COLUMN)
            )
            return ELEMENTS if along >= across else OUTPUTS
        return ELEMENTS if self.kernel.walk is Walk.INNER and not self.is_map else OUTPUTS

    def _form(self) -> Form:
        sizes, (lanes, steps, splits) = self.launch.sizes, self.tree
        nested = frozenset(pair for pair in (OUTPUTS, ELEMENTS) if sizes[pair[0]] > 1 and not self.is_tiled)
        flat = frozenset(
            (access, (outer, inner))
            for access in self.accesses
            for outer, inner in nested
            if access.strides[inner] == 1 and self._value(access.strides[outer]) == sizes[inner]
        )
        skewed = () if ELEMENTS in nested else self._skewed()
        chunks = 0
        if len(self.body.passes) > 1:
            needed, kept = (
                ceil_div(self.count + (self.width - 1) * bool(skewed), lanes),
                words_kept(self.body),
            )
            chunks = int(self.geometry.chunks_in_registers(self.kernel.walk, needed, kept, self.weight))
        # Not every whole chunk is counted, so that similar lengths share their code.
        whole = chunks if self.count == chunks * lanes else max(0, min(self.count // lanes, chunks - 2))
        unroll = 1 if chunks else self.block.unroll
        narrow = max(self.outputs * splits, lanes * steps * splits) < _INT32_COUNTS_BELOW
        counter = self.kernel.index_dtype if narrow else dtypes.int64
        bundled, bundle = self._bundled(chunks or unroll)
        return Form(
            self.kernel,
            counter,
            nested,
            flat,
            self.dense,
            splits > 1,
            chunks,
            int(whole),
            unroll,
            skewed,
            bundled,
            bundle,
            self.geometry.card.has_slow_float64,
            self.geometry.card.takes_ptx,
        )

    def _dense_rows(self) -> list[Access]:
        """The accesses to real elements that lie side by side along ELEMENT, with nothing computed."""
        plain = [step.attr[0] for step in self.kernel.steps if step.kind == "load" and not step.args]
        plain += [access for access, _, extra in self.kernel.stores if extra is None]
        return [each for each in plain if each.strides[ELEMENT] == 1 and each.dtype not in dtypes.COMPONENT]

    def _row_starts(self, access: Access, width: int) -> tuple[int, ...]:
        """How far the offset, and a step along ROW and along COLUMN, move a row within a vector."""
        steps = [access.strides[axis] if self.launch.sizes[axis] > 1 else 0 for axis in OUTPUTS]
        return tuple(int(self._value(number) % width) for number in (access.offset, *steps))

    def _skewed(self) -> tuple[Access, ...]:
        """The most accesses whose rows start at the same places within vectors, unless aligned ones are as many."""
        if self.is_map or self.kernel.walk is not Walk.INNER or self.count < _SHORTEST_SKEWED_ROW:
            return ()
        alike: dict[tuple[int, ...], list[Access]] = {(0, 0, 0): []}
        for access in self._dense_rows():
            if (starts := self._row_starts(access, self.width))[0] == 0:
                alike.setdefault(starts, []).append(access)
        most = max(alike, key=lambda starts: len(alike[starts]))
        return tuple(alike[most]) if any(most) else ()

    def _bundled(self, steps: int) -> tuple[tuple[Access, ...], int]:
        """The accesses to short rows that can be vectors, when `steps` are written out, and their length."""
        if self.kernel.walk is Walk.SHORT and self.tree.lanes == 1:
            widest = math.gcd(steps, 4, self.geometry.vector_bytes // self.weight.widest_itemsize)
            longest = _common_power(self.count, widest)
            for width in (4, 2):
                found = tuple(each for each in self._dense_rows() if not any(self._row_starts(each, width)))
                if found and width <= longest and self.geometry.vector_bytes > 1:
                    return found, width
        return (), 1

    def _vector_params(self) -> set[Param]:
        """The parameters whose divisors decide whether a vector is aligned, and wholly inside its guard."""
        steps = self.kernel.steps
        located = [(step.attr[0], step.args) for step in steps if step.kind == "load"]
        located += [(access, () if extra is None else (extra,)) for access, _, extra in self.kernel.stores]
        located = [(access, args) for access, args in located if access in self.vectors]
        found = [number for access, _ in located for number in (*access.strides, access.offset)]
        pending = [arg for _, args in located for arg in args]
        while pending:
            kind, _, args, attr = steps[pending.pop()]
            if kind == "index":
                found += [*attr[0], *attr[1], attr[2]]
            elif kind == "guard":
                found.append(attr)
                pending += args
        return {number for number in found if isinstance(number, Param)}

    def _is_ragged(self, length: int, width: int) -> bool:
        """Whether only the mask at the end of the dense pair keeps some access from being a vector."""

        def is_aligned(access: Access) -> bool:
            skipped = self.dense if (access, self.dense) in self.form.flat else self.dense[1:]
            others = [stride for axis, stride in enumerate(access.strides) if axis not in skipped]
            is_flat = self.dense not in self.form.nested or len(skipped) == 2
            return is_flat and all(self._value(stride) % width == 0 for stride in others)

        return length % width != 0 and any(map(is_aligned, self.vectors))

    def _blocks(self) -> tuple[Block, dict[str, int]]:
        """The main block, and the arguments that depend on the kind of kernel."""
        rows, columns, _, _ = self.launch.sizes
        if self.is_tiled:
            block, width = self.geometry.tile(rows, columns, self.weight)
            across, height = ceil_div(columns, width), block.outputs // width
            blocks = across * ceil_div(rows, height)
            return block, {"ROWS": height, "COLUMNS": width, "tiles_across": across, "blocks": blocks}
        if self.is_map:
            block = self.geometry.map_block(self.outputs, self.weight)
        else:
            block = self.geometry.block(
                self.kernel.walk, self.outputs, self.count, self.tree.lanes, self.weight
            )
        return block, {"blocks": ceil_div(self.outputs, block.outputs)}

    def schedule(self) -> Schedule:
        source = _source_of(self.form)
        sizes, (lanes, steps, splits) = self.launch.sizes, self.tree
        block, values, width = self.block, self.block_values, self.width
        along_lanes = self.dense == ELEMENTS
        # In skewed rows, the lanes of a vector are not those of a group.
        group = 1 if self.form.skewed else _common_power(sizes[self.dense[1]], width)
        ragged = self._is_ragged(self.count if along_lanes else self.outputs, width)
        values |= {f"param{number}": value for number, value in enumerate(self.launch.params)}
        values |= {"rows": sizes[ROW], "columns": sizes[COLUMN], "elements": sizes[ELEMENT]}
        values |= {"outputs": self.outputs, "count": self.count, "span": lanes * steps, "splits": splits}
        values |= {"GROUP": group, "VECTOR": width, "RAGGED": int(ragged and (along_lanes or self.is_map))}
        divisible = {f"param{param.number}" for param in self._vector_params()}
        divisible |= {"rows", "columns"} if self.is_tiled else {"count" if along_lanes else "outputs"}
        divisors = {name: _common_power(values[name], width) for name in divisible}
        vector_pointers = tuple(
            number
            for number, (access, _, _) in enumerate(source.pointers)
            if self.geometry.vector_bytes > 1
            and block.vectors
            and (access in (*self.vectors, *self.form.bundled) or access.dtype in dtypes.COMPONENT)
        )
        phases = []
        for entry in source.entries:
            if entry.name == "finish_kernel":
                block, lanes = self.geometry.finish_block(self.outputs, splits)
                values["GROUP"], divisors, vector_pointers = 1, {}, ()
                programs = ceil_div(self.outputs, block.outputs)
            else:
                programs = values["blocks"] * splits
            values |= {"OUTPUTS": block.outputs, "THREADS": block.warps * self.geometry.card.warp_size}
            values |= {"LANES": lanes, "LEVELS": lanes.bit_length() - 1}
            integers = tuple(_signed(self._integer(name, values), dtype) for name, dtype in entry.integers)
            constexprs = tuple(int(values[name]) for name in entry.constexprs)
            known = tuple(divisors.get(name, 1) for name, _ in entry.integers)
            phases.append(Phase(entry, programs, block.warps, integers, constexprs, known, vector_pointers))
        pointers = tuple(
            (
                access.buffer,
                (self._value(access.offset) * includes - (group - 1) * mirrored) * access.dtype.itemsize,
            )
            for access, includes, mirrored in source.pointers
        )
        return Schedule(source, tuple(phases), pointers, self.outputs * splits)

    def _integer(self, name: str, values: dict[str, int]) -> int:
        if name in values:
            return values[name]
        size, _, part = name.rpartition("_")
        magic, shift = magic_and_shift(values[size], 8 * self.form.counter.itemsize)
        return magic if part == "magic" else shift


def schedule(launch: Launch, geometry: Geometry) -> Schedule:
    return _Scheduler(launch, geometry).schedule()
