"""Compiled code on disk. Anything wrong with a file or the folder costs a recompile and nothing else.

A file is the SHA-256 of its key and contents, then the contents: parts, each after its length.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import struct
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import llvmlite
import numpy as np

from ..._version import VERSION
from ..private import is_private, make_private_folder
from ..settings import settings
from . import jit

MAX_BYTES = 256 << 20
_SUFFIX = ".kernel"
_KEY_LENGTH = 40


@cache
def _generator() -> bytes:
    """Everything but the kernel that decides its machine code. The sources count, for edited checkouts."""
    # The suffixes name the interpreter's ABI, which a debug or free-threaded build changes.
    interpreter = sys.version, EXTENSION_SUFFIXES
    # NumPy rounds the constants.
    libraries = VERSION, np.__version__, llvmlite.__version__, jit.llvm_version()
    digest = hashlib.sha256(repr((interpreter, libraries, jit.host_target())).encode())
    here = Path(__file__).parent
    for path in sorted([*here.glob("*.py"), *(here.parents[1] / "_ir").rglob("*.py")]):
        digest.update(path.read_bytes())
    return digest.digest()


def _key(description: str) -> str:
    if "bfloat16" in description:
        import ml_dtypes

        description += ml_dtypes.__version__
    return hashlib.sha256(_generator() + description.encode()).hexdigest()[:_KEY_LENGTH]


def _checksum(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


def read(description: str) -> list[bytes] | None:
    if (folder := settings.cache_dir) is None:
        return None
    key = _key(description)
    path = folder / (key + _SUFFIX)
    try:
        if not is_private(os.stat(folder)):
            return None
        # Without O_NONBLOCK, a pipe of that name would hang.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
        ) as file:
            status = os.fstat(file.fileno())
            if not (stat.S_ISREG(status.st_mode) and is_private(status)) or status.st_size > MAX_BYTES:
                return None
            checksum, contents = file.read(32), file.read()
    except OSError:
        return None
    if checksum != _checksum(key, contents):
        return None
    parts, start = [], 0
    while start < len(contents):
        (length,) = struct.unpack_from("<Q", contents, start)
        parts.append(contents[start + 8 : start + 8 + length])
        start += 8 + length
    return parts


def write(description: str, parts: Sequence[bytes]) -> None:
    if (folder := settings.cache_dir) is None or not make_private_folder(folder):
        return
    key = _key(description)
    contents = b"".join(struct.pack("<Q", len(part)) + part for part in parts)
    with contextlib.suppress(OSError):
        descriptor, partial = tempfile.mkstemp(_SUFFIX, "partial-", folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(_checksum(key, contents) + contents)
            os.replace(partial, folder / (key + _SUFFIX))
        finally:
            Path(partial).unlink(missing_ok=True)
        # Listing the folder takes longer than a compile, so one write in 256 does it, whichever process makes it.
        if key.startswith("00"):
            prune(folder)


def prune(folder: Path) -> None:
    """Delete the oldest kernels beyond the cap."""
    files = []
    for path in folder.glob("[0-9a-f]" * _KEY_LENGTH + _SUFFIX):
        with contextlib.suppress(OSError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
