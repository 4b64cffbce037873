"""Whether a cache can be trusted with machine code."""

import os
import stat
from pathlib import Path


def is_private(status: os.stat_result) -> bool:
    """Whether a file or folder is ours, and nobody else can write it."""
    if not hasattr(os, "geteuid"):
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def make_private_folder(folder: Path) -> bool:
    """Create a folder if need be. False if it is not private, or cannot be written."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return is_private(folder.stat()) and os.access(folder, os.W_OK)
    except OSError:
        return False
