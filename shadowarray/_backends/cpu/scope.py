"""A place in a kernel's loop nest, with the values that are known there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

from ..._ir import casts, dtypes
from ..._ir.body import Body, Store, Watched
from ..._ir.kernel import COLUMN, ELEMENT, Access, Param
from . import faults, memory, primitives
from .abi import Field
from .builder import Function, Register, lane_numbers, scalar_type
from .memory import Lanes, Place

_AHEAD_BYTES = 2048
# More than these keep memory busy by themselves.
_FEW_STREAMS = 4


class Scope:
    """Each value is computed in the outermost scope that asks for it. Only lanes' values are vectors."""

    def __init__(self, f: Function, body: Body) -> None:
        self.f = f
        self.body = body
        kernel = body.kernel
        self.params = [self.field(Field.PARAMS + number) for number in range(kernel.params)]
        self.pointers = [
            f.let(f"load ptr, ptr {f.at('%pointers', n, 'ptr')}") for n in range(len(kernel.arguments))
        ]
        accesses = [attr.access for op, _, _, attr in body.instructions if op == "load"]
        accesses += [access for access, _, _ in kernel.stores]
        # For each distinct pattern of strides, its offset at the current positions.
        self.offsets = {self._pattern(access): str(self.integer(access.offset)) for access in accesses}
        one = f.let(f"sitofp i64 {self.field(Field.ONE)} to double")
        self.one = Register(one, dtypes.float64) if f.target.cpu.startswith("znver") else None
        self.streams = f.i64("icmp ne", self.field(Field.STREAMS), 0)
        self.faults = f.let(f"inttoptr i64 {self.field(Field.FAULTS)} to ptr")
        self.watched: frozenset[Watched] = frozenset()
        self.positions: dict[int, str] = {}
        self.lanes: Lanes | None = None
        self.values: dict[int, Any] = {}
        self.widened: dict[int, Register] = {}

    @staticmethod
    def _pattern(access: Access) -> tuple[int | Param, ...]:
        return (*access.strides, access.offset)

    def field(self, number: int) -> str:
        return self.f.let(f"load i64, ptr {self.f.at('%config', int(number), 'i64')}")

    def integer(self, number: int | Param) -> int | str:
        return self.params[number.number] if isinstance(number, Param) else number

    def at(self, axis: int, position: str, lanes: Lanes | None = None) -> Scope:
        """The scope inside a loop over an axis."""
        f, inner = self.f, copy(self)
        inner.positions = {**self.positions, axis: position}
        inner.lanes = lanes or self.lanes
        inner.values, inner.widened = dict(self.values), dict(self.widened)
        inner.offsets = {
            pattern: f.i64("add", offset, f.i64("mul", position, self.integer(pattern[axis])))
            if pattern[axis] != 0
            else offset
            for pattern, offset in self.offsets.items()
        }
        return inner

    def lanes_to_alignment(self, store: Store, axis: int, start: str, count: int) -> str | None:
        """How many elements a streaming store must skip to reach an aligned address."""
        access = store.access
        if access.strides[axis] != 1 or (store.extra is not None and axis in self.body.axes[store.extra]):
            return None
        f, first = self.f, self.at(axis, start)
        place = first.place(access, None if store.extra is None else first.compute([store.extra])[0])
        element = f.i64("udiv", f.let(f"ptrtoint ptr {place.first(f)} to i64"), access.dtype.itemsize)
        grain = min(count, memory.CACHE_LINE // access.dtype.itemsize)
        return f.let(
            f"select i1 {self.streams}, i64 {f.i64('and', f.i64('sub', 0, element), grain - 1)}, i64 0"
        )

    def hoist(self, wanted: Iterable[int]) -> None:
        """Compute as much of what `wanted` needs as can be computed here."""
        body = self.body
        for at in body.needed(wanted, self.values):
            op, _, args, _ = body.instructions[at]
            if (
                op != "scan"
                and body.axes[at] <= self.positions.keys()
                and all(arg in self.values for arg in args)
            ):
                self.values[at] = self._emit(at)

    def compute(self, wanted: Sequence[int]) -> list[Register]:
        for at in self.body.needed(wanted, self.values):
            self.values[at] = self._emit(at)
        return [self.values[at] for at in wanted]

    def _varies(self, axes: frozenset[int]) -> bool:
        return self.lanes is not None and self.lanes.axis in axes

    def place(self, access: Access, extra: Register | None) -> Place:
        offset, spread = self.offsets[self._pattern(access)], extra
        if extra is not None and extra.lanes == 1:
            offset, spread = (
                self.f.i64("add", offset, primitives.convert(self.f, extra, dtypes.int64).text),
                None,
            )
        stride = 0 if self.lanes is None else self.integer(access.strides[self.lanes.axis])
        width = 2 if access.dtype in dtypes.COMPONENT else 1
        return Place(
            self.pointers[access.buffer], offset, stride, spread, casts.memory_dtype(access.dtype), width
        )

    def _emit(self, at: int) -> Any:
        f, instruction = self.f, self.body.instructions[at]
        op, dtype, args, attr = instruction
        lanes = self.lanes if self._varies(self.body.axes[at]) else None
        if op == "param":
            return primitives.convert(f, Register(self.params[attr], dtypes.int64), dtype)
        if op == "position":
            first = primitives.convert(f, Register(self.positions[attr], dtypes.int64), dtype)
            if lanes is None:
                return first
            steps = lane_numbers(range(lanes.total), scalar_type(dtype))
            return Register(f.let(f"add {steps}, {f.splat(first, lanes.total).text}"), dtype, lanes.total)
        if op == "scalar":
            return primitives.load_register(
                f, f.at(self.pointers[attr[0]], attr[1] * dtype.itemsize), dtype, 1
            )
        if op == "load":
            place = self.place(attr.access, self.values[args[0]] if attr.has_extra else None)
            guard = self.values[args[-1]] if attr.has_guard else None
            return memory.load(f, place, attr.part, lanes, guard, self.body.kernel.index_dtype)
        known = self.values if lanes is None else self.widened
        return primitives.emit(f, instruction, [known.get(arg) or self.values[arg] for arg in args])

    def prefetch(self, *, next_column: bool) -> None:
        """Ask for dense inputs while the core is busy: those of a row kernel's next row, or those just ahead."""
        f = self.f
        loads = [attr for op, _, _, attr in self.body.instructions if op == "load" and not attr.has_extra]
        accesses = dict.fromkeys(load.access for load in loads)
        for access in accesses if next_column or len(accesses) <= _FEW_STREAMS else ():
            if access.strides[ELEMENT] == 1 and (access.strides[COLUMN] != 0 or not next_column):
                place = self.place(access, None)
                distance = (
                    self.integer(access.strides[COLUMN])
                    if next_column
                    else _AHEAD_BYTES // access.dtype.itemsize
                )
                ahead = f.at(place.first(f), distance, place.element)
                f.call("void", "llvm.prefetch.p0", f"ptr {ahead}", "i32 0", "i32 2", "i32 1")

    def watch(self, taken: Sequence[int]) -> None:
        """Look for faults in some values that have been computed here."""
        for each in self.body.watched:
            if each.users[0] in taken and each not in self.watched:
                self.watched |= {each}
                self.compute(each.results)
                faults.watch(self.f, each, self.values, self.lanes, self.faults)

    def store(self, stores: Sequence[Store], *, in_order: bool = False) -> None:
        """Stores that are made `in_order`, each vector after its neighbour, may bypass the caches."""
        self.compute([at for store in stores for at in store.inputs])
        self.watch([at for store in stores for at in store.values])
        for store in stores:
            place = self.place(store.access, None if store.extra is None else self.values[store.extra])
            lanes = self.lanes if self._varies(self.body.address_axes(store)) else None
            values = [self.values[at] for at in store.values]
            if lanes is None:  # The axis has size 1, so only the first lane is in use.
                values = [self.f.shuffle(value, [0]) if value.lanes > 1 else value for value in values]
            streams = self.streams if in_order else None
            memory.store(self.f, place, values, lanes, self.body.kernel.index_dtype, streams)
