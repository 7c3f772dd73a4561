"""Sample a program until its chains converge, changing the settings as an expert would."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ..arguments import choose_seed, whole_number
from ..arrays import Floats
from ..backends.compiled.program import Program
from ..errors import Error
from .convergence import Convergence, diagnose
from .initialise import initialise
from .memory import available_bytes, needed_bytes, require_memory
from .nuts import Chains, available_cores, run_nuts
from .precondition import shape_for_draws
from .progress import progress_bar

DEFAULT_WARMUP = 300
PYMC_WARMUP = 1000  # it has no preconditioner to start from
_CAUTIOUS_TARGETS = (0.95, 0.99, 0.997, 0.9995)
_STRAY, _SLIGHTLY_CAUTIOUS = 0.0005, 0.9  # a share of divergences this small needs only this target
# Trajectories double in length. At these sizes they have 15 steps even with that target, so it is free.
_SIZES_WITH_STEPS_TO_SPARE = range(180, 600)
_MOST_THINNING = 8
ATTEMPTS = 5


@dataclass(frozen=True)
class Settings:
    """What determines the draws. The number of cores does not."""

    chains: int
    draws: int
    warmup: int
    seed: int
    target_accept: float = 0.8
    thin: int = 1
    backend: str = "compiled"


@dataclass(frozen=True)
class Run:
    program: Program  # whitened and preconditioned
    chains: Chains
    draws: Mapping[str, Floats]  # of the quantities that had to converge
    settings: Settings  # as finally used
    convergence: Convergence
    attempts: int


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def single_threaded() -> AbstractContextManager[Any]:
    """Threaded linear algebra rounds differently with each number of cores, which would change the draws."""
    return _thread_pools().limit(limits=1, user_api="blas")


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


def sample(
    program: Program,
    settings: Settings,
    summarise: Callable[[Program, Floats], Mapping[str, Floats]],
    *,
    cores: int | None = None,
    progress: bool = False,
    shaped: Program | None = None,
    lenient: bool = False,
) -> Run:
    """`summarise` turns positions shaped (chain, draw, coordinate) into what must converge.

    `shaped` is the result of a pilot that has already run.
    """
    cores = min(settings.chains, available_cores() if cores is None else whole_number("cores", cores, 1))
    if program.size in _SIZES_WITH_STEPS_TO_SPARE:
        settings = replace(settings, target_accept=max(settings.target_accept, _SLIGHTLY_CAUTIOUS))
    require_memory(program.size, settings.chains, settings.draws, settings.warmup)
    with single_threaded():
        shaped = shaped or initialise(program)
        assert shaped.preconditioner
        is_in_bulk = shaped.preconditioner.is_averaged and not program.is_nonlinear
        verdicts: list[Convergence] = []
        best: Run | None = None
        for attempt in range(ATTEMPTS):
            with progress_bar(
                "Sampling again, more carefully" if attempt else "Sampling", progress
            ) as report:
                seed = attempt_seed(settings, attempt)
                lengths = {
                    name: getattr(settings, name)
                    for name in ("chains", "draws", "warmup", "thin", "target_accept")
                }
                chains = run_nuts(shaped, **lengths, seed=seed, cores=cores, report=report)
            whitened = replace(shaped, preconditioner=None)
            draws, diverging = summarise(whitened, chains.positions), chains.statistics["diverging"]
            verdicts.append(Convergence(diagnose(draws), int(diverging.sum()), diverging.size, lenient))
            if not best or _badness(verdicts[-1]) <= _badness(best.convergence):
                best = Run(shaped, chains, draws, settings, verdicts[-1], attempt + 1)
            if verdicts[-1].converged or _is_hopeless(verdicts):
                break
            settings = more_careful(settings, verdicts[-1])
            if (
                needed_bytes(program.size, settings.chains, settings.draws, settings.warmup, settings.thin)
                > available_bytes()
            ):
                break
            # Chains that mix have a good shape, and their mean adds nothing to a pilot that found the bulk.
            if verdicts[-1].unmixed and not is_in_bulk:
                shaped = shape_for_draws(program, shaped, chains.positions.reshape(-1, program.size))
    assert best
    return replace(best, attempts=len(verdicts))


def attempt_seed(settings: Settings, attempt: int) -> int:
    return int(np.random.SeedSequence([settings.seed, attempt]).generate_state(1)[0])


def _badness(verdict: Convergence) -> float:
    return 0.0 if verdict.converged else verdict.divergences + 10 * len(verdict.unmixed)


def more_careful(settings: Settings, verdict: Convergence) -> Settings:
    """Smaller steps cure divergences, and longer chains, thinned to the same length, cure slow mixing."""
    target = settings.target_accept
    if 0 < verdict.divergences <= verdict.draws * _STRAY and target < _SLIGHTLY_CAUTIOUS:
        target = _SLIGHTLY_CAUTIOUS
    elif verdict.divergences:
        target = next((cautious for cautious in _CAUTIOUS_TARGETS if cautious > target), target)
    is_slow = verdict.unmixed and (not verdict.divergences or settings.target_accept >= _CAUTIOUS_TARGETS[0])
    thin = min(_MOST_THINNING, settings.thin * 3) if is_slow else settings.thin
    warmup = max(settings.warmup, min(2 * settings.warmup, 2 * DEFAULT_WARMUP))
    return replace(settings, warmup=warmup, target_accept=target, thin=thin)


def _is_hopeless(verdicts: list[Convergence]) -> bool:
    """Chains that twice stay far apart have found separate modes, which no setting mends."""
    return len(verdicts) > 1 and all(verdict.table["rhat"].max() > 1.3 for verdict in verdicts[-2:])
