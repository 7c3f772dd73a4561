"""Regressions in which a rising function of the column is normal: h(y) = eta + error.

The function is a sum of fixed rising curves with positive weights, which are drawn with the coefficients.
Each value stands for an interval, which is open at a floor or ceiling. So the model can predict beyond the
observed rows and still give only possible values. With a step for each level it is an ordinal probit.
"""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats
from .conditional_models import FURTHEST, LOG_ROOT_2PI, Regression, log_normal_mass, truncated_normal
from .linear import Derivatives, LinearPredictor, Predictors, draw_near_mode, weak_prior
from .ranges import ValueRange

_OPEN = 1e3  # stands for an infinite bound, in residual SDs


class Transformed(Regression):
    """For skewed and bounded numbers. The function lies between a straight line and a logarithm."""

    _evenness = 0.3  # the weight of a Dirichlet prior on the curves' shares, in observations

    def __init__(self, known: Floats, scale: ValueRange) -> None:
        self.scale, self.linear, self._mode = scale, [LinearPredictor()], np.zeros(0)
        self._half = max(scale.step, 1e-3 * known.std()) / 2
        self._domain = [-np.inf, np.inf]
        self._curves = self._choose_curves(known)
        ends = np.array([known.min(), known.max()]) + FURTHEST * np.ptp(known) * np.array([-1, 1])
        self._ends = ends.clip(scale.low, scale.high)
        self._grid = self._choose_grid(known)
        self._centres = self._curves(self._intervals(known)[0]).mean(axis=0)
        self.shape_parameters = len(self._centres)
        self._weights = np.full(self.shape_parameters, 0.5)

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        linear, count, width = self.linear[0], len(self._weights), predictors.x.shape[1]
        below, rises, floor, ceiling = self._encode(y)
        columns, offset = np.hstack([-predictors.x, below]), linear.group_part(predictors)
        prior = np.append(weak_prior(width), np.zeros(count))
        # Without this power of the weights' sum, each coefficient would shrink the residual SD a little.
        power = self._evenness * count + (width - 1) * np.mean((floor == 0) & (ceiling == 0))

        def derivatives(b: Floats) -> Derivatives:
            weights, start = b[width:], columns @ b - offset
            lower, upper = start + floor, start + rises @ weights + ceiling
            logs = log_normal_mass(lower, upper)
            at_lower, at_upper = (np.exp(-0.5 * x**2 - LOG_ROOT_2PI - logs) for x in (lower, upper))
            scores = at_upper - at_lower
            slope = scores @ columns - prior * b
            slope[width:] += at_upper @ rises + self._evenness / weights - power / weights.sum()
            curvature = (scores**2 + upper * at_upper - lower * at_lower).clip(0, 1)
            information = (columns.T * curvature) @ columns + np.diag(prior)
            mixed = (columns.T * (at_upper * (scores + upper))) @ rises
            information[:, width:] += mixed
            information[width:] += mixed.T
            shares = np.diag(1 / weights) - 1 / weights.sum()
            information[width:, width:] += (rises.T * (at_upper * (at_upper + upper))) @ rises
            information[width:, width:] += self._evenness * shares.T @ shares
            value = logs.sum() + self._evenness * np.log(weights).sum() - power * np.log(weights.sum())
            return value - 0.5 * prior @ b**2, slope, information

        start = self._mode if len(self._mode) else np.append(np.zeros(width), self._weights)
        self._mode, drawn = draw_near_mode(rng, derivatives, start, count)
        linear.coefficients, self._weights = drawn[:width], drawn[width:]
        if predictors.groups:
            eta, bound = linear(predictors), below @ self._weights
            errors = truncated_normal(rng, bound + floor - eta, bound + rises @ self._weights + ceiling - eta)
            linear.update(rng, predictors, eta + errors, np.ones(len(y)), prior[:width])

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        heights = (self._curves(self._grid) - self._centres) @ self._weights
        return self.scale.nearest(np.interp(rng.normal(eta[:, 0]), heights, self._grid, *self._ends))

    def log_density(self, eta: Floats, y: Floats) -> Floats:
        below, rises, floor, ceiling = self._encode(y)
        start = below @ self._weights - eta[:, 0]
        logs = log_normal_mass(start + floor, start + rises @ self._weights + ceiling)
        return logs - np.log(2 * self._halves(y))

    def _encode(self, y: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The curves at each interval's start, their rise within it, and what opens it at either end."""
        lower, upper = map(self._curves, self._intervals(y))
        return (
            lower - self._centres,
            upper - lower,
            np.where(y <= self.scale.low, -_OPEN, 0.0),
            np.where(y >= self.scale.high, _OPEN, 0.0),
        )

    def _halves(self, y: Floats) -> Floats:
        room = np.minimum(y - self._domain[0], self._domain[1] - y)
        return np.where(room > 0, np.minimum(self._half, room / 2), self._half)

    def _intervals(self, y: Floats) -> tuple[Floats, Floats]:
        halves = self._halves(y)
        lower, upper = y - halves, y + halves
        return np.where(y <= self.scale.low, upper, lower), np.where(y >= self.scale.high, lower, upper)

    def _choose_curves(self, known: Floats) -> Callable[[Floats], Floats]:
        sd = known.std()
        end = known.min() if np.mean((known - known.mean()) ** 3) > 0 else known.max()
        curves: list[Callable[[Floats], Floats]] = [lambda y: y, lambda y: np.arcsinh(2 * (y - end) / sd)]
        is_share = 0 <= self.scale.low < self.scale.high < 1
        if (known.min() > 0 or (self.scale.low == 0 and self.scale.step == 1)) and (
            is_share or end < known.max()
        ):
            self._domain[0] = 0
            curves.append(np.log)
        if is_share:
            self._domain[1] = 1
            curves.append(lambda y: -np.log1p(-y))
        spreads = np.array([curve(self._intervals(known)[0]).std() for curve in curves])
        return lambda y: np.column_stack([curve(y) for curve in curves]) / spreads

    def _choose_grid(self, known: Floats) -> Floats:
        """Points between which the function is nearly straight, for its inverse."""
        first, last = self._intervals(self._ends)[1][0], self._intervals(self._ends)[0][1]
        distances = np.geomspace(1e-6 * known.std(), last - first, 200)
        anchors = np.array([first, known.min(), known.max(), last])
        around = np.add.outer(anchors, np.append(-distances, distances)).ravel()
        return np.unique(np.append(around, np.linspace(known.min(), known.max(), 200)).clip(first, last))


class Ordinal(Transformed):
    """An ordinal probit whose thresholds lean towards equal steps, which matters for rare levels."""

    _evenness = 2.0

    def __init__(self, known: Floats, levels: Floats) -> None:
        self._levels = levels
        super().__init__(self._positions(known), ValueRange(0, len(levels) - 1, 1))

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        super().fit(rng, predictors, self._positions(y))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return self._levels[super().draw(rng, eta).astype(np.intp)]

    def log_density(self, eta: Floats, y: Floats) -> Floats:
        return super().log_density(eta, self._positions(y))

    def _positions(self, y: Floats) -> Floats:
        return np.searchsorted((self._levels[1:] + self._levels[:-1]) / 2, y).astype(float)

    def _choose_curves(self, known: Floats) -> Callable[[Floats], Floats]:
        starts = self._choose_grid(known)[:-1]
        return lambda y: (y[:, None] > starts).astype(float)

    def _choose_grid(self, known: Floats) -> Floats:
        return np.arange(0.5, len(self._levels) - 1, dtype=float)
