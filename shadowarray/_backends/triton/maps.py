"""The kernel of a map."""

from __future__ import annotations

from ..._ir.kernel import COLUMN, ROW
from .form import OUTPUTS
from .translate import EntryWriter, Translation


def write_map(translation: Translation) -> None:
    entry = EntryWriter(translation, "map_kernel")
    block, ragged = entry.constexpr("OUTPUTS"), entry.constexpr("RAGGED")
    entry.line(f"block = {entry.program_number()}")
    with (
        entry.block(f"for whole in tl.static_range({ragged} + 1)"),
        entry.block(f"if serves_block(block, {entry.integer('outputs')}, {block}, {ragged}, whole)"),
    ):
        entry.locate(entry.scope, OUTPUTS, f"block * {block} + tl.arange(0, {block})", "whole")
        entry.store(entry.scope, entry.body.final_stores, other_readers=False)


def write_tiled_map(translation: Translation) -> None:
    """Triton reads each array along its own dense axis, and turns the tile in shared memory."""
    entry = EntryWriter(translation, "tiled_map_kernel")
    rows, columns = entry.constexpr("ROWS"), entry.constexpr("COLUMNS")
    entry.line(f"tile_row, tile_column = {entry.divide(entry.program_number(), 'tiles_across')}")
    entry.line(f"row = tile_row * {rows} + tl.arange(0, {rows})[:, None]")
    entry.line(f"column = tile_column * {columns} + tl.arange(0, {columns})[None, :]")
    entry.line(f"inside = (row < {entry.integer('rows')}) & (column < {entry.integer('columns')})")
    entry.place(entry.scope, ROW, "row")
    entry.place(entry.scope, COLUMN, "column")
    entry.scope.masks[frozenset([OUTPUTS])] = "inside"
    entry.store(entry.scope, entry.body.final_stores, other_readers=False)
