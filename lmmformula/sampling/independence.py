"""Sample a linear mixed model by independence chains over its spreads, with the effects integrated out.

A proposal is fitted to the spreads' posterior by importance sampling. Each chain then accepts or rejects
independent draws from it, by Metropolis and Hastings's rule, so the posterior is exact whatever the proposal.
The mean weight is the marginal likelihood.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..backends.integrated.conditional import Anchor, AnchoredConditional, Conditional
from ..backends.integrated.normal_model import NormalModel
from ..numerics.newton import Peak, climb, distinct_peaks
from ..numerics.pareto import pareto_k
from .convergence import Convergence, diagnose
from .log_estimate import LogEstimate, relative_weights, usable_share
from .progress import Report
from .proposal import Proposal
from .settings import Settings, attempt_seed

_COSTLIEST_SYSTEM = 1.2e7  # multiplications a draw, beyond which one anchor serves all draws
_BATCH_NUMBERS = 2**19  # so that a batch's arrays stay in the processor's cache
_ANCHORINGS = 10
_ROUNDS, _TRIES = 10, 3  # of fitting the proposal, and of running chains with it
_GOOD_SHARE, _LEAST_SHARE = 0.7, 0.1  # of its draws that the weights leave in effect
_LEAST_POINTS = 40  # in effect, for each spread
_NO_MASS, _UNEVEN = 5.0, 5.0  # a fall in log density, and a variance of log weights
_LARGEST_K = 0.7
_SPARE_NANOSECONDS = 5e4  # for each draw that is kept, which cheap models spend on thinning
_MOST_THINNING, _MOST_NUMBERS = 24, 5e7
_MOST_CANCELLED = 1e9  # how many times the residual squares the response's may be, before rounding tells


@dataclass(frozen=True)
class Draws:
    """A row for each."""

    positions: Floats  # of the spreads
    noise: Floats
    vectors: Floats
    scalars: Floats
    log_weights: Floats
    log_proposal: Floats  # of the positions

    def taken(self, rows: Any) -> "Draws":
        return Draws(*(x[rows] for x in vars(self).values()))

    @staticmethod
    def joined(parts: list["Draws"]) -> "Draws":
        return Draws(*(np.concatenate(x) for x in zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Target:
    """The model, with the way in which its effects are drawn."""

    model: NormalModel
    anchor: Anchor | None = None

    @property
    def size(self) -> int:
        return self.model.products.size - 1

    @property
    def nanoseconds(self) -> float:
        """A rough cost of one draw."""
        products = self.model.products
        levels = 8 * products.patterns.size * products.width + 150 * len(self.model.workspace.program.scalars)
        return (
            1000
            + levels
            + (products.size**2 / 5 if self.anchor else products.system_cost / 25 + 4 * products.size**2)
        )

    def batches(self, positions: Floats, *, by_level: bool = False) -> Iterator[tuple[slice, Conditional]]:
        products = self.model.products
        levels = len(products.pattern) if by_level or self.anchor else len(products.counts)
        numbers = max(
            products.width**2 * levels, products.size * (1 if self.anchor or by_level else products.size)
        )
        length = max(_BATCH_NUMBERS // numbers, min(200, 8 * _BATCH_NUMBERS // numbers), 4)
        for start in range(0, len(positions), length):
            own = positions[(rows := slice(start, start + length))]
            yield (
                rows,
                AnchoredConditional(self.model, own, self.anchor)
                if self.anchor
                else Conditional(self.model, own),
            )

    def draw(
        self, proposal: Proposal, rng: np.random.Generator, count: int, report: Report | None = None
    ) -> Draws:
        positions, noise = proposal.draw(rng, count), rng.standard_normal((count, self.size))
        parts, log_proposal = [], proposal.logpdf(positions)
        for rows, conditional in self.batches(positions):
            vectors, log_weights = conditional.draw(noise[rows])
            parts.append((vectors, conditional.scalars(vectors), log_weights))
            if report:
                report(min(1.0, rows.stop / count))
        vectors, scalars, log_weights = map(np.concatenate, zip(*parts, strict=True))
        return Draws(positions, noise, vectors, scalars, log_weights - log_proposal, log_proposal)

    def heights(self, positions: Floats) -> Floats:
        """About the spreads' log posterior. With an anchor it is a lower bound, which is tight there."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, self.size))
        noises = [*signs, *-signs] if self.anchor else [np.zeros(self.size)]
        found = [
            np.mean([conditional.draw(noise[None])[1] for noise in noises], axis=0)
            for _, conditional in self.batches(positions)
        ]
        return np.concatenate(found).clip(-1e100)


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
        if not (found := _find_peaks(model)) or not _is_well_posed(*found):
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


def _find_peaks(model: NormalModel) -> tuple[Target, list[Peak]] | None:
    """A large system's anchor follows the climb, until it no longer moves."""
    target, start = Target(model), np.zeros(len(model.spreads))
    if model.products.system_cost > _COSTLIEST_SYSTEM:
        for _ in range(_ANCHORINGS):
            target = Target(model, Conditional(model, start[None]).anchor())
            if not target.anchor:
                return None
            peak = climb(target.heights, start)
            if not peak.is_apart_from(replace(peak, place=start)):
                return target, [peak]
            start = peak.place
        return None
    peaks, program = [climb(target.heights, start)], model.workspace.program
    others = [x[model.spreads] for x in program.starts_with_large_sds()]
    if len(model.normal_priors):
        # What a prior denies is either accepted after all, or put down to sigma, or to the SDs.
        is_sigma = program.drives[model.spreads]
        is_sd = np.isin(model.spreads, program.places_of(block.sds for block in program.blocks))
        others += [-3.0 * is_sigma, 3.0 * is_sigma, *[4.0 * is_sd - is_sigma] * bool(is_sd.any())]
    for other in others:
        peaks.append(climb(target.heights, other, peaks))
    peaks = distinct_peaks(peaks)
    return (target, peaks) if peaks[0].height > -1e99 else None


def _is_well_posed(target: Target, peaks: list[Peak]) -> bool:
    model, (_, conditional) = target.model, next(target.batches(peaks[0].place[None]))
    if model.products.rest[-1, -1] > _MOST_CANCELLED * model.count * conditional.sigma[0] ** 2:
        return False
    if target.anchor and not _anchor_reaches_tails(target, peaks[0]):
        return False
    loadings = conditional.loadings(np.eye(len(model.coefficients)))[0]
    return not model.has_narrow_prior(loadings.T @ loadings)


def _anchor_reaches_tails(target: Target, peak: Peak) -> bool:
    """Where the noise alone makes the weights very uneven, chains would never enter, and nothing would show it."""
    steps = np.diag(np.diag(peak.curvature) ** -0.5)
    points = peak.place + np.vstack([distance * steps for distance in (-8, -3, 3)])
    noises = np.random.default_rng(0).standard_normal((12, 1, target.size))
    found = np.hstack([[conditional.draw(x)[1] for x in noises] for _, conditional in target.batches(points)])
    variances = found.var(axis=0, ddof=1)
    has_mass = found.mean(axis=0) + variances / 2 > peak.height - _NO_MASS
    return not np.any(has_mass & (variances > _UNEVEN))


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
