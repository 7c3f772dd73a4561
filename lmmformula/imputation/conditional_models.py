"""The regressions from which missing values are drawn.

Each fit takes the regression's parameters from their posterior. Without that step the completed tables
would be too alike, and pooled intervals too narrow (Rubin, 1987).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from ..arrays import Floats
from .linear import Derivatives, LinearPredictor, Predictors, draw_near_mode, weak_prior
from .ranges import ValueRange

DONORS = 5
FURTHEST = 20  # an imputed value lies within this many times the observed range
LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)
_LEAST_SD = 1e-6  # of the standardised column, so that an exact fit keeps a tiny residual
_TOP = 0.995  # the quantile of the fitted predictions up to which a log link is trusted
_HOPELESS = 30  # log likelihood by which a model must trail to be given up


class Regression(ABC):
    """A column's distribution given `eta`, which has a column for each linear predictor."""

    linear: list[LinearPredictor]
    shape_parameters = 1

    @abstractmethod
    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        """Draw the parameters given these rows."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats: ...

    @abstractmethod
    def log_density(self, eta: Floats, y: Floats) -> Floats: ...

    def parts(self, predictors: Predictors) -> list[tuple[LinearPredictor, Predictors]]:
        return [(linear, predictors) for linear in self.linear]

    def eta(self, predictors: Predictors) -> Floats:
        return np.column_stack([linear(own) for linear, own in self.parts(predictors)])


class Normal(Regression):
    """A normal or lognormal regression under flat priors. The log of its SD may have predictors too."""

    def __init__(self, known: Floats, scale: ValueRange, *, logged: bool = False) -> None:
        self.scale, self._logged, self._sigma = scale, logged, 1.0
        self._centre, self._spread = 0.0, 1.0
        self._centre, self._spread = self._standard(known).mean(), self._standard(known).std()
        highest = min(scale.high + scale.step / 2, known.max() + FURTHEST * np.ptp(known))
        self._bounds = self._standard(np.array([scale.low - scale.step / 2, highest]))
        self.linear, self._log_sigma = [LinearPredictor()], _Scoring()

    def parts(self, predictors: Predictors) -> list[tuple[LinearPredictor, Predictors]]:
        of_sigma = [(self._log_sigma.linear, predictors.sigma)] if predictors.sigma else []
        return [(self.linear[0], predictors), *of_sigma]

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        target, sigmas = self._standard(y), np.full(len(y), self._sigma)
        if predictors.sigma and len(self._log_sigma.linear.coefficients):
            sigmas = _bounded_sd(self._log_sigma.linear(predictors.sigma))
        self.linear[0].update(rng, predictors, target, sigmas**-2)
        fitted = self.linear[0](predictors)
        squares, self._top = (target - fitted) ** 2, np.quantile(fitted, _TOP)
        if not predictors.sigma:
            self._sigma = max(np.sqrt(squares.sum() / rng.chisquare(len(y))), _LEAST_SD)
            return

        def derivatives(eta: Floats) -> tuple[Floats, Floats, Floats]:
            scaled = squares * np.exp(-2 * eta)
            return -eta - scaled / 2, scaled - 1, np.full(len(eta), 2.0)

        self._log_sigma.fit(rng, predictors.sigma, derivatives)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        mean, spread = eta[:, 0], self._spread
        if self._logged:
            mean = _straightened(spread * mean, spread * self._top) / spread
        return self._draw_around(rng, mean, self._sigmas(eta))

    def _draw_around(self, rng: np.random.Generator, mean: Floats, sigma: Floats | float) -> Floats:
        errors = truncated_normal(rng, *((bound - mean) / sigma for bound in self._bounds))
        values = self._centre + self._spread * (mean + sigma * errors)
        return self.scale.nearest(np.exp(values) if self._logged else values)

    def log_density(self, eta: Floats, y: Floats) -> Floats:
        sigma = self._sigmas(eta)
        unit = sigma * self._spread * (y if self._logged else 1)
        return -0.5 * ((self._standard(y) - eta[:, 0]) / sigma) ** 2 - np.log(unit) - LOG_ROOT_2PI

    def _sigmas(self, eta: Floats) -> Floats | float:
        return _bounded_sd(eta[:, 1]) if eta.shape[1] > 1 else self._sigma

    def _standard(self, y: Floats) -> Floats:
        return ((np.log(y) if self._logged else y) - self._centre) / self._spread


class Matching(Normal):
    """Predictive mean matching: the value of one of the fitted rows with the nearest predictions."""

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        super().fit(rng, predictors, y)
        fitted = self.linear[0].best(predictors)
        order = np.argsort(fitted, kind="stable")
        self._ranked, self._donors = fitted[order], y[order]

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        ranked, wanted = self._ranked, eta[:, 0]
        width = min(2 * DONORS, len(ranked))
        starts = (np.searchsorted(ranked, wanted) - DONORS).clip(0, len(ranked) - width)
        near = starts[:, None] + np.arange(width)
        nearest = np.argsort(np.abs(ranked[near] - wanted[:, None]), axis=1, kind="stable")
        chosen = rng.integers(min(DONORS, len(ranked)), size=len(wanted))
        found = ranked[starts + nearest[np.arange(len(wanted)), chosen]]
        # Rows with equal predictions, as when all predictors are factors, are equally good donors.
        tie = 1e-9 * (np.ptp(ranked) + self._sigma)
        return self._donors[
            rng.integers(np.searchsorted(ranked, found - tie), np.searchsorted(ranked, found + tie, "right"))
        ]


class ExGaussian(Normal):
    """A linear mean with skewed errors, normal plus exponential, whose shape follows from their moments."""

    shape_parameters = 2

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        super().fit(rng, predictors, y)
        errors = self._standard(y) - self.linear[0](predictors)
        skew = np.mean(((errors - errors.mean()) / max(errors.std(), _LEAST_SD)) ** 3)
        share = np.cbrt(np.clip(abs(skew) / 2, 0.01, 0.95))
        self._tail = np.copysign(share, skew) * self._sigma
        self._bulk = np.sqrt(1 - share**2) * self._sigma

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return self._draw_around(
            rng, eta[:, 0] + self._tail * (rng.standard_exponential(len(eta)) - 1), self._bulk
        )

    def log_density(self, eta: Floats, y: Floats) -> Floats:
        scaled, ratio = (self._standard(y) - eta[:, 0]) / self._tail + 1, self._bulk / abs(self._tail)
        return (
            ratio**2 / 2
            - scaled
            + special.log_ndtr(scaled / ratio - ratio)
            - np.log(abs(self._tail) * self._spread)
        )


class LogLink(Regression):
    """A negative binomial regression for counts, or a gamma regression for positive amounts."""

    def __init__(self, known: Floats, scale: ValueRange, *, counts: bool) -> None:
        self.scale, self._counts, self._shape = scale, counts, 2.0
        self._unit, self._highest = known.mean(), FURTHEST * known.max()
        self._scoring = _Scoring()
        self.linear = [self._scoring.linear]

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        def derivatives(eta: Floats) -> tuple[Floats, Floats, Floats]:
            mean = self._mean(eta)
            weights = 1 / (1 / self._shape + self._counts / mean)
            return self._kernel(mean, y), weights * (y / mean - 1), weights

        self._scoring.fit(rng, predictors, derivatives)
        # The variance is mean**2 / shape, plus the mean for counts. The shape follows from those moments.
        eta = self.linear[0](predictors)
        mean, self._top = self._mean(eta), np.quantile(eta, _TOP)
        weights = (mean + self._counts * self._shape) ** -2
        squares = weights @ (y - mean) ** 2 * len(y) / rng.chisquare(len(y))
        excess = (squares - self._counts * weights @ mean) / (weights @ mean**2)
        self._shape = 1 / float(np.clip(excess, 1e-4, 50))

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        mean = self._mean(_straightened(eta[:, 0], self._top))
        amounts = rng.gamma(self._shape, mean / self._shape).clip(max=self._highest)
        return self.scale.nearest(rng.poisson(amounts).astype(float) if self._counts else amounts)

    def log_density(self, eta: Floats, y: Floats) -> Floats:
        shape = self._shape
        rest = (
            special.gammaln(y + shape) - special.gammaln(y + 1) if self._counts else (shape - 1) * np.log(y)
        )
        return self._kernel(self._mean(eta[:, 0]), y) + rest + shape * np.log(shape) - special.gammaln(shape)

    def _mean(self, eta: Floats) -> Floats:
        return self._unit * np.exp(eta.clip(-30, 30))

    def _kernel(self, mean: Floats, y: Floats) -> Floats:
        if self._counts:
            return y * np.log(mean) - (y + self._shape) * np.log(mean + self._shape)
        return -self._shape * (np.log(mean) + y / mean)


class _Scoring:
    """Draws a linear predictor on a log scale from each row's log likelihood, score and information."""

    def __init__(self) -> None:
        self.linear, self._mode = LinearPredictor(), np.zeros(0)

    def fit(
        self,
        rng: np.random.Generator,
        predictors: Predictors,
        by_row: Callable[[Floats], tuple[Floats, Floats, Floats]],
    ) -> None:
        x, offset = predictors.x, self.linear.group_part(predictors)
        prior = weak_prior(x.shape[1])

        def derivatives(b: Floats) -> Derivatives:
            logs, scores, weights = by_row((x @ b + offset).clip(-30, 30))
            information = (x.T * weights) @ x + np.diag(prior)
            return float(logs.sum() - 0.5 * prior @ b**2), scores @ x - prior * b, information

        start = self._mode if len(self._mode) else np.zeros(len(prior))
        self._mode, self.linear.coefficients = draw_near_mode(rng, derivatives, start)
        if predictors.groups:
            eta = self.linear(predictors)
            _, scores, weights = by_row(eta)
            # On a log scale, an unbounded step from a prediction that is far too low would overshoot.
            self.linear.update(rng, predictors, eta + (scores / weights).clip(max=10), weights, prior)


class Logistic(Regression):
    """A binary or multinomial logit for the positions 0 to `levels` - 1."""

    shape_parameters = 0

    def __init__(self, levels: int) -> None:
        self.linear, self._mode = [LinearPredictor() for _ in range(levels - 1)], np.zeros(0)

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        x, others = predictors.x, len(self.linear)
        chosen = (y[:, None] == np.arange(1, others + 1)).astype(float)
        offsets = np.column_stack([linear.group_part(predictors) for linear in self.linear])
        prior = np.tile(weak_prior(x.shape[1]), others)

        def derivatives(b: Floats) -> Derivatives:
            eta = x @ b.reshape(others, -1).T + offsets
            totals = _log_total(eta)
            shares = np.exp(eta - totals[:, None])
            blocks = [
                [(x.T * (shares[:, i] * ((i == k) - shares[:, k]))) @ x for k in range(others)]
                for i in range(others)
            ]
            value = (chosen * eta).sum() - totals.sum() - 0.5 * prior @ b**2
            return value, ((chosen - shares).T @ x).ravel() - prior * b, np.block(blocks) + np.diag(prior)

        start = self._mode if len(self._mode) else np.zeros(len(prior))
        self._mode, drawn = draw_near_mode(rng, derivatives, start)
        for linear, coefficients in zip(self.linear, drawn.reshape(others, -1), strict=True):
            linear.coefficients = coefficients
        if not predictors.groups:
            return
        eta = self.eta(predictors)
        for k, linear in enumerate(self.linear):
            rest = _log_total(np.delete(eta, k, axis=1))
            weights = _polya_gamma(rng, eta[:, k] - rest)
            linear.update(
                rng, predictors, rest + (chosen[:, k] - 0.5) / weights, weights, prior[: x.shape[1]]
            )
            eta[:, k] = linear(predictors)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        odds = np.column_stack([np.zeros(len(eta)), eta])
        return np.argmax(odds + rng.gumbel(size=odds.shape), axis=1).astype(float)

    def log_density(self, eta: Floats, y: Floats) -> Floats:
        return (eta * (y[:, None] == np.arange(1, eta.shape[1] + 1))).sum(axis=1) - _log_total(eta)


class Alternatives(Regression):
    """Several models of one column. Each round uses the one whose drawn parameters fit best.

    Models that the observed rows cannot tell apart therefore all contribute to the completed tables.
    """

    def __init__(self, models: Sequence[Regression]) -> None:
        self._models, self._chosen, self._rounds = list(models), models[0], 0

    def fit(self, rng: np.random.Generator, predictors: Predictors, y: Floats) -> None:
        for model in self._models:
            model.fit(rng, predictors, y)
        self._rounds += 1
        if len(self._models) == 1:
            return
        # A draw's log likelihood is already half a unit a parameter below the maximum, so this is AIC.
        scores = [
            model.log_density(model.eta(predictors), y).sum()
            - (model.shape_parameters + len(model.linear) * predictors.x.shape[1]) / 2
            for model in self._models
        ]
        self._chosen = self._models[int(np.argmax(scores))]
        if self._rounds >= 4:
            self._models = [
                x for x, own in zip(self._models, scores, strict=True) if own > max(scores) - _HOPELESS
            ]

    def parts(self, predictors: Predictors) -> list[tuple[LinearPredictor, Predictors]]:
        return self._chosen.parts(predictors)

    def draw(self, rng: np.random.Generator, eta: Floats) -> Floats:
        return self._chosen.draw(rng, eta)

    def log_density(self, eta: Floats, y: Floats) -> Floats:
        return self._chosen.log_density(eta, y)


def log_normal_mass(lower: Floats, upper: Floats) -> Floats:
    """The log probability of a standard normal interval, taken in the tail that does not round to 1."""
    top = special.log_ndtr(np.minimum(upper, -lower))
    return top + np.log(-np.expm1((special.log_ndtr(np.minimum(lower, -upper)) - top).clip(max=-1e-300)))


def truncated_normal(rng: np.random.Generator, lower: Floats, upper: Floats) -> Floats:
    is_mirrored = lower > -upper
    top, bottom = special.log_ndtr(np.minimum(upper, -lower)), special.log_ndtr(np.minimum(lower, -upper))
    drawn = special.ndtri_exp(top + np.log1p(rng.random(len(top)) * np.expm1(bottom - top)))
    return np.where(is_mirrored, -drawn, drawn)


def _bounded_sd(logs: Floats) -> Floats:
    return np.exp(logs.clip(np.log(_LEAST_SD), -np.log(_LEAST_SD)))


def _straightened(logs: Floats, top: float) -> Floats:
    """Beyond the fitted predictions, let a mean grow in a straight line and not exponentially."""
    return np.minimum(logs, top) + np.log1p((logs - top).clip(0))


def _log_total(eta: Floats) -> Floats:
    """log(1 + the sum of exp(eta)) in each row."""
    return np.logaddexp.reduce(eta, axis=1, initial=0.0)


def _polya_gamma(rng: np.random.Generator, eta: Floats) -> Floats:
    """The weights that make a logit normal: three terms of their series, and the mean of the rest."""
    size = np.abs(eta).clip(1e-6)
    terms = 1 / (2 * np.pi**2 * (np.arange(3)[:, None] + 0.5) ** 2 + size**2 / 2)
    return np.tanh(size / 2) / (2 * size) + (terms * (rng.standard_exponential(terms.shape) - 1)).sum(axis=0)
