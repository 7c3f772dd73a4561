"""Marginal likelihoods by bridge sampling (Meng and Wong, 1996) on the whitened scale.

There the group effects are close to independent standard normals, so a normal proposal overlaps the
posterior even with thousands of them.
"""

import math

import numpy as np
from scipy import special

from ..arrays import Floats
from ..backends.compiled.program import Program
from .diagnostics import effective_size
from .log_estimate import LogEstimate, error_of_mean, relative_weights
from .run import Run, Territory
from .straightening import Straightener

_WANTED_ERROR = 0.02
_BATCH = 1000
_MOST_BATCHES = 16


class _Proposal:
    """A normal distribution after straightening: correlated where the preconditioner is, else diagonal."""

    def __init__(self, program: Program, draws: Floats) -> None:
        self.shape = program.preconditioner
        skewed = np.flatnonzero(~program.drives)
        self.straighteners = {
            k: Straightener.fitted(draws[:, k]) for k in skewed if len(np.unique(draws[:, k])) > 50
        }
        assert self.shape
        self.basis = self.shape.span(len(program.scalars))[: len(draws) // 10]

        x = self._unshaped(draws)[0]
        inside = x @ self.basis.T
        # Most effects depart little from N(0, 1), so their estimated departures are shrunk.
        self.mean = _shrunk(x.mean(axis=0), 1 / len(x))
        self.mean += (inside.mean(axis=0) - self.mean @ self.basis.T) @ self.basis
        outside = x - inside @ self.basis
        free = np.maximum(1 - np.sum(self.basis**2, axis=0), 0)
        log_sds = np.log((outside.var(axis=0) + 1 - free).clip(1e-12)) / 2
        self.sds = np.exp(_shrunk(log_sds, 1 / len(x)))
        covariance = np.cov((x - self.mean) / self.sds @ self.basis.T, rowvar=False).reshape(
            len(self.basis), -1
        )
        variances, rotation = np.linalg.eigh(covariance)
        self.basis, self.widths = rotation.T @ self.basis, np.sqrt(variances.clip(1e-12))

    def _unshaped(self, positions: Floats) -> tuple[Floats, Floats]:
        assert self.shape
        straight, log_slope = positions.copy(), np.zeros(len(positions))
        for k, line in self.straighteners.items():
            straight[:, k] = line.apply(positions[:, k])
            log_slope += line.log_slope(positions[:, k])
        return self.shape.invert(straight), log_slope - self.shape.log_determinant

    def logpdf(self, positions: Floats) -> Floats:
        x, log_slope = self._unshaped(positions)
        z = (x - self.mean) / self.sds
        along = z @ self.basis.T
        squares = np.einsum("ij,ij->i", z, z) + along**2 @ (self.widths**-2 - 1)
        constant = np.log(self.sds).sum() + np.log(self.widths).sum() + z.shape[1] / 2 * math.log(2 * math.pi)
        return log_slope - squares / 2 - constant

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        assert self.shape
        z = rng.standard_normal((count, len(self.mean)))
        z += (z @ self.basis.T * (self.widths - 1)) @ self.basis
        positions = self.shape.apply(self.mean + self.sds * z)
        for k, line in self.straighteners.items():
            positions[:, k] = line.invert(positions[:, k])
        return positions


def _shrunk(estimates: Floats, noise: float) -> Floats:
    """Towards their mean, by the share of their spread that is noise."""
    centre = estimates.mean()
    return centre + (estimates - centre) * max(0.0, 1 - noise / max(float(estimates.var()), 1e-300))


def _solve(at_draws: Floats, at_proposals: Floats) -> LogEstimate:
    """The optimal bridge, from log(posterior / proposal) at posterior draws and at the proposal's."""
    known = np.isfinite(at_draws)
    size = min(float(effective_size(np.where(known, at_draws, at_draws[known].min()))), at_draws.size)
    log_balance, value = math.log(size / len(at_proposals)), float(np.median(at_draws[known]))
    for _ in range(200):
        above = special.expit(at_proposals - value + log_balance)
        below = np.where(known, special.expit(value - log_balance - at_draws), 0.0) / known.mean()
        step = math.log(max(above.mean(), 1e-300) / below.mean()) - log_balance
        value += step
        if abs(step) < 1e-6:
            break
    # Frühwirth-Schnatter (2004): each of the two means adds its own relative error.
    proposal_error = above.std() / max(above.mean(), 1e-300) / math.sqrt(len(above))
    residual = relative_weights(np.log(below + 1e-300))[1] - known / known.mean()
    return LogEstimate(value, math.hypot(proposal_error, error_of_mean(residual)))


def bridge(run: Run, rng: np.random.Generator, within: Territory | None = None) -> LogEstimate:
    """The log of the density's integral, or of its integral over the positions where `within` holds.

    Each half of the chains fits a proposal for the other, so no draw is used for both.
    """
    chains, program = run.chains, run.whitened
    half, size = chains.positions.shape[1] // 2, program.size

    def log_ratio(proposal: _Proposal, positions: Floats, logp: Floats) -> Floats:
        ratio = logp - proposal.logpdf(positions)
        return np.where(within(positions), ratio, -np.inf) if within else ratio

    folds = []
    for fitting, judging in ((slice(0, half), slice(half, None)), (slice(half, None), slice(0, half))):
        draws, logp = chains.positions[:, fitting].reshape(-1, size), chains.statistics["logp"][:, judging]
        proposal = _Proposal(run.program, draws[within(draws)] if within else draws)
        at_draws = log_ratio(proposal, chains.positions[:, judging].reshape(-1, size), logp.ravel())
        folds.append((proposal, at_draws.reshape(logp.shape)))

    at_proposals: list[Floats] = [np.empty(0), np.empty(0)]
    for batches in range(1, _MOST_BATCHES + 1):
        for fold, (proposal, _) in enumerate(folds):
            points = proposal.draw(rng, _BATCH)
            ratios = log_ratio(proposal, points, program.log_densities(points))
            at_proposals[fold] = np.append(at_proposals[fold], ratios)
        if batches.bit_count() == 1:
            both = _solve(folds[0][1], at_proposals[0]) + _solve(folds[1][1], at_proposals[1])
            if both.se / 2 < _WANTED_ERROR:
                break
    return LogEstimate(both.value / 2 + run.log_offset, both.se / 2)
