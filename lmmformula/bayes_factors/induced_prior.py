"""The prior that the user's own priors on the coefficients imply for a contrast of them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from ..arrays import Floats
from ..backends.compiled.backend import CompiledBackend
from ..backends.compiled.builder import REAL_LINE, Bounds
from ..backends.compiled.memory_layout import Slots
from ..priors.distribution import Distribution, truncated
from ..priors.syntax import NamedDistribution
from .default_priors import EVERYWHERE, Ranges, Typical, checked_log

_SOBOL_POWER = 13
_MOST_POINTS = 25  # at which a density is integrated; more are interpolated


@dataclass(frozen=True)
class Induced:
    """What independent priors on the coefficients imply for `contrasts` of them.

    Those priors stay in the model, so this adds only the constant that conditions them on a hypothesis.
    """

    contrasts: Floats  # (number, coefficient)
    offsets: Floats
    distributions: tuple[Distribution, ...]
    solved: tuple[int, ...]  # the coefficients that the effect determines, given the others
    stretch: float = 1.0  # for a robustness curve: widens the effect's prior and leaves the null model alone

    @property
    def scale(self) -> float | None:
        return self.stretch if self._normal or len(self.offsets) == 1 else None

    def rescaled(self, scale: float) -> "Induced":
        return replace(self, stretch=scale)

    @cached_property
    def bounds(self) -> tuple[Bounds, ...]:
        limits = np.array([(prior.lower, prior.upper) for prior in self.distributions])
        ends = [np.sort(row[row != 0, None] * limits[row != 0]).sum(axis=0) for row in self.contrasts]
        return tuple((low + x, high + x) for (low, high), x in zip(ends, self.offsets, strict=True))

    @cached_property
    def _centre(self) -> Floats:
        return self.contrasts @ [prior.quartiles[1] for prior in self.distributions] + self.offsets

    @cached_property
    def _involved(self) -> list[int]:
        return np.flatnonzero(self.contrasts.any(axis=0)).tolist()

    @cached_property
    def _normal(self) -> tuple[Floats, Floats] | None:
        priors = [self.distributions[k] for k in self._involved]
        if not all(x.spelling.name == "normal" and (x.lower, x.upper) == REAL_LINE for x in priors):
            return None
        means, sds = np.array([prior.spelling.arguments for prior in priors]).T
        contrasts = self.contrasts[:, self._involved]
        return contrasts @ means + self.offsets, (contrasts * sds**2) @ contrasts.T

    @cached_property
    def _others(self) -> Floats:
        """The other coefficients' share of the effect, at the nodes of a Sobol rule over their priors."""
        others = [k for k in self._involved if k not in self.solved]
        if not others:
            return self.offsets[None]
        from scipy.stats import qmc

        shares = qmc.Sobol(len(others), rng=0).random_base2(_SOBOL_POWER)
        nodes = np.column_stack(
            [self.distributions[k].quantile(x) for k, x in zip(others, shares.T, strict=True)]
        )
        return nodes @ self.contrasts[:, others].T + self.offsets

    def log_marginal(self, effects: Floats) -> Floats:
        """The effect's own density, at values shaped (value, number)."""
        if self._normal:
            factor = np.linalg.cholesky(self._normal[1])
            standard = np.linalg.solve(factor, (effects - self._normal[0]).T)
            return -np.sum(standard**2, axis=0) / 2 - np.log(np.diag(factor) * math.sqrt(2 * math.pi)).sum()
        if len(effects) > _MOST_POINTS:
            grid = np.quantile(effects, special.ndtr(np.linspace(-4, 4, _MOST_POINTS)), axis=0)
            return np.interp(effects[:, 0], grid[:, 0], self.log_marginal(grid))
        square = self.contrasts[:, self.solved]
        values = np.linalg.inv(square) @ (effects[:, :, None] - self._others.T)
        logp = sum(self.distributions[k].logpdf(values[:, at]) for at, k in enumerate(self.solved))
        return special.logsumexp(logp, axis=1) - math.log(len(self._others)) - np.linalg.slogdet(square)[1]

    def mass(self, ranges: Ranges) -> float:
        if ranges == EVERYWHERE:
            return 1.0
        if self._normal:
            normal = truncated(
                NamedDistribution("normal", (float(self._normal[0][0]), math.sqrt(self._normal[1][0, 0])))
            )
            return sum(normal.mass_between(*ends) for ends in ranges)
        prior, weight = self.distributions[self.solved[0]], self.contrasts[0, self.solved[0]]
        below = [[prior.cdf((end - self._others[:, 0]) / weight).mean() for end in ends] for ends in ranges]
        return float(np.abs(np.diff(below)).sum())

    def log_density(self, effect: Floats, typical: Typical, ranges: Ranges) -> Floats:
        if self.stretch == 1:
            return np.full(len(effect), -checked_log(self.mass(ranges), self))
        centre, stretch = self._centre, self.stretch
        ends = (np.array(ranges) - centre[0]) / stretch + centre[0]
        mass = self.mass(tuple((low, high) for low, high in ends.tolist()))
        change = self.log_marginal(centre + (effect - centre) / stretch) - self.log_marginal(effect)
        return change - effect.shape[1] * math.log(stretch) - math.log(mass or math.inf)

    def declare(self, backend: CompiledBackend, effect: Slots, typical: Typical, ranges: Ranges) -> None:
        backend.builder.constant -= checked_log(self.mass(ranges), self)

    def __str__(self) -> str:
        priors = ", ".join(dict.fromkeys(self.distributions[k].described for k in self._involved))
        return f"that implied by the model's own priors on its coefficients: {priors}"
