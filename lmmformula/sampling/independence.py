"""Sample a linear mixed model by independence chains over its spreads, with the effects integrated out.

A proposal is fitted to the spreads' posterior by importance sampling. Each chain then accepts or rejects
independent draws from it, by Metropolis and Hastings's rule, so the posterior is exact whatever the proposal.
The mean weight is the marginal likelihood.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..backends.integrated.normal_model import NormalModel
from ..numerics.pareto import pareto_k
from .convergence import Convergence, diagnose
from .integrated_target import Draws, Target, find_target
from .log_estimate import LogEstimate, relative_weights, usable_share
from .progress import Report
from .proposal import Proposal
from .settings import Settings, attempt_seed

_ROUNDS, _TRIES = 10, 3  # of fitting the proposal, and of running chains with it
_GOOD_SHARE, _LEAST_SHARE = 0.7, 0.1  # of its draws that the weights leave in effect
_LEAST_POINTS = 40  # in effect, for each spread
_LARGEST_K = 0.7
_SPARE_NANOSECONDS = 5e4  # for each draw that is kept, which cheap models spend on thinning
_MOST_THINNING, _MOST_NUMBERS = 24, 5e7


@dataclass(frozen=True)
class IndependenceRun:
    target: Target
    kept: Draws  # one chain after another
    draws: Mapping[str, Floats]
    statistics: Mapping[str, Any]
    settings: Settings
    convergence: Convergence
    log_evidence: LogEstimate


def sample_independently(
    model: NormalModel,
    settings: Settings,
    summarise: Callable[[Floats], Mapping[str, Floats]],
    *,
    lenient: bool = False,
    report: Report | None = None,
) -> IndependenceRun | None:
    """None if no proposal fits well enough. `summarise` takes scalars shaped (chain, draw, scalar)."""
    rng, count = np.random.default_rng(attempt_seed(settings, 0)), settings.chains * settings.draws
    with np.errstate(all="ignore"):
        if not (found := find_target(model)):
            return None
        target, peaks = found
        learner = _Learner(Proposal.from_slices(peaks, target.heights))
        for _ in range(_TRIES):
            proposal, share = _fit_proposal(target, learner, rng, settings.chains * settings.warmup)
            if share < _LEAST_SHARE:
                return None
            affordable = _SPARE_NANOSECONDS / target.nanoseconds
            thin = 1 if lenient else max(1, round(min(3 / share, affordable)), round(0.4 / share))
            parts: list[Draws] = []
            while thin <= _MOST_THINNING and (not parts or count * thin * target.size < _MOST_NUMBERS):
                done = sum(len(part.positions) for part in parts)
                parts.append(target.draw(proposal, rng, count * thin - done, report))
                weights = relative_weights(np.concatenate([part.log_weights for part in parts]))[1]
                if usable_share(weights) < _LEAST_SHARE or _has_heavy_tail(weights):
                    break
                used = replace(settings, thin=thin, backend="integrated")
                run = _run_chains(target, Draws.joined(parts), used, summarise, rng, lenient)
                if run.convergence.converged:
                    return run
                thin *= 2
            learner.add(Draws.joined(parts))
    return None


def _has_heavy_tail(weights: Floats) -> bool:
    """Among nearly equal weights, Pareto's k means nothing."""
    return bool(weights.max() > 0.002 * len(weights) + 5) and pareto_k(weights) > _LARGEST_K


class _Learner:
    """Fits the proposal to all the draws so far."""

    def __init__(self, proposal: Proposal) -> None:
        self.proposal = proposal
        self.points: list[Floats] = []
        self.weights: list[Floats] = []

    def add(self, draws: Draws) -> float:
        """Gives the share of these draws that stayed in effect."""
        weights = relative_weights(draws.log_weights)[1]
        share, power = usable_share(weights), 1.0
        # While few draws count, the fit moves only part of the way, and those draws are not kept.
        least = min(0.15, _LEAST_POINTS * draws.positions.shape[1] / len(weights))
        while usable_share(weights) < least and power > 0.05:
            power *= 0.8
            weights = relative_weights(power * draws.log_weights)[1]
        if share:
            # No draw may rule, and each round counts by its draws in effect.
            weights = weights.clip(max=math.sqrt(len(weights)))
            points, every = (
                [*self.points, draws.positions],
                [*self.weights, weights * weights.sum() / (weights @ weights)],
            )
            self.proposal = self.proposal.refitted(np.vstack(points), np.concatenate(every))
            if power == 1:
                self.points, self.weights = points, every
        return share


def _fit_proposal(
    target: Target, learner: _Learner, rng: np.random.Generator, warmup: int
) -> tuple[Proposal, float]:
    """Draw, weigh and refit in turn. Also gives about the share of draws that stay in effect."""
    count = round(max(warmup / 2, 400, min(6e7 / target.nanoseconds, 250 * len(target.model.spreads))))
    for turn in range(_ROUNDS):
        share = learner.add(target.draw(learner.proposal, rng, count))
        if not share or (turn and share > max(_GOOD_SHARE - 0.08 * turn, 0.25)):
            break
    return learner.proposal, share


def _run_chains(
    target: Target,
    proposed: Draws,
    settings: Settings,
    summarise: Callable[[Floats], Mapping[str, Floats]],
    rng: np.random.Generator,
    lenient: bool,
) -> IndependenceRun:
    log_mean, weights = relative_weights(proposed.log_weights)
    # A proposal is accepted if its weight over a uniform draw exceeds the current one.
    own, bars, states = weights.tolist(), (weights / rng.random(len(weights))).tolist(), []
    for rows in np.split(np.arange(len(weights)), settings.chains):
        state = int(rng.choice(len(weights), p=weights / weights.sum()))
        for row in rows.tolist():
            state = row if bars[row] > own[state] else state
            states.append(state)
    visited = np.reshape(states, (settings.chains, settings.draws, settings.thin))
    kept, shape = proposed.taken(visited[..., -1].ravel()), visited.shape[:2]
    draws = summarise(kept.scalars.reshape(*shape, -1))
    statistics = {
        "diverging": np.zeros(shape, bool),
        "logp": (kept.log_weights + kept.log_proposal).reshape(shape),
        "mean_tree_accept": (visited == np.arange(visited.size).reshape(visited.shape)).mean(axis=2),
    }
    verdict = Convergence(diagnose(draws), 0, math.prod(shape), lenient)
    log_evidence = LogEstimate(log_mean, float(weights.std()) / math.sqrt(len(weights)))
    return IndependenceRun(target, kept, draws, statistics, settings, verdict, log_evidence)
