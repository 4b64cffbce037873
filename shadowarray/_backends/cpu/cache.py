"""Compiled code on disk. Anything wrong with a file or the folder costs a recompile and nothing else.

A file is the digest of its key and contents, then the contents: parts, each after its length. The package
has a folder of such files too, which `_prebuild.py` fills at installation.
"""

from __future__ import annotations

import contextlib
import os
import stat
import struct
from functools import cache
from pathlib import Path

from ..._ir.digest import DIGEST_BYTES, digest_of
from ..private import is_private, make_private_folder
from ..settings import settings
from .fingerprint import fingerprints

MAX_BYTES = 256 << 20
# The least that a file takes on disk.
_BLOCK_BYTES = 4096
_SUFFIX = ".kernel"
_KEY_LENGTH = 40
PREBUILT = Path(__file__).parents[2] / "_prebuilt"

_fingerprints = cache(fingerprints)


def _key(description: str, folder: Path) -> str:
    if "bfloat16" in description:
        import ml_dtypes

        description += ml_dtypes.__version__
    return digest_of(_fingerprints()[folder is PREBUILT], description.encode()).hex()[:_KEY_LENGTH]


def _checksum(key: str, contents: bytes) -> bytes:
    return digest_of(key.encode(), contents)


def read(description: str) -> list[bytes] | None:
    cached = None if settings.cache_dir is None else _read(description, settings.cache_dir)
    return cached or _read(description, PREBUILT) or cached


def _read(description: str, folder: Path) -> list[bytes] | None:
    key = _key(description, folder)
    path = os.path.join(folder, key + _SUFFIX)
    try:
        # Without O_NONBLOCK, a pipe of that name would hang.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
        ) as file:
            status = os.fstat(file.fileno())
            # Whoever can write the package's folder can change its source too.
            is_trusted = folder is PREBUILT or (is_private(status) and is_private(os.stat(folder)))
            if not (stat.S_ISREG(status.st_mode) and is_trusted) or status.st_size > MAX_BYTES:
                return None
            checksum, contents = file.read(DIGEST_BYTES), file.read()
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


def write(description: str, parts: list[bytes]) -> list[bytes]:
    """It gives the parts back."""
    if (folder := settings.cache_dir) is None or not make_private_folder(folder):
        return parts
    key = _key(description, folder)
    contents = b"".join(struct.pack("<Q", len(part)) + part for part in parts)
    with contextlib.suppress(OSError):
        partial = folder / f"partial-{os.urandom(8).hex()}{_SUFFIX}"
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(_checksum(key, contents) + contents)
            os.replace(partial, folder / (key + _SUFFIX))
        finally:
            partial.unlink(missing_ok=True)
        # Listing the folder takes longer than a compile, so one write in 256 does it, whichever process makes it.
        if key.startswith("00"):
            prune(folder)
    return parts


def forget(description: str) -> None:
    if (folder := settings.cache_dir) is not None:
        with contextlib.suppress(OSError):
            (folder / (_key(description, folder) + _SUFFIX)).unlink()


def prune(folder: Path) -> None:
    """Delete the oldest kernels beyond the cap."""
    files = []
    for path in folder.glob("[0-9a-f]" * _KEY_LENGTH + _SUFFIX):
        with contextlib.suppress(OSError):
            status = path.stat()
            files.append((status.st_mtime, max(status.st_size, _BLOCK_BYTES), path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
