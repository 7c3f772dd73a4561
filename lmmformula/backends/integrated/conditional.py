"""Draw a normal model's coefficients and group effects given its spreads, and weigh those draws.

The largest factor is integrated out. The other effects and the coefficients make one vector, which is a mean
plus sigma inv(L') times standard normal noise. A draw's weight is the posterior over that normal density.

In a small system L is each draw's own Cholesky factor, so the normal is the exact conditional. A large
system has so many levels that its spreads hardly vary, and one factor, its `Anchor`, serves every draw,
rescaled level by level. The weights make up for the difference.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from ...arrays import Floats
from ...numerics.special import LOG_SQRT_2PI
from ..compiled.memory_layout import Slots
from .cross_products import conditional_roots
from .normal_model import NormalModel


@dataclass(frozen=True)
class Anchor:
    """The system at one value of the spreads."""

    inverse: Floats  # inv(L), with each level's effects in units of their own root there
    log_determinant: float  # of that
    pulls: Floats  # the mean, with each level's effects times their own precision there
    blocks: list[Floats]  # for each other factor, its levels' blocks of the system without the priors


@dataclass(frozen=True)
class _Factor:
    """One of the grouping factors in the dense system."""

    columns: Slots  # (effect, level)
    root: Floats  # of the prior covariance over sigma², shaped (draw, effect, effect)
    precision: Floats

    def level_roots(self, blocks: Floats) -> tuple[Floats, Floats]:
        """Of each level's covariance given everything else, and the log of their determinants' product."""
        levels = self.columns.shape[1]
        roots, shrinkage = conditional_roots(blocks, np.ones(levels), self.root.transpose(1, 2, 0))
        return roots, levels * np.log(np.diagonal(self.root, axis1=1, axis2=2)).sum(axis=1) - shrinkage


def _cholesky(systems: Floats) -> Floats:
    """NaN where rounding has left a matrix indefinite, as happens at absurd spreads."""
    try:
        return np.linalg.cholesky(systems)
    except np.linalg.LinAlgError:
        if len(systems) == 1:
            return np.full_like(systems, np.nan)
        return np.concatenate([_cholesky(half) for half in np.array_split(systems, 2)])


def _with_response(vectors: Floats) -> Floats:
    """Columns that turn the system's columns into residuals."""
    return np.vstack([-vectors.T, np.ones(len(vectors))])


class Conditional:
    """For a batch of the spreads' positions. Vectors and noise are shaped (draw, column)."""

    def __init__(self, model: NormalModel, positions: Floats) -> None:
        self.model, self.size = model, model.products.size - 1
        self._scalars, log_slope = model.scalars_at(positions)
        self.sigma, roots = model.covariances(self._scalars)
        prior_root = roots[model.largest.first] if model.largest else np.zeros((len(positions), 1, 1))
        self._roots, log_determinant = conditional_roots(
            model.products.patterns, model.products.counts, prior_root.transpose(1, 2, 0)
        )
        self._log_scale = log_slope - log_determinant - model.count * np.log(self.sigma)
        self._others: list[_Factor] = []
        at = 0
        for block in model.others:
            diagonal = np.diagonal(roots[block.first], axis1=1, axis2=2)
            is_valid = (diagonal > 0).all(axis=1) & np.isfinite(roots[block.first]).all(axis=(1, 2))
            inverse = np.linalg.inv(
                np.where(is_valid[:, None, None], roots[block.first], np.eye(block.width))
            )
            columns = np.arange(at, at := at + block.effects.size).reshape(block.effects.shape)
            self._others.append(_Factor(columns, roots[block.first], inverse.swapaxes(1, 2) @ inverse))
            self._log_scale -= block.levels * np.where(is_valid, np.log(diagonal).sum(axis=1), np.nan)
        self._first = at  # coefficient
        self._log_scale += len(model.coefficients) * (np.log(self.sigma) + LOG_SQRT_2PI)

    def _with_priors(self, systems: Floats) -> Floats:
        for x in self._others:
            systems[:, x.columns[:, None], x.columns[None, :]] += x.precision[..., None]
        if len(priors := self.model.normal_priors):
            systems[:, self._first :, self._first :] += self.sigma[:, None, None] ** 2 * (priors.T @ priors)
        systems[:, -1, -1] += self.model.squares
        return systems

    def _times_priors(self, vectors: Floats) -> Floats:
        """What `_with_priors` adds, times columns."""
        found, priors = np.zeros((len(vectors), len(self.sigma))), self.model.normal_priors
        for x in self._others:
            found[x.columns] = np.einsum("nab,bln->aln", x.precision, vectors[x.columns])
        found[self._first :] = self.sigma**2 * (priors.T @ (priors @ vectors[self._first :]))
        found[-1] += self.model.squares * vectors[-1]
        return found

    @cached_property
    def _level_roots(self) -> Floats:
        return self._roots[:, :, self.model.products.pattern]

    @cached_property
    def _factors(self) -> Floats:
        return _cholesky(self._with_priors(self.model.products.systems(self._roots)))

    def anchor(self) -> Anchor | None:
        """At the first draw, if its system can be factorised."""
        system = self.model.products.system(self._roots)
        blocks = [system[x.columns[:, None], x.columns[None, :]] for x in self._others]
        factor = _cholesky(self._with_priors(system[None]))[0]
        if not np.isfinite(factor).all():
            return None
        inverse = linalg.lapack.dtrtri(factor[:-1, :-1], lower=True)[0]
        pulls, log_determinant = factor[-1, :-1] @ inverse, np.log(np.diag(inverse)).sum()
        for other, own in zip(self._others, blocks, strict=True):
            roots, log_size = other.level_roots(own)
            units = np.linalg.inv(roots[..., 0].transpose(2, 0, 1))
            inverse[:, other.columns] = np.einsum("lab,nbl->nal", units, inverse[:, other.columns])
            pulls[other.columns] = np.einsum("lca,lcb,bl->al", units, units, pulls[other.columns])
            log_determinant -= log_size[0]
        return Anchor(inverse, log_determinant, pulls, blocks)

    def draw(self, noise: Floats) -> tuple[Floats, Floats]:
        """The vectors, and their log weights."""
        factors = self._factors
        vectors = factors[:, -1, :-1] + self.sigma[:, None] * noise
        for j in reversed(range(self.size)):
            vectors[:, j] /= factors[:, j, j]
            vectors[:, :j] -= factors[:, j, :j] * vectors[:, j, None]
        diagonal = np.diagonal(factors, axis1=1, axis2=2)
        log_ratio = -np.log(diagonal[:, :-1]).sum(axis=1) - (diagonal[:, -1] / self.sigma) ** 2 / 2
        return vectors, self._log_weights(vectors, log_ratio)

    def _log_weights(self, vectors: Floats, log_ratio: Floats) -> Floats:
        # The normal priors are in the system, and are counted with the other priors too.
        counted = self.model.normal_priors @ _with_response(vectors[:, self._first :])
        found = self._log_scale + log_ratio + np.sum(counted**2, axis=0) / 2
        found += self.model.log_prior(self.scalars(vectors).T)
        return np.where(np.isfinite(found), found, -np.inf)

    def scalars(self, vectors: Floats) -> Floats:
        """The value of each of the program's scalars, shaped (draw, scalar)."""
        found = self._scalars.T.copy()
        found[:, self.model.coefficients] = self.model.origin + vectors[:, self._first :]
        return found

    def loadings(self, weights: Floats) -> Floats:
        """How some weighted sums of the coefficients answer to the noise, shaped (draw, column, sum)."""
        # The coefficients come last, so only their own corner of L reaches them.
        found = np.zeros((len(self.sigma), self.size, len(weights)))
        found[:, self._first :] = self.sigma[:, None, None] * self._solve_corner(weights.T)
        return found

    def _solve_corner(self, right: Floats) -> Floats:
        return np.linalg.solve(self._factors[:, self._first : -1, self._first : -1], right)

    def largest_effects(self, vectors: Floats, rng: np.random.Generator) -> Floats:
        """Exact draws, shaped (draw, effect and level)."""
        standard = self.model.products.project(self._level_roots, _with_response(vectors))
        standard += self.sigma * rng.standard_normal(standard.shape)
        return np.einsum("akln,kln->aln", self._level_roots, standard).reshape(-1, len(vectors)).T


class AnchoredConditional(Conditional):
    def __init__(self, model: NormalModel, positions: Floats, anchor: Anchor) -> None:
        super().__init__(model, positions)
        self._anchor = anchor
        self._scales = [x.level_roots(own) for x, own in zip(self._others, anchor.blocks, strict=True)]

    def _rescaled(self, vectors: Floats, product: str) -> Floats:
        """Multiply columns by each level's root, or by its transpose, in place."""
        for other, (roots, _) in zip(self._others, self._scales, strict=True):
            vectors[other.columns] = np.einsum(product, roots, vectors[other.columns])
        return vectors

    @cached_property
    def _starts(self) -> Floats:
        """The anchor's mean, shrunk level by level as each draw's SDs ask, so that it vanishes with them."""
        pulls = np.tile(self._anchor.pulls[:, None], len(self.sigma))
        return self._rescaled(self._rescaled(pulls, "baln,bln->aln"), "abln,bln->aln").T

    @cached_property
    def _centres(self) -> Floats:
        """L' times one Newton step from there."""
        start = _with_response(self._starts)
        slopes = self.model.products.times(self._level_roots, start) + self._times_priors(start)
        return self._anchor.inverse @ self._rescaled(slopes[:-1], "baln,bln->aln")

    def draw(self, noise: Floats) -> tuple[Floats, Floats]:
        products, anchor = self.model.products, self._anchor
        steps = anchor.inverse.T @ (self._centres + self.sigma * noise.T)
        vectors = self._starts + self._rescaled(steps, "abln,bln->aln").T
        columns = _with_response(vectors)
        squares = np.einsum("kn,kn->n", columns, products.rest @ columns + self._times_priors(columns))
        squares -= np.sum(products.project(self._level_roots, columns) ** 2, axis=(0, 1))
        log_ratio = anchor.log_determinant + sum(log_size for _, log_size in self._scales)
        log_ratio += (np.sum(noise**2, axis=1) - squares / self.sigma**2) / 2
        return vectors, self._log_weights(vectors, log_ratio)

    def _solve_corner(self, right: Floats) -> Floats:
        return self._anchor.inverse[self._first :, self._first :] @ right
