"""Refuse a run that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

from ..errors import Error
from .settings import Settings

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_BYTES_PER_ITERATION = 400  # the sampler's statistics


def available_bytes() -> int:
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    free = psutil.virtual_memory().available
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free


def needed_bytes(size: int, settings: Settings) -> int:
    """nutpie keeps every iteration; the kept draws are then held as positions and as named parameters."""
    iterations = settings.warmup + settings.draws * settings.thin
    return settings.chains * (iterations * (8 * size + _BYTES_PER_ITERATION) + 3 * 8 * settings.draws * size)


def fits_in_memory(size: int, settings: Settings) -> bool:
    return needed_bytes(size, settings) <= available_bytes()


def require_memory(size: int, settings: Settings) -> None:
    needed, available = needed_bytes(size, settings), available_bytes()
    if needed > available:
        raise Error(
            f"{settings.chains} chains of {settings.draws:,} draws of {size:,} parameters need about "
            f"{needed / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB are free. Lower draws= or chains=, drop "
            "varying slopes from the grouping factor with the most levels, or use a larger machine."
        )
