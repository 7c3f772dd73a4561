"""Refuse a run that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

from ..errors import Error

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_BYTES_PER_ITERATION = 400  # the sampler's statistics


def available_bytes() -> int:
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    free = psutil.virtual_memory().available
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free


def needed_bytes(size: int, chains: int, draws: int, warmup: int, thin: int = 1) -> int:
    """nutpie keeps every iteration; the kept draws are then held as positions and as named parameters."""
    return chains * ((warmup + draws * thin) * (8 * size + _BYTES_PER_ITERATION) + 3 * 8 * draws * size)


def require_memory(size: int, chains: int, draws: int, warmup: int) -> None:
    needed, available = needed_bytes(size, chains, draws, warmup), available_bytes()
    if needed > available:
        raise Error(
            f"{chains} chains of {draws:,} draws of {size:,} parameters need about {needed / 1e9:,.1f} GB, "
            f"and {available / 1e9:,.1f} GB are free. Lower draws= or chains=, drop varying slopes from "
            "the grouping factor with the most levels, or use a larger machine."
        )
