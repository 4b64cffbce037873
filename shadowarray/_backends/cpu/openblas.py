"""Finding the number in NumPy's OpenBLAS that says how long its threads spin after a call.

It is about 0.1 s, and meanwhile our helpers get no core. So the driver sets it to 0 while a kernel runs, which sends
those threads to sleep as if the time were up. BLAS keeps its own threads, and without kernels nothing changes for it.

OpenBLAS's public ways both slow it down. With a shorter time throughout, each call after a pause must wake its
threads. And LU ignores the callback for a caller's threads, so that two pools would compete.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
import sys

from . import elf

# OpenBLAS keeps the number private, so its address comes from the file's symbols, beside one that is public.
_PRIVATE, _PUBLIC = "thread_timeout", "openblas_thread_timeout"


class _Found(ctypes.Structure):
    """The `Dl_info` of `dladdr`."""

    _fields_ = (("path", ctypes.c_char_p), ("start", ctypes.c_size_t), ("rest", ctypes.c_void_p * 2))


def spin_time_address() -> int:
    """Of a uint32 that counts clock ticks, or 0 if NumPy's BLAS is another one or its symbols are gone."""
    if sys.platform != "linux":
        return 0
    try:
        library, found = ctypes.CDLL(sys.modules["numpy._core._multiarray_umath"].__file__), _Found()
        public = ctypes.cast(library[_PUBLIC], ctypes.c_void_p)
        if not library.dladdr(public, ctypes.byref(found)):
            return 0
        with open(found.path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
            private, known = (elf.only_symbol(image, name) for name in (_PRIVATE, _PUBLIC))
    except (AttributeError, IndexError, OSError, ValueError, struct.error):
        return 0
    # The file may have been replaced since it was loaded.
    if known is None or found.start + known.address != public.value:
        return 0
    if private is None or not private.is_writable or private.size != 4:
        return 0
    address: int = found.start + private.address
    return address if ctypes.c_uint32.from_address(address).value.bit_count() == 1 else 0
