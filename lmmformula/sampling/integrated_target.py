"""A normal model's posterior as independence chains see it: its peaks, and weighted draws from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..backends.integrated.conditional import Anchor, AnchoredConditional, Conditional
from ..backends.integrated.normal_model import NormalModel
from ..numerics.newton import Peak, climb, distinct_peaks
from .progress import Report
from .proposal import Proposal

_COSTLIEST_SYSTEM = 1.2e7  # multiplications a draw, beyond which one anchor serves all draws
_BATCH_NUMBERS = 2**19  # so that a batch's arrays stay in the processor's cache
_ANCHORINGS = 10
_NO_MASS, _UNEVEN = 5.0, 5.0  # a fall in log density, and a variance of log weights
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


def find_target(model: NormalModel) -> tuple[Target, list[Peak]] | None:
    """With the peaks of its spreads. None if draws from it could not be trusted."""
    found = _find_peaks(model)
    return found if found and _is_well_posed(*found) else None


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
    """Chains would never enter where the noise alone makes the weights uneven, and nothing would show it."""
    steps = np.diag(np.diag(peak.curvature) ** -0.5)
    points = peak.place + np.vstack([distance * steps for distance in (-8, -3, 3)])
    noises = np.random.default_rng(0).standard_normal((12, 1, target.size))
    found = np.hstack([[conditional.draw(x)[1] for x in noises] for _, conditional in target.batches(points)])
    variances = found.var(axis=0, ddof=1)
    has_mass = found.mean(axis=0) + variances / 2 > peak.height - _NO_MASS
    return not np.any(has_mass & (variances > _UNEVEN))
