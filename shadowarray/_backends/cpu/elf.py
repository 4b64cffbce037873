"""Linking our objects into this process without LLVM, which takes longer to load than a short program runs.

It knows what LLVM emits for position-independent code on x86-64 Linux, and declines anything else.
"""

from __future__ import annotations

import ctypes
import errno
import mmap
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

WORKS_HERE = sys.platform == "linux" and os.uname().machine == "x86_64"

# A relocatable, 64-bit, little-endian object for x86-64: its first six bytes, its type and its machine.
_IDENTITY = b"\x7fELF\x02\x01", 1, 62
_HEADER = struct.Struct("<6s10xHH20xQ12xH")
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<QIIq")
_PROGBITS, _SYMTAB, _RELA, _NOBITS = 1, 2, 4, 8
# Those, the empty first section, and tables of names.
_KNOWN_KINDS = (_PROGBITS, _SYMTAB, _RELA, _NOBITS, 0, 3)
_WRITE, _ALLOC, _EXECUTE, _MERGE, _STRINGS = 1, 2, 4, 16, 32
_ABSOLUTE, _PC32, _PLT32 = 1, 2, 4
_THROUGH_TABLE = (9, 41, 42)
# `jmp *2(%rip)` and padding. The address after it also serves as the symbol's entry in the offset table.
_JUMP = b"\xff\x25\x02\x00\x00\x00\xcc\xcc"
_STUB_BYTES = 16


class Declined(Exception):
    """An object needs something that only LLVM's linker does."""


class Library(dict[str, int]):
    """The address of each global symbol. The code is unmapped when this dies."""

    memory: mmap.mmap


class Symbol(NamedTuple):
    address: int
    size: int
    is_writable: bool


def only_symbol(image: mmap.mmap, name: str) -> Symbol | None:
    """The symbol of a shared library, private or not, if just one has this name."""
    magic, _, _, start, count = _HEADER.unpack_from(image)
    sections = list(_SECTION.iter_unpack(image[start : start + count * _SECTION.size]))
    for kind, _, first, size, link, _, _ in sections if magic == _IDENTITY[0] else ():
        if kind != _SYMTAB:
            continue
        table, (names, length) = image[first : first + size], sections[link][2:4]
        name_of, text = np.frombuffer(table, "<u4")[:: _SYMBOL.size // 4], name.encode() + b"\0"
        rows: list[int] = []
        at = names - 1
        # One name may be stored as the end of another.
        while (at := image.find(text, at + 1, names + length)) >= 0:
            rows += np.flatnonzero(name_of == at - names).tolist()
        if len(rows) == 1:
            _, _, section, address, size = _SYMBOL.unpack_from(table, rows[0] * _SYMBOL.size)
            return Symbol(address, size, bool(sections[section][1] & _WRITE))
    return None


class _Object:
    def __init__(self, image: bytes) -> None:
        *identity, start, count = _HEADER.unpack_from(image)
        if tuple(identity) != _IDENTITY:
            raise Declined("another object format")
        self.image = image
        # Each is its kind, flags, start, size, link, info and alignment.
        self.sections = list(_SECTION.iter_unpack(image[start : start + count * _SECTION.size]))
        # Where in the library each section goes.
        self.places: dict[int, int] = {}
        # Each is its name (empty unless it is global), its section (0 if it is elsewhere) and its offset.
        self.symbols: list[tuple[str, int, int]] = []
        for number, (kind, _, _, _, names, _, _) in enumerate(self.sections):
            if kind not in _KNOWN_KINDS:
                raise Declined(f"a section of kind {kind}")
            if kind == _SYMTAB:
                strings = self.contents(names)
                for name, info, section, offset, _ in _SYMBOL.iter_unpack(self.contents(number)):
                    text = strings[name : strings.index(0, name)].decode() if info >> 4 else ""
                    self.symbols.append((text, section, offset))

    def contents(self, number: int) -> bytes:
        kind, _, start, size = self.sections[number][:4]
        return b"" if kind == _NOBITS else self.image[start : start + size]

    def place(self, end: int, writable: bool) -> int:
        """Put the sections of one protection after `end`, and give the new end."""
        for number, (kind, flags, _, size, _, _, alignment) in enumerate(self.sections):
            if flags & _ALLOC and bool(flags & _WRITE) == writable:
                is_plain = not flags & ~(_WRITE | _ALLOC | _EXECUTE | _MERGE | _STRINGS)
                if kind not in (_PROGBITS, _NOBITS) or not is_plain or alignment > mmap.PAGESIZE:
                    raise Declined(f"a section of kind {kind} with flags {flags}")
                self.places[number] = _aligned(end, alignment or 1)
                end = self.places[number] + size
        return end

    def relocations(self) -> Iterator[tuple[int, int, int, int]]:
        """The place in the library, the kind, the symbol's number and the addend of each."""
        for number, (kind, _, _, _, _, patched, _) in enumerate(self.sections):
            if kind == _RELA and patched in self.places:
                for offset, *others in _RELOCATION.iter_unpack(self.contents(number)):
                    yield self.places[patched] + offset, *others


def _aligned(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def _in_process(name: str) -> int:
    try:
        return ctypes.c_void_p.from_buffer(ctypes.pythonapi[name]).value or 0
    except AttributeError:
        raise Declined(f"the symbol {name}") from None


def _relocate(each: _Object, library: Library, base: int, stubs: dict[str, int]) -> None:
    for place, kind, number, addend in each.relocations():
        name, section, offset = each.symbols[number]
        if kind in _THROUGH_TABLE and name:
            target = stubs[name] + len(_JUMP)
        elif kind == _PLT32 and name and name not in library:
            target = stubs[name]
        elif kind == _ABSOLUTE and name and name not in library:
            target = _in_process(name) - base
        elif kind in (_ABSOLUTE, _PC32, _PLT32) and (section in each.places or name in library):
            target = library[name] - base if name in library else each.places[section] + offset
        else:
            raise Declined(f"a relocation of kind {kind}")
        if kind == _ABSOLUTE:
            struct.pack_into("<Q", library.memory, place, base + target + addend)
        else:
            struct.pack_into("<i", library.memory, place, target + addend - place)


def make_executable(address: int, size: int) -> None:
    """Raises `PermissionError` where the system forbids it."""
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    if protect(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.PROT_READ | mmap.PROT_EXEC):
        if ctypes.get_errno() == errno.ENOMEM:
            raise MemoryError("no memory for a kernel's code")
        raise PermissionError("the system lets no memory of this process become executable")


def link(images: Sequence[bytes]) -> Library:
    """Map some objects. What they do not define themselves comes from the process."""
    objects = list(map(_Object, images))
    names = dict.fromkeys(name for each in objects for name, _, _ in each.symbols if name)
    stubs = {name: _STUB_BYTES * number for number, name in enumerate(names)}
    end = _STUB_BYTES * len(stubs)
    for each in objects:
        end = each.place(end, writable=False)
    end = code_bytes = _aligned(end, mmap.PAGESIZE)
    for each in objects:
        end = each.place(end, writable=True)

    library = Library()
    try:
        library.memory = memory = mmap.mmap(-1, end, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"no memory for a kernel's code: {error}") from None
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for each in objects:
        for number, place in each.places.items():
            contents = each.contents(number)
            memory[place : place + len(contents)] = contents
        for name, section, offset in each.symbols:
            if name and section in each.places:
                if name in library:
                    raise Declined(f"two definitions of {name}")
                library[name] = base + each.places[section] + offset
    for name, place in stubs.items():
        address = library.get(name) or _in_process(name)
        memory[place : place + _STUB_BYTES] = _JUMP + struct.pack("<Q", address)
    for each in objects:
        _relocate(each, library, base, stubs)
    make_executable(base, code_bytes)
    return library
