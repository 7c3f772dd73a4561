"""Integrate over the log prior variances of a linear model, with a fixed set of points.

The variances are nearly independent a posteriori, but each is skewed. So the proposal is the product
of the integrand's own slices through its mode, along directions that undo its correlations there.
Points come from shifted copies of a Kronecker sequence, whose spread gives the standard error.
Where the weights are uneven, as on the curved ridge of a design whose slopes are confounded with
the noise, heavy-tailed densities are fitted along the weighted points and join the proposal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, islice

import numpy as np

from ...arrays import Floats
from ...numerics.newton import LogFunction
from ..quadrature import log_sum_exp
from .modes import find_peaks, follow_ridge

_COPIES = 8
_FIRST_POINTS, _MOST_POINTS = 64, 8192  # in each copy
_TARGET_ERROR = 0.003
_LOWEST_EFFICIENCY = 0.6
_ADAPTATIONS = 4
# The middle and reach of each stretch of a ridge, as shares of its mass; the last is all of it.
_STRETCHES = ((0, 0.04), (0.2, 0.12), (0.5, 0.15), (0.8, 0.12), (1, 0.04), (0.5, math.inf))
_TEMPER = 0.9  # widens the slices, since a marginal density is wider than a conditional one
_KNOTS = 2 * np.sinh(np.linspace(-2.1, 3.3, 19))  # in SDs from the mode


@dataclass(frozen=True)
class Estimate:
    """The log of an integral with its standard error, the integrand's mode, and the weighted points."""

    log_value: float
    error: float
    mode: Floats
    points: Floats
    log_weights: Floats


@dataclass(frozen=True)
class _Proposal:
    """Independent densities, each log-linear between the knots, in a sheared frame."""

    centre: Floats
    frame: Floats  # a row for each direction
    logs: Floats  # a row of log densities at the knots for each direction

    def draw(self, uniforms: Floats) -> Floats:
        widths = np.diff(_KNOTS)
        z = np.empty_like(uniforms)
        for j, (masses, rises) in enumerate(zip(*self._pieces(), strict=True)):
            position = np.interp(uniforms[:, j], np.append(0, masses.cumsum()), np.arange(len(_KNOTS)))
            piece = np.minimum(position.astype(int), len(widths) - 1)
            share = np.log1p((position - piece) * np.expm1(rises[piece])) / rises[piece]
            z[:, j] = _KNOTS[piece] + widths[piece] * share
        return self.centre + z @ self.frame

    def log_density(self, points: Floats) -> Floats:
        z = (points - self.centre) @ np.linalg.inv(self.frame)
        parts = [np.interp(x, _KNOTS, logs, -np.inf, -np.inf) for x, logs in zip(z.T, self.logs, strict=True)]
        return (
            np.sum(parts, axis=0) - np.log(self._areas().sum(axis=1)).sum() - np.linalg.slogdet(self.frame)[1]
        )

    def _rises(self) -> Floats:
        rises = np.diff(self.logs)
        return np.where(np.abs(rises) < 1e-9, 1e-9, rises)

    def _areas(self) -> Floats:
        return np.exp(self.logs[:, :-1]) * np.diff(_KNOTS) * np.expm1(self._rises()) / self._rises()

    def _pieces(self) -> tuple[Floats, Floats]:
        areas = self._areas()
        return areas / areas.sum(axis=1, keepdims=True), self._rises()


def integrate_variances(log_function: LogFunction, low: Floats, high: Floats, leading: int) -> Estimate:
    """Integrate `exp(log_function)`, which takes a row for each point.

    Modes are sought from the `low` and the `high` corner. The first `leading` variables are the well
    determined ones, which the others may follow.
    """
    peaks = find_peaks(log_function, low, high, leading)
    parts = [(log_function, peak) for peak in peaks] + follow_ridge(log_function, peaks[0].place, leading)
    proposals = sliced = [_slice(part, p.place, _choose_frame(p.curvature, leading)) for part, p in parts]
    points, log_weights = _weigh(log_function, proposals, 0, _FIRST_POINTS)
    for _ in range(_ADAPTATIONS):
        if _summarise(log_weights)[1] < _TARGET_ERROR or _efficiency(log_weights) > _LOWEST_EFFICIENCY:
            break
        stretches = _fit_along_ridge(points, log_weights.ravel(), sliced[0].frame)
        proposals = [*sliced, *(_cover(log_function, *stretch, leading) for stretch in stretches)]
        points, log_weights = _weigh(log_function, proposals, 0, _FIRST_POINTS)
    while _summarise(log_weights)[1] > _TARGET_ERROR and (done := log_weights.shape[1]) < _MOST_POINTS:
        first = done // len(proposals)
        more, their_weights = _weigh(log_function, proposals, first, 2 * first)
        points = np.hstack([x.reshape(_COPIES, -1, len(low)) for x in (points, more)]).reshape(-1, len(low))
        log_weights = np.hstack([log_weights, their_weights])
    return Estimate(*_summarise(log_weights), peaks[0].place, points, log_weights.ravel())


def _weigh(
    log_function: LogFunction, proposals: Sequence[_Proposal], first: int, last: int
) -> tuple[Floats, Floats]:
    """Give points from an even mixture of the proposals, and their log weights, a row for each copy."""
    dimensions = len(proposals[0].centre)
    steps, shifts = _sequence(dimensions)
    cube = (np.arange(first, last)[:, None] * steps + shifts[:, None]) % 1
    folded = np.abs(2 * cube - 1).reshape(-1, dimensions)  # folding makes the integrand periodic
    draws = [proposal.draw(folded).reshape(_COPIES, -1, dimensions) for proposal in proposals]
    points = np.hstack(draws).reshape(-1, dimensions)
    densities = np.array([proposal.log_density(points) for proposal in proposals])
    log_weights = log_function(points) - log_sum_exp(densities, axis=0) + math.log(len(proposals))
    return points, log_weights.reshape(_COPIES, -1)


@cache
def _sequence(dimensions: int) -> tuple[Floats, Floats]:
    primes = (n for n in count(2) if all(n % factor for factor in range(2, math.isqrt(n) + 1)))
    return np.sqrt(list(islice(primes, dimensions))), np.random.default_rng(0).random((_COPIES, dimensions))


def _summarise(log_weights: Floats) -> tuple[float, float]:
    top = log_weights.max()
    means = np.exp(log_weights - top).mean(axis=1)
    return float(top + np.log(means.mean())), float(means.std(ddof=1) / means.mean() / math.sqrt(_COPIES))


def _efficiency(log_weights: Floats) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return weights.mean() ** 2 / (weights**2).mean()


def _choose_frame(curvature: Floats, leading: int) -> Floats:
    """Give directions one SD long: uncorrelated ones for the leading variables, and axes for the rest."""
    frame = np.diag(np.diag(curvature) ** -0.5)
    head, tail = slice(leading), slice(leading, None)
    frame[head, head] = _square_root(np.linalg.inv(curvature)[head, head])
    frame[head, tail] = -frame[head, head] @ np.linalg.solve(curvature[tail, tail], curvature[tail, head]).T
    return frame


def _square_root(covariance: Floats) -> Floats:
    """Give the frame with this covariance that stays closest to the axes."""
    sds = np.sqrt(np.diag(covariance))
    strengths, directions = np.linalg.eigh(covariance / np.outer(sds, sds))
    return (directions * np.sqrt(strengths) @ directions.T) * sds


def _slice(log_function: LogFunction, mode: Floats, frame: Floats) -> _Proposal:
    points = mode + _KNOTS[:, None] * frame[:, None]
    logs = log_function(points.reshape(-1, len(mode))).reshape(len(mode), -1)
    # A slanted slice meets the steep side of another variable's prior, which the integral avoids.
    floor = -2.5 - 1.2 * np.abs(_KNOTS)
    return _Proposal(mode, frame, np.maximum(_TEMPER * (logs - logs.max(axis=1, keepdims=True)), floor))


def _fit_along_ridge(points: Floats, log_weights: Floats, guide: Floats) -> list[tuple[Floats, Floats]]:
    """Give the mean and covariance of each stretch of the weighted points' longest axis."""
    weights = np.exp(log_weights - log_weights.max())
    weights = np.minimum(weights, weights.mean() * math.sqrt(len(weights)) / 2)  # no point may rule
    weights /= weights.sum()
    covariance = _moments(points, weights, guide)[1]
    sds = np.sqrt(np.diag(covariance))
    order = np.argsort(points @ (np.linalg.eigh(covariance / np.outer(sds, sds))[1][:, -1] / sds))
    position = np.cumsum(weights[order]) - weights[order] / 2
    shares = [
        weights[order] * np.exp(-0.5 * ((position - middle) / reach) ** 2) for middle, reach in _STRETCHES
    ]
    return [_moments(points[order], share / share.sum(), guide) for share in shares]


def _cover(log_function: LogFunction, centre: Floats, covariance: Floats, leading: int) -> _Proposal:
    """Give the leading variables Student's t with these moments, and the others their slices."""
    proposal = _slice(log_function, centre, _choose_frame(np.linalg.inv(covariance), leading))
    proposal.logs[:leading] = -5.5 * np.log1p(_KNOTS**2 / 10)
    return proposal


def _moments(points: Floats, weights: Floats, guide: Floats) -> tuple[Floats, Floats]:
    centre = weights @ points
    # With few effective points the covariance would be singular, so the guide's makes up for them.
    padding = len(centre) * (weights @ weights) * guide.T @ guide
    return centre, (points - centre).T * weights @ (points - centre) + padding
