"""Refuse a run that cannot fit in memory, before it starts."""

import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from ..errors import Error
from .settings import Settings

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_RESERVED = 2**29  # of address space, for the stacks and heaps of threads that are yet to start
_BYTES_PER_ITERATION = 400  # the sampler's statistics


def available_bytes() -> int:
    """What is free on the machine, and within the limits of this process, its container and its job."""
    free, used = [psutil.virtual_memory().available], psutil.Process().memory_info()
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := psutil.Process().rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken - _RESERVED)
        free += [limit - used.rss for limit in _cgroup_limits()]
    return max(0, min(free))


def _cgroup_limits() -> Iterator[int]:
    """A scheduler such as Slurm sets its limit on a group above the process's own."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # versions 1 and 2
        own = Path(group.lstrip("/"))
        for file in (_CGROUPS / controllers / folder / name for folder in (own, *own.parents)):
            if file.is_file() and (limit := file.read_text().strip()).isdigit():
                yield int(limit)


def needed_bytes(size: int, settings: Settings) -> int:
    """nutpie keeps every iteration; the kept draws are then held as positions and as named parameters."""
    iterations = settings.warmup + settings.draws * settings.thin
    return settings.chains * (iterations * (8 * size + _BYTES_PER_ITERATION) + 3 * 8 * settings.draws * size)


def fits_in_memory(size: int, settings: Settings) -> bool:
    return needed_bytes(size, settings) <= available_bytes()


def require_memory(size: int, settings: Settings) -> None:
    require_bytes(
        needed_bytes(size, settings),
        f"{settings.chains} chains of {settings.draws:,} draws of {size:,} parameters",
        "Lower draws= or chains=, drop varying slopes from the grouping factor with the most levels, or use "
        "a larger machine.",
    )


def require_bytes(needed: int, what: str, remedy: str) -> None:
    if needed > (available := available_bytes()):
        raise Error(
            f"{what} need about {needed / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB are free. {remedy}"
        )
