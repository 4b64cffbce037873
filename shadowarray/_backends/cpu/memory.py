"""Vector loads and stores: dense, reversed, strided or indexed, and whole or cut short at a loop's end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._ir import dtypes
from ..._ir.dtypes import DType, bool_
from . import primitives
from .builder import Function, Register, lane_numbers, literal, mangled, scalar_type, type_of

CACHE_LINE = 64


class Lanes(NamedTuple):
    """The loop axis that is spread over a vector, and how many of its lanes are in use.

    `active` is None when all are. `is_full` is set where that is known only at run time.
    """

    axis: int
    total: int
    active: str | None = None
    is_full: str | None = None

    def cases(self, f: Function) -> Iterator[bool]:
        """Iterate over this to write an access for whole vectors (True), partial ones, or both."""
        return iter([self.active is None]) if self.is_full is None else f.either(self.is_full, likely=True)

    def mask(self, f: Function) -> Register:
        active = f.splat(Register(f.let(f"trunc i64 {self.active} to i32"), dtypes.int32), self.total)
        return Register(
            f.let(f"icmp slt {lane_numbers(range(self.total))}, {active.text}"), bool_, self.total
        )


class Place(NamedTuple):
    """Where the lanes of an access are, in elements that each hold `width` values of `dtype`.

    Lane k is at `offset + k * stride + spread[k]` from `base`. The element at `base` always exists.
    """

    base: str
    offset: str
    stride: int | str
    spread: Register | None
    dtype: DType
    width: int

    @property
    def element(self) -> str:
        return scalar_type(self.dtype) if self.width == 1 else f"[2 x {scalar_type(self.dtype)}]"

    @property
    def is_dense(self) -> bool:
        return self.spread is None and self.stride in (1, -1)

    def first(self, f: Function) -> str:
        return f.at(self.base, self.offset, self.element)

    def masks_natively(self, f: Function) -> bool:
        wide_enough = self.dtype.itemsize >= 4 or f.target.vector_bytes == 64
        return self.is_dense and self.stride == self.width == 1 and wide_enough


def filler(dtype: DType) -> Register:
    """For unused lanes: a 1 sends no function down its rare path."""
    return literal({dtypes.float32: 0x3F800000, dtypes.float64: 0x3FF << 52}.get(dtype, 1), dtype)


def _read(f: Function, pointer: str, dtype: DType, lanes: int = 1) -> Register:
    return Register(
        f.let(f"load {type_of(dtype, lanes)}, ptr {pointer}, align {dtype.itemsize}"), dtype, lanes
    )


def _write(f: Function, pointer: str, value: Register) -> None:
    f.do(f"store {value}, ptr {pointer}, align {value.dtype.itemsize}")


def _lane_offsets(f: Function, place: Place, count: int, index_dtype: DType) -> Register:
    index = scalar_type(index_dtype)

    def spread_out(scalar: str | int) -> Register:
        return f.splat(primitives.convert(f, Register(str(scalar), dtypes.int64), index_dtype), count)

    offsets = spread_out(place.offset)
    if place.stride != 0:
        steps = f.let(f"mul {lane_numbers(range(count), index)}, {spread_out(place.stride).text}")
        offsets = offsets._replace(text=f.let(f"add {offsets}, {steps}"))
    if place.spread is not None:
        offsets = offsets._replace(text=f.let(f"add {offsets}, {place.spread.text}"))
    return offsets


def _lane_pointers(
    f: Function, place: Place, count: int, mask: Register | None, index_dtype: DType
) -> Iterator[str]:
    """The address of each lane. Those that are masked off get that of an element that exists."""
    if place.spread is None and mask is None:
        pointer = place.first(f)
        for _ in range(count):
            yield pointer
            pointer = f.at(pointer, place.stride, place.element)
        return
    offsets = _lane_offsets(f, place, count, index_dtype)
    if mask is not None:
        offsets = primitives.select(f, mask, offsets, literal(0, index_dtype))
    # Reloading each offset is quicker than extracting it, and `volatile` keeps it that way.
    spilled = f.stack_slot(offsets.type, 32)
    f.do(f"store volatile {offsets}, ptr {spilled}, align 32")
    for lane in range(count):
        index = scalar_type(index_dtype)
        offset = f.let(f"load volatile {index}, ptr {f.at(spilled, lane, index)}")
        yield f.let(f"getelementptr {place.element}, ptr {place.base}, {index} {offset}")


def _masked_load(f: Function, place: Place, mask: Register) -> Register:
    unused = f.splat(filler(place.dtype), mask.lanes)
    name = f"llvm.masked.load.{mangled(place.dtype, mask.lanes)}.p0"
    return unused._replace(
        text=f.call(unused.type, name, f"ptr {place.first(f)}", "i32 1", f"{mask}", f"{unused}")
    )


def _gather(
    f: Function, place: Place, part: int, count: int, mask: Register | None, index_dtype: DType
) -> Register:
    vector = Register("poison", place.dtype, count)
    for lane, pointer in enumerate(_lane_pointers(f, place, count, mask, index_dtype)):
        value = _read(f, f.at(pointer, part * place.dtype.itemsize), place.dtype)
        vector = vector._replace(text=f.let(f"insertelement {vector}, {value}, i32 {lane}"))
    return vector


def _whole_load(f: Function, place: Place, part: int, count: int, index_dtype: DType) -> Register:
    if not place.is_dense:
        return _gather(f, place, part, count, None, index_dtype)
    lowest = f.at(place.first(f), 0 if place.stride == 1 else 1 - count, place.element)
    block = _read(f, lowest, place.dtype, count * place.width)
    picks = range(part, block.lanes, place.width)[:: int(place.stride)]
    return block if picks == range(count) else f.shuffle(block, picks)


def _partial_load(f: Function, place: Place, part: int, lanes: Lanes) -> Register:
    if place.masks_natively(f):
        return _masked_load(f, place, lanes.mask(f))
    scalar = scalar_type(place.dtype)
    staged = f.stack_slot(type_of(place.dtype, lanes.total), 32)
    _write(f, staged, f.splat(filler(place.dtype), lanes.total))
    first = f.at(place.first(f), part, scalar)
    with f.loop(0, str(lanes.active), runs=True) as lane:
        source = f.at(first, f.i64("mul", lane, place.stride), place.element)
        _write(f, f.at(staged, lane, scalar), _read(f, source, place.dtype))
    return _read(f, staged, place.dtype, lanes.total)


def load(
    f: Function, place: Place, part: int, lanes: Lanes | None, guard: Register | None, index_dtype: DType
) -> Register:
    """A vector, or a scalar if `lanes` is None. Nothing outside the array is read where `guard` is false."""
    if lanes is None:
        pointer = place.first(f)
        if guard is not None:
            pointer = f.let(f"select {guard}, ptr {pointer}, ptr {place.base}")
        return _read(f, f.at(pointer, part * place.dtype.itemsize), place.dtype)
    if guard is not None and guard.lanes == 1 and place.spread is None:
        result = f.variable(f.splat(filler(place.dtype), lanes.total))
        with f.when(guard.text):
            result.set(load(f, place, part, lanes, None, index_dtype))
        return result.get()
    if guard is not None or place.spread is not None:
        return _irregular_load(f, place, part, lanes, guard, index_dtype)
    result = f.variable(Register("poison", place.dtype, lanes.total))
    for whole in lanes.cases(f):
        result.set(
            _whole_load(f, place, part, lanes.total, index_dtype)
            if whole
            else _partial_load(f, place, part, lanes)
        )
    return result.get()


def _irregular_load(
    f: Function, place: Place, part: int, lanes: Lanes, guard: Register | None, index_dtype: DType
) -> Register:
    count = lanes.total

    def masked() -> Register:
        mask = None if guard is None else f.splat(guard, count)
        if lanes.active is not None:
            in_use = lanes.mask(f)
            mask = in_use if mask is None else in_use._replace(text=f.let(f"and {mask}, {in_use.text}"))
        if mask is not None and place.masks_natively(f):
            return _masked_load(f, place, mask)
        if mask is not None and place.spread is None and place.stride == 0:
            is_wanted = Register(primitives.any_lane(f, mask), bool_)
            return f.splat(load(f, place, part, None, is_wanted, index_dtype), count)
        return _gather(f, place, part, count, mask, index_dtype)

    if guard is None or (lanes.active is not None and lanes.is_full is None):
        return masked()
    # Away from the seam of a concatenation, every lane is on or every lane is off.
    bits = f.let(f"bitcast {guard} to i{guard.lanes}")
    all_on = f.let(f"and i1 {f.let(f'icmp eq i{guard.lanes} {bits}, -1')}, {lanes.is_full or 'true'}")
    result = f.variable(f.splat(filler(place.dtype), count))
    for is_on in f.either(all_on) if place.spread is None else [False]:
        if is_on:
            result.set(_whole_load(f, place, part, count, index_dtype))
        else:
            with f.when(f.let(f"icmp ne i{guard.lanes} {bits}, 0"), likely=False):
                result.set(masked())
    return result.get()


def _write_or_stream(f: Function, pointer: str, block: Register, streams: str) -> None:
    """A streaming store spares reading the line that it overwrites, but must be aligned."""
    alignment = min(block.lanes * block.dtype.itemsize, CACHE_LINE)
    if not f.target.is_x86 or alignment < f.target.vector_bytes:
        _write(f, pointer, block)
        return
    mask = f.let(f"select i1 {streams}, i64 {alignment - 1}, i64 -1")
    for is_aligned in f.either(
        f.i64("icmp eq", f.i64("and", f.let(f"ptrtoint ptr {pointer} to i64"), mask), 0)
    ):
        if is_aligned:
            # `volatile` keeps LLVM from merging the two arms, which would drop the hint.
            f.do(f"store volatile {block}, ptr {pointer}, align {alignment}, !nontemporal !2")
        else:
            _write(f, pointer, block)


def _whole_store(
    f: Function, place: Place, values: Sequence[Register], index_dtype: DType, streams: str | None
) -> None:
    count = values[0].lanes
    if not place.is_dense:
        for lane, pointer in enumerate(_lane_pointers(f, place, count, None, index_dtype)):
            for part, value in enumerate(values):
                _write(f, f.at(pointer, part * place.dtype.itemsize), f.shuffle(value, [lane]))
        return
    picks = [
        lane + part * count for lane in range(count)[:: int(place.stride)] for part in range(place.width)
    ]
    block = values[0] if place.stride == place.width == 1 else f.shuffle(values[0], picks, values[-1])
    lowest = f.at(place.first(f), 0 if place.stride == 1 else 1 - count, place.element)
    if streams is None:
        _write(f, lowest, block)
    else:
        _write_or_stream(f, lowest, block, streams)


def _partial_store(
    f: Function, place: Place, values: Sequence[Register], lanes: Lanes, index_dtype: DType
) -> None:
    if place.masks_natively(f):
        name = f"llvm.masked.store.{mangled(place.dtype, lanes.total)}.p0"
        f.call("void", name, f"{values[0]}", f"ptr {place.first(f)}", "i32 1", f"{lanes.mask(f)}")
        return
    vectors = [_lane_offsets(f, place, lanes.total, index_dtype), *values]
    staged = [f.stack_slot(vector.type, 32) for vector in vectors]
    for slot, vector in zip(staged, vectors):
        _write(f, slot, vector)
    with f.loop(0, str(lanes.active), runs=True) as lane:
        offset, *parts = (
            _read(f, f.at(slot, lane, scalar_type(v.dtype)), v.dtype) for slot, v in zip(staged, vectors)
        )
        pointer = f.let(f"getelementptr {place.element}, ptr {place.base}, {offset}")
        for part, value in enumerate(parts):
            _write(f, f.at(pointer, part * place.dtype.itemsize), value)


def store(
    f: Function,
    place: Place,
    values: Sequence[Register],
    lanes: Lanes | None,
    index_dtype: DType,
    streams: str | None,
) -> None:
    """`streams` is a run-time flag for bypassing the caches, or None where that never helps."""
    if lanes is None:
        for part, value in enumerate(values):
            _write(f, f.at(place.first(f), part * place.dtype.itemsize), value)
        return
    values = [f.splat(value, lanes.total) for value in values]
    for whole in lanes.cases(f):
        if whole:
            _whole_store(f, place, values, index_dtype, streams)
        else:
            _partial_store(f, place, values, lanes, index_dtype)
