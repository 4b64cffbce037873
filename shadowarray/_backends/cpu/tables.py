"""The `lookup` primitive. Where the processor can permute registers, that is far quicker than a gather."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._ir.digest import digest_of
from ..._ir.dtypes import float64, uint32, uint64
from .builder import Function, Register, lane_numbers

_LANES = 8


def _from_memory(f: Function, entries: Sequence[int], index: Register) -> Register:
    name, listed = (
        f"@table_{digest_of(repr(entries).encode()).hex()[:16]}",
        ", ".join(f"i64 {n}" for n in entries),
    )
    f.declarations[f"{name} = private constant [{len(entries)} x i64] [{listed}], align 64"] = None
    found = index._replace(text="poison")
    for lane in range(index.lanes):
        position = f.shuffle(index, [lane]) if index.lanes > 1 else index
        entry = f.let(f"load i64, ptr {f.at(name, f.i64('and', position.text, len(entries) - 1), 'i64')}")
        text = f.let(f"insertelement {found}, i64 {entry}, i32 {lane}") if index.lanes > 1 else entry
        found = found._replace(text=text)
    return found


def _by_avx512(f: Function, entries: list[int], index: Register) -> Register:
    first, second = (lane_numbers(half, "i64") for half in (entries[:_LANES], entries[_LANES:]))
    return index._replace(
        text=f.call(index.type, "llvm.x86.avx512.vpermi2var.q.512", first, f"{index}", second)
    )


def _by_avx2(f: Function, entries: list[int], index: Register) -> Register:
    """It permutes only words of 32 bits, so the entries' low and high words are found apart."""
    words = Register(f.let(f"bitcast {index} to <16 x i32>"), uint32, 2 * _LANES)
    # In this order, neither packing nor unpacking crosses the middle of a register.
    order = [0, 1, 4, 5, 2, 3, 6, 7]
    packed = f.shuffle(words, [2 * lane for lane in order])
    is_late = f.let(f"icmp slt {packed.type} {f.let(f'shl {packed}, splat (i32 28)')}, zeroinitializer")

    def found(column: list[int]) -> Register:
        if not any(column):
            return packed._replace(text="zeroinitializer")
        early, late = (
            packed._replace(text=f.call(packed.type, "llvm.x86.avx2.permd", lane_numbers(half), f"{packed}"))
            for half in (column[:_LANES], column[_LANES:])
        )
        return packed._replace(text=f.let(f"select <8 x i1> {is_late}, {late}, {early}"))

    low, high = found([n & 0xFFFFFFFF for n in entries]), found([n >> 32 for n in entries])
    woven = f.shuffle(low, [lane + side for lane in order for side in (0, _LANES)], high)
    return index._replace(text=f.let(f"bitcast {woven} to {index.type}"))


def _entries_at(f: Function, entries: list[int], index: Register) -> Register:
    lanes = index.lanes
    if lanes % _LANES or not f.target.has("avx2"):
        return _from_memory(f, entries, index)
    if lanes == _LANES:
        return (_by_avx512 if f.target.vector_bytes == 64 else _by_avx2)(f, entries, index)
    first, second = (
        _entries_at(f, entries, f.shuffle(index, range(start, start + lanes // 2)))
        for start in (0, lanes // 2)
    )
    return f.shuffle(first, range(lanes), second)


def lookup(f: Function, table: Sequence[float], index: Register) -> Register:
    bits = _entries_at(f, np.array(table, float64).view(uint64).tolist(), index)
    result = bits._replace(dtype=float64)
    return result._replace(text=f.let(f"bitcast {bits} to {result.type}"))
