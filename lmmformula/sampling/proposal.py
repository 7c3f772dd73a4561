"""Densities that imitate a posterior of a few variables, for importance sampling and independence chains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..arrays import Floats
from ..numerics.newton import LogFunction, Peak
from .straightening import Straightener

_HEAVY_DF, _FITTED_DF = 4, 30
_WIDER = 1.2  # than a peak's curvature says
# The shares of the parts with heavy tails, which bound the weights where the fit is too narrow.
_AROUND_PEAKS, _LOOSE = 0.02, 0.1
_EDGE = 2.5  # SDs, beyond which a variable tells no more about the later ones
_SLICE = np.array([-20, -13, -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8])  # in SDs from a peak
_LEAST_POINTS, _MOST_POINTS = 8, 250  # for each variable


def _student_draws(rng: np.random.Generator, count: int, size: int, df: int) -> Floats:
    return rng.standard_normal((count, size)) * np.sqrt(df / rng.chisquare(df, (count, 1)))


def _student_logpdf(z: Floats, df: int) -> Floats:
    half = (df + z.shape[1]) / 2
    constant = math.lgamma(half) - math.lgamma(df / 2) - z.shape[1] / 2 * math.log(df * math.pi)
    return constant - half * np.log1p(np.einsum("ij,ij->i", z, z) / df)


class _AroundPeak:
    """Student's t, with the peak's curvature."""

    def __init__(self, peak: Peak) -> None:
        self.centre, self.root = peak.place, np.linalg.cholesky(peak.curvature) / _WIDER

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self.centre + _student_draws(rng, count, len(self.centre), _HEAVY_DF) @ np.linalg.inv(
            self.root
        )

    def logpdf(self, points: Floats) -> Floats:
        return (
            _student_logpdf((points - self.centre) @ self.root, _HEAVY_DF) + np.log(np.diag(self.root)).sum()
        )


def _margin(x: Floats, weights: Floats) -> Straightener:
    """To a standard normal."""
    line = Straightener.fitted(x, weights)
    middle, width = line.images[4], (line.images[5] - line.images[3]) / 1.6
    return Straightener(line.knots, (line.images - middle) / width).with_exponential_tails()


def _known(standard: Floats, j: int) -> Floats:
    """What variable j is regressed on."""
    earlier = standard[:, :j].clip(-_EDGE, _EDGE)
    return np.column_stack([np.ones(len(standard)), earlier, (earlier**2 - 1) / 2])


def _regress(known: Floats, x: Floats, weights: Floats, noise: float) -> Floats:
    """Slopes that the points cannot tell from noise of this variance are shrunk to nothing."""
    weighted = known.T * weights
    products, moments = weighted @ known, weighted @ x
    slopes = np.linalg.solve(products + noise * np.eye(len(products)), moments)
    for _ in range(2):
        penalties = np.r_[0.0, noise / (slopes[1:] ** 2 + 1e-9)]
        slopes = np.linalg.solve(products + np.diag(penalties), moments)
    return slopes


@dataclass(frozen=True)
class _Sequential:
    """Each variable's mean and spread follow those before it, as a correlation's follow its SDs."""

    margins: Sequence[Straightener]  # to standard normals
    means: Sequence[Floats]
    log_sds: Sequence[Floats]
    df: int = _FITTED_DF

    @classmethod
    def fitted(cls, points: Floats, weights: Floats) -> "_Sequential":
        weights = weights / weights.sum()
        means, log_sds, noise = [], [], float(weights @ weights)
        margins = [_margin(x, weights) for x in points.T]
        standard = np.column_stack([line.apply(x) for line, x in zip(margins, points.T, strict=True)])
        for j, x in enumerate(standard.T):
            known = _known(standard, j)
            log_sd = np.zeros(known.shape[1])
            for _ in range(2):
                scales = np.exp(known @ log_sd)
                mean = _regress(known, x, weights / scales**2, noise)
                # Mean distances are steadier than variances. Their ratio to a normal's gives the step.
                sizes = np.abs(x - known @ mean) / scales * math.sqrt(math.pi / 2)
                typical = weights @ sizes
                log_sd = _regress(known, np.log(scales * typical) + sizes / typical - 1, weights, noise)
            means.append(mean)
            log_sds.append(log_sd)
        return cls(margins, means, log_sds)

    @classmethod
    def from_slices(cls, peak: Peak, log_function: LogFunction) -> "_Sequential":
        """With the peak's correlations, and the skew that each variable has when the others stay there."""
        covariance, size = np.linalg.inv(peak.curvature), len(peak.place)
        sds, steps = np.sqrt(np.diag(covariance)), np.diag(np.diag(peak.curvature) ** -0.5)
        points = peak.place + _SLICE[:, None] * steps[:, None]
        drops = (log_function(points.reshape(-1, size)).reshape(size, -1) - peak.height).clip(-200)
        grid, margins = np.linspace(_SLICE[0], _SLICE[-1], 400), []
        for place, sd, own in zip(peak.place, sds, drops, strict=True):
            roots = np.interp(grid, _SLICE, np.sqrt(own.max() - own))  # a normal's are straight lines
            margins.append(_margin(place + sd * grid, np.exp(-(roots**2)) + 1e-12))
        inverse = np.linalg.inv(np.linalg.cholesky(covariance / np.outer(sds, sds)))
        means = [np.r_[0.0, -row[:j] / row[j], np.zeros(j)] for j, row in enumerate(inverse)]
        return cls(margins, means, [np.r_[-np.log(row[j]), np.zeros(2 * j)] for j, row in enumerate(inverse)])

    def loosened(self) -> "_Sequential":
        """With heavy tails, and nowhere narrower than it typically is."""
        log_sds = [np.r_[x[0] + 0.15, np.zeros(len(x) - 1)] for x in self.log_sds]
        return replace(self, log_sds=log_sds, df=_HEAVY_DF + 2)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        standard = _student_draws(rng, count, len(self.margins), self.df)
        for j in range(len(self.margins)):
            known = _known(standard, j)
            standard[:, j] = known @ self.means[j] + np.exp(known @ self.log_sds[j]) * standard[:, j]
        return np.column_stack([line.invert(x) for line, x in zip(self.margins, standard.T, strict=True)])

    def logpdf(self, points: Floats) -> Floats:
        columns = list(zip(self.margins, points.T, strict=True))
        standard = np.column_stack([line.apply(x) for line, x in columns])
        log_slope, z = sum(line.log_slope(x) for line, x in columns), np.empty_like(standard)
        for j in range(len(self.margins)):
            known = _known(standard, j)
            log_sd = known @ self.log_sds[j]
            z[:, j], log_slope = (
                (standard[:, j] - known @ self.means[j]) * np.exp(-log_sd),
                log_slope - log_sd,
            )
        return _student_logpdf(z, self.df) + log_slope


@dataclass(frozen=True)
class Proposal:
    """A mixture, with a fitted density and two looser ones for each peak."""

    around: Sequence[_AroundPeak]
    fitted: Sequence[_Sequential]
    masses: Floats

    @classmethod
    def from_slices(cls, peaks: Sequence[Peak], log_function: LogFunction) -> "Proposal":
        fitted = [_Sequential.from_slices(peak, log_function) for peak in peaks]
        return cls([_AroundPeak(peak) for peak in peaks], fitted, np.full(len(peaks), 1 / len(peaks)))

    def refitted(self, points: Floats, weights: Floats) -> "Proposal":
        """Each weighted point counts for the nearest peak."""
        # Light points are thinned out at random, in proportion, which leaves the fit much the same and
        # quicker.
        step = weights.sum() / (_MOST_POINTS * points.shape[1])
        counts = np.diff((weights.cumsum() / step + 0.5).astype(int), prepend=0)
        points, weights = points[counts > 0], np.maximum(weights, step)[counts > 0]
        nearest, fitted = np.argmax([part.logpdf(points) for part in self.around], axis=0), []
        for k, part in enumerate(self.fitted):
            is_own = nearest == k
            own = weights[is_own]
            has_enough = own.sum() ** 2 > _LEAST_POINTS * (points.shape[1] + 4) * (own @ own)
            fitted.append(_Sequential.fitted(points[is_own], own) if has_enough else part)
        return Proposal(self.around, fitted, np.bincount(nearest, weights, len(fitted)) / weights.sum())

    @cached_property
    def parts(self) -> list[_AroundPeak | _Sequential]:
        return [*self.around, *self.fitted, *(part.loosened() for part in self.fitted)]

    @cached_property
    def shares(self) -> Floats:
        even = np.full(len(self.around), _AROUND_PEAKS / len(self.around))
        return np.r_[even, (1 - _AROUND_PEAKS - _LOOSE) * self.masses, _LOOSE * self.masses]

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        counts = rng.multinomial(count, self.shares)
        return rng.permutation(
            np.vstack([part.draw(rng, n) for part, n in zip(self.parts, counts, strict=True)])
        )

    def logpdf(self, points: Floats) -> Floats:
        return special.logsumexp([part.logpdf(points) for part in self.parts], axis=0, b=self.shares[:, None])
