"""The coefficients' posterior, averaged over the models.

Given a model and its prior variances g, the coefficients have a multivariate t distribution, and those of
absent terms are zero. So the posterior is a mixture, whose moments are sums and whose quantiles are roots.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...arrays import Floats
from .linear_model import Codes

_NEGLIGIBLE = 1e-8  # the probability of all the models that are left out
_MOST_COMPONENTS, _FEWEST_COMPONENTS, _MOST_NUMBERS = 4096, 48, 10**7
_MOST_MODELS = 4096
_DRAWS = 20_000
_HALVINGS = 8  # before a straight line finishes the search
_NUMBERS_AT_ONCE = 2**18
_GRID = np.linspace(-9, 9, 4001)  # of asinh t, on which the t distribution is interpolated


@dataclass(frozen=True)
class Conditional:
    """One model's posterior: a t distribution of its `columns` for each value of g."""

    columns: Codes
    weights: Floats
    locations: Floats  # (g, column)
    scales: Floats  # (g, column, column)
    plug_in: Floats | None = None  # the covariance with the shrinkage and the residual variance held fixed


@dataclass(frozen=True)
class AveragedPosterior:
    """The moments are those of the whole mixture, and the components a thinned set that stands for it."""

    mean: Floats
    covariance: Floats
    plug_in: Floats | None
    weights: Floats
    locations: Floats
    scales: Floats | None  # None if the components are draws
    df: float

    def quantiles(self, functions: Floats, probabilities: Floats) -> Floats:
        """Give a row of quantiles for each row of weights on the coefficients."""
        if self.scales is None:
            return np.quantile(self.locations @ functions.T, probabilities, axis=0).T
        step = max(1, _NUMBERS_AT_ONCE // self.locations.size)
        parts = (functions[start : start + step] for start in range(0, len(functions), step))
        return np.vstack([self._bisect(part, self.scales, probabilities) for part in parts])

    def draws(self) -> tuple[Floats, Floats]:
        """Give the same weighted draws every time."""
        if self.scales is None:
            return self.locations, self.weights
        rng, (count, width) = np.random.default_rng(0), self.locations.shape
        each = math.ceil(_DRAWS / count / 2)
        diagonal = np.einsum("cii->ci", self.scales)
        roots = np.linalg.cholesky(self.scales + (1e-10 * diagonal + 1e-300)[:, None] * np.eye(width))
        noise = rng.normal(size=(count, each, width)) * np.sqrt(
            self.df / rng.chisquare(self.df, (count, each, 1))
        )
        draws = self.locations[:, None] + np.hstack([noise, -noise]) @ roots.transpose(0, 2, 1)
        return draws.reshape(-1, width), np.repeat(self.weights / (2 * each), 2 * each)

    def _bisect(self, functions: Floats, scales: Floats, probabilities: Floats) -> Floats:
        lengths = np.abs(functions).max(axis=1, keepdims=True)
        functions = functions / np.where(lengths, lengths, 1)
        centres = (self.locations @ functions.T).T[:, None]  # (function, probability, component)
        widths = np.sqrt(np.einsum("cif,fi->fc", scales @ functions.T, functions).clip(1e-200))[:, None]
        ends = centres + widths * special.stdtrit(self.df, probabilities)[:, None]
        low, high = ends.min(axis=2), ends.max(axis=2)

        def share_below(x: Floats) -> Floats:
            position = (
                np.arcsinh((x[..., None] - centres) / widths).clip(_GRID[0], _GRID[-1]) - _GRID[0]
            ) / (_GRID[1] - _GRID[0])
            node = np.minimum(position.astype(np.intp), len(_GRID) - 2)
            return (self._cdf[node] + (position - node) * np.diff(self._cdf)[node]) @ self.weights

        # The models that lack a term put a step at zero, so a bracket is first cut there.
        before, after = (share_below(np.full_like(low[:, :1], side * 1e-90)) for side in (-1, 1))
        low, high = (
            np.where(after < probabilities, low.clip(1e-90), low),
            np.where(before > probabilities, high.clip(None, -1e-90), high),
        )
        at_low, at_high = share_below(low), share_below(high)
        for _ in range(_HALVINGS):
            is_below = (share := share_below(middle := (low + high) / 2)) < probabilities
            low, at_low = np.where(is_below, [middle, share], [low, at_low])
            high, at_high = np.where(is_below, [high, at_high], [middle, share])
        part = ((probabilities - at_low) / (at_high - at_low).clip(1e-300)).clip(0, 1)
        return (
            np.where((before <= probabilities) & (probabilities <= after), 0, low + part * (high - low))
            * lengths
        )

    @cached_property
    def _cdf(self) -> Floats:
        return special.stdtr(self.df, np.sinh(_GRID))


def average_models(
    probabilities: Floats, condition: Callable[[int, int], Conditional], width: int, df: float
) -> AveragedPosterior:
    """`condition` takes a model's position, and the number of values of g that are worth computing."""
    budget = int(np.clip(_MOST_NUMBERS / width**2, _FEWEST_COMPONENTS, _MOST_COMPONENTS))
    order = np.argsort(probabilities)
    likely = np.sort(order[probabilities[order].cumsum() > _NEGLIGIBLE])
    places, probabilities = thin(probabilities[likely], _MOST_MODELS)
    likely = likely[places]
    places, shares = thin(probabilities, budget)
    chosen = dict(zip(likely[places], shares, strict=True))
    mean, (squares, plug_in) = np.zeros(width), np.zeros((2, width, width))
    weights, locations, scales = [], [], []
    for index, probability in zip(likely, probabilities, strict=True):
        most = math.ceil(budget * max(chosen.get(index, 0) / 2, 0.5 / len(chosen)))
        own = condition(index, most)
        square, centre = np.ix_(own.columns, own.columns), own.weights @ own.locations
        mean[own.columns] += probability * centre
        spread = np.tensordot(own.weights, own.scales, 1) * df / max(df - 2, 1e-300)
        squares[square] += probability * (spread + own.locations.T * own.weights @ own.locations)
        if own.plug_in is not None:
            plug_in[square] += probability * (own.plug_in + np.outer(centre, centre))
        if index in chosen:
            places, shares = thin(own.weights, most)
            weights.append(chosen[index] * shares)
            locations.append(np.zeros((len(places), width)))
            scales.append(np.zeros((len(places), width, width)))
            locations[-1][:, own.columns], scales[-1][:, *square] = own.locations[places], own.scales[places]
    product = np.outer(mean, mean)
    return AveragedPosterior(
        mean=mean,
        covariance=squares - product,
        plug_in=plug_in - product if plug_in.any() else None,
        weights=np.concatenate(weights),
        locations=np.concatenate(locations),
        scales=np.concatenate(scales),
        df=df,
    )


def of_draws(draws: Floats) -> AveragedPosterior:
    """The posterior of one model that was sampled."""
    weights = np.full(len(draws), 1 / len(draws))
    return AveragedPosterior(draws.mean(axis=0), np.cov(draws.T), None, weights, draws, None, math.inf)


def thin(weights: Floats, most: int) -> tuple[Codes, Floats]:
    """Choose about `most` positions and weights to stand for all: the heavy ones, and a systematic sample."""
    weights = weights / weights.sum()
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    is_heavy = weights > 2 / most
    light = np.flatnonzero(~is_heavy)
    count, mass = most - int(is_heavy.sum()), weights[light].cumsum()
    picks, repeats = np.unique(
        np.searchsorted(mass, (np.arange(count) + 0.5) / count * mass[-1]), return_counts=True
    )
    return np.append(np.flatnonzero(is_heavy), light[picks]), np.append(
        weights[is_heavy], repeats * mass[-1] / count
    )
