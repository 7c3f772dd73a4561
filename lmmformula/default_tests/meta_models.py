"""The likelihood of a meta-analysis, in the mean effect μ and the SD τ of the studies' true effects."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..errors import PriorError
from .array_inputs import as_scale
from .prior_text import read_prior
from .quadrature import Anchor, Integral, integrate, log_sum_exp
from .t_models import EffectSizeModel

_NUMBERS_AT_ONCE = 2**18
_NEGLIGIBLE = -60.0  # the log of a node's share


@dataclass(frozen=True)
class HeterogeneityPrior:
    """An inverse gamma distribution of τ, or else a half-normal or half-Cauchy one."""

    family: str
    shape: float
    scale: float

    def log_density(self, log_tau: Floats) -> Floats:
        """Of log τ."""
        z = log_tau - math.log(self.scale)
        if self.family == "inv_gamma":
            return -self.shape * z - np.exp(-z) - math.lgamma(self.shape)
        if self.family == "normal":
            return z - np.exp(2 * z) / 2 + 0.5 * math.log(2 / math.pi)
        return z - np.logaddexp(0, 2 * z) + math.log(2 / math.pi)

    def __str__(self) -> str:
        if self.family == "inv_gamma":
            return f"inverse gamma({self.shape:g}, {self.scale:.3g})"
        return f"half-{self.family.replace('c', 'C')}(0, {self.scale:.3g})"


def read_heterogeneity_prior(text: str) -> HeterogeneityPrior:
    if not isinstance(text, str):
        raise PriorError(f"heterogeneity_prior is a distribution, such as 'normal(0, 0.3)', not {text!r}.")
    family, (first, scale) = read_prior(text, ("inv_gamma", "normal", "cauchy"))
    if family != "inv_gamma" and first:
        raise PriorError(f"'{text}' is cut off at 0 to give the prior of τ, so its centre must be 0.")
    shape = as_scale(first, "the prior's shape") if family == "inv_gamma" else 0
    return HeterogeneityPrior(family, shape, as_scale(scale, "the prior's scale"))


@dataclass(frozen=True)
class GivenTau:
    """At each τ the likelihood is normal in μ, with a centre, a precision and a log at its peak."""

    centres: Floats
    precisions: Floats
    logs: Floats

    def at(self, mu: Floats) -> Floats:
        """Give the log likelihoods, with a last axis for τ."""
        return self.logs - 0.5 * self.precisions * (mu[..., None] - self.centres) ** 2

    def mixed(self, mu: Floats) -> Floats:
        return log_sum_exp(self.at(mu))

    def weighted(self, log_weights: Floats | float, chosen: np.ndarray | slice = slice(None)) -> "GivenTau":
        return GivenTau(self.centres[chosen], self.precisions[chosen], (self.logs + log_weights)[chosen])


@dataclass(frozen=True)
class Studies:
    effects: Floats
    errors: Floats
    prior: HeterogeneityPrior

    def given(self, tau: Floats) -> GivenTau:
        found, step = [], max(1, _NUMBERS_AT_ONCE // len(self.effects))
        for start in range(0, tau.size, step):
            weights = 1 / (self.errors**2 + tau.ravel()[start : start + step, None] ** 2)
            centres = weights @ self.effects / weights.sum(axis=1)
            misfits = weights * (self.effects - centres[:, None]) ** 2
            found.append([centres, weights.sum(axis=1), 0.5 * (np.log(weights) - misfits).sum(axis=1)])
        return GivenTau(*np.hstack(found))

    @cached_property
    def fixed(self) -> GivenTau:
        return self.given(np.zeros(1))

    @cached_property
    def random(self) -> GivenTau:
        """The nodes of a rule in log τ that suits μ = 0 and a free μ alike, weighted by the prior."""
        parts: list[Callable[[GivenTau], Floats]] = [
            lambda x: x.at(np.zeros(())),
            lambda x: x.logs - np.log(x.precisions) / 2,
        ]
        alone = [self.over_tau(part) for part in parts]

        def shares(given: GivenTau) -> Floats:
            return np.logaddexp(
                *(part(given) - own.log_value for part, own in zip(parts, alone, strict=True))
            )

        quartiles = [own.quantiles(np.array([0.25, 0.75])) for own in alone]
        log_tau, weights = (
            x.ravel() for x in self.over_tau(shares, [(x.mean(), np.ptp(x)) for x in quartiles]).rule
        )
        nodes = self.given(np.exp(log_tau)).weighted(self.prior.log_density(log_tau) + np.log(weights))
        return nodes.weighted(0, shares(nodes) > _NEGLIGIBLE)

    def over_tau(
        self, log_likelihood: Callable[[GivenTau], Floats], anchors: list[Anchor] | None = None
    ) -> Integral:
        """Integrate over log τ, under its prior."""
        centre = math.log(self.prior.scale)
        spread = math.log(max(np.std(self.effects), self.errors.min()))
        return integrate(
            lambda x: self.prior.log_density(x) + log_likelihood(self.given(np.exp(x))).reshape(x.shape),
            anchors or [(spread, 0.5)],
            [(min(centre, math.log(self.errors.min())) - 25, max(centre, spread) + 25)],
        )


@dataclass(frozen=True, kw_only=True)
class MeanEffectModel(EffectSizeModel):
    """The likelihood of μ, summed over the values of τ in `parts`."""

    parts: tuple[GivenTau, ...]

    def log_ratio(self, x: Floats) -> Floats:
        return self._log_likelihood(x) - self.log_null

    @cached_property
    def log_null(self) -> float:
        return float(self._log_likelihood(np.zeros(1))[0])

    @property
    def log_marginal(self) -> float:
        return self.log_null + self.evidence[0]

    def _log_likelihood(self, x: Floats) -> Floats:
        return np.logaddexp.reduce([part.mixed(x) for part in self.parts])

    @property
    def anchors(self) -> list[Anchor]:
        return [self.prior_anchor, *map(_peak, self.parts)]

    @property
    def _estimate(self) -> Anchor:
        return _peak(self.parts[-1])


def _peak(part: GivenTau) -> Anchor:
    best = (part.logs - np.log(part.precisions) / 2).argmax()
    return part.centres[best], part.precisions[best] ** -0.5
