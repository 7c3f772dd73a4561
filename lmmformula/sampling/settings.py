"""What determines a fit's draws."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..arguments import choose_seed, whole_number
from ..errors import Error

DEFAULT_WARMUP = 300
PYMC_WARMUP = 1000  # it has no preconditioner to start from


@dataclass(frozen=True)
class Settings:
    """What determines the draws. The number of cores does not."""

    chains: int
    draws: int
    warmup: int
    seed: int
    target_accept: float = 0.8
    thin: int = 1
    backend: str = "compiled"  # once used, "integrated" or "slices" in the place of NUTS


def choose_settings(
    chains: int,
    draws: int,
    warmup: int | None,
    seed: int | None,
    target_accept: float,
    backend: str = "compiled",
) -> Settings:
    """Check the user's settings. Without a seed one is drawn, so that every fit can be repeated."""
    if backend not in ("compiled", "pymc"):
        raise Error(f'backend must be "compiled" or "pymc", not {backend!r}.')
    return Settings(
        whole_number("chains", chains, 1),
        whole_number("draws", draws, 10),
        (DEFAULT_WARMUP if backend == "compiled" else PYMC_WARMUP)
        if warmup is None
        else whole_number("warmup", warmup, 10),
        choose_seed(seed),
        target_accept,
        backend=backend,
    )


def attempt_seed(settings: Settings, attempt: int) -> int:
    return int(np.random.SeedSequence([settings.seed, attempt]).generate_state(1)[0])


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded() -> AbstractContextManager[Any]:
    """Threaded linear algebra rounds differently with each number of cores, which would change the draws."""
    return _thread_pools().limit(limits=1, user_api="blas")
