"""A rank test's likelihood as a curve in δ, through the points at which it was estimated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from .quadrature import Anchor
from .rank_likelihood import CutpointDraws, Ranks, Thresholds, fit_thresholds
from .t_models import EffectSizeModel

# Beyond this, groups that do not overlap in the data do not overlap in the model, and δ no longer matters.
_LARGEST = 14.0
_WIDEST = 0.6  # the most that the points' spacing takes for the likelihood's SD
_LADDER = np.array([0, 1, 2, 3.2, 5, 8, 13, 24])  # in those SDs
_NEGLIGIBLE = 6.0  # so far below the peak in log likelihood, a point gets fewer draws


@dataclass(frozen=True, kw_only=True)
class RankModel(EffectSizeModel):
    """The log likelihood ratio and its slope and Monte Carlo error, at each of `deltas`."""

    deltas: Floats
    heights: Floats
    slopes: Floats
    errors: Floats
    peak: Anchor

    def log_ratio(self, x: Floats) -> Floats:
        """Interpolate with Hermite's cubics, and continue in straight lines."""
        inside = np.clip(x, self.deltas[0], self.deltas[-1])
        k = np.clip(np.searchsorted(self.deltas, inside) - 1, 0, len(self.deltas) - 2)
        width, rise = np.diff(self.deltas)[k], np.diff(self.heights)[k]
        t = (inside - self.deltas[k]) / width
        bend = (1 - t) * (width * self.slopes[k] - rise) + t * (rise - width * self.slopes[k + 1])
        beyond = (x - inside) * np.where(x > inside, self.slopes[-1], self.slopes[0])
        return self.heights[k] + t * rise + t * (1 - t) * bend + beyond

    def likelihood_error(self, x: Floats) -> Floats:
        return np.interp(x, self.deltas, self.errors)

    @property
    def _estimate(self) -> Anchor:
        return self.peak


def tabulate_likelihood(ranks: Ranks, places: Sequence[float]) -> dict[str, Any]:
    """Give the arrays of a `RankModel`, with points around the peak, 0 and the hypotheses' other `places`."""
    fit, width = _find_peak(ranks)
    deltas = _choose_deltas(fit.delta, width, places)
    fits: dict[float, Thresholds] = {}
    for side in (deltas[deltas >= fit.delta], deltas[deltas < fit.delta][::-1]):
        last = fit
        for delta in side:
            fits[delta] = last = fit_thresholds(ranks, delta, last.cuts)
    draws = CutpointDraws(ranks)
    rows = []
    for delta in deltas:
        matters = fit.log_likelihood - fits[delta].log_likelihood < _NEGLIGIBLE or delta in (0, *places)
        rows.append(draws.weigh(fits[delta], draws.count if matters else max(8, draws.count // 8)))
    heights, slopes, errors = np.array(rows).T
    # Where no ranks contradict a huge effect, the likelihood has levelled off.
    slopes[0], slopes[-1] = slopes[0] * (slopes[0] > 0.5), slopes[-1] * (slopes[-1] < -0.5)
    return {
        "deltas": deltas,
        "heights": heights,
        "slopes": slopes,
        "errors": errors,
        "peak": (fit.delta, width),
    }


def _find_peak(ranks: Ranks) -> tuple[Thresholds, float]:
    """Find the peak and its SD by the secant method, under a wide normal prior that keeps it finite."""
    precision, count = 0.1, ranks.sizes.sum()
    width = 1 / math.sqrt(count * ranks.rates[0] ** 2)
    last = fit_thresholds(ranks, 0.0)
    for _ in range(30):
        step = width**2 * (last.slope - precision * last.delta)
        fit = fit_thresholds(
            ranks, last.delta + math.copysign(np.clip(abs(step), 0.2 * width, 1), step), last.cuts
        )
        width = (max((last.slope - fit.slope) / (fit.delta - last.delta), 0) + precision) ** -0.5
        last = fit
        if abs(fit.slope - precision * fit.delta) * width < 0.3:
            break
    return last, min(width, _WIDEST)


def _choose_deltas(peak: float, width: float, places: Sequence[float]) -> Floats:
    """Points come in order of need, and one is left out if it would all but repeat an earlier one."""
    near = [place + width * step for step in (1, -1, 3, -3) for place in (0.0, *places)]
    between = [x for place in (0.0, *places) for x in np.linspace(peak, place, 5)]
    around = [peak + side * width * step for step in _LADDER for side in (1, -1)]
    chosen = [0.0]
    for delta in np.clip([*places, *around, *near, *between], -_LARGEST, _LARGEST):
        if np.abs(np.subtract(chosen, delta)).min() > 0.6 * width:
            chosen.append(delta)
    return np.sort(chosen)
