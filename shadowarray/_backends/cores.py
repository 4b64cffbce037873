"""How many cores this process may keep busy."""

import os
from collections.abc import Iterator
from pathlib import Path


def _words(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except OSError:
        return []


def quotas(root: Path = Path("/")) -> Iterator[int]:
    """The CPU quota of each cgroup that holds this process, in cores, rounded up."""
    # Dask and joblib can count these too, but take longer to import than we do.
    for entry in _words(root / "proc/self/cgroup"):
        controllers, _, group = entry.partition(":")[2].partition(":/")
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        # A parent's quota binds its children, and a container may see its own group as the top one.
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            match [word for name in files for word in _words(folder / name)]:
                case [quota, period] if quota.isdecimal():
                    yield -(-int(quota) // int(period))


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *quotas()])
