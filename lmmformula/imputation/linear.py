"""The linear predictor of an imputation model, with its group terms, and draws from its posterior."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..arrays import Floats
from ..designs.values import Codes

_RANK_TOLERANCE = 1e-10
_COEFFICIENT_SD = 2.5  # on standardised predictors; it keeps separated categories finite
_NEWTON_STEPS = 50
_HALVINGS = 40

# A log posterior density, its gradient and its information matrix.
type Derivatives = tuple[float, Floats, Floats]


@dataclass(frozen=True)
class Clusters:
    """Each row's level of a grouping factor, and its values of the effects that vary."""

    codes: Codes
    count: int
    z: Floats

    @cached_property
    def firsts(self) -> Codes:
        """The first row of each level."""
        return np.unique(self.codes, return_index=True)[1]

    def take(self, rows: Any) -> "Clusters":
        return replace(self, codes=self.codes[rows], z=self.z[rows])

    def products(self, values: Floats) -> Floats:
        """Z'values within each level, as (level, effect, column)."""
        rows, width = self.z.shape
        places = (self.codes[:, None] * width + np.arange(width)).ravel()
        starts = np.arange(rows + 1) * width
        transposed = sparse.csc_array((self.z.ravel(), places, starts), (self.count * width, rows))
        return (transposed @ values).reshape(self.count, width, -1)

    def means(self, values: Floats) -> Floats:
        """Each level's mean of some columns. The first varying effect is always the intercept."""
        return self.products(values)[:, 0] / np.bincount(self.codes, minlength=self.count).clip(1)[:, None]

    def times(self, effects: Floats) -> Floats:
        return np.einsum("ij,ij->i", self.z, effects.take(self.codes, axis=0))


def intercepts(codes: Codes) -> Clusters:
    return Clusters(codes, int(codes.max()) + 1, np.ones((len(codes), 1)))


@dataclass(frozen=True)
class Predictors:
    """A regression's standardised columns, the intercept first, and its group terms."""

    x: Floats
    groups: Mapping[str, Clusters] = field(default_factory=dict)
    sigma: "Predictors | None" = None  # those of the residual SD, if it has a formula

    def take(self, rows: Any) -> "Predictors":
        groups = {name: group.take(rows) for name, group in self.groups.items()}
        return Predictors(self.x[rows], groups, self.sigma and self.sigma.take(rows))


class LinearPredictor:
    """Coefficients and group effects, which keep their state from one round of the chain to the next."""

    def __init__(self) -> None:
        self.coefficients = np.zeros(0)
        self.effects: dict[str, Floats] = {}
        self._precisions: dict[str, Floats] = {}
        self._gains: dict[str, Floats] = {}
        self._best: tuple[Floats, dict[str, Floats]] = (self.coefficients, {})

    def __call__(self, predictors: Predictors) -> Floats:
        return predictors.x @ self.coefficients + self.group_part(predictors)

    def group_part(self, predictors: Predictors, without: str | None = None) -> Floats:
        parts = (predictors.groups[name].times(own) for name, own in self.effects.items() if name != without)
        return sum(parts, np.zeros(len(predictors.x)))

    def best(self, predictors: Predictors) -> Floats:
        """The conditional mean around which the last update drew."""
        coefficients, effects = self._best
        parts = (predictors.groups[name].times(own) for name, own in (self.effects | effects).items())
        return sum(parts, predictors.x @ coefficients)

    def update(
        self,
        rng: np.random.Generator,
        predictors: Predictors,
        target: Floats,
        weights: Floats,
        prior: Floats | None = None,
    ) -> None:
        """A Gibbs step for a normal `target` whose rows have the precisions `weights`.

        The coefficients are drawn with one grouping factor's effects integrated out. Drawn in turn, the
        intercept and the effects' mean would hardly move.
        """
        for name in predictors.groups or [None]:
            both = np.column_stack([predictors.x, target - self.group_part(predictors, name)])
            weighted = both * weights[:, None]
            products = weighted.T @ both
            if name is not None:
                group = predictors.groups[name]
                precision = self._draw_precision(rng, name, group)
                covariances = np.linalg.inv(group.products(group.z * weights[:, None]) + precision)
                sums = group.products(weighted)
                shrunk = covariances @ sums
                products -= np.tensordot(sums, shrunk, ([0, 1], [0, 1]))
            sizes, axes = np.linalg.eigh(products[:-1, :-1] + (0 if prior is None else np.diag(prior)))
            kept = sizes > _RANK_TOLERANCE * sizes[-1]
            root = axes[:, kept] / np.sqrt(sizes[kept])
            best = root @ (root.T @ products[:-1, -1])
            self.coefficients, self._best = best + root @ rng.standard_normal(kept.sum()), (best, {})
            if name is not None:
                noise = np.linalg.cholesky(covariances) @ rng.standard_normal((*shrunk.shape[:2], 1))
                self.effects[name] = shrunk @ np.append(-self.coefficients, 1) + noise[..., 0]
                self._best[1][name] = shrunk @ np.append(-best, 1)
                self._gains[name] = covariances * weights.mean()

    def offsetting(self, name: str, levels: Codes, sums: Floats) -> tuple[Floats, Floats]:
        """The change in some levels' effects that makes up for a change in their rows, and its log prior.

        `sums` is Z' times the change in the rows, for each of `levels`.
        """
        change = -np.einsum("gij,gj->gi", self._gains[name][levels], sums)
        effects = self.effects[name][levels] + change
        return change, -0.5 * np.einsum("gi,ij,gj->g", effects, self._precisions[name], effects)

    def _draw_precision(self, rng: np.random.Generator, name: str, group: Clusters) -> Floats:
        """Under Huang and Wand's prior: half-t with two degrees of freedom for SDs, flat correlations."""
        width = group.z.shape[1]
        if name not in self.effects:
            return self._precisions.setdefault(name, 4 * np.eye(width))
        effects = self.effects[name][np.bincount(group.codes, minlength=group.count) > 0]
        rates = rng.gamma(1 + width / 2, size=width) / (2 * np.diag(self._precisions[name]) + 1)
        root = np.linalg.cholesky(np.linalg.inv(effects.T @ effects + 4 * np.diag(rates)))
        spread = np.tril(rng.standard_normal((width, width)), -1)
        spread += np.diag(np.sqrt(rng.chisquare(len(effects) + width + 1 - np.arange(width))))
        self._precisions[name] = root @ spread @ spread.T @ root.T
        return self._precisions[name]


def weak_prior(width: int) -> Floats:
    """The prior precisions of an intercept and of standardised predictors."""
    return np.append(0.1, np.ones(width - 1)) / _COEFFICIENT_SD**2


def draw_near_mode(
    rng: np.random.Generator, derivatives: Callable[[Floats], Derivatives], start: Floats, positive: int = 0
) -> tuple[Floats, Floats]:
    """A posterior's mode, and a draw from its normal approximation. The last `positive` entries stay so."""
    best, first = start, len(start) - positive
    reached, slope, information = derivatives(best)
    for _ in range(_NEWTON_STEPS):
        factor = linalg.cholesky(information, check_finite=False)
        step = linalg.cho_solve((factor, False), slope, check_finite=False)
        # From well inside the posterior, as after the last round, one Newton step reaches the mode.
        if step @ slope < 0.3 * len(best) and (np.abs(step[first:]) < 0.5 * best[first:]).all():
            best = best + step
            break
        for _ in range(_HALVINGS):
            if ((best + step)[first:] > 0).all() and (found := derivatives(best + step))[0] >= reached:
                best, (reached, slope, information) = best + step, found
                break
            step /= 2
        else:
            break
    for _ in range(100):
        drawn = best + linalg.solve_triangular(factor, rng.standard_normal(len(best)), check_finite=False)
        if (drawn[first:] > 0).all():
            return best, drawn
    return best, best
