"""The likelihood of a whole participant, with their own effects integrated out.

For any density q of a level's effects u, the ratio p(y | u) p(u) / q(u) estimates p(y) given the other
parameters. It is exact if q is the effects' conditional posterior, so q is a normal fitted to the draws:
its precision is that of the prior plus a constant, and its mean is linear in the rest of the predictor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.parameters import Parameters
from ..families.base.family import Array
from ..model.groups import Grouping
from ..model.names import sd_name

_FITTED_DRAWS = 600
_ROUNDS = 4
_MOST_SCALARS = 40
_NUMBERS_AT_ONCE = 2**21


@dataclass(frozen=True)
class _Given:
    """Draws for some levels. Arrays are shaped (level, draw, ...), and the prior's lack the first axis."""

    effects: Floats
    prior_precision: Floats
    regressors: Floats


@dataclass(frozen=True)
class _Normal:
    precision: Floats  # of the likelihood, shaped (level, 1, effect, effect)
    slopes: Floats  # (level, regressor, effect), which give the precision times the mean
    centres: Floats  # of the regressors

    @classmethod
    def fitted(cls, given: _Given) -> "_Normal":
        u, centres = given.effects, given.regressors.mean(axis=1, keepdims=True)
        centres[..., 0] = 0
        x = given.regressors - centres
        sizes = np.sqrt(np.mean(x**2, axis=1, keepdims=True)).clip(1e-300)

        def regress(target: Floats, weights: Floats) -> Floats:
            weighted = (x / sizes * weights[..., None]).swapaxes(1, 2)
            return (
                np.linalg.pinv(weighted @ (x / sizes), rtol=1e-9, hermitian=True)
                @ weighted
                @ target
                / sizes.swapaxes(1, 2)
            )

        residuals = u - x @ regress(u, np.ones(u.shape[:2]))
        precision = np.zeros((len(u), 1, u.shape[2], u.shape[2]))
        covariances = np.linalg.inv(precision + given.prior_precision)
        scale = np.sqrt(np.mean(residuals**2, axis=1))[:, None]
        outer = scale[..., None] * scale[..., None, :]
        for _ in range(_ROUNDS):
            # Match the residuals' covariance, and keep the likelihood's precision positive.
            seen = residuals.swapaxes(1, 2) @ residuals / u.shape[1]
            step = np.linalg.inv(seen) - np.linalg.inv(covariances.mean(axis=1))
            values, axes = np.linalg.eigh((precision + step[:, None]) * outer)
            precision = (axes * values.clip(0)[..., None, :]) @ axes.swapaxes(2, 3) / outer
            total = precision + given.prior_precision
            covariances = np.linalg.inv(total)
            slopes = regress(_times(total, u), 1 / np.einsum("lsii->ls", total * outer))
            residuals = u - _times(covariances, x @ slopes)
        return cls(precision, slopes, centres)

    def moments(self, given: _Given) -> tuple[Floats, Floats]:
        """The means, and the Cholesky factors of the precisions."""
        total = self.precision + given.prior_precision
        targets = (given.regressors - self.centres) @ self.slopes
        return np.linalg.solve(total, targets[..., None])[..., 0], np.linalg.cholesky(total)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("...ik,...k->...i", matrices, vectors)


def _log_normal(deviations: Floats, factors: Floats) -> Floats:
    """Up to a constant."""
    squares = np.sum(_times(factors.swapaxes(-1, -2), deviations) ** 2, axis=-1)
    return np.log(np.einsum("...ii->...i", factors)).sum(axis=-1) - squares / 2


class IntegratedEffects:
    """For the effects of a grouping factor, and of those nested in it, under the draws of a fit."""

    def __init__(self, parameters: Parameters, left_out: Grouping) -> None:
        self.parameters, self.left_out = parameters, left_out
        nested = [
            x for x in parameters.structure.groupings if x.is_nested_in(left_out) and any(self._varies(x))
        ]
        self.nested = sorted(nested, key=lambda grouping: len(grouping.levels))

    def log_ratios(self) -> Floats:
        """log p(u) - log q(u) at the fit's draws, shaped (level, draw). Each half fits q for the other."""
        count, total = self.parameters.count, np.zeros((len(self.left_out.levels), self.parameters.count))
        halves = slice(count // 2), slice(count // 2, None)
        for grouping in self.nested:
            for levels in self._batches(grouping, np.arange(len(grouping.levels))):
                for fitting, judged in (halves, halves[::-1]):
                    normal = self._fit(self.parameters.take(fitting), grouping, levels)
                    given = self._given(self.parameters.take(judged), grouping, levels)
                    ratios = self._log_ratio(given, given.effects, *normal.moments(given))
                    np.add.at(total[:, judged], self._parents(grouping)[levels], ratios)
        return total

    def redrawn(
        self, other: Parameters, chosen: Array, rng: np.random.Generator
    ) -> tuple[Parameters, Floats]:
        """Another fit's draws with the effects of the `chosen` levels drawn from q, and their log ratios."""
        total = np.zeros((len(self.left_out.levels), other.count))
        other = replace(other, effects={name: x.copy() for name, x in other.effects.items()})
        for grouping in self.nested:
            parents, basis = (
                self._parents(grouping),
                other.structure.basis_of(grouping)[:, self._varies(grouping)],
            )
            for levels in self._batches(grouping, np.flatnonzero(np.isin(parents, chosen))):
                given = self._given(other, grouping, levels)
                means, factors = self._fit(self.parameters, grouping, levels).moments(given)
                noise = np.linalg.solve(factors.swapaxes(2, 3), rng.standard_normal((*means.shape, 1)))[
                    ..., 0
                ]
                other.effects[grouping.name][:, :, levels] = basis @ (means + noise).transpose(1, 2, 0)
                np.add.at(total, parents[levels], self._log_ratio(given, means + noise, means, factors))
        return other, total

    @staticmethod
    def _log_ratio(given: _Given, effects: Floats, means: Floats, factors: Floats) -> Floats:
        prior = _log_normal(effects, np.linalg.cholesky(given.prior_precision))
        return prior - _log_normal(effects - means, factors)

    def _fit(self, parameters: Parameters, grouping: Grouping, levels: Array) -> _Normal:
        return _Normal.fitted(self._given(parameters.thinned(_FITTED_DRAWS), grouping, levels))

    def _varies(self, grouping: Grouping) -> list[bool]:
        return [bool(self.parameters.scalars[sd_name(grouping.name, x.name)].any()) for x in grouping.effects]

    def _parents(self, grouping: Grouping) -> Array:
        return self.left_out.codes[np.unique(grouping.codes, return_index=True)[1]]

    def _batches(self, grouping: Grouping, levels: Array) -> Sequence[Array]:
        size = max(1, _NUMBERS_AT_ONCE // (self.parameters.count * (len(grouping.effects) + 3) ** 2))
        return np.split(levels, range(size, len(levels), size))

    def _given(self, parameters: Parameters, grouping: Grouping, levels: Array) -> _Given:
        structure, varies = parameters.structure, self._varies(grouping)
        root = parameters.sampled_root(grouping)[:, varies]
        effects = (
            np.linalg.inv(structure.basis_of(grouping))[varies]
            @ parameters.effects[grouping.name][:, :, levels]
        )
        evaluation = Evaluation(parameters, groups=False)
        scalars = [evaluation.coefficients(name) for name in structure.matrices.predictors]
        scalars = scalars * (sum(map(len, scalars)) <= _MOST_SCALARS)
        scalars += [parameters.scalars[row.name][None] for row in structure.scalar_inputs.values()]
        shared = np.vstack([np.ones((1, parameters.count)), *scalars]).T
        own = [self._rest(evaluation, grouping, k, levels) for k, does in enumerate(varies) if does]
        regressors = np.dstack([np.broadcast_to(shared, (len(levels), *shared.shape)), *own])
        return _Given(effects.transpose(2, 0, 1), np.linalg.inv(root @ root.swapaxes(1, 2)), regressors)

    def _rest(self, evaluation: Evaluation, grouping: Grouping, k: int, levels: Array) -> Floats:
        """An effect's column times the rest of its linear predictor, summed in each level."""
        structure, effect = evaluation.structure, grouping.effects[k]
        terms, rows = structure.matrices.group_terms, np.flatnonzero(np.isin(grouping.codes, levels))
        own = structure.in_basis(effect.term, terms[effect.term].matrix)
        place, column = (
            np.searchsorted(levels, grouping.codes[rows]),
            own.values[own.index[rows], effect.column],
        )

        def summed(weights: Floats | float, index: Array, count: int) -> sparse.csr_array:
            return sparse.csr_array((column * weights, (place, index[rows])), (len(levels), count))

        population = structure.matrices.predictors[effect.parameter].matrix
        total = summed(1.0, population.index, len(population.values)) @ population.values
        total = total @ evaluation.coefficients(effect.parameter)
        later = {x.name for x in self.nested[[x.name for x in self.nested].index(grouping.name) :]}
        for other in (x for x in structure.groupings if x.name not in later):
            for i, its in ((i, x) for i, x in enumerate(other.effects) if x.parameter == effect.parameter):
                matrix = terms[its.term].matrix
                weights = summed(
                    matrix.values[matrix.index[rows], its.column], other.codes, len(other.levels)
                )
                total += weights @ evaluation.parameters.effects[other.name][:, i].T
        return total
