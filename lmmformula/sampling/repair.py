"""Judge each run beside the earlier ones, and change the settings as an expert would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from .convergence import Convergence, diagnose
from .diagnostics import effective_size
from .settings import DEFAULT_WARMUP, Settings

ATTEMPTS = 7
MOST_THINNING = 8
_CAUTIOUS_TARGETS = (0.95, 0.99, 0.997, 0.9995)
_FEWEST, _SLIGHTLY_CAUTIOUS = 0.0005, 0.9  # a share of divergences this small needs only this target
_MANY = 0.03  # and one this large is a far miss, and skips a target
_STRAY = 0.0025  # the largest share that may prove harmless
_SHARES = (0.025, 0.5, 0.975)  # the quantiles at which two runs must agree
_AGREEING = 3.5  # Monte Carlo errors
_NEAR_RHAT, _NEAR_ESS = 1.05, 0.025  # the latter for each draw


@dataclass(frozen=True)
class Attempt:
    settings: Settings
    draws: Mapping[str, Floats]  # of the quantities that must converge
    convergence: Convergence


def judge(
    draws: Mapping[str, Floats],
    diverging: Any,
    settings: Settings,
    earlier: Sequence[Attempt],
    *,
    lenient: bool = False,
) -> Attempt:
    attempt = Attempt(
        settings, draws, Convergence(diagnose(draws), int(diverging.sum()), diverging.size, lenient)
    )
    harmless = any(vouches_for(other, attempt) for other in earlier)
    return replace(attempt, convergence=replace(attempt.convergence, harmless=harmless))


def vouches_for(other: Attempt, own: Attempt) -> bool:
    """A run's few divergences are harmless if a run with steps of another size gives the same quantiles.

    Where divergences mark a region that the chains cannot enter, smaller steps reach further into it, and the
    tails move.
    """
    bolder, finer = sorted((other, own), key=lambda x: x.settings.target_accept)
    return (
        (bolder.settings.target_accept < finer.settings.target_accept or other.settings.backend == "slices")
        and not own.convergence.unmixed
        and _has_strays(own.convergence, own.settings)
        and (not finer.convergence.divergences or _has_strays(finer.convergence, finer.settings))
        and is_near_miss(other.convergence)
        and all(_agree(x, other.draws[name]) for name, x in own.draws.items())
    )


def _has_strays(verdict: Convergence, settings: Settings) -> bool:
    """A longer run may have more of them, but at a lower rate."""
    return 0 < verdict.divergences <= _STRAY * verdict.draws * settings.thin**0.5


def _agree(first: Floats, second: Floats) -> bool:
    for share, cut in zip(_SHARES, np.quantile([first, second], _SHARES), strict=True):
        below = [1.0 * (x <= cut) for x in (first, second)]
        variance = share * (1 - share) * sum(1 / effective_size(x) for x in below)
        if (below[0].mean() - below[1].mean()) ** 2 > _AGREEING**2 * variance:
            return False
    return True


def is_near_miss(verdict: Convergence) -> bool:
    """Whether the chains mix, if slowly."""
    return verdict.table["rhat"].max() < _NEAR_RHAT and verdict.least_ess > _NEAR_ESS * verdict.draws


def is_far_miss(verdict: Convergence) -> bool:
    return verdict.divergences > _MANY * verdict.draws or not is_near_miss(verdict)


def can_be_extended(attempt: Attempt) -> bool:
    """Whether it needs nothing but length, and perhaps another run to vouch for its strays."""
    verdict, settings = attempt.convergence, attempt.settings
    are_steps_fine = not verdict.divergences or _has_strays(verdict, settings)
    return (
        bool(verdict.unmixed) and are_steps_fine and is_near_miss(verdict) and settings.thin < MOST_THINNING
    )


def extended_thinning(settings: Settings, verdict: Convergence) -> int:
    """That leaves the same number of draws from chains that are long enough."""
    return min(MOST_THINNING, settings.thin * (2 if verdict.least_ess > 0.06 * verdict.draws else 3))


def needs_slices(attempts: Sequence[Attempt]) -> bool:
    """Whether NUTS is far from converging, or has had its turns."""
    last, most = attempts[-1], 2
    if can_be_extended(last) or (
        not last.convergence.unmixed and _has_strays(last.convergence, last.settings)
    ):
        most = 3  # one more run may do
    return is_far_miss(last.convergence) or len(attempts) >= most


def more_careful(settings: Settings, verdict: Convergence) -> Settings:
    """Smaller steps cure divergences, and longer chains, thinned to the same length, cure slow mixing."""
    target = settings.target_accept
    if 0 < verdict.divergences <= verdict.draws * _FEWEST and target < _SLIGHTLY_CAUTIOUS:
        target = _SLIGHTLY_CAUTIOUS
    elif verdict.divergences:
        target = max(target, _CAUTIOUS_TARGETS[0]) if verdict.divergences > _MANY * verdict.draws else target
        target = next((cautious for cautious in _CAUTIOUS_TARGETS if cautious > target), target)
    is_slow = verdict.unmixed and (not verdict.divergences or settings.target_accept >= _CAUTIOUS_TARGETS[0])
    thin = min(MOST_THINNING, settings.thin * 3) if is_slow else settings.thin
    if not verdict.unmixed and _has_strays(verdict, settings):
        thin = max(1, thin // 3)  # it need only vouch for this run
    warmup = max(settings.warmup, min(2 * settings.warmup, 2 * DEFAULT_WARMUP))
    return replace(settings, warmup=warmup, target_accept=target, thin=thin)


def is_hopeless(attempts: Sequence[Attempt]) -> bool:
    """Chains that twice stay far apart have found separate modes, which no setting mends."""
    last = [x for x in attempts[-2:] if x.convergence.table["rhat"].max() > 1.3 and not x.convergence.faults]
    return len(last) == 2 and last[0].settings.backend == last[1].settings.backend


def better_of[A: Attempt](best: A | None, latest: A) -> A:
    """The latest run may be the worse one, and yet show that the other's strays are harmless."""
    if not best or _badness(latest.convergence) <= _badness(best.convergence):
        return latest
    if not latest.convergence.faults and vouches_for(latest, best):
        return replace(best, convergence=replace(best.convergence, harmless=True))
    return best


def _badness(verdict: Convergence) -> float:
    return (
        0.0
        if verdict.converged
        else verdict.divergences + 10 * len(verdict.unmixed) + 1e6 * len(verdict.faults)
    )
